use std::collections::BTreeSet;

use annals_archive::{
    Access, Archive, Result,
    testing::{Fixture, MINUTE, START, act, all, id_of, import, live_texts, record},
};
use annals_disk::Failure;
use annals_proto::{Cause, Person, PersonId, Reaction, Record};
use annals_retention::{
    erasure::{self, Erased, RequestState},
    policy, receipts,
};
use annals_select::Predicate;

use crate::scripts::{guarded, run, time};

const NOW: i64 = 1000;

pub fn fixture() -> Fixture {
    let fixture = Fixture::new(vec![]);
    fixture.clock.set(START + NOW * MINUTE);
    fixture
}

pub fn assert_sound(archive: &Archive) {
    let report = archive.verify(&Default::default(), &|_, _| {}).unwrap();
    assert!(report.ok, "{:?}", report.faults);
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
}

pub fn person(archive: &Archive, key: &str) -> Option<PersonId> {
    archive.reader().unwrap().people().unwrap().iter().find(|person| person.key == key).map(|person| person.id)
}

pub fn erase(archive: &Archive, key: &str, with_copies: bool) -> Result<Erased> {
    let people = archive.reader()?.links()?.groups_of(person(archive, key))?;
    let copies = if with_copies { annals_proto::Treatment::Destroyed } else { annals_proto::Treatment::Kept };
    erasure::erase(archive, &act(), &people, erasure::terms(archive.now(), None, None, copies)?)
}

pub fn hold(archive: &Archive, selector: Predicate) {
    archive.write(|writer| writer.add_hold(&act(), "case", &selector)).unwrap();
}

pub fn release(archive: &Archive) -> erasure::Resumed {
    archive.write(|writer| writer.release_hold(&act(), "case")).unwrap();
    erasure::resume_after_release(archive, &act()).unwrap()
}

pub fn matching(words: &str) -> Predicate {
    Predicate::words(words)
}

fn liked(record: Record, by: &[&str]) -> Record {
    let reaction = |key: &&str| Reaction {
        person: Some(Person { key: key.to_string(), name: key.to_string(), ..Person::default() }),
        emoji: "+1".into(),
        ..Reaction::default()
    };
    Record { reactions: by.iter().map(reaction).collect(), ..record }
}

fn with_address(mut record: Record, address: &str) -> Record {
    let author = record.author.as_mut().unwrap();
    (author.address, author.address_verified) = (address.into(), true);
    record
}

#[test]
fn reactions_go_too_under_a_hold_only_later_and_do_not_come_back() {
    let fixture = fixture();
    let archive = fixture.open();
    let only_liked = Record { versions: Vec::new(), author: None, ..record("3", "ops", "", 3, "") };
    let records = [
        liked(record("1", "ops", "bo", 1, "lunch"), &["ada", "cy"]),
        liked(record("2", "ops", "bo", 2, "merger"), &["ada"]),
        liked(only_liked, &["ada"]),
    ];
    import(&archive, records.clone()).unwrap();
    hold(&archive, matching("merger"));
    let erased = erase(&archive, "ada", false).unwrap().erasure;
    let reactions = || all(&archive, &Access::EVERYTHING).iter().map(|it| it.reactions.len()).collect::<Vec<_>>();
    assert_eq!(reactions(), [1, 0, 0]);
    assert_eq!(
        (&erased.withheld[0].parts, &erased.withheld[0].profiles),
        (&vec![id_of(&archive, "2")], &erased.people)
    );
    assert_sound(&archive);

    let resumed = release(&archive);
    assert_eq!((resumed.messages, resumed.parts, resumed.profiles), (0, 1, 1));
    import(&archive, records).unwrap();
    assert_eq!((reactions(), person(&archive, "ada")), (vec![1, 0, 0], None));
    assert_sound(&archive);
}

#[test]
fn the_request_stands_against_older_messages_under_any_identity_but_not_against_newer_ones() {
    let fixture = fixture();
    let archive = fixture.open();
    import(&archive, [with_address(record("1", "ops", "ada", 1, "one"), "ada@example.com")]).unwrap();
    erase(&archive, "ada", false).unwrap();
    let elsewhere = with_address(record("2", "with ada", "U17", 2, "two"), "ada@example.com");
    assert_eq!(import(&archive, [elsewhere, record("3", "ops", "ada", 3, "three")]).unwrap().1.suppressed, 2);
    drop(archive);

    let archive = fixture.open();
    let undated = Record { sent_at: None, ..record("5", "ops", "ada", 0, "five") };
    assert_eq!(import(&archive, [record("4", "ops", "U17", 4, "four"), undated]).unwrap().1.suppressed, 2);
    let reader = archive.reader().unwrap();
    assert_eq!((reader.people().unwrap().len(), reader.conversations().unwrap().len()), (0, 1));

    import(&archive, [record("6", "ops", "ada", NOW + 1, "I am back"), record("7", "ops", "ada", 7, "seven")]).unwrap();
    assert_eq!(erasure::resume(&archive, &act()).unwrap(), Default::default());
    assert_eq!(live_texts(&archive), ["I am back"]);
    assert!(person(&archive, "ada").is_some());
    assert_sound(&archive);
}

#[test]
fn an_older_message_that_arrives_under_a_hold_is_kept_hidden_until_the_release() {
    let fixture = fixture();
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "one")]).unwrap();
    hold(&archive, matching("merger"));
    erase(&archive, "ada", false).unwrap();
    let counts = import(&archive, [record("2", "ops", "ada", 2, "the merger"), record("3", "ops", "ada", 3, "lunch")])
        .unwrap()
        .1;
    assert_eq!((counts.added, counts.suppressed, live_texts(&archive).len(), person(&archive, "ada")), (1, 1, 0, None));
    let state = || erasure::requests(&archive).unwrap()[0].state;
    assert_eq!(state(), RequestState::Withheld);

    archive.write(|writer| writer.release_hold(&act(), "case")).unwrap();
    assert_eq!(state(), RequestState::Open);
    fixture.clock.set(START + 32 * 24 * 60 * MINUTE);
    assert_eq!(state(), RequestState::Overdue);
    assert_eq!(erasure::resume(&archive, &act()).unwrap().messages, 1);
    assert_eq!(state(), RequestState::Done);
    assert_sound(&archive);
}

#[test]
fn a_receipt_names_what_was_withheld_and_the_exports_that_came_before_and_never_changes() {
    let fixture = fixture();
    let archive = fixture.open();
    import(
        &archive,
        [
            record("1", "ops", "ada", 1, "one"),
            record("2", "ops", "ada", 2, "merger"),
            record("3", "ops", "bo", 3, "ada?"),
        ],
    )
    .unwrap();
    let [one, two, three] = ["1", "2", "3"].map(|key| id_of(&archive, key));
    let export = |targets: Vec<u64>| {
        archive.write(|writer| writer.record_export(&act(), &Default::default(), &targets)).unwrap()
    };
    let (overlapping, _) = (export(vec![one.0, three.0]), export(vec![three.0]));
    hold(&archive, matching("merger"));
    let erased = erase(&archive, "ada", false).unwrap();
    let issued = receipts::issue(&archive, erased.receipts[0], true).unwrap();
    let receipt = receipts::check(&issued.page(), &archive.verifier_key()).unwrap();
    assert_eq!((receipt.authority.cause, receipt.authority.entry), (Cause::Erasure, Some(erased.request)));
    assert_eq!((&receipt.purged.messages[..], &receipt.withheld[0].messages[..]), (&[one][..], &[two][..]));
    assert_eq!(Vec::from_iter(receipt.exports.iter().map(|it| (it.position, it.messages))), [(overlapping, 1)]);
    assert_eq!((&receipt.views[0].name[..], receipt.remaining.unwrap().mentions), ("store", vec![three]));

    export(vec![one.0]);
    release(&archive);
    assert_eq!(receipts::issue(&archive, erased.receipts[0], true).unwrap().signature, issued.signature);
    assert!(receipts::issue(&archive, erased.request, true).is_err());
}

#[test]
fn an_erasure_that_loses_power_at_any_step_is_finished_by_the_next_run() {
    const SENTENCE: &str = "turbine bearings overheat whenever coolant pressure drops";
    let begin = || {
        let fixture = fixture();
        let archive = fixture.open();
        let reply = liked(record("2", "ops", "bo", 2, &format!("> {SENTENCE}\nnoted")), &["ada"]);
        import(&archive, [record("1", "ops", "ada", 1, SENTENCE), reply]).unwrap();
        (archive, fixture)
    };
    let (archive, whole) = begin();
    let first = whole.disk.operations();
    erase(&archive, "ada", true).unwrap();
    let mut ends = BTreeSet::new();
    for step in first..=whole.disk.operations() {
        let (archive, mut fixture) = begin();
        fixture.disk.set_failure(Some(Failure::From(step)));
        let _ = erase(&archive, "ada", true);
        drop(archive);
        fixture.cut_power(step);

        let archive = fixture.open();
        erasure::resume(&archive, &act()).unwrap();
        let was_logged = !erasure::requests(&archive).unwrap().is_empty();
        let left = all(&archive, &Access::EVERYTHING);
        if was_logged {
            assert_eq!(
                (left.len(), left[0].text(), left[0].earlier().count()),
                (1, "> [redacted]\nnoted", 0),
                "step {step}"
            );
            assert!(left[0].reactions.is_empty() && person(&archive, "ada").is_none(), "step {step}");
        } else {
            assert_eq!(left.len(), 2, "step {step}");
        }
        assert_sound(&archive);
        ends.insert(was_logged);
    }
    assert_eq!(ends.len(), 2);
}

#[test]
fn only_a_binding_rule_withholds_and_no_jump_of_the_clock_ends_it() {
    let (archive, fixture) = guarded();
    let rules = "[[rule]]\nname = 'all'\nkeep_for = '9 years'\n\
                 [[rule]]\nname = 'trades'\nmatching = ['order']\nkeep_for = '1 year'\nlegal_basis = 'a statute'\n";
    import(&archive, [record("1", "ops", "ada", 0, "lunch"), record("2", "ops", "ada", 0, "an order")]).unwrap();
    policy::set(&archive, &act(), rules, None).unwrap();
    let erased = erase(&archive, "ada", false).unwrap().erasure;
    let withheld = &erased.withheld[0];
    assert_eq!((erased.purged.len(), withheld.until.unwrap().as_microsecond()), (1, time("1 year")));
    assert!(withheld.ground.contains("a statute"), "{}", withheld.ground);

    fixture.clock.set(time("2 years"));
    let left_after_a_run = |trust_clock| {
        run(&archive, trust_clock);
        erasure::resume_after_release(&archive, &act()).unwrap();
        all(&archive, &Access::EVERYTHING).len()
    };
    assert_eq!([left_after_a_run(false), left_after_a_run(true)], [1, 0]);
}
