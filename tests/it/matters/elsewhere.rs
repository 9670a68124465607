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
        assert_eq!(made["other_matters"], json!(["case"]));
    }
    act(&annals, &["matter", "close", "case"]);
    let (made, all) = export(&annals, "request", &["--about", "bo@example.com"]);
    assert!(made["withheld"] == 1 && all.contains("goodness") && !SECRETS.iter().any(|it| all.contains(it)));
    assert!(all.contains("withheldasprivileged1"), "the cover page says so");
    assert_eq!(export(&annals, "lunch", &["--matching", "kumquat"]).0["other_matters"], json!([]));

    let (made, all) = export(&annals, "whole", &["--everything", "--include-privileged"]);
    assert!(made["withheld"] == 0 && SECRETS.iter().all(|it| all.contains(it)));
    assert!(text(&annals.all(&["export", "list"]).pop().unwrap()["scope"]).contains("with what is privileged"));
}

#[test]
fn a_request_that_is_a_matter_follows_the_others() {
    let annals = reviewed();
    act(&annals, &["matter", "create", "request", "--about", "bo@example.com"]);
    let (_, all) = export(&annals, "request", &["--matter", "request", "--format", "dat", "--bates", "R"]);
    assert!(!SECRETS.iter().any(|it| all.contains(it)));
    assert_eq!(column(&records(&annals, "request"), "TREATMENT"), ["withheld", "masked"]);
    assert_eq!(fs::read_to_string(annals.path("request/privilege-log.csv")).unwrap().lines().count(), 3);
}

#[test]
fn a_production_is_refused_while_it_would_give_what_another_matter_keeps_back() {
    let annals = reviewed();
    let second = ["--matter", "second"];
    let attempt = |out| annals.json(&["export", "--out", out, "--reason", "r", "--matter", "second"]);
    act(&annals, &["matter", "create", "second", "--since", "2026-01-01"]);
    let [advice, staff, quote] = [2, 3, 5].map(|number| id(&annals, number));
    attempt("out").fails(5, &format!("in case would go out in {advice}, {staff}, {quote}"));
    let (made, all) = export(&annals, "waived", &["--matter", "second", "--include-privileged"]);
    assert!(made["withheld"] == 0 && SECRETS.iter().all(|it| all.contains(it)));

    annals.one(&[&["tag", "add", "privileged", &advice], &second[..]].concat());
    annals.one(&[&["matter", "mask", "--copies"], &second[..]].concat());
    annals.one(&[&["matter", "mask", &staff, "--text", "412,000"], &second[..]].concat());
    attempt("out").fails(5, &format!("would go out in {staff}"));
    annals.one(&[&["matter", "mask", &staff, "--text", SALARY], &second[..]].concat());
    attempt("out").exits(0);
    assert!(!SECRETS.iter().any(|it| letters_in(&annals, "out").contains(it)));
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
    assert!(made["ids"]["outdated"] == json!([annals.id("1")]) && !all.contains("fourfour"));
}

#[test]
fn a_closed_matters_copies_stay_back_when_their_source_and_its_terms_are_purged() {
    let annals = matter(&[]);
    receive(&annals, &mail("6", "cy@example.com", 12, "Outside", "", &format!("It says:\n> {ADVICE}")));
    receive(&annals, &mail("5", "ada@example.com", 13, "Heard", "", &format!("Bo wrote:\n> {ADVICE}\n\nGoodness.")));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2), &id(&annals, 3)]);
    let opened = annals.one(&["matter", "list"])["position"].to_string();
    act(&annals, &["matter", "close", "case"]);
    act(&annals, &["purge", &id(&annals, 2), "--keep-copies"]);
    act(&annals, &["audit", "purge-terms", &opened]);
    let (made, all) = export(&annals, "out", &["--everything", "--include-hidden"]);
    assert!(all.contains("goodness") && !SECRETS.iter().any(|it| all.contains(it)));
    assert_eq!(made["ids"]["masked"], json!([id(&annals, 6), id(&annals, 5)]));
    annals.assert_sound();
}

#[test]
fn each_matter_keeps_back_its_own_and_a_single_word_only_within_itself() {
    let annals = Annals::with(&[
        said("1", "legal", "Ada", 1, "Offer them 40 percent, and drop the harbour claim"),
        said("2", "legal", "Ada", 2, "Is 40 enough?"),
        said("3", "board", "Bo", 1, ADVICE),
        said("4", "ops", "Cy", 3, "The bus costs 40"),
        said("5", "ops", "Cy", 4, "Will they drop the harbour claim?"),
        said("6", "ops", "Cy", 5, &format!("Bo says: {ADVICE}")),
    ]);
    act(&annals, &["matter", "create", "case", "--conversation", "legal"]);
    act(&annals, &["matter", "create", "other", "--conversation", "board"]);
    within(&annals, &["matter", "mask", &annals.id("1"), "--text", "40", "--text", "harbour claim"]);
    annals.one(&["tag", "add", "privileged", &annals.id("3"), "--matter", "other"]);
    let (made, all) = export(&annals, "out", &["--everything"]);
    assert_eq!(made["ids"]["masked"], json!(["1", "2", "5", "6"].map(|it| annals.id(it))));
    assert!(all.contains("buscosts40") && !all.contains("harbour") && !all.contains("exposure"));
    assert_eq!(made["other_matters"], json!(["case", "other"]));
}
