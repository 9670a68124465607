//! What one matter keeps back, in exports that are not of it.

use serde_json::json;

use super::*;
use crate::support::said;

const SECRETS: [&str; 3] = ["exposure", "ninemillion", "imogen"];

fn reviewed() -> Annals {
    let annals = matter(&[]);
    receive(
        &annals,
        &mail("5", "cy@example.com", 13, "Heard", "", &format!("Bo Lind wrote:\n> {ADVICE}\n\nGoodness.")),
    );
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2)]);
    within(&annals, &["matter", "mask", &id(&annals, 3), "--text", SALARY]);
    annals
}

fn export(annals: &Annals, out: &str, more: &[&str]) -> (Value, String) {
    (annals.one(&[&["export", "--out", out, "--reason", "r"], more].concat()), letters_in(annals, out))
}

#[test]
fn an_export_of_no_matter_keeps_back_what_is_privileged_and_its_copies_also_after_the_case() {
    let annals = reviewed();
    for format in ["jsonl", "csv", "mbox", "eml", "rsmf"] {
        let (made, all) = export(&annals, format, &["--everything", "--format", format]);
        assert!(!SECRETS.iter().any(|it| all.contains(it)), "{format}");
        assert_eq!((&made["ids"]["withheld"], &made["masked_for_export"]), (&json!([id(&annals, 2)]), &json!(2)));
        assert_eq!(made["follows_matters"], json!(["case"]));
    }
    act(&annals, &["matter", "close", "case"]);
    let (made, all) = export(&annals, "request", &["--about", "bo@example.com"]);
    assert!(made["withheld"] == 1 && all.contains("goodness") && !SECRETS.iter().any(|it| all.contains(it)));
    assert!(all.contains("withheldasprivileged1"), "the cover page says so");
    assert_eq!(export(&annals, "lunch", &["--matching", "kumquat"]).0["follows_matters"], json!([]));

    let (made, all) = export(&annals, "whole", &["--everything", "--include-privileged"]);
    assert!(made["withheld"] == 0 && SECRETS.iter().all(|it| all.contains(it)));
    assert!(text(&annals.all(&["export", "list"]).pop().unwrap()["scope"]).contains("with what is privileged"));
}

#[test]
fn a_request_that_is_a_matter_follows_the_others_and_a_production_its_own_reviewers() {
    let annals = reviewed();
    act(&annals, &["matter", "create", "request", "--about", "bo@example.com"]);
    let (_, all) = export(&annals, "request", &["--matter", "request", "--format", "dat", "--bates", "R"]);
    assert!(!SECRETS.iter().any(|it| all.contains(it)));
    assert_eq!(column(&records(&annals, "request"), "TREATMENT"), ["withheld", "masked"]);
    assert_eq!(fs::read_to_string(annals.path("request/privilege-log.csv")).unwrap().lines().count(), 3);

    act(&annals, &["matter", "create", "waived", "--custodian", "bo@example.com"]);
    let (made, _) = export(&annals, "waived", &["--matter", "waived"]);
    assert_eq!((&made["withheld"], &made["ids"]["privileged_elsewhere"]), (&json!(0), &json!([id(&annals, 2)])));
}

#[test]
fn a_message_that_changed_after_it_was_masked_is_withheld() {
    let mut record = said("1", "ops", "Ada", 1, "the code is 4417");
    let annals = Annals::with(&[record.clone()]);
    act(&annals, &["matter", "create", "case", "--custodian", "Ada"]);
    within(&annals, &["matter", "mask", &annals.id("1"), "--text", "4417"]);
    (record["text"], record["edited_at"]) = (json!("it is four four one seven"), json!("2026-03-03T00:00:00Z"));
    annals.one(&["import", &annals.lines("later.jsonl", &[record])]);
    let (made, all) = export(&annals, "out", &["--about", "Ada"]);
    assert!(made["withheld"] == 1 && !all.contains("fourfour"));
}
