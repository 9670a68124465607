//! What does one segment know of its documents, apart from their terms?

use std::{cmp::Ordering, sync::OnceLock};

use annals_proto::{MessageId, Micros};
use foldhash::HashMap;
use tantivy::{
    DocId, SegmentReader, Term,
    columnar::{Column, ColumnValues},
    fieldnorm::FieldNormReader,
    schema::IndexRecordOption,
};

use crate::{
    bits::Bits,
    marks::Marks,
    schema::{AUTHOR_NAME, CONVERSATIONS_NAME, EDITED_NAME, ID_NAME, LAYOUT_NAME, MARKS_NAME, OWN, SENT_NAME},
};

pub(crate) struct Segment {
    pub reader: SegmentReader,
    pub authors: Column<u64>,
    pub times: Column<Micros>,
    edits: Column<Micros>,
    ids: Column<u64>,
    conversations: Column<u64>,
    marks: Column<u64>,
    layouts: Column<u64>,
    lengths: FieldNormReader,
    /// For each bit of the marks.
    marked: [OnceLock<Bits>; Marks::BITS],
    undeleted: OnceLock<Bits>,
    /// The documents in the order of their ids, unless that is their own order.
    by_id: OnceLock<Option<Vec<DocId>>>,
    live: OnceLock<Tally>,
    live_by_conversations: OnceLock<HashMap<Vec<u64>, Tally>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub messages: u64,
    pub words: u64,
}

impl Tally {
    pub fn plus(self, other: Self) -> Self {
        Self { messages: self.messages + other.messages, words: self.words + other.words }
    }
}

impl Segment {
    pub fn open(reader: &SegmentReader) -> tantivy::Result<Self> {
        let columns = reader.fast_fields();
        Ok(Self {
            authors: columns.u64(AUTHOR_NAME)?,
            times: columns.i64(SENT_NAME)?,
            edits: columns.i64(EDITED_NAME)?,
            ids: columns.u64(ID_NAME)?,
            conversations: columns.u64(CONVERSATIONS_NAME)?,
            marks: columns.u64(MARKS_NAME)?,
            layouts: columns.u64(LAYOUT_NAME)?,
            marked: Default::default(),
            undeleted: OnceLock::new(),
            lengths: reader.get_fieldnorms_reader(OWN)?,
            reader: reader.clone(),
            by_id: OnceLock::new(),
            live: OnceLock::new(),
            live_by_conversations: OnceLock::new(),
        })
    }

    pub fn is_read_by(&self, reader: &SegmentReader) -> bool {
        (self.reader.segment_id(), self.reader.delete_opstamp()) == (reader.segment_id(), reader.delete_opstamp())
    }

    pub fn documents(&self) -> impl Iterator<Item = DocId> + '_ {
        (0..self.reader.max_doc()).filter(|&document| !self.reader.is_deleted(document))
    }

    pub fn undeleted(&self) -> &Bits {
        let all = || Bits::all(self.reader.max_doc());
        self.undeleted.get_or_init(|| {
            if self.reader.has_deletes() { all().filtered(|document| !self.reader.is_deleted(document)) } else { all() }
        })
    }

    /// The documents that have this one mark, deleted ones too.
    pub fn marked(&self, mark: Marks) -> &Bits {
        self.marked[mark.0.ilog2() as usize].get_or_init(|| {
            let all = Bits::all(self.reader.max_doc());
            if self.marks.max_value() < mark.0 {
                all.cleared()
            } else if mark == Marks::LIVE && self.marks.min_value() >= mark.0 {
                all
            } else {
                all.filtered(|document| self.marks(document).has(mark))
            }
        })
    }

    pub fn id(&self, document: DocId) -> MessageId {
        MessageId(self.ids.first(document).unwrap_or(0))
    }

    pub fn author(&self, document: DocId) -> u64 {
        self.authors.first(document).unwrap_or(0)
    }

    pub fn conversations(&self, document: DocId) -> impl Iterator<Item = u64> + '_ {
        self.conversations.values_for_doc(document)
    }

    pub fn marks(&self, document: DocId) -> Marks {
        Marks(self.marks.first(document).unwrap_or(0))
    }

    /// Its pieces, packed.
    pub fn layout(&self, document: DocId) -> impl Iterator<Item = u64> + '_ {
        self.layouts.values_for_doc(document)
    }

    pub fn sent(&self, document: DocId) -> Option<Micros> {
        self.times.first(document)
    }

    pub fn edited(&self, document: DocId) -> Option<Micros> {
        self.edits.first(document)
    }

    /// Of its own words, roughly if there are many.
    pub fn length(&self, document: DocId) -> u32 {
        self.lengths.fieldnorm(document)
    }

    pub fn tally_of(&self, document: DocId) -> Tally {
        Tally { messages: 1, words: self.length(document).into() }
    }

    /// Whether any document may have been sent in this period, both ends included.
    pub fn overlaps(&self, from: Micros, to: Micros) -> bool {
        self.times.min_value() <= to && from <= self.times.max_value()
    }

    /// The message's document, if it is here and not deleted.
    pub fn find(&self, id: MessageId) -> Option<DocId> {
        if !(self.ids.min_value()..=self.ids.max_value()).contains(&id.0) {
            return None;
        }
        let find_by = |count: usize, at: &dyn Fn(usize) -> DocId| {
            search(count, |rank| self.id(at(rank)).cmp(&id)).map(at).filter(|&found| !self.reader.is_deleted(found))
        };
        // Most segments are in order, and finding the message spares reading every id to be sure.
        if let Some(found) = find_by(self.reader.max_doc() as usize, &|rank| rank as DocId) {
            return Some(found);
        }
        let order = self.by_id.get_or_init(|| {
            let mut ids = vec![0; self.ids.values.num_vals() as usize];
            self.ids.values.get_range(0, &mut ids);
            (!ids.is_sorted_by(|one, next| one < next)).then(|| {
                let mut order: Vec<_> = self.documents().collect();
                order.sort_by_key(|&document| ids.get(document as usize));
                order
            })
        });
        order.as_ref().and_then(|order| find_by(order.len(), &|rank| order[rank]))
    }

    /// Visits the documents that hold a term, deleted ones too.
    pub fn each_holding(&self, term: &Term, mut visit: impl FnMut(DocId)) -> tantivy::Result<()> {
        let index = self.reader.inverted_index(term.field())?;
        let Some(mut blocks) = index.read_block_postings(term, IndexRecordOption::Basic)? else { return Ok(()) };
        while !blocks.docs().is_empty() {
            blocks.docs().iter().copied().for_each(&mut visit);
            blocks.advance();
        }
        Ok(())
    }

    pub fn live(&self) -> Tally {
        *self.live.get_or_init(|| {
            self.live_documents().map(|document| self.tally_of(document)).fold(Tally::default(), Tally::plus)
        })
    }

    /// Of the live messages whose conversations `are_wanted`.
    pub fn live_in(&self, are_wanted: impl Fn(&[u64]) -> bool) -> Tally {
        let tallies = self.live_by_conversations.get_or_init(|| {
            let (mut tallies, mut conversations) = (HashMap::<Vec<u64>, Tally>::default(), Vec::new());
            for document in self.live_documents() {
                conversations.clear();
                conversations.extend(self.conversations(document));
                match tallies.get_mut(&conversations) {
                    Some(tally) => *tally = tally.plus(self.tally_of(document)),
                    None => drop(tallies.insert(conversations.clone(), self.tally_of(document))),
                }
            }
            tallies
        });
        let wanted = tallies.iter().filter(|(conversations, _)| are_wanted(conversations));
        wanted.map(|(_, tally)| *tally).fold(Tally::default(), Tally::plus)
    }

    fn live_documents(&self) -> impl Iterator<Item = DocId> + '_ {
        let all_are = Marks(self.marks.min_value()).has(Marks::LIVE);
        self.documents().filter(move |&document| all_are || self.marks(document).has(Marks::LIVE))
    }
}

/// A binary search among things that are not in a slice.
pub(crate) fn search(count: usize, compare: impl Fn(usize) -> Ordering) -> Option<usize> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        match compare(middle) {
            Ordering::Less => low = middle + 1,
            Ordering::Greater => high = middle,
            Ordering::Equal => return Some(middle),
        }
    }
    None
}
