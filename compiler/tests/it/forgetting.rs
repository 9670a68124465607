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
fn a_purge_also_reaches_renamed_edited_and_temporary_files() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    let (path, page) = site.page("conversations/quokka-");
    fs::rename(path, site.main.join("conversations/renamed.md")).unwrap();
    fs::write(site.main.join("conversations/7.tmp"), &page).unwrap();
    fs::write(site.page("people/bo-").0, &page).unwrap();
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
    // No page can be written while folders have the temporary files' names.
    let obstacles: Vec<_> = (0..8).map(|number| site.main.join(format!("conversations/{number}.tmp"))).collect();
    obstacles.iter().for_each(|path| fs::create_dir(path).unwrap());
    let id = id_of(&archive, "root");
    assert!(archive.write(|writer| writer.forget(&act(), &[id], Cause::Manual)).is_err());
    drop(archive);
    assert!(site.holds("wombat"));
    obstacles.iter().for_each(|path| fs::remove_dir(path).unwrap());
    let archive = site.open();
    assert!(!site.holds("wombat"));
    assert!(equals_replay(&archive));
}

/// As after a crash between a replay's pages and its ledger.
#[test]
fn pages_that_are_ahead_of_their_ledger_still_forget() {
    let site = Site::new();
    let archive = site.open();
    import(&archive, story()).unwrap();
    compile(&archive).unwrap();
    let ledger = site.ledger();
    let earlier = fs::read(&ledger).unwrap();
    import(&archive, [record("late", "ops", "Ada", 5, "numbat")]).unwrap();
    compile(&archive).unwrap();
    drop(archive);
    fs::write(ledger, earlier).unwrap();
    let archive = site.open();
    archive.purge(&act(), &[id_of(&archive, "late")], Cause::Manual).unwrap();
    assert!(!site.holds("numbat"));
}
