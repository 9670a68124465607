//! Which messages are in this conversation, by or to this person, or in reply to this one, and when were they sent?
//!
//! That conversation, person or parent is the timeline's *owner*. A key that named it would stay in RocksDB's old files,
//! and say whose a purged message was. So keys go by ids alone: a sealed page has every owner's entries for 256 ids, and
//! [`filters`](super::filters) say which pages to read. An entry is an owner, an offset in the page and a time.

use std::collections::BTreeSet;

use annals_proto::{MessageId, MessageRow, Micros};

use super::keys::{self, Key};

pub(super) const TABLES: [u8; 4] = [keys::BY_AUTHOR, keys::BY_CONVERSATION, keys::BY_PARTY, keys::REPLY];
/// Bounds what a single new message rewrites, and what is read for a single entry.
pub(super) const IDS_PER_PAGE: u64 = 256;
pub(super) const NO_TIME: Micros = Micros::MIN;
const ENTRY_BYTES: usize = 17;

#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub owner: u64,
    offset: u8,
    pub sent_at: Micros,
}

pub(super) struct Edit {
    pub table: u8,
    pub id: u64,
    entry: Entry,
    is_removal: bool,
}

pub(super) fn index_of(table: u8) -> usize {
    TABLES.iter().position(|&other| other == table).expect("it is a table of timelines")
}

pub(super) fn key_of(table: u8, id: u64) -> Key {
    Key::new(table).number(id - id % IDS_PER_PAGE)
}

/// Fingerprints are keyed, so nobody can make two whose first halves agree.
pub(super) fn owner_of_replies(fingerprint: &[u8; 16]) -> u64 {
    u128::from_le_bytes(*fingerprint) as u64
}

/// What puts a message on its timelines.
pub(super) fn additions(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    let facts = row.facts();
    let conversations = facts.conversations.iter().chain(&facts.former_conversations);
    let conversations = conversations.map(|&conversation| (keys::BY_CONVERSATION, conversation));
    let author = row.author().map(|author| (keys::BY_AUTHOR, author.0));
    let former = facts.history.iter().flat_map(|history| history.authors.iter().chain(&history.recipients));
    let parties = BTreeSet::from_iter(facts.recipients.iter().chain(former).filter(|&&id| id != facts.author));
    let parties = parties.into_iter().map(|&party| (keys::BY_PARTY, party));
    let parents = [&facts.parent, &facts.thread].into_iter().filter_map(|parent| parent[..].try_into().ok());
    let parents = parents.map(|parent| (keys::REPLY, owner_of_replies(parent)));
    conversations.chain(author).chain(parties).chain(parents).map(move |(table, owner)| {
        // Nobody asks for replies by date.
        let sent_at = facts.sent_at.filter(|_| table != keys::REPLY).unwrap_or(NO_TIME);
        Edit { table, id, entry: Entry { owner, offset: (id % IDS_PER_PAGE) as u8, sent_at }, is_removal: false }
    })
}

pub(super) fn removals(id: u64, row: &MessageRow) -> impl Iterator<Item = Edit> + '_ {
    additions(id, row).map(|edit| Edit { is_removal: true, ..edit })
}

/// The page that `old` becomes, in the order of owners and offsets. An entry's last edit counts.
pub(super) fn apply(old: &[u8], edits: &[Edit]) -> Vec<u8> {
    let kept = entries(old).map(|entry| (entry, false));
    let mut all = Vec::from_iter(kept.chain(edits.iter().map(|edit| (edit.entry, edit.is_removal))));
    let order = |(entry, _): &(Entry, bool)| (entry.owner, entry.offset);
    all.sort_by_key(order);
    let mut page = Vec::with_capacity(all.len() * ENTRY_BYTES);
    for same in all.chunk_by(|one, next| order(one) == order(next)) {
        if let Some((entry, false)) = same.last() {
            page.extend(entry.owner.to_le_bytes());
            page.push(entry.offset);
            page.extend(entry.sent_at.to_be_bytes());
        }
    }
    page
}

pub(super) fn entries(page: &[u8]) -> impl Iterator<Item = Entry> + '_ {
    page.as_chunks().0.iter().map(decode)
}

/// What the page that begins at the id `first` has of one owner.
pub(super) fn find(page: &[u8], first: u64, owner: u64) -> impl Iterator<Item = (Option<Micros>, MessageId)> + '_ {
    let start = page.as_chunks().0.partition_point(|entry| decode(entry).owner < owner);
    let found = entries(&page[start * ENTRY_BYTES..]).take_while(move |entry| entry.owner == owner);
    found.map(move |it| ((it.sent_at != NO_TIME).then_some(it.sent_at), MessageId(first + u64::from(it.offset))))
}

fn decode(entry: &[u8; ENTRY_BYTES]) -> Entry {
    let [owner @ .., offset, _, _, _, _, _, _, _, _] = *entry;
    let [_, _, _, _, _, _, _, _, _, time @ ..] = *entry;
    Entry { owner: u64::from_le_bytes(owner), offset, sent_at: Micros::from_be_bytes(time) }
}
