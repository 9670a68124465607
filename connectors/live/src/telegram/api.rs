//! How is the Bot API called?
//!
//! teloxide's types make the requests. Answers stay raw, since its types drop the fields they do not know and reject
//! the updates they do not know.

use std::time::Duration;

use annals_proto::Attachment;
use serde::{Deserialize, Serialize};
use serde_json::{Value, value::RawValue};
use teloxide_core::{payloads::GetFile, requests::Payload, types::FileId};
use url::Url;

use super::Settings;
use crate::{Context, Error, Http, Result, Secret};

const RETRIES_MAX: u32 = 3;
const WAIT_SECONDS_MAX: u64 = 60;

pub(super) struct Api {
    context: Context,
    http: Http,
    base: Url,
    /// `bot` and the token, as every path begins.
    segment: Secret,
    pub bot_id: i64,
}

#[derive(Deserialize)]
struct Answer {
    result: Option<Box<RawValue>>,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Value,
}

pub(super) enum Outcome {
    Done(Box<RawValue>),
    /// The group is now the supergroup with this id.
    Migrated(i64),
}

impl Api {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        let token = context.secret(&settings.bot_token)?;
        let bot_id = token.expose().split_once(':').and_then(|(id, _)| id.parse().ok());
        Ok(Self {
            context: context.clone(),
            http: Http::new(context, [&settings.api_url])?,
            base: settings.api_url.clone(),
            segment: Secret::new(&format!("bot{}", token.expose())),
            bot_id: bot_id.ok_or_else(|| Error::Settings("a bot token is a number, a colon and a key".into()))?,
        })
    }

    pub async fn value<P: Payload + Serialize>(&self, payload: &P) -> Result<Value> {
        Http::parse(self.raw(payload).await?.get().as_bytes())
    }

    pub async fn raw<P: Payload + Serialize>(&self, payload: &P) -> Result<Box<RawValue>> {
        match self.call(payload).await? {
            Outcome::Done(result) => Ok(result),
            Outcome::Migrated(_) => Err(Error::Refused("the group has become a supergroup".into())),
        }
    }

    pub async fn call<P: Payload + Serialize>(&self, payload: &P) -> Result<Outcome> {
        let mut retries = 0;
        loop {
            // Not through `Http::send`: Telegram says how long to wait in the body.
            let url = Http::join(&self.base, [self.segment.expose(), P::NAME]);
            let response = self.http.post(url)?.json(payload).send().await?;
            let failure = (!response.status().is_success()).then(|| Http::failure(&response));
            let answer = match Http::parse::<Answer>(&Http::body(response).await?) {
                Ok(Answer { result: Some(result), .. }) => return Ok(Outcome::Done(result)),
                Ok(answer) => answer,
                Err(unreadable) => return Err(failure.unwrap_or(unreadable)),
            };
            if let Some(chat) = answer.parameters["migrate_to_chat_id"].as_i64() {
                return Ok(Outcome::Migrated(chat));
            }
            let cause = format!("Telegram refused {}: {}", P::NAME, answer.description);
            match answer.parameters["retry_after"].as_u64() {
                Some(wait) if retries < RETRIES_MAX && wait <= WAIT_SECONDS_MAX => {
                    self.context.sleep(Duration::from_secs(wait)).await?;
                    retries += 1;
                }
                Some(wait) => return Err(Error::Unavailable { cause, retry_after: Some(Duration::from_secs(wait)) }),
                None if failure.is_some_and(|it| it.is_transient()) => return Err(Error::unavailable(cause)),
                None => return Err(Error::Refused(cause)),
            }
        }
    }

    pub async fn fetch(&self, file_id: &str, attachment: &mut Attachment) -> Result<()> {
        let file = self.value(&GetFile::new(FileId(file_id.into()))).await?;
        let path = file["file_path"].as_str().ok_or_else(|| Error::Refused("Telegram gave the file no path".into()))?;
        let url = Http::join(&self.base, ["file", self.segment.expose()].into_iter().chain(path.split('/')));
        self.context.download(attachment, self.http.success(self.http.get(url)?).await?).await
    }
}
