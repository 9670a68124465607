//! Documents as sources of their own.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use annals_import::{Collected, Format, Options};
use annals_proto::{Channel, Record};

fn options() -> Options {
    Options { format: Some(Format::Document), ..Options::default() }
}

fn save(path: &Path, text: &str, second: u64) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    let file = fs::File::options().write(true).open(path).unwrap();
    file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(second)).unwrap();
}

fn are_one_message(a: &Record, b: &Record) -> bool {
    a.key == b.key || a.aliases.iter().any(|alias| b.aliases.contains(alias))
}

#[test]
fn a_changed_file_is_a_later_version_of_the_same_message() {
    let folder = tempfile::tempdir().unwrap();
    let plan = folder.path().join("handbook/plan.md");
    save(&plan, "Ship in May", 1_600_000_000);
    let before = Collected::from_path(plan.parent().unwrap(), &options()).unwrap();
    save(&plan, "Ship in June", 1_700_000_000);
    let after = Collected::from_path(&plan, &options()).unwrap();
    assert_eq!((before.texts(), after.texts()), (vec!["Ship in May"], vec!["Ship in June"]));
    let (old, new) = (&before.records[0], &after.records[0]);
    assert!(old.key == new.key && old.versions[0].edited_at < new.versions[0].edited_at);
    assert_eq!((&*new.conversation.as_ref().unwrap().name, after.channels[0]), ("handbook", Channel::Document));
}

#[test]
fn a_copied_folder_matches_but_a_namesake_does_not() {
    let record = |path, text| Collected::from_files(&[(path, text)], &options()).unwrap().records.remove(0);
    assert!(are_one_message(&record("a/notes.md", "one"), &record("copy/notes.md", "one")));
    assert!(!are_one_message(&record("a/notes.md", "one"), &record("b/notes.md", "two")));
    let twins = Collected::from_files(&[("d/a/x.md", "same"), ("d/b/x.md", "same")], &options()).unwrap();
    assert!(!are_one_message(&twins.records[0], &twins.records[1]));
}

#[test]
fn every_file_is_accounted_for() {
    let files = [("d/a.html", &b"<p>Hi"[..]), ("d/b.pdf", b"%PDF-1.4 broken"), ("d/c.png", b"\x89PNG\0")];
    let found = Collected::from_files(&files, &options()).unwrap();
    assert_eq!((found.texts(), &*found.rejections[0].file), (vec!["Hi"], "d/b.pdf"));
    assert_eq!(found.report.passed_over, ["d/c.png"]);
}

#[test]
fn documents_are_imported_only_when_asked_for() {
    let error = Collected::from_files(&[("plan.md", "# Plan")], &Options::default()).unwrap_err();
    assert!(error.help().contains("--format document"));
}
