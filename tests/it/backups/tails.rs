//! A backup hears of purges before it is refreshed, and a recovery that knows of a lost guard purges nothing.

use super::{archive, back_up, purge, recovered, warnings};
use crate::{
    masks::{SECRET, WHY, act, add, mail},
    scanner::scan_sealed,
    server::running::{Server, until},
    support::{Annals, copy_folder, files_under, said},
};

#[test]
fn a_recovery_repeats_later_purges_and_masks_unasked() {
    let annals =
        Annals::with(&[said("1", "ops", "Bo", 1, SECRET), said("2", "ops", "Ada", 2, &format!("He wrote: {SECRET}"))]);
    back_up(&annals);
    // Enough to begin another log file.
    annals.one(&[
        "import",
        &annals.lines("more.jsonl", &Vec::from_iter((3..25_000).map(|id| said(&id.to_string(), "more", "Cy", 3, "x")))),
    ]);
    act(&annals, &["purge", annals.all(&["list", "--person", "Bo"])[0]["id"].as_str().unwrap()]);
    assert!(files_under(annals.path("backup/tail").as_ref()).len() > 1);
    assert_eq!(recovered(&annals, &[]).0.texts(&["list"]), ["He wrote: [masked]"]);

    back_up(&annals);
    assert_eq!(files_under(annals.path("backup/tail").as_ref()).len(), 0);
}

#[test]
fn a_recovery_keeps_the_rest_of_a_message_that_lost_a_quote_or_a_word_of_a_header() {
    let annals = Annals::new();
    add(&annals, "1.eml", &mail("1", "bo@example.com", 10, "Falcon", "", SECRET));
    add(&annals, "2.eml", &mail("2", "ada@example.com", 11, "Lunch", "", &format!("Noted.\n\n> {SECRET}")));
    add(&annals, "3.eml", &mail("3", "cy@example.com", 12, "Tea", "X-Mailer: zebrax\n", "At four."));
    back_up(&annals);
    act(&annals, &["erase", "--person", "bo@example.com", "--with-copies"]);
    purge(&annals, "zebrax");
    let again = recovered(&annals, &[]).0;
    assert_eq!(again.texts(&["list"]), ["Noted.\n\n> [redacted]", "At four."]);
    assert_eq!([scan_sealed(&again, "envelope"), scan_sealed(&again, "zebrax")].concat(), [0; 0]);
}

#[test]
fn neither_a_drill_nor_a_copy_of_the_folder_writes_to_the_backup() {
    let annals = archive();
    back_up(&annals);
    let (drill, copy) = (recovered(&annals, &[]).0, Annals::new());
    copy_folder(&annals.alone().data, &copy.data);
    for other in [drill, copy] {
        purge(&other, "zebrax");
    }
    assert_eq!(files_under(annals.path("backup/tail").as_ref()).len(), 0);
}

#[test]
fn a_backup_that_is_gone_or_hangs_holds_no_purge_up() {
    let annals = archive();
    back_up(&annals);
    let label = annals.alone().path("backup/annals-backup.json");
    std::fs::remove_file(&label).unwrap();
    let purging = |word| annals.json(&["purge", "--matching", word, WHY[0], WHY[1]]);
    purging("zebrax").fails(0, "it is not there");
    assert!(std::process::Command::new("mkfifo").arg(&label).status().unwrap().success());
    purging("quuxly").fails(0, "it is slow");
    assert!(warnings(&annals).contains("predates 2 purges"));
}

#[test]
fn a_scheduled_backup_is_refreshed_after_a_purge() {
    let annals = archive();
    back_up(annals.alone());
    std::fs::write(
        annals.data.join("annals.toml"),
        "\n[backup]\nto = '../backup'\nrecovery_key_file = '../recovery.key'\n[schedules]\nbackup = '1 day'",
    )
    .unwrap();
    let _server = Server::start(&annals);
    let receipt = purge(&annals, "zebrax");
    until("the backup is cleared", || annals.one(&["receipt", "show", &receipt])["backups_cleared"][0].is_object());
}

#[test]
fn nothing_is_purged_until_each_lost_guard_is_back_or_waived() {
    let annals = archive();
    back_up(&annals);
    for name in ["first", "second", "ended"] {
        act(&annals, &["hold", "add", name, "--conversation", "lunch"]);
    }
    act(&annals, &["hold", "release", "ended"]);
    for is_waived in [false, true] {
        let (again, report) = recovered(&annals, &[]);
        assert_eq!(report["guards_lost"], 2);
        assert_eq!(act(&again, &["erase", "--person", "Bo"])["purged"], 0);
        for name in ["first", "unrelated"] {
            act(&again, &["hold", "add", name, "--conversation", "lunch"]);
            again.json(&["purge", "--matching", "zebrax", WHY[0], WHY[1]]).exits(5);
        }
        match is_waived {
            true => assert_eq!(act(&again, &["retention", "resume"])["waived"].as_array().unwrap().len(), 1),
            false => drop(act(&again, &["hold", "add", "second", "--conversation", "lunch"])),
        }
        assert_eq!(act(&again, &["purge", "--matching", "zebrax"])["changed"], 1);
    }
}
