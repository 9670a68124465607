//! What is being said in Google Chat?
//!
//! The app's `webhook` hears only what is addressed to it. All else comes as Workspace Events through `pubsub`, for
//! the spaces that have `subscriptions`, and from `backfill`. Every route gives a message the same key.

mod backfill;
mod events;
mod inspect;
mod intake;
mod pubsub;
mod settings;
mod spaces;
mod subscriptions;
mod webhook;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::AtomicBool},
};

use annals_import::json::Loose;
use annals_proto::{Channel, Item, Original, item::Subject};
use async_trait::async_trait;
use axum::{Router, routing::post};
use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::Notify;
use url::Url;

pub use self::settings::{Settings, Urls, setup};
use crate::{
    Connector, Context, Error, Finding, Gap, Grant, Http, Monitor, Reply, ReplyTo, Result, following::Following,
    jwt::Keys, oauth::Api, payload, pieces, supervisor::retrying,
};

const APP_SCOPES: [&str; 4] = ["chat.bot", "chat.app.messages.readonly", "chat.app.spaces", "chat.app.memberships"];
const USER_SCOPES: [&str; 3] = ["chat.messages.readonly", "chat.spaces.readonly", "chat.memberships.readonly"];
/// A message may have 32,000 bytes, and Chat shows about this many characters of one.
const TEXT_UNITS_MAX: usize = 4000;

struct GoogleChat {
    context: Context,
    settings: Settings,
    chat_keys: Keys,
    google_keys: Keys,
    /// With the one scope that needs nobody's approval.
    app: Api,
    pubsub: Api,
    /// One for each of `users`, or else one for the app.
    readers: Vec<Api>,
    /// Each space's reader.
    followed: Mutex<BTreeMap<String, usize>>,
    /// The spaces that may have a gap.
    to_read: Mutex<BTreeSet<String>>,
    is_subscribed: AtomicBool,
    following: Following,
    review: Notify,
    catch_up: Notify,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    if settings.topic.is_some() != (settings.pull_subscription.is_some() || settings.push_account.is_some()) {
        return Err(Error::Settings("`topic` goes together with `pull_subscription` or `push_account`".into()));
    }
    if settings.push_account.is_some() && settings.webhook_url.is_none() {
        return Err(Error::Settings("`push_account` needs `webhook_url`".into()));
    }
    let urls = &settings.urls;
    let api = |scopes: &[&str], user: Option<&String>| {
        let scopes: Vec<_> = scopes.iter().map(|scope| format!("https://www.googleapis.com/auth/{scope}")).collect();
        let (token_url, key) = (urls.token.clone(), settings.service_account_key.clone());
        let grant = Grant::ServiceAccount { token_url, key, scope: scopes.join(" "), subject: user.cloned() };
        Api::new(&context, &grant, [&urls.chat, &urls.events, &urls.pubsub])
    };
    let readers = match &settings.users[..] {
        [] => vec![api(&APP_SCOPES, None)?],
        users => users.iter().map(|user| api(&USER_SCOPES, Some(user))).collect::<Result<_>>()?,
    };
    Ok(Arc::new(GoogleChat {
        chat_keys: Keys::new(&context, &urls.chat_keys)?,
        google_keys: Keys::new(&context, &urls.google_keys)?,
        app: api(&APP_SCOPES[..1], None)?,
        pubsub: api(&["pubsub"], None)?,
        readers,
        followed: Mutex::default(),
        to_read: Mutex::default(),
        is_subscribed: AtomicBool::new(false),
        following: Following::new(&context),
        review: Notify::new(),
        catch_up: Notify::new(),
        settings: settings.clone(),
        context,
    }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let kept = payload::parse(&original.bytes)?;
    let heard = events::Event::from_original(&kept).map_or_else(|| events::to_app(&kept), |event| event.read())?;
    let item =
        |record| Item { channel: Channel::GoogleChat.into(), subject: Some(Subject::Record(record)), posted: false };
    Ok(heard.messages.into_iter().map(|message| item(message.record)).collect())
}

fn resource_url(base: &Url, name: &str, query: &[(&str, &str)]) -> String {
    let mut url = Http::join(base, name.split('/'));
    if !query.is_empty() {
        url.query_pairs_mut().extend_pairs(query);
    }
    url.into()
}

impl GoogleChat {
    fn chat_url(&self, name: &str, query: &[(&str, &str)]) -> String {
        resource_url(&self.settings.urls.chat, name, query)
    }
}

#[async_trait]
impl Connector for GoogleChat {
    fn router(self: Arc<Self>) -> Router {
        Router::new().route("/", post(webhook::app_event)).route("/pubsub", post(webhook::push)).with_state(self)
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        let (context, Some(topic)) = (&self.context, &self.settings.topic) else { return Ok(()) };
        let pulling = async {
            let Some(subscription) = &self.settings.pull_subscription else { return Ok(()) };
            retrying(context, Monitor::failing, || self.keep_pulling(subscription)).await
        };
        let (pulled, subscribed, caught_up) = tokio::join!(
            pulling,
            retrying(context, Monitor::failing, || self.keep_subscribed(topic)),
            retrying(context, Monitor::error, || self.keep_caught_up()),
        );
        pulled.and(subscribed).and(caught_up)
    }

    fn survives_short_breaks(&self) -> bool {
        self.settings.topic.is_some()
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        self.findings().await
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        self.gaps().await
    }
}

#[async_trait]
impl Reply for GoogleChat {
    async fn reply(&self, to: &ReplyTo, text: &str) -> Result<()> {
        let space = events::space_of(&to.conversation).ok_or_else(|| Error::Refused("that is no space".into()))?;
        let original: Value = serde_json::from_slice(&to.original).unwrap_or_default();
        let by_id = to.origin_id.rsplit('/').next().and_then(|id| id.split_once('.'));
        let by_id = by_id.map(|(thread, _)| format!("{space}/threads/{thread}"));
        let thread = Loose(&original).at(&["thread", "name"]).id().or(by_id);
        for (index, piece) in pieces(text, TEXT_UNITS_MAX).into_iter().enumerate() {
            // Chat has no escape, and would turn <users/all> into a call to the whole space.
            let mut message = json!({"text": piece.replace("<users/", "<\u{200b}users/"), "thread": {"name": thread}});
            if let Some((_, viewer)) = to.conversation.split_once("/private/") {
                message["privateMessageViewer"] = json!({"name": viewer});
            }
            let request = blake3::hash(format!("{} {index} {text}", to.origin_id).as_bytes()).to_hex();
            let query = [("messageReplyOption", "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"), ("requestId", &request[..32])];
            let url = self.chat_url(&format!("{space}/messages"), &query);
            let sent = Http::body(self.app.success("cannot reply", Method::POST, &url, Some(&message)).await?).await?;
            self.take_events(&[events::listed(&sent)], Some(&self.app)).await?;
        }
        Ok(())
    }
}
