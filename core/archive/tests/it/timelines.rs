//! The store's lists by conversation, author and parent say what the rows say.

use std::ops::ControlFlow::Continue;

use annals_archive::{
    Reader,
    testing::{Fixture, MINUTE, START, act, import, record},
};
use annals_proto::{Cause, MessageId, MessageRow, Record};

use crate::assert_sound;

/// Four years.
const MINUTES: i64 = 2_000_000;

fn rows(reader: &Reader) -> Vec<(MessageId, MessageRow)> {
    let mut rows = Vec::new();
    let note = |id, row: MessageRow| {
        rows.extend((!row.purged).then_some((id, row)));
        Ok(Continue(()))
    };
    reader.each_row(note).unwrap();
    rows
}

fn check(reader: &Reader, random: &mut fastrand::Rng) {
    let rows = rows(reader);
    for _ in 0..60 {
        let like = &rows[random.usize(..rows.len())].1;
        let at = like.facts().sent_at.unwrap_or(START);
        let reach = [0, 1, 1000 * MINUTE, MINUTES / 4 * MINUTE][random.usize(..4)];
        let (since, until) = (random.bool().then_some(at - reach), random.bool().then_some(at + reach + 1));
        let listed = |fits: &dyn Fn(&MessageRow) -> bool| {
            let fitting = rows.iter().filter(|(_, row)| fits(row)).map(|(id, row)| (row.facts().sent_at, *id));
            let mut found = Vec::from_iter(fitting.filter(|(at, _)| *at >= since && (until.is_none() || *at < until)));
            found.sort_unstable();
            found
        };
        let (conversation, author) = (like.conversations().next().unwrap(), like.author().unwrap());
        let expected = listed(&|row| row.conversations().any(|id| id == conversation));
        assert_eq!(reader.in_conversation(conversation, since, until).unwrap(), expected);
        assert_eq!(reader.by_author(author, since, until).unwrap(), listed(&|row| row.author() == Some(author)));
        let parent = &like.facts().parent;
        let siblings = rows.iter().filter(|(_, row)| !parent.is_empty() && row.facts().parent == *parent);
        assert_eq!(reader.naming(parent).unwrap(), Vec::from_iter(siblings.map(|(id, _)| *id)));
    }
}

#[test]
fn they_agree_in_any_order_of_time_and_for_readers_of_any_age() {
    let (mut fixture, mut random) = (Fixture::new(vec![]), fastrand::Rng::with_seed(1));
    fixture.options.file_sizes = Default::default();
    let (archive, mut readers) = (fixture.open(), Vec::new());
    for (round, count) in [4000, 300, 1, 300].into_iter().enumerate() {
        let records = (0..count).map(|number| {
            let (conversation, author) = (format!("room {}", random.u8(..30)), format!("person {}", random.u8(..)));
            let said =
                record(&format!("{round} {number}"), &conversation, &author, random.i64(-MINUTES..MINUTES), "hi");
            let parent = if random.bool() { format!("0 {}", random.u16(..500)) } else { String::new() };
            Record { sent_at: said.sent_at.filter(|_| random.u8(..) > 10), parent, ..said }
        });
        import(&archive, records).unwrap();
        // One has looked already, and one looks only after later writes.
        readers.extend([archive.reader().unwrap(), archive.reader().unwrap()]);
        check(&readers[readers.len() - 1], &mut random);
        let doomed =
            Vec::from_iter(rows(&readers[readers.len() - 1]).iter().map(|(id, _)| *id).filter(|_| random.u8(..) < 9));
        archive.purge(&act(), &doomed, Cause::Manual).unwrap();
    }
    readers.push(archive.reader().unwrap());
    readers.iter().for_each(|reader| check(reader, &mut random));
    drop(readers);
    assert_sound(&archive);
}
