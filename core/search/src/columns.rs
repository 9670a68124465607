//! What does one segment know of its documents, apart from their terms?

use std::{
    cmp::Ordering,
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use annals_proto::{ConversationId, MessageId, Micros};
use annals_select::languages::Language;
use parking_lot::Mutex;
use tantivy::{
    DocId, SegmentReader, Term,
    columnar::{Column, ColumnValues},
    fieldnorm::FieldNormReader,
    schema::IndexRecordOption,
};

use crate::{
    bits::Bits,
    fingerprint,
    keys::Wanted,
    listing::Listing,
    marks::Marks,
    schema::{
        AUTHOR_NAME, BORROWED, CONVERSATIONS_NAME, CORRESPONDENTS_NAME, EDITED_NAME, FINGERPRINT_NAME, ID_NAME,
        LAYOUT_NAME, MARKS_NAME, OWN, SENT_NAME, TEXT_FIELDS,
    },
};

pub(crate) struct Segment {
    pub reader: SegmentReader,
    pub authors: Column<u64>,
    pub times: Column<Micros>,
    edits: Column<Micros>,
    ids: Column<u64>,
    conversations: Listing,
    pub correspondents: Listing,
    marks: Column<u64>,
    layouts: Column<u64>,
    fingerprints: Column<u64>,
    pub lengths: FieldNormReader,
    borrowed_lengths: FieldNormReader,
    /// For each bit of the marks.
    marked: [OnceLock<Bits>; Marks::BITS],
    undeleted: OnceLock<Bits>,
    /// The documents in the order of their ids, unless that is their own order.
    by_id: OnceLock<Option<Vec<DocId>>>,
    live: OnceLock<Tally>,
    /// Those other than English in which it has any text.
    languages: OnceLock<Vec<Language>>,
    /// For the last set of open conversations that was asked about.
    open: Mutex<Option<Arc<Open>>>,
}

/// The undeleted documents in some conversations, and the tally of the live ones.
pub(crate) struct Open {
    conversations: Arc<BTreeSet<ConversationId>>,
    pub documents: Bits,
    pub live: Tally,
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
            conversations: Listing::new(columns.u64(CONVERSATIONS_NAME)?),
            correspondents: Listing::new(columns.u64(CORRESPONDENTS_NAME)?),
            marks: columns.u64(MARKS_NAME)?,
            layouts: columns.u64(LAYOUT_NAME)?,
            fingerprints: columns.u64(FINGERPRINT_NAME)?,
            marked: Default::default(),
            undeleted: OnceLock::new(),
            lengths: reader.get_fieldnorms_reader(OWN)?,
            borrowed_lengths: reader.get_fieldnorms_reader(BORROWED)?,
            reader: reader.clone(),
            by_id: OnceLock::new(),
            live: OnceLock::new(),
            languages: OnceLock::new(),
            open: Mutex::default(),
        })
    }

    pub fn is_read_by(&self, reader: &SegmentReader) -> bool {
        (self.reader.segment_id(), self.reader.delete_opstamp()) == (reader.segment_id(), reader.delete_opstamp())
    }

    /// False for a stem of a language in which it has no text. A query has a stem for each, and most segments have none.
    pub fn may_have(&self, wanted: Wanted<'_>) -> bool {
        let Wanted::Stem(stem) = wanted else { return true };
        let has = |field, language: Language| {
            let index = self.reader.inverted_index(field).ok()?;
            Some(index.terms().range().ge([language.mark()]).lt([language.mark() + 1]).into_stream().ok()?.advance())
        };
        let present = || {
            Language::others().filter(|&it| TEXT_FIELDS.iter().any(|&field| has(field, it) != Some(false))).collect()
        };
        Language::of_stem(stem.as_bytes())
            .is_none_or(|language| self.languages.get_or_init(present).contains(&language))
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
        self.conversations.of(document)
    }

    pub fn marks(&self, document: DocId) -> Marks {
        Marks(self.marks.first(document).unwrap_or(0))
    }

    pub fn fingerprint(&self, document: DocId) -> Option<u64> {
        self.fingerprints.first(document).filter(|&fingerprint| fingerprint != fingerprint::NONE)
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

    /// With what it quotes, forwards or is signed with.
    pub fn whole_length(&self, document: DocId) -> u32 {
        self.length(document).saturating_add(self.borrowed_lengths.fieldnorm(document))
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
        *self.live.get_or_init(|| self.live_among(self.undeleted()))
    }

    pub fn live_among(&self, documents: &Bits) -> Tally {
        let live = documents.and(self.marked(Marks::LIVE));
        live.iter().map(|document| self.tally_of(document)).fold(Tally::default(), Tally::plus)
    }

    /// The undeleted documents that are in any of these conversations.
    pub fn in_any(&self, conversations: impl IntoIterator<Item = ConversationId>) -> Bits {
        let mut found = Bits::none(self.reader.max_doc());
        conversations.into_iter().flat_map(|id| self.conversations.documents(id.0)).for_each(|it| found.insert(it));
        found &= self.undeleted();
        found
    }

    pub fn open_in(&self, conversations: &Arc<BTreeSet<ConversationId>>) -> Arc<Open> {
        let known = self.open.lock().clone().filter(|known| Arc::ptr_eq(&known.conversations, conversations));
        known.unwrap_or_else(|| {
            let documents = self.in_any(conversations.iter().copied());
            let open = Open { conversations: conversations.clone(), live: self.live_among(&documents), documents };
            self.open.lock().insert(Arc::new(open)).clone()
        })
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
