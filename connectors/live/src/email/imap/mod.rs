//! What is new in a mailbox?
//!
//! One connection reads each folder from its cursor, then idles on the inbox until mail comes or the others are due.

mod folder;
mod session;

use std::{sync::atomic::Ordering, time::Duration};

use annals_import::mail::MAIL_BYTES_MAX;
use annals_proto::{Conversation, Item, Person, item::Subject};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use self::{
    folder::Folder,
    session::{Fetched, Session},
};
use super::{Email, intake, send::Answerable, settings::Imap};
use crate::{Error, Finding, Gap, GapKind, Question, Result, Stored};

const BATCH_MAILS_MAX: usize = 100;
const BATCH_BYTES_MAX: usize = 16 << 20;
/// Servers may drop a connection that has idled for thirty minutes.
const IDLE_MAX: Duration = Duration::from_secs(25 * 60);
const OWED_MAX: usize = 100;
/// Older mail is history, and nobody waits for an answer to it.
const QUESTION_AGE_MAX: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Mailbox<'a> {
    pub source: &'a Email,
    pub settings: &'a Imap,
}

#[derive(Default, Serialize, Deserialize)]
struct Position {
    validity: u32,
    last_uid: u32,
    /// Mails that the server would not hand over, which must not hold up those after them.
    owed: Vec<u32>,
}

impl Mailbox<'_> {
    pub async fn follow(&self) -> Result<()> {
        let context = &self.source.context;
        let mut session = context.unless_stopped(Session::open(self.settings, &self.source.account)).await??;
        loop {
            let (folders, _) = folder::choose(session.folders().await?, &self.settings.folders);
            let Some((watched, others)) = folders.split_last() else {
                return Err(Error::Settings("the mailbox has none of the folders in `imap.folders`".into()));
            };
            for folder in others {
                match self.read(&mut session, folder).await {
                    Err(error @ Error::Refused(_)) => context.monitor.error(&error),
                    other => other?,
                }
            }
            let pause = Duration::from_secs(self.settings.poll_seconds.max(1)).min(IDLE_MAX);
            self.read(&mut session, watched).await?;
            // A mailbox that works says nothing of a journal beside it.
            match &self.source.journal {
                Some(journal) if !journal.is_listening.load(Ordering::Relaxed) => {}
                Some(_) => context.monitor.working(),
                None => {
                    context.monitor.working();
                    context.monitor.made_up(Timestamp::MIN, Timestamp::now());
                }
            }
            let due = Instant::now() + pause;
            loop {
                session.wait(due, context).await?;
                if Instant::now() >= due {
                    break;
                }
                self.read(&mut session, watched).await?;
            }
        }
    }

    async fn read(&self, session: &mut Session, folder: &Folder) -> Result<()> {
        let (context, address) = (&self.source.context, &self.source.account.address);
        let (validity, is_empty) = session.examine(folder).await?;
        if is_empty {
            return Ok(());
        }
        let cursor = context.cursor::<Position>(&format!("folder {} {address} {}", self.settings.host, folder.id));
        let known = cursor.get().await?.filter(|position| position.validity == validity);
        let mut position = known.unwrap_or(Position { validity, ..Position::default() });

        let owed: String = position.owed.iter().map(|uid| format!("{uid},")).collect();
        let mut listed =
            session.fetch(&format!("{owed}{}:*", position.last_uid.saturating_add(1)), "RFC822.SIZE").await?;
        // A range that ends in * always holds the last mail.
        listed.retain(|mail| mail.uid > position.last_uid || position.owed.contains(&mail.uid));
        position.owed.retain(|uid| listed.iter().any(|mail| mail.uid == *uid));

        let mut rest = listed.as_slice();
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = rest.iter().take(BATCH_MAILS_MAX).take_while(|mail| {
                bytes += mail.size;
                bytes <= BATCH_BYTES_MAX
            });
            let batch;
            (batch, rest) = rest.split_at(fits.count().max(1));
            let mails = self.download(session, batch, &mut position).await?;
            let receipt = self.store(folder, mails).await?;
            cursor.advance(&position, receipt).await?;
            context.sleep(Duration::ZERO).await?;
        }
        Ok(())
    }

    /// Moves `position` past `batch`.
    async fn download(
        &self,
        session: &mut Session,
        batch: &[Fetched],
        position: &mut Position,
    ) -> Result<Vec<Fetched>> {
        const WHOLE: &str = "INTERNALDATE BODY.PEEK[]";
        let monitor = &self.source.context.monitor;
        let validity = position.validity;
        let id = |uid| format!("mail with UID {uid} and UIDVALIDITY {validity}");
        let uids = batch.iter().map(|mail| mail.uid.to_string()).collect::<Vec<_>>().join(",");
        let is_too_large = batch[0].size > MAIL_BYTES_MAX;
        let items = if is_too_large { "INTERNALDATE BODY.PEEK[HEADER]" } else { WHOLE };
        let mut mails = unless_refused(session.fetch(&uids, items).await)?;
        if mails.is_empty() && batch.len() > 1 {
            for mail in batch {
                mails.extend(unless_refused(session.fetch(&mail.uid.to_string(), WHOLE).await)?);
            }
        }
        mails.retain(|mail| mail.bytes.as_ref().is_some_and(|bytes| !bytes.is_empty()));
        for &Fetched { uid, size, .. } in batch {
            position.owed.retain(|owed| *owed != uid);
            position.last_uid = position.last_uid.max(uid);
            if size > 0 && !mails.iter().any(|mail| mail.uid == uid) {
                position.owed.push(uid);
                monitor.attachment_missing(&id(uid), &Error::unavailable("the IMAP server did not hand it over"));
            } else if is_too_large {
                let cause = format!("it is larger than {} MiB, so only its headers are kept", MAIL_BYTES_MAX >> 20);
                monitor.attachment_missing(&id(uid), &Error::Refused(cause));
            } else {
                monitor.attachment_fetched(&id(uid));
            }
        }
        if position.owed.len() > OWED_MAX {
            return Err(Error::unavailable(format!(
                "the IMAP server withholds more than {OWED_MAX} mails of a folder"
            )));
        }
        Ok(mails)
    }

    async fn store(&self, folder: &Folder, mails: Vec<Fetched>) -> Result<Stored> {
        let (context, address) = (&self.source.context, &self.source.account.address);
        let mailbox = intake::mailbox(format!("{address}/{}", folder.name));
        let owner = Person { key: address.clone(), address: address.clone(), ..Person::default() };
        let owned = Conversation { members: vec![owner], ..mailbox.clone() };
        let mut plain = vec![context.item(Subject::Conversation(owned))];
        let delivered: Vec<_> = mails.iter().map(|mail| mail.delivered).collect();
        let mails = mails.into_iter().filter_map(|mail| Some((mail.bytes?, mail.delivered))).collect();
        for (item, delivered) in intake::items(mails, mailbox).await?.into_iter().zip(delivered) {
            let is_fresh = delivered.is_some_and(|at| Timestamp::now().duration_since(at) < QUESTION_AGE_MAX);
            match (is_fresh && folder.receives_mail()).then(|| self.question(&item)).flatten() {
                Some(question) => context.ask(question, &context.store(vec![item]).await?),
                None => plain.push(item),
            }
        }
        context.store(plain).await
    }

    fn question(&self, item: &Item) -> Option<Question> {
        let (Some(Subject::Record(record)), address) = (&item.subject, &self.source.account.address) else {
            return None;
        };
        if !self.source.settings.answer_questions || !record.recipients.iter().any(|person| person.key == *address) {
            return None;
        }
        let version = record.versions.first()?;
        Answerable::of(&version.original.as_ref()?.bytes, address).ok()?;
        let own_words = version.spans.first().and_then(|span| version.text.get(..span.start as usize));
        let text = Some(own_words.unwrap_or(&version.text)).filter(|text| !text.trim().is_empty());
        Some(Question::of(record, text.unwrap_or(&version.subject)))
    }

    pub async fn check(&self) -> Result<Vec<Finding>> {
        let mut session = Session::open(self.settings, &self.source.account).await?;
        let (folders, _) = folder::choose(session.folders().await?, &self.settings.folders);
        let mut findings = vec![Finding::passed("IMAP", format!("signed in; folders to read: {}", folders.len()))];
        for name in self.settings.folders.iter().filter(|name| !folders.iter().any(|folder| folder.is_under(name))) {
            findings.push(Finding::failed("folders", format!("the mailbox has no folder {name:?}")));
        }
        if !session.can_idle {
            findings.push(Finding::warning("IDLE", "the server lacks it, so new mail waits for the next poll"));
        }
        Ok(findings)
    }

    pub async fn unread_folders(&self) -> Result<Vec<Gap>> {
        let mut session = Session::open(self.settings, &self.source.account).await?;
        let (chosen, missed) = folder::choose(session.folders().await?, &self.settings.folders);
        let gap = |folder: Folder, detail: &str| Gap::new(GapKind::Conversation, folder.name, detail);
        let mut gaps: Vec<_> = missed.into_iter().map(|folder| gap(folder, "not named in `imap.folders`")).collect();
        for folder in chosen {
            match session.examine(&folder).await {
                Err(Error::Refused(cause)) => gaps.push(gap(folder, &cause)),
                other => drop(other?),
            }
        }
        Ok(gaps)
    }
}

fn unless_refused(fetched: Result<Vec<Fetched>>) -> Result<Vec<Fetched>> {
    if let Err(Error::Refused(_)) = fetched { Ok(Vec::new()) } else { fetched }
}
