//! A forward in a chat is kept, and follows the message that it shows into being forgotten.

use serde_json::{Value, json};

use crate::{
    masks::{SECRET, act},
    scanner::scan_sealed,
    support::Annals,
};

struct Service {
    /// The files of an export that holds one message.
    export: fn(Value) -> Vec<(&'static str, Value)>,
    original: fn() -> Value,
    /// With a comment, "kumquat".
    forward: fn() -> Value,
}

const SLACK: Service = Service {
    export: |message| {
        let day = if message["user"] == "U1" { "board/2023-11-14.json" } else { "general/2023-11-14.json" };
        let channels = json!([{"id": "C1", "name": "general"}, {"id": "C9", "name": "board"}]);
        vec![(day, json!([message])), ("channels.json", channels), ("users.json", json!([]))]
    },
    original: || json!({"type": "message", "user": "U1", "ts": "1700000001.000100", "text": SECRET}),
    forward: || share("C9"),
};

const TEAMS: Service = Service {
    export: |message| vec![("graph.json", json!({"value": [message]}))],
    original: || teams("1", "19:board@thread.v2", SECRET),
    forward: || {
        let mut message = teams("2", "19:ops@thread.v2", "kumquat<attachment id=\"1\"></attachment>");
        let copy = json!({"originalMessageId": "1", "originalConversationId": "19:board@thread.v2", "originalMessageSender": {"user": {"id": "1"}}, "originalMessageContent": SECRET});
        message["attachments"] =
            json!([{"id": "1", "contentType": "forwardedMessageReference", "content": copy.to_string()}]);
        message
    },
};

/// The forwards of the last two do not name the message that they show by its key.
const SERVICES: [Service; 4] = [
    SLACK,
    TEAMS,
    Service { forward: || share("C7"), ..SLACK },
    Service {
        original: || {
            let mut reply = (TEAMS.original)();
            reply["replyToId"] = "9".into();
            reply
        },
        ..TEAMS
    },
];

fn share(channel: &str) -> Value {
    let copy = json!({"is_share": true, "channel_id": channel, "ts": "1700000001.000100", "author_id": "U1", "author_name": "Bo", "text": SECRET});
    json!({"type": "message", "user": "U2", "ts": "1700000002.000100", "text": "kumquat", "attachments": [copy]})
}

fn teams(id: &str, chat: &str, html: &str) -> Value {
    json!({
        "id": id, "createdDateTime": format!("2025-03-14T21:05:0{id}Z"), "messageType": "message", "chatId": chat,
        "from": {"user": {"id": id, "displayName": format!("User {id}")}}, "body": {"contentType": "html", "content": html},
    })
}

fn import(annals: &Annals, service: &Service, folder: &str, message: Value) {
    for (name, contents) in (service.export)(message) {
        annals.file(&format!("{folder}/{name}"), contents.to_string());
    }
    annals.one(&["import", &annals.path(folder)]);
}

fn finds(annals: &Annals) -> [usize; 2] {
    ["inspector", "kumquat"].map(|word| annals.all(&["search", word, "--words-only"]).len())
}

fn with_original(service: &Service) -> (Annals, String) {
    let annals = Annals::new();
    import(&annals, service, "first", (service.original)());
    let id = crate::support::text(&annals.all(&["list"])[0]["id"]);
    (annals, id)
}

#[test]
fn a_forward_is_found_when_the_archive_has_no_other_copy() {
    for service in &SERVICES {
        let annals = Annals::new();
        import(&annals, service, "only", (service.forward)());
        assert_eq!(finds(&annals), [1, 1]);
    }
}

#[test]
fn a_forward_is_masked_whether_it_came_before_its_source_was_forgotten_or_after() {
    for (service, is_late) in SERVICES.iter().flat_map(|service| [(service, false), (service, true)]) {
        let (annals, source) = with_original(service);
        let forward = || import(&annals, service, "second", (service.forward)());
        (!is_late).then(forward);
        act(&annals, &["forget", &source]);
        is_late.then(forward);
        assert_eq!(finds(&annals), [0, 1], "{is_late}");
        act(&annals, &["restore", &source]);
        assert_eq!(annals.all(&["list", "--matching", "inspector"]).len(), 2);
        annals.assert_sound();
    }
}

#[test]
fn a_share_that_was_stored_as_a_link_does_not_bring_purged_words_back_when_it_is_read_again() {
    let slack = &SLACK;
    let (annals, source) = with_original(slack);
    let mut bare = (slack.forward)();
    bare["attachments"].take();
    import(&annals, slack, "second", bare);
    act(&annals, &["purge", &source]);
    import(&annals, slack, "third", (slack.forward)());
    assert_eq!(finds(&annals), [0, 1]);
    assert!(!json!(annals.all(&["list"])).to_string().contains("inspector"));
}

#[test]
fn a_forward_is_destroyed_with_its_source_whenever_it_comes_and_stays_so() {
    for (service, is_late) in SERVICES.iter().flat_map(|service| [(service, false), (service, true)]) {
        let (annals, source) = with_original(service);
        (!is_late).then(|| import(&annals, service, "second", (service.forward)()));
        act(&annals, &["purge", &source, "--with-copies"]);
        for folder in ["third", "fourth"] {
            import(&annals, service, folder, (service.forward)());
            assert_eq!((finds(&annals), scan_sealed(&annals, "inspector").len()), ([0, 1], 0), "{is_late}");
        }
        annals.assert_sound();
    }
}

#[test]
fn a_hold_keeps_a_late_forward_whole_until_it_ends() {
    let (annals, source) = with_original(&SLACK);
    act(&annals, &["purge", &source, "--with-copies"]);
    act(&annals, &["hold", "add", "case", "--conversation", "general"]);
    import(&annals, &SLACK, "second", (SLACK.forward)());
    assert!(finds(&annals) == [0, 1] && !scan_sealed(&annals, "inspector").is_empty());
    act(&annals, &["hold", "release", "case"]);
    assert_eq!((finds(&annals), scan_sealed(&annals, "inspector").len()), ([0, 1], 0));
}

#[test]
fn a_late_forward_stays_if_copies_were_kept_or_it_shows_another_s_message_of_the_same_instant() {
    for (author, flag) in [("U1", Some("--keep-copies")), ("U3", None)] {
        let (annals, source) = with_original(&SLACK);
        act(&annals, &[&["purge", &source][..], flag.as_slice()].concat());
        let mut forward = share("C7");
        forward["attachments"][0]["author_id"] = author.into();
        import(&annals, &SLACK, "second", forward);
        assert_eq!(finds(&annals), [1, 1], "{author}");
    }
}

#[test]
fn a_late_forward_loses_its_source_s_file_and_never_its_sender_s() {
    for has_own in [false, true] {
        let (annals, source) = with_original(&SLACK);
        act(&annals, &["purge", &source, "--with-copies"]);
        let mut forward = (SLACK.forward)();
        let holder = if has_own { &mut forward } else { &mut forward["attachments"][0] };
        holder["files"] = json!([{"id": "F1", "name": "pay.txt", "mimetype": "text/plain"}]);
        annals.file("second/__uploads/F1/pay.txt", "Wombat payroll");
        import(&annals, &SLACK, "second", forward);
        assert_eq!((finds(&annals), !scan_sealed(&annals, "Wombat").is_empty()), ([0, 1], has_own));
    }
}

#[test]
fn a_file_that_an_edit_adds_to_a_cut_forward_is_stored() {
    let (annals, source) = with_original(&SLACK);
    act(&annals, &["purge", &source, "--with-copies"]);
    let mut forward = (SLACK.forward)();
    forward["attachments"][0]["files"] = json!([{"id": "F0", "name": "theirs.txt"}]);
    import(&annals, &SLACK, "second", forward.clone());
    forward["files"] = json!([{"id": "F1", "name": "pay.txt", "mimetype": "text/plain"}]);
    forward["edited"] = json!({"ts": "1700000009.000000"});
    // Its words come first, as from a live source.
    import(&annals, &SLACK, "third", forward.clone());
    annals.file("fourth/__uploads/F1/pay.txt", "Wombat payroll");
    import(&annals, &SLACK, "fourth", forward);
    assert_eq!(["inspector", "Wombat"].map(|word| scan_sealed(&annals, word).is_empty()), [true, false]);
}

#[test]
fn a_forward_of_a_few_words_or_of_a_file_goes_with_its_source() {
    let slack = &SLACK;
    // With many messages the index proposes the copies, and with few they are all read.
    for others in [0, 600] {
        let annals = Annals::new();
        let filler = Vec::from_iter((0..others).map(|n| json!({"id": n.to_string(), "conversation": "ops", "author": "Di", "sent_at": "2023-01-01T00:00:00Z", "text": "fine"})));
        (others > 0).then(|| annals.one(&["import", &annals.lines("filler.jsonl", &filler)]));
        let (mut original, mut forward) = ((slack.original)(), (slack.forward)());
        for message in [&mut original, &mut forward["attachments"][0]] {
            message["text"] = "password is hunter2".into();
            message["files"] = json!([{"id": "F1", "name": "pay.txt", "mimetype": "text/plain"}]);
        }
        for (folder, message) in [("first", original), ("second", forward)] {
            annals.file(&format!("{folder}/__uploads/F1/pay.txt"), "Wombat payroll");
            import(&annals, slack, folder, message);
        }
        assert_eq!(annals.one(&["count", "--where", "hunter2 wombat"])["messages"], 2);
        act(&annals, &["purge", &annals.id("1700000001.000100"), "--with-copies"]);
        assert_eq!(["hunter2", "Wombat"].map(|word| scan_sealed(&annals, word).len()), [0, 0]);
        assert_eq!(finds(&annals)[1], 1);
    }
}
