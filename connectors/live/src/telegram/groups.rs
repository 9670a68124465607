//! Which groups is the bot in, and which of them has become a supergroup?
//!
//! No call lists a bot's chats, so the source notes the id of each group or channel that it hears from.

use std::collections::BTreeSet;

use annals_import::json::Loose;
use annals_proto::{Succession, item::Subject};
use teloxide_core::{
    payloads::GetChatMember,
    types::{ChatId, UserId},
};

use super::{SHARED_IDS_END, Telegram, api::Outcome};
use crate::{Memo, Result};

impl Telegram {
    pub(super) fn groups_memo(&self) -> Memo<BTreeSet<i64>> {
        self.context.memo("groups")
    }

    /// The bot's own.
    pub(super) async fn membership(&self, chat: i64) -> Result<Outcome> {
        self.api.call(&GetChatMember::new(ChatId(chat), UserId(self.api.bot_id.unsigned_abs()))).await
    }

    /// Before any record of `body` is stored, since a supergroup that has one is a conversation of its own for good.
    pub(super) async fn note_group(&self, body: Loose<'_>) -> Result<()> {
        let kind = body.at(&["chat", "type"]).text();
        let Some(id) = body.at(&["chat", "id"]).number().filter(|_| kind != "private") else { return Ok(()) };
        let [from, to] = ["migrate_from_chat_id", "migrate_to_chat_id"].map(|key| body.get(key).number());
        let mut migration = from.map(|from| (from, id)).or(to.map(|to| (id, to)));
        let mut noted = self.groups.lock().await;
        if noted.contains(&id) && migration.is_none() {
            return Ok(());
        }
        let mut groups = self.groups_memo().get().await?.unwrap_or_default();
        let mut has_changed = groups.insert(id);
        if has_changed && kind == "supergroup" && migration.is_none() {
            migration = self.forerunner(id, &groups).await.map(|from| (from, id));
        }
        if let Some((from, to)) = migration {
            let succession = Succession { former: from.to_string(), key: to.to_string() };
            self.context.store_one(Subject::Succession(succession)).await?;
            has_changed |= groups.remove(&from) | groups.insert(to);
        }
        if has_changed {
            self.groups_memo().set(&groups).await?;
        }
        *noted = groups;
        Ok(())
    }

    /// Other updates of a new supergroup can precede the one that names its group. Then only the group can tell.
    async fn forerunner(&self, supergroup: i64, groups: &BTreeSet<i64>) -> Option<i64> {
        for &group in groups.range(SHARED_IDS_END..0) {
            match self.membership(group).await {
                Ok(Outcome::Migrated(to)) if to == supergroup => return Some(group),
                // The updates behind this one must not wait for it.
                Err(error) if error.is_transient() => self.context.monitor.error(&error),
                _ => {}
            }
        }
        None
    }
}
