//! What do all the chapters' notes come to?
//!
//! Two passes, a few chapters at a time. The first adds up counts, and so settles which topics, tickets and people
//! get a page. The second files each thread and finding in the dossier of every page that may show it.

mod dossier;
mod filing;
mod standing;
mod topics;

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use annals_archive::Result;
pub(crate) use dossier::Dossier;
use foldhash::{HashMap, HashSet};
pub(crate) use standing::Standings;
pub(crate) use topics::{Topic, coarse};

use crate::{
    analysis::{key_of, name_words},
    corrections::Corrections,
    folder::{THREADS, TICKETS, TOPICS},
    ledger::{Activity, Chapter, Ledger},
    markdown::one_line,
    names::{Names, Paths, slug},
    notes::{Kind, TermCount, ThreadNote},
    parallel,
    period::{Day, Month},
    schema::PageType,
    shelf::Shelf,
};

const CHAPTERS_AT_ONCE_MAX: usize = 8;
const TICKETS_MAX: usize = 1000;
/// With more, an issue whose address was pasted only once gets no page.
const TICKETS_ALL_PAGED_MAX: usize = 31;
const PEOPLE_MAX: usize = 2000;
/// With more authors than this, one who wrote once or twice gets no page.
const PEOPLE_ALL_PAGED_MAX: usize = 255;
const PERSON_MESSAGES_MIN: u32 = 3;
const TITLE_CHARS_MAX: usize = 100;

pub(crate) struct Ticket {
    pub name: String,
    pub path: String,
    pub messages: u32,
    pub dossier: Dossier,
}

#[derive(Default)]
pub(crate) struct Week {
    pub messages: u64,
    pub dossier: Dossier,
}

#[derive(Default)]
pub(crate) struct Survey {
    /// The weightiest first.
    pub topics: Vec<Topic>,
    /// Titles and numbers of threads of some that only the limit on topics kept out.
    pub missed_topics: Vec<(String, u32)>,
    /// By name.
    pub tickets: Vec<Ticket>,
    /// Everyone who wrote.
    pub authors: BTreeMap<u64, Activity>,
    /// Those who get a page.
    pub people: HashMap<u64, Dossier>,
    pub conversations: HashMap<u64, Dossier>,
    /// By their Mondays.
    pub weeks: BTreeMap<Day, Week>,
    pub months: BTreeMap<Month, Dossier>,
    pub whole: Dossier,
    /// Those that get a page, with its path, by their first message.
    pub threads: BTreeMap<u64, (String, Arc<ThreadNote>)>,
    pub standings: Standings,
    topic_places: HashMap<u64, usize>,
}

/// One thread decodes while this one takes. False if some notes are missing or damaged.
fn read_all<T: Send>(
    ledger: &Ledger,
    read: impl Fn(u64, &Chapter) -> Result<Option<T>> + Sync,
    mut take: impl FnMut(T),
) -> Result<bool> {
    let (mut chapters, mut is_whole) = (Vec::from_iter(ledger.chapters()), true);
    // The latest first: they win ties, and those of one time go to the same few dossiers.
    chapters.sort_by_key(|(_, chapter)| Reverse(chapter.period));
    let read_some = |some: &[(u64, &Chapter)]| some.iter().map(|&(id, chapter)| read(id, chapter)).collect();
    parallel::pipe(
        chapters.len() > CHAPTERS_AT_ONCE_MAX,
        |give| chapters.chunks(CHAPTERS_AT_ONCE_MAX).map(read_some).try_for_each(|read: Result<_>| give(read?)),
        |read: Vec<Option<T>>| {
            is_whole &= read.iter().all(Option::is_some);
            read.into_iter().flatten().for_each(&mut take);
            Ok(())
        },
    )?;
    Ok(is_whole)
}

impl Survey {
    /// `None` if some notes are missing or damaged.
    pub fn of(ledger: &Ledger, shelf: &Shelf, names: &Names, corrections: &Corrections) -> Result<Option<Self>> {
        let (mut terms, mut tickets) = (HashMap::<u64, TermCount>::default(), HashMap::<String, u32>::default());
        let (mut replied_to, mut threads) = (HashSet::default(), 0u32);
        let is_whole = read_all(
            ledger,
            |id, chapter| shelf.counts(id, chapter),
            |counts| {
                for count in counts.terms.iter() {
                    terms.entry(count.key).and_modify(|sum| sum.add(&count)).or_insert(count);
                }
                counts.tickets.into_iter().for_each(|(name, messages)| *tickets.entry(name).or_default() += messages);
                replied_to.extend(counts.replied_to);
                threads = threads.saturating_add(counts.threads);
            },
        )?;
        if !is_whole {
            return Ok(None);
        }

        let (mut survey, schema) = (Self::default(), &names.scope.schema);
        survey.choose_people(ledger, names)?;
        for &id in survey.authors.keys() {
            let words =
                names.person(id)?.filter(|label| !label.bot).map_or(Vec::new(), |label| name_words(&label.name));
            let keys = words.iter().map(|word| key_of(word)).chain([key_of(&words.concat())]);
            keys.filter(|&key| !names.vocabulary.names(key)).for_each(|key| _ = terms.remove(&key));
        }
        let paged;
        (survey.topics, paged) = topics::choose(terms, threads, schema);
        survey.topic_places = survey.topics.iter().enumerate().map(|(place, topic)| (topic.count.key, place)).collect();
        if schema.has(PageType::Ticket) {
            survey.choose_tickets(tickets);
        }

        let mut filing = filing::Filing::new(&mut survey, schema, corrections, replied_to, paged);
        if !read_all(ledger, |id, chapter| shelf.notes(id, chapter), |notes| filing.add(notes))? {
            return Ok(None);
        }
        for thread in filing.into_summaries() {
            let title = thread.details.summary.as_ref().map_or("", |summary| &summary.title);
            let path = format!("{THREADS}/{}m{}.md", slug(title), thread.brief.headline.thread);
            survey.threads.insert(thread.brief.headline.thread, (path, thread));
        }
        survey.name_topics(names, paged);
        let statements = survey
            .months
            .values()
            .flat_map(|month| [Kind::Decision, Kind::Figure].map(|kind| &month.findings(kind).items));
        survey.standings = standing::judge(statements.flatten().collect());
        Ok(Some(survey))
    }

    fn choose_people(&mut self, ledger: &Ledger, names: &Names) -> Result<()> {
        let mut authors = HashMap::<u64, Activity>::default();
        for share in ledger.chapters().flat_map(|(_, chapter)| chapter.shares.iter()) {
            authors.entry(share.person).or_default().add(share.activity);
        }
        self.authors = authors.into_iter().collect();
        let schema = &names.scope.schema;
        let least = if self.authors.len() > PEOPLE_ALL_PAGED_MAX { PERSON_MESSAGES_MIN } else { 1 };
        let least = u64::from(schema.thresholds.person_messages.unwrap_or(least));
        let mut chosen = Vec::new();
        for (&id, activity) in
            self.authors.iter().filter(|(_, activity)| schema.has(PageType::Person) && activity.messages >= least)
        {
            chosen.extend(names.person(id)?.map(|_| (Reverse(coarse(activity.messages as u32)), id)));
        }
        chosen.sort_unstable();
        self.people = chosen.into_iter().take(PEOPLE_MAX).map(|(_, id)| (id, Dossier::default())).collect();
        Ok(())
    }

    fn choose_tickets(&mut self, tickets: HashMap<String, u32>) {
        let mut tickets = Vec::from_iter(tickets);
        if tickets.len() > TICKETS_ALL_PAGED_MAX {
            tickets.retain(|(name, messages)| *messages > 1 || !name.contains('#'));
        }
        tickets.sort_unstable_by(|one, other| (coarse(other.1), &one.0).cmp(&(coarse(one.1), &other.0)));
        tickets.truncate(TICKETS_MAX);
        tickets.sort_unstable();
        let mut paths = Paths::under(TICKETS);
        let ticket = |(name, messages): (String, u32)| Ticket {
            path: paths.take(&name),
            name,
            messages,
            dossier: Dossier::default(),
        };
        self.tickets = tickets.into_iter().map(ticket).collect();
    }

    fn name_topics(&mut self, names: &Names, paged: usize) {
        for topic in &mut self.topics {
            let given = names.scope.schema.aliases.keys().find(|name| key_of(name) == topic.count.key);
            let commonest = topic.spellings.iter().max_by_key(|&(spelling, threads)| (coarse(*threads), spelling));
            topic.title =
                one_line(given.or(commonest.map(|(spelling, _)| spelling)).map_or("", String::as_str), TITLE_CHARS_MAX);
        }
        self.missed_topics = self.topics.drain(paged..).map(|topic| (topic.title, topic.count.threads)).collect();
        self.topic_places.retain(|_, place| *place < paged);
        // By key, so that which of two like names gets the plain path does not turn on their counts.
        let (mut by_key, mut paths) = (Vec::from_iter(&mut self.topics), Paths::under(TOPICS));
        by_key.sort_unstable_by_key(|topic| topic.count.key);
        by_key.into_iter().for_each(|topic| topic.path = paths.take(&topic.title));
    }

    pub fn topic(&self, key: u64) -> Option<&Topic> {
        self.topic_places.get(&key).map(|&place| &self.topics[place])
    }

    fn ticket_place(&self, name: &str) -> Option<usize> {
        self.tickets.binary_search_by(|ticket| ticket.name.as_str().cmp(name)).ok()
    }

    pub fn ticket(&self, name: &str) -> Option<&Ticket> {
        self.ticket_place(name).map(|place| &self.tickets[place])
    }

    /// The topics that set a dossier apart: weighty there, and not weighty everywhere.
    pub fn topics_of(&self, dossier: &Dossier, limit: usize) -> Vec<&Topic> {
        let scored = dossier.topics.iter().map(|(&place, &weight)| {
            let (topic, weight) = (&self.topics[place], u128::from(weight));
            (Reverse(weight * weight * 64 / u128::from(coarse(topic.count.threads) + 4)), topic.count.key, place)
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_unstable();
        scored.into_iter().take(limit).map(|(.., place)| &self.topics[place]).collect()
    }
}
