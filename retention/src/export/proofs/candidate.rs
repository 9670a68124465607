//! May this message's key leave the archive?
//!
//! Only the event of its current wording is considered. It is opened as the recipient would open it, with no later
//! reading or mask laid over it.

use std::io;

use annals_archive::{Access, AdmittedEvent, Message, Reader, StoredVersion};
use annals_proto::{MessageId, Version};
use annals_select::originals::free_text;
use serde_json::Value;

use super::{Part, Reason, envelope::Spellings, event, payload::Opened};
use crate::export::{Result, attachment_bytes, folder::Hashing};

/// Each is looked for in the whole text.
const FREE_LINES_MAX: usize = 1000;

pub(super) type Decision<T> = std::result::Result<T, Reason>;

/// A message that may have a proof, if all of it is produced.
pub(super) struct Candidate {
    /// Without its masks, as the key opens it.
    message: Message,
    pub is_masked: bool,
    pub event: AdmittedEvent,
    pub opened: Opened,
}

impl Candidate {
    pub fn of(reader: &Reader, id: MessageId, spellings: &mut Spellings) -> Result<Decision<Self>> {
        let Some(message) = reader.message(id, &Access::EVERYTHING)? else { return Ok(Err(Reason::Composed)) };
        let is_masked = message.is_masked();
        let message = message.whole();
        let Some(event) = message.current_event() else { return Ok(Err(Reason::Composed)) };
        // The fold has opened this very event, so only the bound can fail it.
        let Some(opened) = Opened::of(reader.disclose(event)?, &reader.archive_id()) else {
            return Ok(Err(Reason::TooLarge));
        };
        if opened.is_mail() && !spellings.headers_name_everyone(reader, &opened)? {
            return Ok(Err(Reason::EnvelopeLeftOut));
        }
        Ok(Self { message, is_masked, event, opened }.screened())
    }

    /// Refuses a payload that holds what no form of the item gives.
    fn screened(self) -> Decision<Self> {
        let Self { message, opened, .. } = &self;
        let shares_record = |StoredVersion { version, .. }: &StoredVersion| {
            let is_same_record = version.original.as_ref().is_some_and(|it| it.bytes == opened.original());
            is_same_record && !opened.original().is_empty() && version.edited_at != opened.version.edited_at
        };
        let lost_a_file = |current: &Version| {
            let mut files = current.attachments.iter().zip(&opened.version.attachments);
            files.any(|(now, sealed)| now.body.is_none() && sealed.body.is_some())
        };
        if opened.is_redacted() || message.current().is_some_and(lost_a_file) {
            Err(Reason::Redacted)
        } else if message.versions.iter().any(shares_record) {
            Err(Reason::EarlierVersion)
        } else if opened.names_other_records {
            Err(Reason::OtherRecords)
        } else if opened.version.memo.is_some() {
            Err(Reason::OtherWords)
        } else if opened.knows_more_of_attachments() {
            Err(Reason::AttachmentLeftOut)
        } else {
            Ok(self)
        }
    }

    /// As the manifest would list a file of this part. `None` if the payload has no such part.
    pub fn sha256(&self, reader: &Reader, part: Part) -> Result<Option<String>> {
        let Some(stored) = self.message.versions.last().filter(|_| self.opened.has(part)) else { return Ok(None) };
        let mut hashing = Hashing::new(io::sink());
        match part {
            Part::Attachment(index) => io::copy(&mut attachment_bytes(reader, stored, index)?, &mut hashing)?,
            _ => io::copy(&mut self.opened.original(), &mut hashing)?,
        };
        Ok(Some(hashing.finish().1))
    }

    /// The RSMF event with the source's record, if it then has all of the payload.
    pub fn complete(&self, event: &Value, record: Option<&str>) -> Decision<Value> {
        let Self { message, opened, .. } = self;
        let mut event = event.clone();
        if !opened.original().is_empty() && !event::has_original_attached(message.id, &event) {
            event::add_record(&mut event, record.ok_or(Reason::OriginalLeftOut)?);
        }
        // Nobody who reviewed the message saw such words, and asking for proofs must not produce them.
        if self.has_other_words() && !event::has_original_attached(message.id, &event) {
            return Err(Reason::OtherWords);
        }
        let produced = event::digest_of_event(message.id, &event, |_, part| opened.digest(part));
        if produced == Some(event::digest_of_payload(opened)) { Ok(event) } else { Err(Reason::Differs) }
    }

    fn has_other_words(&self) -> bool {
        let Self { message, opened: Opened { envelope, version, .. }, .. } = self;
        // A record may also have its text in pieces, such as one for each link.
        let is_shown = |line: &str| {
            version.text.contains(line)
                || version.subject == line
                || version.attachments.iter().any(|file| file.name == line)
        };
        let free = free_text(version, envelope.channel());
        let is_read_better = message.current().is_some_and(|current| !current.other_text.is_empty());
        !version.other_text.is_empty()
            || free.lines().count() > FREE_LINES_MAX
            || !free.lines().all(is_shown)
            || is_read_better
            || message.row.facts().outdated
    }
}
