//! Reading one attachment's bytes, which is no operation only because they come as a stream.

use std::io::{self, Write};

use annals_proto::MessageId;
use annals_retention::export::attachment_bytes;

use crate::{Code, Context, Failure, Result, Right};

/// Copies an attachment of a message's current version, and gives its name.
pub fn copy(context: &Context<'_>, id: MessageId, index: usize, out: &mut dyn Write) -> Result<String> {
    context.actor.require(Right::Read)?;
    let reader = context.archive().reader()?;
    let message = context.on_record("download", Right::Read, || {
        let message = reader.message(id, &context.actor.access())?;
        context.showed(&reader, message.iter().map(|message| message.id))?;
        Ok(message)
    })?;
    let found = message
        .as_ref()
        .and_then(|message| message.versions.last())
        .and_then(|stored| Some((stored, stored.version.attachments.get(index).filter(|file| file.body.is_some())?)));
    let missing =
        || Failure::new(Code::NotFound, "there is no such attachment", "the message lists those that are stored");
    let (stored, file) = found.ok_or_else(missing)?;
    let copied = io::copy(&mut attachment_bytes(&reader, stored, index)?, out);
    copied.map_err(|error| Failure::new(Code::Failed, format!("cannot copy the attachment: {error}"), "try again"))?;
    Ok(file.name.clone())
}
