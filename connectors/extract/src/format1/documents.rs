//! What did format 1 read of an attachment?

use super::{charset, html, office, pdf, rtf};
use crate::{contain, pool};

const DOCUMENT_BYTES_MAX: usize = 64 << 20;

pub(super) const TEXT_BYTES_MAX: usize = 4 << 20;

/// What one document may inflate to, counted as it inflates.
pub(super) const INFLATED_BYTES_MAX: usize = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Text,
    Html,
    Pdf,
    Office,
    Rtf,
}

/// Empty if nothing was read.
pub(super) fn text_of(name: &str, media_type: &str, bytes: &[u8]) -> String {
    let Some(kind) = kind_of(name, media_type, bytes).filter(|_| bytes.len() <= DOCUMENT_BYTES_MAX) else {
        return String::new();
    };
    let text = contain(|| match kind {
        Kind::Text => plain_text(bytes, charset_in(media_type)),
        Kind::Html => {
            let head = String::from_utf8_lossy(&bytes[..bytes.len().min(2048)]);
            Some(html::to_text(&charset::decode(bytes, charset_in(media_type).or_else(|| charset_in(&head)))))
        }
        Kind::Pdf | Kind::Office if pool::is_in_use() => pool::read_as_format_1(kind == Kind::Pdf, bytes),
        Kind::Pdf | Kind::Office => packed_text(kind == Kind::Pdf, bytes),
        Kind::Rtf => Some(rtf::text(bytes)),
    });
    let text = text.flatten().unwrap_or_default();
    text[..text.floor_char_boundary(TEXT_BYTES_MAX)].trim_end().trim_start_matches('\n').to_owned()
}

/// Of a PDF or an office document, whose readers belong in a child process.
pub(crate) fn packed_text(is_pdf: bool, bytes: &[u8]) -> Option<String> {
    if is_pdf { pdf::text(bytes) } else { office::text(bytes) }
}

fn plain_text(bytes: &[u8], label: Option<&str>) -> Option<String> {
    let text = charset::decode(bytes, label);
    let head = &text[..text.floor_char_boundary(4096)];
    let controls = head.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    if controls > 1 && controls * 50 > head.len() {
        return None;
    }
    Some(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// The value after `charset=`, in a media type or a page's head.
fn charset_in(text: &str) -> Option<&str> {
    let start = text.to_ascii_lowercase().find("charset=")? + "charset=".len();
    let value = text[start..].trim_start_matches(['"', '\'']);
    value.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').next()
}

fn kind_of(name: &str, media_type: &str, bytes: &[u8]) -> Option<Kind> {
    let labelled = labelled_kind(name, media_type);
    let head = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii_start();
    let starts = |mark: &[u8]| head.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
    if starts(b"%PDF-") {
        Some(Kind::Pdf)
    } else if starts(b"PK\x03\x04") {
        Some(Kind::Office)
    } else if starts(b"{\\rtf") {
        Some(Kind::Rtf)
    } else if labelled != Some(Kind::Text) && html::is_page(head) {
        Some(Kind::Html)
    } else if labelled.is_none() && !name.contains('.') && str::from_utf8(bytes).is_ok() {
        Some(Kind::Text)
    } else {
        labelled
    }
}

fn labelled_kind(name: &str, media_type: &str) -> Option<Kind> {
    let extension = name.rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_ascii_lowercase());
    let media_type = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    match (extension.as_str(), media_type.as_str()) {
        ("pdf", _) | (_, "application/pdf") => Some(Kind::Pdf),
        ("docx" | "docm" | "dotx" | "pptx" | "xlsx" | "odt" | "odp" | "ods", _) => Some(Kind::Office),
        (_, other) if other.contains("officedocument") || other.contains("opendocument") => Some(Kind::Office),
        ("html" | "htm" | "xhtml", _) | (_, "text/html" | "application/xhtml+xml") => Some(Kind::Html),
        ("rtf", _) | (_, "application/rtf" | "text/rtf") => Some(Kind::Rtf),
        (
            "txt" | "text" | "md" | "markdown" | "mdx" | "rst" | "adoc" | "org" | "tex" | "csv" | "tsv" | "log"
            | "json" | "yaml" | "yml" | "toml" | "xml" | "ics" | "vcf" | "patch" | "diff" | "sql",
            _,
        )
        | (_, "application/json" | "application/xml" | "message/delivery-status") => Some(Kind::Text),
        (_, other) => other.starts_with("text/").then_some(Kind::Text),
    }
}
