//! Has the event from which a rule counts happened for this message?
//!
//! A trigger is a standing condition, so it starts the clock of later arrivals too.

use annals_archive::{Act, Archive, Directory, Error, Reader, Registered, Result, stored_query};
use annals_proto::{Micros, Position, RetentionRule, Selector, Trigger};
use annals_select::{Matcher, Predicate, Subject, Verdict};

use super::labels::checked_name;

#[derive(Clone)]
pub struct Recorded {
    pub name: String,
    /// `None` if it takes an earlier one back.
    pub at: Option<Micros>,
    pub predicate: Predicate,
    pub position: Position,
    pub logged_at: Micros,
    pub actor: String,
}

/// Oldest first.
pub fn list(reader: &Reader) -> Result<Vec<Recorded>> {
    let recorded = reader.triggers()?.into_iter().map(|Registered { position, at: logged_at, actor, terms }| {
        let Trigger { name, at, query, messages, sources, imports, conversations, authors, involving, since, until } =
            terms;
        let predicate = if query.is_empty() {
            let words = Vec::new();
            (&Selector { messages, sources, imports, conversations, authors, involving, since, until, words }).into()
        } else {
            stored_query(&query, position)?
        };
        Ok(Recorded { name, at, predicate, position, logged_at, actor })
    });
    recorded.collect()
}

/// Logs that `name` happened `at` a time, or with `None` that it has not, for the messages that `predicate` covers.
pub fn record(archive: &Archive, act: &Act, name: &str, at: Option<Micros>, predicate: &Predicate) -> Result<Position> {
    if predicate.needs_content() {
        let help = "put the words in the rule, or label the messages and have the rule select the label";
        return Err(Error::invalid("a trigger cannot select by words, or by what a message holds", help));
    }
    let trigger = Trigger { name: checked_name(name)?, at, query: predicate.to_string(), ..Trigger::default() };
    let _no_run = crate::plan::between_runs();
    archive.write(|writer| writer.record_trigger(act, trigger))
}

/// With their people and sources looked up as of one position.
pub(super) struct Triggers(Vec<(Recorded, Matcher)>);

impl Triggers {
    pub fn matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.0.iter().map(|(_, matcher)| matcher)
    }

    pub fn new(directory: &Directory<'_>, recorded: &[Recorded]) -> Result<Self> {
        let with_matcher = |trigger: &Recorded| Ok((trigger.clone(), directory.rule_matcher(&trigger.predicate)?));
        recorded.iter().map(with_matcher).collect::<Result<_>>().map(Self)
    }

    /// The last word that is surely about the message counts. A later one that may be can only put the date off.
    /// A locked rule counts from no sooner than that was logged, or backdating would shorten it.
    pub fn date(&self, rule: &RetentionRule, message: &Subject<'_>) -> Option<Micros> {
        let mut latest = Micros::MIN;
        for (trigger, matcher) in self.0.iter().rev().filter(|(trigger, _)| trigger.name == rule.trigger) {
            let verdict = matcher.judge(message);
            if verdict != Verdict::No {
                latest = latest.max(if rule.locked { trigger.at?.max(trigger.logged_at) } else { trigger.at? });
            }
            if verdict == Verdict::Yes {
                return Some(latest);
            }
        }
        None
    }
}
