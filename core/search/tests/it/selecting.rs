//! The index against the matcher, on random archives and queries.

use std::collections::BTreeSet;

use annals_archive::{
    Access, Archive,
    testing::{MINUTE, START, act, all, edited, import, record},
};
use annals_proto::{Attachment, Cause, MessageId, Person, Record, Span};
use annals_search::{FoundBy, TextSearch};
use annals_select::{Predicate, Reach};

use crate::{DAY, archive_of, fixture, said};

/// Stems that are words and stems that are not, identifiers, words that differ only past 64 bytes, and other scripts.
const WORDS: [&str; 22] = [
    "plan",
    "plans",
    "planning",
    "planName",
    "name",
    "company",
    "companies",
    "compani",
    "hoping",
    "hope",
    "dying",
    "die",
    "went",
    "go",
    "Café",
    "x",
    "الكتاب",
    "كتاب",
    "会議",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaab",
    "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaac",
];
const PEOPLE: [&str; 3] = ["ada", "bo", "cy"];
const ROOMS: [&str; 3] = ["ops", "sales", "board"];

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }

    fn text(&mut self, most: usize) -> String {
        Vec::from_iter((0..=self.below(most)).map(|_| self.pick(&WORDS))).join(" ")
    }

    fn record(&mut self, number: usize) -> Record {
        let (before, quoted, after) = (self.text(4), self.text(3), self.text(3));
        let (room, author, minute) = (self.pick(&ROOMS), self.pick(&PEOPLE), self.below(4) as i64 * DAY);
        let mut record = record(&number.to_string(), room, author, minute, &format!("{before} {quoted} {after}"));
        let version = &mut record.versions[0];
        if self.below(2) == 0 {
            let start = before.len() as u32 + 1;
            version.spans.push(Span { start, end: start + quoted.len() as u32, ..Span::default() });
        }
        if self.below(3) == 0 {
            version.subject = self.text(3);
        }
        if self.below(4) == 0 {
            let text = if self.below(2) == 0 { self.text(4) } else { String::new() };
            version.attachments.push(Attachment { name: self.text(2), text, ..Attachment::default() });
        }
        if self.below(4) == 0 {
            let name = self.pick(&PEOPLE);
            record.recipients.push(Person { key: name.into(), name: name.into(), ..Person::default() });
        }
        record.sent_at = record.sent_at.filter(|_| self.below(10) > 0);
        record
    }

    fn word(&mut self) -> String {
        let word = self.pick(&WORDS);
        match self.below(4) {
            0 => format!("{}*", String::from_iter(word.chars().take(1 + self.below(word.chars().count())))),
            1 => format!("{word}~"),
            _ => word.into(),
        }
    }

    fn phrase(&mut self) -> String {
        if self.below(3) == 0 { format!("\"{} {}\"", self.word(), self.word()) } else { self.word() }
    }

    fn pattern(&mut self) -> String {
        let operator = format!("{}/{}", self.pick(&["W", "PRE"]), self.pick(&["1", "2", "4", "1000"]));
        match self.below(4) {
            0 => format!("({} {operator} {})", self.phrase(), self.phrase()),
            1 => format!("(({} OR {}) {operator} {})", self.phrase(), self.phrase(), self.phrase()),
            _ => self.phrase(),
        }
    }

    fn query(&mut self, depth: usize) -> String {
        match self.below(if depth == 0 { 8 } else { 16 }) {
            0..=3 => self.pattern(),
            4 => format!("{}:({})", self.pick(&["subject", "filename"]), self.pattern()),
            5 => format!("{}:{}", self.pick(&["from", "to", "involving"]), self.pick(&PEOPLE)),
            6 => format!("in:{}", self.pick(&ROOMS)),
            7 => {
                self.pick(&["has:file", "is:unsearchable", "before:2026-01-03", "on:2026-01-02", "source:test"]).into()
            }
            8..=10 => format!("({} AND {})", self.query(depth - 1), self.query(depth - 1)),
            11..=13 => format!("({} OR {})", self.query(depth - 1), self.query(depth - 1)),
            _ => format!("(NOT {})", self.query(depth - 1)),
        }
    }
}

/// In several segments, with edits and tombstones.
fn fill(archive: &Archive, random: &mut Random) {
    let records = Vec::from_iter((0..90).map(|number| random.record(number)));
    let edits = Vec::from_iter(records.iter().step_by(5).map(|it| edited(it, 9 * DAY, &random.text(6))));
    for batch in records.chunks(70).chain([&edits[..]]) {
        import(archive, batch.to_vec()).unwrap();
        archive.save().unwrap();
    }
    let doomed = Vec::from_iter(all(archive, &Access::LIVE).iter().step_by(7).map(|message| message.id));
    archive.write(|writer| writer.forget(&act(), &doomed, Cause::Manual)).unwrap();
}

#[test]
fn the_index_proposes_counts_and_finds_what_the_matcher_accepts() {
    let mut telling = 0;
    for seed in 0..2 {
        let (fixture, mut random) = (fixture(), Random(seed));
        let archive = fixture.open();
        fill(&archive, &mut random);
        let search = TextSearch::of(&archive).unwrap();
        let reader = &search.reader;
        let rooms = reader.conversations().unwrap().into_iter().filter(|room| room.name != "board");
        let scoped = Access::to(rooms.map(|room| room.id));
        let messages = all(&archive, &Access::EVERYTHING);
        for _ in 0..120 {
            let query = random.query(2);
            let predicate = Predicate::parse(&query, 0).unwrap();
            let scan = |reach, access: &Access| {
                let matcher = reader.matcher_for(&predicate, reach, access).unwrap();
                let admitted = messages.iter().filter(|message| access.admits(&message.row));
                let accepted = admitted.filter(|message| reader.matches(&matcher, access, message).unwrap());
                (BTreeSet::from_iter(accepted.map(|message| message.id)), matcher)
            };
            for reach in [Reach::Current, Reach::Ever, Reach::Certain, Reach::Guard] {
                let (expected, matcher) = scan(reach, &Access::EVERYTHING);
                let proposed = search.candidates(&matcher).unwrap().map(BTreeSet::from_iter);
                assert!(
                    proposed.is_none_or(|proposed| proposed.is_superset(&expected)),
                    "seed {seed}, {reach:?}: {query}"
                );
                let counted = search.hit_report(&matcher, &[], &Access::EVERYTHING).unwrap().messages;
                assert_eq!(counted, expected.len() as u64, "seed {seed}, {reach:?}: {query}");
            }
            let access = if random.below(2) == 0 && !query.contains("board") { &scoped } else { &Access::LIVE };
            let (expected, matcher) = scan(Reach::Current, access);
            assert_eq!(search.hit_report(&matcher, &[], access).unwrap().messages, expected.len() as u64, "{query}");
            let everything = reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
            let page = search.page(&format!("{query} AND is:anything"), &everything, access, 0..100).unwrap();
            assert_eq!(BTreeSet::from_iter(page.hits.iter().map(|hit| hit.message.id)), expected, "{query}");
            assert_eq!(page.total, expected.len() as u64, "{query}");
            telling += usize::from((1..60).contains(&expected.len()));
        }
    }
    assert!(telling > 90, "{telling}");
}

fn proposed(archive: &Archive, query: &str, reach: Reach) -> Vec<String> {
    let search = TextSearch::of(archive).unwrap();
    let matcher = search.reader.matcher(&Predicate::parse(query, 0).unwrap(), reach).unwrap();
    let messages = search.reader.messages(&search.candidates(&matcher).unwrap().unwrap(), &Access::EVERYTHING).unwrap();
    messages.into_iter().map(|message| message.origin_id).collect()
}

#[test]
fn of_live_messages_the_index_proposes_no_more_than_match() {
    let mut records = said(&["we plan > to ship", "planning to ship", "the planName", "ship what we plan"]);
    records[0].versions[0].spans.push(Span { start: 8, end: 17, ..Span::default() });
    records[1].versions[0].subject = "we plan".into();
    let (archive, _fixture) = archive_of(records);
    for (query, expected) in [
        ("plan", "013"),
        ("planning", "1"),
        ("name", ""),
        ("name~", "2"),
        ("plann*", "12"),
        ("\"plan to\"", "0"),
        ("plan W/100 ship", "03"),
        ("plan PRE/100 ship", "0"),
        ("subject:plan", "1"),
        ("ship NOT planning", "03"),
    ] {
        assert_eq!(proposed(&archive, query, Reach::Current).concat(), expected, "{query}");
    }
}

#[test]
fn a_wildcard_stands_for_any_number_of_words() {
    let records = (0..1200).map(|number| record(&number.to_string(), "ops", "ada", number, &format!("see w{number}")));
    let (archive, _fixture) = archive_of(records.chain([record("other", "ops", "ada", 0, "see")]));
    for query in ["w*", "\"see w*\"", "see W/1 w*"] {
        assert_eq!(proposed(&archive, query, Reach::Current).len(), 1200, "{query}");
    }
}

#[test]
fn pages_have_every_result_once_in_the_order_of_one_long_page() {
    let mut random = Random(7);
    let talk = (0..300).map(|number| record(&number.to_string(), "ops", "ada", number * 30, &random.text(5)));
    let (archive, _fixture) = archive_of(talk);
    let search = TextSearch::of(&archive).unwrap();
    let everything = search.reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
    for query in ["plan company", "what did we plan on 2 January 2026?", "plan* OR NOT hope", "from:ada"] {
        let page = |ranks| search.page(query, &everything, &Access::LIVE, ranks).unwrap();
        let ids = |ranks| Vec::<MessageId>::from_iter(page(ranks).hits.iter().map(|hit| hit.message.id));
        let (whole, total) = (page(0..1000), page(0..0).total);
        assert!(total > 100 && whole.hits.is_sorted_by(|one, next| one.score >= next.score), "{query}");
        let duplicates = whole.hits.iter().flat_map(|hit| &hit.duplicates).flat_map(|it| it.ids.clone());
        let named = Vec::from_iter(ids(0..1000).into_iter().chain(duplicates));
        assert_eq!([named.len(), BTreeSet::from_iter(&named).len()], [total as usize; 2], "{query}");
        let paged = (0..total as usize + 23).step_by(23).flat_map(|offset| ids(offset..offset + 23));
        assert_eq!(Vec::from_iter(paged), ids(0..1000), "{query}");
    }
}

#[test]
fn an_exact_search_ranks_marks_and_goes_by_the_wording_of_its_time() {
    let records =
        said(&["a long remark that mentions manipulation once", "manipulated, manipulating", "nothing", "no"]);
    let (archive, _fixture) =
        archive_of([records.clone(), vec![edited(&records[2], 9 * DAY, "manipulative")]].concat());
    let page = |search: TextSearch, query| {
        let everything = search.reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
        search.page(query, &everything, &Access::LIVE, 0..10).unwrap().hits
    };
    let hits = page(TextSearch::of(&archive).unwrap(), "manipulat* OR on:2026-01-04");
    let order = Vec::from_iter(hits.iter().map(|hit| &hit.message.origin_id[..]));
    assert_eq!((order.concat().as_str(), hits[3].found_by), ("1203", FoundBy::Filters));
    assert!(hits[2].snippet.iter().any(|part| part.matched && part.text == "manipulation"));

    let then = || TextSearch::of(&archive).unwrap().as_of(START + 5 * DAY * MINUTE, true);
    assert_eq!(crate::texts(&page(then(), "noth* NOT manipulat*")), ["nothing"]);
    assert_eq!(page(then(), "manipulat*").len(), 2);
}
