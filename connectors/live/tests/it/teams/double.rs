//! Entra, the Bot Framework and Graph, as their documentation describes them.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    signer::{SERVICE, form, now, post, with},
    support::{client, serve},
};

pub const CHANNEL: &str = "19:general@thread.tacv2";
pub const CHAT: &str = "19:lunch@thread.v2";
pub const SECRET: &str = "s3cret&more";
const PAGE: usize = 3;
const EXPANDED_MAX: usize = 25;

#[derive(Default)]
pub struct Tenant {
    pub url: String,
    /// Where Graph sends whoever asks for a shared file.
    pub file_url: String,
    /// By id. Those of the chat have a `chatId`.
    pub messages: BTreeMap<String, Value>,
    pub subscriptions: Vec<Value>,
    pub replies: Vec<(String, Value)>,
    pub calls: Vec<String>,
    pub roles: Vec<&'static str>,
    /// Tokens of earlier generations are refused.
    pub generation: u32,
    pub delay: Duration,
    pub throttled: u32,
    /// Pages of a channel's or a chat's messages that were handed out.
    pub listings: usize,
    /// Requests whose address holds this fail.
    pub broken: Option<&'static str>,
    pub refuses_members: bool,
    /// The next subscription to be renewed is removed before the renewal's answer arrives.
    pub removes_renewed: bool,
}

#[derive(Clone)]
pub struct Microsoft(pub Arc<Mutex<Tenant>>);

impl Microsoft {
    pub async fn start() -> Self {
        let roles = vec!["ChannelMessage.Read.All", "Chat.Read.All", "TeamMember.Read.All", "Files.Read.All"];
        let double = Self(Arc::new(Mutex::new(Tenant { roles, ..Tenant::default() })));
        let removing = axum::middleware::from_fn_with_state(double.clone(), remove_renewed);
        let address = serve(Router::new().fallback(answer).layer(removing).with_state(double.clone())).await;
        double.0.lock().url = format!("http://{address}");
        double
    }

    pub fn url(&self) -> String {
        self.0.lock().url.clone()
    }

    pub fn put(&self, message: Value) {
        self.0.lock().messages.insert(message["id"].as_str().unwrap().into(), message);
    }

    pub fn change(&self, id: &str, changes: Value) {
        let message = with(self.0.lock().messages[id].clone(), json!({"lastModifiedDateTime": Timestamp::now()}));
        self.put(with(message, changes));
    }

    pub fn bot_claims(&self, activity: &Value) -> Value {
        let service = &activity["serviceUrl"];
        json!({"iss": "https://api.botframework.com", "aud": "app", "nbf": now(), "exp": now() + 3600, "serviceurl": service})
    }

    pub async fn deliver(&self, webhook: &str, activity: &Value) -> u16 {
        post(webhook, &SERVICE.sign("teams", &self.bot_claims(activity)), activity).await
    }

    /// One delivery, to the first subscription.
    pub async fn notify(&self, items: &[Value]) -> u16 {
        let subscription = self.0.lock().subscriptions[0].clone();
        let common = json!({"subscriptionId": subscription["id"], "clientState": subscription["clientState"], "tenantId": "tenant"});
        let items: Vec<_> = items.iter().map(|item| with(common.clone(), item.clone())).collect();
        post(subscription["notificationUrl"].as_str().unwrap(), "", &json!({"value": items})).await
    }
}

fn error(status: u16, code: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(json!({"error": {"code": code, "message": "prose"}}))).into_response()
}

async fn remove_renewed(
    State(double): State<Microsoft>,
    request: axum::extract::Request,
    next: axum::middleware::Next,
) -> Response {
    let is_renewal = request.method() == Method::PATCH;
    let response = next.run(request).await;
    if is_renewal && response.status().is_success() && std::mem::take(&mut double.0.lock().removes_renewed) {
        assert_eq!(double.notify(&[json!({"lifecycleEvent": "subscriptionRemoved"})]).await, 202);
        double.0.lock().subscriptions.clear();
    }
    response
}

async fn answer(
    State(double): State<Microsoft>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Response {
    let sent: Value = serde_json::from_str(&body).unwrap_or_default();
    if method == Method::POST && uri.path() == "/v1.0/subscriptions" {
        for url in ["notificationUrl", "lifecycleNotificationUrl"] {
            let token = "Validation: Testing client application reachability <b>";
            let echo =
                client().post(sent[url].as_str().unwrap()).query(&[("validationToken", token)]).send().await.unwrap();
            if !echo.headers()["content-type"].as_bytes().starts_with(b"text/plain")
                || echo.text().await.unwrap() != token
            {
                return error(400, "ValidationError");
            }
        }
    }
    let delay = double.0.lock().delay;
    tokio::time::sleep(delay).await;

    let mut tenant = double.0.lock();
    tenant.calls.push(format!("{method} {uri}"));
    let path: Vec<_> = uri.path().split('/').skip(1).collect();
    let token = headers.get("authorization").and_then(|value| SERVICE.claims(&value.to_str().unwrap()[7..]));
    let scope = token.filter(|token| token["generation"] == tenant.generation).map(|token| token["scope"].clone());
    match path[..] {
        _ if tenant.broken.is_some_and(|part| uri.to_string().contains(part)) => error(500, "Down"),
        [.., "members"] if tenant.refuses_members => error(403, "Forbidden"),
        ["keys"] => {
            Json(json!({"keys": [SERVICE.jwk("teams", "msteams"), SERVICE.jwk("skype", "skype")]})).into_response()
        }
        ["tenant", "oauth2", "v2.0", "token"] => {
            let form = form(&body);
            if [&form["grant_type"], &form["client_id"], &form["client_secret"]]
                != ["client_credentials", "app", SECRET]
            {
                return (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"}))).into_response();
            }
            let claims = json!({"scope": form["scope"], "roles": tenant.roles, "generation": tenant.generation});
            Json(json!({"access_token": SERVICE.sign("entra", &claims), "expires_in": 3599})).into_response()
        }
        ["service", "v3", "conversations", conversation, "activities", _]
            if scope == Some("https://api.botframework.com/.default".into()) =>
        {
            tenant.replies.push((conversation.into(), sent));
            Json(json!({"id": (9000 + tenant.replies.len()).to_string()})).into_response()
        }
        ["v1.0", ..] if scope == Some(format!("{}/.default", tenant.url).into()) => {
            if tenant.calls.len().is_multiple_of(7) {
                tenant.throttled += 1;
                return ([("retry-after", "0")], error(429, "TooManyRequests")).into_response();
            }
            tenant.graph(method.as_str(), &path[1..], &uri, sent)
        }
        _ => error(401, "InvalidAuthenticationToken"),
    }
}

fn changed(message: &Value) -> Timestamp {
    message["lastModifiedDateTime"].as_str().or(message["createdDateTime"].as_str()).unwrap().parse().unwrap()
}

impl Tenant {
    fn replies_to(&self, root: &Value) -> Vec<Value> {
        self.messages.values().filter(|message| message["replyToId"] == *root).cloned().collect()
    }

    fn graph(&mut self, method: &str, path: &[&str], uri: &Uri, sent: Value) -> Response {
        self.listings += usize::from(path.ends_with(&["messages"]));
        let query = form(uri.query().unwrap_or_default());
        let member = |id, name| json!({"userId": id, "displayName": name, "email": format!("{id}@Example.com")});
        let listed = match (method, path) {
            ("GET", ["subscriptions"]) => {
                self.subscriptions.iter().map(|it| with(it.clone(), json!({"clientState": null}))).collect()
            }
            (_, ["subscriptions", id @ ..]) => return self.subscribe(method, id.first().copied(), sent),
            (_, ["teams"]) => {
                vec![json!({"id": "crew", "displayName": "Crew"}), json!({"id": "board", "displayName": "Board"})]
            }
            (_, ["teams", "board", ..]) => return error(403, "Forbidden"),
            (_, ["teams", "crew"]) => {
                return Json(json!({"displayName": "Crew", "visibility": "public"})).into_response();
            }
            (_, ["teams", "crew", "channels"]) => {
                vec![json!({"id": CHANNEL, "displayName": "General", "membershipType": "standard"})]
            }
            (_, [.., "members"]) => vec![member("ada", "Ada Park"), member("bo", "Bo Lind")],
            (_, ["users"]) => vec![json!({"id": "ada"}), json!({"id": "bo"})],
            (_, ["users", _, "chats"]) => vec![json!({"id": CHAT})],
            (_, ["chats", CHAT]) => return Json(json!({"topic": null, "chatType": "group"})).into_response(),
            (_, [.., "hostedContents", _, "$value"]) => return "picture".into_response(),
            (_, ["shares", _, "driveItem", "content"]) => return Redirect::temporary(&self.file_url).into_response(),
            (_, ["teams", "crew", "channels", CHANNEL, "messages"]) => {
                let roots = self.messages.values().filter(|it| it["chatId"].is_null() && it["replyToId"].is_null());
                let mut threads: Vec<_> = roots.map(|root| (root.clone(), self.replies_to(&root["id"]))).collect();
                threads
                    .sort_by_key(|(root, replies)| std::cmp::Reverse(replies.iter().chain([root]).map(changed).max()));
                let cut = |replies: Vec<Value>| replies.into_iter().take(EXPANDED_MAX).collect::<Vec<_>>();
                let expanded = |replies| query.contains_key("$expand").then(|| cut(replies));
                threads.into_iter().map(|(root, replies)| with(root, json!({"replies": expanded(replies)}))).collect()
            }
            (_, ["teams", "crew", "channels", CHANNEL, "messages", root, "replies"]) => self.replies_to(&json!(root)),
            (_, ["chats", CHAT, "messages"]) => {
                let since = query
                    .get("$filter")
                    .map(|it| it.strip_prefix("lastModifiedDateTime gt ").unwrap().parse().unwrap());
                let all = self.messages.values().filter(|it| it["chatId"] == CHAT && Some(changed(it)) > since);
                let mut all: Vec<_> = all.cloned().collect();
                all.sort_by_key(|message| std::cmp::Reverse(changed(message)));
                all
            }
            (_, [.., kind @ ("messages" | "replies"), id]) => {
                let found = self.messages.get(*id).filter(|it| it["replyToId"].is_string() == (*kind == "replies"));
                return found.map_or(error(404, "NotFound"), |message| Json(message).into_response());
            }
            _ => return error(404, "NotFound"),
        };
        // The second page is empty, as a page may be.
        let number: usize = query.get("$skiptoken").map_or(0, |token| token.parse().unwrap());
        let start = number.saturating_sub(1) * PAGE;
        let value: Vec<_> = listed.iter().skip(start).take(if number == 1 { 0 } else { PAGE }).collect();
        let first = uri.query().unwrap_or_default().split("&$skiptoken").next().unwrap();
        let next = format!("{}{}?{first}&$skiptoken={}", self.url, uri.path(), number + 1);
        Json(json!({"value": value, "@odata.nextLink": (start + PAGE < listed.len()).then_some(next)})).into_response()
    }

    fn subscribe(&mut self, method: &str, id: Option<&str>, sent: Value) -> Response {
        let expiry = sent["expirationDateTime"].as_str().map(|time| time.parse::<Timestamp>().unwrap());
        if expiry > Some(Timestamp::now() + SignedDuration::from_mins(4320)) {
            return error(400, "ExtensionError");
        }
        match (method, self.subscriptions.iter().position(|it| it["id"].as_str() == id)) {
            ("POST", _) if sent["includeResourceData"] == true && sent["encryptionCertificate"].is_null() => {
                return error(400, "ExtensionError");
            }
            ("POST", _) if self.subscriptions.iter().any(|it| it["resource"] == sent["resource"]) => {
                return error(409, "Conflict");
            }
            ("POST", _) => self.subscriptions.push(with(sent, json!({"id": format!("s{}", self.calls.len())}))),
            ("PATCH", Some(index)) => self.subscriptions[index]["expirationDateTime"] = json!(expiry),
            ("DELETE", Some(index)) => drop(self.subscriptions.remove(index)),
            _ => return error(404, "ResourceNotFound"),
        }
        Json(json!({})).into_response()
    }
}
