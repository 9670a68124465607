//! How is a Google Chat source set up?

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{SecretRef, Setup, http::known_url, oauth::google_token_url};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Of the Google Cloud project that holds the Chat app.
    pub project_number: u64,
    pub service_account_key: SecretRef,
    /// This source's webhook, exactly as Google was given it. Tokens name it as their audience.
    pub webhook_url: Option<String>,
    /// The users to read as, by domain-wide delegation. Empty to read as the app.
    #[serde(default)]
    pub users: Vec<String>,
    /// Such as `spaces/AAAA`. Empty for all that can be read.
    #[serde(default)]
    pub spaces: Vec<String>,
    /// `projects/P/topics/T`, for Workspace Events. Without it, only what is said to the app is captured.
    pub topic: Option<String>,
    /// `projects/P/subscriptions/S`, to pull the topic.
    pub pull_subscription: Option<String>,
    /// The service account as which Pub/Sub pushes the topic.
    pub push_account: Option<String>,
    #[serde(default)]
    pub urls: Urls,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Urls {
    pub token: Url,
    pub chat: Url,
    pub events: Url,
    pub pubsub: Url,
    /// The keys of Chat's own service account.
    pub chat_keys: Url,
    /// The keys of Google's ID tokens.
    pub google_keys: Url,
}

impl Default for Urls {
    fn default() -> Self {
        Self {
            token: google_token_url(),
            chat: known_url("https://chat.googleapis.com/v1"),
            events: known_url("https://workspaceevents.googleapis.com/v1"),
            pubsub: known_url("https://pubsub.googleapis.com/v1"),
            chat_keys: known_url(
                "https://www.googleapis.com/service_accounts/v1/metadata/x509/chat@system.gserviceaccount.com",
            ),
            google_keys: known_url("https://www.googleapis.com/oauth2/v1/certs"),
        }
    }
}

pub fn setup(name: &str, webhook_url: &str) -> Setup {
    let settings = format!(
        r#"channel = "google_chat"
# On the Google Cloud console's front page.
project_number = 123456789012
service_account_key = {{ file = "keys/sources/{name}-key.json" }}
webhook_url = "{webhook_url}"
topic = "projects/PROJECT_ID/topics/annals"
pull_subscription = "projects/PROJECT_ID/subscriptions/annals"
# To read what these people can, and not only the spaces that the app is in:
# users = ["ada@example.com"]
"#
    );
    let steps = vec![
        "In a Google Cloud project, enable the Chat, Workspace Events and Pub/Sub APIs, and copy its number and id \
         into the settings."
            .into(),
        format!("Create a service account, and save its JSON key as keys/sources/{name}-key.json."),
        format!("Under Chat API > Configuration, name the app, let it join spaces, and enter the URL {webhook_url}."),
        "Create the Pub/Sub topic, and let chat-api-push@system.gserviceaccount.com publish to it. Give it a pull \
         subscription, with the service account as Pub/Sub Subscriber."
            .into(),
        "Have a Workspace admin approve the scopes chat.app.messages.readonly, chat.app.spaces and \
         chat.app.memberships, and add the app to each space. To read as `users`, delegate chat.messages.readonly, \
         chat.spaces.readonly and chat.memberships.readonly to the service account instead."
            .into(),
        format!("Start `annals serve`, and run `annals source check {name}`."),
    ];
    Setup { settings, steps }
}
