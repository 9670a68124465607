//! Has the event from which a rule counts happened for this message?
//!
//! A trigger is a standing condition, so it starts the clock of later arrivals too.

use annals_archive::{Act, Archive, Error, Matcher, Reach, Reader, Result};
use annals_proto::{MessageId, MessageRow, Micros, Position, RetentionRule, Selector, Trigger};

use super::labels::checked_name;

#[derive(Clone)]
pub struct Recorded {
    pub name: String,
    /// `None` if it takes an earlier one back.
    pub at: Option<Micros>,
    pub selector: Selector,
    pub position: Position,
    pub logged_at: Micros,
    pub actor: String,
}

/// Oldest first.
pub fn list(reader: &Reader) -> Result<Vec<Recorded>> {
    let recorded = reader.triggers()?.into_iter().map(|entry| {
        let Trigger { name, at, messages, sources, imports, conversations, authors, involving, since, until } =
            entry.terms;
        let words = Vec::new();
        let selector = Selector { messages, sources, imports, conversations, authors, involving, since, until, words };
        Recorded { name, at, selector, position: entry.position, logged_at: entry.at, actor: entry.actor }
    });
    Ok(recorded.collect())
}

/// Logs that `name` happened `at` a time, or with `None` that it has not, for the messages that `selector` covers.
pub fn record(archive: &Archive, act: &Act, name: &str, at: Option<Micros>, selector: Selector) -> Result<Position> {
    let Selector { messages, sources, imports, conversations, authors, involving, since, until, words } = selector;
    if !words.is_empty() {
        let help = "put `matching` in the rule, or label the messages and have the rule select the label";
        return Err(Error::invalid("a trigger cannot select by words", help));
    }
    let name = checked_name(name)?;
    let trigger = Trigger { name, at, messages, sources, imports, conversations, authors, involving, since, until };
    let _no_run = crate::plan::between_runs();
    archive.write(|writer| writer.record_trigger(act, trigger))
}

/// With their people and sources looked up as of one position.
pub(super) struct Triggers(Vec<(Recorded, Matcher)>);

impl Triggers {
    pub fn new(reader: &Reader, recorded: &[Recorded]) -> Result<Self> {
        let with_matcher =
            |trigger: Recorded| reader.matcher(&trigger.selector, Reach::Current).map(|it| (trigger, it));
        Ok(Self(recorded.iter().cloned().map(with_matcher).collect::<Result<_>>()?))
    }

    /// The last word counts. A locked rule counts from no sooner than that was logged, or backdating would shorten it.
    pub fn date(&self, rule: &RetentionRule, id: MessageId, row: &MessageRow) -> Option<Micros> {
        let about_it =
            |(trigger, matcher): &&(Recorded, Matcher)| trigger.name == rule.trigger && matcher.matches_row(id, row);
        let (last, _) = self.0.iter().rfind(about_it)?;
        last.at.map(|at| if rule.locked { at.max(last.logged_at) } else { at })
    }
}
