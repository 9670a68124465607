//! Are these two mails the same one?
//!
//! A Message-ID alone does not say: it can be missing, or used twice. Nor do the bytes, which differ between
//! copies. So a key is the id and a digest of what servers, lists and mailbox formats leave alone.

use annals_proto::{Attachment, Version};
use mail_parser::{Message, MessagePart, PartType};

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
    let attached = message.attachments().zip(&version.attachments).filter(|(_, it)| !is_signature(it));
    let mut digests: Vec<_> = attached.map(|(part, attachment)| digest(part, attachment)).collect();
    // Converters differ in the order that they give attachments.
    digests.sort_unstable();
    stable.extend(digests.as_flattened());
    format!("{} {}", reference(id), &blake3::hash(&stable).to_hex()[..32])
}

/// What copies share whatever was added to their bodies. Empty for a mail with no id or no date.
pub(super) fn likeness(id: &str, message: &Message<'_>, version: &Version) -> String {
    let sent = Headers(message).raw("Date").and_then(|date| dates::parse(&date)).filter(|_| !id.is_empty());
    let Some(sent) = sent else { return String::new() };
    format!("like {} {} {}", reference(id), sent.roughly().as_second(), Subject::of(&version.subject).topic)
}

fn digest(part: &MessagePart<'_>, attachment: &Attachment) -> [u8; 32] {
    if let PartType::Binary(bytes) | PartType::InlineBinary(bytes) = &part.body {
        return blake3::hash(bytes).into();
    }
    let mut stable = Vec::new();
    add(&mut stable, &attachment.text);
    blake3::hash(&stable).into()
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
