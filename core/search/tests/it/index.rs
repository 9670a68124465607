use std::path::PathBuf;

use annals_archive::{
    Access, Archive,
    testing::{Fixture, act, edited, id_of, import, open_view_files, opened_views, record},
};
use annals_proto::{Cause, MessageKind, Original, Record, Span};
use annals_search::{SealedDirectory, TextSearch};
use annals_select::{Condition, Period, Predicate, Reach};

use crate::{fixture, said};

fn ranked(archive: &Archive, query: &str, filter: &Predicate, access: &Access) -> Vec<(String, f32)> {
    let search = TextSearch::of(archive).unwrap();
    let hits = search.search(query, &search.reader.matcher(filter, Reach::Current).unwrap(), access, 3).unwrap();
    hits.into_iter().map(|hit| (hit.message.text().to_owned(), hit.score)).collect()
}

fn found(archive: &Archive, query: &str) -> Vec<String> {
    ranked(archive, query, &Predicate::EVERYTHING, &Access::LIVE).into_iter().map(|(text, _)| text).collect()
}

fn index_folder(fixture: &Fixture) -> PathBuf {
    let home = fixture.options.views_folder.join("index");
    home.join(std::fs::read_to_string(home.join("CURRENT")).unwrap())
}

/// Decodes the term dictionaries, which also serve deleted documents.
fn holds_term(fixture: &Fixture, term: &str) -> bool {
    let folder = opened_views(&fixture.options).unwrap().into_iter().find(|folder| folder.view == "index").unwrap();
    let index = tantivy::Index::open(SealedDirectory::new(folder.files)).unwrap();
    let searcher = index.reader().unwrap().searcher();
    searcher.segment_readers().iter().any(|segment| {
        index
            .schema()
            .fields()
            .any(|(field, _)| segment.inverted_index(field).unwrap().terms().get(term).unwrap().is_some())
    })
}

#[test]
fn any_text_is_a_query_and_the_closest_message_comes_first() {
    let fixture = fixture();
    let archive = fixture.open();
    import(
        &archive,
        said(&[
            "deploying the café app",
            "the deploy",
            "who are you",
            "ops 7 and 12",
            "see OPS-12",
            "明日の会議",
            "議会は日曜",
        ]),
    )
    .unwrap();
    assert_eq!(found(&archive, "When was the CAFE deployed?"), ["deploying the café app", "the deploy"]);
    assert_eq!(found(&archive, "who are you"), ["who are you"]);
    assert_eq!(found(&archive, "ops-12")[0], "see OPS-12");
    assert_eq!(found(&archive, "会議")[0], "明日の会議");
    for query in ["", "\"(*:^~", "\u{0}", &"x ".repeat(50_000)] {
        assert!(found(&archive, query).is_empty());
    }
}

#[test]
fn a_filter_applies_before_the_limit_and_own_words_outrank_quoted_ones() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut records =
        said(&["> budget\nyes", "budget", "budget", "budget", "a long remark about the budget and much else"]);
    records[0].versions[0].spans.push(Span { start: 0, end: 9, kind: 0 });
    let since = records[4].sent_at;
    import(&archive, records).unwrap();
    assert_eq!(found(&archive, "budget"), ["budget"; 3]);
    assert_eq!(
        ranked(&archive, "budget", &Condition::Sent(Period { since, until: None }).into(), &Access::LIVE).len(),
        1
    );
    assert_eq!(found(&archive, "yes budget")[0], "> budget\nyes");
}

#[test]
fn what_is_forgotten_or_edited_away_is_not_found_and_lends_no_score() {
    let (fixture, without) = (fixture(), fixture());
    let (archive, never_had_it) = (fixture.open(), without.open());
    let records = said(&["zebra crossing", "plain words", "zebra zebra stripes"]);
    import(&never_had_it, records[..2].to_vec()).unwrap();
    import(&archive, records.clone()).unwrap();
    let scores = |archive| ranked(archive, "zebra", &Predicate::EVERYTHING, &Access::LIVE);
    let (before, ids) = (scores(&archive), [id_of(&archive, "2")]);

    archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap();
    assert_eq!(scores(&archive), scores(&never_had_it));
    assert_eq!(ranked(&archive, "stripes", &Predicate::EVERYTHING, &Access::EVERYTHING).len(), 1);
    archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap();
    assert_eq!(scores(&archive), before);
    import(&archive, [edited(&records[2], 9, "horse")]).unwrap();
    assert!(found(&archive, "stripes").is_empty());
}

#[test]
fn a_purge_takes_terms_out_of_every_segment_even_with_a_search_open() {
    let fixture = fixture();
    let archive = fixture.open();
    let records = said(&["xylo one", "kept one", "kept two"]);
    for batch in [records.clone(), vec![edited(&records[0], 5, "quux two"), record("9", "ops", "bo", 9, "kept too")]] {
        import(&archive, batch).unwrap();
        archive.save().unwrap();
    }
    let open_search = TextSearch::of(&archive).unwrap();
    let old_files: Vec<_> =
        std::fs::read_dir(index_folder(&fixture)).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(holds_term(&fixture, "xylo") && holds_term(&fixture, "quux"));

    archive.purge(&act(), &[id_of(&archive, "0")], Cause::Manual).unwrap();
    assert!(!holds_term(&fixture, "xylo") && !holds_term(&fixture, "quux") && holds_term(&fixture, "kept"));
    assert!(!old_files.iter().any(|path| path.extension().is_some_and(|kind| kind == "sealed") && path.exists()));
    let everything = open_search.reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
    assert!(open_search.search("quux", &everything, &Access::LIVE, 5).unwrap().is_empty());
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
}

#[test]
fn candidates_include_old_versions_and_tombstones() {
    let fixture = fixture();
    let archive = fixture.open();
    let records = said(&["running merger", "merger running", "merger runs"]);
    import(&archive, [records.clone(), vec![edited(&records[0], 9, "nothing")]].concat()).unwrap();
    let ids = [id_of(&archive, "0"), id_of(&archive, "1")];
    archive.write(|writer| writer.forget(&act(), &ids[1..], Cause::Manual)).unwrap();
    let search = TextSearch::of(&archive).unwrap();
    let matcher = search.reader.matcher(&Predicate::words("Running merger"), Reach::Ever).unwrap();
    let proposed = search.candidates(&matcher).unwrap().unwrap();
    assert_eq!(proposed, ids);
    assert_eq!(search.reader.select(&matcher, &Access::EVERYTHING, Some(proposed)).unwrap(), ids);
}

#[test]
fn a_record_that_could_not_be_read_is_reached_by_the_words_of_its_original_but_not_shown() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut unread = Record { kind: MessageKind::Unknown.into(), ..record("1", "ops", "ada", 1, "") };
    unread.versions[0].original = Some(Original { bytes: br#"{"novel":"hunter2"}"#.into(), ..Original::default() });
    import(&archive, [unread]).unwrap();
    let search = TextSearch::of(&archive).unwrap();
    let selected = |reach| {
        let matcher = search.reader.matcher(&Predicate::words("hunter2"), reach).unwrap();
        search.reader.select(&matcher, &Access::EVERYTHING, search.candidates(&matcher).unwrap()).unwrap().len()
    };
    assert_eq!((selected(Reach::Ever), selected(Reach::Current), found(&archive, "hunter2").len()), (1, 0, 0));
}

#[test]
fn many_small_commits_merge_and_still_equal_a_replay_until_a_term_is_added() {
    let fixture = fixture();
    let archive = fixture.open();
    for number in 0..10 {
        import(&archive, [record(&number.to_string(), "ops", "ada", number, "again")]).unwrap();
        archive.save().unwrap();
    }
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
    drop(archive);

    let files = open_view_files(&fixture.options, fixture.options.views_disk.clone(), &index_folder(&fixture)).unwrap();
    let index = tantivy::Index::open(SealedDirectory::new(files.clone())).unwrap();
    assert!(index.searchable_segment_ids().unwrap().len() < 8);
    let (payload, mut writer) =
        (index.load_metas().unwrap().payload.unwrap(), index.writer_with_num_threads(1, 20 << 20).unwrap());
    writer.add_document(tantivy::doc!(index.schema().get_field("own").unwrap() => "planted")).unwrap();
    let mut commit = writer.prepare_commit().unwrap();
    commit.set_payload(&payload);
    commit.commit().unwrap();
    drop(writer);
    files.commit().unwrap();

    let archive = fixture.open();
    assert!(!archive.replay(false, &|_, _| {}).unwrap().equal);
    archive.replay(true, &|_, _| {}).unwrap();
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal && !holds_term(&fixture, "planted"));
}

#[test]
fn a_long_import_with_edits_in_its_own_batch_equals_a_replay_and_a_rebuild() {
    let fixture = fixture();
    let archive = fixture.open();
    let text = |number: i64| format!("getUserName{} extraordinarilyLongIdentifier naïve n{number}", number % 7);
    let records =
        Vec::from_iter((0..2100).map(|number| record(&number.to_string(), "ops", "ada", number, &text(number))));
    import(&archive, records.clone()).unwrap();
    for (time, text) in [(5000, "interim"), (5001, "final wording")] {
        import(&archive, [edited(&records[5], time, text)]).unwrap();
    }
    let check = |archive: &Archive| {
        assert_eq!(found(archive, "\"final wording\""), ["final wording"]);
        assert!(found(archive, "interim").is_empty() && found(archive, "n5").is_empty());
        assert_eq!(found(archive, "\"naive n2099\" identifier"), [text(2099)]);
        assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
    };
    check(&archive);
    drop(archive);
    std::fs::remove_dir_all(&fixture.options.views_folder).unwrap();
    check(&fixture.open());
}
