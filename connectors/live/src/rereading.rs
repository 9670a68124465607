//! What do the connectors now make of a chat's message that an earlier release stored?

use annals_import::{google_chat, slack};
use annals_proto::{Channel, Conversation, Original, Record};

use crate::{payload, teams, telegram, whatsapp};

/// `None` for an original in a shape that only an export has. The record's keys are of no use.
pub fn reread(channel: Channel, original: &Original) -> Option<Record> {
    let message = || payload::parse(&original.bytes).ok();
    match channel {
        Channel::Slack => slack::record(&original.bytes, &Conversation::default(), &slack::Directory::default()).ok(),
        Channel::GoogleChat => google_chat::api::record(&message()?).ok(),
        Channel::Teams => teams::reread(&message()?, &original.cuts),
        Channel::Telegram => telegram::reread(&message()?),
        Channel::Whatsapp => whatsapp::reread(message()?.fields()),
        _ => None,
    }
}
