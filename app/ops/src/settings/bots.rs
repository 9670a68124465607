//! Where may a bot answer, whom, and from what?

use serde::Deserialize;

/// One `[bots.SOURCE]` table. A source without one never replies.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BotSettings {
    /// Conversations that everyone who can reach the bot may read.
    pub shared: Vec<String>,
    /// Whether that holds for every open conversation.
    pub share_open: bool,
    /// In a private chat, also those that the asker belongs to.
    pub memberships: bool,
    /// Where it answers. Everywhere, if empty.
    pub only_in: Vec<String>,
    /// Whom it answers, by address or `@domain`. Everyone, if empty.
    pub askers: Vec<String>,
    pub answers_per_hour: usize,
}

impl Default for BotSettings {
    fn default() -> Self {
        let (shared, only_in, askers) = Default::default();
        Self { shared, share_open: false, memberships: true, only_in, askers, answers_per_hour: 120 }
    }
}
