//! What is indexed of a message? One document, with no stored text.

use annals_archive::{
    Message,
    words::{texts_of, unread_original},
};
use annals_proto::{State, Version};
use tantivy::{
    TantivyDocument,
    schema::{FAST, Field, IndexRecordOption, Schema, TextFieldIndexing, TextOptions},
};

pub(crate) const TOKENIZER: &str = "terms";
pub(crate) const ID_NAME: &str = "id";

pub(crate) const ID: Field = Field::from_field_id(0);
/// A live message's subject, own words and attachments.
pub(crate) const OWN: Field = Field::from_field_id(1);
/// What it quotes or forwards, and its signature.
pub(crate) const BORROWED: Field = Field::from_field_id(2);
/// Earlier wordings, unread originals, and all of a tombstoned message.
/// Kept apart, so that it lends nothing to an ordinary search.
pub(crate) const HIDDEN: Field = Field::from_field_id(3);
pub(crate) const TEXT_FIELDS: [Field; 3] = [OWN, BORROWED, HIDDEN];

pub(crate) fn schema() -> Schema {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(TOKENIZER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions);
    let mut schema = Schema::builder();
    assert_eq!(schema.add_u64_field(ID_NAME, FAST), ID);
    for (name, field) in ["own", "borrowed", "hidden"].into_iter().zip(TEXT_FIELDS) {
        assert_eq!(schema.add_text_field(name, TextOptions::default().set_indexing_options(indexing.clone())), field);
    }
    schema.build()
}

pub(crate) fn document(message: &Message) -> TantivyDocument {
    let mut document = TantivyDocument::with_capacity(message.text().len() + 32);
    document.add_u64(ID, message.id.0);
    let (shown, hidden) =
        if message.row.state() == State::Live { (message.current(), None) } else { (None, message.current()) };
    shown.into_iter().for_each(|version| add_shown(&mut document, version));
    hidden.into_iter().chain(message.earlier()).flat_map(texts_of).for_each(|text| document.add_text(HIDDEN, text));
    if message.is_unrecognised() {
        let originals = message.current().into_iter().chain(message.earlier()).filter_map(unread_original);
        originals.for_each(|text| document.add_text(HIDDEN, text));
    }
    document
}

fn add_shown(document: &mut TantivyDocument, version: &Version) {
    let mut add = |field, text: &str| {
        if !text.is_empty() {
            document.add_text(field, text);
        }
    };
    add(OWN, &version.subject);
    let (text, mut done) = (&version.text, 0);
    // A span that began or ended inside a word would hide that word from the index.
    let is_between_words = |at: usize| {
        text.split_at_checked(at).is_some_and(|(before, after)| {
            before.is_empty()
                || after.is_empty()
                || before.ends_with(char::is_whitespace)
                || after.starts_with(char::is_whitespace)
        })
    };
    for (start, end) in version.spans.iter().map(|span| (span.start as usize, span.end as usize)) {
        if done <= start && start < end && is_between_words(start) && is_between_words(end) {
            add(OWN, &text[done..start]);
            add(BORROWED, &text[start..end]);
            done = end;
        }
    }
    add(OWN, &text[done..]);
    for file in &version.attachments {
        add(OWN, &file.name);
        add(OWN, &file.text);
    }
}
