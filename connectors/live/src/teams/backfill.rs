//! What was said, changed or deleted while we were not listening?
//!
//! Graph lists threads and chat messages by their last change, newest first. A pass reads down to where the previous
//! one began. Microsoft's terms allow polling once a day, so a pass runs daily, and otherwise only after a gap.

use std::{collections::BTreeSet, time::Duration};

use annals_proto::Micros;
use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout_at};

use super::{
    Teams,
    directory::{Owner, Room},
    message::Fetched,
};
use crate::{Error, Result, payload};

const EVERY: Duration = Duration::from_secs(24 * 3600);
const RETRIED_AFTER: Duration = Duration::from_secs(1);
const RETRIED_AFTER_MAX: Duration = Duration::from_secs(3600);
/// For clocks that differ, and changes that are listed late.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);
const OWNERS_AT_ONCE: usize = 8;
/// Graph cuts a long list of expanded replies short, and does not always say so.
const EXPANDED_REPLIES_TRUSTED: usize = 20;

#[derive(Default, Serialize, Deserialize)]
struct Position {
    /// Every change before this is stored.
    complete_until: Option<Timestamp>,
    /// When the unfinished pass began, and its next page.
    pass: Option<(Timestamp, String)>,
}

impl Teams {
    pub(super) async fn keep_caught_up(&self) -> Result<()> {
        let (monitor, is_polling) = (&self.context.monitor, self.settings.webhook_url.is_none());
        loop {
            let (began, due) = (Timestamp::now(), Instant::now() + EVERY);
            let (mut owners, mut pause, mut is_whole) = (self.owners().await?, RETRIED_AFTER, true);
            let labels = BTreeSet::from_iter(owners.iter().map(Owner::label));
            self.following.retain(|owner| labels.contains(owner)).await?;
            // Until the next pass, only what failed for a passing reason is read again.
            loop {
                let each = stream::iter(std::mem::take(&mut owners)).map(|owner| self.backfill(owner));
                for (owner, errors) in each.buffer_unordered(OWNERS_AT_ONCE).collect::<Vec<_>>().await {
                    for error in errors {
                        match error {
                            Error::Stopped => return Err(error),
                            _ if is_polling && error.is_transient() => monitor.failing(&error),
                            _ => monitor.error(&error),
                        }
                        is_whole &= error.is_transient();
                        owners.extend(error.is_transient().then(|| owner.clone()));
                    }
                }
                if owners.is_empty() && is_polling {
                    monitor.working();
                }
                if owners.is_empty() && is_whole {
                    monitor.made_up(Timestamp::MIN, began);
                }
                let until = if owners.is_empty() { due } else { due.min(Instant::now() + pause) };
                if self.context.unless_stopped(timeout_at(until, self.catch_up.notified())).await?.is_ok()
                    || until == due
                {
                    break;
                }
                pause = (pause * 2).min(RETRIED_AFTER_MAX);
            }
        }
    }

    /// One room's failure does not keep the others from being read.
    async fn backfill(&self, owner: Owner) -> (Owner, Vec<Error>) {
        let mut errors = Vec::new();
        match self.describe(&owner).await {
            Ok(rooms) => {
                for room in rooms {
                    errors.extend(self.backfill_room(&room).await.err());
                }
            }
            Err(error) => errors.push(error),
        }
        (owner, errors)
    }

    async fn backfill_room(&self, room: &Room) -> Result<()> {
        let key = &room.conversation.key;
        let cursor = self.context.cursor::<Position>(&format!("room {key}"));
        let mut position = cursor.get().await?.unwrap_or_default();
        let mut is_resumed = position.pass.is_some();
        loop {
            let since = position.complete_until.map(|time| time - OVERLAP);
            let (began, url) = position.pass.take().unwrap_or_else(|| (Timestamp::now(), self.first_page(room, since)));
            let page = match self.page(key, &url).await {
                // A saved link may have expired.
                Err(Error::Refused(_)) if std::mem::take(&mut is_resumed) => continue,
                page => page?,
            };
            let (mut messages, mut is_past) = (Vec::new(), false);
            for bytes in page.messages {
                let (thread, changed) = self.thread(room, bytes).await?;
                is_past = changed.zip(since).is_some_and(|(changed, since)| changed < since.as_microsecond());
                if !is_past {
                    messages.extend(thread);
                }
            }
            let receipt = self.store_messages(key, &messages).await?;
            position.pass = page.next.filter(|_| !is_past).map(|next| (began, next));
            if position.pass.is_none() {
                position.complete_until = Some(began);
            }
            cursor.advance(&position, receipt).await?;
            // A pass that was resumed says nothing of the time since it began.
            if position.pass.is_none() && !std::mem::take(&mut is_resumed) {
                return Ok(());
            }
        }
    }

    fn first_page(&self, room: &Room, since: Option<Timestamp>) -> String {
        let mut url = self.graph_url(&room.path());
        url.set_query(Some(&match (&room.team, since) {
            (Some(_), _) => "$top=50&$expand=replies".into(),
            (None, None) => "$top=50&$orderby=lastModifiedDateTime desc".into(),
            (None, Some(since)) => {
                format!("$top=50&$orderby=lastModifiedDateTime desc&$filter=lastModifiedDateTime gt {since:.3}")
            }
        }));
        url.into()
    }

    /// A listed message with all its replies, and when any of them last changed.
    async fn thread(&self, room: &Room, bytes: Vec<u8>) -> Result<(Vec<Fetched>, Option<Micros>)> {
        let (mut replies, mut root) = (Vec::new(), None);
        if let Some(message) = payload::parse(&bytes).ok().filter(|_| room.team.is_some()) {
            root = message.fields().get("id").id();
            replies = message.elements("replies").into_iter().map(<[u8]>::to_vec).collect();
            let is_whole = message.value["replies"].is_array()
                && replies.len() < EXPANDED_REPLIES_TRUSTED
                && !message.fields().get("replies@odata.nextLink").has_content();
            if let Some(root) = root.as_deref().filter(|_| !is_whole) {
                replies.clear();
                let url = self.graph_url(&[room.path(), vec![root, "replies"]].concat());
                let mut next = Some(format!("{url}?$top=50"));
                while let Some(url) = next {
                    let page = self.page(&room.conversation.key, &url).await?;
                    replies.extend(page.messages);
                    next = page.next;
                }
            }
        }
        let mut thread = vec![Fetched { bytes, root: None }];
        thread.extend(replies.into_iter().map(|bytes| Fetched { bytes, root: root.clone() }));
        let changed = thread.iter().filter_map(|message| {
            let times = ["createdDateTime", "lastModifiedDateTime", "deletedDateTime"];
            let message = payload::parse(&message.bytes).ok()?;
            times.iter().filter_map(|name| message.fields().get(name).utc_time()).max()
        });
        let changed = changed.max();
        Ok((thread, changed))
    }

    async fn page(&self, conversation: &str, url: &str) -> Result<Page> {
        self.context.sleep(Duration::from_millis(self.settings.pace_milliseconds)).await?;
        let bytes = self.graph.bytes(&format!("cannot read the messages of {conversation}"), url).await?;
        let page = payload::parse(&bytes).ok().filter(|page| page.value["value"].is_array());
        let page = page.ok_or_else(|| Error::unavailable("cannot read Graph's list of messages"))?;
        let next = page.fields().get("@odata.nextLink").id().filter(|next| next != url);
        Ok(Page { messages: page.elements("value").into_iter().map(<[u8]>::to_vec).collect(), next })
    }
}

struct Page {
    messages: Vec<Vec<u8>>,
    next: Option<String>,
}
