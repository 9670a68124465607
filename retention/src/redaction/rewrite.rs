//! What is left of a message once some ranges are cut?
//!
//! Its originals go, so the attachments that lived inside them are taken out first, and kept unless they held any of it.

use std::{io::Read, ops::Range};

use annals_archive::{
    Act, Archive, Error, Message, Reader, Result, Rewrite, StoredVersion,
    passage::{Cuts, Field},
};
use annals_proto::{INLINE_ATTACHMENT_BYTES_MAX, MessageId, Position, Version, attachment::Body};

/// Bounds a commit, and how long others wait for the writer.
const MESSAGES_PER_COMMIT_MAX: usize = 256;

/// Says what is to go.
pub(crate) trait Censor {
    fn find(&self, message: &Message, version: &Version, field: Field, text: &str) -> Vec<Range<usize>>;

    /// Whether an attachment's bytes hold it, whatever its text says.
    fn is_in_file(&self, _bytes: &mut dyn Read) -> std::io::Result<bool> {
        Ok(false)
    }

    /// What to look out for in later versions, beyond what was cut from the texts.
    fn passage(&self) -> Option<&str> {
        None
    }
}

/// Masks these messages, and stores them anew without what the censor finds. `subject` is the erasure request that
/// this serves, or zero. Gives the entry to settle.
pub(crate) fn mask(
    archive: &Archive,
    act: &Act,
    mut subject: Position,
    ids: &[MessageId],
    censor: &dyn Censor,
) -> Result<Position> {
    for ids in ids.chunks(MESSAGES_PER_COMMIT_MAX) {
        let act = if subject == 0 { act.clone() } else { act.without_note() };
        let mut rewriter = Rewriter { archive, censor, staged: Vec::new() };
        // Read under the writer's lock, so that no version can arrive in between and keep the passage.
        let entry = archive.write(|writer| {
            let reader = writer.reader()?;
            let messages = reader.messages(ids, &annals_archive::Access::EVERYTHING)?;
            let rewrites = messages.iter().map(|message| rewriter.message(&reader, message)).collect::<Result<_>>()?;
            writer.redact(&act, subject, rewrites)
        });
        rewriter.staged.iter().try_for_each(|name| archive.staging().discard(name))?;
        subject = Some(subject).filter(|&subject| subject != 0).or(entry?).unwrap_or(0);
    }
    Ok(subject)
}

/// `None` if it is not stored, or its mail no longer gives it.
pub(super) fn open_file<'a>(
    reader: &Reader,
    stored: &'a StoredVersion,
    index: usize,
) -> Result<Option<Box<dyn Read + 'a>>> {
    match (&stored.version.attachments[index].body, crate::export::attachment_bytes(reader, stored, index)) {
        (None, _) | (Some(Body::MailPart(_)), Err(_)) => Ok(None),
        (_, opened) => opened.map(Some),
    }
}

pub(super) fn unreadable(id: MessageId) -> impl Fn(std::io::Error) -> Error {
    move |cause| {
        Error::invalid(
            format!("an attachment of {id} cannot be read: {cause}"),
            "`annals verify` shows what is damaged",
        )
    }
}

struct Rewriter<'a> {
    archive: &'a Archive,
    censor: &'a dyn Censor,
    staged: Vec<String>,
}

impl Rewriter<'_> {
    fn message(&mut self, reader: &Reader, message: &Message) -> Result<Rewrite> {
        let (mut cuts, mut versions) = (Cuts::default(), Vec::new());
        cuts.passages.extend(self.censor.passage().map(String::from));
        for stored in message.unmasked() {
            let mut version = stored.version.clone();
            cuts.make(&mut version, &mut |field, text| self.censor.find(message, &stored.version, field, text));
            for (index, file) in version.attachments.iter_mut().enumerate().filter(|(_, file)| file.body.is_some()) {
                let Some(mut bytes) = open_file(reader, stored, index)? else {
                    // It points into the original, which is dropped.
                    file.body = None;
                    continue;
                };
                if self.censor.is_in_file(&mut bytes).map_err(unreadable(message.id))? {
                    (file.body, cuts.dropped_files) = (None, true);
                } else if let Some(mut bytes) = open_file(reader, stored, index)? {
                    file.body = Some(self.keep(&mut bytes)?.map_err(unreadable(message.id))?);
                }
            }
            versions.push(StoredVersion { position: stored.position, version });
        }
        Ok(Rewrite { id: message.id, versions, cuts })
    }

    /// A file of its own belongs to one event, and goes with it. So it is sealed again, under a new key.
    fn keep(&mut self, bytes: &mut dyn Read) -> Result<std::io::Result<Body>> {
        let mut start = Vec::new();
        match bytes.take(INLINE_ATTACHMENT_BYTES_MAX as u64 + 1).read_to_end(&mut start) {
            Ok(length) if length > INLINE_ATTACHMENT_BYTES_MAX => {}
            read => return Ok(read.map(|_| Body::Inline(start))),
        }
        let staged = self.archive.staging().stage(&mut start.as_slice().chain(bytes), self.archive.now())?;
        Ok(staged.map(|(blob, _)| {
            self.staged.push(blob.staged.clone());
            Body::Blob(blob)
        }))
    }
}
