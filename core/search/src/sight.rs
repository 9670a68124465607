//! Which documents exist, as far as one search may know?
//!
//! Statistics, neighbours, names and vectors are all taken through this, so a search gives the same results and
//! scores as it would in an archive that never held what is forgotten or outside the reader's scope.

use std::sync::Arc;

use annals_archive::Access;
use annals_proto::{MessageId, Micros};
use annals_select::{Matcher, Node, Reach, Test};
use foldhash::HashSet;
use tantivy::DocId;

use crate::{
    bits::Bits,
    columns::{Segment, Tally},
    marks::Marks,
};

/// A document: its segment's place in the snapshot, and its own in the segment.
pub(crate) type Place = (usize, DocId);

#[derive(Clone)]
pub(crate) struct Sight<'a> {
    pub segments: &'a [Arc<Segment>],
    pub hidden: bool,
    pub as_of: Option<Micros>,
    /// A message must be in some conversation of each of these sets.
    within: Vec<HashSet<u64>>,
}

impl<'a> Sight<'a> {
    pub fn new(segments: &'a [Arc<Segment>], access: &Access, as_of: Option<Micros>) -> Self {
        let within = access.conversations.iter().map(|scope| scope.iter().map(|id| id.0).collect()).collect();
        Self { segments, hidden: access.hidden, as_of, within }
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
        self.within.extend(conjuncts.iter().filter_map(conversations_of));
    }

    pub fn is_narrow(&self) -> bool {
        !self.within.is_empty() || self.as_of.is_some()
    }

    pub fn sees(&self, segment: &Segment, document: DocId) -> bool {
        self.sees_if_live(segment, document) && (self.hidden || segment.marks(document).has(Marks::LIVE))
    }

    pub fn seen_among(&self, segment: &Segment, documents: &Bits) -> Bits {
        let mut seen = documents.and(segment.undeleted());
        if !self.hidden {
            seen &= segment.marked(Marks::LIVE);
        }
        if self.is_narrow() { seen.filtered(|document| self.sees_if_live(segment, document)) } else { seen }
    }

    /// Enough for a document that was found by a field which only live messages have.
    #[inline]
    pub fn sees_if_live(&self, segment: &Segment, document: DocId) -> bool {
        self.covers(segment, document) && self.as_of.is_none_or(|time| segment.edited(document) <= Some(time))
    }

    /// Whether it is in scope and was sent in time, whatever its state and wording.
    #[inline]
    pub fn covers(&self, segment: &Segment, document: DocId) -> bool {
        !segment.reader.is_deleted(document)
            && self.within.iter().all(|wanted| segment.conversations(document).any(|id| wanted.contains(&id)))
            && self.as_of.is_none_or(|time| segment.sent(document).is_some_and(|sent| sent <= time))
    }

    pub fn find(&self, id: MessageId) -> Option<Place> {
        let mut segments = self.segments.iter().enumerate();
        let place = segments.find_map(|(number, segment)| Some((number, segment.find(id)?)))?;
        self.sees(&self.segments[place.0], place.1).then_some(place)
    }

    pub fn tally(&self) -> Tally {
        let of_segment = |segment: &Arc<Segment>| {
            if self.hidden || self.as_of.is_some() {
                let seen = segment.documents().filter(|&document| self.sees(segment, document));
                seen.map(|document| segment.tally_of(document)).fold(Tally::default(), Tally::plus)
            } else if self.within.is_empty() {
                segment.live()
            } else {
                segment.live_in(|ids| self.within.iter().all(|wanted| ids.iter().any(|id| wanted.contains(id))))
            }
        };
        self.segments.iter().map(of_segment).fold(Tally::default(), Tally::plus)
    }

    /// Those of `people` who wrote something in sight, up to `limit`.
    pub fn authors_among(&self, mut people: Vec<u64>, limit: usize) -> Vec<u64> {
        people.sort_unstable();
        people.dedup();
        let (mut found, mut documents) = (Vec::new(), Vec::new());
        for segment in self.segments {
            let (Some(&lowest), Some(&highest)) = (people.first(), people.last()) else { break };
            documents.clear();
            segment.authors.get_docids_for_value_range(lowest..=highest, 0..segment.reader.max_doc(), &mut documents);
            for &document in &documents {
                if let Ok(at) = people.binary_search(&segment.author(document))
                    && self.sees(segment, document)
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
