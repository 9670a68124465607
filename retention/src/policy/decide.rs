//! Until when is a message kept, when is it tombstoned, and when may it be purged?
//!
//! The preview, the real run and the explanation all ask [`decide`], which reads nothing but its arguments.

use annals_proto::{Micros, Period, Policy, RetentionRule};
use serde::{Deserialize, Serialize};

use super::period::{NEVER, end};

/// How specific a rule is. For deleting, only the most specific rules count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tier {
    Everything,
    Scoped,
    Label,
}

impl Tier {
    pub fn of(rule: &RetentionRule) -> Self {
        let RetentionRule { sources, conversations, people, involving, matching, .. } = rule;
        if !rule.labels.is_empty() {
            Self::Label
        } else if sources.len() + conversations.len() + people.len() + involving.len() + matching.len() > 0
            || !rule.query.is_empty()
            || rule.types.len() + rule.tags.len() > 0
        {
            Self::Scoped
        } else {
            Self::Everything
        }
    }
}

/// Where a rule's periods start for one message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Begins {
    At(Micros),
    /// Its date is missing or absurd, and all we know is that it was no later than this. Good for keeping only.
    NoLaterThan(Micros),
    /// The trigger has not happened.
    NotYet,
}

/// A rule that covers a message.
#[derive(Clone, Copy)]
pub struct Covering<'a> {
    /// Among the policy's rules.
    pub index: usize,
    pub rule: &'a RetentionRule,
    pub begins: Begins,
    /// The latest date from which it counted before a correction. No keep period starts sooner.
    pub formerly_began: Option<Micros>,
    /// A bit for each of the message's conversations in which the rule surely covers it. With none, it covers it only
    /// by something former or doubtful: then it keeps, and may put deletion off, but never brings it forward.
    pub surely_in: u64,
}

impl Covering<'_> {
    pub fn keep_until(&self) -> Option<Micros> {
        self.rule.keep_for.map(|period| match self.begins {
            Begins::At(start) | Begins::NoLaterThan(start) => {
                end(period, start.max(self.formerly_began.unwrap_or(start)))
            }
            Begins::NotYet => NEVER,
        })
    }

    pub fn delete_at(&self) -> Option<Micros> {
        self.rule.delete_after.map(|period| match self.begins {
            Begins::At(start) => end(period, start),
            Begins::NoLaterThan(_) | Begins::NotYet => NEVER,
        })
    }
}

/// All that bears on one message.
#[derive(Default)]
pub struct Case<'a> {
    pub rules: Vec<Covering<'a>>,
    /// How many conversations it was sighted in.
    pub sightings: usize,
    pub tombstoned_by_rule: Option<Micros>,
    pub deleted_at_source: Option<Micros>,
    pub forgotten_by_hand: Option<Micros>,
    pub restored_by_hand: Option<Micros>,
    /// A hold or a restriction stands.
    pub held: bool,
    /// When the last one that covered it ended.
    pub released: Option<Micros>,
}

/// A date, and the rule that set it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ruling {
    pub rule: usize,
    pub at: Micros,
}

/// Why the purge is no sooner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    NoRuleDeletes,
    NoGrace,
    Hold,
    Keep,
    GraceAfterRelease,
    Grace,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Decision {
    pub keep: Option<Ruling>,
    /// When a rule tombstones it.
    pub delete: Option<Ruling>,
    /// It was restored by hand after it had expired, which put `delete` off.
    pub reprieved: bool,
    /// A rule tombstoned it, and none would now.
    pub restore: bool,
    /// When it is or was first on its way to a purge: the delete date, or an earlier one for what is already hidden.
    pub expiry: Option<Ruling>,
    /// Supposing that a run takes place now and whenever anything falls due. [`NEVER`] as things stand.
    pub purge_at: Micros,
    pub purge_waits_for: Wait,
}

pub fn decide(policy: &Policy, case: &Case<'_>, now: Micros) -> Decision {
    let keeps = case.rules.iter().filter_map(|rule| Some(Ruling { rule: rule.index, at: rule.keep_until()? }));
    let keep = keeps.max_by_key(|keep| keep.at);

    let mut delete = prevailing(case, Covering::delete_at);
    let reprieve = case.restored_by_hand.filter(|&restored| delete.is_some_and(|delete| delete.at <= restored));
    if let (Some(delete), Some(restored)) = (&mut delete, reprieve) {
        delete.at = end(policy.restored_for.unwrap_or_default(), restored);
    }
    let restore = case.tombstoned_by_rule.is_some() && delete.is_none_or(|delete| delete.at > now);

    // Each way to a purge: since when it is hidden, and the earliest that its rule allows.
    let expired = delete.map(|delete| (delete.at.max(case.tombstoned_by_rule.unwrap_or(now)), delete));
    let early = |hidden: Option<Micros>, period: fn(&RetentionRule) -> Option<Period>| {
        let hidden = hidden?;
        Some((hidden, prevailing(case, |covering| Some(end(period(covering.rule)?, hidden)))?))
    };
    let ways = [
        expired,
        early(case.deleted_at_source, |rule| rule.purge_deleted_after),
        early(case.forgotten_by_hand, |rule| rule.purge_forgotten_after),
    ];
    let after_grace = |since: Micros| policy.grace.map_or(NEVER, |grace| end(grace, since));
    let soonest = ways
        .into_iter()
        .flatten()
        .filter(|(_, ruling)| ruling.at != NEVER)
        .map(|(hidden, ruling)| (after_grace(hidden).max(ruling.at), ruling))
        .min_by_key(|&(at, ruling)| (at, ruling.at));

    let (purge_at, purge_waits_for) = match soonest {
        None => (NEVER, Wait::NoRuleDeletes),
        Some(_) if case.held => (NEVER, Wait::Hold),
        Some(_) if policy.grace.is_none() => (NEVER, Wait::NoGrace),
        Some((at, _)) => {
            let others = [
                case.released.map(|released| (after_grace(released), Wait::GraceAfterRelease)),
                keep.map(|keep| (keep.at, Wait::Keep)),
            ];
            others.into_iter().flatten().fold((at, Wait::Grace), |last, next| if next.0 > last.0 { next } else { last })
        }
    };
    let expiry = soonest.map(|(_, ruling)| ruling);
    Decision { keep, delete, reprieved: reprieve.is_some(), restore, expiry, purge_at, purge_waits_for }
}

/// The earliest date of the most specific tier that has one. Where the message can be seen in several ways (in each of
/// its conversations, with or without a rule that covered it once), the latest of those answers counts.
fn prevailing<'a>(case: &Case<'a>, date: impl Fn(&Covering<'a>) -> Option<Micros>) -> Option<Ruling> {
    let rank = |covering: &Covering<'a>| {
        let at = date(covering)?;
        Some((std::cmp::Reverse(Tier::of(covering.rule)), at, covering.index))
    };
    let mut latest: Option<Ruling> = None;
    for sighting in 0..case.sightings.clamp(1, 64) {
        let sure = case.rules.iter().filter(|rule| rule.surely_in >> sighting & 1 == 1).filter_map(rank).min()?;
        let doubtful = case.rules.iter().filter(|rule| rule.surely_in == 0).filter_map(rank);
        for (_, at, rule) in std::iter::once(sure).chain(doubtful.map(|doubtful| doubtful.min(sure))) {
            if latest.is_none_or(|latest| at > latest.at) {
                latest = Some(Ruling { rule, at });
            }
        }
    }
    latest
}
