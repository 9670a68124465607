use std::{io::Read, path::Path, sync::Arc};

use annals_disk::{Access, Disk, SimulatedDisk};
use annals_proto::{Note, Payload, payload::Body};
use annals_vault::{
    Attachments, Keyring, MasterKeySource, Payloads, Sealer, Staging, Unsealable, commits_to_key, unseal,
    unseal_bounded,
};

fn note(text: &str) -> Payload {
    Payload { result: None, body: Some(Body::Note(Note { reason: text.into(), scope: text.into() })) }
}

fn keyring(disk: &SimulatedDisk) -> Keyring {
    disk.create_folder(Path::new("/keys")).unwrap();
    let master = MasterKeySource::File("/keys/master.key".into()).load(disk, true).unwrap();
    Keyring::open(Arc::new(disk.clone()), Path::new("/keys"), master, true).unwrap()
}

#[test]
fn a_payload_opens_only_in_its_own_archive_and_position() {
    let (key, sealed) = Sealer::new([1; 16]).seal(7, &note("hello"));
    assert_eq!(unseal(&[1; 16], 7, &key, sealed.clone()), Ok(note("hello")));
    assert_eq!(unseal(&[1; 16], 8, &key, sealed.clone()), Err(Unsealable));
    assert_eq!(unseal(&[2; 16], 7, &key, sealed), Err(Unsealable));
}

#[test]
fn a_payload_opens_only_under_the_key_that_it_commits_to() {
    let mut sealer = Sealer::new([1; 16]);
    let ((key, sealed), (_, other)) = (sealer.seal(7, &note("hello")), sealer.seal(7, &note("hello")));
    let (ciphertext, trailer) = sealed.split_at(sealed.len() - 40);
    let commitment = blake3::hash(&[&b"annals event key"[..], &key.disclose()].concat());
    assert_eq!(trailer, [&commitment.as_bytes()[..], b"ANNALSKC"].concat());

    // What the second key of a crafted ciphertext meets: a good tag, and a commitment to another key.
    let committed_to_other = [ciphertext, &other[other.len() - 40..]].concat();
    assert_eq!(unseal(&[1; 16], 7, &key, committed_to_other), Err(Unsealable));
    assert_eq!(unseal(&[1; 16], 7, &key, b"ANNALSKC".to_vec()), Err(Unsealable));

    assert!(commits_to_key(&sealed) && !commits_to_key(ciphertext));
    assert_eq!(unseal(&[1; 16], 7, &key, ciphertext.to_vec()), Ok(note("hello")));
}

#[test]
fn a_payload_is_not_inflated_beyond_the_bound() {
    let payload = note(&"a".repeat(5000));
    let (key, sealed) = Sealer::new([1; 16]).seal(0, &payload);
    assert_eq!(unseal_bounded(&[1; 16], 0, &key, sealed.clone(), 10_000), Err(Unsealable));
    assert_eq!(unseal_bounded(&[1; 16], 0, &key, sealed, 10_100), Ok(payload));
}

#[test]
fn text_that_appears_twice_is_stored_once() {
    let text: String = (0..100).map(|number| format!("{:x} ", number * 7919)).collect();
    let (key, sealed) = Sealer::new([1; 16]).seal(0, &note(&text));
    assert!(sealed.len() < text.len() + 90, "{} bytes for {}", sealed.len(), text.len());
    assert_eq!(unseal(&[1; 16], 0, &key, sealed), Ok(note(&text)));
}

#[test]
fn an_old_page_is_useless_once_a_key_in_it_is_destroyed() {
    let disk = SimulatedDisk::default();
    let mut sealer = Sealer::new([1; 16]);
    let keys: Vec<_> = (0..16_390).map(|position| sealer.seal(position, &note("")).0).collect();
    let ring = keyring(&disk);
    ring.append(0, &keys[..16_000]).unwrap();
    ring.append(16_000, &keys[16_000..]).unwrap();
    let old_page = disk.read(Path::new("/keys/pages/0000000001.0")).unwrap().unwrap();
    ring.destroy(&[16_385]).unwrap();

    let expected = [Some(keys[16_383].clone()), Some(keys[16_384].clone()), None, Some(keys[16_386].clone())];
    assert!(keyring(&disk).read(16_383..16_387).unwrap() == expected);
    assert_eq!(disk.list(Path::new("/keys/pages")).unwrap(), ["0000000000.0", "0000000001.1"]);
    disk.replace(Path::new("/keys/pages/0000000001.1"), &old_page).unwrap();
    assert!(keyring(&disk).read(16_385..16_386).is_err());
}

#[test]
fn an_attachment_streams_back_whole_or_not_at_all() {
    for size in [0, 1000, 256 << 10, (256 << 10) + 1] {
        let (disk, folder) = (Arc::new(SimulatedDisk::default()), Path::new("/payloads"));
        let bytes: Vec<_> = (0..size).map(|index| (index % 251) as u8).collect();
        let (blob, staged_size) = Staging::new(disk.clone(), folder).stage(&mut &bytes[..], 0).unwrap().unwrap();
        let attachments = Attachments::new(disk.clone(), folder);
        attachments.adopt(&[(9, 0, blob.staged.clone())]).unwrap();
        let read = || {
            let mut read = Vec::new();
            attachments.read(9, 0, &blob).unwrap().read_to_end(&mut read).map(|_| read)
        };
        assert!(read().unwrap() == bytes && staged_size == size);

        let file = disk.open(&attachments.list(0).unwrap()[0].1, Access::Write).unwrap().unwrap();
        file.truncate(file.size().unwrap() - 16).unwrap();
        assert!(read().is_err(), "{size} bytes, cut short");
    }
}

#[test]
fn a_master_key_can_come_from_a_command() {
    let load = |words: &[&str]| {
        MasterKeySource::Command(words.iter().map(|word| word.to_string()).collect())
            .load(&SimulatedDisk::default(), false)
    };
    assert!(load(&["echo", &"ab".repeat(32)]).is_ok());
    assert!(load(&["echo", "hunter2"]).err().is_some_and(|error| !error.to_string().contains("hunter2")));
    assert!(load(&["false"]).is_err());
}

#[test]
fn reopened_payloads_are_found_wherever_their_lengths_fall() {
    // The second length lies before, across and after the end of the first 64 KiB that are scanned.
    for first_bytes in 65_526..65_536 {
        let (disk, folder) = (Arc::new(SimulatedDisk::default()), Path::new("/payloads"));
        disk.create_folder(folder).unwrap();
        let stored = [vec![1; first_bytes], vec![2; 200_000], vec![], vec![3; 5]];
        let file = Payloads::open(disk.clone(), folder, 0, 1 << 20).unwrap().append(0, &stored).unwrap();
        let reopened = || Payloads::open(disk.clone(), folder, 4, 1 << 20).unwrap().read(0..4, usize::MAX).unwrap();
        assert!(reopened() == stored, "after {first_bytes} bytes");
        file.truncate(file.size().unwrap() - 1).unwrap();
        assert!(reopened() == stored[..3], "cut short, after {first_bytes} bytes");
    }
}
