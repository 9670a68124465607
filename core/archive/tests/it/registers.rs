use annals_archive::{
    Covered,
    testing::{Fixture, MINUTE, START, act, edited, id_of, import, record},
};
use annals_proto::{Action, Labelling, Token};
use annals_select::Predicate;

use crate::assert_sound;

#[test]
fn a_label_is_known_to_have_been_borne_after_it_is_taken_off() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, ["1", "2", "3"].map(|key| record(key, "ops", "ada", 0, key))).unwrap();
    let [one, two, three] = ["1", "2", "3"].map(|key| id_of(&archive, key));
    let change = |label: &str, removed, ids: &[_]| {
        archive.write(|writer| writer.label(&act(), &Labelling { label: label.into(), removed }, ids)).unwrap()[0]
    };
    change("tax", false, &[one, two, three]);
    change("audit", false, &[one]);
    let first_removal = change("tax", true, &[one, two]);
    fixture.clock.set(START + MINUTE);
    change("tax", false, &[one]);

    let reader = archive.reader().unwrap();
    assert_eq!(reader.labelled("tax").unwrap(), [(one, START + MINUTE), (three, START)].into());
    assert_eq!(reader.labelled_since("tax", first_removal - 1).unwrap(), [one, two, three].into());
    assert_eq!(reader.labelled_since("tax", first_removal + 1).unwrap(), [one, three].into());
    assert_eq!(reader.labels_on(one).unwrap(), ["audit", "tax"]);
    assert!(reader.labels_on(two).unwrap().is_empty());
    assert_eq!(reader.labels().unwrap(), [("audit".into(), 1), ("tax".into(), 2)].into());
    assert_sound(&archive);

    // Format 1 kept the spaces within a name.
    change("fy\u{a0}2020  tax", false, &[two]);
    assert!(archive.reader().unwrap().labelled("FY 2020 tax").unwrap().contains_key(&two));
}

#[test]
fn a_tokens_name_can_be_used_again_but_its_secret_cannot() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let create = |hash: u8| {
        let token = Token { name: "ci".into(), hash: vec![hash; 32], ..Token::default() };
        archive.write(|writer| writer.create_token(&act(), token))
    };
    create(1).unwrap();
    assert!(create(2).is_err());
    archive.write(|writer| writer.revoke_token(&act(), "ci")).unwrap();
    let second = create(2).unwrap();

    let reader = archive.reader().unwrap();
    let found = [1, 2].map(|hash| reader.position_of_token(&[hash; 32]).unwrap());
    assert_eq!(found, [None, Some(second)]);
    assert_sound(&archive);
}

#[test]
fn a_release_records_what_came_or_changed_after_its_caller_looked() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let changing = record("edited", "ops", "ada", 0, "nothing yet");
    let others = [record("seen", "ops", "ada", 0, "cobalt"), record("free", "ops", "ada", 0, "nothing")];
    import(&archive, others.into_iter().chain([changing.clone()])).unwrap();
    let predicate = Predicate::parse_stored("cobalt").unwrap();
    let hold = archive.write(|writer| writer.add_hold(&act(), "claim", &predicate)).unwrap();
    let known = Covered { hold, messages: vec![id_of(&archive, "seen")], as_of: hold + 1 };
    import(&archive, [edited(&changing, 1, "cobalt now"), record("new", "ops", "ada", 2, "cobalt too")]).unwrap();

    let release = archive.write(|writer| writer.release_hold_knowing(&act(), "claim", Some(known))).unwrap();
    import(&archive, [record("late", "ops", "ada", 3, "cobalt, never held")]).unwrap();
    let covered = ["seen", "edited", "new"].map(|key| (id_of(&archive, key), release));
    assert_eq!(archive.reader().unwrap().released().unwrap(), covered);
    assert_sound(&archive);
}

#[test]
fn a_large_release_takes_entries_of_bounded_size() {
    const MESSAGES: usize = 50_001;
    let mut fixture = Fixture::new(vec![]);
    fixture.options.file_sizes = Default::default();
    let archive = fixture.open();
    import(&archive, (0..MESSAGES).map(|number| record(&number.to_string(), "ops", "ada", 0, "x"))).unwrap();
    archive.write(|writer| writer.add_hold(&act(), "all", &Predicate::parse_stored("in:ops").unwrap())).unwrap();
    archive.write(|writer| writer.release_hold(&act(), "all")).unwrap();

    let reader = archive.reader().unwrap();
    let sizes = [Action::HoldCovered, Action::HoldRelease]
        .map(|action| reader.audit_entries_of(action).unwrap().remove(0).audit.targets.len());
    assert_eq!(sizes, [50_000, 1]);
    assert_eq!(reader.released().unwrap().len(), MESSAGES);
}
