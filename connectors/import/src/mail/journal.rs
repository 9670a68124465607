//! Is this an Exchange journal report, and which mail does it carry?

use annals_extract::{format1, mail::content};
use annals_proto::Person;
use mail_parser::Message;

use super::headers::{self, Headers};

const RECIPIENT_FIELDS: [&str; 4] = ["to", "cc", "bcc", "recipient"];
const OTHER_FIELDS: [&str; 8] =
    ["sender", "subject", "message-id", "on-behalf-of", "label", "mailbox", "sentutc", "receivedutc"];

pub(super) struct Report {
    pub mail: Vec<u8>,
    /// Only the envelope shows blind copies and the members of lists.
    pub recipients: Vec<Person>,
}

/// Anyone can add the header, so a mail that holds more than an envelope and one mail is left as it is.
pub(super) fn unwrap(message: &Message<'_>) -> Option<Report> {
    Headers(message).raw("X-MS-Journal-Report")?;
    let inner = message.attachment(0).filter(|part| part.is_message() && message.attachment_count() == 1)?;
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
    Some(Report { mail: content(message, inner).into_owned(), recipients })
}
