//! Which pages may have changed?
//!
//! A draft reaches the rest of the wiki only through its `Context`, which notes each *fact* that it is asked for, found
//! or not. The facts are stored with the page. A save works out which have changed, by comparing two ledgers.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::{
    ledger::{Author, Ledger, Subjects, Topic, Volume},
    period::Month,
    short_hash,
    survey::{Subject, Surveyed, coarse},
};

#[derive(Clone, Copy)]
pub(super) enum Fact {
    Dossier(Subject),
    /// Their name, and whether they have a page.
    Author(u64),
    /// Its name.
    Conversation(u64),
    /// Which transcripts a conversation has for a month.
    Transcripts(u64, Month),
    /// Its title, its path, and how common it is.
    Topic(u64),
    /// Some topic has become less common, and so may stand out where it did not.
    RarerTopic,
    /// By a hash of its name: its path.
    Ticket(u64),
    /// Its path.
    Thread(u64),
    /// Its correction, and whether its statements stand.
    Message(u64),
    /// By a hash of a page's id: what is added to it.
    Additions(u64),
}

impl Fact {
    /// Two facts with one code only have a page drafted in vain.
    pub fn code(self) -> u32 {
        let (kind, one, other): (u64, u64, u64) = match self {
            Self::Dossier(subject) => {
                let [letter, number @ ..] = subject.key();
                (0, u64::from_be_bytes(number), letter.into())
            }
            Self::Author(id) => (1, id, 0),
            Self::Conversation(id) => (2, id, 0),
            Self::Transcripts(id, month) => (3, id, month.into()),
            Self::Topic(key) => (4, key, 0),
            Self::RarerTopic => (5, 0, 0),
            Self::Ticket(hash) => (6, hash, 0),
            Self::Thread(id) => (7, id, 0),
            Self::Message(id) => (8, id, 0),
            Self::Additions(hash) => (9, hash, 0),
        };
        // It is stored, so no hasher of the standard library's will do.
        let mix = |sum: u64, part: u64| (sum.rotate_left(29) ^ part).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ([one, other, kind].into_iter().fold(1, mix) >> 32) as u32
    }
}

/// The keys that only one map has, or whose values `look` different in each.
pub(crate) fn differing<'a, K: Ord, V, Seen: PartialEq>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
    look: impl Fn(&'a V) -> Seen + 'a,
) -> impl Iterator<Item = &'a K> {
    let gone = old.keys().filter(|key| !new.contains_key(key));
    new.iter().filter(move |(key, value)| old.get(key).map(&look) != Some(look(value))).map(|(key, _)| key).chain(gone)
}

pub(crate) struct ChangedFacts(HashSet<u32>);

impl ChangedFacts {
    pub fn between(old: &Ledger, new: &Ledger, surveyed: &Surveyed) -> Self {
        let mut facts = Vec::from_iter(surveyed.subjects.iter().copied().map(Fact::Dossier));
        let [former, standings] = &surveyed.standings;
        facts.extend(differing(former, standings, |standing| standing).map(|&(id, _)| Fact::Message(id)));
        facts.extend(differing(&old.corrections, &new.corrections, |hash| hash).map(|&id| Fact::Message(id)));
        // Their evidence is opened again at every save.
        facts.extend(old.added_to.iter().chain(&new.added_to).map(|&hash| Fact::Additions(hash)));
        facts.extend(differing(&old.volumes, &new.volumes, |volume| volume.label).map(|&id| Fact::Conversation(id)));
        for &id in differing(&old.volumes, &new.volumes, |volume| &volume.chapters) {
            facts.extend(
                recut_months([old, new].map(|ledger| ledger.volumes.get(&id)))
                    .map(|month| Fact::Transcripts(id, month)),
            );
        }
        add_subjects(&mut facts, &old.subjects, &new.subjects);
        Self(facts.into_iter().map(Fact::code).collect())
    }

    /// Of those that a page has stored.
    pub fn has_any(&self, codes: &[u8]) -> bool {
        codes.as_chunks().0.iter().any(|&code| self.0.contains(&u32::from_le_bytes(code)))
    }
}

/// The months whose messages are in other transcripts than they were.
fn recut_months(volumes: [Option<&Volume>; 2]) -> impl Iterator<Item = Month> {
    let periods =
        volumes.map(|volume| BTreeSet::from_iter(volume.iter().flat_map(|it| &it.chapters).map(|it| it.period)));
    let recut = Vec::from_iter(&periods[0] ^ &periods[1]);
    let months = volumes.into_iter().flatten().flat_map(|volume| volume.months.keys().copied());
    months.filter(move |month| recut.iter().any(|period| period.months().contains(month)))
}

fn add_subjects(facts: &mut Vec<Fact>, old: &Subjects, new: &Subjects) {
    facts.extend(
        differing(&old.authors, &new.authors, |it: &Author| (it.label, it.has_page)).map(|&id| Fact::Author(id)),
    );
    facts.extend(differing(&old.thread_pages, &new.thread_pages, |page| &page.path).map(|&id| Fact::Thread(id)));
    let [former, tickets] = [old, new].map(|it| BTreeMap::from_iter(it.tickets.iter().map(|it| (&it.name, &it.path))));
    facts.extend(differing(&former, &tickets, |path| path).map(|name| Fact::Ticket(short_hash(name))));
    let [former, topics] =
        [old, new].map(|it| BTreeMap::from_iter(it.topics.iter().map(|topic| (topic.count.key, topic))));
    let commonness = |topic: &Topic| coarse(topic.count.threads);
    for &key in differing(&former, &topics, |topic| (&topic.title, &topic.path, commonness(topic))) {
        let is_rarer = former
            .get(&key)
            .zip(topics.get(&key))
            .is_some_and(|(old, new)| new.has_page && commonness(new) < commonness(old));
        facts.extend([Fact::Topic(key)].into_iter().chain(is_rarer.then_some(Fact::RarerTopic)));
    }
}
