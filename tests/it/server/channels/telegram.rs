use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{Proof, SECRET_REFERENCE, Sender, deliver, hook, sent_at};
use crate::server::running::until;

pub const WEBHOOK_SECRET: &str = "not-a-real-secret";

pub const WEBHOOK: Sender = Sender {
    name: "called",
    channel: "telegram",
    settings: |scene| {
        format!(
            "bot_token = {SECRET_REFERENCE}\napi_url = '{}'\nwebhook.secret = {{ file = 'webhook-secret' }}\n\
             webhook.url = 'https://annals.example.com/hooks/called'",
            scene.services.url
        )
    },
    send: |_, caller, number, text, proof| {
        let secret = if proof == Proof::Wrong { "another" } else { WEBHOOK_SECRET };
        let request = hook(caller, "called", update(number, number, text).to_string());
        deliver(request, proof, "x-telegram-bot-api-secret-token", secret.into())
    },
    flaws: &[Proof::Wrong, Proof::Missing],
};

pub const POLL: Sender = Sender {
    name: "polling",
    channel: "telegram",
    settings: |scene| format!("bot_token = {SECRET_REFERENCE}\napi_url = '{}'", scene.services.url),
    // An update is acknowledged by a poll that asks for later ones.
    send: |scene, _, number, text, _| {
        static UPDATE_IDS: AtomicU64 = AtomicU64::new(1);
        let mut updates = scene.services.updates.lock().unwrap();
        let update = update(UPDATE_IDS.fetch_add(1, SeqCst), number, text);
        updates.push(update.clone());
        drop(updates);
        let is_confirmed = || !scene.services.updates.lock().unwrap().contains(&update);
        until("the update is confirmed", || is_confirmed() || scene.is_down.load(SeqCst));
        is_confirmed().then_some(true)
    },
    flaws: &[],
};

fn update(id: u64, number: u64, text: &str) -> Value {
    let from = json!({"id": 11, "is_bot": false, "first_name": "Ada"});
    let chat = json!({"id": -1_001_000_000_001_i64, "type": "supergroup", "title": "Field team"});
    json!({"update_id": id, "message": {"message_id": number, "from": from, "chat": chat, "date": sent_at(), "text": text}})
}
