//! The files of keys/, damaged.
#![no_main]

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use annals_disk::{Disk, SimulatedDisk};
use annals_fuzz::stored::edit;
use annals_proto::Payload;
use annals_vault::{EventKey, Keyring, MasterKeySource, Sealer, SecretStore};

const SIZE: u64 = 12;
const DESTROYED: u64 = 3;

struct Honest {
    paths: Vec<PathBuf>,
    files: Vec<Vec<u8>>,
    keys: Vec<EventKey>,
    archive: [u8; 16],
}

fn empty_disk() -> SimulatedDisk {
    let disk = SimulatedDisk::default();
    disk.create_folder(Path::new("/keys/pages")).unwrap();
    disk
}

fn open(disk: &SimulatedDisk, may_create: bool) -> Option<(Option<SecretStore>, Keyring)> {
    let (folder, shared) = (Path::new("/keys"), || Arc::new(disk.clone()));
    let master = MasterKeySource::File(folder.join("master.key")).load(disk, may_create).ok()?;
    let secrets = SecretStore::open(shared(), folder, master.clone(), may_create).ok();
    Some((secrets, Keyring::open(shared(), folder, master, may_create).ok()?))
}

static HONEST: LazyLock<Honest> = LazyLock::new(|| {
    let disk = empty_disk();
    let (secrets, keyring) = open(&disk, true).unwrap();
    let archive = secrets.unwrap().archive();
    let mut sealer = Sealer::new(archive);
    let keys = Vec::from_iter((0..SIZE).map(|position| sealer.seal(position, &Payload::default()).0));
    keyring.append(0, &keys).unwrap();
    keyring.destroy(&[DESTROYED]).unwrap();
    let (paths, files) = disk.files().into_iter().unzip();
    Honest { paths, files, keys, archive }
});

/// A slot is not bound to its place, so a moved key is read, and then opens no payload.
fn assert_no_key_is_invented(keyring: &Keyring, destroyed: &[u64]) {
    for key in (0..SIZE + 2).filter_map(|position| keyring.read(position..position + 1).ok()?.pop()?) {
        let position = HONEST.keys.iter().position(|stored| *stored == key).expect("it was stored");
        assert!(!destroyed.contains(&(position as u64)));
    }
}

libfuzzer_sys::fuzz_target!(|script: &[u8]| {
    let (disk, mut files) = (empty_disk(), HONEST.files.clone());
    edit(&mut files, script);
    HONEST.paths.iter().zip(&files).for_each(|(path, bytes)| disk.replace(path, bytes).unwrap());
    let Some((secrets, keyring)) = open(&disk, false) else { return };
    assert!(secrets.is_none_or(|secrets| secrets.archive() == HONEST.archive));
    assert_no_key_is_invented(&keyring, &[DESTROYED]);
    let _ = (keyring.read(0..SIZE), keyring.check_tail(SIZE), keyring.drop_tail(SIZE), keyring.renew(SIZE));
    if keyring.destroy(&[7]).is_ok() {
        assert!(!keyring.read(7..8).is_ok_and(|keys| keys[0].is_some()));
    }
    assert_no_key_is_invented(&keyring, &[DESTROYED]);
});
