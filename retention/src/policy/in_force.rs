//! Which rules cover this message, and from when do they count?

use std::sync::Arc;

use annals_archive::{Matcher, Message, Reach, Reader, Result};
use annals_proto::{Action, CountedFrom, MessageId, MessageRow, Micros, Policy, Position, RetentionRule, Selector};

use super::{
    Begins, Covering,
    arrivals::Exclusions,
    labels::Labels,
    names::{Directory, Fit, Fits, linked},
    period::{NEVER, in_words, time_in_words},
    triggers::{self, Recorded, Triggers},
};

/// 1980-01-02. Clocks that were never set give 1601, 1904, 1970 or the day before this one.
pub(crate) const PLAUSIBLE_FROM: Micros = 315_619_200_000_000;

/// A policy, with its names, labels and triggers looked up as of one position.
pub struct InForce {
    pub(super) settings: Arc<Settings>,
    scopes: Vec<Scope>,
    triggers: Triggers,
    pub(super) exclusions: Exclusions,
}

/// The part that only an audit entry changes.
pub(super) struct Settings {
    /// Of the last policy, labelling and trigger.
    pub positions: [Position; 3],
    pub policy: Policy,
    labels: Labels,
    triggers: Vec<Recorded>,
}

/// `None` where the rule does not ask.
struct Scope {
    conversations: Option<Fits>,
    people: Option<Fits>,
    involving: Option<Fits>,
    sources: Option<Matcher>,
    /// For each entry of `matching`: in the current wording, and in any.
    words: Vec<(Matcher, Matcher)>,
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
    pub fn positions(reader: &Reader) -> Result<[Position; 3]> {
        let last = |action| Result::Ok(reader.audit_positions_of(action)?.pop().unwrap_or(0));
        Ok([last(Action::PolicySet)?, last(Action::Label)?, last(Action::Trigger)?])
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
        let policy = &settings.policy;
        let (conversations, people) =
            (Directory::of_conversations(reader, policy)?, Directory::of_people(reader, policy)?);
        let mut scopes = Vec::new();
        for rule in &policy.rules {
            let by_source = Selector { sources: rule.sources.clone(), ..Selector::default() };
            let by_words = |words: &String, reach| {
                Matcher::new(&Selector { words: vec![words.clone()], ..Selector::default() }, reach, &[])
            };
            let persons =
                |names: &[_]| (!names.is_empty()).then(|| linked(reader, people.fits(names), true)).transpose();
            scopes.push(Scope {
                conversations: (!rule.conversations.is_empty()).then(|| conversations.fits(&rule.conversations)),
                people: persons(&rule.people)?,
                involving: persons(&rule.involving)?,
                sources: (!rule.sources.is_empty()).then(|| reader.matcher(&by_source, Reach::Ever)).transpose()?,
                words: rule
                    .matching
                    .iter()
                    .map(|words| (by_words(words, Reach::Current), by_words(words, Reach::Ever)))
                    .collect(),
            });
        }
        let exclusions = Exclusions::new(reader, policy, &conversations, &people)?;
        let triggers = Triggers::new(reader, &settings.triggers)?;
        Ok(Self { settings, scopes, triggers, exclusions })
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
    pub(crate) fn keeps_on(&self, message: &Message, now: Micros) -> Vec<Keep> {
        let covering = self.covering(message.id, &message.row, Some(message));
        let mut keeps: Vec<_> = covering.iter().filter_map(|rule| Some((rule.keep_until()?, rule))).collect();
        keeps.retain(|(until, _)| *until > now);
        keeps.sort_by_key(|(until, covering)| (std::cmp::Reverse(*until), covering.index));
        keeps.into_iter().map(|(until, covering)| keep(covering, until)).collect()
    }

    /// The longest of them that is locked or has a legal basis.
    pub(crate) fn binding_keep(&self, message: &Message, now: Micros) -> Option<Keep> {
        self.keeps_on(message, now).into_iter().find(Keep::is_binding)
    }

    /// Every rule's words, for an index to propose messages by.
    pub(crate) fn word_matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.scopes.iter().flat_map(|scope| &scope.words).map(|(_, ever)| ever)
    }

    /// Whether a rule that goes by words might cover it.
    pub(crate) fn needs_text(&self, id: MessageId, row: &MessageRow) -> bool {
        self.rules().any(|(_, rule, scope)| !scope.words.is_empty() && self.fit(rule, scope, id, row).is_some())
    }

    /// Without its `text`, a message is taken to hold no rule's words.
    pub fn covering(&self, id: MessageId, row: &MessageRow, text: Option<&Message>) -> Vec<Covering<'_>> {
        let covering = self.rules().filter_map(|(index, rule, scope)| {
            let mut surely_in = self.fit(rule, scope, id, row)?;
            if !scope.words.is_empty() && !scope.words.iter().any(|(now, _)| text.is_some_and(|text| now.matches(text)))
            {
                scope.words.iter().find(|(_, ever)| text.is_some_and(|text| ever.matches(text)))?;
                surely_in = 0;
            }
            Some(Covering { index, rule, begins: self.begins(rule, id, row), surely_in })
        });
        covering.collect()
    }

    fn rules(&self) -> impl Iterator<Item = (usize, &RetentionRule, &Scope)> {
        self.policy().rules.iter().zip(&self.scopes).enumerate().map(|(index, (rule, scope))| (index, rule, scope))
    }

    /// [`Covering::surely_in`] if the rule covers the message, its words aside.
    fn fit(&self, rule: &RetentionRule, scope: &Scope, id: MessageId, row: &MessageRow) -> Option<u64> {
        let facts = row.facts();
        let of = |fits: &Fits, id: &u64| fits.get(id).copied().unwrap_or(Fit::No);
        let mut surely_in = u64::MAX;
        if let Some(fits) = &scope.conversations {
            facts.conversations.iter().chain(&facts.former_conversations).find(|id| fits.contains_key(id))?;
            let sure = facts.conversations.iter().enumerate().filter(|(_, id)| of(fits, id) == Fit::Sure);
            surely_in = sure.fold(0, |bits, (index, _)| bits | 1 << index.min(63));
        }
        let author = scope.people.as_ref().map_or(Fit::Sure, |fits| of(fits, &facts.author));
        let involved = scope.involving.as_ref().map_or(Fit::Sure, |fits| {
            facts.recipients.iter().map(|id| of(fits, id)).fold(of(fits, &facts.author), Fit::max)
        });
        let is_from_source = scope.sources.as_ref().is_none_or(|sources| sources.matches_row(id, row));
        let has_label = rule.labels.is_empty() || self.labelled_at(rule, id).is_some();
        match author.min(involved) {
            _ if !is_from_source || !has_label => None,
            _ if rule.types.len() + rule.tags.len() > 0 && !row.is_memo() => None,
            Fit::No => None,
            Fit::Doubtful => Some(0),
            Fit::Sure => Some(surely_in),
        }
    }

    fn labelled_at(&self, rule: &RetentionRule, id: MessageId) -> Option<Micros> {
        rule.labels.iter().filter_map(|label| self.labels().given_at(label, id)).max()
    }

    fn begins(&self, rule: &RetentionRule, id: MessageId, row: &MessageRow) -> Begins {
        let plausible = |time: Micros| Some(time).filter(|&time| time >= PLAUSIBLE_FROM);
        let later = match rule.from() {
            CountedFrom::Sent => None,
            CountedFrom::LastEdit => row.facts().edited_at,
            CountedFrom::Labelling => self.labelled_at(rule, id),
            CountedFrom::Trigger => match self.triggers.date(rule, id, row) {
                None => return Begins::NotYet,
                date => date,
            },
        };
        // No period starts before the message was sent, whatever an edit or a trigger claims.
        let not_before = |start: Micros| later.map_or(start, |later| later.max(start));
        match row.sent_at().and_then(plausible) {
            Some(sent) => Begins::At(not_before(sent)),
            None => {
                let recorded = row.events.iter().map(|event| event.recorded_at).max();
                Begins::NoLaterThan(not_before(recorded.and_then(plausible).unwrap_or(NEVER)))
            }
        }
    }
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
