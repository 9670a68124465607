//! May this message be purged?
//!
//! The writer knows holds itself, and asks a [`Guard`] about anything else. Neither consults an index.

use annals_proto::{Channel, MessageId, Micros, Record, SourceId};
use serde::{Deserialize, Serialize};

use crate::{Matcher, Message, Reach, Reader, Result};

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
    holds: Vec<(u64, String, Matcher)>,
    rules: Option<Box<dyn Rules>>,
}

impl Guards {
    pub(crate) fn at(reader: &Reader, guard: Option<&dyn Guard>) -> Result<Self> {
        let holds = reader.holds()?.into_iter().map(|hold| {
            Ok((hold.position, hold.name, reader.matcher_since(&hold.selector, Reach::Ever, hold.position)?))
        });
        Ok(Self { holds: holds.collect::<Result<_>>()?, rules: guard.map(|guard| guard.rules(reader)).transpose()? })
    }

    /// The names of the holds that cover a message.
    pub fn holds_on<'a>(&'a self, message: &'a Message) -> impl Iterator<Item = &'a str> {
        self.holds.iter().filter(|(.., matcher)| matcher.matches(message)).map(|(_, name, _)| name.as_str())
    }

    pub fn against_purge(&self, message: &Message, now: Micros) -> Result<Option<Refusal>> {
        let holds: Vec<_> = self.holds_on(message).collect();
        let ground = match &self.rules {
            _ if !holds.is_empty() => Some(format!("held by {}", holds.join(", "))),
            Some(rules) => rules.keeps(message, now)?,
            None => None,
        };
        Ok(ground.map(|ground| Refusal { id: message.id, ground }))
    }

    /// Of the positions of the holds in force and the rules' own hash, so it confirms no guess at their contents.
    pub fn hash(&self) -> [u8; 32] {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&self.rules.as_ref().map_or([0; 32], |rules| rules.hash()));
        for (position, ..) in &self.holds {
            hasher.update(&position.to_be_bytes());
        }
        hasher.finalize().into()
    }
}
