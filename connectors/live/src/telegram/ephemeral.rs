//! Where does an ephemeral message belong?
//!
//! It is sent in a group, but only its sender and its receiver see it. So it goes to a direct conversation of those
//! two, with a key and a name that no grant on the group can match.

use annals_import::{json::Loose, telegram::ids};
use annals_proto::{Conversation, Person, Visibility};

use super::content;

const PREFIX: &str = "ephemeral/";

pub(super) fn is_conversation(key: &str) -> bool {
    key.starts_with(PREFIX)
}

/// `None` for a message that all in `group` see.
pub(super) fn conversation(message: Loose<'_>, group: &Conversation, bot_id: i64) -> Option<Conversation> {
    message.get("ephemeral_message_id").or(message.get("receiver_user")).present()?;
    let (sender, receiver) = (message.get("from"), message.get("receiver_user"));
    let [one, other] = [sender, receiver].map(|user| user.get("id").number().unwrap_or(bot_id));
    let person = if one == bot_id { receiver } else { sender };
    Some(Conversation {
        key: format!("{PREFIX}{}/{}", group.key, ids::direct_key(one, other)),
        name: format!("ephemeral: {} in {}", content::name(person), group.name),
        visibility: Visibility::Direct.into(),
        members: [one, other]
            .iter()
            .filter(|&&id| id != 0)
            .map(|id| Person { key: id.to_string(), ..Person::default() })
            .collect(),
        as_of: group.as_of,
        ..Conversation::default()
    })
}

/// It has no `message_id`, and its own id is used again once it has expired.
pub(super) fn key(message: Loose<'_>, conversation: &Conversation) -> Option<String> {
    let (id, date) = (message.get("ephemeral_message_id").number()?, message.get("date").number()?);
    Some(ids::account_key(&conversation.key, id, date))
}
