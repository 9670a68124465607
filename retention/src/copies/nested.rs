//! Which mails and files lie inside a file? One that has no words can be known only by its id or its bytes.

use std::io::{Cursor, Read};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use mail_parser::{Message, MessageParser, PartType};
use zip::ZipArchive;

const DEPTH_MAX: usize = 4;
/// Of all that is inflated from one file.
const INFLATED_BYTES_MAX: u64 = 256 << 20;
const ZIP: &[u8] = b"PK\x03\x04";

pub(super) enum Inner<'a> {
    /// With its Message-ID.
    Mail(&'a str),
    File(&'a [u8]),
}

pub(super) struct Walk<'a> {
    /// Whether a file of this size is worth inflating.
    pub is_wanted: &'a dyn Fn(u64) -> bool,
    pub visit: &'a mut dyn FnMut(Inner<'_>),
    pub inflated: u64,
}

pub(super) fn is_mail(name: &str, media_type: &str) -> bool {
    media_type.starts_with("message/") || name.to_lowercase().ends_with(".eml")
}

/// By its name, since asking its bytes would mean reading every attachment. Office files are zips too.
pub(super) fn may_hold_files(name: &str, media_type: &str) -> bool {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default();
    is_mail(name, media_type)
        || media_type.contains("zip")
        || ["zip", "docx", "xlsx", "pptx", "odt", "ods", "odp"].contains(&&*ending)
}

impl Walk<'_> {
    pub fn file(&mut self, bytes: &[u8], is_mail: bool, depth: usize) {
        (self.visit)(Inner::File(bytes));
        if depth < DEPTH_MAX && bytes.starts_with(ZIP) {
            self.zip(bytes, depth + 1);
        } else if depth < DEPTH_MAX && is_mail {
            MessageParser::default().parse(bytes).iter().for_each(|mail| self.mail(mail, depth + 1));
        }
    }

    /// Those that a mail's own markup holds. Its attachments are files of their own.
    pub fn embedded_in(&mut self, mail: &[u8]) {
        for part in MessageParser::default().parse(mail).iter().flat_map(|mail| &mail.parts) {
            if let PartType::Html(html) = &part.body {
                self.data_addresses(html);
            }
        }
    }

    fn mail(&mut self, mail: &Message<'_>, depth: usize) {
        mail.message_id().into_iter().for_each(|id| (self.visit)(Inner::Mail(id)));
        for part in &mail.parts {
            match &part.body {
                PartType::Message(inner) if depth < DEPTH_MAX => self.mail(inner, depth + 1),
                PartType::Html(html) => self.data_addresses(html),
                _ => self.file(
                    part.contents(),
                    is_mail(mail_parser::MimeHeaders::attachment_name(part).unwrap_or_default(), ""),
                    depth,
                ),
            }
        }
    }

    fn data_addresses(&mut self, html: &str) {
        for data in html.split(";base64,").skip(1).filter_map(|rest| rest.split(['"', '\'', ')', '>']).next()) {
            BASE64
                .decode(data.replace(char::is_whitespace, ""))
                .iter()
                .for_each(|bytes| (self.visit)(Inner::File(bytes)));
        }
    }

    fn zip(&mut self, bytes: &[u8], depth: usize) {
        let Ok(mut zip) = ZipArchive::new(Cursor::new(bytes)) else { return };
        for number in 0..zip.len() {
            let Ok(entry) = zip.by_index(number) else { continue };
            let (name, mut bytes) = (String::from_utf8_lossy(entry.name_raw()).into_owned(), Vec::new());
            if (self.is_wanted)(entry.size()) || may_hold_files(&name, "") {
                let read = entry.take(INFLATED_BYTES_MAX - self.inflated).read_to_end(&mut bytes);
                self.inflated += bytes.len() as u64;
                read.iter().for_each(|_| self.file(&bytes, is_mail(&name, ""), depth));
            }
        }
    }
}
