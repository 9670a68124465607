//! Where do some words stand, aside from the messages? People type corrections, questions, reasons and rules too.

use std::collections::BTreeSet;

use annals_archive::{Access, Act, Archive, Elsewhere, Profile, Reader, Result, own_prefix};
use annals_proto::{Action, Cause, Channel, ConversationId, DerivedId, MessageId, Micros, PersonId, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::{self, PolicyError};
use crate::redaction::Passage;

const ENTRIES_AT_ONCE: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aside {
    /// Corrections, saved answers, prose, replies and findings.
    pub derived: Vec<DerivedId>,
    /// Audit entries, whose reasons can be purged.
    pub reasons: Vec<Position>,
    /// Versions of the policy. Their entries are among the next two.
    pub policies: Vec<usize>,
    /// Audit entries whose terms can be purged once nothing depends on them: holds, labels, tokens and the like.
    pub terms: Vec<Position>,
    /// The same where nothing purges them: in format 1, or as the place of a backup.
    pub permanent_terms: Vec<Position>,
    /// Those with the words in a name, a topic or an address. An erasure lists these elsewhere.
    #[serde(default)]
    pub conversations: Vec<ConversationId>,
    #[serde(default)]
    pub people: Vec<PersonId>,
    /// What cannot be taken, since something depends on it. A purge and a redaction list it here alone.
    #[serde(default)]
    pub kept: Vec<Kept>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    /// Such as `entry 41`, `c7` or `d90`.
    pub place: String,
    pub ground: String,
}

/// Whether a text has the words.
type Holds<'a> = &'a dyn Fn(&str) -> bool;

impl Aside {
    /// Leaves out what was made from any of `going`, since that goes with them.
    pub(crate) fn find(reader: &Reader, holds: Holds<'_>, going: &BTreeSet<MessageId>) -> Result<Self> {
        let mut aside = Self::default();
        aside.search_trail(reader, holds)?;
        for item in reader.all_derived(&Access::EVERYTHING)? {
            let stays = !item.inputs.messages().any(|id| going.contains(&id));
            aside.derived.extend(
                (stays && (is_in_json(&item.body, holds) || holds(&item.subject) || holds(&item.author)))
                    .then_some(item.id),
            );
        }
        let versions = policy::versions(reader)?.into_iter();
        aside.policies = versions.filter(|version| holds(&version.policy.text)).map(|version| version.number).collect();
        Ok(aside)
    }

    /// As `find`, with the profiles, and with what something depends on set apart.
    pub fn holding(archive: &Archive, passage: &Passage<'_>, going: &BTreeSet<MessageId>) -> Result<Self> {
        let (reader, now, holds) = (archive.reader()?, archive.now(), |text: &String| passage.is_in(text));
        let (mut aside, guards) = (Self::find(&reader, &|text| passage.is_in(text), going)?, archive.guards(&reader)?);
        let directory = reader.directory();
        for it in directory.conversations()?.all.values() {
            // A key begins with a word of our own, such as `mailbox:`.
            let keys = it.other_keys.iter().chain([&it.key]).map(|key| &key[own_prefix(key).len()..]);
            if it.names.iter().chain(&it.topics).map(String::as_str).chain(keys).any(|text| passage.is_in(text)) {
                let ground = guards.against_cutting(&reader, Profile::Conversation(it.id), now)?;
                let is_free = aside.keep(it.id.to_string(), ground.map(|it| it.ground));
                aside.conversations.extend(is_free.then_some(it.id));
            }
        }
        for it in directory.people()?.all.values() {
            if it.names.iter().chain(&it.addresses).chain([&it.key]).any(holds) {
                let ground = match guards.against_cutting(&reader, Profile::Person(it.id), now)? {
                    _ if it.withheld => Some("it goes with its erasure".into()),
                    None if it.channel == Channel::Agent
                        && reader.tokens()?.iter().any(|token| holds(&token.terms.name)) =>
                    {
                        Some("the token has not been revoked".into())
                    }
                    ground => ground.map(|it| it.ground),
                };
                let is_free = aside.keep(it.id.to_string(), ground);
                aside.people.extend(is_free.then_some(it.id));
            }
        }
        let (terms, reasons) = (std::mem::take(&mut aside.terms), std::mem::take(&mut aside.reasons));
        for position in BTreeSet::from_iter(terms.iter().chain(&reasons).copied()) {
            let Some(entry) = reader.audit_entry(position)? else { continue };
            let (in_terms, in_reason) =
                (terms.binary_search(&position).is_ok(), reasons.binary_search(&position).is_ok());
            let ground = match entry.audit.action() {
                Action::AccountSet if in_terms => Some("`annals account erase` takes an account".into()),
                Action::GroupSet if in_terms => Some("the directory keeps its groups".into()),
                // Why something is held is a part of the hold.
                action if in_terms || matches!(action, Action::HoldAdd | Action::Restrict) => {
                    guards.against_purging_terms(&reader, &entry)?.or(awaits_approval(&reader, position, now)?)
                }
                _ => guards.lost_in_recovery(),
            };
            let is_free = aside.keep(format!("entry {position}"), ground.clone());
            aside.terms.extend((is_free && in_terms).then_some(position));
            let is_guard = matches!(entry.audit.action(), Action::HoldAdd | Action::Restrict);
            aside.reasons.extend((in_reason && (is_free || (in_terms && !is_guard))).then_some(position));
        }
        Ok(aside)
    }

    /// Says whether there is no ground.
    fn keep(&mut self, place: String, ground: Option<String>) -> bool {
        ground.map(|ground| self.kept.push(Kept { place, ground })).is_none()
    }

    pub fn takes_anything(&self) -> bool {
        self.derived.len() + self.reasons.len() + self.terms.len() + self.conversations.len() + self.people.len() > 0
    }

    /// Takes the passage from wherever it stands outside the messages, unless something depends on it. A part cannot be
    /// cut from a derived item, a reason or terms, so those go whole. Gives what went, and what is left.
    pub fn take(archive: &Archive, act: &Act, cause: Cause, passage: &Passage<'_>) -> Result<Self> {
        let mut aside = Self::holding(archive, passage, &BTreeSet::new())?;
        let act =
            if passage.is_in(&act.reason) { act.without_note() } else { Act { scope: String::new(), ..act.clone() } };
        for id in std::mem::take(&mut aside.derived) {
            let refusal = archive.purge_derived(&act, id)?.err();
            if aside.keep(id.to_string(), refusal.map(|it| format!("{} is {}; it was withdrawn", it.id, it.ground))) {
                aside.derived.push(id);
            } else {
                archive.write(|writer| writer.withdraw_derived(&act, &[id]))?;
            }
        }
        let people = aside.people.iter().copied().map(Profile::Person);
        let profiles = people.chain(aside.conversations.iter().copied().map(Profile::Conversation)).collect();
        let elsewhere = Elsewhere { reasons: aside.reasons.clone(), terms: aside.terms.clone(), profiles };
        archive.purge_elsewhere(&act, (cause, 0), elsewhere, &|text| passage.places_in(text))?;
        // Terms that have just gone, such as a cancelled trigger's, may have been all that depended on a name.
        if !aside.terms.is_empty() && !aside.kept.is_empty() {
            let freed = Self::take(archive, &act, cause, passage)?;
            aside.reasons.extend(freed.reasons);
            aside.terms.extend(freed.terms);
            aside.conversations.extend(freed.conversations);
            aside.people.extend(freed.people);
            aside.kept = freed.kept;
        }
        Ok(aside)
    }

    fn search_trail(&mut self, reader: &Reader, holds: Holds<'_>) -> Result<()> {
        let mut from = 0;
        loop {
            let entries = reader.audit_trail(from, ENTRIES_AT_ONCE)?;
            let Some(last) = entries.last() else { return Ok(()) };
            from = last.position + 1;
            for entry in entries {
                let note = if entry.audit.note == 0 { None } else { reader.note(entry.audit.note)? };
                if note.is_some_and(|note| holds(&note.reason) || holds(&note.scope)) {
                    self.reasons.push(entry.position);
                }
                if entry.words().into_iter().any(holds) {
                    let found = if entry.audit.terms == 0 { &mut self.permanent_terms } else { &mut self.terms };
                    found.push(entry.position);
                }
            }
        }
    }
}

fn awaits_approval(reader: &Reader, entry: Position, now: Micros) -> Result<Option<String>> {
    let why = "that version of the policy asks for a second approver until a week after it was replaced";
    Ok((policy::approval_in_force(reader, now)? == Some(entry)).then(|| why.into()))
}

/// Purges the terms of the entry at `entry`, unless something depends on them. Gives the position of the purge.
pub fn purge_terms(archive: &Archive, act: &Act, entry: Position) -> std::result::Result<Position, PolicyError> {
    archive.purge_terms(act, entry, |reader| awaits_approval(reader, entry, archive.now()))?.map_err(|why| {
        PolicyError::refused(format!("the terms of entry {entry} are still needed: {why}"), "nothing was purged")
    })
}

/// In its strings as they read, or in the bytes themselves if they are no JSON.
pub(crate) fn is_in_json(bytes: &[u8], holds: Holds<'_>) -> bool {
    serde_json::from_slice(bytes)
        .map_or_else(|_| holds(&String::from_utf8_lossy(bytes)), |json| is_in_value(&json, holds))
}

fn is_in_value(json: &Value, holds: Holds<'_>) -> bool {
    match json {
        Value::String(text) => holds(text),
        Value::Array(values) => values.iter().any(|value| is_in_value(value, holds)),
        Value::Object(fields) => fields.values().any(|value| is_in_value(value, holds)),
        _ => false,
    }
}
