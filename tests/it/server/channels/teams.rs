use serde_json::json;

use super::{Proof, SECRET_REFERENCE, Sender, deliver, hook, sent_on, tokens};

pub const BOT: Sender = Sender {
    name: "tenant",
    channel: "teams",
    settings: |scene| {
        let url = &scene.services.url;
        format!(
            "tenant_id = 'our-tenant'\napp_id = 'our-app'\nclient_secret = {SECRET_REFERENCE}\n\
             cloud = {{ login_url = '{url}', graph_url = '{url}', bot_keys_url = '{url}/keys', \
             service_urls = ['{url}'], file_urls = ['{url}'] }}"
        )
    },
    send: |scene, caller, number, text, proof| {
        let mut activity = json!({
            "type": "message", "id": number.to_string(), "timestamp": sent_on(), "text": text,
            "channelId": "msteams", "serviceUrl": scene.services.url,
            "from": {"id": "29:ada", "aadObjectId": "ada", "name": "Ada"},
            "recipient": {"id": "28:our-app"},
            "conversation": {"id": "19:ops@thread.v2", "conversationType": "groupChat", "tenantId": "our-tenant"},
        });
        let mention = json!({"type": "mention", "text": "<at>Annals</at>", "mentioned": {"id": "28:our-app"}});
        activity["entities"] = Vec::from_iter(text.starts_with("<at>").then_some(mention)).into();
        let claims = json!({"iss": "https://api.botframework.com", "aud": "our-app", "serviceurl": scene.services.url});
        deliver(hook(caller, "tenant", activity.to_string()), proof, "authorization", tokens::bearer(claims, proof))
    },
    flaws: &[Proof::Wrong, Proof::Stale, Proof::Missing],
};
