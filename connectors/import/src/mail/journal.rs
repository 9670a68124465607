//! Is this an Exchange journal report or the bounce of one, which mail does it carry, and is it to be believed?
//!
//! A report that is believed becomes the mail inside it, under that mail's author and with the envelope's recipients.
//! Anyone can write such a report and send it to an employee, and no server checks the mail inside. So nothing in a
//! report's form counts as proof: it takes the journal's secret address, or a place where no stranger's mail lies.

use annals_extract::{
    contain, format1,
    mail::{OUTLOOK_CLASS, PARSER, content, with_parsed},
};
use annals_proto::Person;
use mail_parser::{Message, MessagePart, MimeHeaders};

use super::headers::{self, Headers};

const MARKS: [&str; 2] = ["X-MS-Journal-Report", "X-MS-Exchange-Organization-Journal-Report"];
const RECIPIENT_FIELDS: [&str; 4] = ["to", "cc", "bcc", "recipient"];
const OTHER_FIELDS: [&str; 8] =
    ["sender", "subject", "message-id", "on-behalf-of", "label", "mailbox", "sentutc", "receivedutc"];
/// How the addresses begin from which mail systems send bounces.
const MAIL_SYSTEMS: [&str; 3] = ["postmaster@", "mailer-daemon@", "microsoftexchange"];

/// Which reports are believed. By default none is.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Those that are addressed to one of these, which strangers do not know.
    pub addresses: Vec<String>,
    /// Those with no `Received` header. A server puts one on whatever a stranger sends.
    pub unsent: bool,
    /// All, because they lie among nothing but reports and bounces, and so in no person's mailbox.
    pub all: bool,
}

impl Trust {
    pub const NONE: &Self = &Self { addresses: Vec::new(), unsent: false, all: false };

    /// `carrier` is the mail that `report` was found in.
    pub(super) fn believes(&self, report: &Report, carrier: &Message<'_>) -> bool {
        let is_journal = |person: &Person| self.addresses.iter().any(|it| it.eq_ignore_ascii_case(&person.key));
        self.all
            || report.addressees.iter().any(is_journal)
            || (self.unsent && Headers(carrier).raw("Received").is_none())
    }
}

pub(super) struct Report {
    pub mail: Vec<u8>,
    /// Only the envelope shows blind copies and the members of lists.
    pub recipients: Vec<Person>,
    /// The value of each of the report's own `Received` headers.
    pub hops: Vec<String>,
    /// Whom the report was sent to, and its bounce.
    addressees: Vec<Person>,
}

/// Whether a journal's mailbox, or the one for its undeliverable reports, would get this. Only its headers are read.
pub fn is_report_or_bounce(raw: &[u8]) -> bool {
    headers_show(raw, |message| is_marked(message) || is_bounce(message))
}

/// Whether a journal's own mailbox would get this.
pub(super) fn is_report(raw: &[u8]) -> bool {
    headers_show(raw, |message| is_marked(message) && !tells_of_delivery(message))
}

fn headers_show(raw: &[u8], test: fn(&Message<'_>) -> bool) -> bool {
    contain(|| PARSER.parse_headers(raw).is_some_and(|message| test(&message))).unwrap_or(false)
}

/// The report that `message` is, or that it returns as undeliverable.
pub(super) fn find(message: &Message<'_>) -> Option<Report> {
    // A bounce may repeat the mark of the report that it returns.
    let direct = if is_marked(message) { read(message) } else { None };
    direct.or_else(|| returned(message))
}

fn returned(bounce: &Message<'_>) -> Option<Report> {
    if !is_bounce(bounce) {
        return None;
    }
    let mut attached = bounce.attachments().filter(|part| is_mail(part));
    let (Some(only), None) = (attached.next(), attached.next()) else { return None };
    let read_report = |message: &Message<'_>| {
        // Outlook need not keep an attached mail's headers, and then its envelope alone shows it to be a report.
        let is_from_outlook = Headers(bounce).raw(OUTLOOK_CLASS).is_some();
        read(message).filter(|report| is_marked(message) || (is_from_outlook && !report.recipients.is_empty()))
    };
    let mut report = with_parsed(&content(bounce, only), read_report).ok()??;
    report.addressees.extend(Headers(bounce).people("To"));
    Some(report)
}

/// `None` if it holds more than an envelope and one mail, which would be lost.
fn read(message: &Message<'_>) -> Option<Report> {
    let inner = message.attachment(0).filter(|part| is_mail(part) && message.attachment_count() == 1)?;
    let mut recipients = Vec::new();
    for line in format1::body_text(message).lines().filter(|line| !line.trim().is_empty()) {
        let (field, value) = line.split_once(':')?;
        let field = field.trim().to_ascii_lowercase();
        if RECIPIENT_FIELDS.contains(&field.as_str()) {
            // A second address is the list or mailbox that the mail came through.
            recipients.extend(headers::people(value.split(',').next()?));
        } else if !OTHER_FIELDS.contains(&field.as_str()) {
            return None;
        }
    }
    Some(Report {
        mail: content(message, inner).into_owned(),
        recipients,
        hops: Headers(message).all("Received").map(String::from).collect(),
        addressees: Headers(message).people("To"),
    })
}

fn is_mail(part: &MessagePart<'_>) -> bool {
    part.is_message() || part.attachment_name().is_some_and(|name| name.to_ascii_lowercase().ends_with(".eml"))
}

fn is_marked(message: &Message<'_>) -> bool {
    MARKS.iter().any(|mark| Headers(message).raw(mark).is_some())
}

fn is_bounce(message: &Message<'_>) -> bool {
    let is_system = |sender: &Person| MAIL_SYSTEMS.iter().any(|start| sender.key.starts_with(start));
    tells_of_delivery(message) || Headers(message).people("From").iter().any(is_system)
}

fn tells_of_delivery(message: &Message<'_>) -> bool {
    let headers = Headers(message);
    let says = |name, words| headers.text(name).to_ascii_lowercase().contains(words);
    says("Content-Type", "delivery-status")
        || says(OUTLOOK_CLASS, ".ndr")
        || headers.raw("X-MS-Exchange-Message-Is-Ndr").is_some()
}
