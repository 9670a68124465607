use std::fs;

use annals_archive::testing::{act, edited, id_of, import, record};
use annals_compiler::compile;
use annals_proto::{Attachment, Cause, Record};

use crate::{DAY_MINUTES, Site, assert_well_linked, equals_replay, forget, reply};

/// The message `secret` is the only one of its author, its conversation and its month, and `root` heads a thread.
fn story() -> Vec<Record> {
    let mut secret = record("secret", "quokka-room", "Quokka Jones", 40 * DAY_MINUTES, "quokka");
    secret.versions[0].subject = "About the quokka".into();
    secret.versions[0].attachments.push(Attachment { name: "quokka.pdf".into(), ..Attachment::default() });
    let root = record("root", "ops", "Ada", 0, "The password is wombat");
    let answer = reply("root", record("answer", "ops", "Bo", 1, "Please change it"));
    vec![edited(&root, 2, "The password is still wombat"), root, answer, secret]
}

#[test]
fn forgetting_reaches_every_page_and_restoring_brings_back_every_byte() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    let before = site.pages();
    assert!(before["index.md"].contains("wombat") && before["log.md"].contains("February"));
    forget(&archive, "secret");
    forget(&archive, "root");
    assert!(!["quokka", "wombat", "february"].iter().any(|word| site.holds(word)));
    assert_well_linked(&site.pages());
    let ids = ["secret", "root"].map(|key| id_of(&archive, key));
    archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap();
    compile(&archive).unwrap();
    assert_eq!(site.pages(), before);
}

#[test]
fn a_purge_takes_our_files_even_if_they_were_edited() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    let (path, page) = site.page("conversations/quokka-");
    fs::write(path, format!("{page}\nA remark.\n")).unwrap();
    archive.purge(&act(), &[id_of(&archive, "secret")], Cause::Manual).unwrap();
    assert!(!site.holds("quokka"));
    assert!(equals_replay(&archive));
}

#[test]
fn pages_that_have_lost_their_view_still_forget() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    drop(archive);
    site.delete_views();
    forget(&site.open(), "secret");
    assert!(!site.holds("quokka") && site.holds("wombat"));
}

#[test]
fn a_save_that_was_cut_short_is_finished_when_the_archive_opens() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    // No page can be written while a file is in the place of their folder.
    let (folder, away) = (site.main.join("conversations"), site.main.join("away"));
    fs::rename(&folder, &away).and_then(|()| fs::write(&folder, "")).unwrap();
    forget(&archive, "root");
    assert!(archive.view_problems().is_some());
    drop(archive);
    fs::remove_file(&folder).and_then(|()| fs::rename(&away, &folder)).unwrap();
    assert!(site.holds("wombat"));
    let archive = site.open();
    assert!(!site.holds("wombat"));
    assert!(equals_replay(&archive));
}

/// As after a crash between a replay's copy of the pages and its swap.
#[test]
fn pages_that_are_ahead_of_their_view_still_forget() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    let files = fs::read_dir(site.view_folder()).unwrap().map(|entry| entry.unwrap().path());
    let earlier = Vec::from_iter(files.map(|path| (fs::read(&path).unwrap(), path)));
    import(&archive, [record("late", "ops", "Ada", 5, "numbat")]).unwrap();
    compile(&archive).unwrap();
    drop(archive);
    earlier.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());
    let archive = site.open();
    archive.purge(&act(), &[id_of(&archive, "late")], Cause::Manual).unwrap();
    assert!(!site.holds("numbat"));
}
