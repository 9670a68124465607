use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde_json::{Value, json};

use super::{Caller, Proof, SECRET_REFERENCE, Scene, Sender, deliver, hook, sent_at, with_novelty};
use crate::server::running::{add_settings, until};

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
    send: |_, caller, number, text, proof| post(caller, update(number, text), proof),
    send_novelty: |_, caller, number| post(caller, novelty(number), Proof::Good),
    flaws: &[Proof::Wrong, Proof::Missing],
};

pub const POLL: Sender = Sender {
    name: "polling",
    channel: "telegram",
    settings: |scene| format!("bot_token = {SECRET_REFERENCE}\napi_url = '{}'", scene.services.url),
    send: |scene, _, number, text, _| offer(scene, update(number, text)),
    send_novelty: |scene, _, number| offer(scene, novelty(number)),
    flaws: &[],
};

pub fn post(caller: &Caller, update: Value, proof: Proof) -> Option<bool> {
    let secret = if proof == Proof::Wrong { "another" } else { WEBHOOK_SECRET };
    deliver(hook(caller, "called", update.to_string()), proof, "x-telegram-bot-api-secret-token", secret.into())
}

/// An update is acknowledged by a poll that asks for later ones.
fn offer(scene: &Scene, mut update: Value) -> Option<bool> {
    static UPDATE_IDS: AtomicU64 = AtomicU64::new(1);
    let mut updates = scene.services.updates.lock().unwrap();
    update["update_id"] = UPDATE_IDS.fetch_add(1, SeqCst).into();
    updates.push(update.clone());
    drop(updates);
    let is_confirmed = || !scene.services.updates.lock().unwrap().contains(&update);
    until("the update is confirmed", || is_confirmed() || scene.is_down.load(SeqCst));
    is_confirmed().then_some(true)
}

fn novelty(number: u64) -> Value {
    json!({"update_id": number, "message": with_novelty(update(number, "Look")["message"].take())})
}

fn update(number: u64, text: &str) -> Value {
    let from = json!({"id": 11, "is_bot": false, "first_name": "Ada"});
    let chat = json!({"id": -1_001_000_000_001_i64, "type": "supergroup", "title": "Field team"});
    json!({"update_id": number, "message": {"message_id": number, "from": from, "chat": chat, "date": sent_at(), "text": text}})
}

#[test]
fn holds_rules_and_the_bot_follow_a_group_that_becomes_a_supergroup() {
    let scene = Scene::with(&[WEBHOOK]);
    let annals = &scene.annals;
    add_settings(annals, "[bots.called]\n");
    let server = scene.serve();
    let send = |chat: i64, number: u64, field: &str, value: Value| {
        let kind = if chat < -1_000_000_000_000 { "supergroup" } else { "group" };
        let mut update = update(number, "");
        update["message"]["chat"] = json!({"id": chat, "type": kind, "title": format!("Chat {}", -chat)});
        update["message"][field] = value;
        assert_eq!(post(&server.caller(""), update, Proof::Good), Some(true));
    };
    let [(held, held_later), (secret, secret_later)] = [(-1, -1_000_000_000_001), (-2, -1_000_000_000_002)];
    send(held, 1, "text", "The kumquat delivery must go to the wombat dock.".into());
    send(secret, 1, "text", "before the rule".into());
    annals.one(&["hold", "add", "case", "--conversation", "Chat 1", "--reason", "test"]);
    let rule = "[[rule]]\nname = 'off'\nconversations = ['Chat 2']\nnever_record = true\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", rule)]);

    for (group, supergroup) in [(held, held_later), (secret, secret_later)] {
        send(supergroup, 1, "migrate_from_chat_id", group.into());
        send(supergroup, 2, "text", "quokka".into());
    }
    assert_eq!((annals.all(&["conversations"]).len(), annals.all(&["list", "--matching", "quokka"]).len()), (2, 1));
    annals.json(&["purge", "--matching", "quokka", "--reason", "test"]).exits(5);

    send(held_later, 3, "text", "/ask Where does the kumquat delivery go?".into());
    until("it is answered", || !scene.services.replies.lock().unwrap().is_empty());
    assert!(scene.services.replies.lock().unwrap()[0].1.to_string().contains("wombat"));
}

#[test]
fn an_ephemeral_message_is_kept_by_its_groups_hold_and_hidden_from_its_readers() {
    let scene = Scene::with(&[WEBHOOK]);
    let (annals, server) = (&scene.annals, scene.serve());
    let mut aside = update(2, "kumquat aside");
    aside["message"]["ephemeral_message_id"] = 5.into();
    aside["message"]["receiver_user"] = json!({"id": 7, "is_bot": true, "first_name": "Annals"});
    for update in [update(1, "kumquat aloud"), aside] {
        assert_eq!(post(&server.caller(""), update, Proof::Good), Some(true));
    }
    let group = crate::support::text(&annals.all(&["list", "--matching", "aloud"])[0]["conversation"]["id"]);
    let reader = crate::server::running::token(annals, "reader", &["--conversation", &group]);
    assert_eq!(server.caller(&reader).search("kumquat"), ["kumquat aloud"]);
    annals.one(&["hold", "add", "case", "--conversation", &group, "--reason", "test"]);
    annals.json(&["purge", "--matching", "aside", "--reason", "test"]).exits(5);
    annals.one(&["hold", "release", "case", "--reason", "test"]);
    assert_eq!(annals.one(&["purge", "--conversation", &group, "--reason", "test"])["changed"], 1);
}

#[test]
fn a_forward_from_a_user_goes_with_its_source_however_short_and_whichever_comes_first() {
    for is_late in [false, true] {
        let scene = Scene::with(&[WEBHOOK]);
        let (annals, server) = (&scene.annals, scene.serve());
        let send = |update| assert_eq!(post(&server.caller(""), update, Proof::Good), Some(true));
        let forward = |number, text, date| {
            let mut forward = update(number, text);
            forward["message"]["from"]["id"] = 12.into();
            forward["message"]["forward_origin"] = json!({"type": "user", "sender_user": {"id": 11}, "date": date});
            send(forward);
        };
        let both = || [(2, "use hunter2", sent_at()), (3, "use the stairs", 1)].map(|it| forward(it.0, it.1, it.2));
        send(update(1, "use hunter2"));
        (!is_late).then(both);
        annals.one(&["purge", &annals.id("1"), "--with-copies", "--reason", "test"]);
        is_late.then(both);
        // Its author and second could also be those of another message, so a late one is not destroyed.
        assert_eq!(annals.texts(&["list"]), [if is_late { "[masked]" } else { "[redacted]" }, "use the stairs"]);
        assert_eq!(crate::scanner::scan_sealed(annals, "hunter2").len(), usize::from(is_late));

        send(update(4, "sent in the same second"));
        let sibling = annals.id("4");
        for step in ["forget", "restore"] {
            annals.one(&[step, &sibling, "--reason", "test"]);
        }
        forward(5, "use hunter2", sent_at());
        assert!(annals.all(&["list", "--matching", "hunter2"]).is_empty());
    }
}
