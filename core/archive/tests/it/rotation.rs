use std::path::Path;

use annals_archive::{
    Archive, Result,
    testing::{Fixture, act, id_of, import, items, live_texts, record},
};
use annals_disk::{Disk, Failure};
use annals_log::{Checkpoint, Trust};
use annals_proto::Cause;
use annals_vault::{MasterKey, MasterKeySource, SecretStore};

use crate::assert_sound;

const KEYS: &str = "/archive/keys";

fn faults(archive: &Archive, trust: &Trust) -> String {
    archive.verify(trust, &|_, _| {}).unwrap().faults.iter().map(|fault| fault.to_string()).collect()
}

fn secrets(fixture: &Fixture, master: MasterKey) -> Option<SecretStore> {
    SecretStore::open(fixture.options.disk.clone(), Path::new(KEYS), master, false).ok()
}

fn master(fixture: &Fixture) -> MasterKey {
    fixture.options.master_key.load(&fixture.disk, false).unwrap()
}

#[test]
fn old_events_checkpoints_and_fingerprints_outlive_every_rotation() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let gone = record("gone", "ops", "ada", 0, "gone");
    import(&archive, [gone.clone(), record("1", "ops", "ada", 1, "before")]).unwrap();
    archive.purge(&act(), &[id_of(&archive, "gone")], Cause::Manual).unwrap();
    let source = archive.write(|writer| writer.add_source(&act(), "office")).unwrap();
    archive.ingest(source, items([record("2", "ops", "bo", 2, "live")])).unwrap();
    let (first_key, checkpoint, first_master) =
        (archive.verifier_key(), archive.checkpoint().unwrap(), master(&fixture));

    let second_key = archive.rotate_key(&act()).unwrap();
    archive.rotate_source_key(&act(), source).unwrap();
    assert!(archive.rotate_master_key(&act(), None).unwrap());
    archive.ingest(source, items([record("3", "ops", "bo", 3, "after")])).unwrap();
    drop(archive);

    let archive = fixture.open();
    assert!(archive.verifier_key() == second_key && second_key != first_key && second_key.name() == first_key.name());
    assert_eq!(archive.write(|writer| writer.add_source(&act(), "office")).unwrap(), source);
    assert_eq!(import(&archive, [gone]).unwrap().1.suppressed, 1);
    assert_eq!(live_texts(&archive), ["before", "live", "after"]);
    for key in [first_key, second_key] {
        assert_eq!(
            faults(&archive, &Trust { keys: vec![key], checkpoints: vec![checkpoint.clone()], ..Trust::default() }),
            ""
        );
    }
    assert!(secrets(&fixture, first_master).is_none());
    let secrets = secrets(&fixture, master(&fixture)).unwrap();
    assert!(secrets.signing_seed(0).is_none() && secrets.signing_seed(source.0).is_none());
    assert_sound(&archive);
}

#[test]
fn a_retired_source_signs_no_more_and_comes_back_under_a_new_id() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let source = archive.write(|writer| writer.add_source(&act(), "office")).unwrap();
    archive.ingest(source, items([record("1", "ops", "bo", 1, "kept")])).unwrap();
    archive.retire_source_key(&act(), source).unwrap();
    assert!(archive.ingest(source, items([record("2", "ops", "bo", 2, "late")])).is_err());
    assert!(archive.rotate_source_key(&act(), source).is_err() && archive.retire_source_key(&act(), source).is_err());
    assert_ne!(archive.write(|writer| writer.add_source(&act(), "office")).unwrap(), source);
    assert_eq!(faults(&archive, &Trust::default()), "");
}

#[test]
fn a_recovered_log_goes_on_under_a_new_origin_and_a_later_checkpoint_shows_the_loss() {
    let mut fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "saved")]).unwrap();
    let (old_key, saved, backup) =
        (archive.verifier_key(), archive.checkpoint().unwrap(), fixture.disk.after_power_cut(0));
    import(&archive, [record("2", "ops", "ada", 2, "lost")]).unwrap();
    let lost = archive.checkpoint().unwrap();
    drop(archive);

    fixture.disk = backup;
    fixture.cut_power(0);
    let archive = fixture.open();
    let key = archive.continue_under_new_origin(&act()).unwrap();
    import(&archive, [record("3", "ops", "ada", 3, "new")]).unwrap();
    let origin = Checkpoint::open(&archive.checkpoint().unwrap(), &key).unwrap().origin;
    assert!(origin == key.name() && origin != old_key.name());
    let trust = |note: &str| Trust { keys: vec![old_key.clone()], checkpoints: vec![note.into()], ..Trust::default() };
    let report = archive.verify(&trust(&saved), &|_, _| {}).unwrap();
    assert!(report.ok && report.not_checked.concat().contains("recovered"), "{report}");
    assert!(faults(&archive, &trust(&lost)).contains("events were lost"));
}

#[test]
fn an_outside_master_key_takes_over_when_its_source_gives_it() {
    let mut fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "kept")]).unwrap();
    let (old, elsewhere) = (master(&fixture), MasterKeySource::File("/archive/outside.key".into()));
    assert!(archive.rotate_master_key(&act(), Some(master(&fixture))).is_err());
    assert!(!archive.rotate_master_key(&act(), Some(elsewhere.load(&fixture.disk, true).unwrap())).unwrap());
    drop(archive);
    assert!(fixture.open().is_master_key_rotating().unwrap());

    fixture.options.master_key = elsewhere;
    let archive = fixture.open();
    assert!(!archive.is_master_key_rotating().unwrap() && secrets(&fixture, old).is_none());
    assert!(fixture.disk.read(&fixture.options.layout.master_key()).unwrap().is_none());
    assert!(archive.rotate_master_key(&act(), None).is_err());
    assert_eq!(live_texts(&archive), ["kept"]);
    assert_sound(&archive);
}

fn rotate_everything(archive: &Archive) -> Result<()> {
    let source = archive.write(|writer| writer.add_source(&act(), "office"))?;
    archive.rotate_key(&act())?;
    archive.rotate_source_key(&act(), source)?;
    archive.rotate_master_key(&act(), None)?;
    archive.ingest(source, items([record("2", "ops", "bo", 2, "after")])).map(drop)
}

#[test]
fn a_failure_or_power_cut_at_any_step_of_a_rotation_leaves_keys_that_work() {
    let prepared = || {
        let fixture = Fixture::new(vec![]);
        let archive = fixture.open();
        import(&archive, [record("1", "ops", "ada", 1, "before")]).unwrap();
        (fixture, archive)
    };
    let (whole, archive) = prepared();
    let first = whole.disk.operations();
    rotate_everything(&archive).unwrap();
    for step in first..=whole.disk.operations() {
        let (mut fixture, archive) = prepared();
        // Every other run goes on after one failure, before it too loses power.
        fixture.disk.set_failure(Some(if step % 2 == 0 { Failure::From(step) } else { Failure::Once(step) }));
        let _ = rotate_everything(&archive).or_else(|_| rotate_everything(&archive));
        drop(archive);
        fixture.cut_power(step);
        let archive = fixture.open();
        rotate_everything(&archive).unwrap_or_else(|error| panic!("step {step}: {error}"));
        assert_eq!(live_texts(&archive), ["before", "after"], "step {step}");
        assert_eq!(faults(&archive, &Trust::default()), "", "step {step}");
    }
}
