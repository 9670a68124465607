//! Does a new policy weaken a locked rule? One may be lengthened or widened, and nothing else, by anyone.

use std::collections::BTreeSet;

use annals_proto::{Channel, CountedFrom, Named, Policy, RetentionRule};
use annals_select::names::fold;

use super::period::{can_be_shorter, in_words};

/// Each way in which `new` does, in words.
pub(super) fn weakenings(old: &Policy, new: &Policy) -> Vec<String> {
    let mut found = Vec::new();
    for locked in old.rules.iter().filter(|rule| rule.locked) {
        let mut say = |how: String| found.push(format!("rule {} is locked, and {how}", locked.name));
        match new.rules.iter().find(|rule| fold(&rule.name) == fold(&locked.name)) {
            Some(rule) => changes_for_the_worse(locked, rule).into_iter().for_each(&mut say),
            None => say("cannot be removed or renamed".into()),
        }
        // What is never recorded cannot be kept, so that would narrow the rule by another door.
        let is_new =
            |rule: &&RetentionRule| !old.rules.iter().any(|old| old.never_record && narrowed(rule, old).is_none());
        for excluding in new.rules.iter().filter(|rule| rule.never_record).filter(is_new) {
            if !are_apart(locked, excluding) {
                say(format!("rule {} could stop its messages from being recorded", excluding.name));
            }
        }
    }
    found
}

fn changes_for_the_worse(old: &RetentionRule, new: &RetentionRule) -> Vec<String> {
    let mut found = Vec::new();
    if !new.locked {
        found.push("cannot be unlocked".into());
    }
    let kept = old.keep_for.unwrap_or_default();
    if new.keep_for.is_none_or(|period| can_be_shorter(period, kept)) {
        found.push(format!("`keep_for` cannot be less than {}", in_words(kept)));
    }
    let shown = old.delete_after.unwrap_or(kept);
    if new.delete_after.is_some_and(|period| can_be_shorter(period, shown)) {
        found.push(format!("`delete_after` cannot be less than {}", in_words(shown)));
    }
    let starts_no_sooner = old.from() == CountedFrom::Sent || (old.from, &old.trigger) == (new.from, &new.trigger);
    if !starts_no_sooner {
        found.push("what it is counted from cannot change".into());
    }
    if !old.legal_basis.is_empty() && new.legal_basis.is_empty() {
        found.push("cannot lose its `legal_basis`".into());
    }
    found.extend(narrowed(old, new).map(|key| format!("cannot be narrowed by `{key}`")));
    found
}

fn scope(rule: &RetentionRule) -> [(&'static str, BTreeSet<String>); 7] {
    let texts = |texts: &[String]| texts.iter().map(|text| text.to_lowercase()).collect();
    let names = |names: &[Named]| names.iter().map(|named| fold(&named.name)).collect();
    [
        ("sources", texts(&rule.sources)),
        ("conversations", names(&rule.conversations)),
        ("people", names(&rule.people)),
        ("involving", names(&rule.involving)),
        ("labels", texts(&rule.labels)),
        ("matching", texts(&rule.matching)),
        ("where", alternatives(rule)),
    ]
}

/// What its `where` joins with OR. Any other change could narrow it.
fn alternatives(rule: &RetentionRule) -> BTreeSet<String> {
    match super::scope::query(rule) {
        Ok(query) if query.is_everything() => BTreeSet::new(),
        Ok(query) => query.alternatives().iter().map(ToString::to_string).collect(),
        Err(_) => [rule.query.clone()].into(),
    }
}

/// A key by which `new` may miss something that `old` covers.
fn narrowed(old: &RetentionRule, new: &RetentionRule) -> Option<&'static str> {
    let mut lists = scope(old).into_iter().zip(scope(new));
    lists
        .find(|((_, old), (_, new))| !new.is_empty() && (old.is_empty() || !old.is_subset(new)))
        .map(|((key, _), _)| key)
}

/// Whether they name different channels or different conversations, so that no message is under both.
fn are_apart(one: &RetentionRule, other: &RetentionRule) -> bool {
    let channels = |rule: &RetentionRule| -> Option<BTreeSet<_>> {
        rule.sources.iter().map(|source| Channel::named(source)).collect()
    };
    name_other_conversations(one, other)
        || channels(one).zip(channels(other)).is_some_and(|(one, other)| differ(&one, &other))
}

pub(super) fn name_other_conversations(one: &RetentionRule, other: &RetentionRule) -> bool {
    let conversations = |rule: &RetentionRule| -> BTreeSet<_> {
        let names = rule.conversations.iter().map(|named| fold(&named.name));
        names.chain(rule.conversations.iter().flat_map(|named| &named.ids).map(|id| format!("c{id}"))).collect()
    };
    differ(&conversations(one), &conversations(other))
}

fn differ<T: Ord>(one: &BTreeSet<T>, other: &BTreeSet<T>) -> bool {
    !one.is_empty() && !other.is_empty() && one.is_disjoint(other)
}
