//! Is this change notification from Graph, and when may it be acknowledged?
//!
//! A notification only names a message, which is fetched and stored before the answer. Graph drops notifications for
//! good if answers are slow, so slow work goes on in the background while Graph is told to try again.

use std::{collections::HashMap, sync::Arc, time::Duration};

use annals_import::{
    json::{self, Loose},
    teams::graph,
};
use annals_proto::{Conversation, Deletion, Record, item::Subject};
use axum::{
    extract::{Query, State},
    http::{StatusCode, header::X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use jiff::Timestamp;
use parking_lot::Mutex;
use reqwest::Method;
use tokio::sync::OnceCell;

use super::{Teams, directory::Owner, message::Fetched};
use crate::{Error, Http, Result, oauth, payload, webhook};

/// Graph counts an answer as slow after three seconds.
const ANSWERED_WITHIN: Duration = Duration::from_millis(2500);
const FETCHES_AT_ONCE: usize = 8;
const LATE_MAX: usize = 10_000;

/// The work of deliveries that took too long, by digest, for a retry to join. Each is joined once: a second edit's
/// notification looks just like a retry, and of the two, one must fetch afresh.
#[derive(Default)]
pub(super) struct Late(Mutex<HashMap<String, Arc<OnceCell<()>>>>);

pub(super) async fn receive(
    State(source): State<Arc<Teams>>,
    Query(query): Query<HashMap<String, String>>,
    body: Bytes,
) -> Response {
    if let Some(token) = query.get("validationToken") {
        return ([(X_CONTENT_TYPE_OPTIONS, "nosniff")], token.clone()).into_response();
    }
    const UNPROVEN: &str = "the client state is wrong or missing";
    // The proof is a string inside the body. It is looked for there first, since parsing takes many times the memory.
    let (state, strings) = (&source.client_state, || body.split(|&byte| byte == b'"'));
    let is_proof = |string: &[u8]| string.len() == state.expose().len() && state.matches(string);
    if !strings().any(is_proof) {
        return webhook::refuse(&source.context, UNPROVEN);
    }
    let Some(batch) = payload::parse(&body).ok().map(|it| it.value).filter(|batch| batch["value"].is_array()) else {
        let unproven: Vec<_> = strings().map(|string| if is_proof(string) { &[] } else { string }).collect();
        let original = json::original(&unproven.join(&b'"'), &["validationTokens"]);
        let stored = source.context.store_unreadable(original).await;
        return webhook::acknowledge(&source.context, stored);
    };
    let is_ours = |item: &Loose<'_>| {
        source.client_state.matches(item.get("clientState").text().as_bytes())
            && item.get("tenantId").id().is_none_or(|tenant| tenant.eq_ignore_ascii_case(&source.settings.tenant_id))
    };
    let items: Vec<_> = Loose(&batch).get("value").list().filter(is_ours).map(|item| item.0.clone()).collect();
    if items.is_empty() {
        return webhook::refuse(&source.context, UNPROVEN);
    }

    let digest = payload::digest(Loose(&batch));
    let work = source.late.0.lock().remove(&digest).unwrap_or_default();
    let (worker, shared) = (source.clone(), work.clone());
    let task = webhook::detached(async move { shared.get_or_try_init(|| worker.follow_all(items)).await.copied() });
    let outcome = match tokio::time::timeout(ANSWERED_WITHIN, task).await {
        Ok(ended) => ended,
        Err(_) => {
            let mut late = source.late.0.lock();
            if late.len() >= LATE_MAX {
                late.clear();
            }
            late.insert(digest, work);
            Err(Error::unavailable("a message took too long to fetch, so Graph will notify us again"))
        }
    };
    match outcome {
        Ok(()) => StatusCode::ACCEPTED.into_response(),
        Err(error) => webhook::acknowledge(&source.context, Err(error)),
    }
}

impl Teams {
    async fn follow_all(self: Arc<Self>, items: Vec<serde_json::Value>) -> Result<()> {
        let each = stream::iter(items).map(|item| self.follow(item)).buffer_unordered(FETCHES_AT_ONCE);
        each.collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn follow(&self, notification: serde_json::Value) -> Result<()> {
        let item = Loose(&notification);
        if let Some(event) = item.get("lifecycleEvent").id() {
            // Nothing need be stored: a start reviews, renews and catches up as well.
            self.to_renew.lock().extend(item.get("subscriptionId").id());
            self.review.notify_one();
            if event == "missed" {
                self.catch_up.notify_one();
            }
            return Ok(());
        }
        let Some(named) = Named::of(item.get("resource").text()) else {
            let original = json::original(notification.to_string().as_bytes(), &["clientState"]);
            return self.context.store_unreadable(original).await.map(drop);
        };
        let url = self.graph_url(&named.path.iter().map(String::as_str).collect::<Vec<_>>());
        let response = self.graph.send(Method::GET, url.as_str(), None).await?;
        if response.status() == StatusCode::NOT_FOUND && item.get("changeType").text() == "deleted" {
            let at = Some(Timestamp::now().as_microsecond());
            let record = Record {
                key: graph::key(&named.conversation, named.root.as_deref(), &named.id),
                origin_id: named.id,
                conversation: Some(Conversation { key: named.conversation, ..Conversation::default() }),
                deletion: Some(Deletion { at, ..Deletion::default() }),
                ..Record::default()
            };
            return self.context.store_one(Subject::Record(record)).await.map(drop);
        }
        if !response.status().is_success() {
            return Err(oauth::failure("cannot fetch a message", response).await);
        }
        let bytes = Http::body(response).await?;
        let is_event = payload::parse(&bytes).is_ok_and(|message| message.fields().get("eventDetail").has_content());
        self.store_messages(&named.conversation, &[Fetched { bytes, root: named.root }]).await?;
        // Members and names change by events.
        if self.described.lock().insert(named.conversation.clone()) || is_event {
            self.to_describe.lock().insert(match named.path[0].as_str() {
                "teams" => Owner::Team(named.path[1].clone()),
                _ => Owner::Chat(named.conversation),
            });
            self.review.notify_one();
        }
        Ok(())
    }
}

/// The message in a resource such as `teams('T')/channels('C')/messages('1')/replies('2')`.
struct Named {
    path: Vec<String>,
    conversation: String,
    root: Option<String>,
    id: String,
}

impl Named {
    fn of(resource: &str) -> Option<Self> {
        let mut path = Vec::new();
        for step in resource.trim_start_matches('/').split('/') {
            let (kind, id) = step.strip_suffix("')")?.split_once("('").filter(|(_, id)| !id.is_empty())?;
            path.extend([kind, id]);
        }
        if path.first() == Some(&"users") {
            path.drain(..2);
        }
        let (root, id) = match path[..] {
            ["teams", _, "channels", _, "messages", root, "replies", id] => (Some(root.into()), id.into()),
            ["teams", _, "channels", _, "messages", id] | ["chats", _, "messages", id] => (None, id.into()),
            _ => return None,
        };
        let conversation = graph::place_in_path(resource)?;
        let place = if path[0] == "teams" { 3 } else { 1 };
        path[place] = &conversation;
        Some(Self { path: path.into_iter().map(Into::into).collect(), conversation: conversation.clone(), root, id })
    }
}
