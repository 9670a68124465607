//! What are the words in this Word, PowerPoint, Excel or OpenDocument file?
//!
//! All are zips of XML. Text struck out by tracked changes is left out; notes, comments and headers follow the
//! body. Of a workbook we take the cells that hold text, and not the numbers.

use std::io::{Cursor, Read};

use quick_xml::{Reader, escape::resolve_predefined_entity, events::Event};
use zip::ZipArchive;

use super::{INFLATED_BYTES_MAX, NoText, TEXT_BYTES_MAX};
use crate::charset;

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

pub(super) fn text(bytes: &[u8]) -> Result<String, NoText> {
    let mut zip = ZipArchive::new(Cursor::new(bytes)).map_err(|_| NoText::Unreadable)?;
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
        return Err(NoText::UnknownKind);
    }
    parts.sort();
    let (mut text, mut allowance) = (String::new(), INFLATED_BYTES_MAX);
    for (_, _, name, index) in parts {
        let mut xml = Vec::new();
        let entry = zip.by_index(index).map_err(|_| NoText::Unreadable)?;
        entry.take(allowance as u64 + 1).read_to_end(&mut xml).map_err(|_| NoText::Unreadable)?;
        allowance = allowance.checked_sub(xml.len()).ok_or(NoText::Unreadable)?;
        read_part(&charset::decode(&xml, None), name == OPEN_DOCUMENT_BODY, &mut text).ok_or(NoText::Unreadable)?;
    }
    Ok(text)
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

#[cfg(test)]
mod tests {
    use std::io::Write;

    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;
    use crate::documents::read;

    fn zipped(parts: &[(&str, &str)]) -> Vec<u8> {
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, xml) in parts {
            zip.start_file(*name, SimpleFileOptions::default()).unwrap();
            zip.write_all(xml.as_bytes()).unwrap();
        }
        zip.finish().unwrap().into_inner()
    }

    #[test]
    fn a_word_file_reads_as_it_is_shown() {
        let body = "<w:body><w:p><w:pPr><w:tabs><w:tab/></w:tabs></w:pPr><w:r><w:t>Bud</w:t></w:r>\
            <w:del><w:r><w:delText>old</w:delText></w:r></w:del><w:r><w:instrText>PAGE</w:instrText>\
            <w:t>get &amp; plan &#8364;</w:t></w:r></w:p><w:tbl><w:tr><w:tc><w:p><w:r><w:t>Q1</w:t></w:r></w:p></w:tc>\
            <w:tc><w:p><w:r><w:t>40</w:t></w:r></w:p></w:tc></w:tr>\
            <w:tr><w:tc><w:p></w:p></w:tc><w:tc><w:p><w:t>50</w:t></w:p></w:tc></w:tr></w:tbl></w:body>";
        let file = zipped(&[("word/footnotes.xml", "<w:p><w:t>Net</w:t></w:p>"), ("word/document.xml", body)]);
        assert_eq!(read("", "", &file).unwrap(), "Budget & plan €\nQ1\t40\n50\nNet");
    }

    #[test]
    fn slides_come_in_order_and_open_document_is_read() {
        let slides = [("ppt/slides/slide10.xml", "<p><t>ten</t></p>"), ("ppt/slides/slide2.xml", "<p><t>two</t></p>")];
        assert_eq!(read("a.pptx", "", &zipped(&slides)).unwrap(), "two\nten");
        let body = "<body><text:h>Title</text:h><text:p>a<text:s/><text:span>b</text:span></text:p></body>";
        assert_eq!(read("a.odt", "", &zipped(&[("content.xml", body)])).unwrap(), "Title\na b");
    }

    #[test]
    fn other_zips_and_damaged_files_give_a_reason() {
        assert_eq!(read("a.zip", "", &zipped(&[("a.txt", "x")])), Err(NoText::UnknownKind));
        assert_eq!(read("a.docx", "", &zipped(&[("word/document.xml", "<p/>")])[..40]), Err(NoText::Unreadable));
    }
}
