//! What do people write to a WhatsApp business number?
//!
//! The Cloud API only pushes, and retries for seven days, which is also how long it keeps media. So its queue is ours:
//! a delivery is acknowledged once its messages and their media are both stored.

mod content;
mod delivery;
mod graph;
mod inspect;
mod people;
mod settings;
mod unknown;
mod webhook;

use annals_import::json::Loose;
use annals_proto::Record;
use std::{collections::HashMap, sync::Arc};

use annals_proto::{Item, Original, item::Subject};
use async_trait::async_trait;
use axum::{Router, routing::get};
use jiff::SignedDuration;
use parking_lot::Mutex;
use ring::hmac;
use tokio::sync::OnceCell;

pub use self::settings::{Settings, setup};
use self::{delivery::Delivery, graph::Graph};
use crate::{Connector, Context, Error, Finding, Gap, Reply, ReplyTo, Result, Secret, pieces};

const RETRIED_FOR: SignedDuration = SignedDuration::from_hours(7 * 24);
const TEXT_UNITS_MAX: usize = 4096;

struct Whatsapp {
    context: Context,
    settings: Settings,
    graph: Graph,
    app_secret: hmac::Key,
    verify_token: Secret,
    /// Downloads under way or done, by message and media id, for a retry to join.
    downloads: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    Ok(Arc::new(Whatsapp {
        graph: Graph::new(settings, &context)?,
        app_secret: hmac::Key::new(hmac::HMAC_SHA256, context.secret(&settings.app_secret)?.expose().as_bytes()),
        verify_token: context.secret(&settings.verify_token)?,
        downloads: Mutex::default(),
        settings: settings.clone(),
        context,
    }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let delivery = Delivery::read(&original.bytes);
    delivery.unreadable.map_or(Ok(delivery.items), Err)
}

/// `None` for a reply of ours, whose original is a request.
pub(crate) fn reread(message: Loose<'_>) -> Option<Record> {
    message.get("id").present()?;
    let content = content::read(message.at(&["edit", "message"]).or(message));
    let author = people::sender_with_both(message);
    Some(Record { kind: content.kind.into(), versions: vec![content.version], author, ..Record::default() })
}

#[async_trait]
impl Connector for Whatsapp {
    fn router(self: Arc<Self>) -> Router {
        Router::new().route("/", get(webhook::handshake).post(webhook::receive)).with_state(self)
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        self.context.monitor.redelivered_for(RETRIED_FOR);
        Ok(())
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        Ok(self.findings().await)
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        self.gaps().await
    }
}

#[async_trait]
impl Reply for Whatsapp {
    async fn reply(&self, to: &ReplyTo, text: &str) -> Result<()> {
        let (number_id, peer) = delivery::parties(&to.conversation)
            .ok_or_else(|| Error::Refused("that chat was not captured live, so it cannot be answered".into()))?;
        let number = delivery::sender_number(to).filter(|_| !peer.starts_with(delivery::GROUP));
        let peer = number.as_deref().unwrap_or(peer);
        for piece in pieces(text, TEXT_UNITS_MAX) {
            let (id, request) = self.graph.send(number_id, peer, &to.origin_id, piece).await?;
            let record = delivery::sent(number_id, to, &id, piece, &request);
            self.context.store_one(Subject::Record(record)).await?;
        }
        Ok(())
    }
}
