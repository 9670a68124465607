//! Which rules cover this message, and from when do they count?

use std::sync::Arc;

use annals_archive::{Reader, Result};
use annals_proto::{Action, CountedFrom, MessageId, Micros, Policy, Position, RetentionRule};
use annals_select::{Matcher, Role, Subject, Test, Verdict, dates::PLAUSIBLE_FROM};

use super::{
    Begins, Covering,
    labels::Labels,
    period::{NEVER, in_words, time_in_words},
    scope,
    triggers::{self, Recorded, Triggers},
};

/// A policy, with its names, labels and triggers looked up as of one position.
pub struct InForce {
    pub(super) settings: Arc<Settings>,
    scopes: Vec<Scope>,
    pub(super) triggers: Triggers,
    /// A new message can change whom a rule covers, by showing that its author takes part in a conversation.
    pub(super) follows_authors: bool,
}

/// The part that only an audit entry changes.
pub(super) struct Settings {
    /// Of the last policy, labelling and trigger.
    pub positions: [Position; 4],
    pub policy: Policy,
    labels: Labels,
    triggers: Vec<Recorded>,
}

struct Scope {
    as_written: Matcher,
    /// What only this covers, the rule keeps and does not delete.
    with_inflections: Option<Matcher>,
}

/// A keep period that has not ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keep {
    pub rule: String,
    /// `None` if it has no end, or none yet.
    pub until: Option<Micros>,
    pub locked: bool,
    pub legal_basis: Option<String>,
    /// All of this in a few words.
    pub ground: String,
}

impl Keep {
    /// Whether it stands even against an erasure or a redaction.
    pub(crate) fn is_binding(&self) -> bool {
        self.locked || self.legal_basis.is_some()
    }
}

impl Settings {
    pub fn positions(reader: &Reader) -> Result<[Position; 4]> {
        let last = |action| reader.last_entry_of(action);
        // A purge may take the terms of a trigger that was cancelled.
        Ok([last(Action::PolicySet)?, last(Action::Label)?, last(Action::Trigger)?, last(Action::Purge)?])
    }

    pub fn logged(reader: &Reader) -> Result<Self> {
        Self::with(reader, super::version(reader, None)?.map(|version| version.policy).unwrap_or_default())
    }

    fn with(reader: &Reader, policy: Policy) -> Result<Self> {
        let (labels, triggers) = (Labels::read(reader, &policy)?, triggers::list(reader)?);
        Ok(Self { positions: Self::positions(reader)?, policy, labels, triggers })
    }
}

impl InForce {
    /// With no policy, there are no rules. [`super::PolicyGuard::in_force`] gives the same from a cache.
    pub fn at(reader: &Reader) -> Result<Self> {
        Self::compile(reader, Arc::new(Settings::logged(reader)?))
    }

    /// As if `policy` had just been set.
    pub(super) fn supposing(reader: &Reader, policy: Policy) -> Result<Self> {
        Self::compile(reader, Arc::new(Settings::with(reader, policy)?))
    }

    pub(super) fn compile(reader: &Reader, settings: Arc<Settings>) -> Result<Self> {
        let (directory, mut scopes) = (reader.directory(), Vec::new());
        for rule in &settings.policy.rules {
            scopes.push(Scope {
                as_written: directory.rule_matcher(&scope::predicate(rule)?)?,
                with_inflections: scope::with_inflections(rule)?.map(|it| directory.rule_matcher(&it)).transpose()?,
            });
        }
        let mut tests = scopes.iter().flat_map(|scope| scope.as_written.root().tests());
        let follows_authors = tests.any(|test| matches!(test, Test::Person { role: Role::Involving, .. }));
        let triggers = Triggers::new(&directory, &settings.triggers)?;
        Ok(Self { settings, scopes, triggers, follows_authors })
    }

    pub fn policy(&self) -> &Policy {
        &self.settings.policy
    }

    fn labels(&self) -> &Labels {
        &self.settings.labels
    }

    /// Of where the rules stand in the log and not of what they say, so that it confirms no guess at them.
    pub fn hash(&self) -> [u8; 32] {
        let positions = self.settings.positions.map(u64::to_be_bytes);
        blake3::derive_key("annals retention rules v1", positions.as_flattened())
    }

    /// The keep periods that stand on a message at `now`, the longest first.
    pub(crate) fn keeps_on(&self, message: &Subject<'_>, now: Micros) -> Vec<Keep> {
        let covering = self.covering(message);
        let mut keeps: Vec<_> = covering.iter().filter_map(|rule| Some((rule.keep_until()?, rule))).collect();
        keeps.retain(|(until, _)| *until > now);
        keeps.sort_by_key(|(until, covering)| (std::cmp::Reverse(*until), covering.index));
        keeps.into_iter().map(|(until, covering)| keep(covering, until)).collect()
    }

    /// The longest of them that is locked or has a legal basis.
    pub(crate) fn binding_keep(&self, message: &Subject<'_>, now: Micros) -> Option<Keep> {
        self.keeps_on(message, now).into_iter().find(Keep::is_binding)
    }

    pub(crate) fn matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.scopes.iter().flat_map(Scope::matchers)
    }

    pub(super) fn keeping_matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.rules().filter(|(_, rule, _)| rule.keep_for.is_some()).flat_map(|(.., scope)| scope.matchers())
    }

    /// Shown only a row, it leaves out the rules that may cover the message by its content.
    pub fn covering(&self, message: &Subject<'_>) -> Vec<Covering<'_>> {
        let covering = self.rules().filter_map(|(index, rule, scope)| {
            if rule.types.len() + rule.tags.len() > 0 && !message.row().is_memo() {
                return None;
            }
            let surely_in = scope.surely_in(message)?;
            let begins = self.begins(rule, message);
            Some(Covering { index, rule, begins, formerly_began: formerly_began(message), surely_in })
        });
        covering.collect()
    }

    fn rules(&self) -> impl Iterator<Item = (usize, &RetentionRule, &Scope)> {
        self.policy().rules.iter().zip(&self.scopes).enumerate().map(|(index, (rule, scope))| (index, rule, scope))
    }

    fn labelled_at(&self, rule: &RetentionRule, id: MessageId) -> Option<Micros> {
        rule.labels.iter().filter_map(|label| self.labels().given_at(label, id)).max()
    }

    fn begins(&self, rule: &RetentionRule, message: &Subject<'_>) -> Begins {
        let facts = message.row().facts();
        let later = match rule.from() {
            CountedFrom::Sent => None,
            CountedFrom::LastEdit => facts.edited_at,
            CountedFrom::Labelling => self.labelled_at(rule, message.id()),
            CountedFrom::Trigger => match self.triggers.date(rule, message) {
                None => return Begins::NotYet,
                date => date,
            },
        };
        // No period starts before the message was sent and delivered, whatever its sender, an edit or a trigger claims.
        let delivered = facts.delivered_at.and_then(plausible);
        let not_before = |start: Micros| later.max(delivered).map_or(start, |later| later.max(start));
        if let Some(sent) = facts.sent_at.and_then(plausible) {
            return Begins::At(not_before(sent));
        }
        let recorded = message.row().events.iter().map(|event| event.recorded_at).max().and_then(plausible);
        match delivered.or(recorded).filter(|_| self.policy().expires_undated) {
            Some(known) => Begins::At(not_before(known)),
            None => Begins::NoLaterThan(not_before(recorded.unwrap_or(NEVER))),
        }
    }
}

impl Scope {
    fn matchers(&self) -> impl Iterator<Item = &Matcher> {
        std::iter::once(&self.as_written).chain(&self.with_inflections)
    }

    /// [`Covering::surely_in`], if the rule covers the message at all.
    fn surely_in(&self, message: &Subject<'_>) -> Option<u64> {
        match self.as_written.judge(message) {
            Verdict::No => self.with_inflections.as_ref().filter(|wider| wider.matches(message)).map(|_| 0),
            _ if message.row().facts().conversations.len() > 1 => {
                let places = message.row().conversations().enumerate();
                let sure = places.filter(|(_, place)| self.as_written.judge(&message.seen_in(*place)) == Verdict::Yes);
                Some(sure.fold(0, |bits, (index, _)| bits | 1 << index.min(63)))
            }
            Verdict::Unsure => Some(0),
            Verdict::Yes => Some(u64::MAX),
        }
    }
}

fn plausible(time: Micros) -> Option<Micros> {
    Some(time).filter(|&time| time >= PLAUSIBLE_FROM)
}

/// Whether its own date is missing or absurd.
pub(crate) fn is_undated(message: &Subject<'_>) -> bool {
    message.row().sent_at().and_then(plausible).is_none()
}

/// See [`Covering::formerly_began`].
fn formerly_began(message: &Subject<'_>) -> Option<Micros> {
    let (row, history) = (message.row(), message.row().facts().history.as_deref()?);
    let was_undated = history.was_undated || history.dates.iter().any(|&date| plausible(date).is_none());
    let recorded = row.events.iter().map(|event| event.recorded_at).min().filter(|_| was_undated);
    history.dates.iter().copied().chain(recorded).max()
}

fn keep(covering: &Covering<'_>, until: Micros) -> Keep {
    let rule = covering.rule;
    let end = match covering.begins {
        Begins::NotYet => format!("until {} after {}", in_words(rule.keep_for.unwrap_or_default()), rule.trigger),
        _ if until == NEVER => "with no end".into(),
        _ => format!("until {}", time_in_words(until)),
    };
    let legal_basis = Some(rule.legal_basis.clone()).filter(|basis| !basis.is_empty());
    let basis = legal_basis.as_ref().map_or(String::new(), |basis| format!(" ({basis})"));
    let ground = format!("kept by {}rule {}{basis} {end}", if rule.locked { "locked " } else { "" }, rule.name);
    Keep { rule: rule.name.clone(), until: (until != NEVER).then_some(until), locked: rule.locked, legal_basis, ground }
}
