//! Did this service sign this token, for us, and is it still good?

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{http::HeaderMap, response::Response};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::Url;

use crate::{Context, Error, Http, Result, webhook};

const SKEW_SECONDS: u64 = 300;
/// So that a key that was withdrawn stops working.
const KEPT_FOR: Duration = Duration::from_secs(6 * 3600);
/// Anyone can send an unknown key id, and must not make us call the service each time.
const FETCHED_AT_MOST_EVERY: Duration = Duration::from_secs(60);
const RETRIED_AFTER: Duration = Duration::from_secs(5);
const FETCH_TIMEOUT: Duration = Duration::from_secs(8);

/// The public keys that a service publishes at one URL.
pub struct Keys {
    http: Http,
    url: Url,
    known: RwLock<(HashMap<String, Arc<Key>>, Instant)>,
    /// When the service may next be asked, and whether it answered last time.
    fetch: Mutex<(Instant, bool)>,
}

struct Key {
    public: DecodingKey,
    endorsements: Vec<String>,
}

pub struct Verified {
    pub claims: Value,
    /// The Bot Framework channels that the key may speak for. Empty for any.
    pub endorsements: Vec<String>,
}

pub enum Denied {
    Refused(&'static str),
    /// The keys could not be had, so the sender should try again.
    Undecided(Error),
}

impl Denied {
    pub(crate) fn answer(self, context: &Context) -> Response {
        match self {
            Self::Refused(cause) => webhook::refuse(context, cause),
            Self::Undecided(error) => webhook::acknowledge(context, Err(error)),
        }
    }
}

pub(crate) fn bearer(headers: &HeaderMap) -> Result<&str, Denied> {
    let parts = webhook::header(headers, "authorization").split_once(' ');
    let parts = parts.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    parts.map(|(_, token)| token.trim()).ok_or(Denied::Refused("the token is missing"))
}

/// What a token says of itself, which proves nothing. Null if it is no JWT.
pub(crate) fn unverified_claims(token: &str) -> Value {
    let claims = token.split('.').nth(1).and_then(|claims| URL_SAFE_NO_PAD.decode(claims).ok());
    claims.and_then(|claims| serde_json::from_slice(&claims).ok()).unwrap_or_default()
}

impl Keys {
    pub(crate) fn new(context: &Context, url: &Url) -> Result<Self> {
        Ok(Self::fetched_by(Http::new(context, [url])?, url))
    }

    pub fn fetched_by(http: Http, url: &Url) -> Self {
        let now = Instant::now();
        Self { http, url: url.clone(), known: RwLock::new((HashMap::new(), now)), fetch: Mutex::new((now, true)) }
    }

    pub async fn verify(&self, token: &str, issuers: &[&str], audiences: &[&str]) -> Result<Verified, Denied> {
        const WRONG: Denied = Denied::Refused("the token is wrong or stale");
        let id = jsonwebtoken::decode_header(token).ok().and_then(|header| header.kid).ok_or(WRONG)?;
        let key = self.key(&id).await.map_err(Denied::Undecided)?.ok_or(WRONG)?;
        let mut rules = Validation::new(Algorithm::RS256);
        (rules.leeway, rules.validate_nbf) = (SKEW_SECONDS, true);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_issuer(issuers);
        rules.set_audience(audiences);
        let refused = |error: jsonwebtoken::errors::Error| match error.kind() {
            ErrorKind::InvalidIssuer => Denied::Refused("the token is from another issuer"),
            ErrorKind::InvalidAudience => Denied::Refused("the token is for another audience"),
            ErrorKind::MissingRequiredClaim(name) if name == "aud" => Denied::Refused("the token names no audience"),
            _ => WRONG,
        };
        let claims = jsonwebtoken::decode(token, &key.public, &rules).map_err(refused)?.claims;
        Ok(Verified { claims, endorsements: key.endorsements.clone() })
    }

    pub async fn check(&self) -> Result<String> {
        Ok(format!("{} published", self.published().await?.len()))
    }

    async fn key(&self, id: &str) -> Result<Option<Arc<Key>>> {
        let held = || self.known.read().0.get(id).cloned();
        if let Some(key) = held().filter(|_| self.known.read().1.elapsed() < KEPT_FOR) {
            return Ok(Some(key));
        }
        let mut fetch = self.fetch.lock().await;
        if Instant::now() >= fetch.0 {
            let published = tokio::time::timeout(FETCH_TIMEOUT, self.published()).await;
            *fetch = (Instant::now() + RETRIED_AFTER, false);
            if let Ok(Ok(keys)) = published {
                *self.known.write() = (keys, Instant::now());
                *fetch = (Instant::now() + FETCHED_AT_MOST_EVERY, true);
            }
        }
        match held() {
            None if !fetch.1 => {
                let host = self.url.host_str().unwrap_or_default();
                Err(Error::unavailable(format!("cannot fetch the signing keys from {host}")))
            }
            key => Ok(key),
        }
    }

    /// From a JWK set, or from Google's map of ids to PEM certificates.
    async fn published(&self) -> Result<HashMap<String, Arc<Key>>> {
        let published: Value = self.http.json(self.http.get(&self.url)?).await?;
        let jwk = |key: &Value| {
            let public = DecodingKey::from_rsa_components(key["n"].as_str()?, key["e"].as_str()?).ok()?;
            let endorsements = serde_json::from_value(key["endorsements"].clone()).unwrap_or_default();
            Some((key["kid"].as_str()?.to_owned(), Arc::new(Key { public, endorsements })))
        };
        let certificate = |(id, pem): (&String, &Value)| {
            let public = DecodingKey::from_rsa_pem(pem.as_str()?.as_bytes()).ok()?;
            Some((id.clone(), Arc::new(Key { public, endorsements: Vec::new() })))
        };
        let keys: HashMap<_, _> = match published["keys"].as_array() {
            Some(keys) => keys.iter().filter_map(jwk).collect(),
            None => published.as_object().into_iter().flatten().filter_map(certificate).collect(),
        };
        if keys.is_empty() { Err(Error::unavailable("the service publishes no RSA key")) } else { Ok(keys) }
    }
}
