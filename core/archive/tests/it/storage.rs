use std::{path::Path, sync::Arc};

use annals_archive::{
    Layout, Storage,
    storage::{FileSizes, FileStorage, contract},
};
use annals_disk::{Disk, Failure, IgnoredSyncs, RealDisk, SimulatedDisk, StorageError};
use annals_vault::MasterKeySource;

fn open(disk: Arc<dyn Disk>, root: &Path) -> Result<FileStorage, StorageError> {
    let layout = Layout::new(root);
    Ok(FileStorage::open(
        disk,
        &layout,
        &MasterKeySource::File(layout.master_key()),
        FileSizes { log: 900, payloads: 700, keys_per_page: 8 },
    )?
    .0)
}

fn simulated(disk: &SimulatedDisk) -> Result<FileStorage, StorageError> {
    open(Arc::new(disk.clone()), Path::new("/archive"))
}

#[test]
fn files_keep_the_storage_contract() {
    let folder = tempfile::tempdir().unwrap();
    contract::check(&mut || Box::new(open(Arc::new(RealDisk), folder.path()).unwrap()));
}

const COMMITS: [u64; 5] = [3, 12, 1, 9, 4];
const DOOMED: [u64; 3] = [1, 5, 17];

/// Runs until the disk fails. Gives the size that was acknowledged, and whether destroying had begun.
fn work(disk: &SimulatedDisk) -> (u64, bool) {
    let Ok(storage) = simulated(disk) else { return (0, false) };
    let committed = COMMITS.iter().all(|&count| storage.commit(&contract::next_commit(&storage, count)).is_ok());
    if committed && storage.destroy_keys(&DOOMED).is_ok() {
        let _ = storage.drop_payloads(&DOOMED);
    }
    (storage.head().size(), committed)
}

/// Whether every power cut, at every step, leaves all that was acknowledged and a storage that goes on working.
fn survives_every_power_cut(prepare: impl Fn(&SimulatedDisk)) -> bool {
    let steps = SimulatedDisk::default();
    work(&steps);
    (0..=steps.operations()).all(|step| {
        let disk = SimulatedDisk::default();
        prepare(&disk);
        disk.set_failure(Some(Failure::From(step)));
        let (acknowledged, was_destroying) = work(&disk);
        (0..4).all(|seed| {
            let Ok(storage) = simulated(&disk.after_power_cut(step * 4 + seed)) else { return false };
            if storage.damage().is_some() || storage.head().size() < acknowledged {
                return false;
            }
            let destroyed: &[u64] = if was_destroying { &DOOMED } else { &[] };
            storage.destroy_keys(destroyed).unwrap();
            storage.commit(&contract::next_commit(&storage, 2)).unwrap();
            contract::holds_all_but(&storage, destroyed);
            true
        })
    })
}

#[test]
fn a_power_cut_at_any_step_loses_nothing_acknowledged() {
    assert!(survives_every_power_cut(|_| {}));
}

#[test]
fn that_test_fails_if_any_folder_s_syncs_do_nothing() {
    for folder in ["/archive/log", "/archive/keys/pages"] {
        let outcome = std::panic::catch_unwind(|| {
            survives_every_power_cut(|disk| disk.ignore(IgnoredSyncs::OfFilesIn(folder.into())))
        });
        assert!(!outcome.unwrap_or(false), "{folder}");
    }
}

#[test]
fn work_goes_on_after_any_one_failure_or_a_full_disk() {
    let steps = SimulatedDisk::default();
    work(&steps);
    for failure in (0..steps.operations()).flat_map(|step| [Failure::Once(step), Failure::FullFrom(step)]) {
        let disk = SimulatedDisk::default();
        disk.set_failure(Some(failure));
        let retry = |step: &dyn Fn() -> Result<(), StorageError>| {
            if step().is_err() {
                disk.set_failure(None);
                step().unwrap_or_else(|error| panic!("{failure:?}: {error}"));
            }
        };
        retry(&|| simulated(&disk).map(drop));
        let storage = simulated(&disk).inspect_err(|_| disk.set_failure(None)).or_else(|_| simulated(&disk)).unwrap();
        COMMITS.iter().for_each(|&count| retry(&|| storage.commit(&contract::next_commit(&storage, count))));
        retry(&|| storage.destroy_keys(&DOOMED));
        retry(&|| storage.drop_payloads(&DOOMED));
        let after_restart = simulated(&disk.after_power_cut(0)).unwrap();
        assert_eq!(after_restart.head().size(), COMMITS.iter().sum::<u64>(), "{failure:?}");
        contract::holds_all_but(&after_restart, &DOOMED);
    }
}
