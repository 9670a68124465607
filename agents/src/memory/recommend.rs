//! Which notes should an agent follow on this topic, and on what evidence?

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{MessageId, Micros};

use super::{Entry, Link, Memory, activation, relevance::Topic, revisions};

/// A note that only a link brings up matches at most this well.
const LINK_SHARE: f64 = 0.5;
/// Small, or an early favourite would stay ahead on its past alone.
const ACTIVATION_WEIGHT: f64 = 0.1;
/// Notes that match at least this well compete with each other, and failures that do are worth a warning.
const CLOSE_MATCH: f64 = 0.5;

pub struct Ranked<'a> {
    pub note: &'a Entry,
    /// match² × odds of success × e^(activation / 10) × fade, or the score of a note that it revises, if higher.
    pub score: f64,
    /// Of its words and tags, as a share of the best note's.
    pub relevance: f64,
    /// The strongest, from a tag that the topic names to one of the note's, if the note has no named tag itself.
    pub link: Option<Link>,
    pub activation: f64,
    pub chance: f64,
    pub fade: f64,
    /// Oldest first.
    pub outcomes: Vec<&'a Entry>,
}

pub struct Advice<'a> {
    /// Best first; at equal scores, the newest.
    pub notes: Vec<Ranked<'a>>,
    /// Actions on the topic that failed, whether or not they followed a note. Newest first.
    pub failures: Vec<&'a Entry>,
}

impl Memory {
    /// `fade` gives the share of its rank that the retention rules leave a note.
    pub fn recommend(&self, topic: &str, now: Micros, fade: &dyn Fn(&Entry) -> f64) -> Advice<'_> {
        let mut topic = Topic::new(topic);
        let mut outcomes_of = BTreeMap::<MessageId, Vec<&Entry>>::new();
        for outcome in &self.outcomes {
            outcome.rests_on.iter().for_each(|&note| outcomes_of.entry(note).or_default().push(outcome));
        }
        let matches = self.matches(&mut topic);
        let rivals = matches.iter().filter(|(_, relevance, _)| *relevance >= CLOSE_MATCH);
        let contest = rivals.filter_map(|(note, ..)| outcomes_of.get(&note.id)).flatten().map(|outcome| outcome.id.0);
        let contest = Vec::from_iter(BTreeSet::from_iter(contest));
        let ranked = matches.into_iter().map(|(note, relevance, link)| {
            let outcomes = outcomes_of.remove(&note.id).unwrap_or_default();
            // A note from another subject has no rivals here, however busy this one is.
            let chance =
                activation::chance_of_success(&outcomes, if relevance >= CLOSE_MATCH { &contest } else { &[] });
            let (activation, fade) = (activation::base_level(note, &outcomes, now), fade(note));
            let fit = relevance + (1.0 - relevance) * LINK_SHARE * link.as_ref().map_or(0.0, |link| link.weight);
            let score = fit * fit * chance / (1.0 - chance) * (ACTIVATION_WEIGHT * activation).exp() * fade;
            Ranked { note, score, relevance, link, activation, chance, fade, outcomes }
        });
        let mut notes: Vec<_> = ranked.collect();
        revisions::raise(&mut notes, &mut topic);
        notes.sort_by(|one, other| other.score.total_cmp(&one.score).then(other.note.id.cmp(&one.note.id)));
        Advice { notes, failures: self.failures(&mut topic) }
    }

    /// The standing notes that the topic's words or a link bring up, with their relevance.
    fn matches(&self, topic: &mut Topic) -> Vec<(&Entry, f64, Option<Link>)> {
        let notes: Vec<_> = self.standing().collect();
        let tags = notes.iter().copied().chain(&self.outcomes).flat_map(|entry| &entry.tags).map(String::as_str);
        let named: BTreeSet<_> = BTreeSet::from_iter(tags).into_iter().filter(|tag| topic.names(tag)).collect();
        let links = self.links_from(&named);
        let matches = notes.iter().zip(topic.relevance(&notes)).map(|(&note, relevance)| {
            let reaching = note.tags.iter().flat_map(|to| named.iter().filter_map(|from| links.between(from, to)));
            // A note that has a named tag would only be linked to itself.
            let is_named = note.tags.iter().any(|tag| named.contains(tag.as_str()));
            (note, relevance, reaching.filter(|_| !is_named).max_by(|one, other| one.weight.total_cmp(&other.weight)))
        });
        matches.filter(|(_, relevance, link)| *relevance > 0.0 || link.is_some()).collect()
    }

    fn failures(&self, topic: &mut Topic) -> Vec<&Entry> {
        let failed: Vec<_> = self.outcomes.iter().rev().filter(|outcome| outcome.succeeded == Some(false)).collect();
        let relevance = topic.relevance(&failed);
        failed.into_iter().zip(relevance).filter(|(_, share)| *share >= CLOSE_MATCH).map(|(entry, _)| entry).collect()
    }
}
