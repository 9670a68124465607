//! Agents' notes and outcomes: listing them, and asking which to follow.

use std::collections::HashMap;

use annals_agents::memory::{Count, Entry, Link, Memory, Ranked, plain_tag};
use annals_archive::{Access, Reader};
use annals_proto::{MessageId, PersonId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Failure, Operation, Result, Right, timestamp};

const RECOMMENDED_DEFAULT: usize = 5;
const RECOMMENDED_MAX: usize = 100;
const TOPIC_BYTES_MAX: usize = 4096;
/// Of successes, and of failures, shown with each note.
const EVIDENCE_MAX: usize = 3;
const PAGE_NOTES: usize = 1000;
const LINKS_MAX: usize = 200;

/// A note, or an outcome.
#[derive(Serialize, Deserialize)]
pub struct ShownNote {
    pub id: MessageId,
    pub author: String,
    pub at: Option<Timestamp>,
    pub shared: bool,
    #[serde(rename = "type")]
    pub kind: String,
    pub tags: Vec<String>,
    pub text: String,
    /// Messages for a note; notes for an outcome.
    pub rests_on: Vec<MessageId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<bool>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub supersedes: Option<MessageId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub superseded_by: Option<MessageId>,
    /// Those of its messages that were edited after it was written.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edited_since: Vec<MessageId>,
}

struct Showing<'a> {
    reader: &'a Reader,
    memory: &'a Memory,
    names: HashMap<PersonId, String>,
}

impl<'a> Showing<'a> {
    fn new(reader: &'a Reader, memory: &'a Memory) -> Self {
        Self { reader, memory, names: HashMap::new() }
    }

    fn one(&mut self, entry: &Entry) -> Result<ShownNote> {
        let Entry { id, author, at, shared, kind, tags, text, rests_on, supersedes, succeeded } = entry.clone();
        if let Some(author) = author.filter(|author| !self.names.contains_key(author)) {
            self.names.insert(author, self.reader.person(author)?.map(|person| person.name).unwrap_or_default());
        }
        let author = author.map(|author| self.names[&author].clone()).unwrap_or_default();
        let messages = self.reader.messages(&rests_on, &Access::LIVE)?.into_iter();
        let edited =
            messages.filter(|it| it.versions.len() > 1 && it.versions.last().is_some_and(|now| now.position > id.0));
        let (at, superseded_by, edited_since) =
            (timestamp(at), self.memory.superseded_by(id), edited.map(|message| message.id).collect());
        Ok(ShownNote {
            id,
            author,
            at,
            shared,
            kind,
            tags,
            text,
            rests_on,
            succeeded,
            supersedes,
            superseded_by,
            edited_since,
        })
    }

    fn all<'e>(&mut self, entries: impl Iterator<Item = &'e Entry>) -> Result<Vec<ShownNote>> {
        entries.map(|entry| self.one(entry)).collect()
    }

    fn ranked(&mut self, ranked: Ranked<'_>) -> Result<Recommendation> {
        let Ranked { note, score, relevance, link, activation, chance, fade, outcomes } = ranked;
        let those = |succeeded| outcomes.iter().rev().copied().filter(move |it| it.succeeded == Some(succeeded));
        Ok(Recommendation {
            note: self.one(note)?,
            successes: those(true).count() as u64,
            failures: those(false).count() as u64,
            worked: self.all(those(true).take(EVIDENCE_MAX))?,
            failed: self.all(those(false).take(EVIDENCE_MAX))?,
            score,
            relevance,
            link,
            activation,
            chance,
            fade,
        })
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recommend {
    pub topic: String,
    /// 5 by default.
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Recommended {
    /// Best first.
    pub results: Vec<Recommendation>,
    /// The newest failures on the topic that are not shown with a note above.
    pub also_failed: Vec<ShownNote>,
}

#[derive(Serialize, Deserialize)]
pub struct Recommendation {
    pub note: ShownNote,
    /// Comparable only within one answer.
    pub score: f64,
    /// Of its words and tags, as a share of the best note's.
    pub relevance: f64,
    /// From a tag of the topic to one of the note's.
    pub link: Option<Link>,
    pub activation: f64,
    /// That it works next time. Recent outcomes count most.
    pub chance: f64,
    /// The share of its rank that the retention rules leave it.
    pub fade: f64,
    pub successes: u64,
    pub failures: u64,
    /// The newest three of each.
    pub worked: Vec<ShownNote>,
    pub failed: Vec<ShownNote>,
}

impl Operation for Recommend {
    const NAME: &'static str = "recommend";
    const RIGHT: Right = Right::Consult;
    type Output = Recommended;

    fn run(self, context: &Context<'_>) -> Result<Recommended> {
        let limit = self.limit.unwrap_or(RECOMMENDED_DEFAULT);
        if !(1..=RECOMMENDED_MAX).contains(&limit) || self.topic.len() > TOPIC_BYTES_MAX {
            return Err(Failure::usage(
                "the limit or the topic is out of range",
                "ask for 1 to 100 notes, in at most 4,096 bytes",
            ));
        }
        context.asked(&self.topic);
        let (reader, now) = (context.archive().reader()?, context.archive().now());
        let (memory, rules) = (Memory::of(&reader, &context.actor.agent())?, context.engine.fading(&reader)?);
        let mut fades = HashMap::new();
        for (rules, note) in rules.iter().flat_map(|rules| memory.standing().map(move |note| (rules, note))) {
            let row = reader.row(note.id)?.unwrap_or_default();
            fades.insert(note.id, rules.fade(note.id, &row, &note.kind, &note.tags, now));
        }
        let advice = memory.recommend(&self.topic, now, &|note| fades.get(&note.id).copied().unwrap_or(1.0));
        let mut showing = Showing::new(&reader, &memory);
        let results = advice.notes.into_iter().take(limit).map(|ranked| showing.ranked(ranked));
        let results: Vec<_> = results.collect::<Result<_>>()?;
        let is_new = |failure: &&Entry| results.iter().all(|shown| !failure.rests_on.contains(&shown.note.id));
        Ok(Recommended { also_failed: showing.all(advice.failures.into_iter().filter(is_new).take(limit))?, results })
    }
}

/// Up to 1,000, oldest first. An empty page is the last.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListNotes {
    /// Outcomes in place of notes.
    pub outcomes: bool,
    /// Superseded notes too.
    pub superseded: bool,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub tag: Option<String>,
    pub after: Option<MessageId>,
}

impl Operation for ListNotes {
    const NAME: &'static str = "list_notes";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<ShownNote>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let plain = |written: &Option<String>| written.as_deref().map(plain_tag).transpose();
        let (kind, tag, reader) = (plain(&self.kind)?, plain(&self.tag)?, context.archive().reader()?);
        let memory = Memory::of(&reader, &context.actor.agent())?;
        let wanted = if self.outcomes { &memory.outcomes } else { &memory.notes }.iter().filter(|entry| {
            Some(entry.id) > self.after
                && (self.superseded || memory.superseded_by(entry.id).is_none())
                && kind.as_ref().is_none_or(|kind| *kind == entry.kind)
                && tag.as_ref().is_none_or(|tag| entry.tags.contains(tag))
        });
        Showing::new(&reader, &memory).all(wanted.take(PAGE_NOTES))
    }
}

#[derive(Serialize, Deserialize)]
pub struct CountOutcomes {}

#[derive(Serialize, Deserialize)]
pub struct Learned {
    pub tags: Vec<Count>,
    pub types: Vec<Count>,
    /// The 200 strongest.
    pub links: Vec<Link>,
}

impl Operation for CountOutcomes {
    const NAME: &'static str = "count_outcomes";
    const RIGHT: Right = Right::Consult;
    type Output = Learned;

    fn run(self, context: &Context<'_>) -> Result<Learned> {
        let memory = Memory::of(&context.archive().reader()?, &context.actor.agent())?;
        let (tally, mut links) = (memory.tally(), memory.links().all());
        links.truncate(LINKS_MAX);
        Ok(Learned { tags: tally.tags, types: tally.types, links })
    }
}
