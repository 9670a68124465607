//! Where do an attachment's bytes go, and what of it can be searched?

use std::io::{self, Read};

use annals_proto::{Attachment, INLINE_ATTACHMENT_BYTES_MAX, attachment::Body};

use crate::{Sink, Stopped, documents, limits::ATTACHMENT_READ_BYTES_MAX};

/// The inner error is a failure to read `bytes`, which leaves the attachment without a body.
pub fn fill(attachment: &mut Attachment, bytes: &mut dyn Read, sink: &mut dyn Sink) -> Result<io::Result<()>, Stopped> {
    if attachment.media_type.is_empty() {
        attachment.media_type = mime_guess::from_path(&attachment.name).first_raw().unwrap_or_default().into();
    }
    let is_media = ["image/", "audio/", "video/"].iter().any(|kind| attachment.media_type.starts_with(kind));
    let held_max = if is_media { INLINE_ATTACHMENT_BYTES_MAX } else { ATTACHMENT_READ_BYTES_MAX };
    let mut held = Vec::new();
    if let Err(error) = bytes.take(held_max as u64 + 1).read_to_end(&mut held) {
        return Ok(Err(error));
    }
    if held.len() <= held_max && attachment.text.is_empty() {
        attachment.text = documents::text_of(&attachment.name, &attachment.media_type, &held).unwrap_or_default();
    }
    if held.len() <= INLINE_ATTACHMENT_BYTES_MAX {
        attachment.size = held.len() as u64;
        attachment.body = Some(Body::Inline(held));
        return Ok(Ok(()));
    }
    Ok(sink.stage(&mut held.as_slice().chain(bytes))?.map(|(blob, size)| {
        attachment.size = size;
        attachment.body = Some(Body::Blob(blob));
    }))
}
