//! How is a Teams source set up?

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{SecretRef, Setup, http::known_url};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub tenant_id: String,
    pub app_id: String,
    pub client_secret: SecretRef,
    /// The group ids of the teams to read through Graph, or `"all"`.
    #[serde(default)]
    pub teams: Vec<String>,
    /// The ids of the chats to read through Graph, or `"all"`.
    #[serde(default)]
    pub chats: Vec<String>,
    /// Where Microsoft reaches this source's webhooks. Without it, Graph is read once a day.
    pub webhook_url: Option<Url>,
    /// Off by default, since an author can share a link to a file that they may not open themselves.
    #[serde(default)]
    pub fetch_shared_files: bool,
    /// `botframework.com` for a multi-tenant bot.
    pub bot_tenant: Option<String>,
    /// Between two requests about one conversation.
    #[serde(default = "pace_milliseconds")]
    pub pace_milliseconds: u64,
    #[serde(default)]
    pub cloud: Cloud,
}

fn pace_milliseconds() -> u64 {
    1000
}

/// Government clouds have other hosts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cloud {
    pub login_url: Url,
    pub graph_url: Url,
    pub bot_keys_url: Url,
    /// Also names the scope of the bot's own token.
    pub bot_issuer: String,
    /// The hosts that replies may go to. The first serves a message that the bot did not receive itself.
    pub service_urls: Vec<Url>,
    /// The hosts that files may be fetched from. They are sent no token.
    pub file_urls: Vec<Url>,
}

impl Default for Cloud {
    fn default() -> Self {
        Self {
            login_url: known_url("https://login.microsoftonline.com"),
            graph_url: known_url("https://graph.microsoft.com/v1.0"),
            bot_keys_url: known_url("https://login.botframework.com/v1/.well-known/keys"),
            bot_issuer: "https://api.botframework.com".into(),
            service_urls: vec![known_url("https://smba.trafficmanager.net/teams/")],
            file_urls: vec![known_url("https://*.sharepoint.com")],
        }
    }
}

pub(super) fn is_all(ids: &[String]) -> bool {
    ids.iter().any(|id| id == "all")
}

pub fn setup(name: &str, webhook_url: &str) -> Setup {
    let settings = format!(
        r#"channel = "teams"
# Both ids are on the app registration's Overview page.
tenant_id = "TENANT_ID"
app_id = "APP_ID"
client_secret = {{ file = "keys/sources/{name}-client-secret" }}
webhook_url = "{webhook_url}"
# What to read through Graph, history included: "all", or ids. With neither, only what the bot hears is captured.
teams = ["all"]
chats = []
"#
    );
    let steps = vec![
        "Register a single-tenant app in Microsoft Entra, and copy its id and its tenant's into the settings.".into(),
        format!("Create a client secret for it, and save the value as keys/sources/{name}-client-secret."),
        "Grant it these Graph application permissions, with admin consent: ChannelMessage.Read.All, \
         Team.ReadBasic.All, Channel.ReadBasic.All, TeamMember.Read.All and ChannelMember.Read.All. For chats, add \
         Chat.Read.All and User.Read.All."
            .into(),
        format!(
            "For a bot that answers, create an Azure Bot with that app id, give it the messaging endpoint \
             {webhook_url}, and add the Teams channel. The URL needs trusted HTTPS."
        ),
        "Put the app id into config/teams-manifest.json, zip it as manifest.json with two icons, and upload it in the \
         Teams admin center."
            .into(),
        format!("Start `annals serve`, and run `annals source check {name}`."),
    ];
    Setup { settings, steps }
}
