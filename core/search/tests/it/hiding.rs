//! Whatever a reader may not see, the results and their scores are those of an archive that never held it.

use annals_archive::{
    Access, Archive,
    testing::{act, all, import, record},
};
use annals_proto::{Cause, Record};
use annals_search::{Backlog, TextSearch};

use crate::{
    hits,
    vectors::{Letters, by_meaning, fixture},
};

const WORDS: [&str; 12] =
    ["budget", "cuts", "plan", "hiring", "merger", "lunch", "when?", "today", "zed", "the", "office", "deal"];

fn history(seed: u64) -> Vec<Record> {
    let mut state = seed;
    let mut below = move |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % bound
    };
    let mut one = |number: usize| {
        let room = ["ops", "sales", "board"][below(3)];
        let author = if room == "board" { "Zed" } else { ["Ada", "Bo"][below(2)] };
        let text: Vec<_> = (0..2 + below(6)).map(|_| WORDS[below(WORDS.len())]).collect();
        let parent = if below(4) == 0 { below(number + 1).to_string() } else { String::new() };
        Record { parent, ..record(&number.to_string(), room, author, below(3000) as i64, &text.join(" ")) }
    };
    (0..200).map(&mut one).collect()
}

fn answers(archive: &Archive, access: &Access) -> Vec<(String, f32)> {
    let queries = [
        "budget",
        "merger deal -lunch",
        "\"hiring plan\"",
        "When did Zed plan the cuts?",
        "What did Ada say about the office on 2 January 2026?",
        "from:zed budget",
        "in:board deal",
        "from:bo",
    ];
    let searches = [TextSearch::of(archive).unwrap(), by_meaning(archive)];
    let all = searches.iter().flat_map(|search| queries.iter().flat_map(|query| hits(search, query, access)));
    all.map(|hit| (hit.message.origin_id, hit.score)).collect()
}

fn fill(archive: &Archive, records: &[Record], per_segment: usize) {
    for records in records.chunks(per_segment) {
        import(archive, records.to_vec()).unwrap();
        archive.save().unwrap();
    }
    let mut backlog = Backlog::of(archive).unwrap();
    while backlog.remaining() > 0 {
        backlog.embed_batch(archive, &Letters::default()).unwrap();
    }
}

#[test]
fn nothing_forgotten_or_out_of_scope_changes_a_result_or_a_score() {
    for seed in 0..3 {
        let (records, fixtures) = (history(seed), [fixture(), fixture()]);
        let [whole, never_had_it] = fixtures.each_ref().map(|fixture| fixture.open());
        let is_forgotten = |origin_id: &str| origin_id.ends_with('7');
        let is_readable = |record: &&Record| {
            !is_forgotten(&record.origin_id) && record.conversation.as_ref().unwrap().name != "board"
        };
        fill(&whole, &records, 70);
        fill(&never_had_it, &records.iter().filter(is_readable).cloned().collect::<Vec<_>>(), 1000);
        let rooms = whole.reader().unwrap().conversations().unwrap().into_iter().filter(|room| room.name != "board");
        let scoped = Access::to(rooms.map(|room| room.id));
        let expected = answers(&never_had_it, &Access::LIVE);
        assert!(expected.len() > 100 && answers(&whole, &scoped) != expected);

        let doomed = all(&whole, &Access::LIVE).into_iter().filter(|message| is_forgotten(&message.origin_id));
        let ids: Vec<_> = doomed.map(|message| message.id).collect();
        whole.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap();
        assert_eq!(answers(&whole, &scoped), expected, "seed {seed}");
        assert_ne!(answers(&whole, &Access::LIVE), expected);
    }
}
