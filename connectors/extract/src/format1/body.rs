//! What did format 1 read of a mail's body and attachments?

use std::borrow::Cow;

use mail_parser::{Message, MessagePart, MimeHeaders, PartType};

use super::{charset, documents, headers, html, tnef};
use crate::mail::{PARSER, content};

/// For a body, and again for all of one mail's attachments. What lies beyond is kept, but cannot be searched.
const TEXT_BYTES_MAX: usize = 16 << 20;
/// Mails attached to mails are read this deep.
const NESTING_MAX: usize = 8;

/// The plain alternative where it has words, and otherwise the HTML one.
pub fn text(message: &Message<'_>) -> String {
    let joined = |parts: &mut dyn Iterator<Item = &MessagePart<'_>>| {
        let texts = parts.map(|part| readable(message, part)).filter(|text| !text.is_empty());
        texts.reduce(|all, next| all + "\n\n" + &next)
    };
    // Where the MIME structure is damaged, mail-parser counts what it could save among the attachments.
    let salvaged = || message.attachments().filter(|part| part.is_text() && part.attachment_name().is_none()).take(1);
    let mut text = joined(&mut message.text_bodies())
        .or_else(|| joined(&mut message.html_bodies()))
        .or_else(|| joined(&mut salvaged()))
        .or_else(|| message.attachments().find_map(|part| tnef::read(part.contents())).map(|wrapped| wrapped.body))
        .unwrap_or_default();
    text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
    text
}

fn readable(message: &Message<'_>, part: &MessagePart<'_>) -> String {
    let kind = part.content_type();
    let attribute = |name| kind.and_then(|kind| kind.attribute(name)).unwrap_or_default();
    let (PartType::Text(parsed) | PartType::Html(parsed)) = &part.body else { return String::new() };
    let label = attribute("charset");
    let bytes;
    // mail-parser believes the label, which matters only outside ASCII. It alone knows UTF-7.
    let text = if (parsed.is_ascii() && !parsed.contains(['\x1b', '\0'])) || label.to_lowercase().ends_with("utf-7") {
        Cow::Borrowed(&**parsed)
    } else {
        bytes = content(message, part);
        charset::decode(&bytes, Some(label))
    };
    if part.is_content_type("text", "html") || (kind.is_none() && html::is_page(text.trim_start().as_bytes())) {
        return html::to_text(&text);
    }
    let mut text = match text.contains('\r') {
        true => text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"),
        false => text.into_owned(),
    };
    if attribute("format").eq_ignore_ascii_case("flowed") {
        text = unflow(&text, attribute("delsp").eq_ignore_ascii_case("yes"));
    }
    text.truncate(text.trim_end().len());
    text.drain(..text.len() - text.trim_start_matches(['\n', '\u{feff}']).len());
    text
}

/// Joins the lines that the sender's program broke, which end in a space (RFC 3676).
pub fn unflow(text: &str, delete_space: bool) -> String {
    let mut joined = String::with_capacity(text.len());
    let mut open_depth = None;
    for line in text.split('\n') {
        let words = line.trim_start_matches('>');
        let depth = line.len() - words.len();
        let words = words.strip_prefix(' ').unwrap_or(words);
        if open_depth != Some(depth) || words == "-- " || words.is_empty() {
            joined.push('\n');
            joined.push_str(&line[..depth]);
            joined.extend((depth > 0 && !words.is_empty()).then_some(' '));
        }
        let flows = words.ends_with(' ') && words != "-- " && !words.trim().is_empty();
        joined.push_str(&words[..words.len() - usize::from(flows && delete_space)]);
        open_depth = flows.then_some(depth);
    }
    joined
}

/// The text of each attachment, read only when it is asked for.
pub(super) fn attached_texts(message: &Message<'_>, depth: usize) -> impl Iterator<Item = String> {
    let mut allowance = TEXT_BYTES_MAX;
    message.attachments().map(move |part| {
        let (name, media_type, bytes) = (file_name(message, part), media_type(part), content(message, part));
        let mut text = match &part.body {
            _ if allowance == 0 => String::new(),
            PartType::Message(inner) if depth < NESTING_MAX => whole_text(inner, depth + 1),
            PartType::Text(_) | PartType::Html(_) if !part.is_encoding_problem => {
                let label = part.content_type().and_then(|kind| kind.attribute("charset")).unwrap_or_default();
                documents::text_of(&name, &format!("{media_type}; charset={label}"), &bytes)
            }
            _ => tnef::read(&bytes)
                .map_or_else(|| documents::text_of(&name, &media_type, &bytes), tnef::Wrapped::into_text),
        };
        text.truncate(text.floor_char_boundary(allowance));
        allowance -= text.len();
        text
    })
}

pub fn media_type(part: &MessagePart<'_>) -> String {
    match (part.content_type(), &part.body) {
        (Some(kind), _) => format!("{}/{}", kind.ctype(), kind.subtype().unwrap_or_default()).to_lowercase(),
        (None, PartType::Message(_)) => "message/rfc822".into(),
        (None, _) => "text/plain".into(),
    }
}

fn file_name(message: &Message<'_>, part: &MessagePart<'_>) -> String {
    match (part.attachment_name(), &part.body) {
        (Some(name), _) if name.contains(char::REPLACEMENT_CHARACTER) => {
            // The name was written in a legacy charset with no encoding at all.
            let raw = message.raw_message.get(part.offset_header as usize..part.offset_body as usize);
            let headers = charset::decode(raw.unwrap_or_default(), headers::first_charset(message));
            let again = PARSER.parse_headers(headers.as_bytes());
            again.as_ref().and_then(|it| it.parts.first()?.attachment_name()).unwrap_or(name).to_owned()
        }
        (Some(name), _) => name.to_owned(),
        (None, PartType::Message(inner)) => match headers::text(inner, "Subject") {
            subject if subject.is_empty() => "attached.eml".into(),
            subject => subject + ".eml",
        },
        (None, _) => String::new(),
    }
}

/// An attached mail as its reader would see it.
fn whole_text(message: &Message<'_>, depth: usize) -> String {
    let headers = ["From", "To", "Cc", "Date", "Subject"].map(|name| (name, headers::text(message, name)));
    let shown = headers.iter().filter(|(_, value)| !value.is_empty());
    let mut whole: String = shown.map(|(name, value)| format!("{name}: {value}\n")).collect();
    whole.extend(["\n", &text(message)]);
    for (part, text) in message.attachments().zip(attached_texts(message, depth)) {
        whole.extend(["\n\n", &file_name(message, part), "\n", &text]);
    }
    whole.trim().to_owned()
}
