//! What is said where a Telegram bot can hear it?
//!
//! Telegram keeps an update for a day, until it is confirmed, and has no history to ask for afterwards.

mod api;
mod content;
mod ephemeral;
mod groups;
mod inspect;
mod intake;
mod receive;
mod settings;
mod unknown;
mod update;

pub(crate) use update::reread;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use annals_import::json::Loose;
use annals_proto::{Channel, Item, Original, item::Subject};
use async_trait::async_trait;
use axum::{Router, routing::post};
use parking_lot::Mutex;
use serde_json::Value;
use teloxide_core::{
    payloads::{GetMe, SendMessage},
    types::{BusinessConnectionId, ChatId, MessageId, ReplyParameters, ThreadId},
};
use tokio::sync::OnceCell;
use url::Url;

pub use self::settings::{Settings, Webhook, setup};
use self::{
    api::{Api, Outcome},
    update::Receiver,
};
use crate::{Connector, Context, Error, Finding, Gap, Reply, ReplyTo, Result, Secret, payload, pieces};

const TEXT_UNITS_MAX: usize = 4096;
/// The ids of supergroups and channels lie below this.
const SHARED_IDS_END: i64 = -1_000_000_000_000;

struct Telegram {
    context: Context,
    api: Api,
    webhook: Option<(Url, Secret)>,
    username: OnceCell<String>,
    /// The account behind each business connection.
    owners: Mutex<HashMap<String, Option<i64>>>,
    /// How often each message's files have been tried.
    attempts: Mutex<HashMap<String, u8>>,
    groups: tokio::sync::Mutex<BTreeSet<i64>>,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    let webhook = settings.webhook.as_ref().map(|webhook| {
        let secret = context.secret(&webhook.secret)?;
        let is_plain = secret.expose().chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        if !is_plain || secret.expose().len() > 256 {
            return Err(Error::Settings("the webhook's secret must be up to 256 letters, digits, _ and -".into()));
        }
        Ok((webhook.url.clone(), secret))
    });
    Ok(Arc::new(Telegram {
        api: Api::new(settings, &context)?,
        webhook: webhook.transpose()?,
        username: OnceCell::new(),
        owners: Mutex::default(),
        attempts: Mutex::default(),
        groups: Default::default(),
        context,
    }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let wrapped = payload::parse(&original.bytes)?;
    let bot_id = wrapped.fields().get("bot_id").number().ok_or("it names no bot")?;
    let update = payload::parse(wrapped.member("update").ok_or("it holds no update")?)?;
    let records = update::read(&update, Receiver { bot_id, owner: None })?.records.into_iter();
    Ok(records
        .map(|it| Item { channel: Channel::Telegram.into(), subject: Some(Subject::Record(it)), posted: false })
        .collect())
}

#[async_trait]
impl Connector for Telegram {
    fn router(self: Arc<Self>) -> Router {
        Router::new().route("/", post(receive::webhook)).with_state(self)
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        self.username().await?;
        match &self.webhook {
            Some((url, secret)) => self.keep_registered(url, secret).await,
            None => self.poll().await,
        }
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        self.findings().await
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        self.gaps().await
    }
}

impl Telegram {
    async fn username(&self) -> Result<&str> {
        let ask = async || Ok::<_, Error>(Loose(&self.api.value(&GetMe::new()).await?).get("username").text().into());
        self.username.get_or_try_init(ask).await.map(String::as_str)
    }
}

#[async_trait]
impl Reply for Telegram {
    async fn reply(&self, to: &ReplyTo, text: &str) -> Result<()> {
        if ephemeral::is_conversation(&to.conversation) {
            return Err(Error::Refused("an ephemeral message is not answered, since its group would see that".into()));
        }
        let mut request = addressed(to)
            .ok_or_else(|| Error::Refused("the bot did not see that message, so it cannot answer it".into()))?;
        let kind = if request.business_connection_id.is_some() { "business_message" } else { "message" };
        for piece in pieces(text, TEXT_UNITS_MAX) {
            request.text = piece.into();
            let sent = match self.api.call(&request).await? {
                Outcome::Done(sent) => sent,
                // Messages are numbered anew there, so there is none to quote.
                Outcome::Migrated(chat) => {
                    request = SendMessage::new(ChatId(chat), piece);
                    self.api.raw(&request).await?
                }
            };
            // No update will report it.
            self.take(&[format!(r#"{{"{kind}":{sent}}}"#).as_bytes()]).await?;
        }
        Ok(())
    }
}

/// A request that lacks only its text.
fn addressed(to: &ReplyTo) -> Option<SendMessage> {
    let original: Value = payload::parse(&to.original).map(|parsed| parsed.value).unwrap_or_default();
    let message = Loose(&original);
    // An imported message names no chat, and only a supergroup's or channel's has the id that the bot knows.
    let shared = || to.conversation.parse().ok().filter(|&id| id < SHARED_IDS_END);
    let chat = message.at(&["chat", "id"]).number().or_else(shared)?;
    let topic = message.get("message_thread_id").number().filter(|_| message.get("is_topic_message").is_true());
    let quoted = to.origin_id.parse().ok().map(|id| ReplyParameters::new(MessageId(id)).allow_sending_without_reply());
    Some(SendMessage {
        message_thread_id: topic.and_then(|id| Some(ThreadId(MessageId(id.try_into().ok()?)))),
        business_connection_id: message.get("business_connection_id").id().map(BusinessConnectionId),
        reply_parameters: quoted,
        ..SendMessage::new(ChatId(chat), "")
    })
}
