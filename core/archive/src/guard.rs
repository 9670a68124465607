//! May this message be purged?
//!
//! The writer knows holds itself, and asks a [`Guard`] about anything else. Neither consults an index, and both keep
//! whatever they could have meant: see [`Reach::Guard`].

use std::{collections::BTreeSet, sync::Arc};

use annals_proto::{Cause, MessageId, Micros, PersonId, Position};
use annals_select::{Bearers, Matcher, Predicate, Reach, Subject, Test};
use serde::{Deserialize, Serialize};

use crate::reader::CHUNK_MESSAGES;
use crate::store::{BY_AUTHOR, BY_CONVERSATION, BY_PARTY};
use crate::{Access, Message, Profile, Reader, Register, Result};

/// Rules that keep messages. Retention implements it.
pub trait Guard: Send + Sync {
    /// The rules in force at the reader's position.
    fn rules(&self, reader: &Reader) -> Result<Box<dyn Rules>>;

    /// What must be dropped before it is sealed, if anything. This is asked at every commit.
    fn exclusions(&self, _reader: &Reader) -> Result<Option<Arc<dyn Exclusions>>> {
        Ok(None)
    }
}

pub trait Rules {
    /// Goes into the audit entry of whatever they were asked about.
    fn hash(&self) -> [u8; 32];

    /// Why the message must be kept at `now`, in words, if it must.
    fn keeps(&self, message: &Subject<'_>, now: Micros) -> Result<Option<String>>;

    /// As `keeps`, but only by a rule that is locked or has a legal basis. No other stands against an erasure or a
    /// redaction. Rules that cannot tell count every keep rule.
    fn binds(&self, message: &Subject<'_>, now: Micros) -> Result<Option<Ground>> {
        Ok(self.keeps(message, now)?.map(Ground::without_end))
    }

    /// See [`Matcher::terms_held`].
    fn terms_held(&self, _message: &Subject<'_>) -> Vec<[u8; 16]> {
        Vec::new()
    }

    /// Whether any rule or trigger has such a test.
    fn has_test(&self, _is_such: &dyn Fn(&Test) -> bool) -> bool {
        false
    }
    /// See [`Matcher::involved`].
    fn involved(&self) -> Vec<PersonId> {
        Vec::new()
    }
}

pub trait Exclusions: Send + Sync {
    fn cover(&self, arrival: &Subject<'_>) -> bool;
}

/// Why something must be kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ground {
    pub ground: String,
    /// `None` if it has no known end.
    pub until: Option<Micros>,
    /// It applies only because a guard's words may be in a part that was not read.
    pub is_unsure: bool,
}

impl Ground {
    pub fn without_end(ground: String) -> Self {
        Self { ground, until: None, is_unsure: false }
    }

    pub(crate) fn end(&self) -> Micros {
        self.until.unwrap_or(Micros::MAX)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub id: MessageId,
    pub ground: String,
}

/// Everything that stands against a purge at one position.
pub struct Guards {
    /// Holds, and then restrictions.
    holds: Vec<(String, Matcher)>,
    rules: Option<Box<dyn Rules>>,
    hash: [u8; 32],
}

/// Stands among the holds until they are back. Nobody knows what they covered, so it covers everything.
const LOST: &str = "a hold or rule that a recovery could not carry over";

fn held_by<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.collect();
    (!names.is_empty()).then(|| format!("held by {}", names.join(", ")))
}

/// Of the positions of the holds in force and the rules' own hash, so it confirms no guess at their contents.
pub(crate) fn hash_at(reader: &Reader, rules: Option<&dyn Rules>) -> Result<[u8; 32]> {
    let mut hasher = blake3::Hasher::new();
    hasher.update(&rules.map_or([0; 32], |rules| rules.hash()));
    for register in [Register::Holds, Register::Restrictions] {
        for (position, _) in reader.rows().in_force(register)? {
            hasher.update(&Position::to_be_bytes(position));
        }
    }
    Ok(hasher.finalize().into())
}

impl Guards {
    pub(crate) fn at(reader: &Reader, guard: Option<&dyn Guard>) -> Result<Self> {
        let (directory, mut holds) = (reader.directory(), Vec::new());
        for (placed, prefix) in [(reader.holds()?, ""), (reader.restrictions()?, "restriction ")] {
            for hold in placed {
                holds.push((format!("{prefix}{}", hold.name), directory.hold_matcher(&hold, Reach::Guard)?));
            }
        }
        if !reader.lost_guards()?.is_empty() {
            holds.push((LOST.into(), directory.rule_matcher(&Predicate::EVERYTHING)?));
        }
        let rules = guard.map(|guard| guard.rules(reader)).transpose()?;
        Ok(Self { holds, hash: hash_at(reader, rules.as_deref())?, rules })
    }

    /// The names of the holds and restrictions that cover a message.
    pub fn holds_on<'a>(&'a self, message: &'a Subject<'_>) -> impl Iterator<Item = &'a str> {
        self.holds.iter().filter(|(_, matcher)| matcher.matches(message)).map(|(name, _)| name.as_str())
    }

    pub fn against_purge(&self, message: &Message, now: Micros) -> Result<Option<Refusal>> {
        let keeping = |subject: &Subject<'_>| match (self.held(subject), &self.rules) {
            (None, Some(rules)) => rules.keeps(subject, now),
            (held, _) => Ok(held),
        };
        let subject = message.subject();
        let mut ground = keeping(&subject)?;
        if let Some(ground) = ground.as_mut().filter(|_| subject.has_unread_part())
            && keeping(&subject.as_read())?.is_none()
        {
            ground.push_str(", whose words may be in a part that was not read");
        }
        Ok(ground.map(|ground| Refusal { id: message.id, ground }))
    }

    /// What keeps a message from an erasure, and the original of a redaction from its purge.
    pub fn against_erasure(&self, message: &Message, now: Micros) -> Result<Option<Ground>> {
        self.binding(&message.subject(), now)
    }

    pub(crate) fn binding(&self, message: &Subject<'_>, now: Micros) -> Result<Option<Ground>> {
        let binding = |subject: &Subject<'_>| match (self.held(subject), &self.rules) {
            (None, Some(rules)) => rules.binds(subject, now),
            (held, _) => Ok(held.map(Ground::without_end)),
        };
        let sure = binding(&message.as_read())?;
        if sure.is_some() || !message.has_unread_part() || message.row().unread_released {
            return Ok(sure);
        }
        Ok(binding(message)?.map(|ground| Ground { is_unsure: true, ..ground }))
    }

    /// The holds and restrictions that name any of these people.
    pub(crate) fn against_erasing(&self, people: &BTreeSet<PersonId>) -> Option<Ground> {
        let naming = self.holds.iter().filter(|(_, matcher)| matcher.people().any(|id| people.contains(&id)));
        held_by(naming.map(|(name, _)| name.as_str())).or_else(|| self.lost_in_recovery()).map(Ground::without_end)
    }

    /// Why nothing at all can be purged, if so.
    pub fn lost_in_recovery(&self) -> Option<String> {
        held_by(self.holds.iter().map(|(name, _)| name.as_str()).filter(|name| *name == LOST))
    }

    /// What would lose its meaning if the name that such a test goes by were purged.
    pub(crate) fn naming(&self, is_such: &dyn Fn(&Test) -> bool) -> Option<String> {
        let holds = self.holds.iter().filter(|(_, matcher)| matcher.root().tests().into_iter().any(is_such));
        let by_rule = || self.rules.as_ref().is_some_and(|rules| rules.has_test(is_such));
        held_by(holds.map(|(name, _)| name.as_str())).or_else(|| by_rule().then(|| "a rule in force names it".into()))
    }

    /// What keeps the names in a profile: a guard or rule that goes by them, or whatever binds one of its messages,
    /// which would be poorer evidence without them.
    pub fn against_cutting(&self, reader: &Reader, profile: Profile, now: Micros) -> Result<Option<Ground>> {
        let bears = |bearers: &Bearers, id| !bearers.names.is_empty() && bearers.fits.contains_key(&id);
        let by_name = self.naming(&|test| match (test, profile) {
            (Test::In(places), Profile::Conversation(id)) => bears(places, id.0),
            (Test::Person { people, .. }, Profile::Person(id)) => bears(people, id.0),
            _ => false,
        });
        match (by_name.or_else(|| self.lost_in_recovery()), profile) {
            (Some(ground), _) => Ok(Some(Ground::without_end(ground))),
            (None, Profile::Conversation(id)) => self.longest_on(reader, &[(BY_CONVERSATION, id.0)], now),
            (None, Profile::Person(id)) => self.longest_on(reader, &[(BY_AUTHOR, id.0), (BY_PARTY, id.0)], now),
        }
    }

    /// Of what binds the messages in these lists of the store's, that which lasts longest.
    pub(crate) fn longest_on(&self, reader: &Reader, lists: &[(u8, u64)], now: Micros) -> Result<Option<Ground>> {
        let (mut ids, mut longest) = (BTreeSet::new(), None);
        for &(table, owner) in lists {
            ids.extend(reader.rows().timeline(table, owner, None, None)?.into_iter().map(|(_, id)| id));
        }
        for ids in Vec::from_iter(ids).chunks(CHUNK_MESSAGES) {
            for message in reader.messages(ids, &Access::EVERYTHING)? {
                longest = longest.into_iter().chain(self.against_erasure(&message, now)?).max_by_key(Ground::end);
            }
        }
        Ok(longest)
    }

    /// Those of whom a purge must note which chats they wrote in, since often nothing else says that they took part.
    pub(crate) fn involved(&self) -> BTreeSet<PersonId> {
        let by_rules = self.rules.iter().flat_map(|rules| rules.involved());
        self.holds.iter().flat_map(|(_, matcher)| matcher.involved()).chain(by_rules).collect()
    }

    /// What a redaction must note, so that cutting a word out does not end the keep of a rule that goes by it.
    pub(crate) fn terms_held(&self, message: &Message) -> Vec<[u8; 16]> {
        self.rules.as_ref().map(|rules| rules.terms_held(&message.subject().as_read())).unwrap_or_default()
    }

    /// A message that a restriction has hidden stays guarded until that is lifted.
    fn held(&self, message: &Subject<'_>) -> Option<String> {
        let is_restricted = || message.row().is_hidden_by(Cause::Restriction);
        held_by(self.holds_on(message)).or_else(|| is_restricted().then(|| "held by a restriction".into()))
    }

    pub fn hash(&self) -> [u8; 32] {
        self.hash
    }
}
