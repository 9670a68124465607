//! How is a mail source set up?

use std::{net::SocketAddr, path::PathBuf};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{
    Certificate, Grant, SecretRef, Setup,
    google::directory_url,
    graph::{graph_url, login_url},
    oauth::google_token_url,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The mailbox that is read, and that replies come from.
    pub address: Option<String>,
    /// What to sign in as, if not `address`.
    pub user: Option<String>,
    pub password: Option<SecretRef>,
    pub oauth: Option<Grant>,
    /// PEM certificates to trust for `imap` and `smtp`, in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether new mail to `address` is passed on as a question.
    #[serde(default)]
    pub answer_questions: bool,
    pub imap: Option<Imap>,
    pub smtp: Option<Smtp>,
    pub journal: Option<Journal>,
    pub microsoft365: Option<Microsoft365>,
    pub google_workspace: Option<GoogleWorkspace>,
    #[serde(default)]
    pub mailboxes: Mailboxes,
    /// The `journal.recipients` of all the archive's sources.
    #[serde(skip)]
    pub archive_journals: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Security {
    #[default]
    Tls,
    Starttls,
    /// For a server on this machine only.
    None,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Imap {
    pub host: String,
    pub port: Option<u16>,
    #[serde(default)]
    pub security: Security,
    /// With `/` between levels, each with the folders below it. Empty for all but drafts and junk.
    #[serde(default)]
    pub folders: Vec<String>,
    /// How often the folders that IDLE does not watch are looked at.
    #[serde(default = "poll_seconds")]
    pub poll_seconds: u64,
    /// Where the journal reports in this mailbox, bounced or not, were sent, besides `journal.recipients`.
    #[serde(default)]
    pub journal_addresses: Vec<String>,
}

fn poll_seconds() -> u64 {
    60
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Smtp {
    pub host: String,
    pub port: Option<u16>,
    #[serde(default)]
    pub security: Security,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Journal {
    pub listen: SocketAddr,
    /// The only addresses that mail is taken for.
    pub recipients: Vec<String>,
    /// Addresses or CIDR ranges that may connect.
    pub allowed_networks: Vec<String>,
    /// Envelope senders: an address, `@domain`, or `<>`. Empty for any.
    #[serde(default)]
    pub allowed_senders: Vec<String>,
    /// The PEM chain and key for STARTTLS, read anew for each connection.
    pub certificate: Option<PathBuf>,
    pub private_key: Option<PathBuf>,
    #[serde(default = "require_tls")]
    pub require_tls: bool,
    #[serde(default = "mail_bytes_max")]
    pub mail_bytes_max: usize,
}

fn require_tls() -> bool {
    true
}

fn mail_bytes_max() -> usize {
    annals_import::mail::MAIL_BYTES_MAX
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Microsoft365 {
    pub tenant_id: String,
    pub app_id: String,
    pub client_secret: Option<SecretRef>,
    pub client_certificate: Option<Certificate>,
    #[serde(default = "login_url")]
    pub login_url: Url,
    #[serde(default = "graph_url")]
    pub graph_url: Url,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GoogleWorkspace {
    pub service_account_key: SecretRef,
    /// Whom the directory is read as.
    pub admin: String,
    #[serde(default = "google_token_url")]
    pub token_url: Url,
    #[serde(default = "directory_url")]
    pub directory_url: Url,
    #[serde(default = "gmail_host")]
    pub imap_host: String,
    pub imap_port: Option<u16>,
    #[serde(default)]
    pub imap_security: Security,
}

fn gmail_host() -> String {
    "imap.gmail.com".into()
}

impl GoogleWorkspace {
    pub(super) fn imap(&self) -> Imap {
        Imap {
            host: self.imap_host.clone(),
            port: self.imap_port,
            security: self.imap_security,
            folders: Vec::new(),
            poll_seconds: poll_seconds(),
            journal_addresses: Vec::new(),
        }
    }
}

/// How the mailboxes of a tenant take turns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mailboxes {
    pub at_once: usize,
    /// Between two readings of one mailbox.
    pub poll_seconds: u64,
    /// Between two listings of the directory.
    pub directory_seconds: u64,
}

impl Default for Mailboxes {
    fn default() -> Self {
        Self { at_once: 16, poll_seconds: 300, directory_seconds: 900 }
    }
}

pub fn setup(name: &str, _webhook_url: &str) -> Setup {
    let settings = format!(
        r#"channel = "email"
# One mailbox, read by IMAP. Nothing in it is changed or marked as read.
address = "archive@example.com"
password = {{ file = "keys/sources/{name}-password" }}
imap.host = "imap.example.com"
# For replies:
# smtp = {{ host = "smtp.example.com", security = "starttls" }}
# Every mailbox of Microsoft 365, in place of the one above:
# microsoft365.tenant_id = "TENANT_ID"
# microsoft365.app_id = "APP_ID"
# microsoft365.client_secret = {{ file = "keys/sources/{name}-client-secret" }}
# Or every mailbox of Google Workspace:
# google_workspace.service_account_key = {{ file = "keys/sources/{name}-key.json" }}
# google_workspace.admin = "admin@example.com"
# A whole tenant, by journaling, with or without the mailbox above:
# journal.listen = "0.0.0.0:25"
# journal.recipients = ["journal-LONG-RANDOM-TEXT@annals.example.com"]
# journal.allowed_networks = ["192.0.2.0/24"]
# journal.certificate = "keys/sources/{name}-certificate.pem"
# journal.private_key = "keys/sources/{name}-key.pem"
"#
    );
    let steps = vec![
        "For one mailbox, put its address and its IMAP server in the settings.".into(),
        format!(
            "Save its password, or an app password, as keys/sources/{name}-password. Microsoft 365 takes only OAuth: see \
             docs/connectors/email.md."
        ),
        format!(
            "For every mailbox of Microsoft 365, register an app in Entra, give it the application permissions \
             Mail.Read and User.Read.All with an admin's consent, and save a client secret as \
             keys/sources/{name}-client-secret."
        ),
        format!(
            "For every mailbox of Google Workspace, enable the Admin SDK API in a Cloud project, and save a service \
             account's key as keys/sources/{name}-key.json. In the Admin console, allow IMAP, and delegate to that \
             account https://www.googleapis.com/auth/admin.directory.user.readonly and \
             https://www.googleapis.com/auth/gmail.imap_admin."
        ),
        "For a whole tenant, fill in the journal settings, and add a journal rule (Exchange) or a routing rule (Google \
         Workspace) that sends all mail to the journal's address. Import older mail from PST or mbox files."
            .into(),
        "A journal rule needs a mailbox for undeliverable reports, which cannot be in Exchange Online. Make it this \
         source's IMAP mailbox, and the mail in its bounces is recovered."
            .into(),
        format!("Start `annals serve`, and run `annals source check {name}`."),
    ];
    Setup { settings, steps }
}
