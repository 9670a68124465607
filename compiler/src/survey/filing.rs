//! In which dossiers does a thread or a finding belong?

use std::{collections::BTreeMap, sync::Arc};

use annals_proto::MessageId;
use foldhash::HashSet;

use super::{Dossier, Survey, dossier::Best};
use crate::{
    corrections::Corrections,
    ledger::Activity,
    notes::{Excerpt, Finding, Kind, PackedNotes, PackedThread, ThreadNote},
    period::{Month, monday_of, month_of},
    schema::{PageType, Schema},
};

const FINDINGS_MAX: usize = 10;
const THREADS_MAX: usize = 10;
const QUOTATIONS_MAX: usize = 12;
const TICKET_QUOTATIONS_MAX: usize = 40;
/// Of one month.
const THREAD_PAGES_MAX: usize = 25;
const DOCUMENT_PAGES_MAX: usize = 200;
const LISTED_STATEMENTS_MAX: usize = 300;
const LISTED_ANSWERS_MAX: usize = 120;
const LISTED_OTHERS_MAX: usize = 60;
/// Shared among the topics of a thread, so that one about everything ties nothing closely.
const THREAD_WEIGHT: u64 = 120;
/// Whoever answers a question on a topic knows it better than whoever takes part.
const ANSWER_WEIGHT: u64 = 3;

pub(super) struct Filing<'a> {
    survey: &'a mut Survey,
    schema: &'a Schema,
    corrections: &'a Corrections,
    replied_to: HashSet<u64>,
    /// How many of the survey's topics get a page.
    paged: usize,
    /// By month, and whether they are documents.
    summaries: BTreeMap<(Month, bool), Best<Arc<ThreadNote>>>,
}

impl<'a> Filing<'a> {
    pub fn new(
        survey: &'a mut Survey,
        schema: &'a Schema,
        corrections: &'a Corrections,
        replied_to: HashSet<u64>,
        paged: usize,
    ) -> Self {
        Self { survey, schema, corrections, replied_to, paged, summaries: BTreeMap::new() }
    }

    /// The threads and documents that get a page.
    pub fn into_summaries(self) -> Vec<Arc<ThreadNote>> {
        self.summaries.into_values().flat_map(|best| best.items).collect()
    }

    pub fn add(&mut self, notes: PackedNotes) {
        let topics = Vec::from_iter(notes.keys.iter().map(|key| self.survey.topic_places.get(key).copied()));
        for (place, usage) in notes.uses(|at| topics[at]) {
            let topic = &mut self.survey.topics[place];
            *topic.spellings.entry(usage.spelling).or_default() += usage.threads;
            if let Some(telling) = &usage.telling {
                let best = if usage.defines { &mut topic.definitions } else { &mut topic.dossier.quotations };
                best.offer(telling, QUOTATIONS_MAX);
            }
        }
        for remark in notes.remarks() {
            if let Some(person) = self.survey.people.get_mut(&remark.author) {
                person.quotations.offer(&remark, QUOTATIONS_MAX);
            }
        }
        for (&day, &messages) in &notes.messages_by_day {
            self.survey.weeks.entry(monday_of(day)).or_default().messages += u64::from(messages);
        }
        notes.each_thread(|mut thread, keys| {
            thread.details.findings.retain(|finding| self.is_listed(finding));
            self.add_thread(&thread, &topics);
            let findings = match thread.details.summary {
                Some(_) => self.add_summary(thread, keys),
                None => thread.details.findings,
            };
            findings.into_iter().for_each(|finding| self.add_finding(Arc::new(finding)));
        });
    }

    fn topic_place(&self, key: &u64) -> Option<usize> {
        self.survey.topic_places.get(key).copied().filter(|&place| self.has_page(place))
    }

    fn has_page(&self, topic_place: usize) -> bool {
        topic_place < self.paged
    }

    fn is_listed(&self, finding: &Finding) -> bool {
        let retracted = |excerpt: &Excerpt| self.corrections.of(MessageId(excerpt.id)).is_some_and(|it| it.retracts);
        let is_on = match finding.kind() {
            Kind::Decision | Kind::Figure => self.schema.has(PageType::Decision),
            Kind::Commitment => self.schema.has(PageType::Commitment),
            Kind::Answered | Kind::Open => self.schema.has(PageType::Question),
        };
        let is_retracted = retracted(&finding.said)
            || (finding.kind() == Kind::Answered && finding.reply.as_ref().is_some_and(retracted));
        is_on && !is_retracted && !finding.identities.iter().any(|identity| self.replied_to.contains(identity))
    }

    /// The dossiers of the time and place of an excerpt, but for its month's.
    fn in_its_setting(&mut self, excerpt: &Excerpt, mut file: impl FnMut(&mut Dossier)) {
        file(&mut self.survey.whole);
        file(self.survey.conversations.entry(excerpt.conversation).or_default());
        if let Some(day) = excerpt.day() {
            file(&mut self.survey.weeks.entry(monday_of(day)).or_default().dossier);
        }
    }

    /// `topics` has, for each of the chapter's keys, its place in the survey's topics.
    fn add_thread(&mut self, thread: &PackedThread, topics: &[Option<usize>]) {
        let (headline, references) = (&thread.brief.headline, &thread.details.references);
        let is_discussion = thread.brief.people > 1 || thread.details.summary.is_some();
        let ranked = thread.terms.iter().zip(0..).filter_map(|(&term, rank)| {
            let place = topics[term as usize].filter(|&place| self.has_page(place))?;
            Some((place, rank < thread.dwelt_on, thread.named >> rank & 1 == 1))
        });
        // Each with whether the thread dwells on it, and whether the headline names it.
        let topics: Vec<_> = ranked.collect();
        let share = |is_dwelt_on| THREAD_WEIGHT * if is_dwelt_on { 3 } else { 1 } / (topics.len() as u64 + 2);
        let named = references.iter().flat_map(|reference| &reference.tickets);
        let mut tickets: Vec<_> = named.filter_map(|name| self.survey.ticket_place(name)).collect();
        tickets.sort_unstable();
        tickets.dedup();

        let tie = |dossier: &mut Dossier, is_listed: bool| {
            topics
                .iter()
                .for_each(|&(place, is_dwelt_on, _)| *dossier.topics.entry(place).or_default() += share(is_dwelt_on));
            if is_listed {
                dossier.threads.offer(&thread.brief, THREADS_MAX);
            }
        };
        let tie_fully = |dossier: &mut Dossier, is_listed: bool| {
            tie(dossier, is_listed);
            dossier.activity.add(Activity::on(headline.day()));
            *dossier.conversations.entry(headline.conversation).or_default() += 1;
            thread.voices.iter().for_each(|&person| *dossier.people.entry(person).or_default() += 1);
            tickets.iter().for_each(|&place| *dossier.tickets.entry(place).or_default() += 1);
        };
        // Each is given only what its page shows.
        tie(&mut self.survey.whole, is_discussion);
        let conversation = self.survey.conversations.entry(headline.conversation).or_default();
        tie(conversation, is_discussion);
        tickets.iter().for_each(|&place| *conversation.tickets.entry(place).or_default() += 1);
        if let Some(day) = headline.day() {
            tie_fully(&mut self.survey.weeks.entry(monday_of(day)).or_default().dossier, is_discussion);
        }
        tie(self.survey.months.entry(month_of(headline.sent_at)).or_default(), is_discussion);
        for &(place, _, is_named) in &topics {
            let dossier = &mut self.survey.topics[place].dossier;
            tie_fully(dossier, is_discussion && is_named);
            dossier.topics.remove(&place);
        }
        for &place in &tickets {
            let ticket = &mut self.survey.tickets[place];
            tie_fully(&mut ticket.dossier, is_discussion);
            ticket.dossier.tickets.remove(&place);
            let references = references.iter().filter(|reference| reference.tickets.contains(&ticket.name));
            references.for_each(|reference| ticket.dossier.quotations.offer(reference, TICKET_QUOTATIONS_MAX));
        }
        for &id in thread.voices {
            let Some(person) = self.survey.people.get_mut(&id) else { continue };
            tie(person, is_discussion && id == headline.author);
            thread
                .voices
                .iter()
                .filter(|&&other| other != id)
                .for_each(|&other| *person.people.entry(other).or_default() += 1);
        }
    }

    /// Offers it a page of its own, and gives its findings back.
    fn add_summary(&mut self, thread: PackedThread, keys: &[u64]) -> Vec<Finding> {
        let PackedThread { brief, voices, terms, dwelt_on, named, details } = thread;
        let is_document = details.summary.as_ref().is_some_and(|summary| summary.is_document);
        let (pages, limit) =
            if is_document { (PageType::Document, DOCUMENT_PAGES_MAX) } else { (PageType::Thread, THREAD_PAGES_MAX) };
        let (month, findings) = (month_of(brief.headline.sent_at), details.findings.clone());
        if self.schema.has(pages) {
            let terms = terms.iter().map(|&term| keys[term as usize]).collect();
            let thread = Arc::new(ThreadNote { brief, voices: voices.into(), terms, dwelt_on, named, details });
            self.summaries.entry((month, is_document)).or_default().offer(&thread, limit);
        }
        findings
    }

    fn add_finding(&mut self, finding: Arc<Finding>) {
        let limit = match finding.kind() {
            Kind::Decision | Kind::Figure => LISTED_STATEMENTS_MAX,
            Kind::Answered => LISTED_ANSWERS_MAX,
            Kind::Commitment | Kind::Open => LISTED_OTHERS_MAX,
        };
        self.survey.months.entry(month_of(finding.said.sent_at)).or_default().offer(&finding, limit);
        self.in_its_setting(&finding.said, |dossier| dossier.offer(&finding, FINDINGS_MAX));
        // An answer is to its author's credit, not the asker's.
        let answer = finding.reply.as_ref().filter(|_| finding.kind() == Kind::Answered);
        let owner = answer.unwrap_or(&finding.said).author;
        for key in &finding.terms {
            let Some(place) = self.topic_place(key) else { continue };
            let dossier = &mut self.survey.topics[place].dossier;
            dossier.offer(&finding, FINDINGS_MAX);
            answer.into_iter().for_each(|answer| *dossier.people.entry(answer.author).or_default() += ANSWER_WEIGHT);
        }
        self.survey.people.get_mut(&owner).into_iter().for_each(|person| person.offer(&finding, FINDINGS_MAX));
        let named = finding.reply.iter().chain([&finding.said]).flat_map(|excerpt| &excerpt.tickets);
        let mut tickets: Vec<_> = named.filter_map(|name| self.survey.ticket_place(name)).collect();
        tickets.sort_unstable();
        tickets.dedup();
        tickets.into_iter().for_each(|place| self.survey.tickets[place].dossier.offer(&finding, FINDINGS_MAX));
    }
}
