//! Under whose mailbox and folder is a mail filed, and how does it leave?

use annals_import::mail::{MAIL_BYTES_MAX, Trust};
use annals_proto::{ACCOUNT_NUMBER, Conversation, Departure, Item, NUMBER_MARK, Person, Unread, item::Subject};
use jiff::Timestamp;

use super::intake;
use crate::{Context, Error, Monitor, Result, Stored};

/// Mails are stored together up to this size. A larger one is stored alone.
pub(super) const BATCH_BYTES_MAX: usize = 4 << 20;
const BATCH_DEPARTURES_MAX: usize = 1000;

pub(super) struct Owner {
    /// Names the mailbox in cursors and places. In a tenant it is the user's id, which outlasts their address.
    pub id: String,
    /// In lower case.
    pub address: String,
    /// What the mailbox was filed under before it was renamed.
    pub former_addresses: Vec<String>,
}

pub(super) struct Arrival {
    pub bytes: Vec<u8>,
    pub delivered: Option<Timestamp>,
    /// Where the server keeps this copy.
    pub place: String,
    /// The mail is too large, and `bytes` are only its headers.
    pub is_cut: bool,
}

impl Owner {
    /// An address can pass to a newcomer, so a user's folders are told apart by their id.
    fn folder(&self, address: &str, name: &str) -> Conversation {
        let mut folder = intake::mailbox(format!("{address}/{name}"));
        if self.id != self.address {
            folder.key += &format!("{NUMBER_MARK}{ACCOUNT_NUMBER}{}", &blake3::hash(self.id.as_bytes()).to_hex()[..16]);
        }
        folder
    }

    /// What is to be stored before a folder's mails.
    pub fn statements(&self, context: &Context, folder: &str) -> Vec<Item> {
        // Each address selects the mail under the others, so that a hold outlasts a rename. It opens none of that
        // mail, since a former address may be given to someone else.
        let folder_of = |address: &String, others: &[String]| Conversation {
            owners: others.iter().map(|other| person(other)).collect(),
            owners_presumed: !others.is_empty(),
            ..self.folder(address, folder)
        };
        let current =
            Conversation { members: vec![person(&self.address)], ..folder_of(&self.address, &self.former_addresses) };
        let former = self.former_addresses.iter().map(|former| folder_of(former, std::slice::from_ref(&self.address)));
        std::iter::once(current).chain(former).map(|it| context.item(Subject::Conversation(it))).collect()
    }

    /// One item for each mail, in order.
    pub async fn items(
        &self,
        context: &Context,
        folder: &str,
        mut mails: Vec<Arrival>,
        trust: Trust,
    ) -> Result<Vec<Item>> {
        let mailbox = self.folder(&self.address, folder);
        let raw = mails.iter_mut().map(|mail| (std::mem::take(&mut mail.bytes), mail.delivered)).collect();
        let mut items = intake::items(raw, mailbox.clone(), trust, &context.monitor).await?;
        for (item, mail) in items.iter_mut().zip(mails) {
            if let Some(Subject::Record(record)) = &mut item.subject
                && record.mailbox.as_deref().or(record.conversation.as_ref()) == Some(&mailbox)
            {
                record.place = mail.place;
                if mail.is_cut {
                    record.versions.iter_mut().for_each(|version| version.set_unread(Unread::TooLarge));
                }
            }
        }
        Ok(items)
    }
}

fn person(address: &str) -> Person {
    Person { key: address.into(), address: address.into(), ..Person::default() }
}

/// Ends the sighting at each of these places.
pub(super) async fn depart(context: &Context, places: Vec<String>) -> Result<Stored> {
    let at = Timestamp::now().as_microsecond();
    let departure = |place: &String| context.item(Subject::Departure(Departure { place: place.clone(), at }));
    let mut receipt = context.store(Vec::new()).await?;
    for batch in places.chunks(BATCH_DEPARTURES_MAX) {
        receipt = context.store(batch.iter().map(departure).collect()).await?;
    }
    Ok(receipt)
}

/// For `coverage`: the mail called `name` is no longer missed, unless only its headers were taken.
pub(super) fn note_fetched(monitor: &Monitor, name: &str, is_cut: bool) {
    if is_cut {
        let cause = format!("it is larger than {} MiB, so only its headers are kept", MAIL_BYTES_MAX >> 20);
        monitor.attachment_missing(name, &Error::Refused(cause));
    } else {
        monitor.attachment_fetched(name);
    }
}
