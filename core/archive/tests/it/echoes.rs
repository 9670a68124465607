//! A bot's answer never comes back as evidence, and nobody else can use that to keep their own words out.

use annals_archive::testing::{Fixture, import, live_texts, record};

#[test]
fn only_our_own_words_are_taken_out() {
    let (fixture, elsewhere) = (Fixture::new(vec![]), Fixture::new(vec![]));
    let archive = fixture.open();
    let answer = archive.marked_as_ours("The safe is upstairs.");
    let texts = [
        answer.replace(' ', "  ").replace("Annals  ", "Annals "),
        format!("{answer}\nIs it, though?"),
        answer.replace("upstairs", "empty"),
        elsewhere.open().marked_as_ours("The safe is upstairs."),
        "[Annals ééééééé [Annals ".into(),
    ];
    let records = (0..).zip(&texts).map(|(number, text)| record(&number.to_string(), "ops", "Ada", number, text));
    import(&archive, records).unwrap();
    let stored = live_texts(&archive);
    assert_eq!(stored[..2], ["[an answer by Annals]", "[an answer by Annals]\nIs it, though?"]);
    assert_eq!(stored[2..], texts[2..]);
}
