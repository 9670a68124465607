//! What was written about this document in its properties? Not the program's name, its dates or its counts.

use office_oxide::cfb::{SummaryProperties, parse_document_summary_information, parse_summary_information};
use pdf_oxide::{PdfDocument, object::Object, optional_content::decode_pdf_text_string};

use super::xml;

/// The parts of Microsoft's packages, and of OpenDocument's, that have them.
pub(super) const PARTS: [&str; 4] = ["docProps/core.xml", "docProps/app.xml", "docProps/custom.xml", "meta.xml"];
pub(super) const STREAMS: [&str; 2] = ["\u{5}SummaryInformation", "\u{5}DocumentSummaryInformation"];
/// In lower case. `lpwstr` and `user-defined` hold a custom one.
const ELEMENTS: &str = "title subject description keywords keyword category creator initial-creator author \
    lastmodifiedby lastauthor manager company lpwstr user-defined";
/// In a PDF, every other entry is a sender's.
const PROGRAMS_ENTRIES: [&str; 4] = ["Creator", "Producer", "CreationDate", "ModDate"];

pub(super) fn in_xml(bytes: &[u8]) -> String {
    xml::text_of(bytes, |name| ELEMENTS.split(' ').any(|known| name.eq_ignore_ascii_case(known)))
}

/// `streams` are in the order of [`STREAMS`].
pub(super) fn in_streams([summary, more]: &[Vec<u8>; 2]) -> String {
    let sets = parse_summary_information(summary).into_iter().chain(parse_document_summary_information(more));
    let values = sets.flat_map(|set| {
        let SummaryProperties {
            title,
            subject,
            author,
            keywords,
            comments,
            last_author,
            category,
            manager,
            company,
            ..
        } = set;
        [title, subject, author, keywords, comments, last_author, category, manager, company]
    });
    Vec::from_iter(values.flatten()).join("\n")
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
