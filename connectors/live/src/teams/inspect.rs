//! What may this app read, and what is it missing?

use annals_import::json::Loose;

use super::{Teams, directory::Owner, settings::is_all};
use crate::{Error, Finding, Gap, GapKind, Result, jwt};

impl Teams {
    pub(super) async fn findings(&self) -> Result<Vec<Finding>> {
        let mut findings = vec![
            Finding::of("client secret", self.bot.tokens.get().await.map(|_| "it gives a token".into())),
            Finding::of("signing keys", self.bot_keys.check().await),
        ];
        if !self.reads_graph() {
            findings.push(Finding::warning("Graph", "`teams` and `chats` are empty, so there is no history"));
            return Ok(findings);
        }
        match self.graph.tokens.get().await {
            Ok(token) => findings.extend(self.permissions(token.expose())),
            Err(error) => return Ok([findings, vec![Finding::of("Graph", Err(error))]].concat()),
        }
        findings.push(Finding::of("Graph", self.owners().await.map(|all| format!("teams and chats: {}", all.len()))));
        findings.push(match self.notification_url() {
            None => Finding::warning("subscriptions", "without `webhook_url`, Graph is read only once a day"),
            Some(url) => match self.subscriptions(&url).await.map(|all| all.len()) {
                Ok(0) => {
                    Finding::warning("subscriptions", "none yet; `annals serve` makes them once it can be reached")
                }
                count => Finding::of("subscriptions", count.map(|count| format!("{count} in force"))),
            },
        });
        Ok(findings)
    }

    /// From the `roles` of our own token. It does not list what one team or chat has consented to.
    fn permissions(&self, token: &str) -> Vec<Finding> {
        let claims = jwt::unverified_claims(token);
        if claims.is_null() {
            return Vec::new();
        }
        let (teams, chats) = (&self.settings.teams, &self.settings.chats);
        let needs = [
            (
                "ChannelMessage.Read.All",
                !teams.is_empty(),
                is_all(teams),
                "channels are read only where a team consents",
            ),
            ("Chat.Read.All", !chats.is_empty(), is_all(chats), "chats are read only where the app is installed"),
            ("TeamMember.Read.All", !teams.is_empty(), false, "the members of teams may be unknown"),
            ("Files.Read.All", self.settings.fetch_shared_files, true, "shared files are kept as links"),
        ];
        let granted = |name: &str| {
            let wider = name.replace(".Read.", ".ReadWrite.");
            Loose(&claims).get("roles").list().any(|role| role.text() == name || role.text() == wider)
        };
        let judge = |(name, _, is_required, loss)| match (granted(name), is_required) {
            (true, _) => Finding::passed(name, "granted"),
            (false, true) => Finding::failed(name, "the settings need it; grant it, with admin consent"),
            (false, false) => Finding::warning(name, format!("not granted, so {loss}")),
        };
        needs.into_iter().filter(|(_, applies, ..)| *applies).map(judge).collect()
    }

    pub(super) async fn gaps(&self) -> Result<Vec<Gap>> {
        let mut gaps = Vec::new();
        let owners = if self.reads_graph() { self.owners().await? } else { Default::default() };
        for owner in &owners {
            let rooms = match self.rooms(owner).await {
                Err(Error::Refused(cause)) => {
                    gaps.push(Gap::conversation(&owner.label(), &cause));
                    continue;
                }
                rooms => rooms?,
            };
            for room in rooms {
                let url = format!("{}?$top=1", self.graph_url(&room.path()));
                match self.graph.bytes("cannot read its messages", &url).await {
                    Err(Error::Refused(cause)) => gaps.push(Gap::conversation(&room.conversation.name, &cause)),
                    other => drop(other?),
                }
            }
        }
        let daily = |resource: &String| Gap::conversation(resource, "it has no subscription, so it is read once a day");
        gaps.extend(self.unsubscribed().await?.iter().map(daily));
        const BOT_ONLY: &str = "only what the bot hears, with no history and no catching up";
        if self.settings.teams.is_empty() {
            gaps.push(Gap::conversation("channels", BOT_ONLY));
        } else if !is_all(&self.settings.teams) {
            match self.list("cannot list the teams", self.graph_url(&["teams"])).await {
                Ok(teams) => {
                    let other =
                        teams.iter().map(Loose).filter(|it| !owners.contains(&Owner::Team(it.get("id").text().into())));
                    gaps.extend(
                        other.map(|team| Gap::conversation(team.get("displayName").text(), "not named in `teams`")),
                    );
                }
                Err(error) => gaps.push(Gap::new(GapKind::Unknown, "other teams", error.to_string())),
            }
        }
        if !is_all(&self.settings.chats) {
            gaps.push(Gap::conversation("chats not named in `chats`", BOT_ONLY));
        }
        if !self.settings.fetch_shared_files {
            let kept = "kept as links, unless `fetch_shared_files` is set";
            gaps.push(Gap::new(GapKind::Attachment, "files in SharePoint and OneDrive", kept));
        }
        let unseen = "Graph gives only a message's present wording";
        gaps.push(Gap::limit("wordings replaced or deleted before they are fetched", unseen));
        Ok(gaps)
    }
}
