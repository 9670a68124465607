//! Are these two mails the same one?
//!
//! A Message-ID alone does not say: it can be missing, or used twice. Nor do the bytes, which differ between
//! copies. So a key is the id and a digest of what servers, lists and mailbox formats leave alone.

use annals_proto::Version;
use mail_parser::{Message, MessagePart, PartType};

use super::{Subject, body, dates, headers, lists};

pub struct Identity {
    /// Its Message-ID, or empty.
    pub id: String,
    pub key: String,
    /// What copies share whatever was added to their bodies. Empty for a mail with no id or no date.
    pub likeness: String,
}

/// What replies call a mail. Its own key begins with this, and a space.
pub fn reference(id: &str) -> String {
    format!("<{id}>")
}

/// `pipermail` is set for a mail from such an archive.
pub fn identify(message: &Message<'_>, pipermail: bool) -> Identity {
    let id = headers::ids(message, "Message-ID").into_iter().next().unwrap_or_default();
    let subject = headers::text(message, "Subject");
    let topic = Subject::of(&subject).topic;
    let mut body = Version { text: body::text(message), ..Version::default() };
    if pipermail {
        lists::take_stubs(&mut body);
    }
    let mut stable = Vec::with_capacity(body.text.len() + 256);
    let date = headers::all(message, "Date").next().unwrap_or_default();
    let sent = dates::parse(&date).map(|stamp| stamp.roughly().as_second());
    match sent {
        Some(second) => stable.extend(second.to_le_bytes()),
        None => add(&mut stable, &date),
    }
    if id.is_empty() {
        // Lists rewrite these, but without an id little else tells two short mails apart.
        let values = ["From", "To", "Cc"].into_iter().flat_map(|name| headers::all(message, name));
        values.flat_map(|value| headers::keys(&value)).for_each(|key| add(&mut stable, &key));
        add(&mut stable, &subject);
    } else {
        add(&mut stable, topic);
    }
    add(&mut stable, lists::without_list_footer(&body.text));
    stable.extend(digests(message).as_flattened());
    let likeness = sent.filter(|_| !id.is_empty()).map(|second| format!("like {} {second} {topic}", reference(&id)));
    let key = format!("{} {}", reference(&id), &blake3::hash(&stable).to_hex()[..32]);
    Identity { id, key, likeness: likeness.unwrap_or_default() }
}

/// Sorted, since converters differ in the order that they give attachments.
fn digests(message: &Message<'_>) -> Vec<[u8; 32]> {
    let (mut texts, mut taken, mut digests) = (body::attached_texts(message, 0), 0, Vec::new());
    for (index, part) in message.attachments().enumerate().filter(|(_, part)| !is_signature(part)) {
        if let PartType::Binary(bytes) | PartType::InlineBinary(bytes) = &part.body {
            digests.push(blake3::hash(bytes).into());
            continue;
        }
        // Those before it are read too, since they share one limit.
        let mut stable = Vec::new();
        add(&mut stable, &texts.nth(index - taken).unwrap_or_default());
        digests.push(blake3::hash(&stable).into());
        taken = index + 1;
    }
    digests.sort_unstable();
    digests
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
fn is_signature(part: &MessagePart<'_>) -> bool {
    body::media_type(part).ends_with("-signature")
}
