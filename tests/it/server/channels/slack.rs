use serde_json::{Value, json};

use super::{Caller, Proof, SECRET_REFERENCE, Sender, deliver, hmac_hex, hook, now, sent_at};

pub const EVENTS: Sender = Sender {
    name: "office",
    channel: "slack",
    settings: |scene| {
        let url = &scene.services.url;
        format!(
            "bot_token = {SECRET_REFERENCE}\nsigning_secret = {SECRET_REFERENCE}\n\
             api_url = '{url}'\nfile_urls = ['{url}']\nsocket_urls = []"
        )
    },
    send: |_, caller, number, text, proof| {
        let ts = format!("{}.{number:06}", sent_at());
        send(caller, json!({"type": "message", "channel": "C1", "user": "U1", "ts": ts, "text": text}), proof)
    },
    flaws: &[Proof::Wrong, Proof::Stale, Proof::Missing],
};

pub fn send(caller: &Caller, event: Value, proof: Proof) -> Option<bool> {
    // By these a source knows its bot before `auth.test` has answered.
    let installs = json!([{"team_id": "T1", "user_id": "UBOT", "is_bot": true}]);
    let body = json!({"type": "event_callback", "team_id": "T1", "authorizations": installs, "event": event});
    let body = body.to_string();
    let time = now() - if proof == Proof::Stale { 3600 } else { 0 };
    let signature = format!("v0={}", hmac_hex(proof, &format!("v0:{time}:{body}")));
    deliver(
        hook(caller, "office", body).header("x-slack-request-timestamp", time),
        proof,
        "x-slack-signature",
        signature,
    )
}
