use std::sync::Arc;

use annals_archive::testing::{Fixture, id_of, import, live_texts, record};
use annals_proto::{MessageKind, Original, Record};
use annals_retention::copies;
use annals_search::TextIndexKind;

use crate::erasing::{assert_sound, erase, fixture};

const HERS: &str = "The turbine bearings overheat whenever coolant pressure drops below four bar.";
const STOCK: &str = "Please do not hesitate to contact me if you have any further questions.";
const ADDRESS: &str = "https://manuals.example.com/pumps/series-9/cooling/chapter-4/index.html";
const NOTICE: &str =
    "This transmission contains confidential material intended solely for its named addressee and nobody else.";

fn answer(key: &str, author: &str, minute: i64, text: &str) -> Record {
    Record { parent: "hers".into(), ..record(key, "ops", author, minute, text) }
}

/// What is left of the others' messages once Ada, who wrote `hers` at minute 10, is erased.
fn left_of(hers: &str, others: impl IntoIterator<Item = Record>) -> Vec<String> {
    let fixture = fixture();
    let archive = fixture.open();
    import(&archive, [record("hers", "ops", "Ada", 10, hers)].into_iter().chain(others)).unwrap();
    erase(&archive, "Ada", true).unwrap();
    assert_sound(&archive);
    live_texts(&archive)
}

#[test]
fn quotes_and_forwards_go_however_they_are_wrapped_and_the_rest_stays() {
    let others = [
        answer(
            "1",
            "Bo",
            11,
            "> The turbine bearings overheat whenever\n> coolant pressure drops below four bar.\nThen fit a pump.",
        ),
        record(
            "2",
            "ops",
            "Cy",
            12,
            "Bo> > the turbine bearings\nBo> > overheat whenever coolant\nBo> Then fit a pump.\nAgreed.",
        ),
        record("3", "board", "Di", 13, &format!("Seen elsewhere: {HERS} Worrying, no?")),
        answer("4", "Ed", 14, "You say \"coolant pressure drops below four bar\", but when?"),
    ];
    let left = [
        "> [redacted]\nThen fit a pump.",
        "Bo> > [redacted]\nBo> Then fit a pump.\nAgreed.",
        "Seen elsewhere: [redacted]. Worrying, no?",
        "You say \"[redacted]\", but when?",
    ];
    assert_eq!(left_of(HERS, others), left);
}

#[test]
fn what_others_wrote_first_or_by_themselves_stays() {
    let hers = format!("{HERS}\n{STOCK}\n{NOTICE}\n{ADDRESS}");
    let others = [
        record("1", "ops", "Bo", 1, NOTICE),
        record("2", "ops", "Cy", 11, &format!("> {NOTICE}\nMust you?")),
        record("3", "sales", "Di", 12, &format!("The offer is attached. {STOCK}")),
        answer("4", "Ed", 13, &format!("I will look. {STOCK}")),
        record("5", "plant", "Flo", 14, "The turbine bearings overheat in summer too."),
        record("6", "plant", "Gus", 15, &format!("Found this: {ADDRESS}")),
    ];
    let texts: Vec<_> = others.iter().map(|record| record.versions[0].text.clone()).collect();
    assert_eq!(left_of(&hers, others), texts);
}

#[test]
fn a_third_person_s_words_stay_in_a_nested_quote_and_her_short_remark_goes() {
    let question = "Shall we move the quarterly inspection to the first week of November?";
    let nested = answer("2", "Cy", 11, &format!("> > {question}\n> Absolutely never.\nWhy not?"));
    let left = left_of(&format!("> {question}\nAbsolutely never."), [record("1", "ops", "Bo", 1, question), nested]);
    assert_eq!(left, [question.into(), format!("> > {question}\n> [redacted]\nWhy not?")]);
    assert_eq!(
        left_of("Room 412", [answer("1", "Bo", 11, "> Room 412\nComing."), record("2", "ops", "Cy", 12, "Room 412")]),
        ["> [redacted]\nComing.", "Room 412"]
    );
}

#[test]
fn other_scripts_are_found_too() {
    let hers = "冷却水の圧力が下がるとタービンの軸受が過熱します。";
    let left = left_of(
        hers,
        [record("1", "ops", "Bo", 11, "> 冷却水の圧力が下がると\n> タービンの軸受が過熱します。\n確認します。")],
    );
    assert_eq!(left, ["> [redacted]\n確認します。"]);
}

#[test]
fn the_index_proposes_the_copies_that_reading_everything_finds() {
    let found = |fixture: Fixture| {
        let archive = fixture.open();
        let filler = (0..1200).map(|key| record(&key.to_string(), "ops", "Cy", 1, "lunch"));
        let quoted = [record("hers", "ops", "Ada", 10, HERS), record("copy", "board", "Bo", 11, &format!("> {HERS}"))];
        import(&archive, filler.chain(quoted)).unwrap();
        let traces = copies::find(&archive, &[id_of(&archive, "hers")], &[]).unwrap().traces;
        assert_eq!(traces.copies, [id_of(&archive, "copy")]);
    };
    found(Fixture::new(vec![Arc::new(TextIndexKind)]));
    found(Fixture::new(vec![]));
}

#[test]
fn a_preview_in_several_passes_finds_the_copies_of_every_part() {
    let fixture = fixture();
    let archive = fixture.open();
    let sources = [record("hers", "ops", "Ada", 10, HERS), record("his", "ops", "Bo", 10, NOTICE)];
    let quotes = [answer("1", "Cy", 11, &format!("> {HERS}")), answer("2", "Cy", 12, &format!("> {NOTICE}"))];
    import(&archive, sources.into_iter().chain(quotes)).unwrap();
    let [sources, quotes] = [["hers", "his"], ["1", "2"]].map(|keys| keys.map(|key| id_of(&archive, key)));
    assert_eq!(copies::find_in_parts(&archive, &sources, &[], 1).unwrap().traces.copies, quotes);
}

#[test]
fn a_payload_that_could_not_be_read_is_listed_if_it_holds_their_account_id() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut hers = record("hers", "ops", "U0042", 10, HERS);
    hers.author.as_mut().unwrap().name = "Ada".into();
    let unread = |key: &str| {
        let mut record = Record { author: None, kind: MessageKind::Unknown.into(), ..record(key, "x", "", 11, "") };
        record.versions[0].original =
            Some(Original { bytes: format!(r#"{{"by":"{key}"}}"#).into(), ..Original::default() });
        record
    };
    import(&archive, [hers, unread("U0042"), unread("U00421")]).unwrap();
    assert_eq!(erase(&archive, "U0042", false).unwrap().erasure.traces.mentions, [id_of(&archive, "U0042")]);
}
