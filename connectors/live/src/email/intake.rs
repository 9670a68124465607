//! Which item does a mail that reaches us become?

use annals_import::mail::{self, NotMail, Origin, Stamp};
use annals_proto::{Channel, Conversation, Item, Original, OriginalFormat, Reading, item::Subject};
use jiff::{Timestamp, tz::Offset};

use crate::{Error, Result, unreadable};

/// The key that an import gives a mailbox of this name.
pub(super) fn mailbox(name: String) -> Conversation {
    Conversation { key: format!("mailbox:{name}"), name, ..Conversation::default() }
}

/// Each mail comes with the time when it was delivered. One that cannot be read is kept as it is.
pub(super) async fn items(mails: Vec<(Vec<u8>, Option<Timestamp>)>, mailbox: Conversation) -> Result<Vec<Item>> {
    let keep = |bytes| {
        unreadable::keep(Channel::Email, Original { bytes, format: OriginalFormat::Rfc822.into(), cuts: Vec::new() })
    };
    let read_all = move || {
        let each = mails.into_iter().map(|(raw, at)| read(raw.clone(), &mailbox, at).unwrap_or_else(|_| keep(raw)));
        each.collect()
    };
    tokio::task::spawn_blocking(read_all).await.map_err(|_| Error::unavailable("reading a mail failed unexpectedly"))
}

pub(super) fn read(raw: Vec<u8>, mailbox: &Conversation, delivered: Option<Timestamp>) -> Result<Item, NotMail> {
    let mail = mail::parse(raw, Origin { mailbox, stored: delivered.map(Stamp::Exact), pipermail: false })?;
    let mut record = mail.record;
    record.delivered_at = record.delivered_at.or(delivered.map(Timestamp::as_microsecond));
    if let Some(time) = mail.wall_clock {
        // The date states no zone, and a delivery is rarely minutes later.
        record.sent_at = delivered.or(Offset::UTC.to_timestamp(time).ok()).map(Timestamp::as_microsecond);
        if delivered.is_none() {
            record.set_reading(Reading::Assumed);
        }
    }
    Ok(Item { channel: Channel::Email.into(), subject: Some(Subject::Record(record)), posted: false })
}
