//! How do updates reach us: by polling, or by webhook?

use std::{sync::Arc, time::Duration};

use axum::{extract::State, http::HeaderMap, response::Response};
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::value::RawValue;
use teloxide_core::{
    payloads::{DeleteWebhook, GetUpdates, GetWebhookInfo, SetWebhook},
    types::AllowedUpdate,
};
use url::Url;

use super::Telegram;
use crate::{Error, Http, Result, Secret, Stored, webhook};

const KEPT_FOR: SignedDuration = SignedDuration::from_hours(24);
const POLL_SECONDS: u32 = 50;
const WEBHOOK_CHECKED_EVERY: Duration = Duration::from_secs(300);

/// Telegram leaves out reactions and members unless they are asked for.
const WANTED: [AllowedUpdate; 11] = [
    AllowedUpdate::Message,
    AllowedUpdate::EditedMessage,
    AllowedUpdate::ChannelPost,
    AllowedUpdate::EditedChannelPost,
    AllowedUpdate::BusinessMessage,
    AllowedUpdate::EditedBusinessMessage,
    AllowedUpdate::DeletedBusinessMessages,
    AllowedUpdate::MessageReaction,
    AllowedUpdate::MessageReactionCount,
    AllowedUpdate::MyChatMember,
    AllowedUpdate::ChatMember,
];

pub(super) const FOREIGN_WEBHOOK: &str =
    "the bot has another program's webhook, so it cannot be polled; use a bot of its own, or call deleteWebhook";

pub(super) async fn webhook(State(source): State<Arc<Telegram>>, headers: HeaderMap, body: Bytes) -> Response {
    let offered = webhook::header(&headers, "x-telegram-bot-api-secret-token");
    if !source.webhook.as_ref().is_some_and(|(_, secret)| secret.matches(offered.as_bytes())) {
        return webhook::refuse(&source.context, "the secret token is wrong or missing");
    }
    webhook::acknowledge(&source.context, source.take(&[&body]).await)
}

impl Telegram {
    /// Telegram remembers what was confirmed, so no offset is saved. A saved one could even discard updates, since
    /// their numbering starts anew after a quiet week.
    pub(super) async fn poll(&self) -> Result<()> {
        match self.registered_webhook().await? {
            Some(url) if self.is_ours(&url) => drop(self.api.raw(&DeleteWebhook::new()).await?),
            Some(_) => return Err(Error::Refused(FOREIGN_WEBHOOK.into())),
            None => {}
        }
        // The first call returns at once, to show that all is well.
        let mut request = GetUpdates { timeout: Some(0), allowed_updates: Some(WANTED.into()), ..GetUpdates::new() };
        loop {
            let answer = self.context.unless_stopped(self.api.raw(&request)).await??;
            let updates: Vec<&RawValue> = Http::parse(answer.get().as_bytes())?;
            let updates: Vec<_> = updates.iter().map(|update| update.get().as_bytes()).collect();
            request.offset = confirming(&updates, self.take(&updates).await?)?;
            request.timeout = Some(POLL_SECONDS);
            self.is_caught_up();
        }
    }

    pub(super) async fn keep_registered(&self, url: &Url, secret: &Secret) -> Result<()> {
        let (secret_token, allowed_updates) = (Some(secret.expose().into()), Some(WANTED.into()));
        self.api.raw(&SetWebhook { secret_token, allowed_updates, ..SetWebhook::new(url.clone()) }).await?;
        loop {
            let info = self.api.value(&GetWebhookInfo::new()).await?;
            if info["url"] != url.as_str() {
                return Err(Error::unavailable("something else has replaced or removed the bot's webhook"));
            }
            match delivery_problem(&info) {
                Some(problem) => self.context.monitor.failing(&Error::unavailable(problem)),
                None => self.is_caught_up(),
            }
            self.context.sleep(WEBHOOK_CHECKED_EVERY).await?;
        }
    }

    pub(super) async fn registered_webhook(&self) -> Result<Option<String>> {
        let info = self.api.value(&GetWebhookInfo::new()).await?;
        Ok(info["url"].as_str().filter(|url| !url.is_empty()).map(Into::into))
    }

    /// Left from when this source was set to be called.
    pub(super) fn is_ours(&self, webhook_url: &str) -> bool {
        webhook_url.ends_with(&webhook::path(&self.context.name))
    }

    fn is_caught_up(&self) {
        self.context.monitor.working();
        self.context.monitor.redelivered_for(KEPT_FOR);
    }
}

/// The offset that confirms `updates` for good.
fn confirming(updates: &[&[u8]], _receipt: Stored) -> Result<Option<i32>> {
    /// All else is skipped, so that an update that cannot be read is confirmed too.
    #[derive(Deserialize)]
    struct Numbered {
        update_id: i64,
    }
    let ids = updates.iter().filter_map(|raw| Some(serde_json::from_slice::<Numbered>(raw).ok()?.update_id));
    match ids.max().and_then(|highest| highest.checked_add(1)?.try_into().ok()) {
        None if !updates.is_empty() => Err(Error::unavailable("Telegram sent updates that have no usable id")),
        offset => Ok(offset),
    }
}

/// From `getWebhookInfo`. An error stays there after deliveries succeed again, so it counts only with a backlog.
pub(super) fn delivery_problem(info: &serde_json::Value) -> Option<String> {
    let waiting = info["pending_update_count"].as_u64().filter(|&count| count > 0)?;
    let age = Timestamp::now().as_second().saturating_sub(info["last_error_date"].as_i64()?);
    let cause = info["last_error_message"].as_str().filter(|_| age < WEBHOOK_CHECKED_EVERY.as_secs() as i64)?;
    Some(format!("Telegram cannot deliver {waiting} update(s) to the webhook: {cause}"))
}
