use std::collections::BTreeMap;

use serde_json::Value;

use super::running::{Caller, Server, configured, token};
use crate::support::{said, text};

/// Keeps a copy by the feed alone, as the manual says to.
#[derive(Default)]
struct Follower {
    cursor: Option<String>,
    copy: BTreeMap<String, String>,
    heard: Vec<Value>,
}

impl Follower {
    /// The texts that it holds once it has caught up, sorted.
    fn catch_up(&mut self, caller: &Caller) -> Vec<&str> {
        loop {
            let cursor = self.cursor.as_ref().map(|cursor| format!("&cursor={cursor}")).unwrap_or_default();
            let page = caller.get(&format!("/api/v1/changes?limit=2{cursor}")).ok();
            for change in page["changes"].as_array().unwrap() {
                match change["message"]["text"].as_str() {
                    Some(words) => self.copy.insert(text(&change["id"]), words.into()),
                    None => self.copy.remove(&text(&change["id"])),
                };
                self.heard.push(change.clone());
            }
            if page["recheck"] == true {
                self.copy.retain(|id, _| caller.get(&format!("/api/v1/messages/{id}")).status == 200);
            }
            self.cursor = Some(text(&page["cursor"]));
            if page["more"] == false {
                let mut texts: Vec<_> = self.copy.values().map(String::as_str).collect();
                texts.sort_unstable();
                return texts;
            }
        }
    }

    fn states_of(&self, id: &str) -> Vec<String> {
        let mut states: Vec<_> = self.heard.iter().filter(|it| it["id"] == id).map(|it| text(&it["state"])).collect();
        states.dedup();
        states
    }
}

#[test]
fn a_copy_kept_by_the_feed_follows_edits_tombstones_restores_and_purges_within_its_scope() {
    let annals = configured("");
    let server = Server::start(&annals);
    let admin_token = token(&annals, "admin", &[]);
    let admin = server.caller(&admin_token);
    let ops = ["a", "b", "c", "d", "e"].map(|word| said(word, "ops", "Ada", 1, word));
    admin.add(&[&ops[..], &[said("x", "board", "Bo", 1, "x"), said("y", "board", "Bo", 1, "y")]].concat());
    let [a, b, x, y] = ["a", "b", "x", "y"].map(|origin| annals.id(origin));
    let reader_token = token(&annals, "reader", &["--conversation", "ops"]);
    let reader = server.caller(&reader_token);
    let (mut whole, mut scoped) = (Follower::default(), Follower::default());
    assert_eq!(whole.catch_up(&admin), ["a", "b", "c", "d", "e", "x", "y"]);
    assert_eq!(scoped.catch_up(&reader), ["a", "b", "c", "d", "e"]);

    // One entry that spans several pages.
    annals.one(&["forget", "--conversation", "ops", "--reason", "test"]);
    annals.one(&["forget", &x, "--reason", "test"]);
    assert_eq!((whole.catch_up(&admin), scoped.catch_up(&reader)), (vec!["y"], vec![]));

    annals.one(&["restore", &a, &b, "--reason", "test"]);
    let mut edit = said("a", "ops", "Ada", 1, "a2");
    edit["edited_at"] = "2026-03-02T00:00:00Z".into();
    admin.add(&[edit]);
    assert_eq!(scoped.catch_up(&reader), ["a2", "b"]);
    assert_eq!(whole.catch_up(&admin), ["a2", "b", "y"]);

    // A cursor outlasts the server, and the views.
    annals.one(&["purge", &b, &y, "--reason", "test"]);
    annals.one(&["replay"]);
    drop(server);
    let server = Server::start(&annals);
    let (admin, reader) = (server.caller(&admin_token), server.caller(&reader_token));
    assert_eq!((whole.catch_up(&admin), scoped.catch_up(&reader)), (vec!["a2"], vec!["a2"]));
    assert_eq!(whole.states_of(&b), ["live", "tombstoned", "live", "purged"]);
    assert!(scoped.states_of(&x).is_empty() && scoped.states_of(&y).is_empty());

    let heard = whole.heard.len();
    whole.catch_up(&admin);
    assert_eq!(whole.heard.len(), heard);
    assert_eq!(Follower::default().catch_up(&reader), ["a2"]);
}
