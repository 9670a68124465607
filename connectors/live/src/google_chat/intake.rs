//! What is stored for an event, before it may be acknowledged?

use annals_proto::{Channel, item::Subject};
use reqwest::Method;

use super::{
    GoogleChat,
    events::{Event, Heard, Message, space_of},
};
use crate::{Error, Result, Stored, oauth::Api, unreadable};

impl GoogleChat {
    /// `reader` is one that is known to see them.
    pub(super) async fn take_events(&self, events: &[Event], reader: Option<&Api>) -> Result<Stored> {
        let (mut all, mut unread) = (Heard::default(), Vec::new());
        for event in events {
            match event.read() {
                Ok(heard) => {
                    all.messages.extend(heard.messages);
                    all.changed.extend(heard.changed);
                    all.needs_review |= heard.needs_review;
                }
                Err(_) => unread.push(unreadable::keep(Channel::GoogleChat, event.original())),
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
        if let Some(question) = heard.question {
            self.questions.ask(&self.context, question, &stored);
        }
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

    /// A file that cannot be had is listed as missing, and holds up nothing.
    async fn store_uploads(&self, Message { mut record, uploads }: Message, reader: Option<&Api>) -> Result<()> {
        let reader = reader.unwrap_or_else(|| self.reader_of(space_of(&record.key).unwrap_or_default()));
        let mut has_gained = false;
        for (index, name) in uploads {
            let Some(file) = record.versions.first_mut().and_then(|it| it.attachments.get_mut(index)) else { continue };
            let id = format!("file {} of {}", index + 1, record.key);
            let url = self.chat_url(&format!("media/{name}"), &[("alt", "media")]);
            let request = || reader.success("cannot fetch the file", Method::GET, &url, None);
            self.context.try_for_file(&id, file, request).await?;
            has_gained |= file.body.is_some();
        }
        if has_gained {
            self.context.store(vec![self.context.item(Subject::Record(record))]).await?;
        }
        Ok(())
    }
}
