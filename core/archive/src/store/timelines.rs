//! Which messages are in this conversation, by or to this person, or in reply to this one, and when were they sent?
//!
//! A key for each message would double the cost of an import, and name the message after it is purged. So one key holds
//! all of an owner's messages in a run of ids, each as its offset in the run and its time. A conversation's keys also
//! go by time, so that a range of dates is a range of keys.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{MessageId, MessageRow, Micros};

use super::{
    keys::{self, Key, last_number},
    sealing::IDS_PER_RUN,
};

const ENTRY_BYTES: usize = 10;
const NO_TIME: Micros = Micros::MIN;
/// A conversation's key spans 2⁴¹ microseconds, which is 25 days.
const SPAN_BITS: u32 = 41;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Edit {
    pub key: Key,
    id: u64,
    /// `None` takes the message off the timeline.
    sent_at: Option<Micros>,
}

/// What the keys begin with that hold an owner's messages of this time.
pub(super) fn prefix_at(table: u8, owner: u64, sent_at: Option<Micros>) -> Key {
    let prefix = Key::new(table).number(owner);
    match table {
        keys::BY_CONVERSATION => prefix.number(sent_at.unwrap_or(NO_TIME).abs_diff(NO_TIME) >> SPAN_BITS),
        _ => prefix,
    }
}

/// What puts a message on its timelines.
pub(super) fn additions(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    let facts = row.facts();
    let conversations = facts.conversations.iter().chain(&facts.former_conversations);
    let conversations = conversations.map(|&conversation| (keys::BY_CONVERSATION, conversation));
    let author = row.author().map(|author| (keys::BY_AUTHOR, author.0));
    let former = facts.history.iter().flat_map(|history| history.authors.iter().chain(&history.recipients));
    let parties = BTreeSet::from_iter(facts.recipients.iter().chain(former).filter(|&&id| id != facts.author));
    let owners = conversations.chain(author).chain(parties.into_iter().map(|&party| (keys::BY_PARTY, party)));
    let parents = [&facts.parent].into_iter().chain((facts.thread != facts.parent).then_some(&facts.thread));
    let parents = parents.filter(|parent| parent.len() == 16).map(|parent| Key::new(keys::REPLY).bytes(parent));
    let prefixes = owners.map(|(table, owner)| prefix_at(table, owner, facts.sent_at)).chain(parents);
    let sent_at = Some(facts.sent_at.unwrap_or(NO_TIME));
    prefixes.map(move |prefix| Edit { key: prefix.number(id / IDS_PER_RUN), id, sent_at })
}

pub(super) fn removals(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    additions(id, row).map(|edit| Edit { sent_at: None, ..edit })
}

/// The edits for each key, with the first id that the key could hold. They come in the order of ids, and keep it.
pub(super) fn by_key(edits: &mut [Edit]) -> impl Iterator<Item = (Key, u64, &[Edit])> {
    edits.sort_by_cached_key(|edit| edit.key.order());
    let runs = edits.chunk_by(|one, other| one.key == other.key);
    runs.map(|edits| (edits[0].key, edits[0].id - edits[0].id % IDS_PER_RUN, edits))
}

/// Appends to `out` the value that `old` becomes.
pub(super) fn apply(old: &[u8], edits: &[Edit], out: &mut Vec<u8>) {
    let offset = |edit: &Edit| (edit.id % IDS_PER_RUN) as u16;
    let encode = |out: &mut Vec<u8>, offset: u16, sent_at: Micros| {
        out.extend(offset.to_le_bytes());
        out.extend(sent_at.to_le_bytes());
    };
    let untouched = old.as_chunks().0.partition_point(|entry| decode(entry).0 < offset(&edits[0]));
    let (before, rest) = old.split_at(untouched * ENTRY_BYTES);
    out.extend(before);
    if rest.is_empty() && edits.iter().all(|edit| edit.sent_at.is_some()) {
        return edits.iter().for_each(|edit| encode(out, offset(edit), edit.sent_at.unwrap_or(NO_TIME)));
    }
    let mut entries: BTreeMap<_, _> = rest.as_chunks().0.iter().map(decode).collect();
    for edit in edits {
        match edit.sent_at {
            Some(sent_at) => entries.insert(offset(edit), sent_at),
            None => entries.remove(&offset(edit)),
        };
    }
    entries.into_iter().for_each(|(offset, sent_at)| encode(out, offset, sent_at));
}

pub(super) fn entries<'a>(key: &[u8], value: &'a [u8]) -> impl Iterator<Item = (Option<Micros>, MessageId)> + 'a {
    let first = last_number(key).wrapping_mul(IDS_PER_RUN);
    let entries = value.as_chunks().0.iter().map(decode);
    entries
        .map(move |(offset, sent_at)| ((sent_at != NO_TIME).then_some(sent_at), MessageId(first + u64::from(offset))))
}

fn decode(entry: &[u8; ENTRY_BYTES]) -> (u16, Micros) {
    let [low, high, time @ ..] = *entry;
    (u16::from_le_bytes([low, high]), Micros::from_le_bytes(time))
}
