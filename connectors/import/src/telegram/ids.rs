//! Which chat, person and message is this, as the Bot API would say?
//!
//! Supergroups and channels number their messages once, for everybody. Elsewhere each account counts for itself, so an
//! id means something only together with the message's time.

use crate::json::Loose;

const CHANNEL_OFFSET: i64 = 1_000_000_000_000;
/// Before spring 2021 the bits above these told what kind of peer it is.
const OLD_ID_MASK: i64 = 0xFFFF_FFFF;
const OLD_GROUP_MARK: i64 = 1 << 33;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    User(i64),
    Group(i64),
    Channel(i64),
}

impl Peer {
    /// From `user1001`, `chat5` or `channel7`, or from an old file's number.
    pub(super) fn of(value: Loose<'_>) -> Option<Self> {
        if let Some(number) = value.number() {
            let kind = if number >= OLD_GROUP_MARK { Self::Channel } else { Self::User };
            return (number > 0).then(|| kind(number & OLD_ID_MASK));
        }
        let text = value.text();
        let (kind, number) = text.split_at(text.find(|character: char| character.is_ascii_digit())?);
        let kind = match kind {
            "user" => Self::User,
            "chat" => Self::Group,
            "channel" => Self::Channel,
            _ => return None,
        };
        number.parse().ok().map(kind)
    }

    /// A chat, from its `type` and `id`.
    pub(super) fn chat(kind: &str, id: i64, is_old: bool) -> Self {
        let id = if is_old { id & OLD_ID_MASK } else { id };
        match kind {
            "private_group" => Self::Group(id),
            _ if kind.ends_with("supergroup") || kind.ends_with("channel") => Self::Channel(id),
            _ => Self::User(id),
        }
    }

    /// The id that the Bot API uses. As a string, it is a person's key, and a group's or channel's.
    pub(crate) fn bot_api_id(self) -> i64 {
        match self {
            Self::User(id) => id,
            Self::Group(id) => id.saturating_neg(),
            Self::Channel(id) => CHANNEL_OFFSET.saturating_add(id).saturating_neg(),
        }
    }
}

/// The key of a message in a supergroup or channel.
pub fn shared_key(chat: i64, message: i64) -> String {
    format!("{chat}/{message}")
}

/// The key of a message in a personal chat or basic group. `time` is its `date` in Unix seconds.
pub fn account_key(chat: impl std::fmt::Display, message: i64, time: impl std::fmt::Display) -> String {
    format!("{chat}/{message}@{time}")
}

/// The key of the conversation between two accounts, whichever of them it is seen from.
pub fn direct_key(one: i64, other: i64) -> String {
    format!("{}+{}", one.min(other), one.max(other))
}
