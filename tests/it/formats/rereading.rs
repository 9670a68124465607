//! `tests/formats/make-readings` wrote the files.

use super::*;

const MISSED: [&str; 8] = ["sgraffito", "①番", "feldspar", "celadon", "tenmoku", "majolica", "wedging", "porringer"];
const IMPORT: [&str; 3] = ["import", "Studio.mbox", "rows.jsonl"];

fn found(annals: &Annals, word: &str) -> Vec<String> {
    annals.texts(&["list", "--matching", word])
}

#[test]
fn reread_gives_what_a_fresh_import_does_and_then_an_import_adds_nothing() {
    let (annals, fresh) = (kept("v1-readings"), Annals::new());
    fresh.one(&["import", &annals.path("Studio.mbox"), &annals.path("rows.jsonl")]);
    assert_eq!(annals.one(&["status"])["reread_due"], 8);
    assert!(found(&annals, "feldspar").is_empty());
    // Until then, a hold by words keeps what they may be hidden in.
    annals.one(&["hold", "add", "h", "--matching", "feldspar", "--reason", "a test"]);
    annals.json(&["purge", "--matching", "Packed", "--reason", "a test"]).exits(5);

    assert_eq!(annals.one(&["reread"])["read"], 8);
    for word in MISSED {
        assert!(found(&annals, word).len() == 1 && found(&annals, word) == found(&fresh, word), "{word}");
        assert_eq!(annals.texts(&["search", word]), fresh.texts(&["search", word]), "{word}");
    }
    assert!(annals.one(&["status"])["reread_due"] == 0 && annals.one(&["reread"])["read"] == 0);
    assert_eq!(counts(&annals.one(&IMPORT))[..2], [0, 0]);
    assert_eq!(annals.all(&["conversations"]).len(), 2);
    annals.assert_sound();
}

#[test]
fn an_import_before_reread_stores_no_mail_twice_and_reads_it_better() {
    let annals = kept("v1-readings");
    assert_eq!(annals.one(&IMPORT)["added"], 0);
    assert_eq!(MISSED.map(|word| found(&annals, word).len()), [1; 8]);
    assert_eq!(scan(&annals, "quokkaz"), [""; 0]);
    annals.assert_sound();
}

#[test]
fn what_was_purged_stays_out_however_much_better_it_is_read() {
    let annals = kept("v1-readings");
    fs::remove_dir_all(&annals.data).unwrap();
    fs::rename(annals.path("purged"), &annals.data).unwrap();
    assert_eq!(counts(&annals.one(&IMPORT)), [0, 0, 0, 8, 0]);
}

#[test]
fn a_redacted_passage_stays_out_and_a_purge_takes_every_reading() {
    let annals = kept("v1-readings");
    annals.one(&["reread"]);
    assert!(scan(&annals, "quokkaz").is_empty() && !scan(&annals, "feldspar").is_empty());
    annals.one(&["export", "--matching", "code", "--out", "out", "--reason", "a test"]);
    let exported = files_under(Path::new(&annals.path("out")));
    assert!(exported.iter().all(|path| !String::from_utf8_lossy(&fs::read(path).unwrap()).contains("quokkaz")));

    assert_eq!(annals.one(&["purge", "--where", "feldspar OR sgraffito", "--reason", "a test"])["changed"], 2);
    assert_eq!([scan(&annals, "feldspar"), scan(&annals, "sgraffito")].concat(), [""; 0]);
    annals.assert_sound();
}
