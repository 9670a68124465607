use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use annals_archive::testing::{Fixture, START, act, edited, import, items, live_texts, record};
use annals_disk::Clock;

use crate::assert_sound;

#[test]
fn undoing_an_import_withdraws_what_only_it_supplied() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let [a, b, c] = ["a", "b", "c"].map(|key| record(key, "ops", "ada", i64::from(key.as_bytes()[0]), key));
    let (first, _) = import(&archive, [a.clone(), b.clone()]).unwrap();
    let (second, _) = import(&archive, [edited(&a, 200, "a2"), b.clone(), c]).unwrap();
    let set_undone = |id, undo| {
        archive.write(|writer| writer.set_import_undone(&act(), id, undo)).unwrap();
        live_texts(&archive)
    };
    assert_eq!(set_undone(second, true), ["a", "b"]);
    assert_eq!(set_undone(second, false), ["a2", "b", "c"]);
    assert_eq!(set_undone(first, true), ["a2", "b", "c"]);
    assert!(set_undone(second, true).is_empty());
    assert_eq!(set_undone(first, false), ["a", "b"]);
    assert!(set_undone(first, true).is_empty());

    assert_eq!(import(&archive, [b]).unwrap().1.added, 1, "undoing does not suppress");
    assert_eq!(live_texts(&archive), ["b"]);
    assert_sound(&archive);
}

#[test]
fn nothing_can_be_added_under_a_finished_import_or_the_archive_s_own_key() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let (finished, _) = import(&archive, []).unwrap();
    for source in [finished, annals_proto::SourceId(0), annals_proto::SourceId(99)] {
        assert!(archive.ingest(source, items([record("1", "ops", "ada", 1, "late")])).is_err());
    }
    assert!(live_texts(&archive).is_empty());
}

/// Panics the next time that it is read, once it is armed.
#[derive(Default)]
struct FaultyClock(AtomicBool);

impl Clock for FaultyClock {
    fn now(&self) -> i64 {
        assert!(!self.0.swap(false, Ordering::SeqCst), "a bug in the writer");
        START
    }
}

#[test]
fn a_panic_in_one_batch_fails_it_and_does_not_hold_up_the_next() {
    let (mut fixture, clock) = (Fixture::new(vec![]), Arc::new(FaultyClock::default()));
    fixture.options.clock = clock.clone();
    let archive = fixture.open();
    let source = archive.write(|writer| writer.start_import(&act(), "test")).unwrap();
    let ingest = || archive.ingest(source, items([record("1", "ops", "ada", 1, "one")]));
    clock.0.store(true, Ordering::SeqCst);
    assert!(ingest().is_err());
    assert_eq!(ingest().unwrap().added, 1);
    assert_sound(&archive);
}
