//! What does a browser keep for us? Values that we have signed, so that any node can trust them and none stores them.

use std::time::Duration;

use annals_archive::Archive;
use annals_ops::Result;
use axum::http::{HeaderMap, header::COOKIE};
use base64::{Engine as _, prelude::BASE64_URL_SAFE_NO_PAD};
use serde::{Serialize, de::DeserializeOwned};

pub struct Cookie {
    pub name: &'static str,
    pub lasts: Duration,
    pub is_secure: bool,
}

/// For `purpose` alone. The key is the archive's, and changes with its signing key.
pub fn signature(archive: &Archive, purpose: &str, text: &str) -> Result<blake3::Hash> {
    Ok(blake3::keyed_hash(&archive.session_key(&archive.reader()?)?, format!("{purpose}={text}").as_bytes()))
}

impl Cookie {
    /// Gives the Set-Cookie header. The browser can read `value`.
    pub fn signed(&self, archive: &Archive, value: &impl Serialize) -> Result<String> {
        let until = archive.now() + self.lasts.as_micros() as i64;
        let text = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!((until, value)).to_string());
        Ok(self.plain(&format!("{text}.{}", signature(archive, self.name, &text)?)))
    }

    /// Gives the Set-Cookie header.
    pub fn plain(&self, text: &str) -> String {
        let secure = if self.is_secure { "; Secure" } else { "" };
        format!("{}={text}; Path=/console; HttpOnly; SameSite=Lax{secure}", self.name)
    }

    pub fn sent<'a>(&self, headers: &'a HeaderMap) -> &'a str {
        let mut all = headers.get_all(COOKIE).iter().flat_map(|line| line.to_str().unwrap_or_default().split(';'));
        all.find_map(|cookie| cookie.trim().strip_prefix(self.name)?.strip_prefix('=')).unwrap_or_default()
    }

    /// `None` unless we signed what was sent, and it still lasts.
    pub fn open<T: DeserializeOwned>(&self, archive: &Archive, sent: &str) -> Result<Option<T>> {
        let Some((text, claimed)) = sent.split_once('.') else { return Ok(None) };
        // Hashes are compared in constant time.
        if claimed.parse().ok() != Some(signature(archive, self.name, text)?) {
            return Ok(None);
        }
        let value = BASE64_URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        Ok(value.filter(|(until, _): &(i64, T)| *until > archive.now()).map(|(_, value)| value))
    }
}
