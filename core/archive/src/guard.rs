//! May this message be purged?
//!
//! The writer knows holds itself, and asks a [`Guard`] about anything else. Neither consults an index.

use std::collections::BTreeSet;

use annals_proto::{Cause, Channel, Item, MessageId, Micros, PersonId, Position, Record, SourceId};
use serde::{Deserialize, Serialize};

use crate::{Hold, Matcher, Message, Reach, Reader, Result};

/// Rules that keep messages. Retention implements it.
pub trait Guard: Send + Sync {
    /// The rules in force at the reader's position.
    fn rules(&self, reader: &Reader) -> Result<Box<dyn Rules>>;
}

pub trait Rules {
    /// Goes into the audit entry of whatever they were asked about.
    fn hash(&self) -> [u8; 32];
    /// Why the message must be kept at `now`, in words, if it must.
    fn keeps(&self, message: &Message, now: Micros) -> Result<Option<String>>;

    /// As `keeps`, but only by a rule that is locked or has a legal basis. No other stands against an erasure or a
    /// redaction. Rules that cannot tell count every keep rule.
    fn binds(&self, message: &Message, now: Micros) -> Result<Option<Ground>> {
        Ok(self.keeps(message, now)?.map(|ground| Ground { ground, until: None }))
    }

    /// These are about to arrive. A name that one of them gives counts for the others, which may have only a key.
    fn expect(&mut self, _items: &[Item]) {}

    /// Whether an arriving record must be dropped before it is sealed.
    fn never_records(&self, arrival: &Arrival<'_>) -> bool;
}

/// Why something must be kept.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ground {
    pub ground: String,
    /// `None` if it has no known end.
    pub until: Option<Micros>,
}

/// A record that has not been stored.
pub struct Arrival<'a> {
    pub source: SourceId,
    pub channel: Channel,
    pub record: &'a Record,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub id: MessageId,
    pub ground: String,
}

/// Everything that stands against a purge at one position.
pub struct Guards {
    /// Holds, and then restrictions.
    standing: Vec<Standing>,
    rules: Option<Box<dyn Rules>>,
}

struct Standing {
    position: Position,
    name: String,
    matcher: Matcher,
    is_restriction: bool,
}

fn held_by<'a>(names: impl Iterator<Item = &'a str>) -> Option<String> {
    let names: Vec<_> = names.collect();
    (!names.is_empty()).then(|| format!("held by {}", names.join(", ")))
}

impl Guards {
    pub(crate) fn at(reader: &Reader, guard: Option<&dyn Guard>) -> Result<Self> {
        let mut standing = Vec::new();
        for (placed, is_restriction) in [(reader.holds()?, false), (reader.restrictions()?, true)] {
            for Hold { position, name, selector, .. } in placed {
                let name = if is_restriction { format!("restriction {name}") } else { name };
                let matcher = reader.matcher_since(&selector, Reach::Ever, position)?;
                standing.push(Standing { position, name, matcher, is_restriction });
            }
        }
        Ok(Self { standing, rules: guard.map(|guard| guard.rules(reader)).transpose()? })
    }

    /// The names of the holds and restrictions that cover a message.
    pub fn holds_on<'a>(&'a self, message: &'a Message) -> impl Iterator<Item = &'a str> {
        self.standing.iter().filter(|it| it.matcher.matches(message)).map(|it| it.name.as_str())
    }

    pub fn against_purge(&self, message: &Message, now: Micros) -> Result<Option<Refusal>> {
        let ground = match (self.held(message), &self.rules) {
            (None, Some(rules)) => rules.keeps(message, now)?,
            (held, _) => held,
        };
        Ok(ground.map(|ground| Refusal { id: message.id, ground }))
    }

    /// What keeps a message from an erasure, and the original of a redaction from its purge.
    pub fn against_erasure(&self, message: &Message, now: Micros) -> Result<Option<Ground>> {
        match (self.held(message), &self.rules) {
            (None, Some(rules)) => rules.binds(message, now),
            (held, _) => Ok(held.map(|ground| Ground { ground, until: None })),
        }
    }

    /// The holds and restrictions that name any of these people.
    pub(crate) fn against_erasing(&self, people: &BTreeSet<PersonId>) -> Option<Ground> {
        let naming = self.standing.iter().filter(|it| {
            let selector = it.matcher.selector();
            selector.authors.iter().chain(&selector.involving).any(|&id| people.contains(&PersonId(id)))
        });
        held_by(naming.map(|it| it.name.as_str())).map(|ground| Ground { ground, until: None })
    }

    pub(crate) fn restricts(&self, message: &Message) -> bool {
        self.standing.iter().any(|it| it.is_restriction && it.matcher.matches(message))
    }

    /// A message that a restriction has hidden stays guarded, even if a correction moves it out of the selector.
    fn held(&self, message: &Message) -> Option<String> {
        held_by(self.holds_on(message))
            .or_else(|| message.row.is_hidden_by(Cause::Restriction).then(|| "held by a restriction".into()))
    }

    /// Of the positions of the holds in force and the rules' own hash, so it confirms no guess at their contents.
    pub fn hash(&self) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.rules.as_ref().map_or([0; 32], |rules| rules.hash()));
        for Standing { position, .. } in &self.standing {
            hasher.update(&position.to_be_bytes());
        }
        hasher.finalize().into()
    }
}
