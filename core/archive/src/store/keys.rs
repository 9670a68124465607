//! How are the store's keys laid out? A letter for the table, then big-endian numbers, so that they sort.

pub(crate) const TOTALS: u8 = b'0';
/// An action that sets accounts or groups, the id of one, to its latest version.
pub(crate) const LISTED: u8 = b'D';
/// The id of an account or group, the position of a version.
pub(crate) const VERSIONS: u8 = b'V';
/// A group and an account in it, in both orders.
pub(crate) const GROUPED: u8 = b'G';
/// The first id of a page of authors' timelines. See `timelines`.
pub(crate) const BY_AUTHOR: u8 = b'a';
/// As `BY_AUTHOR`, for conversations.
pub(crate) const BY_CONVERSATION: u8 = b'c';
pub(crate) const DERIVED: u8 = b'd';
/// A kind of derived item, an item.
pub(crate) const BY_KIND: u8 = b'K';
/// A kind of derived item, a message, an item that was made from it, to whether it was only context.
pub(crate) const BY_INPUT: u8 = b'J';
/// The fingerprint of a request, the position of an entry that it made.
pub(crate) const BY_REQUEST: u8 = b'Q';
/// A table of timelines, the first id of a run. See `filters`.
pub(crate) const FILTER: u8 = b'f';
/// The fingerprint of a verified address, person.
pub(crate) const BY_ADDRESS: u8 = b'e';
/// Register, the fingerprint of a name, to the entry that is in force under it. See `registers`.
pub(crate) const IN_FORCE: u8 = b'F';
/// The id of a message, to the last entry that says that a released hold covered it.
pub(crate) const RELEASED: u8 = b'H';
/// Person, a chat in which a message of theirs was until it was purged.
pub(crate) const WROTE_IN: u8 = b'W';
/// Import or configured source, step, to the entry that took that step.
pub(crate) const IMPORT: u8 = b'I';
/// A matter, an action, the position of an entry in that matter's trail.
pub(crate) const IN_MATTER: u8 = b'M';
/// A matter, the fingerprint of one of its tags.
pub(crate) const TAGS: u8 = b'T';
/// A message, the position of an entry that put a tag on it or took one off.
pub(crate) const TAGGED: u8 = b'U';
/// The fingerprint of a label or a tag, message.
pub(crate) const LABELLED: u8 = b'L';
/// The fingerprint of a name, the position of an entry that placed something under it.
pub(crate) const BY_NAME: u8 = b'N';
/// The fingerprint of a message's, person's or conversation's key, to its id.
pub(crate) const IDENTITY: u8 = b'i';
pub(crate) const CONVERSATION: u8 = b'k';
/// The first id of a page of rows. See `pages`.
pub(crate) const MESSAGE: u8 = b'm';
/// The id of an agent's note or outcome that is not purged.
pub(crate) const MEMO: u8 = b'n';
pub(crate) const PERSON: u8 = b'p';
/// As `BY_AUTHOR`, for parents and the roots of threads.
pub(crate) const REPLY: u8 = b'r';
/// Import, position of a resupply event.
pub(crate) const RESUPPLY: u8 = b's';
/// As `BY_AUTHOR`, for those whom a message names or once named, other than as its present author.
pub(crate) const BY_PARTY: u8 = b't';
pub(crate) const AUDIT: u8 = b'u';
/// Action, position.
pub(crate) const BY_ACTION: u8 = b'v';
/// Position, table, id: what changed, other than by a message's first event. Views that lag read it.
pub(crate) const TOUCHED: u8 = b'z';

/// The fingerprint of a call that stored records, to the event that has its result. It outlasts a purge of that
/// event but not a replay, so it lies past `TOUCHED`, where digests end.
pub(crate) const CALL: u8 = b'~';

const BYTES_MAX: usize = 25;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Key {
    bytes: [u8; BYTES_MAX],
    length: u8,
}

impl Key {
    pub fn new(table: u8) -> Self {
        Self { bytes: [0; BYTES_MAX], length: 0 }.bytes(&[table])
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(&number.to_be_bytes())
    }

    /// Sorts as the bytes do, without a call to compare them.
    pub fn order(&self) -> (u128, u128, u8) {
        let (first, last) = (self.bytes.first_chunk(), self.bytes.last_chunk());
        let number = |bytes: Option<&[u8; 16]>| u128::from_be_bytes(*bytes.expect("a key has room for 16 bytes"));
        (number(first), number(last), self.length)
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.bytes[usize::from(self.length)..][..bytes.len()].copy_from_slice(bytes);
        self.length += bytes.len() as u8;
        self
    }
}

impl AsRef<[u8]> for Key {
    fn as_ref(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

/// The number that a key, or an identity's value, ends in.
pub(crate) fn last_number(bytes: &[u8]) -> u64 {
    bytes.last_chunk().map_or(0, |last| u64::from_be_bytes(*last))
}
