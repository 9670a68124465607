//! Which words does a message's original hold, beyond the texts that were read of it?
//!
//! An export hands the original out, so all of it can be asked for, with `original:`. A plain word looks only in its
//! [free fields](free_text). The rest is the format's own vocabulary: a purge of "Outlook" must not take every mail
//! that was sent with it, nor a hold on "Google" keep all that passed through its servers.

mod free;
mod json;

use std::borrow::Cow;

use annals_proto::{Original, OriginalFormat, Version, attachment::Body};
pub use free::{free_headers, free_text};
use mail_parser::{Header, Message, MessageParser, MimeHeaders, PartType, parsers::MessageStream};

/// As deep as files within files are read.
const NESTING_MAX: usize = 16;

/// A piece of a mail, decoded. In its raw bytes a short word would be found by chance in base64.
pub enum Piece<'a> {
    Text(&'a str),
    Html(&'a str),
    File(&'a [u8]),
}

/// Whether `holds` is true of any header or part of the mail, or of one that it encloses.
pub fn any_in_mail(bytes: &[u8], holds: &mut dyn FnMut(Piece<'_>) -> bool) -> bool {
    MessageParser::new().parse(bytes).is_some_and(|mail| any_in_parts(&mail, 0, holds))
}

fn any_in_parts(mail: &Message<'_>, depth: usize, holds: &mut dyn FnMut(Piece<'_>) -> bool) -> bool {
    mail.parts.iter().any(|part| {
        let headers = mail.raw_message.get(part.offset_header as usize..part.offset_body as usize);
        let headers = decoded(headers.unwrap_or_default(), mail);
        holds(Piece::Text(&headers))
            || (headers.contains("=?") && part.headers.iter().any(|it| holds(Piece::Text(&value_of(it, mail)))))
            || match &part.body {
                PartType::Text(text) => holds(Piece::Text(text)),
                PartType::Html(html) => holds(Piece::Html(html)),
                PartType::Binary(bytes) | PartType::InlineBinary(bytes) => holds(Piece::File(bytes)),
                PartType::Message(inner) => depth < NESTING_MAX && any_in_parts(inner, depth + 1, holds),
                PartType::Multipart(_) => false,
            }
    })
}

/// Headers that were not encoded are in the charset of the body, if that is stated.
fn decoded<'a>(headers: &'a [u8], mail: &Message<'_>) -> Cow<'a, str> {
    let label = || mail.parts.iter().find_map(|part| part.content_type()?.attribute("charset"));
    annals_text::decode(headers, if headers.is_ascii() { None } else { label() }).text
}

/// Unfolded, and with its encoded words decoded.
fn value_of(header: &Header<'_>, mail: &Message<'_>) -> String {
    let raw = mail.raw_message.get(header.offset_start as usize..header.offset_end as usize);
    let line = decoded(raw.unwrap_or_default(), mail) + "\n";
    MessageStream::new(line.as_bytes()).parse_unstructured().into_text().unwrap_or_default().into_owned()
}

/// A line for each string of an original in JSON, or else the original as it is.
pub fn strings_of(original: &str) -> String {
    let mut lines = String::new();
    json::each_string(original.as_bytes(), &|_| true, &mut |text| lines.extend([text, "\n"]));
    if lines.is_empty() { original.into() } else { lines }
}

/// The original with its markup, and the source of each small attachment that is text.
pub(crate) fn whole_text(version: &Version) -> String {
    let mut all = String::new();
    let mut add = |piece: Piece<'_>| {
        let text = match piece {
            Piece::Text(text) | Piece::Html(text) => text,
            Piece::File(bytes) if bytes.contains(&0) => "",
            Piece::File(bytes) => &annals_text::decode(bytes, None).text,
        };
        all.extend([text, "\n"]);
        false
    };
    if let Some(original @ Original { bytes, .. }) = &version.original {
        match original.format() {
            OriginalFormat::Rfc822 => _ = any_in_mail(bytes, &mut add),
            // A document, of which the readers have given the words.
            OriginalFormat::Binary => {}
            OriginalFormat::Json | OriginalFormat::Text => _ = add(Piece::Text(&annals_text::decode(bytes, None).text)),
        }
        // Only an escape makes its strings read otherwise than they are written.
        if original.format() == OriginalFormat::Json && bytes.contains(&b'\\') {
            json::each_string(bytes, &|_| true, &mut |text| _ = add(Piece::Text(text)));
        }
    }
    for file in &version.attachments {
        add(Piece::Text(&file.url));
        if let Some(Body::Inline(bytes)) = &file.body {
            add(Piece::File(bytes));
        }
    }
    all
}
