//! What is stored for an event, before it may be acknowledged?

use annals_proto::{Channel, Item, item::Subject};

use super::{
    GoogleChat,
    events::{self, Event, Heard, Message, space_of},
};
use crate::{Error, Result, Stored, files::Keeper, oauth::Api, unreadable};

impl GoogleChat {
    /// `reader` is the one that listed them, if they were not sent to us.
    pub(super) async fn take_events(&self, events: &[Event], reader: Option<&Api>) -> Result<Stored> {
        let mut all = Heard::default();
        let mut unread: Vec<_> = events.iter().filter_map(|event| gather(event, &mut all)).collect();
        // A subscription that someone else made may be one without content.
        let named = if reader.is_none() { std::mem::take(&mut all.named) } else { Vec::new() };
        for name in named {
            let reader = self.reader_of(space_of(&name).unwrap_or_default());
            match reader.bytes("cannot fetch a message", &self.chat_url(&name, &[])).await {
                Ok(bytes) => unread.extend(gather(&events::listed(&bytes), &mut all)),
                // It is gone already, or not ours to read.
                Err(error @ Error::Refused(_)) => self.context.monitor.error(&error),
                Err(error) => return Err(error),
            }
        }
        all.changed.sort_unstable();
        all.changed.dedup();
        self.context.store(unread).await?;
        self.take(all, reader).await
    }

    pub(super) async fn take(&self, heard: Heard, reader: Option<&Api>) -> Result<Stored> {
        let items = heard.messages.iter().map(|message| self.context.item(Subject::Record(message.record.clone())));
        let stored = self.context.store(items.collect()).await?;
        self.context.ask(heard.question, &stored);
        if heard.needs_review {
            self.review.notify_one();
        }
        for message in heard.messages.into_iter().filter(|message| !message.uploads.is_empty()) {
            self.store_uploads(message, reader).await?;
        }
        for space in &heard.changed {
            match self.describe(space, reader.unwrap_or_else(|| self.reader_of(space))).await {
                // It is gone, or we have left it.
                Err(Error::Refused(_)) => self.review.notify_one(),
                other => other?,
            }
        }
        Ok(stored)
    }

    async fn store_uploads(&self, Message { record, uploads }: Message, reader: Option<&Api>) -> Result<()> {
        let reader = reader.unwrap_or_else(|| self.reader_of(space_of(&record.key).unwrap_or_default()));
        let keeper =
            |name: String| Keeper::WithToken(reader, self.chat_url(&format!("media/{name}"), &[("alt", "media")]));
        let keepers = uploads.into_iter().map(|(index, name)| (index, keeper(name))).collect();
        self.context.store_files(record, keepers).await
    }
}

/// Adds what `event` says to `all`, or gives its placeholder.
fn gather(event: &Event, all: &mut Heard) -> Option<Item> {
    let Ok(heard) = event.read() else { return Some(unreadable::keep(Channel::GoogleChat, event.original())) };
    all.messages.extend(heard.messages);
    all.named.extend(heard.named);
    all.changed.extend(heard.changed);
    all.needs_review |= heard.needs_review;
    None
}
