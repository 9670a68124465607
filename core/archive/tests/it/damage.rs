use std::path::{Path, PathBuf};

use annals_archive::{
    Archive,
    storage::FileSizes,
    testing::{Fixture, act, id_of, import, live_texts, record},
    verify::verify,
};
use annals_disk::{Disk, Fault};
use annals_proto::Cause;

/// Closed and open files of both kinds, and a purge. Without `save`, as a killed process leaves it.
fn archive_on_disk(save: bool) -> Fixture {
    let mut fixture = Fixture::new(vec![]);
    fixture.options.file_sizes = FileSizes { log: 1200, payloads: 400, ..FileSizes::default() };
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "one"), record("2", "ops", "ada", 2, "two")]).unwrap();
    archive.purge(&act(), &[id_of(&archive, "1")], Cause::Manual).unwrap();
    if save {
        archive.save().unwrap();
    }
    fixture
}

fn faults(fixture: &Fixture) -> Vec<Fault> {
    verify(&fixture.options, &Default::default(), None, &|_, _| {}).unwrap().faults
}

fn files(fixture: &Fixture, folder: &str) -> Vec<(PathBuf, Vec<u8>)> {
    fixture.disk.files().into_iter().filter(|(path, _)| path.starts_with(Path::new("/archive").join(folder))).collect()
}

#[test]
fn changing_any_byte_of_the_log_a_payload_or_a_key_fails_verification_and_names_a_place() {
    let fixture = archive_on_disk(true);
    assert_eq!(faults(&fixture), []);
    assert!(files(&fixture, "log").len() > 2 && files(&fixture, "payloads").len() > 1);
    for (path, bytes) in ["log", "payloads", "keys/pages"].into_iter().flat_map(|folder| files(&fixture, folder)) {
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1 << (index % 8);
            fixture.disk.replace(&path, &changed).unwrap();
            let found = faults(&fixture);
            assert!(
                found.first().is_some_and(|fault| fault.position.is_some() || fault.file.is_some()),
                "byte {index} of {path:?}: {found:?}"
            );
        }
        fixture.disk.replace(&path, &bytes).unwrap();
    }
}

#[test]
fn a_missing_file_fails_verification() {
    let fixture = archive_on_disk(true);
    for (path, bytes) in ["log", "payloads", "keys/pages"].into_iter().flat_map(|folder| files(&fixture, folder)) {
        fixture.disk.remove(&path).unwrap();
        assert_eq!(faults(&fixture).is_empty(), path.ends_with("checkpoint"), "{path:?}");
        fixture.disk.replace(&path, &bytes).unwrap();
    }
}

#[test]
fn a_damaged_last_commit_is_reported_and_not_dropped_as_torn() {
    let fixture = archive_on_disk(false);
    let (path, mut bytes) = files(&fixture, "log").pop().unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fixture.disk.replace(&path, &bytes).unwrap();
    let before = fixture.disk.files();
    assert!(Archive::open(fixture.options.clone()).err().unwrap().to_string().contains("damaged"));
    assert!(!faults(&fixture).is_empty());
    assert!(fixture.disk.files() == before, "nothing may be destroyed");
}

#[test]
fn a_log_cut_by_several_commits_is_noticed_from_the_keyring_alone() {
    let fixture = Fixture::new(vec![]);
    let archive = fixture.open();
    let early_log = files(&fixture, "log");
    import(&archive, [record("1", "ops", "ada", 1, "one")]).unwrap();
    drop(archive);
    fixture.disk.remove(Path::new("/archive/keys/acknowledged")).unwrap();
    early_log.iter().for_each(|(path, bytes)| fixture.disk.replace(path, bytes).unwrap());
    let keys = files(&fixture, "keys/pages");
    assert!(import(&fixture.open(), []).unwrap_err().to_string().contains("cut short"));
    assert!(files(&fixture, "keys/pages") == keys, "nothing may be destroyed");
    assert!(!faults(&fixture).is_empty());
}

#[test]
fn a_key_that_no_purge_names_stops_a_replay() {
    let fixture = archive_on_disk(true);
    let position = id_of(&fixture.open(), "2").0 as usize;
    let (path, mut page) = files(&fixture, "keys/pages").pop().unwrap();
    page[position * annals_vault::WRAPPED_BYTES..][..annals_vault::WRAPPED_BYTES].fill(0);
    fixture.disk.replace(&path, &page).unwrap();
    assert_eq!(faults(&fixture)[0].position, Some(position as u64));
    assert!(fixture.open().replay(true, &|_, _| {}).unwrap_err().to_string().contains("no purge names it"));
}

#[test]
fn a_store_that_is_damaged_or_from_another_log_is_rebuilt() {
    let (fixture, mut other) = (archive_on_disk(true), Fixture::new(vec![]));
    other.options.views_folder = fixture.options.views_folder.clone();
    import(&other.open(), [record("9", "ops", "bo", 1, "other")]).unwrap();
    assert_eq!(live_texts(&fixture.open()), ["two"]);
    let home = fixture.options.views_folder.join("store");
    std::fs::write(home.join(std::fs::read_to_string(home.join("CURRENT")).unwrap()).join("CURRENT"), "rubbish")
        .unwrap();
    assert_eq!(live_texts(&fixture.open()), ["two"]);
}

#[test]
fn a_purge_that_a_damaged_file_stops_holds_up_no_later_one() {
    let mut fixture = Fixture::new(vec![]);
    fixture.options.file_sizes = FileSizes { payloads: 1, ..FileSizes::default() };
    let archive = fixture.open();
    import(&archive, [record("1", "ops", "ada", 1, "one"), record("2", "ops", "ada", 2, "two")]).unwrap();
    import(&archive, [record("3", "ops", "ada", 3, "three")]).unwrap();
    let [one, two, three] = ["1", "2", "3"].map(|key| id_of(&archive, key));
    archive.save().unwrap();
    drop(archive);

    let first_of = |path: &Path| path.file_stem()?.to_str()?.parse::<u64>().ok().filter(|&first| first <= two.0);
    let (path, mut bytes) = files(&fixture, "payloads").into_iter().max_by_key(|(path, _)| first_of(path)).unwrap();
    let length_at = |offset: usize| u32::from_le_bytes(*bytes[offset..].first_chunk().unwrap()) as usize;
    let offset = (first_of(&path).unwrap()..two.0).fold(20, |offset, _| offset + 4 + length_at(offset));
    bytes[offset] ^= 1;
    fixture.disk.replace(&path, &bytes).unwrap();

    let archive = fixture.open();
    for id in [one, three] {
        assert!(archive.purge(&act(), &[id], Cause::Manual).unwrap_err().to_string().contains("damaged"));
    }
    let unfinished = archive.reader().unwrap().unfinished_purges().unwrap();
    assert_eq!(Vec::from_iter(unfinished.iter().map(|intent| intent.audit.targets[0])), [one.0]);
}
