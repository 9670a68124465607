//! What can be asked of a message?
//!
//! Build a predicate with [`Predicate::all`], [`Predicate::any`] and [`Predicate::negated`]. They flatten it and drop
//! repeats, so that one meaning has one printed form and a repeated word costs nothing.

use std::collections::BTreeSet;

use annals_proto::{ConversationId, MessageId, Micros, PersonId, Selector, SourceId};
use foldhash::HashSet;

use crate::{Form, Pattern, Phrase, Word, words::Words};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// Of none, it is every message.
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Is(Condition),
}

/// A name is kept as it was typed, and may be an id such as `p12`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Words(Field, Pattern),
    Person(Role, String),
    In(String),
    Mailbox(String),
    /// A source's name, or a channel's.
    Source(String),
    Import(SourceId),
    Label(String),
    /// Of the matter before its last slash, which only a query that is read within a matter may leave out.
    Tag(String),
    Matter(String),
    Ids(BTreeSet<MessageId>),
    Sent(Period),
    Has(Feature),
    Unsearchable,
}

/// Where words are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// In any one of the subject, the text, an attachment, a file name and the original's free fields.
    Anywhere,
    Subject,
    FileName,
    /// Anywhere, and in all of the original: headers, markup and technical fields.
    Original,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    From,
    To,
    Cc,
    Bcc,
    /// They wrote it or were sent it, or it is in their mailbox or in a closed conversation of theirs.
    Involving,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Feature {
    Link,
    Code,
    File,
    Image,
    Reaction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Period {
    pub since: Option<Micros>,
    /// Not included.
    pub until: Option<Micros>,
}

impl Period {
    pub fn contains(&self, time: Micros) -> bool {
        self.since.is_none_or(|since| since <= time) && self.until.is_none_or(|until| time < until)
    }

    fn overlap(self, other: Self) -> Self {
        Self { since: self.since.max(other.since), until: self.until.into_iter().chain(other.until).min() }
    }
}

impl Default for Predicate {
    fn default() -> Self {
        Self::EVERYTHING
    }
}

impl From<Condition> for Predicate {
    fn from(condition: Condition) -> Self {
        match condition {
            Condition::Sent(Period { since: None, until: None }) => Self::EVERYTHING,
            Condition::Ids(ids) if ids.is_empty() => Self::EVERYTHING.negated(),
            condition => Self::Is(condition),
        }
    }
}

impl Predicate {
    pub const EVERYTHING: Self = Self::All(Vec::new());

    pub fn all(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part.into() {
            Self::All(inner) => inner,
            other => vec![other],
        });
        // Both ends must be met by one date, which matters where a message has had several.
        let parts = distinct(flat, |kept, next| match (kept, next) {
            (Condition::Sent(kept), Condition::Sent(next)) => {
                *kept = kept.overlap(*next);
                true
            }
            _ => false,
        });
        <[Self; 1]>::try_from(parts).map_or_else(Self::All, |[only]| only)
    }

    /// Of none, it is no message.
    pub fn any(parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part.into() {
            Self::Any(inner) => inner,
            other => vec![other],
        });
        let parts = distinct(flat, |kept, next| match (kept, next) {
            (Condition::Ids(kept), Condition::Ids(next)) => {
                kept.extend(next);
                true
            }
            _ => false,
        });
        match <[Self; 1]>::try_from(parts) {
            Ok([only]) => only,
            Err(parts) if parts.is_empty() => Self::EVERYTHING.negated(),
            Err(parts) => Self::Any(parts),
        }
    }

    /// As `any`, for the values of a flag or of a rule's list: with none, nothing is asked.
    pub fn listed(values: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        let mut values = values.into_iter().peekable();
        if values.peek().is_none() { Self::EVERYTHING } else { Self::any(values) }
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }

    /// Each piece of `text` must occur, with its words side by side: `OPS-12` is not "ops" here and "12" there.
    /// Nothing in it is an operator.
    pub fn words(text: &str) -> Self {
        let phrases = text.split_whitespace().map(exact_phrase).filter(|phrase| !phrase.is_empty());
        let anywhere = |phrase| Self::Is(Condition::Words(Field::Anywhere, Pattern::Phrase(phrase)));
        let all = Self::all(phrases.map(anywhere));
        match crate::numbers::whole(text).filter(|_| text.trim().contains(char::is_whitespace)) {
            Some(number) => Self::any([all, anywhere(exact_phrase(&number))]),
            None => all,
        }
    }

    /// Its words side by side, anywhere. `None` if it has none.
    pub fn phrase(text: &str) -> Option<Self> {
        let phrase = Some(exact_phrase(text)).filter(|phrase| !phrase.is_empty())?;
        Some(Self::Is(Condition::Words(Field::Anywhere, Pattern::Phrase(phrase))))
    }

    /// Whether it goes by a matter or a tag. Those end with their matter, so nothing that is stored may.
    pub fn goes_by_review(&self) -> bool {
        self.conditions().iter().any(|(condition, _)| matches!(condition, Condition::Tag(_) | Condition::Matter(_)))
    }

    pub fn is_everything(&self) -> bool {
        *self == Self::EVERYTHING
    }

    /// Its parts, all of which must hold.
    pub fn conjuncts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            only => std::slice::from_ref(only),
        }
    }

    /// Its parts, any of which may hold.
    pub fn alternatives(&self) -> &[Self] {
        match self {
            Self::Any(parts) => parts,
            only => std::slice::from_ref(only),
        }
    }

    /// Each condition, and whether it counts for a message, as opposed to against it.
    pub fn conditions(&self) -> Vec<(&Condition, bool)> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::conditions).collect(),
            Self::Not(inner) => {
                inner.conditions().into_iter().map(|(condition, is_for)| (condition, !is_for)).collect()
            }
            Self::Is(condition) => vec![(condition, true)],
        }
    }

    /// The plain words that count for a message.
    pub fn words_sought(&self) -> impl Iterator<Item = &str> {
        let patterns = self.conditions().into_iter().filter_map(|(condition, is_for)| match condition {
            Condition::Words(_, pattern) if is_for => Some(pattern),
            _ => None,
        });
        patterns.flat_map(Pattern::phrases).flatten().map(Word::plain)
    }

    /// Whether a message's row may not be enough to decide it.
    pub fn needs_content(&self) -> bool {
        let is_content =
            |condition| matches!(condition, &Condition::Words(..) | Condition::Has(_) | Condition::Unsearchable);
        self.conditions().into_iter().any(|(condition, _)| is_content(condition))
    }

    /// With each condition replaced by what `replace` gives.
    pub fn try_map<E>(&self, replace: &mut impl FnMut(&Condition) -> Result<Self, E>) -> Result<Self, E> {
        let mut each = |parts: &[Self]| parts.iter().map(|part| part.try_map(replace)).collect::<Result<Vec<_>, E>>();
        Ok(match self {
            Self::All(parts) => Self::all(each(parts)?),
            Self::Any(parts) => Self::any(each(parts)?),
            Self::Not(inner) => inner.try_map(replace)?.negated(),
            Self::Is(condition) => replace(condition)?,
        })
    }

    /// The messages with a part that was not read, among all that it could select whatever their words.
    pub fn unsearchable_within(&self) -> Self {
        Self::all([Condition::Unsearchable.into(), self.whatever_its_words(true)])
    }

    /// Whether it asks about words.
    pub fn has_words(&self) -> bool {
        self.conditions().iter().any(|(condition, _)| matches!(condition, Condition::Words(..)))
    }

    /// What it could select if a message had whichever words suit it best, or under a NOT, worst.
    fn whatever_its_words(&self, is_for: bool) -> Self {
        let each = |parts: &[Self]| Vec::from_iter(parts.iter().map(|part| part.whatever_its_words(is_for)));
        match self {
            Self::All(parts) => Self::all(each(parts)),
            Self::Any(parts) => Self::any(each(parts)),
            Self::Not(inner) => inner.whatever_its_words(!is_for).negated(),
            Self::Is(Condition::Words(..)) if is_for => Self::EVERYTHING,
            Self::Is(Condition::Words(..)) => Self::EVERYTHING.negated(),
            Self::Is(_) => self.clone(),
        }
    }

    /// With this matter for each tag that names none.
    pub fn with_tags_of(&self, matter: Option<&str>) -> Self {
        self.map(|condition| match (condition, matter) {
            (Condition::Tag(tag), Some(matter)) if !tag.contains('/') => Condition::Tag(format!("{matter}/{tag}")),
            _ => condition.clone(),
        })
    }

    /// With `word~` for each exact word.
    pub fn inflected(&self) -> Self {
        self.map_words(|field, pattern| Condition::Words(field, pattern.in_form(Form::Inflected)))
    }

    /// With `original:` before each plain word, as it is spelled. `None` if that could select no more.
    pub fn in_originals(&self) -> Option<Self> {
        let is_plain = |it: &(&Condition, bool)| matches!(it, (Condition::Words(Field::Anywhere, _), true));
        let widen = |field, pattern: &Pattern| match field {
            Field::Anywhere => Condition::Words(Field::Original, pattern.in_form(Form::Exact)),
            _ => Condition::Words(field, pattern.clone()),
        };
        self.conditions().iter().any(is_plain).then(|| self.map_words(widen))
    }

    fn map_words(&self, replace: impl Fn(Field, &Pattern) -> Condition) -> Self {
        self.map(|condition| match condition {
            Condition::Words(field, pattern) => replace(*field, pattern),
            other => other.clone(),
        })
    }

    fn map(&self, replace: impl Fn(&Condition) -> Condition) -> Self {
        let Ok(replaced) =
            self.try_map(&mut |condition| Ok::<_, std::convert::Infallible>(Self::Is(replace(condition))));
        replaced
    }
}

/// As format 1 stored it.
impl From<&Selector> for Predicate {
    fn from(selector: &Selector) -> Self {
        let people = |role, ids: &[u64]| Self::listed(ids.iter().map(|&id| Condition::person(role, PersonId(id))));
        Self::all([
            Self::listed(selector.messages.iter().map(|&id| Condition::Ids([MessageId(id)].into()))),
            Self::listed(selector.sources.iter().cloned().map(Condition::Source)),
            Self::listed(selector.imports.iter().map(|&id| Condition::Import(SourceId(id)))),
            Self::listed(selector.conversations.iter().map(|&id| Condition::conversation(ConversationId(id)))),
            people(Role::From, &selector.authors),
            people(Role::Involving, &selector.involving),
            Condition::Sent(Period { since: selector.since, until: selector.until }).into(),
            Self::words(&selector.words.join(" ")),
        ])
    }
}

impl Condition {
    pub fn person(role: Role, id: PersonId) -> Self {
        Self::Person(role, id.to_string())
    }

    pub fn conversation(id: ConversationId) -> Self {
        Self::In(id.to_string())
    }
}

fn exact_phrase(text: &str) -> Phrase {
    let (mut words, mut plain) = (Words::of(text), String::new());
    std::iter::from_fn(|| words.next_into(&mut plain).map(|place| Word::new(&text[place], &plain, Form::Exact)))
        .collect()
}

/// Without repeats. `merge` may take a period or a list of ids into the first of its kind.
fn distinct(
    parts: impl Iterator<Item = Predicate>,
    merge: impl Fn(&mut Condition, &Condition) -> bool,
) -> Vec<Predicate> {
    let (mut kept, mut seen) = (Vec::new(), HashSet::default());
    let mut mergeable = Vec::<usize>::new();
    for part in parts {
        if let Predicate::Is(next @ (Condition::Sent(_) | Condition::Ids(_))) = &part {
            let mut takes = |at: usize| match &mut kept[at] {
                Predicate::Is(known) => merge(known, next) || known == next,
                _ => false,
            };
            if !mergeable.iter().any(|&at| takes(at)) {
                mergeable.push(kept.len());
                kept.push(part);
            }
        } else if seen.insert(part.clone()) {
            kept.push(part);
        }
    }
    kept
}
