//! Teams, against a double of Microsoft's services.

mod bot;
mod double;
mod graph;

use double::{CHANNEL, Microsoft, SECRET};
use serde_json::{Value, json};

use crate::support::Bench;

async fn start() -> (Microsoft, Bench) {
    (Microsoft::start().await, Bench::new(&[("secret", SECRET)]))
}

fn settings(microsoft: &Microsoft, more: &str) -> String {
    let url = microsoft.url();
    let files = if more.contains("file_urls") { "" } else { "cloud.file_urls = []" };
    format!(
        "channel = 'teams'\ntenant_id = 'tenant'\napp_id = 'app'\nclient_secret.file = 'secret'\npace_milliseconds = 0\n\
         cloud.login_url = '{url}'\ncloud.graph_url = '{url}/v1.0'\ncloud.bot_keys_url = '{url}/keys'\n\
         cloud.service_urls = ['{url}/service/']\n{files}\n{more}"
    )
}

/// A `chatMessage`, sent so many days into 2026.
fn post(id: u64, day: u8, html: &str) -> Value {
    json!({
        "id": id.to_string(),
        "messageType": "message",
        "createdDateTime": format!("2026-01-{day:02}T10:00:00.123Z"),
        "from": {"user": {"id": "ada", "displayName": "Ada Park"}},
        "body": {"contentType": "html", "content": html},
    })
}

fn key(path: &str) -> String {
    format!("{CHANNEL}/{path}")
}

#[test]
fn the_manifest_asks_for_every_message_where_the_bot_is_installed() {
    let manifest: Value = serde_json::from_str(include_str!("../../../../../config/teams-manifest.json")).unwrap();
    assert_eq!(manifest["bots"][0]["botId"], manifest["webApplicationInfo"]["id"]);
    let asked = manifest["authorization"]["permissions"]["resourceSpecific"].as_array().unwrap();
    for name in ["ChannelMessage.Read.Group", "ChatMessage.Read.Chat"] {
        assert!(asked.contains(&json!({"name": name, "type": "Application"})));
    }
}
