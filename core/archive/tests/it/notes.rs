use annals_archive::testing::Fixture;

#[test]
fn a_note_is_signed_unless_it_could_pass_as_a_checkpoint() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let (key, text) = (archive.verifier_key(), "annals receipt v1\n{}\n");
    let note = archive.sign_note(text).unwrap();
    assert_eq!(key.open(&note), Ok(text));
    assert!(key.open(&note.replace("v1", "v2")).is_err());

    let checkpoint = archive.checkpoint().unwrap();
    let checkpoint = key.open(&checkpoint).unwrap();
    let (padded, elsewhere) = (format!("\n{checkpoint}"), checkpoint.replacen("annals", "other", 1));
    for text in [checkpoint, &padded, &elsewhere, "log\n +07\nroot\n", "no newline", "a\rb\n", "\n", ""] {
        assert!(archive.sign_note(text).is_err(), "{text:?}");
    }
}
