//! What a live source tells of members decides what they read.

use serde_json::{Value, json};

use super::{Proof, Scene, slack};
use crate::server::running::{Caller, Server, add_settings, token, until};

fn tell(server: &Server, event: Value) {
    assert_eq!(slack::send(&server.caller(""), event, Proof::Good), Some(true));
}

fn say(server: &Server, number: u32, channel: &str, user: &str, words: &str) {
    let ts = format!("{}.{number:06}", super::sent_at());
    tell(server, json!({"type": "message", "channel": channel, "user": user, "ts": ts, "text": words}));
}

/// Has Slack say that of the private channel G1's members.
fn list_members(scene: &Scene, server: &Server, answer: Value) {
    let about = json!({"id": "G1", "name": "board", "is_member": true, "is_private": true});
    *scene.services.answers.lock().unwrap() =
        json!({"conversations.info": {"ok": true, "channel": about}, "conversations.members": answer});
    tell(server, json!({"type": "member_left_channel", "channel": "G1", "user": "U9"}));
}

#[test]
fn a_leave_a_refused_listing_and_a_deactivation_each_end_access() {
    let scene = Scene::with(&[slack::EVENTS]);
    let (server, with_ada) = (scene.serve(), json!({"ok": true, "members": ["U1"]}));
    list_members(&scene, &server, with_ada.clone());
    say(&server, 1, "G1", "U1", "budget cuts");
    let ada = server.caller(&token(&scene.annals, "reader", &["--member", "U1"]));
    let reads = |ada: &Caller| !ada.search("budget").is_empty();
    for without_ada in [json!({"ok": true, "members": []}), json!({"ok": false, "error": "missing_scope"})] {
        until("she reads it", || reads(&ada));
        list_members(&scene, &server, without_ada);
        until("she has lost it", || !reads(&ada));
        list_members(&scene, &server, with_ada.clone());
    }
    tell(
        &server,
        json!({"type": "user_change", "user": {"id": "U1", "name": "ada", "deleted": true, "updated": super::now()}}),
    );
    ada.get("/api/v1/search?q=budget").fails(401, "deactivated");
}

#[test]
fn a_bot_tells_a_guest_nothing_of_what_is_open() {
    let scene = Scene::with(&[slack::EVENTS]);
    let lines = [crate::support::said("1", "handbook", "Bo", 1, "The kumquat delivery must go to the wombat dock.")];
    scene.annals.one(&["import", &scene.annals.lines("chat.jsonl", &lines)]);
    add_settings(&scene.annals, "[bots.office]\nshare_open = true\n");
    let server = scene.serve();
    tell(&server, json!({"type": "team_join", "user": {"id": "U2", "name": "gus", "is_restricted": true}}));
    for (number, user, is_told) in [(1, "U2", false), (2, "U1", true)] {
        say(&server, number, "C1", user, "<@UBOT> Where does the kumquat delivery go?");
        let replies = || scene.services.replies.lock().unwrap().clone();
        until("it is answered", || replies().len() == number as usize);
        assert_eq!(replies().pop().unwrap().1.to_string().contains("wombat"), is_told);
    }
}
