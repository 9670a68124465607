//! Each channel, from what its service sends to a search result. These senders share no code with the connectors.

mod bots;
pub mod email;
mod google_chat;
mod mailbox;
mod membership;
pub mod slack;
pub mod teams;
pub mod telegram;
pub mod tokens;
pub mod whatsapp;

use std::fs;

use reqwest::{Method, blocking::RequestBuilder};
use ring::hmac;
use serde_json::{Value, json};

use super::{
    running::{Caller, Server, configured, spare_port, token, until},
    services::Services,
};
use crate::support::Annals;

pub const SECRET: &str = "7:not-a-real-secret";
/// What the settings say where they need a secret.
const SECRET_REFERENCE: &str = "{ file = 'secret' }";

/// How a request fails to prove where it came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Proof {
    Good,
    Wrong,
    Stale,
    Missing,
}

pub struct Sender {
    /// Of the source.
    pub name: &'static str,
    pub channel: &'static str,
    /// The source's table, without its header and channel.
    settings: fn(&Scene) -> String,
    /// Sends message `number`. `Some(true)` if it was acknowledged, and `Some(false)` if it was refused.
    pub send: fn(&Scene, &Caller, u64, &str, Proof) -> Option<bool>,
    /// Sends message `number` with content of a kind that its service does not have today.
    send_novelty: fn(&Scene, &Caller, u64) -> Option<bool>,
    /// Those that mean something on this channel.
    flaws: &'static [Proof],
}

pub const SENDERS: &[Sender] = &[
    slack::EVENTS,
    whatsapp::WEBHOOK,
    telegram::WEBHOOK,
    telegram::POLL,
    teams::BOT,
    google_chat::APP,
    email::JOURNAL,
];

/// An archive with sources whose services are all on loopback.
pub struct Scene {
    pub annals: Annals,
    pub services: Services,
    pub admin: String,
    journal_port: u16,
    /// Set while a test knows the server to be dead, so that nothing waits for it to poll.
    pub is_down: std::sync::atomic::AtomicBool,
}

impl Scene {
    pub fn with(senders: &[Sender]) -> Self {
        Self::of(configured(""), senders)
    }

    pub fn of(annals: Annals, senders: &[Sender]) -> Self {
        let (admin, services) = (token(&annals, "admin", &[]), Services::start());
        let scene = Self { annals, services, admin, journal_port: spare_port(), is_down: false.into() };
        let table =
            |it: &Sender| format!("[sources.{}]\nchannel = '{}'\n{}\n", it.name, it.channel, (it.settings)(&scene));
        fs::write(scene.annals.data.join("annals.toml"), senders.iter().map(table).collect::<String>()).unwrap();
        fs::write(scene.annals.data.join("secret"), SECRET).unwrap();
        fs::write(scene.annals.data.join("webhook-secret"), telegram::WEBHOOK_SECRET).unwrap();
        scene
    }

    /// Waits until each source runs or has failed. The server itself waits only a second for that.
    pub fn serve(&self) -> Server {
        let server = Server::start(&self.annals);
        until("every source has started or failed", || {
            let status = self.annals.one(&["status"]);
            status["sources"].as_array().unwrap().iter().all(|source| source["state"] != "stopped")
        });
        server
    }
}

fn hmac_hex(proof: Proof, signed: &str) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, if proof == Proof::Wrong { "another" } else { SECRET }.as_bytes());
    hmac::sign(&key, signed.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

fn hook(caller: &Caller, path: &str, body: String) -> RequestBuilder {
    caller.request(Method::POST, &format!("/hooks/{path}")).header("content-type", "application/json").body(body)
}

fn deliver(request: RequestBuilder, proof: Proof, header: &str, value: String) -> Option<bool> {
    let request = if proof == Proof::Missing { request } else { request.header(header, value) };
    match request.send().ok()?.status().as_u16() {
        200 | 202 | 204 => Some(true),
        401 | 403 => Some(false),
        _ => None,
    }
}

fn with_novelty(mut message: Value) -> Value {
    message["hologram"] = json!({"caption": "The dugong has come"});
    message
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// The same for a redelivery, and later than any server's start, since old messages count as history and not as lag.
fn sent_at() -> i64 {
    static TIME: std::sync::LazyLock<i64> = std::sync::LazyLock::new(|| now() + 3600);
    *TIME
}

fn sent_on() -> jiff::Timestamp {
    jiff::Timestamp::from_second(sent_at()).unwrap()
}

#[test]
fn on_each_channel_what_is_proven_is_found_once_and_what_is_not_is_refused() {
    let scene = Scene::with(SENDERS);
    let server = scene.serve();
    let (service, admin) = (server.caller(""), server.caller(&scene.admin));
    for (number, sender) in (1..).zip(SENDERS) {
        let (name, words) = (sender.name, format!("kumquat{number}"));
        for &flaw in sender.flaws {
            assert_eq!((sender.send)(&scene, &service, 99, "forged", flaw), Some(false), "{name} {flaw:?}");
        }
        for _ in 0..2 {
            assert_eq!(
                (sender.send)(&scene, &service, number, &words, Proof::Good),
                Some(true),
                "{name}: {}",
                server.log()
            );
        }
        let found = admin.get(&format!("/api/v1/search?q={words}&source={name}")).ok();
        assert_eq!(super::running::each(&found["results"], "channel"), [sender.channel], "{name}");
        let status = scene.annals.one(&["status"]);
        let source = status["sources"].as_array().unwrap().iter().find(|source| source["name"] == name).unwrap();
        assert!(source["last_event_at"].is_string() && source["lag_seconds"].is_number(), "{source}");
    }
    assert!(admin.search("forged").is_empty());
    assert_eq!(admin.walk("").len(), SENDERS.len());
    scene.annals.assert_sound();
    let log = server.stop();
    assert!(!log.contains("kumquat") && !log.contains(SECRET), "{log}");
}

#[test]
fn on_each_channel_what_is_not_understood_is_unsearchable_and_shows_in_coverage() {
    let scene = Scene::with(SENDERS);
    let (annals, server) = (&scene.annals, scene.serve());
    for (number, sender) in (1..).zip(SENDERS) {
        let (name, service) = (sender.name, server.caller(""));
        let counted = || {
            let gaps = annals.all(&["source", "coverage", name]).into_iter();
            Vec::from_iter(gaps.filter(|gap| gap["kind"] == "unsearchable").map(|mut gap| gap["subject"].take()))
        };
        assert_eq!((sender.send)(&scene, &service, number, "hello", Proof::Good), Some(true), "{name}");
        assert_eq!(counted(), [""; 0], "{name}");
        assert_eq!((sender.send_novelty)(&scene, &service, 100 + number), Some(true), "{name}");
        assert_eq!(counted(), ["1 stored"], "{name}");
        assert_eq!(annals.all(&["list", "--source", name, "--where", "is:unsearchable"]).len(), 1, "{name}");
    }
}
