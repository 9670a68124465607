use annals_archive::{
    Access,
    testing::{MINUTE, START, act, edited, import, items, record},
};
use annals_proto::{Channel, Item, Record};
use annals_search::{FoundBy, TextSearch};

use crate::{DAY, archive_of, fixture, found, hits, said, texts};

#[test]
fn a_question_finds_the_answer_that_shares_no_word_with_it_but_keywords_do_not() {
    // Out of order, and in two segments.
    let (archive, _fixture) = archive_of([
        record("2", "ops", "bo", 2, "Frankfurt, as before"),
        record("3", "sales", "cy", 1, "lunch is here"),
        record("4", "ops", "bo", DAY, "good morning"),
    ]);
    archive.save().unwrap();
    import(&archive, [record("1", "ops", "ada", 0, "which region hosts the backups?")]).unwrap();
    let answers = hits(&TextSearch::of(&archive).unwrap(), "where are backups hosted?", &Access::LIVE);
    assert_eq!(texts(&answers), ["which region hosts the backups?", "Frankfurt, as before"]);
    assert_eq!([answers[0].found_by, answers[1].found_by], [FoundBy::Words, FoundBy::Context]);
    assert_eq!(found(&archive, "backups region"), ["which region hosts the backups?"]);
}

#[test]
fn in_a_threaded_channel_a_neighbour_is_a_neighbour_in_the_thread() {
    let reply = |parent: &str, record: Record| Record { parent: parent.into(), ..record };
    let records = [
        record("0", "ops", "cy", -DAY, "who wants lunch?"),
        record("1", "ops", "ada", 0, "which region hosts the backups?"),
        reply("0", record("2", "ops", "di", 1, "noodles for me")),
        reply("1", record("3", "ops", "bo", 3 * DAY, "Frankfurt")),
    ];
    let fixture = fixture();
    let archive = fixture.open();
    let source = archive.write(|writer| writer.start_import(&act(), "slack")).unwrap();
    let in_slack = items(records).into_iter().map(|item| Item { channel: Channel::Slack.into(), ..item });
    archive.ingest(source, in_slack.collect()).unwrap();
    assert_eq!(found(&archive, "where are backups hosted?"), ["which region hosts the backups?", "Frankfurt"]);
    assert_eq!(found(&archive, "what is in Frankfurt?"), ["Frankfurt", "which region hosts the backups?"]);
}

#[test]
fn the_stretch_of_conversation_tells_equal_messages_apart() {
    let talk = |room, topic| {
        let texts = [topic, "hm", "yes", "right", "we pick blue"];
        (0..).zip(texts).map(move |(minute, text)| record(&format!("{room}{minute}"), room, "ada", minute, text))
    };
    let (archive, _fixture) = archive_of(talk("a", "now the logo").chain(talk("b", "now the carpet")));
    for (query, first) in [("logo pick", "a4"), ("carpet pick", "b4")] {
        let ranked = hits(&TextSearch::of(&archive).unwrap(), query, &Access::LIVE);
        assert_eq!(ranked.iter().find(|hit| hit.message.text() == "we pick blue").unwrap().message.origin_id, first);
    }
}

#[test]
fn a_named_author_a_date_and_a_time_word_raise_a_message_and_hide_no_other() {
    let (archive, _fixture) = archive_of([
        record("1", "ops", "Ada Park", 0, "I bought a red printer"),
        record("2", "ops", "Bo Lind", 40 * DAY, "I bought a tall printer"),
        record("3", "ops", "Will", 80 * DAY, "I bought a printer yesterday"),
        record("4", "ops", "Di", 120 * DAY, "I bought a new printer"),
    ]);
    for (query, first) in [
        ("what printer will we buy?", "new"),
        ("Which printer did Ada buy?", "red"),
        ("which printer did bo lind buy", "tall"),
        ("Which printer was bought, and what about Ada?", "new"),
        ("Which printer did Will buy?", "yesterday"),
        ("Which printer was bought on 10 February 2026?", "tall"),
        ("When was a printer bought?", "yesterday"),
    ] {
        let ranked = found(&archive, query);
        assert!(ranked.len() == 4 && ranked[0].contains(first), "{query}: {ranked:?}");
    }
}

#[test]
fn a_pasted_message_comes_before_its_longer_reply() {
    let asked = "how do I rotate the keys?";
    let answer = "Open the console, pick the second tab, and press the large green button twice, then wait a minute.";
    let (archive, _fixture) = archive_of([record("1", "ops", "ada", 0, asked), record("2", "ops", "bo", 1, answer)]);
    assert_eq!(found(&archive, asked), [asked, answer]);
}

#[test]
fn a_weight_lowers_a_score() {
    let (archive, _fixture) = archive_of(said(&["old plan", "new plan"]));
    let fading = TextSearch::of(&archive)
        .unwrap()
        .weighted(Box::new(|_, row| if row.sent_at() > Some(START) { 0.5 } else { 1.0 }));
    assert_eq!(found(&archive, "plan"), ["new plan", "old plan"]);
    assert_eq!(texts(&hits(&fading, "plan", &Access::LIVE)), ["old plan", "new plan"]);
}

#[test]
fn as_of_a_time_later_messages_and_wordings_do_not_exist() {
    let records = said(&["launch on tuesday", "launch party", "launch postponed"]);
    let (archive, _fixture) =
        archive_of([records.clone(), vec![edited(&records[0], 5 * DAY, "launch on friday")]].concat());
    let then = |day: i64, earlier_wordings, query| {
        let search = TextSearch::of(&archive).unwrap().as_of(START + day * DAY * MINUTE, earlier_wordings);
        hits(&search, query, &Access::LIVE)
    };
    assert_eq!(texts(&then(1, false, "launch tuesday friday")), ["launch party"]);
    assert_eq!(texts(&then(1, true, "launch -party")), ["launch on tuesday"]);
    assert_eq!(texts(&then(1, true, "from:ada -friday")), ["launch party", "launch on tuesday"]);
    assert!(then(1, true, "\"on tuesday\"")[0].is_superseded && then(1, true, "friday postponed").is_empty());
    assert!(!then(5, true, "friday")[0].is_superseded && then(5, true, "tuesday").is_empty());

    let (young, _young_fixture) = archive_of(records[..2].to_vec());
    let scores = |hits: Vec<annals_search::Hit>| hits.iter().map(|hit| hit.score).collect::<Vec<_>>();
    let query = "what about the launch party?";
    let (archive, _unedited) = archive_of(records);
    let search = TextSearch::of(&archive).unwrap().as_of(START + DAY * MINUTE, true);
    assert_eq!(
        scores(hits(&search, query, &Access::LIVE)),
        scores(hits(&TextSearch::of(&young).unwrap(), query, &Access::LIVE))
    );
}
