//! Google Chat, against a double of Google's services.

mod double;
mod webhooks;
mod workspace;

use double::{Google, published};
use serde_json::{Value, json};

use crate::{
    signer::{OTHER, with},
    support::Bench,
};

const AUDIENCE: &str = "https://annals.example.com/hooks/test";
const PULL: &str = "topic = 'projects/p/topics/t'\npull_subscription = 'projects/p/subscriptions/s'\n";

async fn start() -> (Google, Bench) {
    let key = json!({"client_email": "annals@example.com", "private_key": OTHER.pem}).to_string();
    (Google::start().await, Bench::new(&[("key.json", &key)]))
}

fn settings(google: &Google, more: &str) -> String {
    let url = &google.0.lock().url;
    let urls = ["token", "chat", "events", "pubsub", "chat_keys", "google_keys"];
    let urls = urls.map(|name| format!("urls.{name} = '{url}/{}'\n", name.replace('_', "-"))).concat();
    format!(
        "channel = 'google_chat'\nproject_number = 42\nservice_account_key.file = 'key.json'\n\
         webhook_url = '{AUDIENCE}'\n{urls}{more}"
    )
}

fn name(id: &str) -> String {
    format!("spaces/S/messages/T.{id}")
}

fn message(id: &str, text: &str) -> Value {
    json!({
        "name": name(id), "text": text, "createTime": "2026-01-01T10:00:00.123456Z",
        "sender": {"name": "users/1", "type": "HUMAN"}, "thread": {"name": "spaces/S/threads/T"},
    })
}
