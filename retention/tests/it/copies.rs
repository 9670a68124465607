use std::sync::Arc;

use annals_archive::testing::{Fixture, id_of, import, live_texts, record};
use annals_proto::Record;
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
        let traces = copies::preview(&archive, &[id_of(&archive, "hers")], &[]).unwrap().unwrap();
        assert_eq!(traces.copies, [id_of(&archive, "copy")]);
    };
    found(Fixture::new(vec![Arc::new(TextIndexKind)]));
    found(Fixture::new(vec![]));
}
