//! What is left of a message once some ranges are cut?
//!
//! Its originals go, so the attachments that lived inside them are taken out first, and kept unless they held any of it.

use std::{io::Read, ops::Range};

use annals_archive::{
    Act, Archive, Error, Message, Reader, Result, Rewrite, Rewritten, StoredVersion,
    passage::{Cuts, Field},
};
use annals_proto::{Cause, INLINE_ATTACHMENT_BYTES_MAX, MessageId, Position, attachment::Body};

use super::Passage;

/// Bounds a commit, and how long others wait for the writer.
const MESSAGES_PER_COMMIT_MAX: usize = 256;

/// Says what is to go.
pub(crate) trait Censor {
    /// In the wording that `event` has.
    fn find(&self, message: &Message, event: Position, field: Field, text: &str) -> Vec<Range<usize>>;

    /// What is to go wherever it stands: in an attachment's bytes, a reaction or a later version too.
    fn passage(&self) -> Option<&Passage<'_>> {
        None
    }

    /// Whether it takes what masks hide, and nothing else.
    fn takes_masked(&self) -> bool {
        false
    }

    /// Whether the id, the reactions and the attachments' addresses go whole.
    fn takes_labels(&self) -> bool {
        false
    }
}

/// Stores these messages anew without what the censor finds. `subject` is the erasure request that
/// this serves, or zero. Gives the entry to settle.
pub(crate) fn replace(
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
            let rewrites =
                messages.iter().map(|message| rewriter.message(&reader, message)).collect::<Result<Vec<_>>>()?;
            let keeps_texts =
                |it: &Rewrite| !it.cuts.dropped_files && it.versions.iter().all(|new| new.made.is_empty());
            let cause = match censor.takes_masked() {
                true => Cause::Masked,
                false if censor.passage().is_some() && rewrites.iter().all(keeps_texts) => Cause::Original,
                false => Cause::Redaction,
            };
            writer.redact(&act, cause, subject, rewrites)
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
        let passage = self.censor.passage();
        if let Some(passage) = passage {
            (cuts.reaches_labels, cuts.keeps_originals) = (true, passage.is_words());
            cuts.passages.extend(passage.spellings_in(&reader.labels_of(message)?.0));
        }
        if self.censor.takes_labels() {
            (cuts.reaches_labels, cuts.passages) = (true, reader.labels_of(message)?.0);
        }
        for stored in message.standing() {
            let mut version = stored.version.clone();
            let made =
                cuts.make(&mut version, &mut |field, text| self.censor.find(message, stored.position, field, text));
            if let Some(words) = passage.filter(|passage| passage.is_words()) {
                words.cut_original(&mut version.original);
            }
            for (index, file) in version.attachments.iter_mut().enumerate().filter(|(_, file)| file.body.is_some()) {
                let Some(mut bytes) = open_file(reader, stored, index)? else {
                    // It points into the original, which is dropped.
                    file.body = None;
                    continue;
                };
                if passage.map_or(Ok(false), |it| it.is_in_file(&mut bytes)).map_err(unreadable(message.id))? {
                    (file.body, cuts.dropped_files) = (None, true);
                } else if let Some(mut bytes) = open_file(reader, stored, index)? {
                    file.body = Some(self.keep(&mut bytes)?.map_err(unreadable(message.id))?);
                }
            }
            versions.push(Rewritten { stored: StoredVersion { position: stored.position, version }, made });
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
