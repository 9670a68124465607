use std::{fs, path::Path};

use annals_archive::{Layout, Options, SealedMap, testing::open_view_files};

use crate::support::{Annals, said, text};

fn archive() -> Annals {
    Annals::with(&[
        said("1", "ops", "Ada", 1, "first words"),
        said("2", "ops", "Bo", 2, "second words"),
        said("3", "lunch", "Bo", 3, "soup"),
    ])
}

fn put_back(annals: &Annals, folder: &str, files: &std::collections::BTreeMap<std::path::PathBuf, Vec<u8>>) {
    for (path, bytes) in files {
        let path = annals.data.join(folder).join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

#[test]
fn a_changed_byte_fails_verification_names_the_place_and_is_not_papered_over() {
    let annals = archive();
    annals.alone();
    for folder in ["log", "payloads"] {
        for (name, bytes) in annals.files(folder) {
            let path = annals.data.join(folder).join(&name);
            for index in [0, bytes.len() / 3, bytes.len() / 2, bytes.len() - 1] {
                let mut changed = bytes.clone();
                changed[index] ^= 4;
                fs::write(&path, &changed).unwrap();
                annals.json(&["status"]);
                let report = annals.json(&["verify"]).exits(4).object();
                assert!(
                    report["ok"] == false && text(&report["faults"][0]["file"]).contains(folder),
                    "{name:?} {index}: {report}"
                );
                assert!(fs::read(&path).unwrap() == changed);
            }
            fs::write(&path, bytes).unwrap();
        }
    }
    annals.assert_sound();
}

#[test]
fn an_archive_rolled_back_or_rewritten_whole_fails_against_an_earlier_checkpoint() {
    let annals = archive();
    let earlier = annals.alone().files("");
    annals.one(&["forget", &annals.id("1"), "--reason", "test"]);
    let checkpoint = annals.file("kept.checkpoint", annals.run(&["checkpoint"]).exits(0).stdout.replace('\n', "\r\n"));
    let key = annals.run(&["key"]).exits(0).stdout;
    let verify = || annals.run(&["verify", "--checkpoint", &checkpoint, "--key", key.trim()]);
    annals.one(&["restore", "--person", "Ada", "--reason", "test"]);
    verify().exits(0);

    fs::remove_dir_all(&annals.data).unwrap();
    put_back(&annals, "", &earlier);
    annals.run(&["verify"]).exits(0);
    assert!(verify().exits(4).stdout.contains("cut short"));
    annals.one(&["forget", "--person", "Bo", "--reason", "another history"]);
    assert!(verify().exits(4).stdout.contains("rewritten"));
    archive().run(&["verify", "--key", key.trim()]).exits(4);
    annals.run(&["verify", "--key", "nonsense"]).fails(2, "verifier key");
}

#[test]
fn an_auditor_verifies_a_copy_of_the_log_alone_and_learns_no_names_from_it() {
    let (annals, auditor) = (archive(), Annals::new());
    annals.one(&["purge", &annals.id("2"), "--reason", "a private reason"]);
    let log = annals.files("log");
    put_back(&auditor, "log", &log);
    let report = auditor.one(&["verify", "--key", &text(&annals.one(&["key"])["key"])]);
    assert!(
        report["checked"].to_string().contains("1 completed purge ")
            && report["not_checked"].to_string().contains("payloads")
    );
    assert_eq!(auditor.files("").len(), log.len(), "nothing is written");
    let clear = String::from_utf8_lossy(&log.into_values().flatten().collect::<Vec<_>>()).into_owned();
    assert!(!["words", "lunch", "tester", "private", "chat.jsonl"].iter().any(|word| clear.contains(word)));
}

#[test]
fn deleting_every_view_and_replaying_gives_the_same_digests_and_wiki() {
    let annals = archive();
    annals.one(&["compile"]);
    annals.one(&["purge", &annals.id("2"), "--reason", "test"]);
    annals.one(&["forget", &annals.id("3"), "--reason", "test"]);
    let digests = |arguments: &[&str]| {
        Vec::from_iter(annals.one(arguments)["views"].as_array().unwrap().iter().map(|view| text(&view["digest"])))
    };
    let before = (digests(&["replay", "--check"]), annals.files("wiki"), annals.all(&["search", "words"]));
    assert_eq!(before.0.len(), 3);
    annals.alone();
    ["views", "wiki", "state"].iter().for_each(|folder| fs::remove_dir_all(annals.data.join(folder)).unwrap());
    assert!((digests(&["replay"]), annals.files("wiki"), annals.all(&["search", "words"])) == before);
}

fn alter_an_identity(folder: &Path) {
    let store = rocksdb::DB::open_default(folder).unwrap();
    let (key, mut value) = store.prefix_iterator(b"i").next().unwrap().unwrap();
    *value.last_mut().unwrap() ^= 1;
    store.put(key, value).and_then(|()| store.flush()).unwrap();
}

#[test]
fn an_altered_view_fails_the_check_until_it_is_replayed() {
    let annals = archive();
    annals.one(&["compile"]);
    annals.alone();
    // As only someone with the master key could.
    let alter_a_page = |folder: &Path| {
        let options = Options::new(Layout::new(&annals.data));
        let mut map = SealedMap::open(&open_view_files(&options, options.disk.clone(), folder).unwrap()).unwrap();
        map.put(b"main\0xindex.md", b"by hand").and_then(|()| map.commit()).unwrap();
    };
    let alterations = [("store", &alter_an_identity as &dyn Fn(&Path)), ("wiki", &alter_a_page)];
    for (name, alter) in alterations {
        alter(&annals.view_folder(name));
        let replayed = annals.json(&["replay", "--check"]).exits(4).object();
        assert!(
            replayed["views"].as_array().unwrap().iter().any(|view| view["name"] == name && view["equal"] == false),
            "{replayed}"
        );
        annals.one(&["replay"]);
        annals.assert_sound();
    }
}
