//! What mail was this Outlook item?
//!
//! PST and .msg files hold MAPI properties, not the bytes that were sent, so a mail is built anew from them. The
//! headers it arrived with are used where Outlook kept them.

mod garbled;
pub mod msg;
pub(crate) mod tnef;

use std::collections::BTreeMap;

use annals_proto::Person;
use encoding_rs::Encoding;
pub use garbled::{is_made_of_item, note_if_garbled};
use jiff::Timestamp;

use super::headers;
use crate::{documents::rtf, format1, html, text};

/// Property ids, from Microsoft's [MS-OXPROPS].
pub mod id {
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
    pub const LOCALE: u16 = 0x3ff1;
    pub const MESSAGE_CODE_PAGE: u16 = 0x3ffd;
    /// A name, an SMTP address, and an address that may be an X.500 name instead.
    pub const AUTHOR: [u16; 3] = [0x0042, 0x5d02, 0x0065];
    pub const SENDER: [u16; 3] = [0x0c1a, 0x5d01, 0x0c1f];
    pub const RECEIVED_BY: [u16; 3] = [0x0040, 0x5d07, 0x0076];
    pub const RECIPIENT: [u16; 3] = [DISPLAY_NAME, 0x39fe, 0x3003];
}

pub enum Value {
    Number(i64),
    Text(String),
    /// Text in a legacy code page.
    Narrow(Vec<u8>),
    Bytes(Vec<u8>),
}

#[derive(Default)]
pub struct Item {
    pub properties: BTreeMap<u16, Value>,
    pub recipients: Vec<Item>,
    pub attachments: Vec<Item>,
    /// The mail that this attachment is.
    pub embedded: Option<Box<Item>>,
}

impl Item {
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

    pub fn number(&self, id: u16) -> Option<i64> {
        if let Value::Number(number) = self.properties.get(&id)? { Some(*number) } else { None }
    }

    /// From tenths of microseconds since 1601.
    pub(crate) fn time(&self, id: u16) -> Option<Timestamp> {
        Timestamp::from_second(self.number(id)? / 10_000_000 - 11_644_473_600).ok()
    }

    pub fn bytes(&self, id: u16) -> Option<&[u8]> {
        if let Value::Bytes(bytes) = self.properties.get(&id)? { Some(bytes) } else { None }
    }

    /// Puts right what format 1 misread, so that [`Self::to_rfc822`] gives the mail as Outlook shows it.
    pub fn decode(&mut self) {
        self.decode_in(None);
    }

    /// `outer` is the code page of the item that this one is a part of.
    fn decode_in(&mut self, outer: Option<&'static Encoding>) {
        let page = self.narrow_code_page().or(outer).unwrap_or_else(|| {
            let mut all = Vec::new();
            self.collect_narrow(&mut all);
            text::guess(&all)
        });
        let on_the_wire = self.code_page(id::INTERNET_CODE_PAGE);
        for (&id, value) in &mut self.properties {
            match value {
                Value::Narrow(bytes) => *value = Value::Text(text::decode(bytes, Some(page.name())).text.into()),
                Value::Bytes(bytes) if id == id::HTML_BODY => {
                    *value = Value::Text(html::decode(bytes, on_the_wire.map(Encoding::name)).text.into());
                }
                _ => {}
            }
        }
        if self.text(id::BODY).is_none()
            && self.text(id::HTML_BODY).is_none()
            && let Some(rtf) = self.bytes(id::RTF_BODY).and_then(format1::inflate_rtf)
        {
            self.properties.insert(id::BODY, Value::Text(rtf::parse(&rtf).text));
        }
        if self.text(id::CLASS).is_some_and(|class| is_chat(&class)) {
            // They would be listed in its body, as a contact's are.
            self.properties.retain(|&id, value| {
                id < id::DISPLAY_NAME
                    || !matches!(value, Value::Text(_))
                    || [id::AUTHOR[1], id::SENDER[1]].contains(&id)
            });
        }
        let parts = self.recipients.iter_mut().chain(&mut self.attachments).chain(self.embedded.as_deref_mut());
        parts.for_each(|part| part.decode_in(Some(page)));
    }

    fn code_page(&self, id: u16) -> Option<&'static Encoding> {
        codepage::to_encoding(self.number(id)?.try_into().ok()?)
    }

    /// Narrow strings are in a Windows code page, which need not be the one that the mail was sent in.
    fn narrow_code_page(&self) -> Option<&'static Encoding> {
        let of_same_script = match self.number(id::INTERNET_CODE_PAGE) {
            Some(page @ (874 | 932 | 936 | 949 | 950 | 1250 | 1251 | 1253..=1258)) => Some(page as u16),
            Some(50220..=50222 | 51932) => Some(932),
            Some(52936 | 54936) => Some(936),
            Some(50225 | 51949) => Some(949),
            Some(28592) => Some(1250),
            Some(866 | 20866 | 21866 | 28595) => Some(1251),
            Some(28597) => Some(1253),
            Some(28599) => Some(1254),
            Some(28598 | 38598) => Some(1255),
            Some(28596) => Some(1256),
            _ => None,
        };
        let page = self.number(id::LOCALE).and_then(code_page_of_locale).or(of_same_script);
        let western = || self.code_page(id::INTERNET_CODE_PAGE).filter(|&page| page == encoding_rs::WINDOWS_1252);
        self.code_page(id::MESSAGE_CODE_PAGE).or_else(|| codepage::to_encoding(page?)).or_else(western)
    }

    fn collect_narrow(&self, all: &mut Vec<u8>) {
        for value in self.properties.values() {
            if let Value::Narrow(bytes) = value {
                all.extend(bytes.iter().filter(|&&byte| byte != 0).chain(b" "));
            }
        }
        self.recipients.iter().chain(&self.attachments).for_each(|part| part.collect_narrow(all));
    }
}

/// Whether an item of this class is a chat message of Teams or Skype, as Purview exports them.
pub(super) fn is_chat(class: &str) -> bool {
    class.to_ascii_lowercase().starts_with("ipm.skypeteams.message")
}

/// Whether an item of this class is a message, and not a contact, an appointment, a task or a note.
pub fn is_message(class: &str) -> bool {
    is_chat(class) || Item { properties: [(id::CLASS, Value::Text(class.into()))].into(), ..Item::default() }.is_mail()
}

/// `None` for a Western locale, which many who write other scripts also have.
fn code_page_of_locale(locale: i64) -> Option<u16> {
    Some(match (locale & 0x3ff, locale) {
        (0x04, 0x0404 | 0x0c04 | 0x1404) => 950,
        (0x04, _) => 936,
        (0x11, _) => 932,
        (0x12, _) => 949,
        (0x1e, _) => 874,
        (0x05 | 0x0e | 0x15 | 0x18 | 0x1b | 0x1c | 0x24, _) | (_, 0x041a) => 1250,
        (0x02 | 0x19 | 0x22 | 0x23 | 0x2f | 0x3f, _) => 1251,
        (0x08, _) => 1253,
        (0x1f, _) => 1254,
        (0x0d, _) => 1255,
        (0x01 | 0x20 | 0x29, _) => 1256,
        (0x25..=0x27, _) => 1257,
        (0x2a, _) => 1258,
        _ => return None,
    })
}
