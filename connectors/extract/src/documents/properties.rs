//! What was written about this document in its properties? Not the program's name, its dates or its counts.

use encoding_rs::{Encoding, UTF_16LE};
use pdf_oxide::{PdfDocument, object::Object, optional_content::decode_pdf_text_string};

use super::xml;
use crate::text;

/// The parts of Microsoft's packages, and of OpenDocument's, that have them.
pub(super) const PARTS: [&str; 4] = ["docProps/core.xml", "docProps/app.xml", "docProps/custom.xml", "meta.xml"];
pub(super) const STREAMS: [&str; 2] = ["\u{5}SummaryInformation", "\u{5}DocumentSummaryInformation"];
/// In lower case. `lpwstr` and `user-defined` hold a custom one.
const ELEMENTS: &str = "title subject description keywords keyword category creator initial-creator author \
    lastmodifiedby lastauthor manager company lpwstr user-defined";
/// A template, a revision's number and the program's name.
const PROGRAMS_IDS: [usize; 3] = [7, 9, 18];
/// Properties can share their bytes, and so be far larger than the file.
const PROPERTIES_MAX: usize = 1024;
const VALUE_BYTES_MAX: usize = 64 << 10;
/// In a PDF, every other entry is a sender's.
const PROGRAMS_ENTRIES: [&str; 4] = ["Creator", "Producer", "CreationDate", "ModDate"];

pub(super) fn in_xml(bytes: &[u8]) -> String {
    xml::text_of(bytes, |name| ELEMENTS.split(' ').any(|known| name.eq_ignore_ascii_case(known)))
}

/// A stream of property sets, from Microsoft's [MS-OLEPS]. office_oxide skips custom ones, and garbles UTF-8.
pub(super) fn in_stream(stream: &[u8]) -> String {
    // The first set's offset, and the second's, which has the custom properties.
    let offsets = [44, 64].into_iter().take(number(stream, 24).unwrap_or(0)).filter_map(|at| number(stream, at));
    let sets = offsets.filter_map(|offset| stream.get(offset..)).enumerate();
    String::from_iter(sets.flat_map(|(index, set)| strings_in(set, if index == 0 { &PROGRAMS_IDS } else { &[] })))
}

fn number(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

fn strings_in(set: &[u8], skipped: &[usize]) -> Vec<String> {
    const CODE_PAGE: usize = 1;
    const NARROW: usize = 30;
    const WIDE: usize = 31;
    let property = |index| Some((number(set, 8 + 8 * index)?, set.get(number(set, 12 + 8 * index)?..)?));
    let properties = Vec::from_iter((0..number(set, 4).unwrap_or(0).min(PROPERTIES_MAX)).map_while(property));
    let page = properties.iter().find(|(id, _)| *id == CODE_PAGE).and_then(|(_, value)| number(value, 4));
    let page = page.and_then(|page| codepage::to_encoding(page as u16));
    let string = |(id, value): &(usize, &[u8])| {
        let (length, bytes) = (number(value, 4).filter(|_| *id > CODE_PAGE && !skipped.contains(id))?, value.get(8..)?);
        let (bytes, page) = match number(value, 0)? {
            NARROW => (bytes.get(..length.min(VALUE_BYTES_MAX))?, page),
            WIDE => (bytes.get(..length.min(VALUE_BYTES_MAX / 2) * 2)?, Some(UTF_16LE)),
            _ => return None,
        };
        Some(format!("{}\n", text::decode(bytes, page.map(Encoding::name)).text.trim_end_matches('\0')))
    };
    properties.iter().filter_map(string).collect()
}

/// With its bookmarks.
pub(super) fn in_pdf(pdf: &PdfDocument) -> String {
    let info = super::pdf::field(pdf, pdf.trailer(), "Info");
    let mut entries = Vec::from_iter(info.iter().filter_map(Object::as_dict).flatten());
    entries.retain(|(name, _)| !PROGRAMS_ENTRIES.contains(&name.as_str()) && !name.starts_with("PTEX."));
    entries.sort_by_key(|(name, _)| *name);
    let text_of = |value| pdf.resolve_object(value).ok()?.as_string().map(decode_pdf_text_string);
    let mut lines = Vec::from_iter(entries.into_iter().filter_map(|(_, value)| text_of(value)));
    let mut bookmarks = pdf.get_outline().ok().flatten().unwrap_or_default();
    bookmarks.reverse();
    while let Some(bookmark) = bookmarks.pop() {
        lines.push(bookmark.title);
        bookmarks.extend(bookmark.children.into_iter().rev());
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(properties: &[(u32, u32, &[u8])]) -> Vec<u8> {
        let (mut table, mut values) = (vec![0, properties.len() as u32], Vec::new());
        for &(id, kind, bytes) in properties {
            table.extend([id, (8 + 8 * properties.len() + values.len()) as u32]);
            let length = (kind >= 30).then(|| bytes.len() as u32 / (kind - 29));
            values.extend([kind].into_iter().chain(length).flat_map(u32::to_le_bytes).chain(bytes.iter().copied()));
        }
        table.into_iter().flat_map(u32::to_le_bytes).chain(values).collect()
    }

    #[test]
    fn both_sets_are_read_in_their_code_pages_and_a_cut_loses_only_what_follows() {
        let first = set(&[(1, 2, b"\xe9\xfd\0\0"), (2, 30, "Глазурь\0".as_bytes()), (18, 30, b"Scribe\0")]);
        let second = set(&[(1, 2, b"\xe3\x04\0\0"), (7, 30, b"\xef\xe5\xf7\xfc\0"), (8, 31, b"a\0s\0h\0\0\0")]);
        let mut stream = vec![0; 68];
        (stream[24], stream[44], stream[64]) = (2, 68, 68 + first.len() as u8);
        stream.extend([first, second].concat());
        let whole = "Глазурь\nпечь\nash\n";
        assert_eq!(in_stream(&stream), whole);
        assert!((0..stream.len()).all(|end| whole.starts_with(&in_stream(&stream[..end]))));
    }
}
