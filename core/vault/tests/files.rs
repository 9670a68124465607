use std::{collections::BTreeMap, ops::ControlFlow::Continue, path::Path, sync::Arc};

use annals_disk::{Disk, SimulatedDisk};
use annals_vault::{Heartbeat, MapReader, MasterKey, SealedFolder, SealedMap, TableKey};

type Model = BTreeMap<Vec<u8>, Vec<u8>>;

fn open(disk: &SimulatedDisk, master: &MasterKey) -> std::io::Result<SealedFolder> {
    let disk = Arc::new(disk.clone());
    disk.create_folder(Path::new("/view")).unwrap();
    let key = TableKey::new(master.clone(), disk.clone(), Path::new("/keys"));
    SealedFolder::open(disk, Path::new("/view"), &key, Heartbeat::default())
}

fn contents(map: &MapReader, prefix: &[u8]) -> Model {
    let mut found = Model::new();
    let scanned = map.scan(prefix, |rest, value| {
        found.insert([prefix, rest].concat(), value.to_vec());
        Continue(())
    });
    scanned.map(|()| found).unwrap()
}

#[test]
fn a_map_is_what_was_last_committed_and_gives_back_the_room_of_the_rest() {
    for seed in 0..4 {
        let (mut random, mut disk, master) =
            (fastrand::Rng::with_seed(seed), SimulatedDisk::default(), MasterKey::random());
        let mut map = SealedMap::open(&open(&disk, &master).unwrap()).unwrap();
        let (mut model, mut committed) = (Model::new(), Model::new());
        for _ in 0..60 {
            let (earlier, was) = (map.reader().clone(), model.clone());
            for _ in 0..random.usize(..80) {
                let key = vec![random.u8(..4), random.u8(..100)];
                let value = vec![random.u8(..); [0, 30, 900, 6000][random.usize(..4)]];
                match random.u8(..4) {
                    0 => map.put_text(&key, &value).map(|()| model.insert(key, value)).unwrap(),
                    1 | 2 => map.put(&key, &value).map(|()| model.insert(key, value)).unwrap(),
                    _ => {
                        map.remove(&key);
                        model.remove(&key)
                    }
                };
            }
            map.flush().unwrap();
            if random.bool() {
                map.commit().unwrap();
                committed = model.clone();
                let (stored, live) = (disk.files().values().map(Vec::len).sum::<usize>(), model.values().map(Vec::len));
                assert!(stored < live.sum::<usize>() * 2 + (400 << 10), "{stored} bytes");
            }
            let (table, key) = (random.u8(..4), [random.u8(..4), random.u8(..100)]);
            assert!(contents(map.reader(), &[]) == model && contents(&earlier, &[]) == was, "seed {seed}");
            assert!(contents(map.reader(), &[table]).iter().eq(model.iter().filter(|(key, _)| key[0] == table)));
            assert_eq!(map.reader().get(&key).unwrap().as_deref(), model.get(&key[..]).map(Vec::as_slice));
            if random.u8(..6) == 0 {
                disk = disk.after_power_cut(random.u64(..));
                (map, model) = (SealedMap::open(&open(&disk, &master).unwrap()).unwrap(), committed.clone());
                assert!(contents(map.reader(), &[]) == model, "seed {seed}");
            }
        }
    }
}

#[test]
fn any_part_of_a_file_can_be_read_and_no_byte_can_change_or_go_unnoticed() {
    let (disk, master) = (SimulatedDisk::default(), MasterKey::random());
    for length in [0, 1, 8191, 8192, 8193, 300_000] {
        let (files, plain) = (open(&disk, &master).unwrap(), Vec::from_iter((0..length).map(|it| (it % 251) as u8)));
        files.write("words", &plain).and_then(|()| files.commit()).unwrap();
        let file = files.open_file("words").unwrap().unwrap();
        assert_eq!(file.read(length as u64 / 3..length as u64 / 2).unwrap(), plain[length / 3..length / 2]);
        assert_eq!(disk.files().len(), 2, "the file that it replaced is gone");
        for (path, bytes) in disk.files() {
            let flipped = |at: usize| [&bytes[..at], &[!bytes[at]], &bytes[at + 1..]].concat();
            let cut = |to: usize| bytes[..to.min(bytes.len() - 1)].to_vec();
            for changed in [flipped(0), flipped(bytes.len() / 2), flipped(bytes.len() - 1), cut(8192 + 16), cut(0)] {
                disk.replace(&path, &changed).unwrap();
                assert!(open(&disk, &master).and_then(|files| files.check()).is_err(), "{path:?} of {length}");
            }
            disk.replace(&path, &bytes).unwrap();
        }
    }
    assert!(open(&disk, &MasterKey::random()).is_err());
}
