//! Does each space publish its events to our topic, and for long enough?
//!
//! Google's own list is the record, so nothing about subscriptions is kept here.

use std::{collections::BTreeMap, sync::atomic::Ordering, time::Duration};

use annals_import::json::Loose;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};

use super::{GoogleChat, resource_url, spaces::list};
use crate::{Error, Result, oauth::Api};

/// A subscription with content can live four hours.
const RENEWED_BEFORE: SignedDuration = SignedDuration::from_hours(2);
const REVIEWED_EVERY: Duration = Duration::from_secs(15 * 60);

pub(super) fn event_types() -> Vec<String> {
    let kinds = [
        "message.v1.created",
        "message.v1.updated",
        "message.v1.deleted",
        "reaction.v1.created",
        "reaction.v1.deleted",
        "membership.v1.created",
        "membership.v1.updated",
        "membership.v1.deleted",
        "space.v1.updated",
    ];
    kinds.map(|kind| format!("google.workspace.chat.{kind}")).into()
}

impl GoogleChat {
    pub(super) async fn keep_subscribed(&self, topic: &str) -> Result<()> {
        loop {
            let outcome = self.subscribe_all(topic).await;
            self.is_subscribed.store(outcome.is_ok(), Ordering::Relaxed);
            outcome?;
            self.context.monitor.working();
            let _ = self.context.unless_stopped(tokio::time::timeout(REVIEWED_EVERY, self.review.notified())).await?;
        }
    }

    async fn subscribe_all(&self, topic: &str) -> Result<()> {
        let (mut spaces, mut errors) = self.spaces().await?;
        spaces.retain(|name, _| self.is_chosen(name));
        let followed: BTreeMap<_, _> = spaces.into_iter().map(|(name, space)| (name, space.reader)).collect();
        self.following.retain(|space| followed.contains_key(space)).await?;
        let before = std::mem::replace(&mut *self.followed.lock(), followed.clone());
        let (mut covered, mut to_read) = (0, Vec::new());
        for (index, reader) in
            self.readers.iter().enumerate().filter(|(index, _)| followed.values().any(|it| it == index))
        {
            let mut existing = self.subscriptions(reader, topic).await.unwrap_or_else(|error| {
                errors.push(error);
                BTreeMap::new()
            });
            for (space, _) in followed.iter().filter(|(_, reader)| **reader == index) {
                let outcome = self.subscribe(reader, space, topic, existing.remove(space)).await;
                // History is read only now, so that nothing falls between it and the first event.
                if matches!(outcome, Ok(true))
                    || !before.contains_key(space)
                    || self.is_due(space).await.unwrap_or(true)
                {
                    to_read.push(space.clone());
                }
                covered += usize::from(outcome.is_ok());
                errors.extend(outcome.err());
            }
        }
        if !to_read.is_empty() {
            self.to_read.lock().extend(to_read);
            self.catch_up.notify_one();
        }
        errors.sort_by_key(Error::is_transient);
        match errors.pop() {
            Some(error) if error.is_transient() || covered == 0 => return Err(error),
            Some(error) => self.context.monitor.error(&error),
            None => {}
        }
        Ok(())
    }

    /// This reader's, by space.
    pub(super) async fn subscriptions(&self, reader: &Api, topic: &str) -> Result<BTreeMap<String, Value>> {
        let filter = format!("event_types:\"{}\"", event_types()[0]);
        let url = resource_url(&self.settings.urls.events, "subscriptions", &[("filter", &filter)]);
        let all = list(reader, "cannot list the subscriptions", &url, "subscriptions").await?;
        let ours = all.into_iter().filter(|it| it["notificationEndpoint"]["pubsubTopic"] == topic);
        let space =
            |it: &Value| Some(it["targetResource"].as_str()?.strip_prefix("//chat.googleapis.com/")?.to_owned());
        Ok(ours.filter_map(|it| Some((space(&it)?, it))).collect())
    }

    /// True if the space was not publishing until now.
    async fn subscribe(&self, reader: &Api, space: &str, topic: &str, existing: Option<Value>) -> Result<bool> {
        let doing = format!("cannot subscribe to {space}");
        let call = async |method, name: &str, query: &[(&str, &str)], body: Value| {
            let url = resource_url(&self.settings.urls.events, name, query);
            let operation = reader.json(&doing, method, &url, Some(&body)).await?;
            match operation["error"]["code"].as_i64() {
                Some(code) => Err(Error::Refused(format!("{doing}: the operation failed with code {code}"))),
                None => Ok(()),
            }
        };
        let Some(existing) = existing else {
            let subscription = json!({
                "targetResource": format!("//chat.googleapis.com/{space}"),
                "eventTypes": event_types(),
                "notificationEndpoint": {"pubsubTopic": topic},
                "payloadOptions": {"includeResource": true},
            });
            return call(Method::POST, "subscriptions", &[], subscription).await.map(|()| true);
        };
        let field = |name| Loose(&existing).get(name);
        let (name, is_suspended) = (field("name").text(), field("state").text() == "SUSPENDED");
        if is_suspended {
            call(Method::POST, &format!("{name}:reactivate"), &[], json!({})).await?;
        }
        if field("expireTime").utc_time() < Some((Timestamp::now() + RENEWED_BEFORE).as_microsecond()) {
            // No length means the longest.
            call(Method::PATCH, name, &[("updateMask", "ttl")], json!({"ttl": "0s"})).await?;
        }
        Ok(is_suspended)
    }
}
