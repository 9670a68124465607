//! Which model is called, where, and within what limits?
//!
//! `Key` is however the caller refers to a secret. The secret itself is handed over only to connect.

use std::num::NonZeroU32;

use reqwest::Url;
use serde::Deserialize;

use crate::Usage;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings<Key> {
    #[serde(default)]
    pub api: Api,
    pub url: BaseUrl,
    pub name: String,
    pub key: Option<Key>,
    #[serde(default)]
    pub structure: Structure,
    /// Not sent unless set, since some models refuse it.
    pub temperature: Option<f64>,
    /// For each attempt, from connecting to the reply's last byte.
    #[serde(default = "positive::<120>")]
    pub timeout_seconds: NonZeroU32,
    #[serde(default = "retries")]
    pub retries: u8,
    #[serde(default = "positive::<8000>")]
    pub input_tokens_max: NonZeroU32,
    #[serde(default = "positive::<2000>")]
    pub output_tokens_max: NonZeroU32,
    /// For one run of writing pages.
    #[serde(default = "positive::<500_000>")]
    pub run_tokens_max: NonZeroU32,
    /// For one question.
    #[serde(default = "positive::<40_000>")]
    pub question_tokens_max: NonZeroU32,
    pub price: Option<Price>,
    /// What the model writes for a page waits for approval.
    #[serde(default)]
    pub review: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EmbeddingSettings<Key> {
    pub url: BaseUrl,
    pub name: String,
    pub key: Option<Key>,
    #[serde(default = "positive::<60>")]
    pub timeout_seconds: NonZeroU32,
    #[serde(default = "retries")]
    pub retries: u8,
    #[serde(default = "positive::<64>")]
    pub batch_texts_max: NonZeroU32,
    /// A longer text is cut.
    #[serde(default = "positive::<1500>")]
    pub text_bytes_max: NonZeroU32,
}

fn positive<const NUMBER: u32>() -> NonZeroU32 {
    const { NonZeroU32::new(NUMBER).expect("not zero") }
}

fn retries() -> u8 {
    2
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    #[default]
    OpenAi,
    Anthropic,
}

/// How the form of the reply is asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Structure {
    /// The endpoint enforces a JSON schema.
    #[default]
    Schema,
    /// The schema is only stated in the prompt, for endpoints that refuse the other way.
    Prompt,
}

/// For a million tokens, in any currency.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}

impl Price {
    pub fn of(&self, usage: Usage) -> f64 {
        (usage.input_tokens as f64 * self.input + usage.output_tokens as f64 * self.output) / 1e6
    }
}

/// An address that holds no secret, and so may be shown.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("expected an http or https address, such as \"http://127.0.0.1:8080/v1\"")?;
        if !url.username().is_empty() || url.password().is_some() || url.query().is_some() || url.fragment().is_some() {
            return Err("the address may have no user, password or query; give a key by reference in `key`");
        }
        Ok(Self(url))
    }
}

impl BaseUrl {
    /// An address with no path is taken to mean its `/v1`.
    pub(crate) fn join(&self, route: &str) -> Url {
        let (mut url, base) = (self.0.clone(), self.0.path().trim_end_matches('/'));
        url.set_path(&format!("{}/{route}", if base.is_empty() { "/v1" } else { base }));
        url
    }
}
