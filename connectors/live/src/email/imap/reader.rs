//! What has come into an IMAP folder since its cursor, and what has left it?

use std::time::Duration;

use annals_import::mail::{MAIL_BYTES_MAX, Trust, is_stub};
use serde::{Deserialize, Serialize};

use super::{
    Mailbox,
    folder::Folder,
    reports,
    session::{Fetched, LINE_UIDS_MAX, Session, set_of},
    uids::Uids,
};
use crate::{
    Context, Cursor, Error, Result, Stored,
    email::{
        account::Account,
        filing::{self, Arrival, BATCH_BYTES_MAX, Owner},
        round::{Allowance, Left, OWED_AT_ONCE, Room},
        settings::Imap,
    },
};

const BATCH_MAILS_MAX: usize = 100;

/// A longer backlog is listed a part at a time, or each turn would list all of it.
const WINDOW_UIDS: u32 = 2000;

pub(in crate::email) struct Reader<'a> {
    pub context: &'a Context,
    pub settings: &'a Imap,
    pub account: &'a Account,
    pub owner: &'a Owner,
    pub room: &'a Room,
    /// Set for a source's own mailbox. No other is asked questions, or has its journal reports believed.
    pub own: Option<&'a Mailbox<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Position {
    validity: u32,
    last_uid: u32,
    /// Mails that the server would not hand over, which must not hold up those after them.
    pub owed: Vec<u32>,
    present: Uids,
    /// Mails that were passed over, and are read if they are sent.
    #[serde(default)]
    pub drafts: Vec<u32>,
}

impl Reader<'_> {
    pub(super) async fn open(&self) -> Result<Session> {
        self.context.unless_stopped(Session::open(self.settings, self.account)).await?
    }

    pub(super) fn cursor(&self, folder: &Folder) -> Cursor<Position> {
        let mut name = format!("folder {} {} {}", self.settings.host, self.owner.id, folder.id);
        // With other addresses, other reports are believed, so the folder is read anew.
        name.extend(self.settings.journal_addresses.iter().flat_map(|address| [" ", address]));
        self.context.cursor(&name)
    }

    pub(super) async fn read(&self, session: &mut Session, folder: &Folder, allowance: &mut Allowance) -> Result<Left> {
        let (validity, count) = session.examine(folder).await?;
        let cursor = self.cursor(folder);
        let mut position = cursor.get().await?.unwrap_or_default();
        if count == 0 || position.validity != validity {
            self.note_departures(folder, &mut position, &[]).await?;
        }
        if count == 0 {
            return Ok(Left::Owed(0));
        } else if position.validity != validity {
            position = Position { validity, ..Position::default() };
        }

        self.owe_sent_drafts(session, folder, &mut position).await?;
        let (listed, is_all) = list(session, &mut position, count).await?;
        let last_read = position.last_uid;
        let mut owed_max = position.owed.len() + OWED_AT_ONCE;
        let mut rest = listed.as_slice();
        while !rest.is_empty() {
            if allowance.is_spent() && position.last_uid > last_read {
                return Ok(Left::More);
            }
            let mut bytes = 0;
            let fits = rest.iter().take(BATCH_MAILS_MAX).take_while(|mail| {
                bytes += mail.size;
                bytes <= BATCH_BYTES_MAX
            });
            let batch;
            (batch, rest) = rest.split_at(fits.count().max(1));
            allowance.spend(batch.iter().filter(|mail| mail.uid > last_read).count());
            let size = batch[0].size;
            let _room =
                if size > BATCH_BYTES_MAX { Some(self.room.take(size.min(MAIL_BYTES_MAX)).await?) } else { None };
            let (mails, stubs) = self.download(session, folder, batch, &mut position).await?;
            // A server that hands over a stub is not refusing all.
            owed_max += stubs;
            let receipt = self.store(folder, validity, mails, size > MAIL_BYTES_MAX).await?;
            cursor.advance(&position, receipt).await?;
            if position.owed.len() > owed_max {
                let cause = format!("the IMAP server withholds {} mails of a folder", position.owed.len());
                return Err(Error::Refused(cause));
            }
            self.context.sleep(Duration::ZERO).await?;
        }
        // Most refusals pass, so a mail has a second try before its folder counts as read.
        if !is_all || position.owed.iter().any(|&uid| uid > last_read) {
            return Ok(Left::More);
        }
        if position.present.count() > count {
            let present = session.search("1:*").await?;
            self.note_departures(folder, &mut position, &present).await?;
        }
        Ok(Left::Owed(position.owed.len()))
    }

    async fn owe_sent_drafts(&self, session: &mut Session, folder: &Folder, position: &mut Position) -> Result<()> {
        for drafts in std::mem::take(&mut position.drafts).chunks(LINE_UIDS_MAX) {
            let listed = session.list(&set_of(drafts)).await?;
            for mail in listed.into_iter().filter(|mail| drafts.contains(&mail.uid)) {
                if mail.is_refused || (mail.is_draft && folder.skips_drafts(&self.settings.folders)) {
                    position.drafts.push(mail.uid);
                } else {
                    position.owed.insert(0, mail.uid);
                }
            }
        }
        Ok(())
    }

    fn place(&self, folder: &Folder, validity: u32, uid: u32) -> String {
        format!("imap {} {} {validity} {uid} {}", self.settings.host, self.owner.id, folder.id)
    }

    /// Ends the sighting of each mail that was in the folder, and is not among `present`.
    async fn note_departures(&self, folder: &Folder, position: &mut Position, present: &[u32]) -> Result<()> {
        let absent = position.present.take_absent(present);
        if absent.is_empty() {
            return Ok(());
        }
        let places = absent.into_iter().map(|uid| self.place(folder, position.validity, uid)).collect();
        let receipt = filing::depart(self.context, places).await?;
        self.cursor(folder).advance(position, receipt).await
    }

    /// Moves `position` past `batch`. Gives its mails, and for how many others Exchange had only a stub.
    async fn download(
        &self,
        session: &mut Session,
        folder: &Folder,
        batch: &[Fetched],
        position: &mut Position,
    ) -> Result<(Vec<Fetched>, usize)> {
        let monitor = &self.context.monitor;
        let validity = position.validity;
        // Exchange gives many folders one UIDVALIDITY, and a folder's name may not be kept in clear.
        let tag = blake3::hash(self.place(folder, 0, 0).as_bytes()).to_hex();
        let id = |uid| format!("mail with UID {uid} and UIDVALIDITY {validity} in folder {}", &tag[..8]);
        for mail in batch {
            position.owed.retain(|owed| *owed != mail.uid);
            position.last_uid = position.last_uid.max(mail.uid);
            position.present.push(mail.uid);
        }
        let skips_drafts = folder.skips_drafts(&self.settings.folders);
        let (drafts, batch): (Vec<_>, Vec<_>) = batch.iter().partition(|mail| skips_drafts && mail.is_draft);
        position.drafts.extend(drafts.iter().map(|mail| mail.uid));
        if batch.is_empty() {
            return Ok((Vec::new(), 0));
        }
        // Without its size, a mail could be larger than the memory.
        let uids = Vec::from_iter(batch.iter().filter(|mail| !mail.is_refused).map(|mail| mail.uid));
        let is_too_large = batch[0].size > MAIL_BYTES_MAX;
        let items = if is_too_large { "INTERNALDATE BODY.PEEK[HEADER]" } else { "INTERNALDATE BODY.PEEK[]" };
        let mut mails = session.fetch_each(&uids, items).await?;
        // Some servers end a command that one mail spoils with OK.
        if mails.is_empty() && uids.len() > 1 {
            for uid in uids {
                mails.extend(session.fetch_each(&[uid], items).await?);
            }
        }
        mails.retain(|mail| mail.bytes.as_ref().is_some_and(|bytes| !bytes.is_empty()));
        let stubs = Vec::from_iter(mails.extract_if(.., |mail| mail.bytes.as_deref().is_some_and(is_stub)));
        for &Fetched { uid, size, is_refused, .. } in batch {
            if stubs.iter().any(|stub| stub.uid == uid) {
                position.owed.push(uid);
                let cause = "Exchange cannot convert it for IMAP; it is asked for again, and a PST export has it";
                monitor.attachment_missing(&id(uid), &Error::unavailable(cause));
            } else if (size > 0 || is_refused) && !mails.iter().any(|mail| mail.uid == uid) {
                position.owed.push(uid);
                monitor.attachment_missing(&id(uid), &Error::unavailable("the IMAP server did not hand it over"));
            } else {
                filing::note_fetched(monitor, &id(uid), is_too_large);
            }
        }
        Ok((mails, stubs.len()))
    }

    async fn store(&self, folder: &Folder, validity: u32, mails: Vec<Fetched>, is_cut: bool) -> Result<Stored> {
        let context = self.context;
        if mails.is_empty() {
            return context.store(Vec::new()).await;
        }
        let trust = match self.own {
            Some(own) => reports::trust(context, &own.source.settings, folder, &mails).await?,
            None => Trust::default(),
        };
        let deliveries = Vec::from_iter(mails.iter().map(|mail| mail.delivered));
        let arrival = |Fetched { uid, delivered, bytes, .. }| Arrival {
            bytes: bytes.unwrap_or_default(),
            delivered,
            place: self.place(folder, validity, uid),
            is_cut,
        };
        let arrivals = mails.into_iter().map(arrival).collect();
        let mails = self.owner.items(context, &folder.name, arrivals, trust).await?;
        let mut questions = Vec::new();
        for (item, delivered) in mails.iter().zip(deliveries) {
            questions.extend(self.own.and_then(|own| own.question(folder, item, delivered)));
        }
        let mut items = self.owner.statements(context, &folder.name);
        items.extend(mails);
        let stored = context.store(items).await?;
        context.ask(questions, &stored);
        Ok(stored)
    }
}

/// Some of the owed mails and then the new ones, of a folder that holds `count`. With whether those are all the new.
async fn list(session: &mut Session, position: &mut Position, count: usize) -> Result<(Vec<Fetched>, bool)> {
    let asked = Vec::from_iter(position.owed.iter().copied().take(OWED_AT_ONCE));
    let owed: String = asked.iter().map(|uid| format!("{uid},")).collect();
    let first = position.last_uid.saturating_add(1);
    let is_long = count.saturating_sub(position.present.count()) > WINDOW_UIDS as usize;
    let mut width = is_long.then_some(WINDOW_UIDS);
    loop {
        let last = width.and_then(|width| first.checked_add(width));
        let range = last.map_or_else(|| format!("{owed}{first}:*"), |last| format!("{owed}{first}:{last}"));
        let mut listed = session.list(&range).await?;
        // A range that ends in * always holds the last mail.
        listed.retain(|mail| mail.uid > position.last_uid || asked.contains(&mail.uid));
        if last.is_none() || listed.len() >= asked.len() + BATCH_MAILS_MAX {
            position.owed.retain(|uid| !asked.contains(uid) || listed.iter().any(|mail| mail.uid == *uid));
            return Ok((listed, last.is_none()));
        }
        // UIDs can lie far apart.
        width = width.and_then(|width| width.checked_mul(4));
    }
}
