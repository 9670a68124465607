//! Is Graph subscribed to all that we read, and for long enough?
//!
//! Graph's own list is the record, so nothing about subscriptions is kept here.

use std::{collections::BTreeSet, mem::take, time::Duration};

use annals_import::json::Loose;
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::Instant;
use url::Url;

use super::{Teams, directory::Owner, settings::is_all};
use crate::{Error, Http, Result};

/// Graph allows 72 hours.
const LIFE: SignedDuration = SignedDuration::from_hours(70);
const RENEWED_BEFORE: SignedDuration = SignedDuration::from_hours(48);
const REVIEWED_EVERY: Duration = Duration::from_secs(3600);

impl Teams {
    pub(super) async fn keep_subscribed(&self) -> Result<()> {
        let mut due = Instant::now();
        loop {
            // Taken first, so that news of a subscription that comes during its renewal brings another.
            let renewals = take(&mut *self.to_renew.lock());
            let stale = self.to_describe.lock().clone();
            // A team's event may be a new channel.
            let has_new_channels = !is_all(&self.settings.teams) && stale.iter().any(|it| matches!(it, Owner::Team(_)));
            if Instant::now() >= due || !renewals.is_empty() || has_new_channels {
                self.subscribe(&renewals).await.inspect_err(|_| self.to_renew.lock().extend(renewals))?;
                self.context.monitor.working();
                due = Instant::now() + REVIEWED_EVERY;
            }
            let mut described = Ok(());
            for owner in stale {
                self.to_describe.lock().remove(&owner);
                match self.describe(&owner).await {
                    // Tokens' scopes go by members, so this must not wait for the next event.
                    Err(error) if error.is_transient() => {
                        self.to_describe.lock().insert(owner);
                        described = Err(error);
                    }
                    Err(error) => self.context.monitor.error(&error),
                    Ok(_) => {}
                }
            }
            described?;
            let _ = self.context.unless_stopped(tokio::time::timeout_at(due, self.review.notified())).await?;
        }
    }

    /// It names the client state, which Graph's list does not show and which changes with the client secret.
    pub(super) fn notification_url(&self) -> Option<Url> {
        let mut url = Http::join(self.settings.webhook_url.as_ref()?, ["graph"]);
        url.set_query(Some(&format!("state={}", &blake3::hash(self.client_state.expose().as_bytes()).to_hex()[..8])));
        Some(url)
    }

    /// Those that point at this source. The app may have others.
    pub(super) async fn subscriptions(&self, url: &Url) -> Result<Vec<Value>> {
        let mut all = self.list("cannot list the subscriptions", self.graph_url(&["subscriptions"])).await?;
        all.retain(|it| Loose(it).get("notificationUrl").text().split('?').next() == url.as_str().split('?').next());
        Ok(all)
    }

    /// The resources whose changes Graph does not tell us of.
    pub(super) async fn unsubscribed(&self) -> Result<BTreeSet<String>> {
        let Some(url) = self.notification_url().filter(|_| self.reads_graph()) else { return Ok(BTreeSet::new()) };
        let (mut wanted, _) = self.wanted().await?;
        for subscription in self.subscriptions(&url).await?.iter().filter(|it| it["notificationUrl"] == url.as_str()) {
            wanted.remove(Loose(subscription).get("resource").text().trim_start_matches('/'));
        }
        Ok(wanted)
    }

    /// The resources to subscribe to, and whether some could not be listed.
    async fn wanted(&self) -> Result<(BTreeSet<String>, bool)> {
        let (mut wanted, mut is_partial) = (BTreeSet::new(), false);
        if is_all(&self.settings.teams) {
            wanted.insert("teams/getAllMessages".into());
        } else {
            for team in &self.settings.teams {
                match self.ids(&format!("cannot read team {team}"), &["teams", team, "channels"]).await {
                    Ok(ids) => wanted.extend(ids.iter().map(|id| format!("teams/{team}/channels/{id}/messages"))),
                    Err(error @ Error::Refused(_)) => {
                        self.context.monitor.error(&error);
                        is_partial = true;
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        if is_all(&self.settings.chats) {
            wanted.insert("chats/getAllMessages".into());
        } else {
            wanted.extend(self.settings.chats.iter().map(|id| format!("chats/{id}/messages")));
        }
        Ok((wanted, is_partial))
    }

    async fn subscribe(&self, renewals: &BTreeSet<String>) -> Result<()> {
        let Some(url) = self.notification_url() else { return Ok(()) };
        let ((mut wanted, is_partial), now) = (self.wanted().await?, Timestamp::now());
        let expiry = format!("{:.0}", now + LIFE);
        let mut covered = 0;
        for subscription in self.subscriptions(&url).await? {
            let field = |name| Loose(&subscription).get(name);
            let (id, resource) = (field("id").text(), field("resource").text().trim_start_matches('/'));
            let address = self.graph_url(&["subscriptions", id]);
            let is_current = field("notificationUrl").text() == url.as_str();
            if !(is_current && (wanted.contains(resource) || is_partial)) {
                self.graph.send(Method::DELETE, address.as_str(), None).await?;
                continue;
            }
            let is_due = field("expirationDateTime").utc_time() < Some((now + RENEWED_BEFORE).as_microsecond());
            if is_due || renewals.contains(id) {
                let longer = json!({"expirationDateTime": expiry});
                match self
                    .graph
                    .json("cannot renew a subscription", Method::PATCH, address.as_str(), Some(&longer))
                    .await
                {
                    // It is gone or can no longer be authorised, so it is made anew.
                    Err(Error::Refused(_)) => {
                        self.graph.send(Method::DELETE, address.as_str(), None).await?;
                        continue;
                    }
                    other => drop(other?),
                }
            }
            wanted.remove(resource);
            covered += 1;
        }
        let (mut refusal, mut made) = (None, 0);
        for resource in wanted {
            let subscription = json!({
                "changeType": "created,updated,deleted",
                "resource": format!("/{resource}"),
                "notificationUrl": url,
                "lifecycleNotificationUrl": url,
                "expirationDateTime": expiry,
                "clientState": self.client_state.expose(),
                "includeResourceData": false,
            });
            let (doing, address) = (format!("cannot subscribe to {resource}"), self.graph_url(&["subscriptions"]));
            match self.graph.json(&doing, Method::POST, address.as_str(), Some(&subscription)).await {
                Ok(_) => made += 1,
                Err(error) => refusal = Some(error),
            }
        }
        // What was said before a subscription began is not notified.
        if made > 0 {
            self.catch_up.notify_one();
        }
        match refusal {
            Some(error) if error.is_transient() || covered + made == 0 => return Err(error),
            Some(error) => self.context.monitor.error(&error),
            None => {}
        }
        Ok(())
    }
}
