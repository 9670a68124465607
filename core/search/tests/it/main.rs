mod hiding;
mod index;
mod ranking;
mod selecting;
mod syntax;
mod vectors;

use std::sync::Arc;

use annals_archive::{
    Access, Archive,
    testing::{Fixture, import, record},
};
use annals_proto::Record;
use annals_search::{Hit, TextIndexKind, TextSearch};
use annals_select::{Predicate, Reach};

/// More minutes than keep two messages in one stretch of conversation.
const DAY: i64 = 24 * 60;

fn fixture() -> Fixture {
    Fixture::new(vec![Arc::new(TextIndexKind)])
}

/// By one person in one conversation, a day apart, so that none is another's context.
fn said(texts: &[&str]) -> Vec<Record> {
    (0..).zip(texts).map(|(day, text)| record(&day.to_string(), "ops", "ada", day * DAY, text)).collect()
}

fn archive_of(records: impl IntoIterator<Item = Record>) -> (Archive, Fixture) {
    let fixture = fixture();
    let archive = fixture.open();
    import(&archive, records).unwrap();
    (archive, fixture)
}

fn hits(search: &TextSearch, query: &str, access: &Access) -> Vec<Hit> {
    let everything = search.reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
    search.search(query, &everything, access, 10).unwrap()
}

fn texts(hits: &[Hit]) -> Vec<String> {
    hits.iter().map(|hit| hit.message.text().to_owned()).collect()
}

fn found(archive: &Archive, query: &str) -> Vec<String> {
    texts(&hits(&TextSearch::of(archive).unwrap(), query, &Access::LIVE))
}
