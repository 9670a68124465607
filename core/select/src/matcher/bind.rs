//! What do a predicate's names stand for? The archive says, once, and matching then needs no storage.

use std::{
    collections::BTreeSet,
    hash::{Hash, Hasher},
    sync::Arc,
};

use annals_proto::{Channel, MessageId, Position, SourceId};

use super::Fits;
use crate::{Condition, Feature, Field, Pattern, Period, Predicate, Role};

/// The archive's names, as of one position.
pub trait Lookup {
    type Error;

    /// With the identities that are linked to them.
    fn people(&self, name: &str) -> Result<Bearers, Self::Error>;
    /// The mailboxes and closed conversations of the people with this name.
    fn places_of(&self, name: &str, people: &Bearers) -> Result<Fits, Self::Error>;
    fn conversations(&self, name: &str) -> Result<Bearers, Self::Error>;
    /// The folders of the mailboxes with this name or owner.
    fn folders(&self, mailbox: &str) -> Result<Bearers, Self::Error>;
    fn source(&self, name: &str) -> Result<Arc<Supply>, Self::Error>;
    fn import(&self, id: SourceId) -> Result<Arc<Supply>, Self::Error>;
    /// By message.
    fn labelled(&self, label: &str) -> Result<Arc<Fits>, Self::Error>;
    /// By message. The tag is given with its matter.
    fn tagged(&self, tag: &str) -> Result<Arc<Fits>, Self::Error>;

    /// Which messages are in it.
    fn matter(&self, name: &str) -> Result<Node, Self::Error>;

    /// Keyed, so that it confirms no guess at the term.
    fn fingerprint(&self, term: &str) -> [u8; 16];
}

/// The people or conversations that a name stands for.
#[derive(Clone, Default, Hash)]
pub struct Bearers {
    pub fits: Fits,
    /// Folded. One that is only now arriving under any of these is meant too.
    pub names: BTreeSet<String>,
}

/// What a source, a channel or an import supplied.
#[derive(Clone, Default)]
pub struct Supply {
    pub channel: Option<Channel>,
    /// In rising order.
    pub imports: Vec<Position>,
    /// The events that those would have supplied, had they not been there. In rising order.
    pub repeated: Vec<Position>,
}

/// Without the imports, since a new one changes the answer for no message but those that it adds to.
impl Hash for Supply {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.channel, &self.repeated).hash(state);
    }
}

#[derive(Clone, Hash)]
pub enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Test(Test),
}

/// A condition, looked up.
#[derive(Clone, Hash)]
pub enum Test {
    Words {
        field: Field,
        pattern: Pattern,
        fingerprint: [u8; 16],
    },
    /// `places` are conversations, and only `Involving` has any.
    Person {
        role: Role,
        people: Bearers,
        places: Fits,
    },
    In(Bearers),
    Supplied(Arc<Supply>),
    Labelled(Arc<Fits>),
    Ids(BTreeSet<MessageId>),
    Sent(Period),
    Has(Feature),
    Unsearchable,
}

impl Node {
    pub fn bind<L: Lookup>(predicate: &Predicate, lookup: &L) -> Result<Self, L::Error> {
        // What a row can answer comes first, and may spare reading the text.
        let each = |parts: &[Predicate]| {
            let mut parts = Vec::from_iter(parts);
            parts
                .sort_by_cached_key(|part| (part.needs_content(), matches!(part, Predicate::Is(Condition::Matter(_)))));
            parts.into_iter().map(|part| Self::bind(part, lookup)).collect::<Result<_, _>>()
        };
        Ok(match predicate {
            Predicate::All(parts) => Self::All(each(parts)?),
            Predicate::Any(parts) => Self::Any(each(parts)?),
            Predicate::Not(inner) => Self::Not(Box::new(Self::bind(inner, lookup)?)),
            Predicate::Is(grouped @ Condition::Words(field, pattern)) if let Some(number) = pattern.ungrouped() => {
                Self::Any(vec![Self::of(grouped, lookup)?, Self::of(&Condition::Words(*field, number), lookup)?])
            }
            Predicate::Is(condition) => Self::of(condition, lookup)?,
        })
    }

    fn of<L: Lookup>(condition: &Condition, lookup: &L) -> Result<Self, L::Error> {
        Ok(Self::Test(match condition {
            Condition::Matter(name) => return lookup.matter(name),
            Condition::Tag(tag) => Test::Labelled(lookup.tagged(tag)?),
            Condition::Words(field, pattern) => {
                let fingerprint = lookup.fingerprint(&condition.to_string());
                Test::Words { field: *field, pattern: pattern.clone(), fingerprint }
            }
            Condition::Person(role, name) => {
                let people = lookup.people(name)?;
                let places = if *role == Role::Involving { lookup.places_of(name, &people)? } else { Fits::new() };
                Test::Person { role: *role, people, places }
            }
            Condition::In(name) => Test::In(lookup.conversations(name)?),
            Condition::Mailbox(name) => Test::In(lookup.folders(name)?),
            Condition::Source(name) => Test::Supplied(lookup.source(name)?),
            Condition::Import(id) => Test::Supplied(lookup.import(*id)?),
            Condition::Label(label) => Test::Labelled(lookup.labelled(label)?),
            Condition::Ids(ids) => Test::Ids(ids.clone()),
            Condition::Sent(period) => Test::Sent(*period),
            Condition::Has(feature) => Test::Has(*feature),
            Condition::Unsearchable => Test::Unsearchable,
        }))
    }
}
