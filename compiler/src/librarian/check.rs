//! Does a reply stay within what its author was shown?
//!
//! Each statement passes the checks of prose. Besides, it rests on the thread that was read, its subjects are in that
//! thread's words, and what it supersedes was shown and is older. A reply names nothing else, so it can touch nothing else.

use std::{collections::BTreeMap, fmt};

use annals_proto::{MessageId, PersonId};
use jiff::civil::Date;

use super::{
    material::Assignment,
    reply::{self, Conflict, Finding, Kind, Relation, Reply},
};
use crate::{
    grounding::{
        self, Source, Statement,
        check::{QUOTATION_BYTES_MIN, has_markup, locate},
        terms::{Terms, terms},
    },
    markdown::one_line,
    schema::plain,
};

const DUE_YEARS_MAX: i16 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
enum Flaw {
    #[error(transparent)]
    Claim(#[from] grounding::Flaw),
    #[error("there are more than the schema allows")]
    TooMany,
    #[error("it cites only context, and none of the messages")]
    Elsewhere,
    #[error("an answer quotes its question first, and then one of the messages")]
    Unanswered,
    #[error("a subject must be a few words that are in the messages, or an author's name")]
    Subject,
    #[error("a description or a status needs a subject")]
    NoSubject,
    #[error("`due` must be empty, or a date as 2026-03-14 within five years after the message")]
    Due,
    #[error("a conflict must quote another message that was shown, word for word")]
    Conflict,
    #[error("only a later message can supersede an earlier one")]
    Order,
}

/// A part of a reply that failed a check. It never quotes the reply, so it may be logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Such as `findings[2]`.
    place: String,
    flaw: Flaw,
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.place, self.flaw)
    }
}

pub(super) struct Checked {
    /// The parts that passed, with their quotations as the messages spell them.
    pub reply: Reply,
    pub people: BTreeMap<String, PersonId>,
    pub faults: Vec<Fault>,
}

struct Checker<'a> {
    assignment: &'a Assignment,
    sources: Vec<Source>,
    /// All the thread's words, and their terms.
    text: String,
    terms: Terms,
    people: BTreeMap<String, PersonId>,
}

pub(super) fn check(reply: Reply, assignment: &Assignment) -> Checked {
    let text =
        String::from_iter(assignment.citable().flat_map(|it| [&it.subject, "\n", &it.text, "\n", &it.quoted, "\n"]));
    let mut checker =
        Checker { assignment, sources: assignment.sources(), terms: terms(&text), text, people: BTreeMap::new() };
    let mut faults = Vec::new();
    let subjects = passing("subjects", reply.subjects, reply::SUBJECTS_MAX, &mut faults, |name| checker.subject(&name));
    let things = Vec::from_iter(subjects.iter().filter(|name| !checker.people.contains_key(*name)).cloned());
    let summary =
        passing("summary", reply.summary, reply::SUMMARY_MAX, &mut faults, |it| checker.statement(it, &things));
    let findings =
        passing("findings", reply.findings, reply::FINDINGS_MAX, &mut faults, |it| checker.finding(it, &things));
    Checked { reply: Reply { summary, subjects, findings }, people: checker.people, faults }
}

fn passing<T>(
    name: &str,
    items: Vec<T>,
    most: usize,
    faults: &mut Vec<Fault>,
    mut check: impl FnMut(T) -> Result<T, Flaw>,
) -> Vec<T> {
    faults.extend((items.len() > most).then(|| Fault { place: name.into(), flaw: Flaw::TooMany }));
    let mut passed = Vec::new();
    for (index, item) in items.into_iter().take(most).enumerate() {
        match check(item) {
            Ok(item) => passed.push(item),
            Err(flaw) => faults.push(Fault { place: format!("{name}[{index}]"), flaw }),
        }
    }
    passed
}

impl Checker<'_> {
    fn is_read(&self, id: MessageId) -> bool {
        self.assignment.plan.batch.messages.contains(&id)
    }

    /// It becomes a page's title and a file's name.
    fn subject(&mut self, name: &str) -> Result<String, Flaw> {
        let name = one_line(name, usize::MAX);
        let words = plain(&name);
        if words.is_empty() {
            return Err(Flaw::Subject);
        }
        let author = self.assignment.citable().find(|shown| plain(&shown.author) == words);
        if let Some(quote) = author.and_then(|shown| self.assignment.quote(shown.id)) {
            self.people.insert(name.clone(), PersonId(quote.author));
            return Ok(name);
        }
        let said = terms(&name);
        let is_in_thread = (!said.is_empty() && said.is_subset(&self.terms)) || locate(&self.text, &name).is_some();
        let is_fit = name.chars().count() <= reply::SUBJECT_CHARS_MAX && is_in_thread && !has_markup(&name, &self.text);
        if is_fit { Ok(name) } else { Err(Flaw::Subject) }
    }

    /// It may name `subjects`, and what the messages that it cites quote.
    fn statement(&self, statement: Statement, subjects: &[String]) -> Result<Statement, Flaw> {
        let cited = self.assignment.citable().filter(|shown| statement.evidence.iter().any(|it| it.id == shown.id));
        let named = Vec::from_iter(cited.map(|shown| &shown.quoted).chain(subjects).map(String::as_str)).join(" ");
        let checked = grounding::check::check(vec![statement], &self.sources, &named)?;
        let statement = checked.into_iter().next().ok_or(grounding::Flaw::Uncited)?;
        if !statement.evidence.iter().all(|it| self.is_quotable(it.id, &it.quotation)) {
            Err(grounding::Flaw::Misquoted.into())
        } else if !statement.evidence.iter().any(|it| self.is_read(it.id)) {
            Err(Flaw::Elsewhere)
        } else {
            Ok(statement)
        }
    }

    /// A page cannot quote across a part that was left out.
    fn is_quotable(&self, id: MessageId, quotation: &str) -> bool {
        self.assignment.quote(id).and_then(|quote| quote.find(quotation)).is_some_and(|range| !range.is_empty())
    }

    fn finding(&mut self, finding: Finding, of_thread: &[String]) -> Result<Finding, Flaw> {
        let Finding { kind, text, evidence, subjects, due, conflicts } = finding;
        if subjects.len() > reply::SUBJECTS_MAX || conflicts.len() > reply::CONFLICTS_MAX {
            return Err(Flaw::TooMany);
        }
        let subjects = subjects.iter().map(|name| self.subject(name)).collect::<Result<Vec<_>, _>>()?;
        let Statement { text, evidence } =
            self.statement(Statement { text, evidence }, &[of_thread, &subjects].concat())?;
        if kind == Kind::Answer && !evidence.get(1).is_some_and(|answer| self.is_read(answer.id)) {
            return Err(Flaw::Unanswered);
        }
        if matches!(kind, Kind::Description | Kind::Status) && subjects.is_empty() {
            return Err(Flaw::NoSubject);
        }
        let said = evidence.iter().find(|it| self.is_read(it.id)).ok_or(Flaw::Elsewhere)?.id;
        let due = if kind == Kind::Commitment && !due.is_empty() { self.due(&due, said)? } else { String::new() };
        let conflicts = conflicts.into_iter().map(|it| self.conflict(it, said)).collect::<Result<_, _>>()?;
        Ok(Finding { kind, text, evidence, subjects, due, conflicts })
    }

    fn due(&self, due: &str, said: MessageId) -> Result<String, Flaw> {
        let due: Date = due.parse().map_err(|_| Flaw::Due)?;
        let sent =
            self.assignment.quote(said).and_then(|quote| quote.sent_at).map(|at| crate::period::civil(at).date());
        // Its author's day may be the one before UTC's.
        let is_near =
            |sent: Date| sent.yesterday().is_ok_and(|eve| eve <= due) && due.year() - sent.year() <= DUE_YEARS_MAX;
        if sent.is_none_or(is_near) { Ok(due.to_string()) } else { Err(Flaw::Due) }
    }

    fn conflict(&self, conflict: Conflict, said: MessageId) -> Result<Conflict, Flaw> {
        let Conflict { relation, id, quotation } = conflict;
        let shown =
            self.assignment.citable().chain(&self.assignment.material.known).filter(|it| it.id == id && id != said);
        let found = shown.filter_map(|it| {
            locate(&it.text, &quotation).filter(|found| found.len() >= QUOTATION_BYTES_MIN.min(it.text.len()))
        });
        let quotation = found.into_iter().find(|found| self.is_quotable(id, found)).ok_or(Flaw::Conflict)?.into();
        let order = |id| (self.assignment.quote(id).and_then(|quote| quote.sent_at), id);
        match relation {
            Relation::Supersedes if order(id) > order(said) => Err(Flaw::Order),
            Relation::SupersededBy if order(id) < order(said) => Err(Flaw::Order),
            _ => Ok(Conflict { relation, id, quotation }),
        }
    }
}
