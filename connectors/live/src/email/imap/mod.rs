//! What is new in a mailbox?
//!
//! One connection reads each folder from its cursor, then idles on the inbox until mail comes or the others are due.

mod folder;
mod reader;
mod reports;
mod session;
mod sign_in;
mod turn;
mod uids;

use std::time::Duration;

use annals_proto::{Item, RecipientRole, item::Subject};
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

pub(super) use self::reader::Reader;
use self::{folder::Folder, reader::Position, session::Session};
use super::{
    Email,
    filing::Owner,
    round::{Allowance, Left, Room},
    send::Answerable,
    settings::Imap,
};
use crate::{Error, Finding, Gap, GapKind, Question, Result};

/// Servers may drop a connection that has idled for thirty minutes.
const IDLE_MAX: Duration = Duration::from_secs(25 * 60);
/// Older mail is history, and nobody waits for an answer to it.
const QUESTION_AGE_MAX: SignedDuration = SignedDuration::from_hours(1);

pub(super) struct Mailbox<'a> {
    source: &'a Email,
    settings: &'a Imap,
    owner: Owner,
    room: Room,
}

impl<'a> Mailbox<'a> {
    pub fn new(source: &'a Email, settings: &'a Imap) -> Self {
        let address = source.account.address.clone();
        let owner = Owner { id: address.clone(), address, former_addresses: Vec::new() };
        Self { source, settings, owner, room: Room::new() }
    }

    pub async fn follow(&self) -> Result<()> {
        let context = &self.source.context;
        let mut session = self.open().await?;
        loop {
            let (folders, _) = folder::choose(session.folders().await?, &self.settings.folders);
            let Some((watched, others)) = folders.split_last() else {
                return Err(Error::Settings("the mailbox has none of the folders in `imap.folders`".into()));
            };
            for folder in others {
                match self.read(&mut session, folder).await {
                    Err(error @ Error::Refused(_)) => context.monitor.error(&error),
                    // Whatever in this folder breaks the session must not keep the later ones from being read.
                    Err(error @ Error::Unavailable { .. }) => {
                        context.monitor.error(&error);
                        session = self.open().await?;
                    }
                    other => other?,
                }
            }
            let pause = Duration::from_secs(self.settings.poll_seconds.max(1)).min(IDLE_MAX);
            self.read(&mut session, watched).await?;
            self.source.reading_works(Some(Timestamp::MAX));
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

    fn reader(&self) -> Reader<'_> {
        let Self { source, settings, owner, room } = self;
        Reader { context: &source.context, settings, account: &source.account, owner, room, own: Some(self) }
    }

    async fn open(&self) -> Result<Session> {
        self.reader().open().await
    }

    /// To its end, since no other mailbox waits.
    async fn read(&self, session: &mut Session, folder: &Folder) -> Result<()> {
        while let Left::More = self.reader().read(session, folder, &mut Allowance::new()).await? {}
        Ok(())
    }

    fn question(&self, folder: &Folder, item: &Item, delivered: Option<Timestamp>) -> Option<Question> {
        let is_fresh = delivered.is_some_and(|at| Timestamp::now().duration_since(at) < QUESTION_AGE_MAX);
        if !is_fresh || !folder.receives_mail() {
            return None;
        }
        let (Some(Subject::Record(record)), address) = (&item.subject, &self.source.account.address) else {
            return None;
        };
        // Whatever lies in the mailbox was delivered to it, so that alone makes no question.
        let mut recipients = record.recipients.iter().zip(&record.roles);
        let is_addressed =
            recipients.any(|(person, &roles)| person.key == *address && roles != RecipientRole::Bcc as u8);
        if !self.source.settings.answer_questions || !is_addressed {
            return None;
        }
        let version = record.versions.first()?;
        let answerable = Answerable::of(&version.original.as_ref()?.bytes, address).ok()?;
        // The author's rights decide what is told, and headers other than `From` can name the author.
        if !answerable.goes_to(&record.author.as_ref()?.key) {
            return None;
        }
        let own_words = version.spans.first().and_then(|span| version.text.get(..span.start as usize));
        let text = Some(own_words.unwrap_or(&version.text)).filter(|text| !text.trim().is_empty());
        Some(Question::of(record, text.unwrap_or(&version.subject), true))
    }

    pub async fn check(&self) -> Result<Vec<Finding>> {
        let mut session = self.open().await?;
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
        let mut session = self.open().await?;
        let (chosen, missed) = folder::choose(session.folders().await?, &self.settings.folders);
        let gap = |folder: Folder, detail: &str| Gap::new(GapKind::Conversation, folder.name, detail);
        let mut gaps: Vec<_> = missed.into_iter().map(|folder| gap(folder, "not named in `imap.folders`")).collect();
        for folder in chosen {
            let Position { owed, drafts, .. } = self.reader().cursor(&folder).get().await?.unwrap_or_default();
            if !owed.is_empty() {
                let detail = format!("mails that the server has not handed over: {}", owed.len());
                gaps.push(Gap::new(GapKind::Conversation, &folder.name, detail));
            }
            if !drafts.is_empty() {
                gaps.push(Gap::limit(&format!("drafts in {}", folder.name), "each is read when it is sent"));
            }
            match session.examine(&folder).await {
                Err(Error::Refused(cause)) => gaps.push(gap(folder, &cause)),
                other => drop(other?),
            }
        }
        Ok(gaps)
    }
}
