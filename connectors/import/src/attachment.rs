//! Where do an attachment's bytes go, and what of it can be searched?

use std::io::{self, Read};

use annals_extract::{DOCUMENT_BYTES_MAX, unread_by_type};
use annals_proto::{Attachment, INLINE_ATTACHMENT_BYTES_MAX, Unread, attachment::Body};

use crate::{Sink, Stopped};

/// The inner error is a failure to read `bytes`, which leaves the attachment without a body.
pub fn fill(attachment: &mut Attachment, bytes: &mut dyn Read, sink: &mut dyn Sink) -> Result<io::Result<()>, Stopped> {
    if attachment.media_type.is_empty() {
        attachment.media_type = mime_guess::from_path(&attachment.name).first_raw().unwrap_or_default().into();
    }
    let as_media = unread_by_type(&attachment.media_type);
    let held_max = if as_media.is_some() { INLINE_ATTACHMENT_BYTES_MAX } else { DOCUMENT_BYTES_MAX };
    let mut held = Vec::new();
    if let Err(error) = bytes.take(held_max as u64 + 1).read_to_end(&mut held) {
        return Ok(Err(error));
    }
    if held.len() > held_max {
        attachment.set_unread(as_media.unwrap_or(Unread::TooLarge));
    } else {
        let found = annals_extract::read(&attachment.name, &attachment.media_type, &held);
        attachment.unread = found.unread;
        // What the source said of it, such as a preview, is better than nothing.
        if !found.text.is_empty() {
            attachment.text = found.text;
        }
    }
    if held.len() <= INLINE_ATTACHMENT_BYTES_MAX {
        attachment.size = held.len() as u64;
        attachment.body = Some(Body::Inline(held));
        return Ok(Ok(()));
    }
    let staged = sink.stage(&mut held.as_slice().chain(bytes))?;
    Ok(staged.inspect_err(|_| attachment.set_unread(Unread::NotStored)).map(|(blob, size)| {
        attachment.size = size;
        attachment.body = Some(Body::Blob(blob));
    }))
}
