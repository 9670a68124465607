//! Meets a power cut, and a passing failure, at every disk operation of a migration of the sample of format 1.

use std::{fs, path::Path};

use annals_archive::{
    Access, Archive,
    testing::{Fixture, act, all, live_texts},
    verify::verify,
};
use annals_disk::{Disk, Failure};
use annals_log::Trust;
use annals_proto::{Action, Cause};

use crate::assert_sound;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/formats/v1");

fn copy(from: &Path, disk: &dyn Disk, to: &Path) {
    disk.create_folder(to).unwrap();
    for path in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().path()) {
        let target = to.join(path.file_name().unwrap());
        if path.is_dir() {
            copy(&path, disk, &target);
        } else {
            disk.replace(&target, &fs::read(&path).unwrap()).unwrap();
        }
    }
}

fn sample() -> Fixture {
    let fixture = Fixture::new(vec![]);
    copy(&Path::new(SAMPLE).join("archive"), &fixture.disk, Path::new("/archive"));
    fixture
}

fn migrations(archive: &Archive) -> usize {
    archive.reader().unwrap().audit_positions_of(Action::Migrate).unwrap().len()
}

fn stated_format(fixture: &Fixture) -> u8 {
    fixture.disk.files()[Path::new("/archive/keys/secrets")][8]
}

/// The number of disk operations that opening takes, and the texts that it finds.
fn undisturbed() -> (u64, Vec<String>) {
    let fixture = sample();
    let began = fixture.disk.operations();
    let archive = fixture.open();
    (fixture.disk.operations() - began, live_texts(&archive))
}

#[test]
fn a_power_cut_at_any_step_of_a_migration_loses_nothing_and_the_next_open_finishes_it() {
    let (steps, texts) = undisturbed();
    let checkpoint = fs::read_to_string(Path::new(SAMPLE).join("early.checkpoint")).unwrap();
    let trust = Trust { checkpoints: vec![checkpoint], ..Trust::default() };
    let mut states = std::collections::BTreeSet::new();
    for (step, seed) in (0..=steps).flat_map(|step| [(step, step), (step, step + 1000)]) {
        let mut fixture = sample();
        fixture.disk.set_failure(Some(Failure::From(fixture.disk.operations() + step)));
        drop(Archive::open(fixture.options.clone()));
        fixture.cut_power(seed);

        let report = verify(&fixture.options, &trust, None, &|_, _| {}).unwrap();
        assert!(report.ok, "step {step}: {:?}", report.faults);
        let as_left = Archive::open(annals_archive::Options { migrates_on_open: false, ..fixture.options.clone() });
        states.insert((stated_format(&fixture), migrations(&as_left.unwrap())));

        let archive = fixture.open();
        assert_eq!((stated_format(&fixture), migrations(&archive)), (2, 1), "step {step}");
        assert_eq!(live_texts(&archive), texts, "step {step}");
        let held = all(&archive, &Access::LIVE).into_iter().find(|message| message.text().contains("cobalt"));
        assert_eq!(archive.purge(&act(), &[held.unwrap().id], Cause::Manual).unwrap().refusals.len(), 1);
        assert_sound(&archive);
    }
    // Never an entry of format 2 in an archive that an earlier release would open.
    assert_eq!(Vec::from_iter(states), [(1, 0), (2, 0), (2, 1)]);
}

#[test]
fn a_migration_that_failed_leaves_the_archive_readable_and_comes_before_the_next_change() {
    let (steps, texts) = undisturbed();
    let mut put_off = 0;
    for step in 0..steps {
        let fixture = sample();
        fixture.disk.set_failure(Some(Failure::Once(fixture.disk.operations() + step)));
        let Ok(archive) = Archive::open(fixture.options.clone()) else { continue };
        assert_eq!(live_texts(&archive), texts, "step {step}");
        put_off += usize::from(migrations(&archive) == 0);
        let entry = archive.write(|writer| writer.record_audit_export(&act())).unwrap();
        assert!(!archive.reader().unwrap().is_in_format_1(entry), "step {step}");
        assert_eq!((stated_format(&fixture), migrations(&archive)), (2, 1), "step {step}");
    }
    assert!(put_off > 0);
}
