//! Which messages does another export of a WhatsApp chat show to be deleted?
//!
//! An export has no ids, and keeps only a notice in a deleted message's place, with its sender and its minute. The
//! message is the one of that sender and minute which no import has given beside the notice. Where there are more of
//! those than notices, it is not known which, and none is taken. Either export may come first.

use std::collections::BTreeSet;

use annals_archive::{Access, Message, Reader, Result};
use annals_log::Positions;
use annals_proto::{Cause, Channel, MessageId, MessageKind, Micros, SourceId};

const MINUTE: Micros = 60_000_000;

/// In the chats that `import` has added to.
pub(crate) fn shown_by(reader: &Reader, import: SourceId) -> Result<Vec<MessageId>> {
    let (mut deleted, mut repeats) = (BTreeSet::new(), None);
    for chat in reader.conversations()?.into_iter().filter(|chat| chat.channel == Channel::Whatsapp) {
        let order = reader.in_conversation(chat.id, None, None)?;
        let minutes =
            order.chunk_by(|one, next| one.0.map(|at| at.div_euclid(MINUTE)) == next.0.map(|at| at.div_euclid(MINUTE)));
        let is_mixed = |minute: &&[(_, MessageId)]| {
            minute.iter().any(|it| it.1.0 < import.0) && minute.iter().any(|it| it.1.0 > import.0)
        };
        for minute in minutes.filter(is_mixed) {
            let messages = reader.messages(&Vec::from_iter(minute.iter().map(|(_, id)| *id)), &Access::EVERYTHING)?;
            let (said, mut notices): (Vec<_>, Vec<_>) =
                messages.into_iter().partition(|it| it.row.facts().kind() == MessageKind::Message);
            notices.retain(|notice| annals_import::stands_for_deleted(notice.text()));
            if !notices.is_empty() {
                let repeats = match &mut repeats {
                    Some(known) => known,
                    None => repeats.insert(repeats_by_import(reader)?),
                };
                deleted.extend(missing_beside(reader, &said, &notices, repeats)?);
            }
        }
    }
    Ok(deleted.into_iter().collect())
}

fn repeats_by_import(reader: &Reader) -> Result<Vec<(u64, Positions)>> {
    reader.imports()?.into_iter().map(|import| Ok((import.id.0, reader.resupplied_by(import.id)?))).collect()
}

fn missing_beside(
    reader: &Reader,
    said: &[Message],
    notices: &[Message],
    repeats: &[(u64, Positions)],
) -> Result<Vec<MessageId>> {
    let imports_of = |message: &Message| {
        let events =
            message.row.events.iter().filter(|event| message.standing().any(|it| it.position == event.position));
        let repeating =
            |position| repeats.iter().filter(move |(_, repeated)| repeated.contains(position)).map(|it| it.0);
        BTreeSet::from_iter(events.flat_map(|event| repeating(event.position).chain([event.source])))
    };
    let mut missing = Vec::new();
    for message in said {
        let name = message.row.author().map(|id| reader.person(id)).transpose()?.flatten().map(|it| it.name);
        // A notice has no author if its export has nothing else of theirs, but its line still names them.
        let is_theirs = |notice: &&Message| {
            let line =
                notice.current().and_then(|it| it.original.as_ref()).map(|it| String::from_utf8_lossy(&it.bytes));
            let is_named = name.as_ref().zip(line).is_some_and(|(name, line)| line.contains(&format!(" {name}:")));
            notice.row.author() == message.row.author() || is_named
        };
        let theirs =
            notices.iter().filter(is_theirs).filter(|notice| imports_of(notice).is_disjoint(&imports_of(message)));
        missing.extend(Some(theirs.count()).filter(|&count| count > 0).map(|count| (message, count)));
    }
    let rivals =
        |message: &Message| missing.iter().filter(|(other, _)| other.row.author() == message.row.author()).count();
    let sure = missing.iter().filter(|(message, notices)| rivals(message) <= *notices).map(|(message, _)| message);
    Ok(sure.filter(|it| it.row.restored == 0 && !it.row.is_hidden_by(Cause::Source)).map(|it| it.id).collect())
}
