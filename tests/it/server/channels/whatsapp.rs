use serde_json::{Value, json};

use super::{Caller, Proof, SECRET_REFERENCE, Scene, Sender, deliver, hmac_hex, hook, sent_at, with_novelty};

pub const WEBHOOK: Sender = Sender {
    name: "helpline",
    channel: "whatsapp",
    settings: |scene| {
        let url = &scene.services.url;
        format!(
            "business_account_id = '10'\nphone_number_id = '20'\naccess_token = {SECRET_REFERENCE}\n\
             app_secret = {SECRET_REFERENCE}\nverify_token = {SECRET_REFERENCE}\napi_url = '{url}'\nmedia_urls = ['{url}']"
        )
    },
    send: |_, caller, number, text, proof| send(caller, message(number, "text", json!({ "body": text })), proof),
    send_novelty: |_, caller, number| {
        send(caller, with_novelty(message(number, "text", json!({"body": "Look"}))), Proof::Good)
    },
    // Meta signs no time.
    flaws: &[Proof::Wrong, Proof::Missing],
};

pub fn message(number: u64, kind: &str, content: Value) -> Value {
    json!({"from": "15550100002", "id": format!("wamid.{number}"), "timestamp": sent_at().to_string(), "type": kind, kind: content})
}

pub fn send(caller: &Caller, message: Value, proof: Proof) -> Option<bool> {
    let value =
        json!({"metadata": {"display_phone_number": "15550100001", "phone_number_id": "20"}, "messages": [message]});
    let entry = json!({"id": "10", "changes": [{"field": "messages", "value": value}]});
    let body = json!({"object": "whatsapp_business_account", "entry": [entry]}).to_string();
    let signature = format!("sha256={}", hmac_hex(proof, &body));
    deliver(hook(caller, "helpline", body), proof, "x-hub-signature-256", signature)
}

#[test]
fn a_number_that_passes_to_a_new_owner_does_not_make_the_two_one_person() {
    let scene = Scene::with(&[WEBHOOK]);
    let (annals, server) = (&scene.annals, scene.serve());
    let sent = [
        ("first", true, None),
        ("first", true, Some("US.1")),
        ("second", true, Some("US.2")),
        ("first", false, Some("US.1")),
        ("second", false, Some("US.2")),
        ("second", true, Some("US.2")),
    ];
    for (number, (owner, has_number, user_id)) in (1..).zip(sent) {
        let mut message = message(number, "text", json!({"body": owner}));
        message["from_user_id"] = user_id.into();
        (!has_number).then(|| message["from"].take());
        assert_eq!(send(&server.caller(""), message, Proof::Good), Some(true));
    }
    assert_eq!(annals.texts(&["list", "--person", "US.1"]), ["first"; 3]);
    assert_eq!(annals.texts(&["list", "--person", "US.2"]), ["second"; 3]);
    assert_eq!(annals.texts(&["list", "--conversation", "20/US.2"]), ["second"; 3]);
    assert_eq!(annals.all(&["conversations"]).len(), 2);

    annals.json(&["erase", "--person", "+15550100002", "--reason", "test"]).fails(2, "ambiguous");
    annals.one(&["hold", "add", "case", "--person", "+15550100002", "--reason", "test"]);
    annals.json(&["purge", "--person", "US.2", "--reason", "test"]).exits(5);
    annals.one(&["hold", "release", "case", "--reason", "test"]);
    annals.one(&["erase", "--person", "US.1", "--reason", "test"]);
    assert_eq!(annals.texts(&["list"]), ["second"; 3]);
}

#[test]
fn a_late_forward_is_masked_if_it_has_the_distinctive_words_of_a_purged_message() {
    let scene = Scene::with(&[WEBHOOK]);
    let (annals, server) = (&scene.annals, scene.serve());
    let say = |number, text: &str, is_forward: bool| {
        let mut message = message(number, "text", json!({"body": text}));
        message["timestamp"] = (sent_at() + 86_400 * i64::from(is_forward) + 7 * 60 * number as i64).to_string().into();
        message["context"] = json!({"forwarded": is_forward});
        assert_eq!(send(&server.caller(""), message, Proof::Good), Some(true));
    };
    let texts = [crate::masks::SECRET, "good night", "the wording of a later edit"];
    (1..).zip([texts[0], texts[1], "first try"]).for_each(|(number, text)| say(number, text, false));
    let edit = json!({"original_message_id": "wamid.3", "message": {"type": "text", "text": {"body": texts[2]}}});
    assert_eq!(send(&server.caller(""), message(9, "edit", edit), Proof::Good), Some(true));
    annals.one(&["purge", "--source", "helpline", "--reason", "test"]);
    (4..).zip(texts).for_each(|(number, text)| say(number, text, true));
    assert_eq!(annals.texts(&["list"]), ["[masked]", "good night", "[masked]"]);
}
