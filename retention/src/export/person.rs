//! Whom is an access request about, which messages are about them, and what of those may they be told?

use std::collections::BTreeSet;

use annals_archive::{Access, Archive, Error, PersonInfo, Purpose, Reader};
use annals_proto::{Cause, Channel, MessageRow, PersonId, Requester};
use annals_select::{
    Condition, Predicate, Reach, Role,
    names::{fold, is_address},
};

use crate::{people, plan::Snapshot};

/// A shorter part of a name is an initial.
const PART_LETTERS_MIN: usize = 2;
const MAILBOX: &str = "mailbox:";

#[derive(Clone)]
pub struct Subject {
    /// Empty for someone who is only a name.
    pub identities: BTreeSet<PersonId>,
    /// As a letter would address them.
    pub(super) name: String,
    /// The names and addresses that are looked for in others' messages.
    pub(super) called: BTreeSet<String>,
    /// The words of all their names, folded.
    parts: BTreeSet<String>,
    /// Finds their first and last names with a middle name or an initial between.
    apart: Vec<Predicate>,
    /// Theirs, though nothing stored says so.
    mailboxes: Vec<Predicate>,
}

fn parts_of(name: &str) -> impl Iterator<Item = &str> {
    name.split(|letter: char| !letter.is_alphanumeric()).filter(|part| !part.is_empty())
}

/// A first name alone is many people's, and a script without spaces writes a whole name as one word.
fn is_full(name: &str) -> bool {
    is_address(name)
        || parts_of(name).count() > 1
        || name.chars().filter(|&it| annals_select::words::stands_alone(it)).count() > 1
}

/// Their names and addresses. Where mail gave them no name, an address such as ada.quill@ spells it.
fn names_of(person: &PersonInfo) -> Vec<String> {
    let spelt = |address: &String| {
        let words = Vec::from_iter(parts_of(address.split_once('@')?.0).filter(|word| word.chars().count() > 1));
        (words.len() > 1 && words.iter().all(|word| word.chars().all(char::is_alphabetic))).then(|| words.join(" "))
    };
    let is_nameless = person.names.iter().all(|name| is_address(name));
    let spelt = person.addresses.iter().filter(|_| is_nameless).filter_map(spelt);
    person.names.iter().chain(&person.addresses).cloned().chain(spelt).collect()
}

/// The one person whose address spells the name.
fn spelt_by_address<'a>(
    people: impl Iterator<Item = &'a PersonInfo>,
    name: &str,
) -> annals_archive::Result<Option<PersonInfo>> {
    let mut found = Vec::from_iter(people.filter(|person| names_of(person).iter().any(|it| fold(it) == fold(name))));
    if found.len() > 1 {
        let addresses = BTreeSet::from_iter(found.iter().map(|person| person.key.as_str()));
        let problem = format!("{name} is ambiguous: it could be {}", Vec::from_iter(addresses).join(" or "));
        return Err(Error::invalid(
            problem,
            "give one address with --about, and any others that are theirs with --also",
        ));
    }
    Ok(found.pop().cloned())
}

/// The first name and the last, where it has both.
fn ends_of(name: &str) -> Option<[&str; 2]> {
    let words = Vec::from_iter(parts_of(name.split(['(', '<', '/']).next()?).filter(|it| it.chars().count() > 1));
    (words.len() > 1 && !is_address(name))
        .then(|| if name.contains(',') { [words[1], words[0]] } else { [words[0], words[words.len() - 1]] })
}

/// As it is written, and with its first and last words alone, either way round.
fn spellings(name: &str) -> Vec<String> {
    let short = ends_of(name)
        .into_iter()
        .flat_map(|[first, last]| [format!("{first} {last}"), format!("{last} {first}"), format!("{last}, {first}")]);
    [name.to_owned()].into_iter().chain(short).collect()
}

impl Subject {
    /// Refuses a name that two people share, and one that the archive knows nothing of, which is likelier a slip.
    pub fn find(archive: &Archive, Requester { name, also }: &Requester) -> annals_archive::Result<Self> {
        let snapshot = Snapshot::of(archive)?;
        let (reader, directory) = (snapshot.reader(), snapshot.reader().directory());
        directory.refuse_shared_name(name, Purpose::Read, &Access::EVERYTHING)?;
        let person_named = |name: &str| match directory.people_named(name, Purpose::Read, &Access::EVERYTHING) {
            Err(Error::Invalid { .. }) => spelt_by_address(directory.people()?.all.values(), name),
            found => found.map(|all| all.into_iter().next()),
        };
        let (known, (mut identities, mut typed, mut mailboxes)) =
            (person_named(name)?, <(BTreeSet<_>, Vec<_>, Vec<_>)>::default());
        for (at, other) in [name].into_iter().chain(also).enumerate() {
            // A nickname may be someone else's whole name, and must not bring their messages in.
            let is_exact = at == 0 || is_address(other) || other.parse::<PersonId>().is_ok();
            if let Some(mailbox) = other.strip_prefix(MAILBOX) {
                mailboxes.push(reader.resolve(
                    &Condition::Mailbox(mailbox.into()).into(),
                    Purpose::Read,
                    &Access::EVERYTHING,
                )?);
            } else if let Some(person) = is_exact.then(|| person_named(other)).transpose()?.flatten() {
                identities.extend(people::linked(reader, person.id)?);
            } else {
                typed.push(other.clone());
            }
        }
        let mut names = Vec::new();
        for &id in &identities {
            names.extend(reader.person(id)?.iter().flat_map(names_of));
        }
        let parts = names
            .iter()
            .chain(&typed)
            .filter(|name| !is_address(name))
            .flat_map(|name| parts_of(name).map(fold))
            .collect();
        let called = names.iter().filter(|name| is_full(name)).chain(&typed).flat_map(|name| spellings(name)).collect();
        let apart = names.iter().chain(&typed).filter_map(|name| ends_of(name));
        let apart = apart
            .filter_map(|[first, last]| Predicate::parse_stored(&format!("\"{first}\" PRE/2 \"{last}\"")).ok())
            .collect();
        let subject = Self {
            identities,
            name: known.map_or(name.clone(), |person| person.name),
            called,
            parts,
            apart,
            mailboxes,
        };
        if subject.identities.is_empty()
            && snapshot.select(&subject.named(), Reach::Ever, &Access::EVERYTHING)?.is_empty()
        {
            let help =
                "check the spelling, or try their address; `annals people` lists those who wrote or were written to";
            return Err(Error::invalid(format!("no person is called {name}, and no message names them"), help));
        }
        Ok(subject)
    }

    /// What they wrote, were sent, and are named in.
    pub fn predicate(&self, reader: &Reader) -> annals_archive::Result<Predicate> {
        let involving = self.identities.iter().map(|&id| Condition::person(Role::Involving, id).into());
        // A chat's mention may show no more than a first name.
        let is_in_chat =
            self.identities.iter().map(|&id| reader.person(id)).collect::<annals_archive::Result<Vec<_>>>()?;
        let mut mentions = Vec::new();
        if is_in_chat.iter().flatten().any(|person| person.channel != Channel::Email) {
            mentions = reader.map_messages(None, |it| {
                Ok(it.mentions.iter().any(|id| self.identities.contains(id)).then_some(it.id))
            })?;
        }
        let mentions = (!mentions.is_empty()).then(|| Condition::Ids(mentions.into_iter().collect()).into());
        let named = (!self.called.is_empty()).then(|| self.named());
        Ok(Predicate::any(involving.chain(self.mailboxes.clone()).chain(mentions).chain(named)))
    }

    fn named(&self) -> Predicate {
        Predicate::any(self.called.iter().filter_map(|name| Predicate::phrase(name)).chain(self.apart.clone()))
    }

    pub(super) fn is_author(&self, row: &MessageRow) -> bool {
        row.author().is_some_and(|author| self.identities.contains(&author))
    }

    /// What another has had erased or restricted is not for them to be given.
    pub(super) fn may_have(&self, row: &MessageRow) -> bool {
        self.is_author(row) || !(row.is_hidden_by(Cause::Erasure) || row.is_hidden_by(Cause::Restriction))
    }

    /// Whether they may be told that this recipient got the message. A blind copy shows to its sender and to who got it.
    pub(super) fn may_know_of(&self, recipient: u64, row: &MessageRow) -> bool {
        let facts = row.facts();
        let is_open = facts.copied.contains(&recipient) || facts.also_in_to.contains(&recipient);
        let is_blind = facts.channel() == Channel::Email
            && (facts.roles_unknown || facts.blind_copied.contains(&recipient))
            && !is_open;
        !is_blind || self.is_author(row) || self.identities.contains(&PersonId(recipient))
    }

    pub(super) fn may_know_all_of(&self, row: &MessageRow) -> bool {
        row.facts().recipients.iter().all(|&recipient| self.may_know_of(recipient, row))
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.called.iter().any(|own| fold(own) == fold(name))
    }

    /// The words of another's names that are none of theirs.
    pub(super) fn parts_not_theirs(&self, other: &PersonInfo) -> Vec<String> {
        let names = names_of(other);
        let words = names.iter().filter(|name| !is_address(name)).flat_map(|name| parts_of(name));
        words
            .filter(|part| part.chars().count() >= PART_LETTERS_MIN && !self.parts.contains(&fold(part)))
            .map(Into::into)
            .collect()
    }

    /// The identities and mailboxes that are named like them and are not taken for theirs, as `--also` would give each.
    pub(super) fn look_alikes(&self, reader: &Reader) -> annals_archive::Result<Vec<String>> {
        let involving = self.identities.iter().map(|&id| Condition::person(Role::Involving, id).into());
        let theirs = Predicate::any(involving.chain(self.mailboxes.clone()));
        let coverage = people::Coverage::of_matcher(
            reader,
            &reader.matcher(&theirs, Reach::Current)?,
            self.called.iter().filter(|name| is_full(name)),
            true,
        )?;
        let mailboxes = coverage.look_alike_mailboxes.into_iter().map(|it| format!("{MAILBOX}{}", it.name));
        let identities = coverage
            .look_alikes
            .into_iter()
            .map(|it| it.addresses.into_iter().find(|it| is_address(it)).unwrap_or(it.id.to_string()));
        Ok(mailboxes.chain(identities).collect())
    }

    /// The full names and the numbers of everyone else whom the archive knows.
    pub(super) fn names_of_others(&self, reader: &Reader) -> annals_archive::Result<Vec<String>> {
        let own = BTreeSet::from_iter(self.called.iter().map(|name| fold(name)));
        let others = reader.people()?.into_iter().filter(|person| !self.identities.contains(&person.id));
        let names = others.flat_map(|person| names_of(&person));
        // Mail addresses are known by their shape.
        let names = names.filter(|name| is_full(name) && !name.contains('@')).flat_map(|name| spellings(&name));
        Ok(names.filter(|name| !own.contains(&fold(name))).collect())
    }
}
