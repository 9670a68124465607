//! How do messages become a segment?
//!
//! Tantivy's own indexer copies each document, and looks each word up once for its stem and again for its postings.
//! Here a word costs one lookup, postings are sorted in one pass, and Tantivy's serialisers write the files.

mod postings;
mod vocabulary;

use annals_archive::Message;
use annals_proto::{MessageId, Micros};
use annals_select::{languages::Language, numbers, words::Words};
use foldhash::HashMap;
use postings::Occurrence;
use tantivy::{
    DocId,
    columnar::{ColumnType, ColumnarWriter},
    directory::TerminatingWrite,
    fieldnorm::{FieldNormReader, FieldNormsSerializer},
    index::{Segment, SegmentComponent},
    postings::InvertedIndexSerializer,
    store::StoreWriter,
};
use vocabulary::Vocabulary;

use crate::{
    fingerprint::Fingerprinter,
    layout::Piece,
    marks::Marks,
    schema::{
        self, AUTHOR_NAME, CONVERSATIONS_NAME, CORRESPONDENTS_NAME, EDITED_NAME, FINGERPRINT_NAME, ID_NAME,
        LAYOUT_NAME, MARKS_NAME, SENT_NAME, TEXT_FIELDS,
    },
    segments::SEGMENT_DOCUMENTS_MAX,
};

/// Bound the memory that long messages take, at about 100 MB.
const OCCURRENCES_MAX: usize = 3 << 20;
const SPELLINGS_MAX: usize = 400_000;
/// Tantivy's stored form of a document with no stored field.
const NOTHING_STORED: [u8; 1] = [0x80];

/// What the next commit adds and deletes.
#[derive(Default)]
pub(crate) struct Draft {
    documents: Vec<Document>,
    conversations: Vec<u64>,
    correspondents: Vec<u64>,
    pieces: Vec<(Piece, u32)>,
    /// For each text field, in the order of documents.
    occurrences: [Vec<Occurrence>; TEXT_FIELDS.len()],
    /// For each message that has changed, how many documents the draft had then. Its earlier ones no longer count.
    outdated: HashMap<MessageId, usize>,
    vocabulary: Vocabulary,
    fingerprinter: Fingerprinter,
}

struct Document {
    id: MessageId,
    author: u64,
    marks: Marks,
    fingerprint: u64,
    sent: Option<Micros>,
    edited: Option<Micros>,
    flow_day: Option<u64>,
    /// Its places in the draft's lists.
    conversations: std::ops::Range<usize>,
    correspondents: std::ops::Range<usize>,
    pieces: std::ops::Range<usize>,
    occurrences: [std::ops::Range<usize>; TEXT_FIELDS.len()],
    /// How many words each field has. Some have several terms.
    lengths: [u32; TEXT_FIELDS.len()],
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.documents.is_empty() && self.outdated.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.documents.len().max(self.outdated.len()) >= SEGMENT_DOCUMENTS_MAX as usize
            || self.occurrences.iter().map(Vec::len).sum::<usize>() >= OCCURRENCES_MAX
            || self.vocabulary.spellings() >= SPELLINGS_MAX
    }

    /// Takes out the message's document, here or in any segment.
    pub fn outdate(&mut self, id: MessageId) {
        self.outdated.insert(id, self.documents.len());
    }

    pub fn outdated(&self) -> impl Iterator<Item = MessageId> + '_ {
        self.outdated.keys().copied()
    }

    pub fn add(&mut self, message: &Message) {
        let (facts, marks) = (message.row.facts(), Marks::of(message, message.current()));
        let starts = self.occurrences.each_ref().map(Vec::len);
        let mut positions = [0_u32; TEXT_FIELDS.len()];
        let mut lengths = [0; TEXT_FIELDS.len()];
        let first_piece = self.pieces.len();
        schema::each_text(message, marks, |field, piece, text, language| {
            let index = TEXT_FIELDS.iter().position(|&known| known == field).expect("texts go to text fields");
            let (occurrences, mut position) = (&mut self.occurrences[index], positions[index]);
            let mut words = Words::of(text);
            while let Some(place) = words.next_place() {
                let note = |term| occurrences.push(Occurrence { term, position });
                if !self.vocabulary.each_term(text, place.clone(), note) {
                    continue;
                }
                if language != Language::ENGLISH {
                    let term = self.vocabulary.term_in(language, &text[place.clone()]);
                    occurrences.extend(term.map(|term| Occurrence { term, position }));
                }
                if numbers::may_begin(&text.as_bytes()[place.clone()]) {
                    for (number, _) in numbers::joined_at(text, place.start) {
                        let note = |term| occurrences.push(Occurrence { term, position });
                        self.vocabulary.each_term(&number, 0..number.len(), note);
                    }
                }
                position += 1;
            }
            self.pieces.extend(piece.map(|piece| (piece, position - positions[index])));
            lengths[index] += position - positions[index];
            // A gap, so that no phrase runs from one text into the next.
            positions[index] = position + 1;
        });
        if let [(Piece::PLAIN, _)] = self.pieces[first_piece..] {
            self.pieces.pop();
        }
        let first_conversation = self.conversations.len();
        self.conversations.extend(&facts.conversations);
        let first_correspondent = self.correspondents.len();
        self.correspondents.extend(facts.correspondents());
        let flowed_at = facts.sent_at.filter(|_| marks.has(Marks::FLOWS));
        self.documents.push(Document {
            id: message.id,
            author: facts.author,
            marks,
            fingerprint: self.fingerprinter.of(message, marks),
            sent: facts.sent_at,
            edited: facts.edited_at,
            flow_day: flowed_at.map(|sent| schema::flow_day(schema::flow_of(facts), sent)),
            conversations: first_conversation..self.conversations.len(),
            correspondents: first_correspondent..self.correspondents.len(),
            lengths,
            pieces: first_piece..self.pieces.len(),
            occurrences: std::array::from_fn(|field| starts[field]..self.occurrences[field].len()),
        });
    }

    /// Writes the documents that still count, if any do, and says how many. Leaves the draft empty.
    pub fn write(&mut self, segment: &Segment) -> tantivy::Result<DocId> {
        let (mut indices, outdated) = (0.., std::mem::take(&mut self.outdated));
        self.documents.retain(|document| outdated.get(&document.id).copied() <= indices.next());
        let count = self.documents.len() as DocId;
        if count > 0 {
            self.write_lengths(segment)?;
            self.write_postings(segment)?;
            self.write_columns(segment)?;
            self.write_store(segment)?;
        }
        self.documents.clear();
        self.conversations.clear();
        self.correspondents.clear();
        self.pieces.clear();
        self.occurrences.iter_mut().for_each(Vec::clear);
        if self.vocabulary.spellings() >= SPELLINGS_MAX / 2 {
            self.vocabulary = Vocabulary::default();
        }
        Ok(count)
    }

    fn write_lengths(&self, segment: &Segment) -> tantivy::Result<()> {
        let mut file = FieldNormsSerializer::from_write(segment.open_write(SegmentComponent::FieldNorms)?)?;
        for (index, field) in TEXT_FIELDS.into_iter().enumerate() {
            let lengths = self.documents.iter().map(|document| document.lengths[index]);
            file.serialize_field(field, &Vec::from_iter(lengths.map(FieldNormReader::fieldnorm_to_id)))?;
        }
        Ok(file.close()?)
    }

    fn write_postings(&self, segment: &Segment) -> tantivy::Result<()> {
        let mut files = InvertedIndexSerializer::open(segment)?;
        for (index, field) in TEXT_FIELDS.into_iter().enumerate() {
            let texts = self.documents.iter().map(|it| &self.occurrences[index][it.occurrences[index].clone()]);
            postings::write_text(&mut files, field, texts, &self.vocabulary)?;
        }
        postings::write_numbers(&mut files, schema::FLOW_DAY, self.documents.iter().map(|it| it.flow_day))?;
        Ok(files.close()?)
    }

    fn write_columns(&self, segment: &Segment) -> tantivy::Result<()> {
        let mut columns = ColumnarWriter::default();
        for name in
            [ID_NAME, CONVERSATIONS_NAME, CORRESPONDENTS_NAME, AUTHOR_NAME, MARKS_NAME, LAYOUT_NAME, FINGERPRINT_NAME]
        {
            columns.record_column_type(name, ColumnType::U64, false);
        }
        for name in [SENT_NAME, EDITED_NAME] {
            columns.record_column_type(name, ColumnType::I64, false);
        }
        for (row, document) in (0..).zip(&self.documents) {
            columns.record_numerical(row, ID_NAME, document.id.0);
            columns.record_numerical(row, AUTHOR_NAME, document.author);
            columns.record_numerical(row, MARKS_NAME, document.marks.0);
            columns.record_numerical(row, FINGERPRINT_NAME, document.fingerprint);
            for &conversation in &self.conversations[document.conversations.clone()] {
                columns.record_numerical(row, CONVERSATIONS_NAME, conversation);
            }
            for &person in &self.correspondents[document.correspondents.clone()] {
                columns.record_numerical(row, CORRESPONDENTS_NAME, person);
            }
            for &(piece, words) in &self.pieces[document.pieces.clone()] {
                columns.record_numerical(row, LAYOUT_NAME, piece.packed(words));
            }
            document.sent.into_iter().for_each(|sent| columns.record_numerical(row, SENT_NAME, sent));
            document.edited.into_iter().for_each(|edited| columns.record_numerical(row, EDITED_NAME, edited));
        }
        let mut file = segment.open_write(SegmentComponent::FastFields)?;
        columns.serialize(self.documents.len() as DocId, None, &mut file)?;
        Ok(file.terminate()?)
    }

    /// Holds nothing, but Tantivy needs it to open or merge a segment.
    fn write_store(&self, segment: &Segment) -> tantivy::Result<()> {
        let (settings, file) = (segment.index().settings(), segment.open_write(SegmentComponent::Store)?);
        let mut store = StoreWriter::new(file, settings.docstore_compression, settings.docstore_blocksize, false)?;
        self.documents.iter().try_for_each(|_| store.store_bytes(&NOTHING_STORED))?;
        Ok(store.close()?)
    }
}
