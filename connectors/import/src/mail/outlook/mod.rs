//! What mail was this Outlook item?
//!
//! PST and .msg files hold MAPI properties, not the bytes that were sent, so a mail is built anew from them. The
//! headers it arrived with are used where Outlook kept them.

pub(super) mod msg;
pub(super) mod pst;
pub(super) mod tnef;

use std::{collections::BTreeMap, fmt::Write};

use annals_proto::Person;
use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{Timestamp, fmt::rfc2822::DateTimePrinter};

use super::headers;
use crate::{charset, contain::contain, documents::rtf};

/// Property ids, from Microsoft's [MS-OXPROPS].
mod id {
    pub const CLASS: u16 = 0x001a;
    pub const SUBJECT: u16 = 0x0037;
    pub const SUBMITTED: u16 = 0x0039;
    pub const TRANSPORT_HEADERS: u16 = 0x007d;
    pub const RECIPIENT_TYPE: u16 = 0x0c15;
    pub const DELIVERED: u16 = 0x0e06;
    pub const BODY: u16 = 0x1000;
    pub const RTF_BODY: u16 = 0x1009;
    pub const HTML_BODY: u16 = 0x1013;
    pub const MESSAGE_ID: u16 = 0x1035;
    pub const REFERENCES: u16 = 0x1039;
    pub const IN_REPLY_TO: u16 = 0x1042;
    pub const DISPLAY_NAME: u16 = 0x3001;
    pub const CREATED: u16 = 0x3007;
    pub const ATTACHED_DATA: u16 = 0x3701;
    pub const ATTACHED_SHORT_NAME: u16 = 0x3704;
    pub const ATTACH_METHOD: u16 = 0x3705;
    pub const ATTACHED_NAME: u16 = 0x3707;
    pub const ATTACHED_TYPE: u16 = 0x370e;
    pub const INTERNET_CODE_PAGE: u16 = 0x3fde;
    pub const MESSAGE_CODE_PAGE: u16 = 0x3ffd;
    /// A name, an SMTP address, and an address that may be an X.500 name instead.
    pub const AUTHOR: [u16; 3] = [0x0042, 0x5d02, 0x0065];
    pub const SENDER: [u16; 3] = [0x0c1a, 0x5d01, 0x0c1f];
    pub const RECEIVED_BY: [u16; 3] = [0x0040, 0x5d07, 0x0076];
    pub const RECIPIENT: [u16; 3] = [DISPLAY_NAME, 0x39fe, 0x3003];
}

pub(super) enum Value {
    Number(i64),
    Text(String),
    /// Text in a legacy code page.
    Narrow(Vec<u8>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub(super) struct Item {
    properties: BTreeMap<u16, Value>,
    recipients: Vec<Item>,
    attachments: Vec<Item>,
    /// The mail that this attachment is.
    embedded: Option<Box<Item>>,
}

impl Item {
    /// As opposed to a contact, appointment, task or note.
    pub fn is_mail(&self) -> bool {
        let class = self.text(id::CLASS).unwrap_or_default().to_ascii_lowercase();
        matches!(class.as_str(), "" | "ipm")
            || ["ipm.note", "ipm.post", "ipm.schedule", "report."].iter().any(|kind| class.starts_with(kind))
    }

    pub fn delivery_time(&self) -> Option<Timestamp> {
        self.time(id::DELIVERED)
    }

    /// When it came into the mailbox, in whatever way.
    pub fn stored(&self) -> Option<Timestamp> {
        self.delivery_time().or_else(|| self.time(id::CREATED))
    }

    /// Whom Exchange delivered it to, if it gives a mail address.
    pub fn received_by(&self) -> Vec<Person> {
        let mut people = headers::people(&self.address(id::RECEIVED_BY).unwrap_or_default());
        people.retain(|person| !person.address.is_empty());
        people
    }

    pub fn lacks_an_attachment(&self) -> bool {
        self.attachments.iter().any(|it| it.embedded.is_none() && it.bytes(id::ATTACHED_DATA).is_none())
    }

    pub fn to_rfc822(&self) -> Vec<u8> {
        let mut mail = String::new();
        self.write_mail(&mut mail, 0);
        mail.into_bytes()
    }

    fn number(&self, id: u16) -> Option<i64> {
        if let Value::Number(number) = self.properties.get(&id)? { Some(*number) } else { None }
    }

    /// From tenths of microseconds since 1601.
    fn time(&self, id: u16) -> Option<Timestamp> {
        Timestamp::from_second(self.number(id)? / 10_000_000 - 11_644_473_600).ok()
    }

    fn bytes(&self, id: u16) -> Option<&[u8]> {
        if let Value::Bytes(bytes) = self.properties.get(&id)? { Some(bytes) } else { None }
    }

    fn text(&self, id: u16) -> Option<String> {
        let decode = |bytes, pages: [u16; 2]| {
            let page = pages.iter().find_map(|&page| charset::code_page(self.number(page)?.try_into().ok()?));
            charset::decode(bytes, page.map(|encoding| encoding.name())).into_owned()
        };
        let text = match self.properties.get(&id)? {
            Value::Text(text) => text.clone(),
            Value::Narrow(bytes) => decode(bytes, [id::MESSAGE_CODE_PAGE, id::INTERNET_CODE_PAGE]),
            Value::Bytes(bytes) => decode(bytes, [id::INTERNET_CODE_PAGE, id::MESSAGE_CODE_PAGE]),
            Value::Number(_) => return None,
        };
        Some(text.trim_end_matches('\0').to_owned()).filter(|text| !text.trim().is_empty())
    }

    fn address(&self, [name, smtp, other]: [u16; 3]) -> Option<String> {
        let clean = |text: String| text.replace(['"', '\\', '<', '>'], "");
        match (self.text(name).map(clean), self.text(smtp).or_else(|| self.text(other)).map(clean)) {
            // Brackets in an X.500 name would be read as a comment.
            (name, Some(address)) => {
                Some(format!("\"{}\" <{}>", name.unwrap_or_default(), address.replace(['(', ')'], "")))
            }
            (name, None) => name.map(|name| format!("\"{name}\"")),
        }
    }

    fn recipients_of_type(&self, kind: i64) -> Option<String> {
        let chosen = self.recipients.iter().filter(|it| it.number(id::RECIPIENT_TYPE).unwrap_or(1) & 3 == kind);
        chosen.filter_map(|it| it.address(id::RECIPIENT)).reduce(|all, next| all + ", " + &next)
    }

    fn write_headers(&self, mail: &mut String) {
        let mut present = Vec::new();
        let mut keeping = false;
        for line in self.text(id::TRANSPORT_HEADERS).unwrap_or_default().trim_start().lines() {
            if line.is_empty() {
                break;
            }
            if !line.starts_with([' ', '\t']) {
                let name = headers::field_name(line.as_bytes()).unwrap_or_default().to_ascii_lowercase();
                // These describe a body that Outlook has taken apart.
                keeping = !name.is_empty() && !name.starts_with(b"content-") && name != b"mime-version";
                present.push(name);
            }
            mail.extend([line, "\r\n"].into_iter().filter(|_| keeping));
        }
        let submitted = self.time(id::SUBMITTED);
        // A subject may begin with U+0001 and the length of its prefix.
        let unmarked = |subject: String| subject.chars().skip(2 * usize::from(subject.starts_with('\x01'))).collect();
        for (name, value) in [
            ("From", self.address(id::AUTHOR).or_else(|| self.address(id::SENDER))),
            ("To", self.recipients_of_type(1)),
            ("Cc", self.recipients_of_type(2)),
            ("Bcc", self.recipients_of_type(3)),
            ("Date", submitted.and_then(|time| DateTimePrinter::new().timestamp_to_string(&time).ok())),
            ("Subject", self.text(id::SUBJECT).map(unmarked)),
            ("Message-ID", self.text(id::MESSAGE_ID)),
            ("In-Reply-To", self.text(id::IN_REPLY_TO)),
            ("References", self.text(id::REFERENCES)),
            ("X-Outlook-Class", self.text(id::CLASS)),
        ] {
            if let Some(value) = value.filter(|_| !present.iter().any(|it| it.eq_ignore_ascii_case(name.as_bytes()))) {
                let _ = write!(mail, "{name}: {}\r\n", value.replace(char::is_control, " "));
            }
        }
    }

    fn plain_body(&self) -> Option<String> {
        let from_rtf = || self.bytes(id::RTF_BODY).filter(|_| self.text(id::HTML_BODY).is_none()).and_then(rtf_text);
        let body = self.text(id::BODY).or_else(from_rtf);
        if self.is_mail() {
            return body;
        }
        // What a contact or an appointment says is in its other properties.
        let mut lines: Vec<_> = body.into_iter().collect();
        for (&id, value) in self.properties.iter().filter(|(id, _)| **id >= id::DISPLAY_NAME) {
            let text = matches!(value, Value::Text(_) | Value::Narrow(_)).then(|| self.text(id)).flatten();
            lines.extend(text.filter(|text| !lines.contains(text)));
        }
        Some(lines.join("\n"))
    }

    fn write_mail(&self, mail: &mut String, depth: usize) {
        self.write_headers(mail);
        let (outer, inner) = (format!("=_parts_{depth}_"), format!("=_bodies_{depth}_"));
        let _ = write!(mail, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=\"{outer}\"\r\n\r\n");
        let _ = write!(mail, "--{outer}\r\nContent-Type: multipart/alternative; boundary=\"{inner}\"\r\n\r\n");
        write_part(mail, &inner, "text/plain; charset=utf-8", self.plain_body().unwrap_or_default().as_bytes());
        if let Some(html) = self.text(id::HTML_BODY) {
            write_part(mail, &inner, "text/html; charset=utf-8", html.as_bytes());
        }
        let _ = write!(mail, "--{inner}--\r\n");
        for attachment in &self.attachments {
            if let Some(embedded) = &attachment.embedded {
                let _ = write!(mail, "--{outer}\r\nContent-Type: message/rfc822\r\n\r\n");
                embedded.write_mail(mail, depth + 1);
                continue;
            }
            let names = [id::ATTACHED_NAME, id::ATTACHED_SHORT_NAME, id::DISPLAY_NAME];
            let name = names.iter().find_map(|&id| attachment.text(id)).unwrap_or_default();
            let stated = attachment.text(id::ATTACHED_TYPE).filter(|it| it.contains('/') && !it.starts_with("multi"));
            let kind = stated.unwrap_or_else(|| "application/octet-stream".into()).replace(char::is_control, "");
            let name = name.replace(|c: char| c.is_control() || c == '"' || c == '\\', "_");
            let described = format!("{kind}\r\nContent-Disposition: attachment; filename=\"{name}\"");
            write_part(mail, &outer, &described, attachment.bytes(id::ATTACHED_DATA).unwrap_or_default());
        }
        let _ = write!(mail, "--{outer}--\r\n");
    }
}

fn write_part(mail: &mut String, boundary: &str, content_type: &str, content: &[u8]) {
    const BYTES_PER_LINE: usize = 57;
    let _ = write!(mail, "--{boundary}\r\nContent-Type: {content_type}\r\nContent-Transfer-Encoding: base64\r\n\r\n");
    for line in content.chunks(BYTES_PER_LINE) {
        BASE64_STANDARD.encode_string(line, mail);
        mail.push_str("\r\n");
    }
    mail.push_str("\r\n");
}

fn rtf_text(compressed: &[u8]) -> Option<String> {
    let size_at = |at: usize| Some(u32::from_le_bytes(*compressed.get(at..)?.first_chunk()?) as usize);
    // The crate reserves whatever size is claimed, and refuses the padding that Outlook adds.
    size_at(4).filter(|&inflated| inflated <= super::MAIL_BYTES_MAX)?;
    let compressed = compressed.get(..size_at(0)?.checked_add(4)?)?;
    let rtf = contain(|| compressed_rtf::decompress_rtf(compressed))?.ok()?;
    // It gives each byte as a character.
    Some(rtf::text(&rtf.chars().map(|byte| byte as u8).collect::<Vec<_>>()))
}
