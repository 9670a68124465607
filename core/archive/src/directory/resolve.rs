//! Whom does the user mean by this name? A mistyped one must not pass for a selection that happens to be empty.
//!
//! `access` is what the asker may know of. With `hidden`, that includes agents, labels and people who were erased.

use std::collections::BTreeSet;

use annals_proto::{Channel, ConversationId, PersonId};
use annals_select::{
    Condition, Field, Predicate,
    names::{is_address, is_domain},
};

use super::{Directory, NameIndex, Way};
use crate::{
    Access, ConversationInfo, Error, PersonInfo, Reader, Register, Result, mailboxes::by_account, store::BY_PARTY,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A name that fits several means them all.
    Read,
    /// The same, for a query: a first or last name will do, and an address that is unknown matches nothing.
    Query,
    /// As `Read`, but the name stays beside the ids, and covers whoever comes to bear it. An address may be unknown.
    Protect,
    /// A name that fits several is refused.
    Change,
}

impl Reader {
    /// With ids for the names of people and conversations.
    pub fn resolve(&self, predicate: &Predicate, purpose: Purpose, access: &Access) -> Result<Predicate> {
        let directory = self.directory();

        let named = predicate.conjuncts().iter().find_map(|part| match part {
            Predicate::Is(Condition::Matter(name)) => Some(name.as_str()),
            _ => None,
        });
        let reviewed = access
            .scope
            .iter()
            .find_map(|scope| Some(scope.matters.first()?.name.as_str()).filter(|_| scope.matters.len() == 1));
        predicate
            .with_tags_of(named.or(reviewed))
            .try_map(&mut |condition| directory.resolve(condition, purpose, access))
    }
}

fn unknown(what: &str, name: &str, command: &str) -> Error {
    let help = format!("give the whole name, or an id; `annals {command}` lists them");
    Error::invalid(format!("no {what} is called {name}"), help)
}

fn ambiguous(name: &str, labels: impl Iterator<Item = String>) -> Error {
    let problem = format!("{name} is ambiguous: it could be {}", Vec::from_iter(labels).join(" or "));
    Error::invalid(problem, "give the id of each that you mean")
}

/// Refuses folders that are a leaver's and a newcomer's, who had one address in turn.
fn one_account<'a>(name: &str, folders: impl IntoIterator<Item = &'a ConversationInfo>) -> Result<()> {
    let accounts = by_account(folders);
    if accounts.len() < 2 {
        return Ok(());
    }
    let mut accounts = Vec::from_iter(accounts.into_values());
    accounts.sort_unstable();
    let listed = |ids: &BTreeSet<ConversationId>| Vec::from_iter(ids.iter().map(ToString::to_string)).join(", ");
    Err(ambiguous(name, accounts.iter().map(|ids| format!("the mailbox with the folders {}", listed(ids)))))
}

/// All that bear the name in the first of `tiers` in which any that `is_known` does.
fn best_bearers(
    names: &NameIndex,
    name: &str,
    tiers: &[&[Way]],
    mut is_known: impl FnMut(u64) -> Result<bool>,
) -> Result<Vec<u64>> {
    let mut found = Vec::new();
    for tier in tiers {
        let bearers = names.bearers(name).filter(|(_, way)| tier.contains(way));
        for id in BTreeSet::from_iter(bearers.map(|(id, _)| id)) {
            found.extend(is_known(id)?.then_some(id));
        }
        if !found.is_empty() {
            break;
        }
    }
    Ok(found)
}

impl Directory<'_> {
    /// Never empty.
    pub fn people_named(&self, name: &str, purpose: Purpose, access: &Access) -> Result<Vec<PersonInfo>> {
        let name = name.trim();
        let found = self.bearing(name, purpose, access)?;
        if found.is_empty() {
            return Err(unknown("person", name, "people"));
        } else if purpose == Purpose::Change {
            self.one_person(name, &found)?;
        }
        Ok(found)
    }

    /// For what hands messages out or deletes them later: refuses a name that, looked up for `purpose`, fits two people.
    pub fn refuse_shared_name(&self, name: &str, purpose: Purpose, access: &Access) -> Result<()> {
        self.one_person(name, &self.bearing(name.trim(), purpose, access)?)
    }

    /// Identities that are linked are one person, and so no ambiguity.
    fn one_person(&self, name: &str, found: &[PersonInfo]) -> Result<()> {
        let [first, _, ..] = found else { return Ok(()) };
        let linked = self.reader.links()?.group_of(first.id)?;
        if found.iter().all(|person| linked.contains(&person.id)) {
            return Ok(());
        }
        let labels = Vec::from_iter(found.iter().map(|person| format!("{} ({})", person.id, person.channel)));
        Err(Error::invalid(
            format!("{name} is ambiguous: it could be {}", labels.join(" or ")),
            "give the id of each that you mean or, if they are one person, link them with `annals people link`",
        ))
    }

    /// Never empty.
    pub fn conversations_named(&self, name: &str, purpose: Purpose, access: &Access) -> Result<Vec<ConversationInfo>> {
        let (name, conversations) = (name.trim(), self.conversations()?);
        let known = |id: ConversationId| conversations.all.get(&id).filter(|_| access.knows(id));
        if let Some(by_id) = name.parse().ok().and_then(known) {
            return Ok(vec![by_id.clone()]);
        }
        let mut tiers = vec![&[Way::Key, Way::Name, Way::NewName][..], &[Way::FormerName], &[Way::Mailbox]];
        tiers.extend((purpose != Purpose::Change).then_some(&[Way::Likeness][..]));
        let ids = best_bearers(&conversations.names, name, &tiers, |id| Ok(access.knows(ConversationId(id))))?;
        let found = Vec::from_iter(ids.into_iter().filter_map(|id| known(ConversationId(id))).cloned());
        match found.len() {
            0 => Err(unknown("conversation", name, "conversations")),
            2.. if purpose == Purpose::Change => {
                Err(ambiguous(name, found.iter().map(|it| format!("{} ({})", it.id, it.channel))))
            }
            _ => Ok(found),
        }
    }

    fn bearing(&self, name: &str, purpose: Purpose, access: &Access) -> Result<Vec<PersonInfo>> {
        if let Ok(id) = name.parse()
            && let Some(by_id) = self.reader.person(id)?
            && self.may_know_of(&by_id, access)?
        {
            return Ok(vec![by_id]);
        }
        let people = self.people()?;
        let mut tiers = vec![&[Way::Key, Way::Address, Way::Name, Way::NewName, Way::FormerName][..]];
        tiers.extend((purpose != Purpose::Change).then_some(&[Way::Likeness][..]));
        tiers.extend((purpose == Purpose::Query).then_some(&[Way::Part][..]));
        let ids = best_bearers(&people.names, name, &tiers, |id| self.may_know_of(&people.all[&PersonId(id)], access))?;
        Ok(ids.into_iter().map(|id| people.all[&PersonId(id)].clone()).collect())
    }

    /// Whether someone exists is not for a scoped reader to learn, so those whom no message in their scope names do not.
    pub(crate) fn may_know_of(&self, person: &PersonInfo, access: &Access) -> Result<bool> {
        if !access.hidden && (person.withheld || person.channel == Channel::Agent) {
            return Ok(false);
        } else if access.scope.is_none() {
            return Ok(true);
        }
        for (_, id) in self.reader.by_author(person.id, None, None)? {
            if self.reader.row(id)?.is_some_and(|row| access.admits(&row)) {
                return Ok(true);
            }
        }
        for (_, id) in self.reader.rows().timeline(BY_PARTY, person.id.0, None, None)? {
            if let Some(row) = self.reader.row(id)?.filter(|row| access.admits(row))
                && self.reader.recipients(id, &row, access)?.contains(&person.id)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn resolve(&self, condition: &Condition, purpose: Purpose, access: &Access) -> Result<Predicate> {
        let as_typed = (purpose == Purpose::Protect).then(|| condition.clone());
        Ok(match condition {
            // A domain is often written without its `@`.
            Condition::Person(role, name) if self.is_bare_domain(name, access)? => {
                self.resolve(&Condition::Person(*role, format!("@{name}")), purpose, access)?
            }
            Condition::Person(role, name) => {
                let is_open_ended = match purpose {
                    Purpose::Query | Purpose::Protect => is_address(name),
                    // Which domains there are is not for a scoped reader to learn.
                    _ if access.scope.is_some() => is_domain(name),
                    _ => is_domain(name) && self.people()?.names.bearers(name).next().is_some(),
                };
                if is_open_ended && self.bearing(name, Purpose::Change, access)?.is_empty() {
                    return Ok(condition.clone().into());
                }
                let mut ids = BTreeSet::from_iter(self.people_named(name, purpose, access)?.iter().map(|it| it.id));
                if purpose == Purpose::Protect {
                    ids = self.reader.links()?.groups_of(ids)?;
                }
                Predicate::any(as_typed.into_iter().chain(ids.into_iter().map(|id| Condition::person(*role, id))))
            }
            Condition::In(name) => {
                // The folders of one mailbox are no ambiguity.
                let mut ways = self.conversations()?.names.bearers(name).peekable();
                let is_mailbox = ways.peek().is_some() && ways.all(|(_, way)| way == Way::Mailbox);
                let found = self.conversations_named(name, if is_mailbox { Purpose::Read } else { purpose }, access)?;
                if purpose == Purpose::Change {
                    one_account(name, &found)?;
                }
                Predicate::any(as_typed.into_iter().chain(found.iter().map(|it| Condition::conversation(it.id))))
            }
            other => {
                self.check_known(other, purpose, access)?;
                other.clone().into()
            }
        })
    }

    fn is_bare_domain(&self, name: &str, access: &Access) -> Result<bool> {
        if name.contains('@') || !is_domain(&format!("@{name}")) {
            return Ok(false);
        }
        let (people, domain) = (self.people()?, format!("@{name}"));
        let in_domain = [Way::KeyDomain, Way::AddressDomain, Way::ParentDomain];
        let by_name = [Way::Key, Way::Address, Way::Name, Way::NewName, Way::FormerName];
        let is_known = |id| self.may_know_of(&people.all[&PersonId(id)], access);
        Ok(best_bearers(&people.names, name, &[&by_name], is_known)?.is_empty()
            && !best_bearers(&people.names, &domain, &[&in_domain], is_known)?.is_empty())
    }

    fn check_known(&self, condition: &Condition, purpose: Purpose, access: &Access) -> Result<()> {
        const IMPORTS: &str = "`annals import list` shows imports and their sources";
        let refuse = |problem: String, help: &str| Err(Error::invalid(problem, help));
        match condition {
            Condition::Matter(name) => self.reader.known_matter(name, access).map(drop),
            Condition::Tag(tag) => match tag.rsplit_once('/') {
                None => refuse(
                    format!("the tag {tag} belongs to a matter, and none is named"),
                    "add --matter, or write tag:MATTER/TAG",
                ),
                Some((matter, tag)) if !self.reader.knows_tag(&self.reader.known_matter(matter, access)?, tag)? => {
                    refuse(format!("no message of {matter} has had the tag {tag}"), "`annals tag list` shows them")
                }
                Some(_) => Ok(()),
            },
            Condition::Label(_) if !access.hidden => {
                refuse("only those who govern can select by label".into(), "it takes the compliance or admin role")
            }
            Condition::Words(Field::Original, _) if !access.hidden => {
                refuse("only those who govern can look in originals".into(), "it takes the compliance or admin role")
            }
            Condition::Label(label) if self.reader.ever_placed_as(Register::Labels, label)?.is_empty() => {
                refuse(format!("no message has had the label {label}"), "`annals label list` shows them")
            }
            Condition::Mailbox(name) => {
                let known = self.conversations()?;
                let ids = known.mailboxes.bearers(name).filter(|(_, way)| *way != Way::Likeness && !way.is_domain());
                if purpose == Purpose::Change {
                    one_account(
                        name,
                        ids.map(|(id, _)| &known.all[&ConversationId(id)]).filter(|it| access.knows(it.id)),
                    )?;
                }
                let is_known = known
                    .mailboxes
                    .bearers(name)
                    .any(|(id, way)| way != Way::Likeness && access.knows(ConversationId(id)));
                let may_come = purpose == Purpose::Protect && is_address(name);
                if is_known || may_come {
                    Ok(())
                } else {
                    refuse(format!("no mailbox is called {name}"), "`annals conversations` lists them")
                }
            }
            // Which sources there are is not for a scoped reader to learn.
            _ if access.scope.is_some() => Ok(()),
            Condition::Source(name) if Channel::named(name).is_none() && self.imports_named(name)?.is_empty() => {
                refuse(format!("no source or channel is called {name}"), IMPORTS)
            }
            Condition::Import(id) if self.reader.import(*id)?.is_none() => {
                refuse(format!("there is no import {id}"), IMPORTS)
            }
            Condition::Ids(ids) if matches!(purpose, Purpose::Protect | Purpose::Change) => {
                for id in ids {
                    if self.reader.row(*id)?.is_none() {
                        return refuse(
                            format!("there is no message {id}"),
                            "`annals search` and `annals list` show ids",
                        );
                    }
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
