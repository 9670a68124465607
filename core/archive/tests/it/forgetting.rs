use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use annals_archive::{
    Access, Archive, Error, Placement, Projector, Result, SealedFolder, ViewKind,
    testing::{Fixture, act, all, edited, id_of, import, live_texts, record},
};
use annals_disk::Disk;
use annals_proto::{Action, Cause, Deletion, Record};
use annals_select::Predicate;

use crate::assert_sound;

fn hold(archive: &Archive, name: &str, words: &str) {
    archive.write(|writer| writer.add_hold(&act(), name, &Predicate::words(words))).unwrap();
}

#[test]
fn a_tombstone_hides_at_once_outlasts_redelivery_and_can_be_lifted() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let message = record("1", "ops", "ada", 1, "one");
    import(&archive, [message.clone()]).unwrap();
    let (before, ids) = (all(&archive, &Access::LIVE), [id_of(&archive, "1")]);
    assert_eq!(archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap().changed, 1);
    assert_eq!(archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap().unchanged, 1);
    import(&archive, [message]).unwrap();
    assert!(live_texts(&archive).is_empty());
    assert_eq!(archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap().changed, 1);
    assert_eq!(all(&archive, &Access::LIVE)[0].versions, before[0].versions);
    assert_sound(&archive);
}

#[test]
fn a_deletion_at_the_source_is_an_audited_tombstone_that_a_restore_overrules() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let deleted = Record { deletion: Some(Deletion::default()), ..record("1", "ops", "ada", 1, "one") };
    import(&archive, [deleted.clone()]).unwrap();
    let id = id_of(&archive, "1");
    let entries = archive.reader().unwrap().audit_entries_of(Action::Forget).unwrap();
    assert_eq!((entries[0].audit.cause(), &entries[0].audit.targets[..]), (Cause::Source, &[id.0][..]));
    assert!(live_texts(&archive).is_empty());
    archive.write(|writer| writer.restore(&act(), &[id], Cause::Manual)).unwrap();
    import(&archive, [deleted]).unwrap();
    assert_eq!(live_texts(&archive), ["one"]);
}

#[test]
fn a_rule_does_not_purge_what_has_become_live_again() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "back"), record("2", "ops", "ada", 2, "expired")]).unwrap();
    let ids = ["1", "2"].map(|key| id_of(&archive, key));
    archive.write(|writer| writer.forget(&act(), &ids, Cause::Rule)).unwrap();
    archive.write(|writer| writer.restore(&act(), &ids[..1], Cause::Rule)).unwrap();
    let outcome = archive.purge(&act(), &ids, Cause::Rule).unwrap();
    assert_eq!((outcome.changed, outcome.refusals[0].id), (1, ids[0]));
    assert_eq!(live_texts(&archive), ["back"]);
}

#[test]
fn an_erasure_hides_at_once_and_waits_for_a_job_only_if_it_has_something_to_purge() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let said = [("1", "ada", "free"), ("2", "ada", "contract"), ("3", "bo", "lunch")];
    import(&archive, said.map(|(key, author, text)| record(key, "ops", author, 1, text))).unwrap();
    hold(&archive, "case", "contract");
    let ada = archive.reader().unwrap().row(id_of(&archive, "1")).unwrap().unwrap().author().unwrap();
    let request = archive.write(|writer| writer.request_erasure(&act(), &[ada].into(), Default::default())).unwrap();
    let settle = || archive.settle(&act(), request, None).unwrap();
    let until = |what: &str, is_so: &dyn Fn() -> bool| {
        let began = Instant::now();
        while !is_so() {
            assert!(began.elapsed() < Duration::from_secs(120), "it never happened that {what}");
            thread::sleep(Duration::from_millis(5));
        }
    };
    thread::scope(|scope| {
        let first = archive.without_purges(|| {
            let first = scope.spawn(settle);
            until("they are hidden", &|| live_texts(&archive) == ["lunch"]);
            assert!(archive.reader().unwrap().audit_entries_of(Action::Purge).unwrap().is_empty());
            first
        });
        assert_eq!(first.join().unwrap().decision.free.messages.len(), 1);
        archive.without_purges(|| {
            let again = scope.spawn(settle);
            until("it returns", &|| again.is_finished());
            assert_eq!(again.join().unwrap().decision.withheld[0].messages.len(), 1);
        });
    });
    assert_sound(&archive);
}

#[test]
fn what_is_purged_does_not_come_back_by_import_edit_restore_or_old_payloads() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let secret = Record { aliases: vec!["other route".into()], ..record("1", "ops", "ada", 1, "secret") };
    import(&archive, [secret.clone(), edited(&secret, 2, "still secret"), record("2", "ops", "ada", 3, "kept")])
        .unwrap();
    // Enough to close the file that holds the secret.
    let filler =
        |key: u32| Record { deletion: Some(Deletion::default()), ..record(&key.to_string(), "ops", "bo", 4, "") };
    import(&archive, (3..30).map(filler)).unwrap();
    let (ids, old_files) = ([id_of(&archive, "1")], fixture.disk.files());
    assert_eq!(archive.purge(&act(), &ids, Cause::Manual).unwrap().changed, 1);

    let again = [secret.clone(), edited(&secret, 9, "newer"), record("other route", "ops", "ada", 1, "secret")];
    assert_eq!(import(&archive, again).unwrap().1.suppressed, 3);
    assert_eq!(archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap().refusals.len(), 1);
    assert_sound(&archive);
    drop(archive);

    let (path, bytes) = old_files.iter().find(|(path, _)| path.starts_with("/archive/payloads")).unwrap();
    fixture.disk.replace(path, bytes).unwrap();
    std::fs::remove_dir_all(&fixture.options.views_folder).unwrap();
    let archive = fixture.open();
    assert_eq!(live_texts(&archive), ["kept"]);
    let faults = archive.verify(&Default::default(), &|_, _| {}).unwrap().faults;
    assert!(faults[0].position == Some(ids[0].0) && faults[0].problem.contains("ciphertext"), "{faults:?}");
}

#[test]
fn holds_cover_later_arrivals_old_versions_and_tombstones_and_are_released_one_by_one() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    hold(&archive, "case-1", "MERGER");
    hold(&archive, "case-2", "merger");
    let message = record("1", "ops", "ada", 1, "the merger is on");
    import(&archive, [edited(&message, 2, "never mind"), message, record("2", "ops", "ada", 3, "mergers")]).unwrap();
    let ids = [id_of(&archive, "1"), id_of(&archive, "2")];
    archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap();
    let purge = || {
        let outcome = archive.purge(&act(), &ids, Cause::Manual).unwrap();
        (outcome.changed, outcome.refusals.into_iter().map(|refusal| refusal.ground).collect::<String>())
    };
    assert_eq!(purge(), (1, "held by case-1, case-2".into()));
    archive.write(|writer| writer.release_hold(&act(), "case-1")).unwrap();
    assert_eq!(purge(), (0, "held by case-2".into()));
    archive.write(|writer| writer.release_hold(&act(), "case-2")).unwrap();
    assert_eq!(purge(), (1, String::new()));
    assert_sound(&archive);
}

struct Broken;

impl ViewKind for Broken {
    fn name(&self) -> &'static str {
        "index"
    }

    fn version(&self) -> u32 {
        1
    }

    fn follows_closely(&self) -> bool {
        true
    }

    fn open(&self, _: SealedFolder, _: Placement) -> Result<Box<dyn Projector>> {
        Err(Error::in_view("index")("broken"))
    }
}

#[test]
fn with_the_index_broken_a_hold_still_refuses_and_a_purge_stays_unfinished() {
    let mut fixture = Fixture::new(vec![Arc::new(Broken)]);
    let archive = fixture.open();
    hold(&archive, "case-1", "merger");
    import(&archive, [record("1", "ops", "ada", 1, "the merger"), record("2", "ops", "ada", 2, "lunch")]).unwrap();
    assert_eq!(archive.purge(&act(), &[id_of(&archive, "1")], Cause::Manual).unwrap().refusals.len(), 1);
    archive.purge(&act(), &[id_of(&archive, "2")], Cause::Manual).unwrap();
    assert!(archive.finish_purges().is_err() && archive.view_problems().is_some());
    assert_eq!(archive.reader().unwrap().unfinished_purges().unwrap().len(), 1);
    drop(archive);

    fixture.options.views.clear();
    let archive = fixture.open();
    assert!(archive.reader().unwrap().unfinished_purges().unwrap().is_empty());
    assert_eq!(live_texts(&archive), ["the merger"]);
    assert_sound(&archive);
}

#[test]
fn a_reason_can_be_purged_and_its_entry_stays() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "one")]).unwrap();
    let ids = [id_of(&archive, "1")];
    let entry = archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap().entries[0];
    let reason = || {
        let reader = archive.reader().unwrap();
        reader.note(reader.audit_entry(entry).unwrap().unwrap().audit.note).unwrap().map(|note| note.reason)
    };
    assert_eq!(reason().as_deref(), Some("a test"));
    archive.purge_reason(&act(), entry).unwrap();
    assert_eq!(reason(), None);
    assert_sound(&archive);
}
