//! Google's token service, Chat, Workspace Events and Pub/Sub, as their documentation describes them.

use std::{collections::BTreeMap, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    signer::{OTHER, SERVICE, form, with},
    support::serve,
};

const PAGE: usize = 3;

#[derive(Default)]
pub struct Workspace {
    pub url: String,
    /// By name.
    pub messages: BTreeMap<String, Value>,
    pub events: Vec<Value>,
    pub members: Vec<&'static str>,
    pub subscriptions: Vec<Value>,
    /// What Pub/Sub holds, by acknowledgement id.
    pub waiting: BTreeMap<String, Value>,
    /// By request id.
    pub posted: BTreeMap<String, Value>,
    pub has_throttled: bool,
    has_faltered: bool,
    pub lacks_approval: bool,
    pub listings: usize,
}

#[derive(Clone)]
pub struct Google(pub Arc<Mutex<Workspace>>);

pub fn published(kind: &str, data: &Value) -> Value {
    let kind = format!("google.workspace.{kind}");
    let attributes = json!({"ce-type": kind, "ce-id": "spaces/S/spaceEvents/E", "ce-time": "2026-01-09T10:00:00Z"});
    json!({"attributes": attributes, "data": STANDARD.encode(data.to_string())})
}

impl Google {
    pub async fn start() -> Self {
        let double = Self(Arc::new(Mutex::new(Workspace { members: vec!["users/1"], ..Workspace::default() })));
        let address = serve(Router::new().fallback(answer).with_state(double.clone())).await;
        double.0.lock().url = format!("http://{address}");
        double
    }

    pub fn put(&self, message: Value) {
        self.0.lock().messages.insert(message["name"].as_str().unwrap().into(), message);
    }

    pub fn publish(&self, kind: &str, data: Value) {
        self.0.lock().waiting.insert(Timestamp::now().as_nanosecond().to_string(), published(kind, &data));
    }
}

fn error(code: u16, status: &str) -> Response {
    (StatusCode::from_u16(code).unwrap(), Json(json!({"error": {"code": code, "status": status}}))).into_response()
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

async fn answer(State(double): State<Google>, method: Method, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let (mut state, query) = (double.0.lock(), form(uri.query().unwrap_or_default()));
    let path: Vec<_> = uri.path().split('/').skip(1).collect();
    let sent: Value = serde_json::from_str(&body).unwrap_or_default();
    let token = headers.get("authorization").and_then(|value| SERVICE.claims(&value.to_str().unwrap()[7..]));
    let token = token.unwrap_or_default();
    let has =
        |scope| token["scope"].as_str().unwrap_or_default().split(' ').any(|it| it.rsplit('/').next() == Some(scope));
    let is_user = token["sub"].is_string();
    let may_read = if is_user {
        has("chat.messages.readonly")
    } else {
        has("chat.app.messages.readonly") && !state.lacks_approval
    };
    let quoted = |name: &str| time(query[name].split('"').nth(1).unwrap());
    let done = |value: Value| Json(value).into_response();
    let lasting = || json!({"state": "ACTIVE", "expireTime": Timestamp::now() + SignedDuration::from_hours(4)});
    let space = json!({"name": "spaces/S", "displayName": "Launch", "spaceType": "SPACE"});

    let (field, listed): (_, Vec<Value>) = match (method.as_str(), &path[..]) {
        (_, ["chat-keys"]) => return done(json!({"chat": SERVICE.certificate()})),
        (_, ["google-keys"]) => return done(json!({"google": OTHER.certificate()})),
        (_, ["token"]) => {
            let claims =
                OTHER.claims(&form(&body)["assertion"]).filter(|it| it["aud"] == format!("{}/token", state.url));
            return match claims.filter(|it| it["sub"] != "gone@example.com") {
                Some(claims) => done(json!({"access_token": SERVICE.sign("access", &claims), "expires_in": 3599})),
                None => (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))).into_response(),
            };
        }
        _ if token.is_null() => return error(401, "UNAUTHENTICATED"),
        (_, ["pubsub", "projects", "p", "subscriptions", call]) if has("pubsub") => {
            for id in sent["ackIds"].as_array().into_iter().flatten() {
                state.waiting.remove(id.as_str().unwrap());
            }
            // Newest first, and again until it is acknowledged.
            let waiting = state.waiting.iter().rev().map(|(id, message)| json!({"ackId": id, "message": message}));
            return done(match *call {
                "s:pull" if !state.waiting.is_empty() => json!({"receivedMessages": waiting.collect::<Vec<_>>()}),
                "s:testIamPermissions" => sent,
                _ => json!({}),
            });
        }
        (_, ["chat", "spaces"]) => ("spaces", vec![space]),
        (_, ["chat", "spaces", "S"]) => return done(space),
        (_, ["chat", "spaces", "S", "members"]) => {
            ("memberships", state.members.iter().map(|name| json!({"member": {"name": name}})).collect())
        }
        (_, ["chat", "media", ..]) if !std::mem::replace(&mut state.has_faltered, true) => {
            return error(500, "INTERNAL");
        }
        (_, ["chat", "media", "up", "load="]) if query["alt"] == "media" => return "minutes".into_response(),
        ("POST", ["chat", "spaces", "S", "messages"])
            if has("chat.bot") && query.contains_key("messageReplyOption") =>
        {
            let name = format!("spaces/S/messages/T.bot{}", state.posted.len());
            let message = with(
                sent,
                json!({"name": name, "createTime": Timestamp::now(), "sender": {"name": "users/app", "type": "BOT"}}),
            );
            return done(state.posted.entry(query["requestId"].clone()).or_insert(message).clone());
        }
        _ if !may_read => return error(403, "PERMISSION_DENIED"),
        (_, ["chat", "spaces", "S", "messages"]) => {
            if query.contains_key("pageToken") && !std::mem::replace(&mut state.has_throttled, true) {
                return error(429, "RESOURCE_EXHAUSTED");
            }
            let created = |message: &Value| time(message["createTime"].as_str().unwrap());
            let after = query.contains_key("filter").then(|| quoted("filter"));
            let shown = |it: &&Value| {
                Some(created(it)) > after && (it["deleteTime"].is_null() || query.contains_key("showDeleted"))
            };
            let mut all: Vec<_> = state.messages.values().filter(shown).cloned().collect();
            all.sort_by_key(created);
            state.listings += 1;
            ("messages", all)
        }
        (_, ["chat", "spaces", "S", "messages", id]) => {
            let found = state.messages.get(&format!("spaces/S/messages/{id}"));
            return found.cloned().map_or(error(404, "NOT_FOUND"), done);
        }
        (_, ["chat", "spaces", "S", "spaceEvents"]) if query["filter"].contains("event_types:") => {
            let since = state.events.iter().filter(|it| time(it["eventTime"].as_str().unwrap()) > quoted("filter"));
            ("spaceEvents", since.cloned().collect())
        }
        ("GET", ["events", "subscriptions"]) if query.contains_key("filter") => {
            ("subscriptions", state.subscriptions.clone())
        }
        ("POST", ["events", "subscriptions"]) if !state.subscriptions.is_empty() => {
            return error(409, "ALREADY_EXISTS");
        }
        ("POST", ["events", "subscriptions"]) => {
            state
                .subscriptions
                .push(with(with(sent, lasting()), json!({"name": "subscriptions/one", "by": token["sub"]})));
            return done(json!({"done": true}));
        }
        ("POST", ["events", "subscriptions", "one:reactivate"]) => {
            state.subscriptions[0]["state"] = "ACTIVE".into();
            return done(json!({"done": true}));
        }
        ("PATCH", ["events", "subscriptions", "one"]) if query["updateMask"] == "ttl" && sent["ttl"] == "0s" => {
            state.subscriptions[0]["expireTime"] = lasting()["expireTime"].clone();
            return done(json!({"done": true}));
        }
        _ => return error(404, "NOT_FOUND"),
    };
    let start: usize = query.get("pageToken").map_or(0, |token| token.strip_prefix("a+b=").unwrap().parse().unwrap());
    let page: Vec<_> = listed.iter().skip(start).take(PAGE).collect();
    let next = (start + PAGE < listed.len()).then(|| format!("a+b={}", start + PAGE));
    done(with(json!({}), json!({field: (!page.is_empty()).then_some(page), "nextPageToken": next})))
}
