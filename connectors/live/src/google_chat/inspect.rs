//! What may this account read, and what is it missing?

use std::collections::BTreeMap;

use super::GoogleChat;
use crate::{Error, Finding, Gap, GapKind, Result};

const APP_ONLY: &str = "without `topic`, only direct messages to the app and mentions of it are captured";

impl GoogleChat {
    pub(super) async fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = vec![
            Finding::of("service account", self.app.tokens.get().await.map(|_| "its key gives a token".into())),
            Finding::of("Chat's signing keys", self.chat_keys.check().await),
            Finding::of("Google's signing keys", self.google_keys.check().await),
        ];
        if self.settings.topic.is_none() {
            findings.push(Finding::warning("Workspace Events", APP_ONLY));
            return Ok(findings);
        }
        match self.spaces().await {
            Err(error) => findings.push(Finding::of("spaces", Err(error))),
            Ok((spaces, errors)) => {
                findings.extend(errors.into_iter().map(|error| Finding::of("spaces", Err(error))));
                findings.push(match spaces.iter().find(|(name, _)| self.is_chosen(name)) {
                    Some((name, space)) => Finding::of("messages", self.try_reading(name, space.reader).await),
                    None => Finding::warning("spaces", "there is none to read; add the app to one, or name `users`"),
                });
            }
        }
        if let Some(subscription) = &self.settings.pull_subscription {
            findings.push(match self.may_pull(subscription).await {
                Ok(false) => Finding::failed("Pub/Sub", "give the service account the role Pub/Sub Subscriber"),
                outcome => Finding::of("Pub/Sub", outcome.map(|_| "the subscription can be pulled".into())),
            });
        }
        Ok(findings)
    }

    async fn try_reading(&self, space: &str, reader: usize) -> Result<String> {
        let url = self.chat_url(&format!("{space}/messages"), &[("pageSize", "1")]);
        self.readers[reader].bytes("cannot read messages", &url).await.map(|_| "the scopes allow reading them".into())
    }

    pub(super) async fn gaps(&self) -> Result<Vec<Gap>> {
        let Some(topic) = &self.settings.topic else { return Ok(vec![Gap::conversation("all spaces", APP_ONLY)]) };
        let (spaces, errors) = self.spaces().await?;
        let mut gaps: Vec<_> = errors.iter().map(|it| Gap::new(GapKind::Unknown, "spaces", it.to_string())).collect();
        let mut subscriptions = BTreeMap::new();
        for (_, reader) in
            self.readers.iter().enumerate().filter(|(index, _)| spaces.values().any(|it| it.reader == *index))
        {
            subscriptions.extend(self.subscriptions(reader, topic).await?);
        }
        for (name, space) in &spaces {
            if !self.is_chosen(name) {
                gaps.push(Gap::conversation(&space.label, "not named in `spaces`"));
                continue;
            }
            match self.try_reading(name, space.reader).await {
                Err(Error::Refused(cause)) => gaps.push(Gap::conversation(&space.label, &cause)),
                Err(error) => return Err(error),
                Ok(_) if subscriptions.get(name).is_none_or(|it| it["state"] != "ACTIVE") => {
                    gaps.push(Gap::conversation(&space.label, "it has no active subscription"));
                }
                Ok(_) if !space.keeps_history => {
                    gaps.push(Gap::limit(&space.label, "history is off, so a day's outage loses messages"));
                }
                Ok(_) => {}
            }
        }
        let absent = self.settings.spaces.iter().filter(|name| !spaces.contains_key(*name));
        gaps.extend(
            absent.map(|name| Gap::conversation(name, "neither the app nor any of `users` is known to be in it")),
        );
        gaps.push(Gap::limit("spaces that no reader is in", "Chat lists only a member's own spaces"));
        gaps.push(Gap::limit("files in Google Drive", "kept as links"));
        Ok(gaps)
    }
}
