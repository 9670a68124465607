use crate::{
    server::running::token,
    support::{Annals, Ran, said, text},
};

fn archive() -> Annals {
    let mut edit = said("1", "ops", "Ada", 1, "budget approved");
    edit["edited_at"] = "2026-03-02T00:00:00Z".into();
    Annals::with(&[said("1", "ops", "Ada", 1, "budget doubtful"), edit, said("2", "board", "Bo", 2, "budget cuts")])
}

fn acting(annals: &Annals, token: &str, arguments: &[&str]) -> Ran {
    annals.command(&[&["--json", "--yes"], arguments].concat()).env("ANNALS_TOKEN", token).output().unwrap().into()
}

#[test]
fn a_scoped_reader_learns_nothing_outside_its_scope() {
    let annals = archive();
    let reader = token(&annals, "reader", &["--conversation", "ops"]);
    for command in [&["list"][..], &["search", "budget cuts"], &["conversations"], &["people"]] {
        let ran = acting(&annals, &reader, command).exits(0);
        assert!(
            ran.objects().len() == 1 && !["cuts", "board", "Bo"].iter().any(|word| ran.stdout.contains(word)),
            "{}",
            ran.stdout
        );
    }
    acting(&annals, &reader, &["show", &annals.id("2")]).fails(1, "there is no message");
    acting(&annals, &reader, &["list", "--person", "Bo"]).fails(2, "no person is called Bo");
    for command in [
        &["status"][..],
        &["audit", "list"],
        &["list", "--include-hidden", "--reason", "r"],
        &["forget", "--person", "Ada", "--reason", "r"],
    ] {
        acting(&annals, &reader, command).fails(5, "may not");
    }
}

#[test]
fn an_auditor_sees_no_content_and_a_revoked_token_nothing() {
    let annals = archive();
    let auditor = token(&annals, "auditor", &[]);
    acting(&annals, &auditor, &["verify"]).exits(0);
    assert!(!acting(&annals, &auditor, &["audit", "list"]).exits(0).stdout.contains(&auditor));
    acting(&annals, &auditor, &["search", "budget"]).fails(5, "may not");
    annals.one(&["token", "revoke", "auditor"]);
    acting(&annals, &auditor, &["verify"]).fails(5, "revoked");
}

#[test]
fn reading_what_is_hidden_takes_a_reason_and_is_audited() {
    let annals = archive();
    let (officer, hidden) = (token(&annals, "compliance", &[]), annals.id("2"));
    annals.one(&["forget", &hidden, "--reason", "test"]);
    assert!(acting(&annals, &officer, &["search", "doubtful cuts"]).exits(0).objects().is_empty());
    let found = acting(&annals, &officer, &["search", "doubtful cuts", "--include-hidden", "--reason", "case 114"])
        .exits(0)
        .objects();
    assert!(found.iter().any(|message| message["state"] == "tombstoned" && message["text"] == "budget cuts"));
    assert!(found.iter().any(|message| message["earlier_versions"][0]["text"] == "budget doubtful"));
    let entry = annals.all(&["audit", "list"]).pop().unwrap();
    assert_eq!(
        ["action", "actor", "reason"].map(|field| text(&entry[field])),
        ["compliance_read", "token:compliance", "case 114"]
    );
    assert!(entry["targets"].as_array().unwrap().contains(&hidden.into()));
}
