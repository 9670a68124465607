//! Does this message meet that predicate?
//!
//! A message has a history, and a name may be doubtful, so a condition is not just true or false. It has a [`Fit`],
//! one of six steps. AND takes the least, OR the greatest, and NOT turns the scale over. A caller's [`Reach`] then
//! says which step is enough.
//!
//! Take `ljm NOT raptor`, and a message that said "ljm" and was edited to "ljm raptor". `ljm` fits `Always`.
//! `raptor` fits `Now`, so `NOT raptor` fits `Once`, and so does the whole. A reader does not get the message and a
//! purge does not take it, but a hold keeps it.
//!
//! Later events can move a condition away from `Never` and from `Always`, and never back. That is why nothing that
//! arrives later narrows a guard, under any number of NOTs.

mod bind;
mod fitting;
mod subject;
mod text;

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::PersonId;
pub use bind::{Bearers, Lookup, Node, Supply, Test};
pub use subject::{Content, Introductions, Subject};

use crate::{Predicate, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fit {
    /// By nothing that was ever said of the message.
    Never,
    /// Surely not as it stands, but a guard could have meant it.
    Once,
    /// Not as it is shown, but there is doubt: an earlier wording, an unread part, a former name, a missing date.
    Unlikely,
    /// As it is shown, but there is doubt: it is only in their mailbox, or the source only repeated it.
    Likely,
    /// Surely as it stands.
    Now,
    /// And ever since it arrived.
    Always,
}

/// By id. Whatever is missing fits `Never`.
pub type Fits = BTreeMap<u64, Fit>;

/// What a caller makes of history and of doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reach {
    /// The message as it is shown: for reading.
    Current,
    /// As `Current`, in any one of its stored wordings: for audited reads.
    Ever,
    /// As `Ever`, but only beyond doubt: for whatever hides or destroys.
    Certain,
    /// Whatever could have been meant: for holds and keep rules.
    Guard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    No,
    Unsure,
    Yes,
}

#[derive(Clone, Hash)]
pub struct Matcher {
    root: Node,
    reach: Reach,
    needs_content: bool,
    goes_by_what_was_read: bool,
}

/// The least and the greatest that a fit may be. They differ only where content was needed and not given.
type Bounds = (Fit, Fit);

impl Fit {
    pub fn negated(self) -> Self {
        match self {
            Self::Never => Self::Always,
            Self::Once => Self::Now,
            Self::Unlikely => Self::Likely,
            Self::Likely => Self::Unlikely,
            Self::Now => Self::Once,
            Self::Always => Self::Never,
        }
    }
}

impl Reach {
    /// The least fit that it accepts.
    pub fn least(self) -> Fit {
        match self {
            Self::Guard => Fit::Once,
            Self::Current | Self::Ever => Fit::Likely,
            Self::Certain => Fit::Now,
        }
    }
}

impl Matcher {
    pub fn new<L: Lookup>(predicate: &Predicate, reach: Reach, lookup: &L) -> Result<Self, L::Error> {
        let root = Node::bind(predicate, lookup)?;
        let needs_content =
            root.tests().iter().any(|test| matches!(test, Test::Words { .. } | Test::Has(_) | Test::Unsearchable));
        Ok(Self { root, reach, needs_content, goes_by_what_was_read: false })
    }

    pub fn with_reach(self, reach: Reach) -> Self {
        Self { reach, ..self }
    }

    /// It then has no doubt about a word merely because a part of the message was not read.
    pub fn by_what_was_read(self) -> Self {
        Self { goes_by_what_was_read: true, ..self }
    }

    fn bounds(&self, subject: &Subject<'_>, wording: usize) -> Bounds {
        match self.goes_by_what_was_read {
            true => self.root.bounds(&subject.as_read(), wording),
            false => self.root.bounds(subject, wording),
        }
    }

    /// For an index to propose candidates by.
    pub fn root(&self) -> &Node {
        &self.root
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Every identity whose messages it may ask for. Those that it only leaves out are not among them.
    pub fn people(&self) -> impl Iterator<Item = PersonId> {
        let mut people = BTreeSet::new();
        self.root.add_people(true, &mut people);
        people.into_iter().map(PersonId)
    }

    /// Every identity of which it asks, either way, whether a message involves them.
    pub fn involved(&self) -> impl Iterator<Item = PersonId> {
        let people = self.root.tests().into_iter().filter_map(|test| match test {
            Test::Person { role: Role::Involving, people, .. } => Some(people.fits.keys()),
            _ => None,
        });
        people.flatten().copied().map(PersonId)
    }

    /// Whether `decide` may answer `None`.
    pub fn needs_content(&self) -> bool {
        self.needs_content
    }

    /// False also where the subject is only a row, and that is not enough.
    pub fn matches(&self, subject: &Subject<'_>) -> bool {
        self.decide(subject) == Some(true)
    }

    /// `None` if the subject is only a row, and its content is needed.
    pub fn decide(&self, subject: &Subject<'_>) -> Option<bool> {
        let enough = self.reach.least();
        let (least, most) = self.bounds(subject, 0);
        if least >= enough {
            return Some(true);
        } else if most >= enough {
            return None;
        }
        let tries_earlier =
            self.needs_content && most > Fit::Never && matches!(self.reach, Reach::Ever | Reach::Certain);
        Some(tries_earlier && (1..subject.wordings().len()).any(|wording| self.bounds(subject, wording).0 >= enough))
    }

    /// Whatever its reach: yes if it surely matches as it stands, and no if not even a guard would cover it.
    /// Where a row is not enough, it gives the least that is sure.
    pub fn judge(&self, subject: &Subject<'_>) -> Verdict {
        verdict(self.bounds(subject, 0).0)
    }

    /// Whether content could change what `judge` says of this row.
    pub fn would_read(&self, subject: &Subject<'_>) -> bool {
        self.needs_content && {
            let (least, most) = self.bounds(subject, 0);
            verdict(least) != verdict(most)
        }
    }

    /// The fingerprints of its words and phrases that any wording holds. A redaction keeps them, in place of the words.
    pub fn terms_held(&self, subject: &Subject<'_>) -> Vec<[u8; 16]> {
        let held = self.root.tests().into_iter().filter_map(|test| match test {
            Test::Words { fingerprint, .. } if test.bounds(subject, 0).0 > Fit::Never => Some(*fingerprint),
            _ => None,
        });
        held.collect()
    }
}

fn verdict(fit: Fit) -> Verdict {
    match fit {
        Fit::Never => Verdict::No,
        Fit::Once | Fit::Unlikely | Fit::Likely => Verdict::Unsure,
        Fit::Now | Fit::Always => Verdict::Yes,
    }
}

impl Node {
    pub fn tests(&self) -> Vec<&Test> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
            Self::Not(inner) => inner.tests(),
            Self::Test(test) => vec![test],
        }
    }

    fn add_people(&self, is_wanted: bool, found: &mut BTreeSet<u64>) {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.add_people(is_wanted, found)),
            Self::Not(inner) => inner.add_people(!is_wanted, found),
            Self::Test(Test::Person { people, .. }) if is_wanted => found.extend(people.fits.keys()),
            Self::Test(_) => {}
        }
    }

    /// `wording` is the one that is taken to be shown; 0 is the current one.
    fn bounds(&self, subject: &Subject<'_>, wording: usize) -> Bounds {
        let combine = |parts: &[Self], start: Fit, pick: fn(Fit, Fit) -> Fit| {
            let mut bounds = (start, start);
            for part in parts {
                let (least, most) = part.bounds(subject, wording);
                bounds = (pick(bounds.0, least), pick(bounds.1, most));
                if bounds == (start.negated(), start.negated()) {
                    break;
                }
            }
            bounds
        };
        match self {
            Self::All(parts) => combine(parts, Fit::Always, Fit::min),
            Self::Any(parts) => combine(parts, Fit::Never, Fit::max),
            Self::Not(inner) => {
                let (least, most) = inner.bounds(subject, wording);
                (most.negated(), least.negated())
            }
            Self::Test(test) => test.bounds(subject, wording),
        }
    }
}
