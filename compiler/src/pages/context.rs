//! What may a draft know of the rest of the wiki? Only what it asks here, where each question is noted as a fact.

use std::{cell::RefCell, cmp::Reverse};

use annals_archive::Result;
use annals_proto::MessageId;
use foldhash::HashMap;
use prost::bytes::Bytes;

use super::{
    Job, Page, added, best, conversation, digest, facts::Fact, heaviest, lists, log, person, thread, ticket, topic,
};
use crate::notes::Standing;
use crate::{
    additions::Additions,
    corrections::{Correction, Corrections},
    grounding::Statement,
    ledger::{Author, Chapter, Ledger, Ticket, Topic},
    markdown::inline,
    names::{Label, Names},
    notes::Excerpt,
    period::date_of,
    short_hash,
    survey::{Dossier, Standings, Subject, Tie, coarse},
    tables::Tables,
};

/// All that the pages other than transcripts are made from. Whatever a job takes from here, and not through its
/// context, must go into its setting.
pub(crate) struct Sources<'a> {
    pub(super) names: &'a Names<'a>,
    pub(super) ledger: &'a Ledger,
    pub(super) standings: &'a Standings,
    pub(super) additions: &'a Additions,
    pub(super) added: Vec<added::Added<'a>>,
    corrections: &'a Corrections,
    tables: &'a Tables,
    /// Those that have a page, by key and by number.
    topics: [HashMap<u64, &'a Topic>; 2],
    /// By number.
    tickets: HashMap<u64, &'a Ticket>,
}

impl<'a> Sources<'a> {
    pub fn new(
        names: &'a Names,
        corrections: &'a Corrections,
        additions: &'a Additions,
        (ledger, tables): (&'a Ledger, &'a Tables),
        standings: &'a Standings,
    ) -> Result<Self> {
        let paged = || ledger.subjects.topics.iter().filter(|topic| topic.has_page);
        let topics = [paged().map(|it| (it.count.key, it)).collect(), paged().map(|it| (it.number, it)).collect()];
        let tickets = ledger.subjects.tickets.iter().map(|ticket| (ticket.number, ticket)).collect();
        let added = added::check(names, additions)?;
        Ok(Self { names, ledger, standings, additions, added, corrections, tables, topics, tickets })
    }

    /// Every page but the transcripts and the index.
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
            log::jobs,
        ];
        kinds.into_iter().flat_map(|jobs| jobs(self)).collect()
    }

    pub(super) fn dossier(&self, subject: Subject) -> Result<Dossier> {
        Dossier::of(self.tables, subject)
    }

    /// The conversations that have pages, in the order of their ids.
    pub(super) fn conversations(&self) -> impl Iterator<Item = (u64, &'a Label, &'a [Chapter])> {
        let written = self.ledger.volumes.iter().filter(|(_, volume)| !volume.chapters.is_empty());
        written.filter_map(|(&id, volume)| Some((id, self.names.conversation(id)?, &volume.chapters[..])))
    }
}

/// For drafting one page.
pub(crate) struct Context<'a> {
    sources: &'a Sources<'a>,
    facts: RefCell<Vec<u32>>,
}

impl<'a> Context<'a> {
    pub fn new(sources: &'a Sources<'a>) -> Self {
        Self { sources, facts: RefCell::default() }
    }

    /// As they are stored.
    pub fn into_facts(self) -> Bytes {
        let mut codes = self.facts.into_inner();
        codes.sort_unstable();
        codes.dedup();
        codes.into_iter().flat_map(u32::to_le_bytes).collect()
    }

    fn going_by(&self, fact: Fact) -> &'a Sources<'a> {
        self.facts.borrow_mut().push(fact.code());
        self.sources
    }

    pub(super) fn dossier(&self, subject: Subject) -> Result<Dossier> {
        self.going_by(Fact::Dossier(subject)).dossier(subject)
    }

    /// `None` unless they have a name.
    fn author(&self, id: u64) -> Option<&'a Author> {
        self.going_by(Fact::Author(id)).ledger.subjects.authors.get(&id).filter(|author| author.label != 0)
    }

    pub(super) fn topic(&self, key: u64) -> Option<&'a Topic> {
        self.going_by(Fact::Topic(key)).topics[0].get(&key).copied()
    }

    pub(super) fn ticket(&self, name: &str) -> Option<&'a Ticket> {
        let tickets = &self.going_by(Fact::Ticket(short_hash(name))).ledger.subjects.tickets;
        tickets.binary_search_by(|ticket| ticket.name.as_str().cmp(name)).ok().map(|place| &tickets[place])
    }

    /// Of the thread that began with this message.
    pub(super) fn thread_path(&self, id: u64) -> Option<&'a str> {
        self.going_by(Fact::Thread(id)).ledger.subjects.thread_pages.get(&id).map(|page| &page.path[..])
    }

    pub(super) fn correction(&self, id: MessageId) -> Option<&'a Correction> {
        self.going_by(Fact::Message(id.0)).corrections.of(id)
    }

    /// Any passage that overlaps a statement shares its fate.
    pub(super) fn standing(&self, excerpt: &Excerpt) -> Option<&'a Standing> {
        let in_message =
            self.going_by(Fact::Message(excerpt.id)).standings.range((excerpt.id, 0)..(excerpt.id, excerpt.end));
        in_message.map(|(_, standing)| standing).find(|standing| standing.of.end > excerpt.start)
    }

    pub(super) fn transcript_of(&self, excerpt: &Excerpt) -> Option<String> {
        let (id, date) = (excerpt.conversation, date_of(excerpt.sent_at));
        let chapter =
            self.going_by(Fact::Transcripts(id, date.0)).ledger.volumes.get(&id).and_then(|it| it.chapter_on(date));
        Some(self.going_by(Fact::Conversation(id)).names.conversation(id)?.transcript_path(chapter?.period))
    }

    /// The prose that was added to this page, if any, with what its evidence is read through.
    pub(super) fn prose_for(&self, page: &Page) -> Option<(&'a [Statement], &'a Names<'a>)> {
        let sources = self.going_by(Fact::Additions(short_hash(&page.id)));
        Some((sources.additions.prose.get(&page.id)?, sources.names))
    }

    /// To the added pages that are about this one.
    pub(super) fn added_links(&self, page: &Page) -> Vec<String> {
        let added = self.going_by(Fact::Additions(short_hash(&page.id))).added.iter();
        added.filter(|it| it.page.about.contains(&page.id)).map(|it| page.link(&inline(&it.title), &it.path)).collect()
    }

    pub(super) fn person_link(&self, page: &Page, id: u64) -> String {
        let mut link = String::with_capacity(96);
        self.push_person_link(&mut link, page, id);
        link
    }

    pub(super) fn push_person_link(&self, out: &mut String, page: &Page, id: u64) {
        match self.author(id) {
            Some(author) if author.has_page && author.path != page.path => {
                page.push_link(out, &author.shown, &author.path, None)
            }
            Some(author) => out.push_str(&author.shown),
            None => out.push_str("Unknown author"),
        }
    }

    pub(super) fn conversation_link(&self, page: &Page, id: u64) -> String {
        let label = self.going_by(Fact::Conversation(id)).names.conversation(id);
        label.map_or(String::new(), |label| page.link(&label.shown, &label.path()))
    }

    /// To the topics that set a dossier apart: weighty there, and not weighty everywhere.
    pub(super) fn topic_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        // One that is not shown can come to be only by becoming rarer, or with a change to the dossier.
        let by_number = &self.going_by(Fact::RarerTopic).topics[1];
        let scored = dossier.ties(Tie::Topics).filter_map(|(number, weight)| {
            let (count, weight) = (&by_number.get(&number)?.count, u128::from(weight));
            Some((Reverse(weight * weight * 64 / u128::from(coarse(count.threads) + 4)), count.key))
        });
        let topics = best(scored, limit, |scored| *scored).into_iter().filter_map(|(_, key)| self.topic(key));
        topics.map(|topic| page.link(&inline(&topic.title), &topic.path)).collect()
    }

    pub(super) fn people_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        let mut people = std::collections::BinaryHeap::from_iter(
            dossier.ties(Tie::People).map(|(id, weight)| (weight, Reverse(id))),
        );
        let named = std::iter::from_fn(|| people.pop()).filter(|&(_, Reverse(id))| self.author(id).is_some());
        named.take(limit).map(|(_, Reverse(id))| self.person_link(page, id)).collect()
    }

    pub(super) fn conversation_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        heaviest(dossier.ties(Tie::Conversations), limit)
            .into_iter()
            .map(|(id, _)| self.conversation_link(page, id))
            .collect()
    }

    pub(super) fn ticket_links(&self, page: &Page, dossier: &Dossier, limit: usize) -> Vec<String> {
        let named = dossier
            .ties(Tie::Tickets)
            .filter_map(|(number, weight)| Some((&self.sources.tickets.get(&number)?.name, weight)));
        let tickets = heaviest(named, limit).into_iter().filter_map(|(name, _)| self.ticket(name));
        tickets.map(|ticket| page.link(&inline(&ticket.name), &ticket.path)).collect()
    }
}
