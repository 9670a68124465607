//! Are these two mails the same one?
//!
//! A Message-ID alone does not say: it can be missing, or used twice. Nor do the bytes, which differ between
//! copies. So a key is the id and a digest of what servers, lists and mailbox formats leave alone.

use annals_proto::{Attachment, Version};
use mail_parser::{Message, PartType};

use super::{
    dates,
    headers::{Headers, Subject},
    quotes,
};

/// What replies call a mail. Its own key begins with this, and a space.
pub(super) fn reference(id: &str) -> String {
    format!("<{id}>")
}

pub(super) fn key(id: &str, message: &Message<'_>, version: &Version) -> String {
    let headers = Headers(message);
    let mut stable = Vec::with_capacity(version.text.len() + 256);
    let date = headers.raw("Date").unwrap_or_default();
    match dates::parse(&date) {
        Some(stamp) => stable.extend(stamp.roughly().as_second().to_le_bytes()),
        None => add(&mut stable, &date),
    }
    if id.is_empty() {
        // Lists rewrite these, but without an id little else tells two short mails apart.
        ["From", "To", "Cc"].iter().flat_map(|name| headers.people(name)).for_each(|it| add(&mut stable, &it.key));
        add(&mut stable, &version.subject);
    } else {
        add(&mut stable, Subject::of(&version.subject).topic);
    }
    add(&mut stable, quotes::without_list_footer(&version.text));
    for (part, attachment) in message.attachments().zip(&version.attachments).filter(|(_, it)| !is_signature(it)) {
        match &part.body {
            PartType::Binary(bytes) | PartType::InlineBinary(bytes) => stable.extend(blake3::hash(bytes).as_bytes()),
            _ => add(&mut stable, &attachment.text),
        }
    }
    format!("{} {}", reference(id), &blake3::hash(&stable).to_hex()[..32])
}

/// Leaves out spacing and `>`, which line ends, wrapping and mbox escaping change.
fn add(stable: &mut Vec<u8>, text: &str) {
    let start = stable.len();
    stable.resize(start + text.len() + 1, 0);
    let mut end = start;
    // Without a branch, since this loop sees every byte of every body.
    for byte in text.bytes() {
        stable[end] = byte;
        end += usize::from(byte > b' ' && byte != b'>');
    }
    stable[end] = 0;
    stable.truncate(end + 1);
}

/// Lists drop these.
fn is_signature(attachment: &Attachment) -> bool {
    attachment.media_type.ends_with("-signature")
}
