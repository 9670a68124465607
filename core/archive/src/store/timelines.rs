//! Which messages are in this conversation, or by or to this person, and when were they sent?
//!
//! A key for each message would double the cost of an import. So one key holds all of an owner's messages in a run
//! of ids, each as its offset in the run and its time.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{MessageId, MessageRow, Micros};

use super::keys::{self, Key, last_number};

/// Bounds the value that a single new message rewrites.
const IDS_PER_KEY: u64 = 4096;
const ENTRY_BYTES: usize = 10;
const NO_TIME: Micros = Micros::MIN;

#[derive(Clone, Copy)]
pub(super) struct Edit {
    table: u8,
    owner: u64,
    id: u64,
    /// `None` takes the message off the timeline.
    sent_at: Option<Micros>,
}

/// What puts a message on its timelines.
pub(super) fn additions(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    let facts = row.facts();
    let edit = move |table, owner| Edit { table, owner, id, sent_at: Some(facts.sent_at.unwrap_or(NO_TIME)) };
    let conversations = facts.conversations.iter().chain(&facts.former_conversations);
    let author = row.author().map(|author| edit(keys::BY_AUTHOR, author.0));
    let former = facts.history.iter().flat_map(|history| history.authors.iter().chain(&history.recipients));
    let parties = BTreeSet::from_iter(facts.recipients.iter().chain(former).filter(|&&id| id != facts.author));
    let parties = parties.into_iter().map(move |&party| edit(keys::BY_PARTY, party));
    conversations.map(move |&conversation| edit(keys::BY_CONVERSATION, conversation)).chain(author).chain(parties)
}

pub(super) fn removals(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    additions(id, row).map(|edit| Edit { sent_at: None, ..edit })
}

/// The edits for each key, with the first id that the key could hold. A message's later edit stays later.
pub(super) fn by_key(edits: &mut [Edit]) -> impl Iterator<Item = (Key, u64, &[Edit])> {
    edits.sort_by_key(|edit| (edit.table, edit.owner, edit.id));
    let place = |edit: &Edit| (edit.table, edit.owner, edit.id / IDS_PER_KEY);
    edits.chunk_by(move |one, other| place(one) == place(other)).map(move |edits| {
        let (table, owner, run) = place(&edits[0]);
        (Key::new(table).number(owner).number(run), run * IDS_PER_KEY, edits)
    })
}

/// Appends to `out` the value that `old` becomes.
pub(super) fn apply(old: &[u8], edits: &[Edit], out: &mut Vec<u8>) {
    let offset = |edit: &Edit| (edit.id % IDS_PER_KEY) as u16;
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
    let first = last_number(key).wrapping_mul(IDS_PER_KEY);
    let entries = value.as_chunks().0.iter().map(decode);
    entries
        .map(move |(offset, sent_at)| ((sent_at != NO_TIME).then_some(sent_at), MessageId(first + u64::from(offset))))
}

fn decode(entry: &[u8; ENTRY_BYTES]) -> (u16, Micros) {
    let [low, high, time @ ..] = *entry;
    (u16::from_le_bytes([low, high]), Micros::from_le_bytes(time))
}
