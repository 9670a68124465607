//! What mail did format 1 make of an Outlook item?

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::fmt::rfc2822::DateTimePrinter;

use super::{charset, rtf};
use crate::{
    contain,
    mail::{
        MAIL_BYTES_MAX, headers,
        outlook::{Item, Value, id},
    },
};

impl Item {
    /// With the headers that it arrived with, where Outlook kept them.
    pub fn to_rfc822(&self) -> Vec<u8> {
        let mut mail = String::new();
        self.write_mail(&mut mail, 0);
        mail.into_bytes()
    }

    /// As opposed to a contact, appointment, task or note.
    pub(crate) fn is_mail(&self) -> bool {
        let class = self.text(id::CLASS).unwrap_or_default().to_ascii_lowercase();
        matches!(class.as_str(), "" | "ipm")
            || ["ipm.note", "ipm.post", "ipm.schedule", "report."].iter().any(|kind| class.starts_with(kind))
    }

    pub fn text(&self, id: u16) -> Option<String> {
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

    pub(crate) fn address(&self, [name, smtp, other]: [u16; 3]) -> Option<String> {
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

pub(super) fn rtf_text(compressed: &[u8]) -> Option<String> {
    inflate_rtf(compressed).map(|rtf| rtf::text(&rtf))
}

pub(crate) fn inflate_rtf(compressed: &[u8]) -> Option<Vec<u8>> {
    let size_at = |at: usize| Some(u32::from_le_bytes(*compressed.get(at..)?.first_chunk()?) as usize);
    // The crate reserves whatever size is claimed, and refuses the padding that Outlook adds.
    size_at(4).filter(|&inflated| inflated <= MAIL_BYTES_MAX)?;
    let compressed = compressed.get(..size_at(0)?.checked_add(4)?)?;
    let rtf = contain(|| compressed_rtf::decompress_rtf(compressed))?.ok()?;
    // It gives each byte as a character.
    Some(rtf.chars().map(|byte| byte as u8).collect())
}
