//! What is being said in Microsoft Teams?
//!
//! Two routes, which give a message one key. The `bot` hears what is said where it is installed, and can answer. Graph
//! sends a `notification` for anything that the tenant lets us read, and has the history for `backfill`.
//!
//! A notification either carries its message under `encryption`, or names it, and then it goes through the `queue`.
//! Whatever both miss, the next pass of `backfill` finds, so each pass and each notification may repeat another.

mod activity;
mod backfill;
mod bot;
mod client_state;
mod coverage;
mod directory;
mod encryption;
mod export;
mod fetch;
mod files;
mod inspect;
mod message;
mod named;
mod notification;
mod owners;
mod queue;
mod room_history;
mod settings;
mod subscriptions;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
    time::Duration,
};

use annals_proto::{Channel, Item, Original, item::Subject};
use async_trait::async_trait;
use axum::{Router, routing::post};
use parking_lot::Mutex;
use tokio::sync::Notify;
use url::Url;

pub use self::settings::{Cloud, Settings, setup};
use crate::{
    Connector, Context, Error, Finding, Gap, Http, Monitor, Result, following::Following, graph::App, jwt::Keys,
    oauth::Api, payload, supervisor::retrying,
};

struct Teams {
    context: Context,
    settings: Settings,
    bot_keys: Keys,
    bot: Api,
    graph: Api,
    /// Graph again, but free to follow its redirect to a file, which drops the token.
    shares: Api,
    files: Http,
    client_states: client_state::ClientStates,
    encryption: Option<encryption::Encryption>,
    queue: queue::Queue,
    exported: Mutex<export::Recent>,
    following: Following,
    /// The conversations whose names and members were stored or asked for since the pass began, and their owners' labels.
    described: Mutex<HashSet<String>>,
    to_describe: Mutex<BTreeSet<owners::Owner>>,
    to_renew: Mutex<BTreeSet<String>>,
    /// The resources that were found without a subscription. One that seemed to fail may have been made all the same.
    uncovered: Mutex<BTreeSet<String>>,
    /// There is something in `to_describe`.
    redescribe: Notify,
    /// There is something in `to_renew`, or a new channel to subscribe to.
    review: Notify,
    catch_up: Notify,
}

pub(crate) fn connect(settings: &Settings, context: Context) -> Result<Arc<dyn Connector>> {
    let cloud = &settings.cloud;
    let app = App {
        login_url: &cloud.login_url,
        tenant_id: &settings.tenant_id,
        client_id: &settings.app_id,
        client_secret: settings.client_secret.as_ref(),
        client_certificate: settings.client_certificate.as_ref(),
    };
    let for_graph = app.grant(&cloud.graph_url.origin().ascii_serialization());
    let for_bot =
        App { tenant_id: settings.bot_tenant.as_deref().unwrap_or(app.tenant_id), ..app }.grant(&cloud.bot_issuer);
    let secret = settings.client_secret.as_ref().map(|secret| context.secret(secret)).transpose()?;
    Ok(Arc::new(Teams {
        bot_keys: Keys::new(&context, &cloud.bot_keys_url)?,
        bot: Api::new(&context, &for_bot, &cloud.service_urls)?,
        // Or else a system message's type reads "unknownFutureValue".
        graph: app.graph(&context, &cloud.graph_url, "include-unknown-enum-members")?,
        shares: Api::new(&context, &for_graph, cloud.file_urls.iter().chain([&cloud.graph_url]))?,
        files: Http::new(&context, &cloud.file_urls)?,
        client_states: client_state::ClientStates::new(&context, secret.as_ref())?,
        encryption: encryption::Encryption::new(&context, settings)?,
        queue: queue::Queue::new(&context),
        exported: Mutex::default(),
        following: Following::new(&context),
        described: Mutex::default(),
        to_describe: Mutex::default(),
        to_renew: Mutex::default(),
        uncovered: Mutex::default(),
        redescribe: Notify::new(),
        review: Notify::new(),
        catch_up: Notify::new(),
        settings: settings.clone(),
        context,
    }))
}

pub fn reprocess(original: &Original) -> Result<Vec<Item>, String> {
    let kept = payload::parse(&original.bytes)?;
    let subjects = match message::read_kept(&kept) {
        Some(record) => vec![Subject::Record(record?)],
        None => activity::read(&kept)?.subjects,
    };
    Ok(subjects
        .into_iter()
        .map(|subject| Item { channel: Channel::Teams.into(), subject: Some(subject), posted: false })
        .collect())
}

pub(crate) fn reread(message: &annals_import::json::Parsed<'_>, cuts: &[String]) -> Option<annals_proto::Record> {
    // A reply's words were cut along with the copy of what it answers.
    if cuts.iter().any(|cut| cut.ends_with(".content")) {
        return None;
    }
    let by_graph = annals_import::teams::graph::record(message, Default::default(), None).ok();
    by_graph.or_else(|| match activity::read(message).ok()?.subjects.pop()? {
        Subject::Record(record) => Some(record),
        _ => None,
    })
}

impl Teams {
    fn reads_graph(&self) -> bool {
        !self.settings.teams.is_empty() || !self.settings.chats.is_empty()
    }

    fn graph_url(&self, path: &[&str]) -> Url {
        Http::join(&self.settings.cloud.graph_url, path.iter().copied())
    }

    /// Between two requests about one conversation.
    async fn pace(&self) -> Result<()> {
        self.context.sleep(Duration::from_millis(self.settings.pace_milliseconds)).await
    }

    /// A refusal says something of what was asked for only if we can sign in. Otherwise it is an outage.
    async fn unless_signed_out<T>(&self, outcome: Result<T>) -> Result<T> {
        if matches!(outcome, Err(Error::Refused(_))) {
            self.graph.tokens.get().await.map_err(|error| Error::unavailable(error.to_string()))?;
        }
        outcome
    }
}

#[async_trait]
impl Connector for Teams {
    fn router(self: Arc<Self>) -> Router {
        Router::new().route("/", post(bot::receive)).route("/graph", post(notification::receive)).with_state(self)
    }

    async fn run(self: Arc<Self>) -> Result<()> {
        if !self.reads_graph() {
            return Ok(());
        }
        let (context, is_notified) = (&self.context, self.settings.webhook_url.is_some());
        let subscribing = async {
            if is_notified { retrying(context, Monitor::failing, || self.keep_subscribed()).await } else { Ok(()) }
        };
        let report = if is_notified { Monitor::error } else { Monitor::failing };
        let catching_up = retrying(context, report, || self.keep_caught_up());
        let fetching = retrying(context, Monitor::error, || self.keep_fetching());
        let describing = retrying(context, Monitor::error, || self.keep_described());
        let (subscribed, caught_up, fetched, described) = tokio::join!(subscribing, catching_up, fetching, describing);
        subscribed.and(caught_up).and(fetched).and(described)
    }

    fn survives_short_breaks(&self) -> bool {
        self.reads_graph()
    }

    async fn check(&self) -> Result<Vec<Finding>> {
        self.findings().await
    }

    async fn coverage(&self) -> Result<Vec<Gap>> {
        self.gaps().await
    }
}
