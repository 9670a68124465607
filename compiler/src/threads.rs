//! Which of a chapter's messages belong together, and which threads get room on a page that cannot hold them all?
//!
//! Both go by the store's rows alone, so messages that are not quoted are never opened.

use std::cmp::Reverse;

use annals_archive::{Reader, Result};
use annals_proto::{Channel, ConversationId, MessageId, Micros};
use foldhash::HashMap;

use crate::{
    census::belongs_to,
    ledger::Highlight,
    names::Names,
    period::{Day, Period, day_of},
    quote::Quote,
};

/// Chat messages that name no parent are one exchange until a pause this long, or until there are this many.
const PAUSE: Micros = 30 * 60_000_000;
const EXCHANGE_MESSAGES_MAX: usize = 50;
/// Only a month can have more, since longer periods are split.
const PAGE_QUOTES_MAX: usize = 2000;
/// On a page that cannot hold everything, so that no one thread takes it all.
const THREAD_QUOTES_MAX: usize = 100;
const HEADLINE_CANDIDATES_MAX: usize = 6;
const SENTENCE_BYTES_MIN: usize = 40;

#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub id: MessageId,
    pub sent_at: Option<Micros>,
    pub author: u64,
    pub by_bot: bool,
    /// Its source says that it answers something.
    pub is_reply: bool,
    /// What it answers, if that is in the chapter.
    pub parent: Option<MessageId>,
}

pub(crate) struct Thread {
    /// Oldest first, and never empty.
    pub entries: Vec<Entry>,
    /// Its source links its messages. Otherwise they only follow one another closely.
    pub is_stated: bool,
    /// How many of its first messages the page quotes.
    pub quoted: usize,
}

impl Entry {
    pub fn day(&self) -> Option<Day> {
        self.sent_at.map(day_of)
    }
}

impl Thread {
    pub fn highlight(&self) -> Highlight {
        let mut authors: Vec<_> = self.entries.iter().filter(|entry| !entry.by_bot).map(|entry| entry.author).collect();
        authors.sort_unstable();
        authors.dedup();
        let (opening, day) = (self.entries[0].id.0, self.entries[0].day());
        Highlight { opening, day, messages: self.entries.len() as u32, people: authors.len() as u32 }
    }

    /// The message that stands for it. An exchange often opens on a fragment, so there an early question or full
    /// sentence is preferred.
    pub fn headline(&self, quotes: &HashMap<MessageId, Quote>) -> Entry {
        let opening = self.entries[0];
        let early =
            self.entries.iter().filter(|entry| !self.is_stated && !entry.by_bot && entry.day() == opening.day());
        let telling = |entry: &&Entry| {
            let words = quotes.get(&entry.id).map_or(String::new(), |quote| quote.gist());
            let prose = words.split(' ').filter(|word| !word.contains(['/', '@'])).map(str::len).sum::<usize>();
            Reverse((prose >= SENTENCE_BYTES_MIN, prose >= SENTENCE_BYTES_MIN && words.contains(['?', '？', '؟'])))
        };
        early.take(HEADLINE_CANDIDATES_MAX).min_by_key(telling).copied().unwrap_or(opening)
    }

    fn is_continued_by(&self, next: &Entry) -> bool {
        let times = self.entries[self.entries.len() - 1].sent_at.zip(next.sent_at);
        !self.is_stated
            && self.entries.len() < EXCHANGE_MESSAGES_MAX
            && times.is_some_and(|(last, next)| next.saturating_sub(last) < PAUSE)
    }
}

/// Disjoint sets of places in a list. Each set goes by its earliest place.
struct Groups(Vec<usize>);

impl Groups {
    fn first_of(&mut self, mut place: usize) -> usize {
        while self.0[place] != place {
            self.0[place] = self.0[self.0[place]];
            place = self.0[place];
        }
        place
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.first_of(one), self.first_of(other));
        self.0[one.max(other)] = one.min(other);
    }
}

/// In the order in which they began.
pub(crate) fn gather(
    reader: &Reader,
    names: &Names,
    conversation: u64,
    period: Period,
    channel: Channel,
) -> Result<Vec<Thread>> {
    let (since, until) = period.bounds();
    let (mut entries, mut links) = (Vec::new(), Vec::new());
    for (sent_at, id) in reader.in_conversation(ConversationId(conversation), since, until)? {
        let Some(row) = reader.row(id)?.filter(|row| belongs_to(conversation, row, names)) else { continue };
        let facts = row.facts();
        // The parent last, since it is the better word on what is answered.
        let named =
            [&facts.thread, &facts.parent].into_iter().filter_map(|bytes| <[u8; 16]>::try_from(&bytes[..]).ok());
        links.extend(named.map(|fingerprint| (entries.len(), fingerprint)));
        let by_bot = names.person(facts.author)?.is_some_and(|author| author.bot);
        entries.push(Entry { id, sent_at, author: facts.author, by_bot, is_reply: false, parent: None });
    }
    let places: HashMap<_, _> = entries.iter().enumerate().map(|(place, entry)| (entry.id, place)).collect();
    // There a reply is shown where it was sent, and talk goes on around it.
    let is_one_stream = matches!(channel, Channel::Whatsapp | Channel::Telegram);
    let (mut groups, mut is_linked) = (Groups((0..entries.len()).collect()), vec![false; entries.len()]);
    let mut targets = HashMap::default();
    for (place, fingerprint) in links {
        // Replies to something that is not here still belong with the first of them.
        let (target, first_reply) = match targets.get(&fingerprint) {
            Some(&known) => known,
            None => (reader.identified_by(&fingerprint)?.and_then(|id| places.get(&id).copied()), place),
        };
        targets.insert(fingerprint, (target, first_reply));
        if target != Some(place) {
            entries[place].is_reply = true;
            entries[place].parent = target.map(|target| entries[target].id);
            if !is_one_stream {
                let other = target.unwrap_or(first_reply);
                groups.join(place, other);
                (is_linked[place], is_linked[other]) = (true, true);
            }
        }
    }
    let (mut threads, mut thread_of) = (Vec::<Thread>::new(), Vec::with_capacity(entries.len()));
    for (place, entry) in entries.into_iter().enumerate() {
        let is_stated = is_linked[place] || matches!(channel, Channel::Email | Channel::Document);
        let first = groups.first_of(place);
        if first == place && (is_stated || !threads.last().is_some_and(|last| last.is_continued_by(&entry))) {
            threads.push(Thread { entries: Vec::new(), is_stated, quoted: 0 });
        }
        thread_of.push(if first == place { threads.len() - 1 } else { thread_of[first] });
        threads[thread_of[place]].entries.push(entry);
    }
    give_room(&mut threads);
    Ok(threads)
}

/// The liveliest first. One that does not fit gives way to smaller ones.
fn give_room(threads: &mut [Thread]) {
    let mut room = PAGE_QUOTES_MAX;
    let all_fit = threads.iter().map(|thread| thread.entries.len()).sum::<usize>() <= room;
    let thread_max = if all_fit { room } else { THREAD_QUOTES_MAX.max(room / threads.len()) };
    let mut ranked: Vec<_> = threads.iter_mut().collect();
    ranked.sort_by_cached_key(|thread| thread.highlight().rank());
    for thread in ranked {
        let wanted = thread.entries.len().min(thread_max);
        if wanted <= room {
            thread.quoted = wanted;
            room -= wanted;
        }
    }
}
