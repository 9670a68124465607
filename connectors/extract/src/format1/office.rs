//! What are the words in this Word, PowerPoint, Excel or OpenDocument file?
//!
//! All are zips of XML. Text struck out by tracked changes is left out; notes, comments and headers follow the
//! body. Of a workbook we take the cells that hold text, and not the numbers.

use std::io::{Cursor, Read};

use quick_xml::{Reader, escape::resolve_predefined_entity, events::Event};
use zip::ZipArchive;

use super::{
    charset,
    documents::{INFLATED_BYTES_MAX, TEXT_BYTES_MAX},
};

/// The beginnings of the names of parts that hold text, in reading order.
const PARTS: [&str; 10] = [
    "word/document",
    "word/footnotes",
    "word/endnotes",
    "word/comments.",
    "word/header",
    "word/footer",
    "ppt/slides/slide",
    "ppt/notesSlides/notesSlide",
    "xl/sharedStrings",
    OPEN_DOCUMENT_BODY,
];
const OPEN_DOCUMENT_BODY: &str = "content.xml";

pub(super) fn text(bytes: &[u8]) -> Option<String> {
    let mut zip = ZipArchive::new(Cursor::new(bytes)).ok()?;
    let mut parts = Vec::new();
    for index in 0..zip.len() {
        let Ok(entry) = zip.by_index_raw(index) else { continue };
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        if let Some(rank) = PARTS.iter().position(|part| name.starts_with(part) && name.ends_with(".xml")) {
            // Shorter first, so that slide 2 comes before slide 10.
            parts.push((rank, name.len(), name, index));
        }
    }
    if parts.is_empty() {
        return None;
    }
    parts.sort();
    let (mut text, mut allowance) = (String::new(), INFLATED_BYTES_MAX);
    for (_, _, name, index) in parts {
        let mut xml = Vec::new();
        let entry = zip.by_index(index).ok()?;
        entry.take(allowance as u64 + 1).read_to_end(&mut xml).ok()?;
        allowance = allowance.checked_sub(xml.len())?;
        read_part(&charset::decode(&xml, None), name == OPEN_DOCUMENT_BODY, &mut text)?;
    }
    Some(text)
}

fn read_part(xml: &str, open_document: bool, text: &mut String) -> Option<()> {
    let holds_text = |name: &str| if open_document { matches!(name, "p" | "h") } else { name == "t" };
    let mut reader = Reader::from_str(xml);
    let (mut open_holders, mut row_start) = (0_usize, 0);
    while text.len() < TEXT_BYTES_MAX {
        match reader.read_event().ok()? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                // A second copy for older readers, removed text, tab stops, and readings of Japanese words.
                "Fallback" | "del" | "moveFrom" | "tracked-changes" | "tabs" | "tabLst" | "rPh" => {
                    reader.read_to_end(tag.name()).ok()?;
                }
                "tr" | "table-row" => row_start = text.len(),
                name if holds_text(name) => open_holders += 1,
                name => text.extend(character_for(name)),
            },
            Event::Empty(tag) => text.extend(character_for(tag.local_name().as_ref())),
            Event::End(tag) => {
                let name = tag.local_name();
                open_holders = open_holders.saturating_sub(usize::from(holds_text(name.as_ref())));
                match name.as_ref() {
                    "p" | "h" | "si" => end_with(text, '\n'),
                    // A cell's last paragraph ends no line, but an empty first cell leaves the row before it ended.
                    "tc" | "table-cell" if text.len() > row_start => end_with(text, '\t'),
                    "tr" | "table-row" => end_with(text, '\n'),
                    _ => {}
                }
            }
            Event::Text(words) if open_holders > 0 => text.push_str(&words.xml10_content()),
            Event::CData(words) if open_holders > 0 => text.push_str(&words.xml10_content()),
            Event::GeneralRef(entity) if open_holders > 0 => match entity.resolve_char_ref() {
                Ok(Some(character)) => text.push(character),
                _ => text.push_str(resolve_predefined_entity(&entity.xml10_content()).unwrap_or_default()),
            },
            Event::Eof => break,
            _ => {}
        }
    }
    Some(())
}

fn character_for(element: &str) -> Option<char> {
    match element {
        "tab" => Some('\t'),
        "br" | "cr" | "line-break" => Some('\n'),
        "s" => Some(' '),
        "noBreakHyphen" => Some('-'),
        _ => None,
    }
}

fn end_with(text: &mut String, separator: char) {
    text.truncate(text.trim_end_matches(['\n', '\t']).len());
    text.push(separator);
}
