//! What does this HTML say?

use html5gum::{DefaultEmitter, Token, Tokenizer};

pub use crate::format1::html::{is_page, to_text};
use crate::text::{self, Decoded};

/// Where a page must state its charset.
const HEAD_BYTES: usize = 2048;
const WORDED_ATTRIBUTES: [&str; 2] = ["alt", "title"];
/// Elements whose text a page's own leaves out.
const UNSHOWN: [&str; 6] = ["title", "template", "noscript", "text", "tspan", "iframe"];

pub fn decode<'a>(bytes: &'a [u8], label: Option<&str>) -> Decoded<'a> {
    // A label that could be read as ASCII is not in UTF-16, whatever it says.
    let own = || text::label_in(&bytes[..bytes.len().min(HEAD_BYTES)]).filter(|label| !label.contains("-16"));
    text::decode(bytes, label.filter(|label| !label.is_empty()).or_else(own))
}

/// What [`to_text`] leaves out, a line for each: the title, descriptions of pictures, comments, and the prose in scripts.
pub(crate) fn asides(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let (mut lines, mut is_unshown, mut is_script) = (String::new(), false, false);
    let mut add = |line: &[u8]| lines.extend([String::from_utf8_lossy(line).trim(), "\n"]);
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match token {
            Token::StartTag(tag) => {
                is_unshown = UNSHOWN.iter().any(|name| **tag.name == *name.as_bytes());
                is_script = **tag.name == *b"script";
                WORDED_ATTRIBUTES.iter().filter_map(|name| tag.attributes.get(name.as_bytes())).for_each(|it| add(it));
            }
            Token::EndTag(_) => (is_unshown, is_script) = (false, false),
            Token::String(code) if is_script => prose_in(&code).iter().for_each(|it| add(it.as_bytes())),
            Token::String(text) if is_unshown => add(&text),
            // One that holds markup is for Outlook, or has been turned off.
            Token::Comment(text) if !text.contains(&b'<') && !text.starts_with(b"[") => add(&text),
            _ => {}
        }
    }
    lines
}

/// Its strings of several words. Reports and exported chats keep all that they show there.
fn prose_in(mut code: &[u8]) -> Vec<String> {
    let mut prose = Vec::new();
    while let Some(start) = memchr::memchr2(b'"', b'\'', code) {
        let (quote, rest, mut is_escaped) = (code[start], &code[start + 1..], false);
        let ends = |&byte: &u8| {
            let was_escaped = is_escaped;
            is_escaped = !was_escaped && byte == b'\\';
            !was_escaped && (byte == quote || byte == b'\n')
        };
        let Some(end) = rest.iter().position(ends) else { break };
        let written = String::from_utf8_lossy(&rest[..end]);
        let string = serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.into_owned());
        // Some scripts have no spaces between words.
        prose.extend(
            Some(string).filter(|it: &String| rest[end] == quote && (it.trim().contains(' ') || !it.is_ascii())),
        );
        code = &rest[end + 1..];
    }
    prose
}
