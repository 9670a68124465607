//! Which messages make up a chapter, and which of them does their source link?

use std::collections::BTreeMap;

use annals_archive::Result;
use annals_proto::{Channel, ConversationId};
use foldhash::HashMap;

use crate::{
    census::belongs_to,
    ledger::Activity,
    names::{Label, Names},
    period::{Day, Period, day_of},
    quote::{OPENED_AT_ONCE_MAX, Quote},
    short_hash,
};

/// The words of one chapter that are held at once. In one that has more, each message is cut to its share.
const WORDS_BYTES_MAX: usize = 64 << 20;
const SHARE_BYTES_MIN: usize = 400;

/// Where a chapter stands in its conversation.
pub(crate) struct Place<'a> {
    pub conversation: u64,
    pub period: Period,
    pub label: &'a Label,
    pub previous: Option<Period>,
    pub next: Option<Period>,
}

impl<'a> Place<'a> {
    pub fn all(conversation: u64, label: &'a Label, periods: &[Period]) -> Vec<Self> {
        let place = |(index, &period): (usize, &Period)| {
            let (previous, next) = (periods[..index].last().copied(), periods.get(index + 1).copied());
            Self { conversation, period, label, previous, next }
        };
        periods.iter().enumerate().map(place).collect()
    }

    pub fn path(&self) -> String {
        self.label.transcript_path(self.period)
    }

    pub fn setting(&self) -> u64 {
        let [previous, next] = [self.previous, self.next].map(|period| period.map(Period::suffix).unwrap_or_default());
        short_hash(format!("{} {previous} {next}", self.label.hash()))
    }
}

pub(crate) struct Entry {
    pub quote: Quote,
    pub by_bot: bool,
    /// Its source says that it answers something.
    pub is_reply: bool,
    /// The place of what it answers, if that is in the chapter.
    pub parent: Option<usize>,
    /// The identity of what it answers, if that is not.
    pub parent_elsewhere: Option<u64>,
    /// The place of the first message that its source links it with, if any is.
    pub group: Option<usize>,
    /// The day under which the transcript quotes it.
    pub heading: Option<Day>,
}

impl Entry {
    pub fn day(&self) -> Option<Day> {
        self.quote.sent_at.map(day_of)
    }
}

/// Disjoint sets of places in a list. Each set goes by its earliest place.
pub(crate) struct Groups {
    above: Vec<usize>,
    sizes: Vec<usize>,
}

impl Groups {
    pub fn apart(places: usize) -> Self {
        Self { above: (0..places).collect(), sizes: vec![1; places] }
    }

    pub fn first_of(&mut self, mut place: usize) -> usize {
        while self.above[place] != place {
            self.above[place] = self.above[self.above[place]];
            place = self.above[place];
        }
        place
    }

    pub fn size_of(&mut self, place: usize) -> usize {
        let first = self.first_of(place);
        self.sizes[first]
    }

    pub fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first_of(one), self.first_of(other));
        if one != other {
            self.above[one.max(other)] = one.min(other);
            self.sizes[one.min(other)] += self.sizes[one.max(other)];
        }
    }
}

/// Enough of a fingerprint to tell messages apart.
pub(crate) fn identity(fingerprint: &[u8; 16]) -> u64 {
    u128::from_le_bytes(*fingerprint) as u64
}

/// Oldest first.
pub(crate) fn read(names: &Names, place: &Place) -> Result<Vec<Entry>> {
    let reader = names.reader;
    let (since, until) = place.period.bounds();
    let timeline = reader.in_conversation(ConversationId(place.conversation), since, until)?;
    let mut rows = reader.rows_of(&Vec::from_iter(timeline.into_iter().map(|(_, id)| id)))?;
    let belongs = rows.iter().map(|(id, row)| belongs_to(place.conversation, *id, row, names));
    let mut belongs = belongs.collect::<Result<Vec<_>>>()?.into_iter();
    rows.retain(|_| belongs.next() == Some(true));
    let share = (WORDS_BYTES_MAX / rows.len().max(1)).max(SHARE_BYTES_MIN);
    let (mut entries, mut links, mut places) = (Vec::with_capacity(rows.len()), Vec::new(), HashMap::default());
    let mut rows = rows.into_iter().peekable();
    while rows.peek().is_some() {
        for message in reader.open(rows.by_ref().take(OPENED_AT_ONCE_MAX).collect(), &names.access)? {
            let Some(mut quote) = Quote::of(&message) else { continue };
            quote.cut(share);
            let facts = message.row.facts();
            // The parent last, since it is the better word on what is answered.
            let named = [&facts.thread, &facts.parent].into_iter().filter_map(|bytes| bytes[..].try_into().ok());
            links.extend(named.map(|fingerprint| (entries.len(), identity(fingerprint))));
            places.extend(quote.identities.iter().map(|&identity| (identity, entries.len())));
            let by_bot = names.person(facts.author)?.is_some_and(|author| author.is_machine());
            entries.push(Entry {
                quote,
                by_bot,
                is_reply: false,
                parent: None,
                parent_elsewhere: None,
                group: None,
                heading: None,
            });
        }
    }
    let (mut groups, mut first_replies) = (Groups::apart(entries.len()), HashMap::default());
    for (place, identity) in links {
        let target = places.get(&identity).copied();
        if target != Some(place) {
            let entry = &mut entries[place];
            (entry.is_reply, entry.parent, entry.parent_elsewhere) =
                (true, target, target.is_none().then_some(identity));
            // Replies to something that is not here still belong with the first of them.
            groups.join(place, target.unwrap_or_else(|| *first_replies.entry(identity).or_insert(place)));
        }
    }
    let stands_alone = matches!(place.label.channel, Channel::Email | Channel::Document);
    for (place, entry) in entries.iter_mut().enumerate() {
        entry.group = (stands_alone || entry.is_reply || groups.size_of(place) > 1).then(|| groups.first_of(place));
    }
    Ok(entries)
}

/// Each author's part, in the order of their ids.
pub(crate) fn shares(entries: &[Entry]) -> Vec<(u64, Activity)> {
    let mut shares = BTreeMap::<u64, Activity>::new();
    for entry in entries.iter().filter(|entry| entry.quote.author != 0) {
        shares.entry(entry.quote.author).or_default().add(Activity::on(entry.day()));
    }
    shares.into_iter().collect()
}

/// There a reply is shown where it was sent, and talk goes on around it.
pub(crate) fn is_one_stream(channel: Channel) -> bool {
    matches!(channel, Channel::Whatsapp | Channel::Telegram)
}
