//! What does each kind of page say? These functions only read; `build` writes what they give.

mod added;
mod claims;
mod conversation;
mod digest;
mod index;
mod lists;
mod log;
mod page;
mod person;
mod prose;
mod thread;
mod ticket;
mod topic;
mod transcript;

use std::cmp::Reverse;

use annals_archive::Result;
use foldhash::HashMap;
pub(crate) use index::{Row, index};
pub(crate) use page::Page;
pub(crate) use transcript::transcript;

use crate::{
    additions::Additions,
    corrections::Corrections,
    ledger::{Activity, Chapter, Ledger},
    markdown::{count, inline, number},
    names::{Label, Names},
    notes::Excerpt,
    period::{Month, Period, UNDATED, month_of},
    survey::{Dossier, Survey},
};

/// All that the pages other than transcripts are made from.
pub(crate) struct Context<'a> {
    pub names: &'a Names<'a>,
    pub corrections: &'a Corrections,
    pub additions: &'a Additions,
    pub ledger: &'a Ledger,
    pub survey: &'a Survey,
    /// The name of everyone who wrote, and the path of their page if they have one.
    authors: HashMap<u64, (String, Option<String>)>,
    /// Each author's part in each conversation.
    shares: HashMap<u64, Vec<(u64, Activity)>>,
    /// For each conversation, the path of each transcript with the month that follows it, oldest first.
    transcripts: HashMap<u64, Vec<(Month, String)>>,
    added: Vec<added::Added<'a>>,
}

/// Drafts one page, and gives its line in the index.
pub(crate) type Job<'a> = Box<dyn Fn() -> Result<(Page, Option<Row>)> + Sync + 'a>;

fn job<'a>(draft: impl Fn() -> Result<(Page, Row)> + Sync + 'a) -> Job<'a> {
    Box::new(move || draft().map(|(page, row)| (page, Some(row))))
}

impl<'a> Context<'a> {
    pub fn new(
        names: &'a Names,
        corrections: &'a Corrections,
        additions: &'a Additions,
        ledger: &'a Ledger,
        survey: &'a Survey,
    ) -> Result<Self> {
        let (mut authors, mut shares) = (HashMap::default(), HashMap::<u64, Vec<(u64, Activity)>>::default());
        for &id in survey.authors.keys() {
            let label = names.person(id)?;
            authors.extend(
                label.map(|label| (id, (label.shown.clone(), survey.people.contains_key(&id).then(|| label.path())))),
            );
        }
        for (conversation, chapter) in ledger.chapters() {
            for share in chapter.shares.iter() {
                let parts = shares.entry(share.person).or_default();
                match parts.last_mut() {
                    Some((last, activity)) if *last == conversation => activity.add(share.activity),
                    _ => parts.push((conversation, share.activity)),
                }
            }
        }
        let (transcripts, added) = Default::default();
        let mut context = Self { names, corrections, additions, ledger, survey, authors, shares, transcripts, added };
        let paths = context.conversations().map(|(id, label, chapters)| {
            let path = |chapter: &Chapter| (chapter.period.months().end, label.transcript_path(chapter.period));
            (id, chapters.iter().map(path).collect())
        });
        context.transcripts = paths.collect();
        context.added = added::check(&context)?;
        Ok(context)
    }

    /// Every page but the transcripts and the index. The index lists them in this order.
    pub fn jobs(&self) -> Vec<Job<'_>> {
        let kinds = [
            topic::jobs,
            conversation::jobs,
            person::jobs,
            lists::jobs,
            digest::jobs,
            thread::jobs,
            ticket::jobs,
            added::jobs,
        ];
        let mut jobs: Vec<_> = kinds.into_iter().flat_map(|jobs| jobs(self)).collect();
        jobs.push(Box::new(|| Ok((log::log(self), None))));
        jobs
    }

    /// The conversations that have pages, in the order of their ids.
    fn conversations(&self) -> impl Iterator<Item = (u64, &'a Label, &'a [Chapter])> {
        let written = self.ledger.volumes.iter().filter(|(_, volume)| !volume.chapters.is_empty());
        written.filter_map(|(&id, volume)| Some((id, self.names.conversation(id)?, &volume.chapters[..])))
    }

    fn transcript_of(&self, excerpt: &Excerpt) -> Option<&str> {
        let (paths, month) = (self.transcripts.get(&excerpt.conversation)?, month_of(excerpt.sent_at));
        Some(&paths.get(paths.partition_point(|(end, _)| *end <= month))?.1)
    }

    fn person_link(&self, page: &Page, id: u64) -> String {
        let mut link = String::with_capacity(96);
        self.push_person_link(&mut link, page, id);
        link
    }

    fn push_person_link(&self, out: &mut String, page: &Page, id: u64) {
        match self.authors.get(&id) {
            Some((shown, Some(path))) if *path != page.path => page.push_link(out, shown, path, None),
            Some((shown, _)) => out.push_str(shown),
            None => out.push_str("Unknown author"),
        }
    }

    fn conversation_link(&self, page: &Page, id: u64) -> String {
        self.names.conversation(id).map_or(String::new(), |label| page.link(&label.shown, &label.path()))
    }

    fn topic_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        self.survey
            .topics_of(dossier, limit)
            .into_iter()
            .map(|topic| page.link(&inline(&topic.title), &topic.path))
            .collect()
    }

    fn people_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        let known = dossier.people.iter().filter(|(id, _)| self.authors.contains_key(id));
        heaviest(known, limit).into_iter().map(|(id, _)| self.person_link(page, id)).collect()
    }

    fn conversation_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        heaviest(&dossier.conversations, limit).into_iter().map(|(id, _)| self.conversation_link(page, id)).collect()
    }

    fn ticket_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        let tickets = heaviest(&dossier.tickets, limit).into_iter().map(|(place, _)| &self.survey.tickets[place]);
        tickets.map(|ticket| page.link(&inline(&ticket.name), &ticket.path)).collect()
    }
}

/// The first few of some things, each with its number, and then how many others there are.
fn counted(weights: &HashMap<u64, u64>, limit: usize, name: impl Fn(u64) -> String) -> Vec<String> {
    let first = heaviest(weights, limit).into_iter().map(|(id, weight)| format!("{} ({})", name(id), number(weight)));
    first.chain(and_others(weights.len(), limit)).collect()
}

/// What ends a series that shows only the first `limit`, if it leaves any out.
fn and_others(total: usize, limit: usize) -> Option<String> {
    (total > limit).then(|| format!("and {}", count((total - limit) as u64, "other")))
}

/// Such as `12 messages by 3 people`.
fn messages_by(messages: u64, people: u64) -> String {
    format!("{} by {}", count(messages, "message"), count(people, "person"))
}

fn month_heading(month: Month) -> String {
    if month == UNDATED { "Undated".into() } else { Period::month(month).name() }
}

fn heaviest<'a, K: Copy + Ord + 'a>(
    weights: impl IntoIterator<Item = (&'a K, &'a u64)>,
    limit: usize,
) -> Vec<(K, u64)> {
    best(weights.into_iter().map(|(key, weight)| (*key, *weight)), limit, |&(key, weight)| (Reverse(weight), key))
}

/// The first `limit` by `key`, which must leave no ties.
fn best<T, K: Ord>(items: impl IntoIterator<Item = T>, limit: usize, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > limit {
        items.select_nth_unstable_by_key(limit, &key);
        items.truncate(limit);
    }
    items.sort_unstable_by_key(key);
    items
}
