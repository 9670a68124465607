//! Which item does a mail that reaches us become?

use annals_import::mail::{self, Journaling, Mail, NotMail, Origin, Stamp, Trust};
use annals_proto::{Channel, Conversation, Item, Original, OriginalFormat, Reading, item::Subject};
use jiff::{Timestamp, tz::Offset};

use crate::{Error, Monitor, Result, unreadable};

const DOUBTED: &str = "each was kept whole under its own sender, since anyone can send one; if they are real, put the \
                       address that they were sent to in `imap.journal_addresses` or `journal.recipients`";

/// The key that an import gives a mailbox of this name.
pub(super) fn mailbox(name: String) -> Conversation {
    Conversation { key: format!("mailbox:{name}"), name, ..Conversation::default() }
}

/// Each mail comes with the time when it was delivered. One that cannot be read is kept as it is.
///
/// `trust` says which journal reports give the mail inside them. For a person's mailbox it is the default: none.
pub(super) async fn items(
    mails: Vec<(Vec<u8>, Option<Timestamp>)>,
    mailbox: Conversation,
    trust: Trust,
    monitor: &Monitor,
) -> Result<Vec<Item>> {
    let keep = |bytes| {
        unreadable::keep(Channel::Email, Original { bytes, format: OriginalFormat::Rfc822.into(), cuts: Vec::new() })
    };
    let read_all = move || {
        let (mut items, mut has_doubted) = (Vec::new(), false);
        for (raw, delivered) in mails {
            let parsed = mail::parse_trusting(raw.clone(), origin(&mailbox, delivered), &trust);
            has_doubted |= parsed.as_ref().is_ok_and(|mail| mail.journaling == Journaling::Doubted);
            items.push(parsed.map_or_else(|_| keep(raw), |mail| item(mail, delivered)));
        }
        (items, has_doubted)
    };
    let read = tokio::task::spawn_blocking(read_all).await;
    let (items, has_doubted) = read.map_err(|_| Error::unavailable("reading a mail failed unexpectedly"))?;
    if has_doubted {
        monitor.attachment_missing("mail in the form of a journal report", &Error::Refused(DOUBTED.into()));
    }
    Ok(items)
}

pub(super) fn read(raw: Vec<u8>, mailbox: &Conversation, delivered: Option<Timestamp>) -> Result<Item, NotMail> {
    Ok(item(mail::parse(raw, origin(mailbox, delivered))?, delivered))
}

fn origin(mailbox: &Conversation, delivered: Option<Timestamp>) -> Origin<'_> {
    Origin { mailbox, stored: delivered.map(Stamp::Exact), pipermail: false }
}

fn item(mut mail: Mail, delivered: Option<Timestamp>) -> Item {
    mail.add_rebuilt_keys();
    let mut record = mail.record;
    if mail.draft.is_some() {
        mail::mark_unsent(&mut record);
    }

    record.delivered_at = record.delivered_at.or(delivered.map(Timestamp::as_microsecond));
    if let Some(time) = mail.wall_clock {
        // The date states no zone, and a delivery is rarely minutes later.
        record.sent_at = delivered.or(Offset::UTC.to_timestamp(time).ok()).map(Timestamp::as_microsecond);
        if delivered.is_none() {
            record.set_reading(Reading::Assumed);
        }
    }
    Item { channel: Channel::Email.into(), subject: Some(Subject::Record(record)), posted: false }
}
