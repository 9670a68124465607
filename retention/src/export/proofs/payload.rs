//! What does an event's key open, and do these claims cover it?
//!
//! A wording's texts were all read from its original and its attachments, so producing those bytes produces them. What
//! is left of a payload is times, counts, keyed fingerprints, and the ids of people and conversations.

use annals_archive::Disclosure;
use annals_log::{ArchiveId, Hash, hash};
use annals_proto::{
    Attachment, MessageEvent, MessageId, OriginalFormat, Version, attachment, message_event::Change, payload::Body,
};
use foldhash::HashSet;

use super::{Claim, Part, Reason};

/// Sealed, and again once it is inflated. It bounds the checker's memory.
pub(super) const PAYLOAD_BYTES_MAX: usize = 256 << 20;

/// A wording as it was sealed, before any later reading or mask.
pub(super) struct Opened {
    pub id: MessageId,
    /// Without its `change`.
    pub envelope: MessageEvent,
    pub version: Version,
    pub names_other_records: bool,
}

impl Opened {
    /// `None` unless it opens within the bound, and holds a wording.
    pub fn of(disclosure: Disclosure, archive: &ArchiveId) -> Option<Self> {
        let position = disclosure.position;
        let disclosure = Some(disclosure).filter(|it| it.sealed.len() <= PAYLOAD_BYTES_MAX)?;
        let payload = disclosure.open(archive, PAYLOAD_BYTES_MAX)?;
        let Body::Message(mut envelope) = payload.body? else { return None };
        let Change::Version(version) = envelope.change.take()? else { return None };
        let id = MessageId(if envelope.message == 0 { position } else { envelope.message });
        let names_other_records =
            payload.result.is_some_and(|result| !result.rejections.is_empty() || !result.resembling.is_empty());
        Some(Self { id, envelope, version, names_other_records })
    }

    pub fn original(&self) -> &[u8] {
        self.version.original.as_ref().map_or(&[], |original| &original.bytes)
    }

    pub fn is_mail(&self) -> bool {
        self.version.original.as_ref().is_some_and(|original| original.format() == OriginalFormat::Rfc822)
    }

    /// Such an event no longer has the words, but it has their lengths and fingerprints.
    pub fn is_redacted(&self) -> bool {
        let redaction = self.envelope.redaction.as_ref();
        redaction.is_some_and(|it| !it.pieces.is_empty() || !it.wordings.is_empty() || it.dropped_files)
    }

    /// The BLAKE3 of that part's bytes, if the payload has or names them.
    pub fn digest(&self, part: Part) -> Option<Hash> {
        match part {
            Part::Original => Some(self.original()).filter(|bytes| !bytes.is_empty()).map(hash),
            Part::Attachment(index) => match self.version.attachments.get(index)?.body.as_ref()? {
                attachment::Body::Inline(bytes) => Some(hash(bytes)),
                attachment::Body::Blob(blob) => blob.hash[..].try_into().ok(),
                attachment::Body::MailPart(part) => {
                    annals_extract::mail::attachment_bytes(self.original(), *part).map(|bytes| hash(&bytes))
                }
            },
            Part::Event => None,
        }
    }

    /// Whether it has or names the bytes of that part.
    pub fn has(&self, part: Part) -> bool {
        match part {
            Part::Original => !self.original().is_empty(),
            Part::Attachment(index) => self.version.attachments.get(index).is_some_and(|file| file.body.is_some()),
            Part::Event => false,
        }
    }

    /// That these files are the whole item. A mail's own attachments are inside its original.
    pub fn check_whole(&self, claims: &[Claim]) -> Result<(), Reason> {
        let claimed = HashSet::from_iter(claims.iter().map(|claim| claim.holds));
        let is_left_out = |(index, file): (usize, &Attachment)| {
            matches!(file.body, Some(attachment::Body::Inline(_) | attachment::Body::Blob(_)))
                && !claimed.contains(&Part::Attachment(index))
        };
        if !self.has(Part::Original) {
            Err(Reason::Composed)
        } else if !claimed.contains(&Part::Original) {
            Err(Reason::OriginalLeftOut)
        } else if self.version.attachments.iter().enumerate().any(is_left_out) {
            Err(Reason::AttachmentLeftOut)
        } else {
            Ok(())
        }
    }

    /// Whether it has the text of an attachment without its bytes, or an address for one that the original lacks.
    pub fn knows_more_of_attachments(&self) -> bool {
        let is_in_original = |url: &str| {
            // JSON may put a backslash before each slash.
            let unescaped = Vec::from_iter(self.original().iter().copied().filter(|&byte| byte != b'\\'));
            memchr::memmem::find(&unescaped, url.as_bytes()).is_some()
        };
        let knows_more = |file: &Attachment| {
            (file.body.is_none() && !file.text.is_empty()) || !(file.url.is_empty() || is_in_original(&file.url))
        };
        !self.is_mail() && self.version.attachments.iter().any(knows_more)
    }
}
