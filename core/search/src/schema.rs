//! What is indexed of a message? One document, with no stored text, and nothing of any other message.

use annals_archive::Message;
use annals_proto::{Micros, Summary};
use annals_select::{
    languages::{Language, Languages},
    originals::free_text,
    parts::{texts_of, unread_original},
};
use tantivy::schema::{FAST, Field, IndexRecordOption, NumericOptions, Schema, TextFieldIndexing, TextOptions};

use crate::{
    layout::{Piece, each_piece},
    marks::Marks,
};

pub(crate) use annals_proto::DAY;

pub(crate) const ID: Field = Field::from_field_id(0);
/// A live message's subject, own words and attachments.
pub(crate) const OWN: Field = Field::from_field_id(1);
/// What it quotes or forwards, and its signature.
pub(crate) const BORROWED: Field = Field::from_field_id(2);
/// Earlier wordings, unread originals, an original's free fields, and all of a tombstoned message.
/// Kept apart, so that it lends nothing to an ordinary search.
pub(crate) const HIDDEN: Field = Field::from_field_id(3);
/// One term for each day of each flow, by which a message's neighbours are found in any segment.
pub(crate) const FLOW_DAY: Field = Field::from_field_id(4);
const CONVERSATIONS: Field = Field::from_field_id(5);
const AUTHOR: Field = Field::from_field_id(6);
const MARKS: Field = Field::from_field_id(7);
const SENT: Field = Field::from_field_id(8);
const EDITED: Field = Field::from_field_id(9);
const LAYOUT: Field = Field::from_field_id(10);
const CORRESPONDENTS: Field = Field::from_field_id(11);
const FINGERPRINT: Field = Field::from_field_id(12);
pub(crate) const TEXT_FIELDS: [Field; 3] = [OWN, BORROWED, HIDDEN];

pub(crate) const ID_NAME: &str = "id";
pub(crate) const CONVERSATIONS_NAME: &str = "conversations";
pub(crate) const AUTHOR_NAME: &str = "author";
pub(crate) const MARKS_NAME: &str = "marks";
pub(crate) const SENT_NAME: &str = "sent";
pub(crate) const EDITED_NAME: &str = "edited";
pub(crate) const CORRESPONDENTS_NAME: &str = "correspondents";
pub(crate) const LAYOUT_NAME: &str = "layout";
pub(crate) const FINGERPRINT_NAME: &str = "fingerprint";

const DAY_BITS: u32 = 24;

pub(crate) fn schema() -> Schema {
    let indexing = TextFieldIndexing::default().set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    assert_eq!(schema.add_u64_field(ID_NAME, FAST), ID);
    for (name, field) in ["own", "borrowed", "hidden"].into_iter().zip(TEXT_FIELDS) {
        assert_eq!(schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone())), field);
    }
    assert_eq!(schema.add_u64_field("flow_day", NumericOptions::default().set_indexed()), FLOW_DAY);
    for (name, field) in [(CONVERSATIONS_NAME, CONVERSATIONS), (AUTHOR_NAME, AUTHOR), (MARKS_NAME, MARKS)] {
        assert_eq!(schema.add_u64_field(name, FAST), field);
    }
    for (name, field) in [(SENT_NAME, SENT), (EDITED_NAME, EDITED)] {
        assert_eq!(schema.add_i64_field(name, FAST), field);
    }
    assert_eq!(schema.add_u64_field(LAYOUT_NAME, FAST), LAYOUT);
    assert_eq!(schema.add_u64_field(CORRESPONDENTS_NAME, FAST), CORRESPONDENTS);
    assert_eq!(schema.add_u64_field(FINGERPRINT_NAME, FAST), FINGERPRINT);
    schema.build()
}

/// A conversation's id, or for a topic 39 bits of its fingerprint under a bit that no id has.
pub(crate) fn flow_of(facts: &Summary) -> u64 {
    match facts.thread.first_chunk() {
        Some(topic) => (u64::from_be_bytes(*topic) | 1 << 63) >> DAY_BITS,
        None => facts.conversations.first().copied().unwrap_or(0),
    }
}

pub(crate) fn flow_day(flow: u64, time: Micros) -> u64 {
    (flow << DAY_BITS) | (time.div_euclid(DAY).cast_unsigned() % (1 << DAY_BITS))
}

/// Shows `visit` each text of the message that is indexed, with its field, its place if it is shown, and its language.
pub(crate) fn each_text(message: &Message, marks: Marks, mut visit: impl FnMut(Field, Option<Piece>, &str, Language)) {
    let (shown, hidden) = if marks.has(Marks::LIVE) { (message.current(), None) } else { (None, message.current()) };
    if let Some(version) = shown {
        let field_of = |piece: Piece| if piece.is_own { OWN } else { BORROWED };
        each_piece(version, |piece, text, language| visit(field_of(piece), Some(piece), text, language));
    }
    for version in hidden.into_iter().chain(message.earlier()) {
        let languages = Languages::around(&version.text);
        texts_of(version).for_each(|text| visit(HIDDEN, None, text, languages.of(text)));
    }
    for version in message.current().into_iter().chain(message.earlier()) {
        let free = free_text(version, message.row.facts().channel());
        if !free.is_empty() {
            visit(HIDDEN, None, &free, Languages::around(&version.text).of(&free));
        }
    }
    if message.is_unrecognised() {
        let originals = message.current().into_iter().chain(message.earlier()).filter_map(unread_original);
        originals.for_each(|text| visit(HIDDEN, None, text, Language::of(text).unwrap_or_default()));
    }
}
