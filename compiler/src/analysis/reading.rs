//! What does the Librarian's reading of a thread come to, in the notes that the rules would otherwise fill?
//!
//! Its quotations are found again in the messages as they are now, and become excerpts like any other.

use annals_archive::Result;
use jiff::civil::Date;

use super::{
    Gist, Vocabulary, decisions, references,
    sentences::Form,
    summary::TITLE_CHARS_MAX,
    talk::{Line, Thread},
};
use crate::{
    grounding::Evidence,
    librarian::{self, InForce, Relation},
    markdown::one_line,
    names::Names,
    notes::{Details, Excerpt, Finding, Kind, Prose, Standing, Summary},
    pages::excerpt_of,
    period::Day,
};

/// Above any that the rules give.
const SCORE: u32 = 100;

/// Those that are no author, each once with its key. The thread's own come first.
pub(super) fn subjects<'a>(read: &'a InForce, vocabulary: &Vocabulary) -> Vec<(u64, &'a str)> {
    let (reply, mut subjects) = (&read.reading.reply, Vec::new());
    let named = reply.subjects.iter().chain(reply.findings.iter().flat_map(|finding| &finding.subjects));
    for name in named.filter(|name| !read.reading.people.contains_key(*name)) {
        let key = vocabulary.key(name).filter(|key| subjects.iter().all(|(other, _)| other != key));
        subjects.extend(key.map(|key| (key, name.as_str())));
    }
    subjects
}

/// `None` if no page could show it.
pub(super) fn gist(names: &Names, thread: &Thread, read: &InForce, subjects: &[(u64, &str)]) -> Result<Option<Gist>> {
    let (reader, reply) = (Reader { names, thread, read }, &read.reading.reply);
    let (mut findings, mut prose) = (Vec::<Finding>::new(), Vec::new());
    for reported in &reply.findings {
        if let Some(mut finding) = reader.finding(reported)? {
            // One sentence may hold two findings, and a list tells its items apart by these.
            let is_twin = |other: &&Finding| other.kind == finding.kind && other.said.order() == finding.said.order();
            let twins = findings.iter().filter(is_twin).count() as u32;
            (finding.said.score, finding.said.hash) = (SCORE - twins, finding.said.hash ^ u64::from(twins));
            findings.push(finding);
        }
    }
    for statement in reply.summary.iter().filter(|statement| reader.anchor(&statement.evidence).is_some()) {
        prose.extend(reader.prose(&statement.text, &statement.evidence)?);
    }

    let (opening, references) = (&thread.lines[0], references(thread));
    let subject = Some(&opening.entry.quote.subject).filter(|subject| !subject.is_empty());
    let quoted = prose.iter().flat_map(|prose| &prose.evidence).chain(findings.iter().map(|finding| &finding.said));
    let mut own = quoted.chain(&references).filter(|excerpt| reader.line(excerpt.id).is_some());
    let Some(headline) = own.next().map(|first| subject.map_or_else(|| first.clone(), |_| opening.excerpt(0..0)))
    else {
        return Ok(None);
    };
    let listed = Vec::from_iter(subjects.iter().take(3).map(|(_, name)| *name)).join(", ");
    let title = subject.or(Some(&listed).filter(|it| !it.is_empty())).or(prose.first().map(|first| &first.text));
    let title = one_line(title.map_or("", String::as_str), TITLE_CHARS_MAX);
    let messages_min = names.scope.schema.thresholds.thread_messages.unwrap_or(2) as usize;
    let is_inferred = thread.form == Form::Chat && thread.lines.iter().any(|line| line.entry.group.is_none());
    let summary = (!prose.is_empty() && thread.lines.len() >= messages_min).then(|| Summary {
        title,
        sentences: Vec::new(),
        is_document: false,
        is_inferred,
        prose,
    });
    let named = subjects.iter().map(|&(key, _)| key).collect();
    Ok(Some(Gist { details: Details { findings, references, summary }, headline, named }))
}

struct Reader<'a> {
    names: &'a Names<'a>,
    thread: &'a Thread<'a>,
    read: &'a InForce,
}

impl Reader<'_> {
    fn line(&self, id: u64) -> Option<&Line<'_>> {
        self.thread.lines.iter().find(|line| line.entry.quote.id.0 == id)
    }

    /// The place of the first evidence that was read, if that is in this chapter. Otherwise another chapter has it.
    fn anchor(&self, evidence: &[Evidence]) -> Option<usize> {
        let first = evidence.iter().position(|it| self.read.messages.contains(&it.id))?;
        self.line(evidence[first].id.0).map(|_| first)
    }

    fn excerpt(&self, evidence: &Evidence) -> Result<Option<Excerpt>> {
        let here =
            self.line(evidence.id.0).and_then(|line| Some(line.excerpt(line.entry.quote.find(&evidence.quotation)?)));
        if here.is_some() { Ok(here) } else { excerpt_of(self.names, evidence) }
    }

    /// `None` unless all its evidence is found.
    fn prose(&self, text: &str, evidence: &[Evidence]) -> Result<Option<Prose>> {
        let evidence = evidence.iter().map(|it| self.excerpt(it)).collect::<Result<Option<Vec<_>>>>()?;
        Ok(evidence.map(|evidence| Prose { text: text.into(), evidence }))
    }

    fn finding(&self, reported: &librarian::Finding) -> Result<Option<Finding>> {
        let Some(anchor) = self.anchor(&reported.evidence) else { return Ok(None) };
        let Some(prose) = self.prose(&reported.text, &reported.evidence)? else { return Ok(None) };
        let (said, people) = (prose.evidence[anchor].clone(), &self.read.reading.people);
        let Some(line) = self.line(said.id) else { return Ok(None) };
        let mut finding = Finding::default();
        let mut subjects = &reported.subjects[..];
        finding.set_kind(match reported.kind {
            librarian::Kind::Decision => Kind::Decision,
            librarian::Kind::Commitment => Kind::Commitment,
            librarian::Kind::Answer => Kind::Answered,
            librarian::Kind::Question => Kind::Open,
            librarian::Kind::Description => Kind::Description,
            librarian::Kind::Status => Kind::Status,
        });
        match finding.kind() {
            Kind::Decision => finding.words = decisions::uncommon_words(line, said.start as usize..said.end as usize),
            Kind::Commitment => finding.due = reported.due.parse().ok().and_then(day_of_date),
            Kind::Answered => finding.reply = prose.evidence.get(1).cloned(),
            Kind::Open => finding.identities = line.entry.quote.identities.clone(),
            Kind::Description | Kind::Status => {
                subjects = &subjects[..subjects.len().min(1)];
                finding.person = subjects.first().and_then(|name| people.get(name)).map_or(0, |person| person.0);
            }
        }
        let things = subjects.iter().filter(|name| !people.contains_key(*name));
        finding.terms = things.filter_map(|name| self.names.vocabulary.key(name)).collect();
        finding.terms.sort_unstable();
        finding.terms.dedup();
        for conflict in &reported.conflicts {
            let Some(other) = self.excerpt(&conflict.evidence())? else { continue };
            let is_superseded = conflict.relation != Relation::Disputes;
            if conflict.relation != Relation::SupersededBy {
                finding.standings.push(Standing { of: other.clone(), is_superseded, other: said.clone() });
            }
            if conflict.relation != Relation::Supersedes {
                finding.standings.push(Standing { of: said.clone(), is_superseded, other });
            }
        }
        Ok(Some(Finding { said, prose: Some(prose), ..finding }))
    }
}

fn day_of_date(date: Date) -> Option<Day> {
    date.since(jiff::civil::date(1970, 1, 1)).ok().map(|span| span.get_days())
}
