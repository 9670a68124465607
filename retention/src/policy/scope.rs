//! Which messages does a rule speak of? Its lists and its `where` come to one predicate.
//!
//! A name stands surely for what bore it when the policy was set, which is pinned beside it, and for what has arrived
//! since under that name alone. The matcher is unsure of anything else that bears or once bore it, so no renaming
//! reduces protection.

use std::convert::Infallible;

use annals_archive::{Access, Directory, NameIndex, Purpose, Result, stored_query};
use annals_proto::{ConversationId, Named, PersonId, Policy, RetentionRule};
use annals_select::{
    Condition, Predicate, Role,
    names::{fold, is_address},
};

/// The rule's `where`, as it was typed.
pub(super) fn query(rule: &RetentionRule) -> Result<Predicate> {
    if rule.query.is_empty() { Ok(Predicate::EVERYTHING) } else { stored_query(&rule.query, 0) }
}

pub(super) fn predicate(rule: &RetentionRule) -> Result<Predicate> {
    with_words(rule, words(rule))
}

/// For a rule that keeps by `matching`: with the inflections that search finds too.
pub(super) fn with_inflections(rule: &RetentionRule) -> Result<Option<Predicate>> {
    let keeps_by_words = rule.keep_for.is_some() && !rule.matching.is_empty();
    keeps_by_words.then(|| with_words(rule, words(rule).inflected())).transpose()
}

pub(super) fn conversations(names: &[Named]) -> Predicate {
    Predicate::listed(names.iter().map(conversation))
}

/// Only those that bore the names when the policy was set.
pub(super) fn pinned_conversations(names: &[Named]) -> Predicate {
    Predicate::any(names.iter().flat_map(|named| &named.ids).map(|&id| Condition::conversation(ConversationId(id))))
}

fn words(rule: &RetentionRule) -> Predicate {
    Predicate::listed(rule.matching.iter().map(|entry| Predicate::words(entry)))
}

fn with_words(rule: &RetentionRule, words: Predicate) -> Result<Predicate> {
    let Ok(query) = query(rule)?.try_map(&mut |condition| {
        let find = |names: &'_ [Named], name: &str| names.iter().find(|named| named.name == name).cloned();
        let pinned = match condition {
            Condition::Person(role, name) => find(&rule.query_people, name).map(|named| person(*role, &named)),
            Condition::In(name) => find(&rule.query_conversations, name).map(|named| conversation(&named)),
            _ => None,
        };
        Ok::<_, Infallible>(pinned.unwrap_or_else(|| condition.clone().into()))
    });
    Ok(Predicate::all([
        Predicate::listed(rule.sources.iter().cloned().map(Condition::Source)),
        conversations(&rule.conversations),
        Predicate::listed(rule.people.iter().map(|named| person(Role::From, named))),
        Predicate::listed(rule.involving.iter().map(|named| person(Role::Involving, named))),
        Predicate::listed(rule.labels.iter().cloned().map(Condition::Label)),
        words,
        query,
    ]))
}

fn person(role: Role, named: &Named) -> Predicate {
    let pinned = named.ids.iter().map(|&id| Condition::person(role, PersonId(id)));
    Predicate::any(pinned.chain([Condition::Person(role, named.name.clone())]))
}

fn conversation(named: &Named) -> Predicate {
    let pinned = named.ids.iter().map(|&id| Condition::conversation(ConversationId(id)));
    Predicate::any(pinned.chain([Condition::In(named.name.clone())]))
}

pub(super) fn named_conversations(rule: &RetentionRule) -> impl Iterator<Item = &Named> + Clone {
    rule.conversations.iter().chain(&rule.query_conversations)
}

pub(super) fn named_people(rule: &RetentionRule) -> impl Iterator<Item = &Named> + Clone {
    rule.people.iter().chain(&rule.involving).chain(&rule.query_people)
}

/// Ties each name of the new policy to what bears it now, and to what the old one had tied it to.
pub(super) fn pin(directory: &Directory<'_>, old: &Policy, new: &mut Policy) -> Result<()> {
    for rule in &mut new.rules {
        let query = query(rule)?;
        let left_out =
            Vec::from_iter(query.conditions().into_iter().filter_map(|(condition, is_for)| match condition {
                Condition::Person(_, name) | Condition::In(name) if !is_for => Some(name),
                _ => None,
            }));
        for named in rule.conversations.iter_mut().chain(&mut rule.query_conversations) {
            let (known, is_left_out) = (directory.conversations()?, left_out.contains(&&named.name));
            let own_id = named.name.parse().ok().filter(|id| known.all.contains_key(id)).map(|id| id.0);
            tie(named, own_id, &known.names, old.rules.iter().flat_map(named_conversations), is_left_out);
        }
        let deletes = rule.delete_after.is_some() || rule.never_record;
        for named in rule.people.iter_mut().chain(&mut rule.involving).chain(&mut rule.query_people) {
            // One that stood before may be in a locked rule, which could then never be set again.
            if deletes
                && !is_address(&named.name)
                && old.rules.iter().flat_map(named_people).all(|old| old.name != named.name)
            {
                directory.refuse_shared_name(&named.name, Purpose::Change, &Access::EVERYTHING)?;
            }
            let (known, is_left_out) = (directory.people()?, left_out.contains(&&named.name));
            let own_id = named.name.parse().ok().filter(|id| known.all.contains_key(id)).map(|id| id.0);
            tie(named, own_id, &known.names, old.rules.iter().flat_map(named_people), is_left_out);
        }
    }
    Ok(())
}

/// A name under NOT gains nothing when the policy is set again, or a renaming could narrow a locked rule.
fn tie<'a>(
    named: &mut Named,
    own_id: Option<u64>,
    names: &NameIndex,
    earlier: impl Iterator<Item = &'a Named>,
    is_left_out: bool,
) {
    let name = fold(&named.name);
    let earlier = Vec::from_iter(earlier.filter(|old| fold(&old.name) == name));
    let bearers = names.bearers(&name).filter(|(_, way)| way.is_current()).map(|(id, _)| id);
    let gains = !is_left_out || earlier.is_empty();
    named.ids = own_id.map_or_else(|| bearers.filter(|_| gains).collect(), |id| vec![id]);
    named.ids.extend(earlier.iter().flat_map(|old| &old.ids));
    named.ids.sort_unstable();
    named.ids.dedup();
}
