//! Which reader does each kind of file get?

pub(crate) mod archives;
mod calendar;
mod compound;
mod office;
mod pdf;
mod properties;
pub(crate) mod recognition;
pub(crate) mod rtf;
pub(crate) mod xml;

use annals_proto::Unread;
use serde_json::Value;

use crate::{
    Extracted, Extractor, html,
    kind::Kind,
    mail::{self, NotMail, outlook, smime},
    text,
};

pub(crate) fn read(extractor: &mut Extractor, kind: Kind, name: &str, media_type: &str, bytes: &[u8]) -> Extracted {
    let label = text::label_in(media_type.as_bytes());
    match kind {
        Kind::Text | Kind::Html if extractor.takes_inventory() => extractor.list_in_markup(bytes),
        Kind::Text => {
            let mut found = Extracted::of_decoded(&text::decode(bytes, label));
            found.text.drain(..found.text.len() - found.text.trim_start_matches('\n').len());
            found
        }
        Kind::Html => page(bytes, label),
        Kind::Calendar => calendar::read(extractor, &text::decode(bytes, label)),
        Kind::Mime => mime(extractor, bytes),
        Kind::Mbox => archives::mbox(extractor, bytes),
        Kind::Xml => xml::read_flat(extractor, bytes),
        Kind::SlackPost => slack_post(bytes),
        Kind::Pdf => pdf::read(extractor, bytes),
        Kind::Rtf => rtf::read(extractor, bytes),
        Kind::Zip => archives::zip(extractor, bytes),
        Kind::Compound => compound::read(extractor, bytes),
        Kind::Gzip => archives::gzip(extractor, name, bytes),
        Kind::Tar => archives::tar(extractor, bytes),
        Kind::Tnef => {
            let (item, is_whole) = outlook::tnef::read(bytes);
            let mut found = outlook_item(extractor, item);
            found.note(if is_whole { Unread::None } else { Unread::Damaged });
            found
        }
        Kind::Smime => smime::content(bytes).map_or_else(Extracted::nothing, |content| {
            extractor.read(name.strip_suffix(".p7m").unwrap_or(name), "", &content)
        }),
        Kind::Picture => recognition::read(extractor, bytes),
        Kind::Signature => Extracted::default(),
        Kind::Unread(reason) => Extracted::nothing(reason),
    }
}

fn page(bytes: &[u8], label: Option<&str>) -> Extracted {
    let source = Extracted::of_decoded(&html::decode(bytes, label));
    let asides = html::asides(&source.text);
    Extracted { text: html::to_text(&source.text), ..source }.with_unshown(&asides)
}

fn mime(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    match mail::with_parsed(bytes.trim_ascii_start(), |message| mail::whole_text(message, extractor)) {
        Ok(found) => found,
        Err(NotMail::NoHeaders) => Extracted::of_decoded(&text::decode(bytes, None)),
        Err(NotMail::Damaged) => Extracted::nothing(Unread::Damaged),
        Err(NotMail::TooLarge | NotMail::TooDeep) => Extracted::nothing(Unread::TooLarge),
    }
}

fn outlook_item(extractor: &mut Extractor, mut item: outlook::Item) -> Extracted {
    item.decode();
    mime(extractor, &item.to_rfc822())
}

/// A post is a tree of JSON, whose paragraphs each have a `text`.
fn slack_post(bytes: &[u8]) -> Extracted {
    let Ok(post) = serde_json::from_slice::<Value>(bytes) else { return Extracted::nothing(Unread::Damaged) };
    let (mut lines, mut waiting) = (Vec::new(), vec![&post]);
    while let Some(value) = waiting.pop() {
        match value {
            Value::Array(items) => waiting.extend(items.iter().rev()),
            Value::Object(fields) => {
                lines.extend(["title", "text", "url"].iter().filter_map(|name| fields.get(*name)?.as_str()));
                waiting.extend(fields.values().rev());
            }
            _ => {}
        }
    }
    Extracted::of(lines.join("\n"))
}
