//! Which wordings has a message had, and in what order?
//!
//! Edit times decide. Of wordings that have none, the one that first arrived later is the later, so sending an old one
//! again changes nothing. The first of them is taken for the original, and comes before every edit whenever it arrives.

use std::{cmp::Reverse, hash::BuildHasher};

use annals_proto::{Channel, JOURNAL_ENVELOPE, Micros, OriginalFormat, Position, Reading, Version};
use foldhash::HashMap;

use super::{Fact, StoredVersion, stored_version};

/// Whether two versions say the same, leaving aside when.
pub(crate) fn same_wording(one: &Version, other: &Version) -> bool {
    if one.adds_forwards_to(other) || other.adds_forwards_to(one) {
        return true;
    }
    let same_text = if one.revision.is_empty() || other.revision.is_empty() {
        one.subject == other.subject && one.text == other.text
    } else {
        one.revision == other.revision
    };
    (same_text && file_names(one).eq(file_names(other))) || same_original(one, other)
}

/// A file with no name is inline content, which a better reading may find where an earlier one did not.
fn file_names(version: &Version) -> impl Iterator<Item = &String> {
    version.attachments.iter().map(|file| &file.name).filter(|name| !name.is_empty())
}

/// An export may give in whole seconds the time that the service's API gives exactly.
pub(crate) fn is_timed_by(version: &Version, other: &Version) -> bool {
    [other.edited_at, edit_second(other)].contains(&version.edited_at)
}

fn edit_second(version: &Version) -> Option<Micros> {
    version.edited_at.map(|time| time.saturating_sub(time.rem_euclid(1_000_000)))
}

/// Whether both were read from the same bytes, however well.
pub(super) fn same_original(one: &Version, other: &Version) -> bool {
    sole_original(one).is_some_and(|bytes| sole_original(other) == Some(bytes))
}

/// A record in JSON may hold several wordings.
fn sole_original(version: &Version) -> Option<&[u8]> {
    let original = version.original.as_ref().filter(|it| it.format() != OriginalFormat::Json && !it.bytes.is_empty());
    original.map(|original| &original.bytes[..])
}

pub(crate) fn files_held(version: &Version) -> usize {
    version.attachments.iter().filter(|file| file.body.is_some()).count()
}

/// Finds, among a message's many versions, the few that a given one could be a copy of.
#[derive(Default)]
pub(crate) struct Wordings(HashMap<(u64, EditTime), Vec<usize>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum EditTime {
    Any,
    Stated(Option<Micros>),
    Inexact,
}

impl Wordings {
    pub fn insert(&mut self, version: &Version, reading: Reading, index: usize) {
        let time = if reading == Reading::Stated { EditTime::Stated(edit_second(version)) } else { EditTime::Inexact };
        for hash in self.hashes(version) {
            for time in [time, EditTime::Any] {
                self.0.entry((hash, time)).or_default().push(index);
            }
        }
    }

    /// The indexes of all that have the same wording and could have the same time, and perhaps of some more.
    pub fn candidates(&self, version: &Version, reading: Reading) -> impl Iterator<Item = usize> {
        let times = match reading {
            Reading::Stated => [Some(EditTime::Stated(edit_second(version))), Some(EditTime::Inexact)],
            Reading::Assumed | Reading::Told => [Some(EditTime::Any), None],
        };
        let keys = self.hashes(version).flat_map(move |hash| times.into_iter().flatten().map(move |time| (hash, time)));
        keys.filter_map(|key| self.0.get(&key)).flatten().copied()
    }

    /// One for each way in which [`same_wording`] compares.
    fn hashes(&self, version: &Version) -> impl Iterator<Item = u64> + use<> {
        let hasher = self.0.hasher();
        let names = Vec::from_iter(file_names(version));
        let by_revision = (!version.revision.is_empty()).then(|| hasher.hash_one((&version.revision, &names)));
        let by_original = sole_original(version).map(|bytes| hasher.hash_one(bytes));
        std::iter::once(hasher.hash_one((&version.subject, &version.text, &names)))
            .chain(by_revision)
            .chain(by_original)
            .chain([hasher.hash_one((&version.subject, version.text_before_forwards()))])
            .chain((!version.revision.is_empty()).then(|| hasher.hash_one(&version.revision)))
    }
}

struct Wording {
    stored: StoredVersion,
    reading: Reading,
    /// The rank of the first event that had it.
    arrived: Position,
    /// Its edit time or, if it has none, that of the edit which it is known to follow.
    time: Option<Micros>,
}

/// The distinct wordings, oldest first, and the copies that a fuller or corrected one replaces.
pub(super) fn in_order(facts: Vec<Fact>) -> (Vec<StoredVersion>, Vec<StoredVersion>) {
    if facts.len() <= 1 {
        return (facts.into_iter().filter_map(stored_version).collect(), Vec::new());
    }
    let channel = facts[0].1.channel();
    let all = facts.into_iter().filter_map(|fact| {
        let (reading, arrived) = (fact.1.reading(), fact.0.rank());
        let stored = stored_version(fact)?;
        Some(Wording { time: stored.version.edited_at, stored, reading, arrived })
    });
    let (mut kept, set_aside) = without_copies(all.collect());
    // A platform gives the time of its latest edit, so there a wording without one is always an earlier one.
    if channel == Channel::Other {
        follow_earlier_edits(&mut kept);
    }
    kept.sort_by(|one, other| order(one, channel).cmp(&order(other, channel)));
    (kept.into_iter().map(|wording| wording.stored).collect(), set_aside)
}

fn without_copies(mut all: Vec<Wording>) -> (Vec<Wording>, Vec<StoredVersion>) {
    if all.len() <= 1 {
        return (all, Vec::new());
    }
    all.sort_by(|one, other| preference(one).cmp(&preference(other)));
    let (mut kept, mut index, mut set_aside) = (Vec::<Wording>::new(), Wordings::default(), Vec::new());
    for wording in all {
        let version = &wording.stored.version;
        let original = index.candidates(version, wording.reading).find(|&at| {
            let Wording { stored, reading, .. } = &kept[at];
            let times_are_exact = wording.reading == Reading::Stated && *reading == Reading::Stated;
            same_wording(&stored.version, version)
                && (!times_are_exact || is_timed_by(version, &stored.version) || is_timed_by(&stored.version, version))
        });
        if let Some(at) = original {
            kept[at].arrived = kept[at].arrived.min(wording.arrived);
            set_aside.push(wording.stored);
        } else {
            index.insert(version, wording.reading, kept.len());
            kept.push(wording);
        }
    }
    (kept, set_aside)
}

/// Of two copies, the one that sorts first is kept.
fn preference(Wording { stored, reading, .. }: &Wording) -> impl Ord + '_ {
    let told_at = (*reading == Reading::Told).then_some(stored.position);
    let (version, is_stated) = (&stored.version, *reading == Reading::Stated);
    Reverse((
        files_held(version),
        version.forwards().count(),
        version.reader,
        Reverse(version.unread_parts().count()),
        is_stated,
        version.edited_at != edit_second(version),
        told_at,
        &version.text,
    ))
}

/// Puts each wording that has no edit time, other than the original, after the edits that came before it.
fn follow_earlier_edits(wordings: &mut [Wording]) {
    wordings.sort_by_key(|wording| wording.arrived);
    let (mut latest, mut has_original) = (None, false);
    for wording in wordings {
        match wording.time {
            Some(_) => latest = latest.max(wording.time),
            None if has_original => wording.time = latest,
            None => has_original = true,
        }
    }
}

/// A chat that gives whole seconds sends its edits in order. Elsewhere, if the source gives two wordings one time, any
/// order will do that does not depend on arrival. So it is for copies of a mail, which is never edited: they differ only
/// by what a list added, or by what a mailbox did not keep of the journal's.
fn order(wording: &Wording, channel: Channel) -> impl Ord + '_ {
    let version = &wording.stored.version;
    let is_sent_in_order = matches!(channel, Channel::Slack | Channel::Telegram | Channel::Whatsapp);
    let arrived =
        (is_sent_in_order || version.edited_at.is_none() && channel != Channel::Email).then_some(wording.arrived);
    let is_journaled = version.original.iter().flat_map(|it| &it.cuts).any(|cut| cut == JOURNAL_ENVELOPE);
    (
        wording.time,
        files_held(version),
        version.attachments.len(),
        arrived,
        is_journaled,
        &version.text,
        &version.subject,
    )
}
