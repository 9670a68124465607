//! Where is a credential, and how is it kept from being printed?

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use subtle::ConstantTimeEq;

use crate::{Error, Result};

/// `{ env = "NAME" }` or `{ file = "path" }`. Settings never hold the secret itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum SecretRef {
    Env(String),
    File(PathBuf),
}

impl<'de> Deserialize<'de> for SecretRef {
    /// By hand, because serde's own error would quote a secret that was pasted in.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let only = value.as_object().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        match only.map(|(key, value)| (key.as_str(), value.as_str())) {
            Some(("env", Some(name))) => Ok(Self::Env(name.into())),
            Some(("file", Some(path))) => Ok(Self::File(path.into())),
            _ => Err(D::Error::custom(r#"give a secret by reference: { env = "NAME" } or { file = "path" }"#)),
        }
    }
}

impl SecretRef {
    /// A relative path starts at `folder`. Space around the value, and a byte order mark, are dropped.
    pub fn read(&self, folder: &Path) -> Result<Secret> {
        let (place, value) = match self {
            Self::Env(name) => {
                (format!("the environment variable {name}"), std::env::var(name).map_err(|_| "it is not set".into()))
            }
            Self::File(path) => {
                let path = folder.join(path);
                (path.display().to_string(), std::fs::read(path).map_err(|error| error.to_string()).and_then(as_text))
            }
        };
        let unreadable = |cause: &str| Error::Settings(format!("cannot read a secret from {place}: {cause}"));
        match value.map_err(|cause: String| unreadable(&cause))?.trim() {
            "" => Err(unreadable("it is empty")),
            value => Ok(Secret::new(value)),
        }
    }
}

#[derive(Clone)]
pub struct Secret(Arc<str>);

impl Secret {
    pub fn new(value: &str) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Takes the same time wherever they differ, and whatever their lengths.
    pub fn matches(&self, offered: &[u8]) -> bool {
        blake3::hash(self.0.as_bytes()).as_bytes().ct_eq(blake3::hash(offered).as_bytes()).into()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Secret").finish_non_exhaustive()
    }
}

fn as_text(bytes: Vec<u8>) -> std::result::Result<String, String> {
    annals_extract::text::exactly(&bytes).map(Into::into).ok_or_else(|| "it is not UTF-8 text".into())
}
