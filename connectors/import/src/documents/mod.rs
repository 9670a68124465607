//! What does this file say, in words that can be searched?
//!
//! The kind of file is told from its first bytes, and only then from its name or media type, which senders
//! often get wrong. There is no character recognition: a scanned page has no text.

mod office;
mod pdf;
pub(crate) mod rtf;
mod source;

pub(crate) use source::DocumentFiles;

use crate::{charset, contain::contain, html};

/// A larger file is stored, but its text is not searchable.
pub(crate) const DOCUMENT_BYTES_MAX: usize = 64 << 20;

/// Text past this point, some two thousand pages in, is not searchable.
pub const TEXT_BYTES_MAX: usize = 4 << 20;

/// What one document may inflate to, counted as it inflates.
const INFLATED_BYTES_MAX: usize = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Text,
    Html,
    Pdf,
    Office,
    Rtf,
}

/// Why a file yields no text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NoText {
    #[error("it is not text, Markdown, HTML, PDF, RTF or an Office document")]
    UnknownKind,
    #[error("it is larger than {} MiB", DOCUMENT_BYTES_MAX >> 20)]
    TooLarge,
    #[error("it is damaged, protected by a password, or inflates to more than {} MiB", INFLATED_BYTES_MAX >> 20)]
    Unreadable,
    #[error("it holds no text; it may be a scan")]
    Empty,
}

/// The file's words, or `None` if it has none that we can read. Either of `name` and `media_type` may be empty.
pub fn text_of(name: &str, media_type: &str, bytes: &[u8]) -> Option<String> {
    read(name, media_type, bytes).ok()
}

/// Like [`text_of`], with the reason.
pub fn read(name: &str, media_type: &str, bytes: &[u8]) -> Result<String, NoText> {
    let kind = kind_of(name, media_type, bytes).ok_or(NoText::UnknownKind)?;
    if bytes.len() > DOCUMENT_BYTES_MAX {
        return Err(NoText::TooLarge);
    }
    let text = contain(|| match kind {
        Kind::Text => plain_text(bytes, charset_in(media_type)),
        Kind::Html => {
            let head = String::from_utf8_lossy(&bytes[..bytes.len().min(2048)]);
            Ok(html::to_text(&charset::decode(bytes, charset_in(media_type).or_else(|| charset_in(&head)))))
        }
        Kind::Pdf => pdf::text(bytes).ok_or(NoText::Unreadable),
        Kind::Office => office::text(bytes),
        Kind::Rtf => Ok(rtf::text(bytes)),
    });
    let text = text.ok_or(NoText::Unreadable)??;
    let text = text[..text.floor_char_boundary(TEXT_BYTES_MAX)].trim_end().trim_start_matches('\n');
    if text.is_empty() { Err(NoText::Empty) } else { Ok(text.to_owned()) }
}

fn plain_text(bytes: &[u8], label: Option<&str>) -> Result<String, NoText> {
    let text = charset::decode(bytes, label);
    let head = &text[..text.floor_char_boundary(4096)];
    let controls = head.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    if controls > 1 && controls * 50 > head.len() {
        return Err(NoText::UnknownKind);
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_read_however_it_was_saved() {
        for bytes in [&b"caf\xc3\xa9\nmenu\n"[..], b"\xef\xbb\xbfcaf\xc3\xa9\r\nmenu", b"caf\xe9\rmenu"] {
            assert_eq!(text_of("NOTES.MD", "", bytes).as_deref(), Some("café\nmenu"));
        }
    }

    #[test]
    fn content_outranks_a_wrong_label() {
        let page = b"<!DOCTYPE html><meta charset=koi8-r><p>\xc4\xc1</p>";
        assert_eq!(text_of("report.doc", "application/octet-stream", page).as_deref(), Some("да"));
        assert_eq!(read("a.txt", "", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x01"), Err(NoText::UnknownKind));
        assert_eq!(read("a.pdf", "", b"not one"), Err(NoText::Unreadable));
        assert_eq!(read("a.jpg", "image/jpeg", b"\xff\xd8\xff"), Err(NoText::UnknownKind));
    }

    #[test]
    fn long_text_is_cut_between_characters() {
        let text = text_of("a.txt", "", "€".repeat(TEXT_BYTES_MAX / 3 + 9).as_bytes()).unwrap();
        assert_eq!(text.len(), TEXT_BYTES_MAX / 3 * 3);
    }
}
