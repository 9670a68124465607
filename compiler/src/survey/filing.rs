//! In which dossiers does a thread or a finding belong?
//!
//! A chapter is filed in and filed out by the same code, so what is taken away is exactly what was given.

use std::{cell::OnceCell, collections::BTreeSet};

use annals_archive::Result;
use foldhash::{HashMap, HashSet};
use prost::{Message, bytes::Bytes};

use super::dossier::{Change, List, Subject, Tie, day_key};
use crate::{
    ledger::Subjects,
    notes::{Details, Excerpt, Finding, Kind, PackedNotes, PackedThread, ThreadNote},
    period::{monday_of, month_of},
    schema::{PageType, Schema},
    short_hash,
    tables::{Table, Tables},
};

const FINDINGS_MAX: u32 = 10;
const THREADS_MAX: u32 = 10;
const QUOTATIONS_MAX: u32 = 12;
const TICKET_QUOTATIONS_MAX: u32 = 40;
/// Of one month.
const THREAD_PAGES_MAX: u32 = 25;
const DOCUMENT_PAGES_MAX: u32 = 200;
const LISTED_STATEMENTS_MAX: u32 = 300;
const LISTED_ANSWERS_MAX: u32 = 120;
const LISTED_OTHERS_MAX: u32 = 60;
/// Of the whole wiki.
const CONFLICTS_MAX: u32 = 5000;
/// Shared among the topics of a thread, so that one about everything ties nothing closely.
const THREAD_WEIGHT: u64 = 120;
/// Whoever answers a question on a topic knows it better than whoever takes part.
const ANSWER_WEIGHT: u64 = 3;

/// All that filing depends on besides a chapter's notes: which subjects have pages, and which questions have replies.
pub(super) struct Selection<'a> {
    schema: &'a Schema,
    tables: &'a Tables,
    /// By key: its number, if it has a page.
    pub topics: HashMap<u64, Option<u64>>,
    /// By a hash of the name: its number.
    pub tickets: HashMap<u64, u64>,
    pub people: HashSet<u64>,
}

impl<'a> Selection<'a> {
    pub fn of(subjects: &Subjects, tables: &'a Tables, schema: &'a Schema) -> Self {
        Self {
            schema,
            tables,
            topics: subjects
                .topics
                .iter()
                .map(|topic| (topic.count.key, topic.has_page.then_some(topic.number)))
                .collect(),
            tickets: subjects.tickets.iter().map(|ticket| (short_hash(&ticket.name), ticket.number)).collect(),
            people: subjects.authors.iter().filter(|(_, author)| author.has_page).map(|(&id, _)| id).collect(),
        }
    }

    /// Those with a page, each once: the hash of its name, and its number.
    fn tickets_in<'e>(&self, excerpts: impl Iterator<Item = &'e Excerpt>) -> BTreeSet<(u64, u64)> {
        let named = excerpts.flat_map(|excerpt| &excerpt.tickets).map(short_hash);
        named.filter_map(|hash| Some((hash, *self.tickets.get(&hash)?))).collect()
    }

    /// Without the questions that another chapter replies to.
    fn listed<'f>(&self, findings: &'f [Finding]) -> Result<Vec<&'f Finding>> {
        let mut listed = Vec::new();
        for finding in findings {
            let replies =
                finding.identities.iter().map(|identity| self.tables.bytes(Table::RepliedTo, identity.to_be_bytes()));
            listed.extend(replies.collect::<Result<Vec<_>>>()?.iter().all(Option::is_none).then_some(finding));
        }
        Ok(listed)
    }
}

#[derive(Default)]
pub(super) struct Changes {
    pub by_subject: HashMap<Subject, Change>,
    /// If given, no other subject is filed under.
    pub only: Option<BTreeSet<Subject>>,
}

pub(super) struct Filing<'a> {
    pub changes: &'a mut Changes,
    pub selection: &'a Selection<'a>,
    /// Or else the chapter goes.
    pub comes: bool,
}

/// One subject's change, with the chapter's direction.
struct Folder<'a>(Option<&'a mut Change>, bool);

impl Folder<'_> {
    fn tie(&mut self, tie: Tie, weights: impl IntoIterator<Item = (u64, u64)>) -> &mut Self {
        if let Self(Some(change), comes) = self {
            for (key, weight) in weights {
                *change.ties[tie as usize].entry(key).or_default() +=
                    if *comes { weight as i64 } else { -(weight as i64) };
            }
        }
        self
    }

    fn offer<T: Message>(&mut self, list: List, limit: u32, item: Option<&Item<'_, T>>) -> &mut Self {
        if let (Self(Some(change), comes), Some(item)) = (&mut *self, item) {
            let body = || item.encoded.get_or_init(|| item.body.encode_to_vec().into()).clone();
            change.list(list, *comes).offer(item.ranked_by, limit, body);
        }
        self
    }
}

/// Something for a list. It is encoded at most once, however many keep it.
struct Item<'a, T> {
    ranked_by: &'a Excerpt,
    body: &'a T,
    encoded: OnceCell<Bytes>,
}

fn item<'a, T>(ranked_by: &'a Excerpt, body: &'a T) -> Item<'a, T> {
    Item { ranked_by, body, encoded: OnceCell::new() }
}

impl Filing<'_> {
    pub fn file(&mut self, conversation: u64, notes: &PackedNotes) -> Result<()> {
        let selection = self.selection;
        let topics =
            Vec::from_iter(notes.keys.iter().map(|key| selection.topics.get(key).map(|&number| (*key, number))));
        for ((key, number), usage) in notes.uses(|at| topics[at]) {
            let (mut topic, list) =
                (self.under(Subject::Topic(key)), if usage.defines { List::Definitions } else { List::Quotations });
            if let Folder(Some(change), comes) = &mut topic {
                *change.spellings.entry(usage.spelling).or_default() +=
                    i64::from(usage.threads) * if *comes { 1 } else { -1 };
            }
            topic.offer(
                list,
                QUOTATIONS_MAX,
                number.and(usage.telling.as_ref()).map(|telling| item(telling, telling)).as_ref(),
            );
        }
        for (person, share) in notes.shares() {
            let days = share.first.into_iter().chain(share.last).map(|day| (day_key(day), 1));
            let mut author = self.under(Subject::Person(person));
            author
                .tie(Tie::Count, [(0, share.messages)])
                .tie(Tie::Days, days)
                .tie(Tie::Conversations, [(conversation, share.messages)]);
            self.under(Subject::Conversation(conversation)).tie(Tie::People, [(person, share.messages)]);
        }
        for remark in notes.remarks().filter(|remark| selection.people.contains(&remark.author)) {
            self.under(Subject::Person(remark.author)).offer(
                List::Quotations,
                QUOTATIONS_MAX,
                Some(&item(&remark, &remark)),
            );
        }
        for (&day, &messages) in &notes.messages_by_day {
            self.under(Subject::Week(monday_of(day))).tie(Tie::Count, [(0, messages.into())]);
        }
        for thread in notes.threads() {
            let findings = selection.listed(&thread.details.findings)?;
            self.file_thread(&thread, &topics);
            self.file_summary(&thread, &findings, &notes.keys);
            findings.into_iter().for_each(|finding| self.file_finding(finding));
        }
        Ok(())
    }

    fn under(&mut self, subject: Subject) -> Folder<'_> {
        let is_wanted = self.changes.only.as_ref().is_none_or(|only| only.contains(&subject));
        Folder(is_wanted.then(|| self.changes.by_subject.entry(subject).or_default()), self.comes)
    }

    /// `topics` has, for each of the chapter's keys that is a topic's, that key and the number of its page.
    fn file_thread(&mut self, thread: &PackedThread, topics: &[Option<(u64, Option<u64>)>]) {
        let (selection, headline, references) = (self.selection, &thread.brief.headline, &thread.details.references);
        let is_discussion = thread.brief.people > 1 || thread.details.summary.is_some();
        let brief = is_discussion.then(|| item(headline, &thread.brief));
        // Each with whether the thread dwells on it, and whether the headline names it.
        let topics = Vec::from_iter(thread.terms.iter().zip(0..).filter_map(|(&term, rank)| {
            let (key, number) = topics[term as usize]?;
            Some((key, number?, rank < thread.dwelt_on, thread.named >> rank & 1 == 1))
        }));
        let share = |is_dwelt_on| THREAD_WEIGHT * if is_dwelt_on { 3 } else { 1 } / (topics.len() as u64 + 2);
        let shares = || topics.iter().map(|&(_, number, is_dwelt_on, _)| (number, share(is_dwelt_on)));
        let tickets = selection.tickets_in(references.iter());
        let ticket_ties = || tickets.iter().map(|&(_, number)| (number, 1));
        let voices = || thread.voices.iter().map(|&person| (person, 1));
        let (place, day) = ([(headline.conversation, 1)], headline.day().map(|day| (day_key(day), 1)));

        // Each is given only what its page shows.
        self.under(Subject::Whole).offer(List::Threads, THREADS_MAX, brief.as_ref());
        let mut conversation = self.under(Subject::Conversation(headline.conversation));
        conversation.tie(Tie::Topics, shares()).tie(Tie::Tickets, ticket_ties()).offer(
            List::Threads,
            THREADS_MAX,
            brief.as_ref(),
        );
        if let Some(day) = headline.day() {
            let mut week = self.under(Subject::Week(monday_of(day)));
            week.tie(Tie::Topics, shares()).tie(Tie::Tickets, ticket_ties()).offer(
                List::Threads,
                THREADS_MAX,
                brief.as_ref(),
            );
            week.tie(Tie::People, voices()).tie(Tie::Conversations, place);
        }
        let mut month = self.under(Subject::Month(month_of(headline.sent_at)));
        month.tie(Tie::Topics, shares()).offer(List::Threads, THREADS_MAX, brief.as_ref());
        for &(key, number, _, is_named) in &topics {
            let mut topic = self.under(Subject::Topic(key));
            topic.tie(Tie::Topics, shares().filter(|&(other, _)| other != number)).tie(Tie::Tickets, ticket_ties());
            topic
                .tie(Tie::People, voices())
                .tie(Tie::Conversations, place)
                .tie(Tie::Days, day)
                .tie(Tie::Count, [(0, 1)]);
            topic.offer(List::Threads, THREADS_MAX, brief.as_ref().filter(|_| is_named));
        }
        for &(hash, number) in &tickets {
            let mut ticket = self.under(Subject::Ticket(hash));
            ticket.tie(Tie::Topics, shares()).tie(Tie::Tickets, ticket_ties().filter(|&(other, _)| other != number));
            ticket.tie(Tie::People, voices()).tie(Tie::Conversations, place).tie(Tie::Days, day);
            ticket.offer(List::Threads, THREADS_MAX, brief.as_ref());
            for reference in references.iter().filter(|it| it.tickets.iter().any(|name| short_hash(name) == hash)) {
                ticket.offer(List::Quotations, TICKET_QUOTATIONS_MAX, Some(&item(reference, reference)));
            }
        }
        for &id in thread.voices.iter().filter(|id| selection.people.contains(id)) {
            let mut person = self.under(Subject::Person(id));
            person.tie(Tie::Topics, shares()).tie(Tie::People, voices().filter(|&(other, _)| other != id));
            person.offer(List::Threads, THREADS_MAX, brief.as_ref().filter(|_| id == headline.author));
        }
    }

    /// Offers it a page of its own.
    fn file_summary(&mut self, thread: &PackedThread, findings: &[&Finding], keys: &[u64]) {
        let PackedThread { ref brief, voices, terms, dwelt_on, named, details } = *thread;
        let (pages, list, limit) = match &details.summary {
            None => return,
            Some(summary) if summary.is_document => (PageType::Document, List::Documents, DOCUMENT_PAGES_MAX),
            Some(_) => (PageType::Thread, List::Summaries, THREAD_PAGES_MAX),
        };
        if self.selection.schema.has(pages) {
            let details = Details { findings: findings.iter().copied().cloned().collect(), ..details.clone() };
            let terms = terms.iter().map(|&term| keys[term as usize]).collect();
            let note = ThreadNote { brief: brief.clone(), voices: voices.into(), terms, dwelt_on, named, details };
            self.under(Subject::Summaries(month_of(brief.headline.sent_at))).offer(
                list,
                limit,
                Some(&item(&brief.headline, &note)),
            );
        }
    }

    fn file_finding(&mut self, finding: &Finding) {
        let (selection, said, kind) = (self.selection, &finding.said, finding.kind());
        let (list, item, month) = (List::Findings(kind), item(said, finding), month_of(said.sent_at));
        let limit = match kind {
            Kind::Decision | Kind::Status | Kind::Description => LISTED_STATEMENTS_MAX,
            Kind::Answered => LISTED_ANSWERS_MAX,
            Kind::Commitment | Kind::Open => LISTED_OTHERS_MAX,
        };
        self.under(Subject::Findings(month, kind)).offer(list, limit, Some(&item));
        if !finding.standings.is_empty() {
            // Findings of two kinds may quote the same words, and a list needs a rank for each.
            let ranked_by = Excerpt { score: said.score * 8 + kind as u32, end: said.start, ..said.clone() };
            self.under(Subject::Conflicts).offer(
                List::Conflicts,
                CONFLICTS_MAX,
                Some(&self::item(&ranked_by, finding)),
            );
        }
        // An answer is to its author's credit, not the asker's.
        let answerer = finding.reply.as_ref().filter(|_| kind == Kind::Answered).map(|answer| answer.author);
        let is_of_a_subject = matches!(kind, Kind::Status | Kind::Description);
        let owner = if is_of_a_subject { finding.person } else { answerer.unwrap_or(said.author) };
        let owner = Some(owner).filter(|owner| selection.people.contains(owner));
        let tickets = selection.tickets_in(finding.reply.iter().chain([said]));
        let subjects = [Subject::Whole, Subject::Conversation(said.conversation)]
            .into_iter()
            .chain((kind == Kind::Decision).then_some(Subject::Month(month)))
            .chain(said.day().map(|day| Subject::Week(monday_of(day))))
            .chain(tickets.into_iter().map(|(hash, _)| Subject::Ticket(hash)))
            .filter(|_| !is_of_a_subject)
            .chain(owner.map(Subject::Person));
        subjects.for_each(|subject| _ = self.under(subject).offer(list, FINDINGS_MAX, Some(&item)));
        for &key in finding.terms.iter().filter(|key| selection.topics.get(key).is_some_and(Option::is_some)) {
            let mut topic = self.under(Subject::Topic(key));
            topic.offer(list, FINDINGS_MAX, Some(&item)).tie(Tie::People, answerer.map(|id| (id, ANSWER_WEIGHT)));
        }
    }
}
