//! How is an IMAP server spoken to?
//!
//! async-imap frames and parses. Its ready-made commands take a final NO for an empty answer, which would move a cursor
//! past mail, so commands are run here.

use std::{fmt::Debug, io, time::Duration};

use async_imap::{
    error::Error as ImapError,
    imap_proto::{AttributeValue, Capability, MailboxDatum, RequestId, Response, ResponseCode, Status},
};
use jiff::{Timestamp, fmt::strtime};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::{Instant, timeout, timeout_at},
};

use super::{folder::Folder, sign_in::sign_in};
use crate::{
    Context, Error, Result,
    email::{account::Account, settings::Imap},
};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(60);
const SIGN_OUT_TIMEOUT: Duration = Duration::from_secs(5);
/// For one response, which can be a whole mail.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
/// So many UIDs fit in the line that a server takes.
pub(super) const LINE_UIDS_MAX: usize = 500;
/// After so many in one search for the mails at fault, the server may be refusing all.
const REFUSALS_MAX: usize = 500;

pub(super) trait Stream: AsyncRead + AsyncWrite + Debug + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Debug + Unpin + Send + Sync> Stream for T {}

pub(super) struct Session {
    inner: async_imap::Session<Box<dyn Stream>>,
    pub can_idle: bool,
    /// Gmail marks a draft with a label, and not with the flag.
    has_labels: bool,
    /// The open folder has gained mail since it was opened.
    has_news: bool,
}

#[derive(Default)]
pub(super) struct Fetched {
    pub uid: u32,
    pub size: usize,
    pub delivered: Option<Timestamp>,
    pub bytes: Option<Vec<u8>>,
    pub is_draft: bool,
    /// The server has it, and refuses to say any more.
    pub is_refused: bool,
}

impl Session {
    pub async fn open(settings: &Imap, account: &Account) -> Result<Self> {
        let inner = timeout(SIGN_IN_TIMEOUT, sign_in(settings, account)).await.map_err(|_| silent())??;
        let mut session = Self { inner, can_idle: false, has_labels: false, has_news: false };
        let (mut can_idle, mut has_labels) = (false, false);
        let note = |response: &Response<'_>| {
            let Response::Capabilities(all) = response else { return };
            let has =
                |wanted| all.iter().any(|it| matches!(it, Capability::Atom(it) if it.eq_ignore_ascii_case(wanted)));
            can_idle |= has("IDLE");
            has_labels |= has("X-GM-EXT-1");
        };
        session.command("CAPABILITY", note).await?;
        Ok(Self { can_idle, has_labels, ..session })
    }

    pub async fn folders(&mut self) -> Result<Vec<Folder>> {
        let mut folders = Vec::new();
        let note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::List(listed)) = response {
                folders.extend(Folder::of(listed));
            }
        };
        self.command(r#"LIST "" "*""#, note).await?;
        Ok(folders)
    }

    /// Opens a folder read-only. Gives its UIDVALIDITY, and how many mails it holds.
    pub async fn examine(&mut self, folder: &Folder) -> Result<(u32, usize)> {
        let (mut validity, mut mails) = (None, None);
        let note = |response: &Response<'_>| match response {
            Response::Data { outcome, .. } => {
                if let Some(ResponseCode::UidValidity(stated)) = outcome.code {
                    validity = Some(stated);
                }
            }
            Response::MailboxData(MailboxDatum::Exists(count)) => mails = Some(*count as usize),
            _ => {}
        };
        self.command(&format!("EXAMINE {}", folder.quoted()), note).await?;
        self.has_news = false;
        validity.zip(mails).ok_or_else(|| Error::Refused("the IMAP server states no UIDVALIDITY or no count".into()))
    }

    /// The size of each of these mails, and whether it is a draft.
    pub async fn list(&mut self, uids: &str) -> Result<Vec<Fetched>> {
        let items = if self.has_labels { "FLAGS X-GM-LABELS RFC822.SIZE" } else { "FLAGS RFC822.SIZE" };
        match self.fetch(uids, items).await {
            Err(Error::Refused(_)) => {}
            other => return other,
        }
        let present = self.search(uids).await?;
        self.fetch_each(&present, items).await
    }

    /// Those of these UIDs that the open folder has, in order. It reads no mail, so no damaged one makes it fail.
    pub async fn search(&mut self, uids: &str) -> Result<Vec<u32>> {
        let mut found = Vec::new();
        let note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(more)) = response {
                found.extend(more);
            }
        };
        self.command(&format!("UID SEARCH UID {uids}"), note).await?;
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }

    /// One mail makes a server refuse a whole command, so what is refused is asked for in halves.
    pub async fn fetch_each(&mut self, uids: &[u32], items: &str) -> Result<Vec<Fetched>> {
        let (mut pending, mut all, mut refusals) = (Vec::from_iter(uids.chunks(LINE_UIDS_MAX).rev()), Vec::new(), 0);
        while let Some(part) = pending.pop() {
            if refusals < REFUSALS_MAX {
                match self.fetch(&set_of(part), items).await {
                    Err(Error::Refused(_)) => refusals += 1,
                    given => {
                        all.extend(given?);
                        continue;
                    }
                }
            }
            if part.len() > 1 && refusals < REFUSALS_MAX {
                let (first, second) = part.split_at(part.len() / 2);
                pending.extend([second, first]);
            } else {
                all.extend(part.iter().map(|&uid| Fetched { uid, is_refused: true, ..Fetched::default() }));
            }
        }
        Ok(in_order(all))
    }

    async fn fetch(&mut self, uids: &str, items: &str) -> Result<Vec<Fetched>> {
        let mut all = Vec::new();
        let note = |response: &Response<'_>| {
            let Response::Fetch(_, attributes) = response else { return };
            let (mut mail, mut marks) = (Fetched::default(), Vec::new());
            for attribute in attributes {
                match attribute {
                    AttributeValue::Uid(uid) => mail.uid = *uid,
                    AttributeValue::Rfc822Size(size) => mail.size = *size as usize,
                    AttributeValue::InternalDate(date) => {
                        let time = strtime::parse("%d-%b-%Y %H:%M:%S %z", date.trim());
                        mail.delivered = time.and_then(|time| time.to_timestamp()).ok();
                    }
                    AttributeValue::BodySection { data, .. } => mail.bytes = data.as_deref().map(<[u8]>::to_vec),
                    AttributeValue::Flags(more) | AttributeValue::GmailLabels(more) => marks.extend(more),
                    _ => {}
                }
            }
            // The parser leaves the escape in a quoted label.
            let has = |wanted| marks.iter().any(|mark| mark.replace(r"\\", r"\").eq_ignore_ascii_case(wanted));
            mail.is_draft = has(r"\Draft") && !has(r"\Sent") && !has(r"\Inbox");
            // A change of flags is announced in the same form.
            if mail.uid != 0 {
                all.push(mail);
            }
        };
        self.command(&format!("UID FETCH {uids} (UID {items})"), note).await?;
        Ok(in_order(all))
    }

    /// Returns when the open folder gains mail, and at `deadline` at the latest.
    pub async fn wait(&mut self, deadline: Instant, context: &Context) -> Result<()> {
        if !self.can_idle {
            return context.unless_stopped(tokio::time::sleep_until(deadline)).await;
        }
        if self.has_news {
            return Ok(());
        }
        let tag = self.inner.run_command("IDLE").await.map_err(failure)?;
        let mut has_begun = false;
        while !(has_begun && self.has_news) {
            let limit = if has_begun { deadline } else { Instant::now() + SIGN_IN_TIMEOUT };
            let Ok(response) = context.unless_stopped(timeout_at(limit, self.inner.read_response())).await? else {
                if has_begun {
                    break;
                }
                return Err(silent());
            };
            match response.map_err(broken)?.ok_or_else(closed)?.parsed() {
                Response::Continue(_) => has_begun = true,
                Response::MailboxData(MailboxDatum::Exists(_)) => self.has_news = true,
                Response::Done { .. } => {
                    self.can_idle = false;
                    return Ok(());
                }
                _ => {}
            }
        }
        self.inner.run_command_untagged("DONE").await.map_err(failure)?;
        timeout(SIGN_IN_TIMEOUT, self.finish(&tag, "IDLE", |_| {})).await.map_err(|_| silent())?
    }

    /// A server allows a user only so many connections, and may be slow to notice one that is just dropped.
    pub async fn close(mut self) {
        let _ = timeout(SIGN_OUT_TIMEOUT, self.command("LOGOUT", |_| {})).await;
    }

    /// After `Refused` the session can go on.
    async fn command(&mut self, line: &str, note: impl FnMut(&Response<'_>) + Send) -> Result<()> {
        let tag = self.inner.run_command(line).await.map_err(failure)?;
        self.finish(&tag, line.trim_start_matches("UID ").split(' ').next().unwrap_or_default(), note).await
    }

    async fn finish(&mut self, tag: &RequestId, verb: &str, mut note: impl FnMut(&Response<'_>) + Send) -> Result<()> {
        loop {
            let response = timeout(RESPONSE_TIMEOUT, self.inner.read_response()).await.map_err(|_| silent())?;
            match response.map_err(broken)?.ok_or_else(closed)?.parsed() {
                Response::Done { tag: ended, status: Status::Ok, .. } if ended == tag => return Ok(()),
                Response::Done { .. } => return Err(Error::Refused(format!("the IMAP server refused {verb}"))),
                response => {
                    self.has_news |= matches!(response, Response::MailboxData(MailboxDatum::Exists(_)));
                    note(response);
                }
            }
        }
    }
}

pub(super) fn set_of(uids: &[u32]) -> String {
    Vec::from_iter(uids.iter().map(u32::to_string)).join(",")
}

/// By UID, with the fullest answer for each.
fn in_order(mut all: Vec<Fetched>) -> Vec<Fetched> {
    all.sort_by_key(|mail| (mail.uid, mail.bytes.is_none(), !mail.is_refused && mail.size == 0));
    all.dedup_by_key(|mail| mail.uid);
    all
}

/// The library's own text can quote what the server sent.
pub(super) fn broken(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::Other => Error::unavailable("cannot read the IMAP server's answer"),
        kind => Error::unavailable(format!("the connection to the IMAP server failed: {kind}")),
    }
}

pub(super) fn failure(error: ImapError) -> Error {
    match error {
        ImapError::Io(error) => broken(error),
        ImapError::ConnectionLost => closed(),
        _ => Error::unavailable("cannot read the IMAP server's answer"),
    }
}

fn closed() -> Error {
    Error::unavailable("the IMAP server closed the connection")
}

fn silent() -> Error {
    Error::unavailable("the IMAP server does not answer")
}
