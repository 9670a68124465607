//! Which documents exist, as far as one search may know?
//!
//! Statistics, neighbours, names and vectors are all taken through this, so a search gives the same results and
//! scores as it would in an archive that never held what is forgotten or outside the reader's scope.

use std::sync::Arc;

use annals_archive::{Access, Scope};
use annals_proto::{ConversationId, MessageId, Micros};
use annals_select::{Matcher, Node, Reach, Test};
use foldhash::HashSet;
use tantivy::DocId;

use crate::{
    bits::Bits,
    columns::{Open, Segment, Tally},
    marks::Marks,
};

/// A document: its segment's place in the snapshot, and its own in the segment.
pub(crate) type Place = (usize, DocId);

#[derive(Clone)]
pub(crate) struct Sight<'a> {
    pub segments: &'a [Arc<Segment>],
    pub hidden: bool,
    pub as_of: Option<Micros>,
    /// By segment, the documents in scope. `None` for all.
    within: Option<Vec<Within>>,
}

#[derive(Clone)]
struct Within {
    documents: Bits,
    /// Those of them whose tally is known.
    open: Option<Arc<Open>>,
}

impl Within {
    fn scope(scope: &Scope, listed: &[ConversationId], segment: &Segment) -> Self {
        let mut documents = segment.in_any(listed.iter().copied());
        for (person, &since) in &scope.correspondents {
            let theirs = segment.correspondents.documents(person.0);
            theirs.filter(|&it| since.is_none() || segment.sent(it) >= since).for_each(|it| documents.insert(it));
        }
        let reviewed = scope.matters.iter().flat_map(|matter| &matter.members.ids);
        reviewed.filter_map(|id| segment.find(MessageId(id))).for_each(|it| documents.insert(it));
        documents &= segment.undeleted();
        let open = scope.open.as_ref().map(|open| segment.open_in(open));
        open.iter().for_each(|open| documents |= &open.documents);
        Self { documents, open }
    }
}

/// A sight of one segment.
#[derive(Clone, Copy)]
pub(crate) struct Seen<'a> {
    segment: &'a Segment,
    within: &'a Bits,
    hidden: bool,
    as_of: Option<Micros>,
}

impl Seen<'_> {
    pub fn sees(&self, document: DocId) -> bool {
        self.sees_if_live(document) && (self.hidden || self.segment.marks(document).has(Marks::LIVE))
    }

    pub fn among(&self, documents: &Bits) -> Bits {
        let mut seen = documents.and(self.within);
        if !self.hidden {
            seen &= self.segment.marked(Marks::LIVE);
        }
        if self.as_of.is_some() { seen.filtered(|document| self.sees_if_live(document)) } else { seen }
    }

    pub fn all(&self) -> Bits {
        self.among(self.within)
    }

    /// Enough for a document that was found by a field which only live messages have.
    #[inline]
    pub fn sees_if_live(&self, document: DocId) -> bool {
        self.covers(document) && self.as_of.is_none_or(|time| self.segment.edited(document) <= Some(time))
    }

    /// Whether it is in scope and was sent in time, whatever its state and wording.
    #[inline]
    pub fn covers(&self, document: DocId) -> bool {
        self.within.contains(document)
            && self.as_of.is_none_or(|time| self.segment.sent(document).is_some_and(|sent| sent <= time))
    }
}

impl<'a> Sight<'a> {
    pub fn new(segments: &'a [Arc<Segment>], access: &Access, as_of: Option<Micros>) -> Self {
        let within = access.scope.as_deref().map(|scope| {
            let listed = Vec::from_iter(scope.listed());
            segments.iter().map(|segment| Within::scope(scope, &listed, segment)).collect()
        });
        Self { segments, hidden: access.hidden, as_of, within }
    }

    /// Of one of its own segments.
    pub fn of<'s>(&'s self, segment: &'s Segment) -> Seen<'s> {
        let mut scoped = self.segments.iter().zip(self.within.iter().flatten());
        let within = scoped.find(|(known, _)| std::ptr::eq(&***known, segment)).map(|(_, within)| &within.documents);
        assert_eq!(within.is_some(), self.within.is_some(), "the segment is of another snapshot");
        Seen { segment, within: within.unwrap_or_else(|| segment.undeleted()), hidden: self.hidden, as_of: self.as_of }
    }

    /// To the conversations in which a message must be for the matcher to accept it.
    pub fn narrow_to(&mut self, matcher: &Matcher) {
        // The index does not know a message's former conversations.
        if matcher.reach() == Reach::Guard {
            return;
        }
        let conjuncts = match matcher.root() {
            Node::All(parts) => parts,
            only => std::slice::from_ref(only),
        };
        for wanted in conjuncts.iter().filter_map(conversations_of) {
            let narrowed = self.segments.iter().map(|segment| {
                let documents = segment.in_any(wanted.iter().copied().map(ConversationId));
                Within { documents: documents.and(self.of(segment).within), open: None }
            });
            self.within = Some(narrowed.collect());
        }
    }

    /// To the messages that are hidden, or that a mask hides some of.
    pub fn narrow_to_hidden(&mut self) {
        let narrowed = self.segments.iter().map(|segment| {
            let shown_whole = segment.marked(Marks::LIVE).without(segment.marked(Marks::MASKED));
            Within { documents: self.of(segment).within.without(&shown_whole), open: None }
        });
        self.within = Some(narrowed.collect());
    }

    pub fn is_narrow(&self) -> bool {
        self.within.is_some() || self.as_of.is_some()
    }

    pub fn find(&self, id: MessageId) -> Option<Place> {
        let mut segments = self.segments.iter().enumerate();
        let place = segments.find_map(|(number, segment)| Some((number, segment.find(id)?)))?;
        self.of(&self.segments[place.0]).sees(place.1).then_some(place)
    }

    pub fn tally(&self) -> Tally {
        let of_segment = |(number, segment): (usize, &Arc<Segment>)| match self.within.as_ref().map(|all| &all[number])
        {
            _ if self.hidden || self.as_of.is_some() => self
                .of(segment)
                .all()
                .iter()
                .map(|document| segment.tally_of(document))
                .fold(Tally::default(), Tally::plus),
            None => segment.live(),
            Some(Within { documents, open: None }) => segment.live_among(documents),
            Some(Within { documents, open: Some(open) }) => {
                open.live.plus(segment.live_among(&documents.without(&open.documents)))
            }
        };
        self.segments.iter().enumerate().map(of_segment).fold(Tally::default(), Tally::plus)
    }

    /// Those of `people` who wrote something in sight, up to `limit`.
    pub fn authors_among(&self, mut people: Vec<u64>, limit: usize) -> Vec<u64> {
        people.sort_unstable();
        people.dedup();
        let (mut found, mut documents) = (Vec::new(), Vec::new());
        for segment in self.segments {
            let (Some(&lowest), Some(&highest)) = (people.first(), people.last()) else { break };
            let seen = self.of(segment);
            documents.clear();
            segment.authors.get_docids_for_value_range(lowest..=highest, 0..segment.reader.max_doc(), &mut documents);
            for &document in &documents {
                if let Ok(at) = people.binary_search(&segment.author(document))
                    && seen.sees(document)
                {
                    found.push(people.remove(at));
                    if people.is_empty() || found.len() == limit {
                        return found;
                    }
                }
            }
        }
        found
    }
}

/// `None` if it asks for anything else than some conversations.
fn conversations_of(node: &Node) -> Option<HashSet<u64>> {
    match node {
        Node::Test(Test::In(places)) => {
            Some(places.fits.iter().filter(|(_, fit)| **fit >= Reach::Current.least()).map(|(id, _)| *id).collect())
        }
        Node::Any(parts) => {
            Some(parts.iter().map(conversations_of).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
        }
        _ => None,
    }
}
