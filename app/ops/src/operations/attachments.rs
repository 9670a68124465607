//! Reading one attachment of a message's current version: its text or its bytes.

use std::io::{self, Read, Write};

use annals_archive::{Message, Reader, StoredVersion};
use annals_proto::MessageId;
use annals_retention::export::attachment_bytes;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right, shown::ShownAttachment};

/// All of any text fits.
const PAGE_BYTES_MAX: u64 = 8 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadAttachment {
    pub id: MessageId,
    /// Its place among the message's `attachments`, from 0.
    pub index: usize,
    /// Its bytes, in place of its text.
    #[serde(default)]
    pub bytes: bool,
    /// In bytes, of the text or the file. By default from the start, and up to 8 MiB.
    #[serde(default)]
    pub offset: u64,
    pub limit: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct AttachmentPage {
    #[serde(flatten)]
    pub attachment: ShownAttachment,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    /// The `offset` of the next page, unless this is the last.
    pub next: Option<u64>,
}

impl Operation for ReadAttachment {
    const NAME: &'static str = "read_attachment";
    const RIGHT: Right = Right::Read;
    type Output = AttachmentPage;

    fn run(self, context: &Context<'_>) -> Result<AttachmentPage> {
        let reader = context.archive().reader()?;
        let stored = current(open(context, &reader, self.id)?, self.index, self.bytes)?;
        let (file, limit) =
            (&stored.version.attachments[self.index], self.limit.unwrap_or(u64::MAX).clamp(4, PAGE_BYTES_MAX));
        let (attachment, end) = (ShownAttachment::from(file), self.offset.saturating_add(limit));
        if !self.bytes {
            let [start, end] =
                [self.offset, end].map(|at| file.text.floor_char_boundary(at.try_into().unwrap_or(usize::MAX)));
            let next = (end < file.text.len()).then_some(end as u64);
            return Ok(AttachmentPage { attachment, text: Some(file.text[start..end].into()), base64: None, next });
        }
        let (mut bytes, mut page) = (attachment_bytes(&reader, &stored, self.index)?, Vec::new());
        let skipped = io::copy(&mut bytes.by_ref().take(self.offset), &mut io::sink());
        skipped.and_then(|_| bytes.take(limit).read_to_end(&mut page)).map_err(cannot_copy)?;
        Ok(AttachmentPage {
            attachment,
            text: None,
            base64: Some(BASE64.encode(page)),
            next: (end < file.size).then_some(end),
        })
    }
}

/// Copies all its bytes, and gives its name. It is no operation only because they come as a stream.
pub fn copy(context: &Context<'_>, id: MessageId, index: usize, out: &mut dyn Write) -> Result<String> {
    context.actor.require(Right::Read)?;
    let reader = context.archive().reader()?;
    let stored = current(context.on_record("download", Right::Read, || open(context, &reader, id))?, index, true)?;
    io::copy(&mut attachment_bytes(&reader, &stored, index)?, out).map_err(cannot_copy)?;
    Ok(stored.version.attachments[index].name.clone())
}

fn open(context: &Context<'_>, reader: &Reader, id: MessageId) -> Result<Option<Message>> {
    let message = reader.message(id, &context.actor.access())?;
    context.showed(reader, message.iter().map(|message| message.id))?;
    Ok(message)
}

/// The version that has the attachment.
fn current(message: Option<Message>, index: usize, needs_bytes: bool) -> Result<StoredVersion> {
    let has_it = |stored: &StoredVersion| {
        stored.version.attachments.get(index).is_some_and(|it| it.body.is_some() || !needs_bytes)
    };
    message.and_then(|mut message| message.versions.pop()).filter(has_it).ok_or_else(|| {
        Failure::new(
            Code::NotFound,
            "there is no such attachment",
            "the message lists its own, from 0, and which are stored",
        )
    })
}

fn cannot_copy(error: io::Error) -> Failure {
    Failure::new(Code::Failed, format!("cannot copy the attachment: {error}"), "try again")
}
