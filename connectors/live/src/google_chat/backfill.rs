//! What was said, changed or deleted while we were not listening?
//!
//! A space's messages are listed by creation, which shows no later change. Its events show those, for 28 days. After a
//! longer gap the whole history is listed again.

use std::time::Duration;

use annals_import::json::Parsed;
use annals_proto::Micros;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    GoogleChat,
    events::{self, Event},
    spaces::page_url,
    subscriptions::event_types,
};
use crate::{Cursor, Error, Result, oauth::Api, payload};

const EVERY: SignedDuration = SignedDuration::from_hours(24);
const EVENTS_KEPT_FOR: SignedDuration = SignedDuration::from_hours(27 * 24);
/// For clocks that differ, and changes that are listed late.
const OVERLAP: SignedDuration = SignedDuration::from_mins(10);

#[derive(Serialize, Deserialize)]
struct Position {
    /// Every message created before this is stored.
    listed_until: Micros,
    /// Every change before this to those messages is stored.
    changes_until: Timestamp,
}

impl GoogleChat {
    pub(super) async fn keep_caught_up(&self) -> Result<()> {
        loop {
            let spaces = std::mem::take(&mut *self.to_read.lock());
            let (mut is_whole, mut transient) = (true, None);
            for space in spaces {
                let Err(error) = self.backfill(&space).await else { continue };
                is_whole = false;
                if error.is_transient() {
                    self.to_read.lock().insert(space);
                    transient = Some(error);
                } else {
                    self.context.monitor.error(&error);
                }
            }
            transient.map_or(Ok(()), Err)?;
            if is_whole && let Some(until) = self.all_read_until().await? {
                self.context.monitor.made_up(Timestamp::MIN, until);
            }
            self.context.unless_stopped(self.catch_up.notified()).await?;
        }
    }

    /// By its own cursor, so that no other space's pass puts its turn off.
    pub(super) async fn is_due(&self, space: &str) -> Result<bool> {
        Ok(self.read_until(space).await? < Some(Timestamp::now() - EVERY))
    }

    async fn all_read_until(&self) -> Result<Option<Timestamp>> {
        let (spaces, mut times) = (Vec::from_iter(self.followed.lock().keys().cloned()), Vec::new());
        for space in spaces {
            times.push(self.read_until(&space).await?);
        }
        Ok(times.into_iter().min().flatten())
    }

    async fn read_until(&self, space: &str) -> Result<Option<Timestamp>> {
        Ok(self.cursor_of(space).get().await?.map(|position| position.changes_until))
    }

    fn cursor_of(&self, space: &str) -> Cursor<Position> {
        self.context.cursor(&format!("space {space}"))
    }

    async fn backfill(&self, space: &str) -> Result<()> {
        let (reader, began) = (self.reader_of(space), Timestamp::now());
        self.describe(space, reader).await?;
        let cursor = self.cursor_of(space);
        let known = cursor.get().await?.filter(|known| began.duration_since(known.changes_until) < EVENTS_KEPT_FOR);
        let changes_since = known.as_ref().map(|known| known.changes_until - OVERLAP);
        let mut position = known.unwrap_or(Position { listed_until: 0, changes_until: began });

        // Several messages can share a time, and a page can end among them.
        let after =
            Timestamp::from_microsecond(position.listed_until - 1).unwrap_or_default().max(Timestamp::UNIX_EPOCH);
        let filter = format!("create_time > \"{after}\"");
        let query = [("pageSize", "1000"), ("showDeleted", "true"), ("filter", &filter)];
        let mut pages = Pages::new(reader, space, self.chat_url(&format!("{space}/messages"), &query));
        while let Some(page) = pages.next().await? {
            let events: Vec<_> = page.elements("messages").into_iter().map(events::listed).collect();
            let receipt = self.take_events(&events, Some(reader)).await?;
            let times = page.fields().get("messages").list().filter_map(|it| it.get("createTime").utc_time());
            position.listed_until = times.fold(position.listed_until, Micros::max);
            cursor.advance(&position, receipt).await?;
            self.context.sleep(Duration::ZERO).await?;
        }

        let Some(since) = changes_since else { return Ok(()) };
        let kinds: Vec<_> = event_types().iter().map(|kind| format!("event_types:\"{kind}\"")).collect();
        let filter = format!("start_time=\"{since}\" AND ({})", kinds.join(" OR "));
        let mut pages =
            Pages::new(reader, space, self.chat_url(&format!("{space}/spaceEvents"), &[("filter", &filter)]));
        while let Some(page) = pages.next().await? {
            let events: Vec<_> = page.elements("spaceEvents").into_iter().map(space_event).collect();
            let receipt = self.take_events(&events, Some(reader)).await?;
            if pages.is_over {
                position.changes_until = began;
                cursor.advance(&position, receipt).await?;
            }
        }
        Ok(())
    }
}

/// Its data is under a key that depends on its type, such as `messageCreatedEventData`.
fn space_event(bytes: &[u8]) -> Event {
    let read = |event: Parsed<'_>| {
        let key = event.value.as_object()?.keys().find(|key| key.ends_with("EventData"))?;
        let field = |name| event.fields().get(name);
        let (kind, id, data) = (field("eventType").id()?, field("name").text().into(), event.member(key)?.into());
        Some(Event { kind, id, at: field("eventTime").utc_time(), data })
    };
    payload::parse(bytes).ok().and_then(read).unwrap_or_else(|| Event::unknown(bytes.into()))
}

struct Pages<'a> {
    reader: &'a Api,
    doing: String,
    url: String,
    token: Option<String>,
    is_over: bool,
}

impl<'a> Pages<'a> {
    fn new(reader: &'a Api, space: &str, url: String) -> Self {
        Self { reader, doing: format!("cannot read the history of {space}"), url, token: None, is_over: false }
    }

    async fn next(&mut self) -> Result<Option<Parsed<'static>>> {
        if self.is_over {
            return Ok(None);
        }
        let bytes = self.reader.bytes(&self.doing, &page_url(&self.url, self.token.as_deref())).await?;
        let page = payload::parse(&bytes).map_err(|reason| Error::unavailable(format!("{}: {reason}", self.doing)))?;
        self.token = page.fields().get("nextPageToken").id();
        self.is_over = self.token.is_none();
        Ok(Some(Parsed { value: page.value, bytes: page.bytes.into_owned().into() }))
    }
}
