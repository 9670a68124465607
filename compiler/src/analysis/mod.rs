//! What was a chapter about, and what was asked, answered, decided and promised in it?
//!
//! It reads one chapter and nothing else, by rules for English. Where the Librarian has read a thread, its `reading`
//! stands in for them. What holds across chapters, such as which terms are topics, is for `survey`.

mod assertions;
mod commitments;
mod cues;
mod decisions;
mod exchanges;
mod lexicon;
mod linking;
mod questions;
mod reading;
mod replies;
pub(crate) mod sentences;
mod summary;
mod talk;
mod terms;
mod tickets;
mod tokens;
mod usage;

use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::Result;
use annals_proto::MessageId;
use foldhash::HashSet;
pub(crate) use lexicon::{distinctness, key_of, name_words};
pub(crate) use linking::mail_roots;
use sentences::Form;
pub(crate) use sentences::is_abbreviation;
pub(crate) use talk::is_bulk;
use talk::{Talk, Thread};
pub(crate) use terms::Vocabulary;
use usage::Usage;

use crate::librarian::Readings;
use crate::{
    chapter,
    corrections::Corrections,
    notes::{ChapterNotes, Finding, Kind},
    schema::PageType,
};
use crate::{
    chapter::{Entry, Place},
    names::Names,
    notes::{Brief, Counts, Details, Excerpt, Notes, ThreadNote},
    schema::Schema,
};

const FINDINGS_MAX: usize = 24;
const REFERENCES_MAX: usize = 24;
const NEW_REFERENCES_MAX: usize = 200;
const VOICES_MAX: usize = 6;
/// Of one chapter, the liveliest. With the limit on terms, it bounds the notes of a very busy day.
const THREADS_MAX: usize = 2000;
const SUMMARIES_MAX: usize = 60;
const REMARK_WORDS_MIN: usize = 6;

pub(crate) fn notes(
    names: &Names,
    corrections: &Corrections,
    place: &Place,
    entries: &[Entry],
    readings: &Readings,
) -> Result<ChapterNotes> {
    let talk = Talk::new(names, place, entries, readings)?;
    let (mut usage, mut counts, mut notes) = (Usage::default(), Counts::default(), Notes::default());
    let mut remarks = BTreeMap::new();
    for places in &talk.threads {
        let thread = talk.read(places);
        let (terms, gist) = match readings.at(places[0]) {
            Some(read) => {
                let subjects = reading::subjects(read, &names.vocabulary);
                (usage.add_subjects(&thread, &subjects), reading::gist(names, &thread, read, &subjects)?)
            }
            None => {
                let terms = usage.add(&thread);
                let gist = by_rules(&thread, &terms, &names.scope.schema);
                (terms, gist)
            }
        };
        for line in &thread.lines {
            let mut tickets: Vec<_> = line.tickets.iter().map(|(_, name)| name).collect();
            tickets.sort_unstable();
            tickets.dedup();
            tickets.into_iter().for_each(|name| *counts.tickets.entry(name.clone()).or_default() += 1);
            if let Some(sentence) =
                line.sentences.iter().max_by_key(|it| (it.tokens.len() >= REMARK_WORDS_MIN, Reverse(it.range.start)))
            {
                let rank = (sentence.tokens.len() >= REMARK_WORDS_MIN, line.place);
                if remarks.get(&line.author()).is_none_or(|(known, _)| *known < rank) {
                    let remark = Excerpt { score: rank.0.into(), ..line.excerpt(sentence.range.clone()) };
                    remarks.insert(line.author(), (rank, remark));
                }
            }
        }
        counts.threads += u32::from(!terms.is_empty());
        notes.threads.extend(gist.map(|gist| note_of(&thread, &terms, gist)));
    }
    notes.threads.sort_by_key(|thread| (Reverse(thread.brief.headline.score), thread.brief.headline.order()));
    // A decision or a ticket keeps its place, however quiet its thread.
    notes.threads.sort_by_key(|thread| thread.details == Details::default());
    notes.threads.truncate(THREADS_MAX);
    let summaries = notes.threads.iter_mut().map(|thread| &mut thread.details.summary);
    let summaries = summaries.filter(|summary| summary.as_ref().is_some_and(|it| !it.is_document));
    summaries.skip(SUMMARIES_MAX).for_each(|summary| *summary = None);

    // A ticket whose every quotation fell to a limit would get an empty page.
    let references = notes.threads.iter().flat_map(|thread| &thread.details.references);
    let quoted: HashSet<_> = references.flat_map(|reference| &reference.tickets).collect();
    counts.tickets.retain(|name, _| quoted.contains(name));

    let (terms, uses) = usage.finish(&talk);
    notes.uses = terms.iter().map(|count| count.key).zip(uses).collect();
    terms.into_iter().for_each(|count| counts.terms.push(count));
    let mut replied_to: Vec<_> = entries.iter().filter_map(|entry| entry.parent_elsewhere).collect();
    replied_to.sort_unstable();
    replied_to.dedup();
    notes.remarks = remarks.into_values().map(|(_, remark)| remark).collect();
    entries.iter().filter_map(Entry::day).for_each(|day| *notes.messages_by_day.entry(day).or_default() += 1);
    for thread in &mut notes.threads {
        thread.details.findings.retain(|finding| is_listed(finding, &names.scope.schema, corrections));
    }
    notes.shares = chapter::shares(entries);
    Ok(ChapterNotes {
        counts: Counts { replied_to, readings: readings.used.iter().map(|id| id.0).collect(), ..counts },
        notes: notes.into(),
    })
}

fn is_listed(finding: &Finding, schema: &Schema, corrections: &Corrections) -> bool {
    let is_retracted = |excerpt: &Excerpt| corrections.of(MessageId(excerpt.id)).is_some_and(|it| it.retracts);
    let pages = match finding.kind() {
        Kind::Decision => PageType::Decision,
        Kind::Status | Kind::Description if finding.person != 0 => PageType::Person,
        Kind::Status | Kind::Description => PageType::Topic,
        Kind::Commitment => PageType::Commitment,
        Kind::Answered | Kind::Open => PageType::Question,
    };
    let answer = finding.reply.as_ref().filter(|_| finding.kind() == Kind::Answered);
    let evidence = finding.prose.iter().flat_map(|prose| &prose.evidence);
    schema.has(pages) && !evidence.chain(answer).chain([&finding.said]).any(is_retracted)
}

/// The first few passages that name a ticket, and after those only a ticket's first.
fn references(thread: &Thread) -> Vec<Excerpt> {
    let (mut kept, mut named) = (Vec::new(), HashSet::default());
    for reference in thread.lines.iter().flat_map(talk::Line::references) {
        let known = named.len();
        named.extend(reference.tickets.iter().cloned());
        if kept.len() < REFERENCES_MAX || (named.len() > known && kept.len() < NEW_REFERENCES_MAX) {
            kept.push(reference);
        }
    }
    kept
}

/// What the rules or a model make of a thread.
struct Gist {
    details: Details,
    headline: Excerpt,
    /// The keys of the terms in the headline.
    named: Vec<u64>,
}

/// `None` if no page could show it.
fn by_rules(thread: &Thread, terms: &[usage::Weighed], schema: &Schema) -> Option<Gist> {
    let mut findings = decisions::find(thread);
    let is_decisive = !findings.is_empty();
    findings.extend(commitments::find(thread, &findings));
    findings.extend(questions::find(thread));
    findings.truncate(FINDINGS_MAX);
    let (references, is_document, is_discussion) =
        (references(thread), thread.form == Form::Document, thread.voices().len() > 1);
    if !is_discussion && terms.len() < 2 && findings.is_empty() && references.is_empty() && !is_document {
        return None;
    }
    let (headline, named) = summary::headline(thread, terms)?;
    let messages_min =
        schema.thresholds.thread_messages.unwrap_or(if thread.form == Form::Mail || is_decisive { 4 } else { 10 });
    let is_long = thread.lines.len() >= messages_min as usize;
    let summary = (is_document || (is_long && is_discussion && (thread.form == Form::Mail || !named.is_empty())))
        .then(|| summary::of(thread, terms, &headline))
        .flatten();
    Some(Gist { details: Details { findings, references, summary }, headline, named })
}

fn note_of(thread: &Thread, terms: &[usage::Weighed], Gist { details, headline, named }: Gist) -> ThreadNote {
    let voices = thread.voices();
    let (messages, people) = (thread.lines.len() as u32, voices.len() as u32);
    let is_decisive = details.findings.iter().any(|finding| finding.kind() == Kind::Decision);
    let dwelt_on = terms.iter().filter(|term| term.is_dwelt_on).count();
    // People count most. Talk that dwells on nothing is chatter, however many join in.
    let liveliness = people.min(12) * 8 + messages.min(40) + if is_decisive { 24 } else { 0 };
    let is_vague = dwelt_on == 0
        || (thread.form == Form::Chat && !terms.iter().any(|term| term.is_dwelt_on && named.contains(&term.key)));
    let score = if is_vague && !is_decisive { liveliness / 3 } else { liveliness };
    let terms = Vec::from_iter(terms.iter().take(usage::THREAD_TERMS_MAX).map(|term| term.key));
    ThreadNote {
        brief: Brief { headline: Excerpt { score, ..headline }, messages, people },
        voices: voices.into_iter().take(VOICES_MAX).collect(),
        dwelt_on: dwelt_on.min(usage::THREAD_TERMS_MAX) as u32,
        named: terms.iter().rev().fold(0, |bits, key| bits << 1 | u32::from(named.contains(key))),
        terms,
        details,
    }
}
