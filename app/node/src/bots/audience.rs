//! Who will see a bot's reply, and what may all of them read?

use std::collections::BTreeSet;

use annals_archive::{Message, Reader};
use annals_live::Question;
use annals_ops::{Actor, Purpose, Result, Selection, settings::BotSettings};
use annals_proto::{Channel, ConversationId, Visibility};

/// A name that fits several is an error, since anyone may give a chat the name of another.
fn named(names: &[String], reader: &Reader) -> Result<BTreeSet<ConversationId>> {
    let found = Selection::conversations_named(names, reader, &Actor::owner("bot"), Purpose::Change)?;
    Ok(found.iter().map(|conversation| conversation.id).collect())
}

/// `None` if the question is not to be answered.
pub(super) fn scope(
    settings: &BotSettings,
    reader: &Reader,
    message: &Message,
    question: &Question,
) -> Result<Option<BTreeSet<ConversationId>>> {
    let (channel, all) = (message.row.facts().channel(), reader.conversations()?);
    let place = &question.reply_to.conversation;
    let here = all.iter().find(|conversation| conversation.channel == channel && conversation.has_key(place));
    let asker = message.row.author().map(|id| reader.person(id)).transpose()?.flatten();
    // Two copies of one mail can name different authors, and the reply goes to this copy's.
    let asker = asker.filter(|author| author.key == question.asker);
    let (Some(here), Some(asker)) = (here, asker) else { return Ok(None) };
    let addresses = if channel == Channel::Email { &asker.addresses } else { &asker.verified_addresses };
    let fits = |wanted: &String| {
        let wanted = wanted.to_lowercase();
        addresses.iter().any(|it| *it == wanted || (wanted.starts_with('@') && it.ends_with(&wanted)))
    };
    let is_allowed = (settings.only_in.is_empty() || named(&settings.only_in, reader)?.contains(&here.id))
        && (settings.askers.is_empty() || settings.askers.iter().any(fits));
    if !is_allowed {
        return Ok(None);
    }
    let mut scope = named(&settings.shared, reader)?;
    // A mailbox holds everyone's mail, and whoever writes to it is no member of it.
    scope.extend((channel != Channel::Email).then_some(here.id));
    let identities = reader.links()?.group_of(asker.id)?;
    for conversation in &all {
        let is_theirs = question.is_private
            && settings.memberships
            && conversation.members.iter().any(|it| identities.contains(it));
        if is_theirs || (settings.share_open && conversation.visibility == Visibility::Open) {
            scope.insert(conversation.id);
        }
    }
    Ok(Some(scope))
}
