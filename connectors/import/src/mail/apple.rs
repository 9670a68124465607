//! Where are the attachments of a `.partial.emlx`? Apple Mail keeps each as a file, and leaves its part empty.
//!
//! Those of `Messages/12.partial.emlx` are in `Attachments/12/`, in folders that are numbered as IMAP numbers parts.

use annals_extract::mail::with_parsed;
use base64::{Engine, prelude::BASE64_STANDARD};
use mail_parser::{Message, MessagePart, PartType};

use super::MAIL_BYTES_MAX;
use crate::{File, Tree};

const DETACHED: &str = "X-Apple-Content-Length";
const BYTES_PER_LINE: usize = 57;

pub(super) fn attachments_folder(file: &File) -> Option<String> {
    let number = file.name().strip_suffix(".partial.emlx")?;
    Some(format!("{}Attachments/{number}/", file.folder().strip_suffix("Messages/")?))
}

/// The mail as it was sent. `None` if it lacks nothing that the export has.
pub(super) fn made_whole(raw: &[u8], file: &File, tree: &Tree) -> Option<Vec<u8>> {
    let folder = attachments_folder(file)?;
    let splice = |message: &Message<'_>| {
        let (mut whole, mut done) = (Vec::new(), 0);
        for (number, part) in detached_parts(message) {
            let found = tree.under(&format!("{folder}{number}/")).iter().find(|it| !it.name().starts_with('.'));
            // Base64 takes a third more.
            let room = MAIL_BYTES_MAX.saturating_sub(raw.len() + whole.len()) / 3 * 2;
            let Some(bytes) = found.and_then(|found| found.read_bytes(room).ok()) else { continue };
            whole.extend(raw.get(done..part.offset_header as usize)?);
            let is_replaced =
                |name: &str| [DETACHED, "Content-Transfer-Encoding"].iter().any(|it| name.eq_ignore_ascii_case(it));
            for header in part.headers.iter().filter(|header| !is_replaced(header.name())) {
                whole.extend(raw.get(header.offset_field as usize..header.offset_end as usize)?);
            }
            whole.extend(b"Content-Transfer-Encoding: base64\n");
            bytes
                .chunks(BYTES_PER_LINE)
                .for_each(|line| whole.extend(format!("\n{}", BASE64_STANDARD.encode(line)).bytes()));
            whole.push(b'\n');
            done = part.offset_end as usize;
        }
        (done > 0).then(|| [&whole, raw.get(done..).unwrap_or_default()].concat())
    };
    with_parsed(raw, splice).ok()?
}

/// In their order, each with its number, such as `2` or `1.2`.
fn detached_parts<'a>(message: &'a Message<'a>) -> Vec<(String, &'a MessagePart<'a>)> {
    let (mut found, mut waiting) = (Vec::new(), vec![(String::new(), 0)]);
    while let Some((number, index)) = waiting.pop() {
        let Some(part) = message.part(index) else { continue };
        if let PartType::Multipart(children) = &part.body {
            let numbered = children.iter().enumerate().map(|(at, &child)| (format!("{number}.{}", at + 1), child));
            waiting.extend(numbered.rev());
        } else if part.headers.iter().any(|header| header.name().eq_ignore_ascii_case(DETACHED)) {
            found.push((number.get(1..).unwrap_or("1").to_owned(), part));
        }
    }
    found
}
