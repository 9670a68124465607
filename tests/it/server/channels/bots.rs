//! Bots that answer.

use serde_json::{Value, json};

use super::{Proof, Scene, Sender, google_chat, mailbox, slack, teams, telegram, whatsapp};
use crate::{
    scanner::scan,
    server::running::{add_settings, until},
    support::{said, text},
};

const QUESTION: &str = "Where does the kumquat delivery go?";
/// How each is addressed, and by what its reply names the thread of message 1.
const BOTS: [(Sender, &str, &str); 5] = [
    (slack::EVENTS, "<@UBOT> ", ".000001\""),
    (whatsapp::WEBHOOK, "/ask ", "\"message_id\":\"wamid.1\""),
    (telegram::WEBHOOK, "/ask ", "\"message_id\":1}"),
    (teams::BOT, "<at>Annals</at> ", "\"replyToId\":\"1\""),
    (google_chat::APP, "", "spaces/OPS/threads/T1"),
];

fn scene(senders: &[Sender]) -> Scene {
    let (scene, mut private) =
        (Scene::with(senders), said("2", "boardroom", "Zed", 1, "Kumquat delivery must go to the quokka."));
    private["private"] = true.into();
    let lines = [said("1", "handbook", "Bo", 1, "The kumquat delivery must go to the wombat dock."), private];
    scene.annals.one(&["import", &scene.annals.lines("chat.jsonl", &lines)]);
    scene
}

fn replies(scene: &Scene) -> Vec<String> {
    scene.services.replies.lock().unwrap().iter().map(|(_, body)| body.to_string()).collect()
}

#[test]
fn on_each_channel_a_question_is_answered_once_in_its_thread_from_what_all_there_may_read() {
    let scene = scene(&BOTS.map(|(sender, ..)| sender));
    let annals = &scene.annals;
    add_settings(annals, &format!("[sources.desk]\n{}", mailbox::settings(&scene.services, QUESTION)));
    for name in BOTS.iter().map(|(sender, ..)| sender.name).chain(["desk"]) {
        add_settings(annals, &format!("[bots.{name}]\nshared = ['handbook']\n"));
    }
    // The bots' scope covers what it rests on, but a reply is stored and sent on.
    let note = "The kumquat delivery must go to the quokka.";
    annals.one(&["remember", note, "--shared", "--rests-on", &annals.id("1")]);
    for _restart in 0..2 {
        let server = scene.serve();
        for (sender, address, _) in BOTS.iter().chain(&BOTS) {
            let question = format!("{address}{QUESTION}");
            assert_eq!((sender.send)(&scene, &server.caller(""), 1, &question, Proof::Good), Some(true));
        }
        // Slack alone reports our answer later, as an event.
        until("all have answered", || {
            assert!(!server.log().contains("unanswered"), "{}", server.log());
            replies(&scene).len() >= 6 && annals.all(&["list", "--matching", "an answer by Annals"]).len() >= 5
        });
        let sent =
            scene.services.replies.lock().unwrap().iter().find(|it| it.0.ends_with("postMessage")).unwrap().1.clone();
        let respelt = text(&sent["text"]).replace("dock", "dock :anchor:");
        let echo =
            json!({"type": "message", "channel": "C1", "user": "UBOT", "bot_id": "B1", "ts": "1.1", "text": respelt});
        assert_eq!(slack::send(&server.caller(""), echo, Proof::Good), Some(true));
        server.stop();
    }
    let replies = replies(&scene);
    for thread in BOTS.iter().map(|(.., thread)| *thread).chain(["In-Reply-To: <q@example.com>"]) {
        assert_eq!(replies.iter().filter(|reply| reply.contains(thread)).count(), 1, "{thread}: {replies:?}");
    }
    assert_eq!(replies.len(), 6);
    for reply in &replies {
        assert!(
            reply.contains("wombat") && !["quokka", "Zed", "boardroom"].iter().any(|it| reply.contains(it)),
            "{reply}"
        );
    }
    assert_eq!(annals.texts(&["search", "wombat"]).len(), 1, "an answer came back as evidence");
    assert_eq!(annals.all(&["derived", "list"]).iter().filter(|item| item["kind"] == "reply").count(), 6);
    assert!(!scan(annals, "wombat").is_empty());
    annals.one(&["purge", "--conversation", "handbook", "--reason", "test"]);
    assert_eq!((scan(annals, "wombat").len(), annals.all(&["derived", "list"]).len()), (0, 0));
    annals.assert_sound();
}

#[test]
fn a_copy_of_anothers_mail_is_not_answered_with_their_rights() {
    let scene = scene(&[slack::EVENTS]);
    let annals = &scene.annals;
    annals.one(&["import", &annals.file("a.eml", mailbox::mail(QUESTION).replace("ada@", "boss@"))]);
    add_settings(annals, &format!("[sources.desk]\n{}", mailbox::settings(&scene.services, QUESTION)));
    add_settings(annals, "[bots.desk]\nshared = ['handbook']\naskers = ['boss@example.com']\n[bots.office]\n");
    let server = scene.serve();
    until("the copy is read", || annals.all(&["conversations"]).iter().any(|it| text(&it["name"]).ends_with("INBOX")));
    assert_eq!(annals.all(&["list", "--matching", "where kumquat"]).len(), 1);
    // A later question, whose answer shows that the copy has had its turn.
    assert_eq!((slack::EVENTS.send)(&scene, &server.caller(""), 1, "<@UBOT> Anyone?", Proof::Good), Some(true));
    until("it is answered", || replies(&scene).iter().any(|reply| reply.contains("thread_ts")));
    server.stop();
    assert_eq!(replies(&scene).len(), 1);
}

#[test]
fn only_a_private_chat_is_told_what_the_asker_alone_may_read() {
    let scene = scene(&[slack::EVENTS, google_chat::APP]);
    add_settings(&scene.annals, "[bots.office]\nanswers_per_hour = 3\n");
    let server = scene.serve();
    let say = |number: usize, channel: &str, kind: &str, user: &str, words: &str| {
        let about =
            json!({"id": channel, "name": channel, "is_member": true, "is_private": true, "is_im": kind == "im"});
        *scene.services.answers.lock().unwrap() = json!({
            "conversations.info": {"ok": true, "channel": about},
            "conversations.members": {"ok": true, "members": [user]},
        });
        let ts = format!("{}.{number:06}", super::sent_at());
        let event =
            json!({"type": "message", "channel": channel, "channel_type": kind, "user": user, "ts": ts, "text": words});
        assert_eq!(slack::send(&server.caller(""), event, Proof::Good), Some(true));
    };
    // Its source has no bot.
    assert_eq!((google_chat::APP.send)(&scene, &server.caller(""), 1, QUESTION, Proof::Good), Some(true));
    say(0, "G1", "group", "U1", "The kumquat delivery must go to the numbat shed.");
    until("the members are known", || {
        let members = |it: &Value| it["name"] == "G1" && it["members"] != json!([]);
        scene.annals.all(&["conversations"]).iter().any(members)
    });
    let asked = [("D1", "im", "U1", true), ("D2", "im", "U2", false), ("G2", "group", "U1", false)];
    for (number, (channel, kind, user, is_told)) in (1..).zip(asked) {
        say(number, channel, kind, user, &format!("<@UBOT> {QUESTION}"));
        until("it is answered", || replies(&scene).len() == number);
        let reply = replies(&scene).pop().unwrap();
        assert_eq!((reply.contains("numbat"), reply.contains("no answer")), (is_told, !is_told), "{reply}");
    }
    say(4, "D1", "im", "U1", QUESTION);
    until("the limit is met", || server.log().contains("answers_per_hour"));
    assert_eq!(replies(&scene).len(), 3);
}
