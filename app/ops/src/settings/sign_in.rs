//! Who vouches for the people that sign in, and which of them have which role?

use std::collections::BTreeMap;

use annals_access::Provider;
use annals_live::SecretRef;
use annals_proto::Role;
use reqwest::Url;
use serde::Deserialize;

/// The `[sign_in]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignInSettings {
    /// Exactly as the provider's tokens give it.
    pub issuer: String,
    pub client_id: String,
    /// Absent for a public client.
    pub client_secret: Option<SecretRef>,
    /// The groups, app roles and addresses that have each role. Everyone else is a reader.
    #[serde(default)]
    pub roles: BTreeMap<Role, Vec<String>>,
    /// The organisation's own. With any, someone whose address is in none of them is a guest.
    #[serde(default)]
    pub domains: Vec<String>,
    /// Asked for at sign-in, besides `openid`, `profile` and `email`.
    #[serde(default)]
    pub scopes: Vec<String>,
    /// What a bearer token may be for. By default the server's URL, with or without `/mcp`.
    #[serde(default)]
    pub audiences: Vec<String>,
    /// The scope that clients of the API and MCP are told to ask for, and that their tokens must have.
    pub api_scope: Option<String>,
}

impl SignInSettings {
    pub fn provider(&self) -> Provider {
        let domains = self.domains.iter().map(|domain| domain.trim_start_matches('@').to_lowercase()).collect();
        Provider { issuer: self.issuer.clone(), roles: self.roles.clone(), domains }
    }

    /// Whether secrets may be sent to it, and keys taken from it.
    pub fn is_protected(url: &Url) -> bool {
        url.scheme() == "https" || (url.scheme() == "http" && annals_live::is_loopback(url))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let is_plain = |scope: &String| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
        let problem = if !Url::parse(&self.issuer).is_ok_and(|url| Self::is_protected(&url) && url.query().is_none()) {
            "issuer must be an https address, or an http one on this machine"
        } else if ["/common/", "/organizations/", "/consumers/"].iter().any(|any| self.issuer.contains(any)) {
            "issuer must name your own tenant, or any organisation's people could sign in"
        } else if self.client_id.trim().is_empty() {
            "client_id is empty"
        } else if self.provider().is_google() && self.domains.is_empty() {
            "needs `domains` with Google, or anyone with a Google account could sign in"
        } else if self.audiences.contains(&self.client_id) {
            "audiences cannot hold client_id, or a token from signing in would also open the API"
        } else if !self.scopes.iter().chain(&self.api_scope).all(is_plain) {
            "a scope is one word of ASCII, with no quotation mark"
        } else {
            return Ok(());
        };
        Err(format!("[sign_in] {problem}"))
    }
}
