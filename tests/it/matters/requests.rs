//! Access requests.

use serde_json::json;

use super::*;

fn archive() -> Annals {
    let annals = Annals::new();
    let letter = |id: u32, from: &str, to: &str, body: &str| {
        let headers = format!(
            "Message-ID: <{id}@example.com>\nDate: 14 Mar 2026 {id:02}:00:00 +0000\nFrom: {from}\n{to}\nSubject: Note {id}"
        );
        receive(&annals, &format!("{headers}\n\n{body}\n"));
    };
    let (ada, bo) = ("Ada M. Quill <ada@example.com>", "Bo Lind <bo@example.com>");
    letter(1, ada, "To: bo@example.com", "written");
    letter(
        2,
        bo,
        "To: ada@example.com\nBcc: Dee Marsh <dee@example.com>",
        "received. Bo says call Cy Fenn at cy@example.org on 555-0199",
    );
    letter(3, bo, "To: Cy Fenn <cy@example.com>", "named: QUILL, Ada is late. So is Imogen Vale.");
    letter(4, bo, "To: cy@example.com", "unrelated: a quill for Ada Lovelace");
    annals
}

fn subjects(annals: &Annals, out: &str) -> Vec<String> {
    let lines = fs::read_to_string(annals.path(&format!("{out}/messages.jsonl"))).unwrap();
    lines.lines().map(|line| text(&serde_json::from_str::<Value>(line).unwrap()["subject"])).collect()
}

#[test]
fn a_request_gives_what_they_wrote_were_sent_and_are_named_in_with_a_cover_page() {
    let annals = archive();
    act(&annals, &["export", "--person", "Bo Lind", "--recipient", "the regulator", "--out", "earlier"]);
    annals.one(&["policy", "set", &annals.file("policy.toml", "[[rule]]\nname = 'all'\ndelete_after = '7 years'")]);
    act(&annals, &["export", "--about", "ada@example.com", "--out", "out"]);
    assert_eq!(subjects(&annals, "out"), ["Note 1", "Note 2", "Note 3"]);
    let cover = fs::read_to_string(annals.path("out/cover.txt")).unwrap();
    for said in [
        "For Ada M. Quill",
        "you wrote: 1",
        "addressed to you: 1",
        "for the regulator",
        "deleted after 7 years",
        "supervisory",
    ] {
        assert!(cover.contains(said), "{said}: {cover}");
    }
    act(&annals, &["export", "--about", "ada@example.com", "--format", "eml", "--out", "mail"]);
    assert!(
        ["out", "mail"].iter().all(|out| !letters_in(&annals, out).contains("dee")),
        "a blind copy is not hers to learn of"
    );
}

#[test]
fn someone_who_is_only_a_name_is_answered_too() {
    let annals = archive();
    act(&annals, &["export", "--about", "Imogen Vale", "--out", "out"]);
    assert_eq!(subjects(&annals, "out"), ["Note 3"]);
    act(&annals, &["export", "--about", "Imogen Vale", "--also", "Lovelace", "--out", "more"]);
    assert_eq!(subjects(&annals, "more"), ["Note 3", "Note 4"]);
}

#[test]
fn others_details_can_be_masked_before_it_leaves() {
    let annals = archive();
    for format in ["jsonl", "eml"] {
        act(
            &annals,
            &[
                "export",
                "--about",
                "ada@example.com",
                "--mask-others",
                "--mask",
                "555-0199",
                "--format",
                format,
                "--out",
                format,
            ],
        );
        let all = letters_in(&annals, format);
        assert!(
            !["lind", "fenn", "bosays", "boexample", "cyexample", "5550199"].iter().any(|word| all.contains(word)),
            "{all}"
        );
        assert!(all.contains("quilladaislate") && all.contains("adaexamplecom"));
    }
    act(&annals, &["matter", "create", "case", "--about", "ada@example.com"]);
    within(&annals, &["matter", "mask", &id(&annals, 3), "--text", "So is Imogen Vale."]);
    assert_eq!(within(&annals, &["export", "--out", "reviewed", "--reason", "r"])["messages"], json!(3));
    assert!(
        !letters_in(&annals, "reviewed").contains("imogen") && fs::exists(annals.path("reviewed/cover.txt")).unwrap()
    );
}

#[test]
fn what_another_has_had_erased_is_not_given() {
    let annals = archive();
    act(&annals, &["hold", "add", "all", "--source", "email"]);
    assert_eq!(act(&annals, &["erase", "--person", "bo@example.com"])["withheld"], 3);
    act(&annals, &["export", "--about", "ada@example.com", "--include-hidden", "--out", "out"]);
    assert_eq!(subjects(&annals, "out"), ["Note 1"]);
}

#[test]
fn an_address_spells_a_name_and_what_looks_like_theirs_is_pointed_out() {
    let annals = archive();
    receive(&annals, &mail("5", "imogen.vale@example.com", 5, "Note 5", "", "mine"));
    receive(&annals, &mail("6", "ivale@example.org", 6, "Note 6", "", "mine too"));
    let made = act(&annals, &["export", "--about", "imogen.vale@example.com", "--out", "out"]);
    assert_eq!(
        (subjects(&annals, "out"), &made["look_alikes"]),
        (vec!["Note 3".into(), "Note 5".into()], &json!(["ivale@example.org"]))
    );
    receive(
        &annals,
        &with_file("7", "bo@example.com", 7, "Note 7", "Ask Imogen R. Vale", ("Cy_Fenn_review.txt", "fine")),
    );
    act(
        &annals,
        &["export", "--about", "Imogen Vale", "--also", "ivale@example.org", "--mask-others", "--out", "more"],
    );
    assert_eq!(subjects(&annals, "more"), ["Note 3", "Note 5", "Note 6", "Note 7"]);
    assert!(!letters_in(&annals, "more").contains("fenn"));
}
