//! Is this delivery from Meta, and when may it be acknowledged?

use std::{collections::HashMap, sync::Arc};

use annals_proto::item::Subject;
use axum::{
    extract::{Query, State},
    http::HeaderMap,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use ring::hmac;

use super::{
    RETRIED_FOR, Whatsapp,
    delivery::{Delivery, Media},
};
use crate::{Error, Result, Stored, webhook};

const DOWNLOADS_AT_ONCE: usize = 4;
const DOWNLOADS_REMEMBERED_MAX: usize = 10_000;

pub(super) async fn handshake(
    State(source): State<Arc<Whatsapp>>,
    Query(query): Query<HashMap<String, String>>,
) -> Response {
    let field = |name| query.get(name).map_or("", String::as_str);
    if field("hub.mode") != "subscribe" || !source.verify_token.matches(field("hub.verify_token").as_bytes()) {
        return webhook::refuse(&source.context, "the verify token is wrong or missing");
    }
    field("hub.challenge").to_owned().into_response()
}

pub(super) async fn receive(State(source): State<Arc<Whatsapp>>, headers: HeaderMap, body: Bytes) -> Response {
    let signature = webhook::header(&headers, "x-hub-signature-256").strip_prefix("sha256=");
    let signature = signature.and_then(|digits| hex::decode(digits).ok()).unwrap_or_default();
    if hmac::verify(&source.app_secret, &body, &signature).is_err() {
        return webhook::refuse(&source.context, "the signature is wrong or missing");
    }
    webhook::acknowledge(&source.context, source.take(Delivery::read(&body)).await)
}

impl Whatsapp {
    async fn take(self: &Arc<Self>, delivery: Delivery) -> Result<Stored> {
        let stored = self.context.store(delivery.items).await?;
        self.context.monitor.redelivered_for(RETRIED_FOR);
        self.context.ask(delivery.questions, &stored);
        for (what, code) in delivery.errors {
            self.context.monitor.error(&Error::Refused(format!("{what} (error {code})")));
        }
        if !delivery.media.is_empty() {
            webhook::detached(self.clone().fetch_all(delivery.media)).await?;
        }
        Ok(stored)
    }

    async fn fetch_all(self: Arc<Self>, media: Vec<Media>) -> Result<()> {
        let fetches = stream::iter(media).map(|media| self.fetch_once(media)).buffer_unordered(DOWNLOADS_AT_ONCE);
        fetches.collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn fetch_once(&self, media: Media) -> Result<()> {
        let download = {
            let mut downloads = self.downloads.lock();
            if downloads.len() >= DOWNLOADS_REMEMBERED_MAX {
                downloads.clear();
            }
            downloads.entry(format!("{} {}", media.record.key, media.id)).or_default().clone()
        };
        download.get_or_try_init(|| self.fetch(media)).await.copied()
    }

    /// Fails only if a retry could do better.
    async fn fetch(&self, Media { id, mut record }: Media) -> Result<()> {
        if let Err(error) = self.graph.fetch(&id, &mut record.versions[0].attachments[0]).await {
            self.context.monitor.attachment_missing(&id, &error);
            return if error.is_transient() { Err(error) } else { Ok(()) };
        }
        self.context.store_one(Subject::Record(record)).await?;
        self.context.monitor.attachment_fetched(&id);
        Ok(())
    }
}
