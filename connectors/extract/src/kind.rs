//! Which kind of file is this?

use annals_proto::Unread;
use image::ImageFormat;

use crate::{
    documents::{archives, xml},
    html,
    mail::{headers, outlook::tnef},
    text,
};

const HEAD_BYTES: usize = 4096;
const DOCUMENT_ENDINGS: &str = "pdf rtf doc dot docx docm dotx dotm xls xlt xlsx xlsm xlsb xltx ppt pps pot pptx pptm \
                                ppsx potx odt ott ods ots odp otp odg fodt fods fodp";
const TEXT_ENDINGS: &str =
    "txt text md markdown mdx rst adoc org tex csv tsv log json yaml yml toml xml ics vcf patch diff sql";
const PAGE_ENDINGS: &str = "html htm xhtml";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Text,
    Html,
    /// An invitation or a contact.
    Calendar,
    /// A mail, a web archive, or any other MIME entity.
    Mime,
    Mbox,
    /// An office document in one XML file.
    Xml,
    SlackPost,
    Pdf,
    Rtf,
    /// Also the newer office formats.
    Zip,
    /// The older office formats, and Outlook's.
    Compound,
    Gzip,
    Tar,
    Tnef,
    Smime,
    /// Of a format that tesseract takes.
    Picture,
    /// A detached signature, which has no words.
    Signature,
    Unread(Unread),
}

impl Kind {
    /// Whether its reader is one that a bad file cannot crash or hang.
    pub fn is_harmless(self) -> bool {
        matches!(self, Self::Text | Self::Html | Self::Mime | Self::Signature | Self::Unread(_))
    }

    /// `media_type` is in lower case, and may have parameters.
    pub fn of(name: &str, media_type: &str, bytes: &[u8]) -> Self {
        const MAGIC: [(&[u8], Kind); 7] = [
            (b"%PDF-", Kind::Pdf),
            (b"PK\x03\x04", Kind::Zip),
            (b"PK\x05\x06", Kind::Zip),
            (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Kind::Compound),
            (b"\x1f\x8b\x08", Kind::Gzip),
            (b"{\\rtf", Kind::Rtf),
            (tnef::SIGNATURE, Kind::Tnef),
        ];
        let head = &bytes[..bytes.len().min(HEAD_BYTES)];
        let essence = media_type.split(';').next().unwrap_or_default().trim();
        if let Some((_, kind)) = MAGIC.iter().find(|(magic, _)| head.starts_with(magic)) {
            return *kind;
        } else if archives::is_tar(head) {
            return Self::Tar;
        } else if essence.ends_with("-signature") && bytes.len() < 64 << 10 || essence == "application/pgp-encrypted" {
            return Self::Signature;
        }
        let is_pdf = essence == "application/pdf" || ends_in(name, "pdf");
        match as_text(head, media_type) {
            // Some programs write a line or two before a PDF's own first.
            _ if is_pdf && memchr::memmem::find(head, b"%PDF-").is_some() => Self::Pdf,
            _ if head.starts_with(b"\x30") && (essence.ends_with("pkcs7-mime") || ends_in(name, "p7m")) => Self::Smime,
            Some(text) if head.is_ascii() || !is_picture(head) => Self::of_text(name, essence, text.trim_start()),
            _ if is_picture(head) => Self::Picture,
            _ if essence.ends_with("pkcs7-mime") && !media_type.contains("signed") => Self::Unread(Unread::Encrypted),
            // Excel's first formats have no container.
            _ if head.starts_with(b"\x09") && ends_in(name, "xls") => Self::Compound,
            _ if is_pdf || ends_in(name, DOCUMENT_ENDINGS) => Self::Unread(Unread::Damaged),
            _ if ends_in(name, "pgp gpg age") => Self::Unread(Unread::Encrypted),
            _ => Self::Unread(unread_by_type(essence).unwrap_or(Unread::UnknownKind)),
        }
    }

    fn of_text(name: &str, essence: &str, head: &str) -> Self {
        let begins = |mark: &str| head.get(..mark.len()).is_some_and(|start| start.eq_ignore_ascii_case(mark));
        let is_mime = essence.starts_with("multipart/")
            || matches!(essence, "message/rfc822" | "message/global")
            || ends_in(name, "eml mht mhtml p7m")
            || begins("mime-version:")
            || begins("content-type:");
        let is_page = ends_in(name, PAGE_ENDINGS) || matches!(essence, "text/html" | "application/xhtml+xml");
        let is_plain = !is_page && (ends_in(name, TEXT_ENDINGS) || essence.starts_with("text/"));
        if begins("{\\rtf") {
            Self::Rtf
        } else if begins("%pdf-") {
            Self::Pdf
        } else if begins("begin:vcalendar") || begins("begin:vcard") {
            Self::Calendar
        } else if essence.starts_with("application/vnd.slack-") && begins("{") {
            Self::SlackPost
        } else if begins("<") && xml::is_document(head) {
            Self::Xml
        } else if is_page || begins("<document><") || (html::is_page(head.as_bytes()) && !is_plain) {
            Self::Html
        } else if begins("from ")
            && head.split_once('\n').is_some_and(|it| headers::begins_with_headers(it.1.as_bytes()))
        {
            Self::Mbox
        } else if (is_mime && headers::field_name(head.as_bytes()).is_some())
            || headers::begins_with_headers(head.as_bytes())
        {
            Self::Mime
        } else if essence.ends_with("pkcs7-mime") {
            Self::Unread(Unread::Encrypted)
        } else if ends_in(name, "pdf") || essence == "application/pdf" || unread_by_type(essence).is_some() {
            Self::Unread(unread_by_type(essence).unwrap_or(Unread::Damaged))
        } else {
            Self::Text
        }
    }
}

fn is_picture(head: &[u8]) -> bool {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, Tiff, WebP};
    matches!(image::guess_format(head), Ok(Png | Jpeg | Gif | Tiff | WebP))
        || (image::guess_format(head).is_ok_and(|format| format == Bmp) && head.contains(&0))
}

/// `None` if it has more control characters than any text does.
fn as_text<'a>(head: &'a [u8], media_type: &str) -> Option<std::borrow::Cow<'a, str>> {
    // Only a mark or a label makes it UTF-16, and the charset does not matter otherwise.
    let label = text::label_in(media_type.as_bytes()).filter(|label| label.contains("16"));
    let text = text::decode(head, label.or(Some("windows-1252"))).text;
    let controls = text.bytes().filter(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31)).count();
    (controls <= 1 || controls * 50 <= text.len()).then_some(text)
}

fn ends_in(name: &str, endings: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| endings.split(' ').any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// Why a file of this type gives no text, if that can be told without its bytes.
pub fn unread_by_type(media_type: &str) -> Option<Unread> {
    match media_type.split_once('/')? {
        ("image", subtype) if !subtype.starts_with("svg") => Some(Unread::Scan),
        ("audio" | "video", _) => Some(Unread::UnknownKind),
        _ => None,
    }
}

/// Whether its name is that of a PDF or an office document.
pub fn is_named_as_document(name: &str) -> bool {
    ends_in(name, DOCUMENT_ENDINGS)
}

/// Whether a file that begins with `head` is something that people write and read, by its name or its content.
pub fn is_document(name: &str, head: &[u8]) -> bool {
    [DOCUMENT_ENDINGS, TEXT_ENDINGS, PAGE_ENDINGS].iter().any(|endings| ends_in(name, endings))
        || match Kind::of(name, "", head) {
            Kind::Pdf | Kind::Rtf | Kind::Zip | Kind::Xml | Kind::Html => true,
            Kind::Text | Kind::Mime | Kind::Calendar => !name.contains('.'),
            _ => false,
        }
}
