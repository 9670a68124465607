//! How is the identity provider asked who someone is? By OpenID Connect.
//!
//! A browser goes there and comes back with a code, which we exchange for an ID token. A program brings an access
//! token that it got there itself. Either way this module checks the signature, the issuer, the audience and the
//! time, and `annals-access` says whom the claims describe. The provider is first called when someone signs in, so a
//! server starts without it.

use std::{path::Path, time::Duration};

use annals_access::Login;
use annals_live::{
    CancellationToken, Http, Secret,
    jwt::{Denied, Keys},
};
use annals_ops::{Code, Failure, Result, settings::SignInSettings, unguessable};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::OnceCell;

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
pub const CALLBACK_PATH: &str = "/console/sign-in/callback";
const PATIENCE: Duration = Duration::from_secs(10);
/// Between the provider's clock and ours.
const SKEW_SECONDS: i64 = 30;

pub struct Provider {
    settings: SignInSettings,
    claims: annals_access::Provider,
    secret: Option<Secret>,
    /// This server's, as people reach it.
    pub base_url: String,
    endpoints: OnceCell<Endpoints>,
}

struct Endpoints {
    http: Http,
    authorization: Url,
    token: Url,
    userinfo: Option<Url>,
    keys: Keys,
    /// Otherwise the client's secret goes in the Authorization header.
    takes_secret_in_form: bool,
}

/// One sign-in under way. The browser keeps it, so that any node can finish what another began.
#[derive(Serialize, Deserialize)]
pub struct Attempt {
    pub state: String,
    nonce: String,
    verifier: String,
}

fn refused(cause: &str) -> Failure {
    Failure::new(
        Code::Unauthenticated,
        cause,
        "sign in again; if it goes on, an admin should check [sign_in] in annals.toml",
    )
}

fn unreachable(cause: impl std::fmt::Display) -> Failure {
    tracing::warn!(cause = %cause, "the identity provider cannot be used");
    Failure::new(Code::Unavailable, format!("the identity provider cannot be used: {cause}"), "try again shortly")
}

async fn in_time<T>(call: impl Future<Output = annals_live::Result<T>>) -> Result<T> {
    tokio::time::timeout(PATIENCE, call).await.map_err(|_| unreachable("it took over 10 s"))?.map_err(unreachable)
}

impl Provider {
    /// A relative path to the secret starts at `folder`.
    pub fn new(settings: SignInSettings, folder: &Path, base_url: String) -> Result<Self> {
        let secret = settings.client_secret.as_ref().map(|secret| secret.read(folder)).transpose();
        let secret = secret
            .map_err(|error| Failure::new(Code::Settings, error.to_string(), "check client_secret under [sign_in]"))?;
        Ok(Self { claims: settings.provider(), settings, secret, base_url, endpoints: OnceCell::new() })
    }

    /// Where to send the browser. With `asks_anew`, a session at the provider does not sign them in unasked.
    pub async fn begin(&self, asks_anew: bool) -> Result<(Url, Attempt)> {
        let attempt = Attempt { state: unguessable(), nonce: unguessable(), verifier: unguessable() };
        let scopes = ["openid", "profile", "email"].into_iter().chain(self.settings.scopes.iter().map(String::as_str));
        let prompt = if self.claims.is_google() { "select_account" } else { "login" };
        let mut url = self.endpoints().await?.authorization.clone();
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &self.settings.client_id)
            .append_pair("redirect_uri", &self.callback())
            .append_pair("scope", &Vec::from_iter(scopes).join(" "))
            .append_pair("state", &attempt.state)
            .append_pair("nonce", &attempt.nonce)
            .append_pair("code_challenge", &BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&attempt.verifier)))
            .append_pair("code_challenge_method", "S256")
            .extend_pairs(asks_anew.then_some(("prompt", prompt)));
        Ok((url, attempt))
    }

    /// The caller has checked that the browser came back with the attempt's state.
    pub async fn finish(&self, attempt: &Attempt, code: &str) -> Result<Login> {
        let (endpoints, client) = (self.endpoints().await?, self.settings.client_id.as_str());
        let tokens = self.exchange(endpoints, attempt, code).await?;
        let mut claims = self.verify(tokens["id_token"].as_str().unwrap_or_default(), &[client]).await?;
        if claims["nonce"] != attempt.nonce.as_str() {
            return Err(refused("the token is from another sign-in: its nonce differs"));
        } else if claims["azp"].as_str().is_some_and(|party| party != client) {
            return Err(refused("the token was given to another application"));
        }
        // Okta leaves these out of the token. Entra says them nowhere.
        if let Some((url, access)) = endpoints.userinfo.as_ref().zip(tokens["access_token"].as_str())
            && claims["email_verified"].is_null()
            && claims["tid"].is_null()
        {
            let more: Value =
                in_time(async { endpoints.http.json(endpoints.http.get(url)?.bearer_auth(access)).await }).await?;
            for name in ["email", "email_verified", "groups"] {
                if more["sub"] == claims["sub"] && (name != "groups" || claims[name].is_null()) {
                    claims[name] = more[name].clone();
                }
            }
        }
        Ok(self.claims.read(&claims, true)?)
    }

    /// `None` if the token is good, but not for reading through us.
    pub async fn bearer(&self, token: &str) -> Result<Option<Login>> {
        let ours = [self.base_url.clone(), format!("{}/", self.base_url), format!("{}/mcp", self.base_url)];
        let audiences = if self.settings.audiences.is_empty() { &ours[..] } else { &self.settings.audiences };
        let claims = self.verify(token, &Vec::from_iter(audiences.iter().map(String::as_str))).await?;
        let lists = [&claims["scp"], &claims["scope"]].into_iter();
        let texts = lists.flat_map(|list| list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice));
        let mut scopes = texts.filter_map(Value::as_str).flat_map(str::split_whitespace);
        // Entra is asked for a scope by its whole URI, and names it by the last segment.
        let is_ours = |scope: &str| {
            self.settings.api_scope.as_ref().is_none_or(|ours| ours == scope || ours.rsplit('/').next() == Some(scope))
        };
        let has_scope = scopes.any(is_ours);
        Ok(Some(self.claims.read(&claims, false)?).filter(|login| has_scope || login.has_role))
    }

    /// As RFC 9728 has it, for `/mcp` or, with an empty `resource`, for the whole server.
    pub fn metadata(&self, resource: &str) -> Value {
        let mut metadata = json!({
            "resource": format!("{}{resource}", self.base_url),
            "resource_name": "Annals",
            "authorization_servers": [self.settings.issuer],
            "bearer_methods_supported": ["header"],
        });
        self.settings.api_scope.iter().for_each(|scope| metadata["scopes_supported"] = json!([scope]));
        metadata
    }

    /// For WWW-Authenticate: where a client learns how to get a token.
    pub fn challenge(&self, resource: &str) -> String {
        let scope = self.settings.api_scope.as_ref().map(|scope| format!(r#", scope="{scope}""#)).unwrap_or_default();
        format!(r#"Bearer resource_metadata="{}{METADATA_PATH}{resource}"{scope}"#, self.base_url)
    }

    fn callback(&self) -> String {
        format!("{}{CALLBACK_PATH}", self.base_url)
    }

    async fn exchange(&self, endpoints: &Endpoints, attempt: &Attempt, code: &str) -> Result<Value> {
        let (callback, client) = (self.callback(), self.settings.client_id.as_str());
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", &callback),
            ("code_verifier", &attempt.verifier),
            ("client_id", client),
        ];
        let mut request = endpoints.http.post(&endpoints.token).map_err(unreachable)?;
        let encoded = |text: &str| String::from_iter(form_urlencoded::byte_serialize(text.as_bytes()));
        match &self.secret {
            Some(secret) if endpoints.takes_secret_in_form => form.push(("client_secret", secret.expose())),
            Some(secret) => request = request.basic_auth(encoded(client), Some(encoded(secret.expose()))),
            None => {}
        }
        let tokens: Value =
            in_time(async { Http::parse(&Http::body(endpoints.http.send(request.form(&form)).await?).await?) }).await?;
        match tokens["error"].as_str() {
            Some(error) => Err(refused(&format!("the identity provider refused the sign-in: {error:.40}"))),
            None => Ok(tokens),
        }
    }

    async fn verify(&self, token: &str, audiences: &[&str]) -> Result<Value> {
        let claims = match self.endpoints().await?.keys.verify(token, &self.claims.issuers(), audiences).await {
            Ok(verified) => verified.claims,
            Err(Denied::Refused(cause)) => return Err(refused(cause)),
            Err(Denied::Undecided(error)) => return Err(unreachable(error)),
        };
        // Webhooks are given five minutes' grace, which is as long as some providers' tokens last.
        let is_current =
            claims["exp"].as_f64().is_some_and(|end| end > (jiff::Timestamp::now().as_second() - SKEW_SECONDS) as f64);
        if is_current { Ok(claims) } else { Err(refused("the token has expired")) }
    }

    async fn endpoints(&self) -> Result<&Endpoints> {
        self.endpoints.get_or_try_init(|| self.discover()).await
    }

    async fn discover(&self) -> Result<Endpoints> {
        let issuer = Url::parse(&self.settings.issuer).map_err(unreachable)?;
        let http = Http::until(CancellationToken::new(), [&issuer]).map_err(unreachable)?;
        let address = Http::join(&issuer, [".well-known", "openid-configuration"]);
        let document: Value = in_time(async { http.json(http.get(address)?).await }).await?;
        if document["issuer"] != self.settings.issuer.as_str() {
            return Err(unreachable(format!(
                "it calls itself {:.200}, and [sign_in] names another issuer",
                document["issuer"].to_string()
            )));
        }
        let endpoint = |name: &str| {
            let url = document[name].as_str().and_then(|url| Url::parse(url).ok()).filter(SignInSettings::is_protected);
            url.ok_or_else(|| format!("it publishes no https {name}"))
        };
        let needed = |name| endpoint(name).map_err(unreachable);
        let (token, keys, userinfo) =
            (needed("token_endpoint")?, needed("jwks_uri")?, endpoint("userinfo_endpoint").ok());
        let http =
            Http::until(CancellationToken::new(), [&token, &keys].into_iter().chain(&userinfo)).map_err(unreachable)?;
        let methods = document["token_endpoint_auth_methods_supported"].as_array();
        Ok(Endpoints {
            authorization: needed("authorization_endpoint")?,
            keys: Keys::fetched_by(http.clone(), &keys),
            takes_secret_in_form: methods.is_some_and(|all| !all.contains(&json!("client_secret_basic"))),
            http,
            token,
            userinfo,
        })
    }
}
