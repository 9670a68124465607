//! Policies, labels, triggers and plans, as an officer uses them.

use serde_json::{Value, json};

use crate::support::{Annals, Ran, files_under, text};

const POLICY: &str = r#"grace = "0 days"

[[rule]]
name = "everything"
delete_after = "3 years"

[[rule]]
name = "trading-desk"
conversations = ["trading"]
keep_for = "100 years"
delete_after = "100 years"
legal_basis = "SEC 17a-4"
"#;

fn old(id: &str, conversation: &str, text: &str) -> Value {
    json!({"id": id, "conversation": conversation, "author": "Ada", "sent_at": "2001-02-03T04:05:06Z", "text": text})
}

fn archive(policy: &str) -> Annals {
    let annals =
        Annals::with(&[old("1", "general", "quokka lunch"), old("2", "trading", "sell"), old("3", "legal", "brief")]);
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    annals
}

fn tally(plan: &Value) -> [u64; 3] {
    ["tombstone", "purge", "held"].map(|count| plan[count].as_u64().unwrap())
}

#[test]
fn a_reviewed_plan_purges_what_no_rule_or_hold_keeps() {
    let annals = archive(POLICY);
    let (lunch, trade) = (annals.id("1"), annals.id("2"));
    let stale = text(&annals.one(&["retention", "plan"])["id"]);
    annals.one(&["hold", "add", "case", "--conversation", "legal", "--reason", "a dispute"]);
    annals.json(&["retention", "apply", &stale]).fails(5, "holds have changed");

    let plan = annals.one(&["retention", "plan", "--ids"]);
    assert_eq!((tally(&plan), &plan["ids"]["purge"]), ([2, 1, 1], &json!([lunch])));
    assert_eq!(tally(&annals.one(&["retention", "plan", "--at", "2101-02-04"])), [3, 2, 1]);
    assert!(annals.run(&["retention", "plan"]).exits(0).stdout.contains("everything: general"));
    annals.run(&["retention", "apply"]).fails(2, "nobody to ask");
    assert_eq!(annals.one(&["retention", "apply", "--dry-run"])["dry_run"], true);
    assert_eq!(tally(&annals.one(&["retention", "apply", &text(&plan["id"])])), [2, 1, 1]);
    assert_eq!(annals.one(&["status"])["messages"], json!({"live": 1, "tombstoned": 1, "purged": 1}));

    let explained = annals.one(&["retention", "explain", &trade]);
    for date in ["keep_until", "tombstone_at", "purge_at"] {
        assert_eq!(explained[date], "2101-02-03T04:05:06Z");
    }
    annals.json(&["purge", &trade, "--reason", "haste"]).exits(5);
    assert!(annals.run(&["retention", "explain", &lunch]).exits(0).stdout.contains("cause: rule"));
    let actions = Vec::from_iter(annals.all(&["audit", "list"]).iter().map(|entry| text(&entry["action"])));
    assert!(["policy_set", "retention_run", "purge"].iter().all(|action| actions.contains(&(*action).into())));
    annals.assert_sound();
}

#[test]
fn a_policy_with_a_mistake_or_against_a_lock_changes_nothing() {
    let locked = format!("{POLICY}locked = true\n");
    let annals = archive(&locked);
    let misspelt = annals.file("bad.toml", POLICY.replace("conversations", "converstions"));
    for verb in ["check", "set"] {
        annals
            .run(&["policy", verb, &misspelt])
            .fails(2, "bad.toml, line 9: there is no key `converstions`; did you mean");
        annals.run(&["policy", verb, &annals.file("short.toml", locked.replace("100", "99"))]).fails(5, "is locked");
    }
    let shown = annals.one(&["policy", "show"]);
    assert_eq!((&shown["version"], text(&shown["text"])), (&json!(1), locked.clone()));
    let utf16 =
        Vec::from_iter(format!("\u{FEFF}{locked}").replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(annals.one(&["policy", "set", &annals.file("notepad.toml", &utf16)])["version"], 2);
    let elsewhere = Annals::new();
    assert_eq!(elsewhere.one(&["policy", "check", &elsewhere.file("policy.toml", POLICY)])["ok"], true);
}

#[test]
fn the_second_approver_acts_by_another_token() {
    let annals = archive(&format!("purge_needs_approval = true\n{POLICY}"));
    let token = |name, role| text(&annals.one(&["token", "create", name, "--role", role])["token"]);
    let (first, second, reader) =
        (token("first", "compliance"), token("second", "compliance"), token("third", "reader"));
    let plan = text(&annals.one(&["retention", "plan"])["id"]);
    let by = |token: &str, verb: &str| -> Ran {
        annals.command(&["retention", verb, &plan, "--yes"]).env("ANNALS_TOKEN", token).output().unwrap().into()
    };
    annals.json(&["retention", "approve", &plan]).fails(5, "must act by a token");
    by(&reader, "approve").fails(5, "may not do this");
    by(&first, "approve").exits(0);
    by(&first, "apply").fails(5, "second approver");
    by(&second, "approve").exits(0);
    assert!(by(&first, "apply").exits(0).stdout.contains("purged 2"));
}

#[test]
fn a_label_and_a_trigger_set_the_dates() {
    let annals =
        archive("[[rule]]\nname = 'contracts'\nlabels = ['Contract']\ntrigger = 'ended'\nkeep_for = '6 years'");
    let id = annals.id("3");
    assert_eq!(annals.one(&["label", "add", "contract", "--matching", "brief", "--reason", "signed"])["changed"], 1);
    assert_eq!(annals.one(&["retention", "explain", &id])["kept_indefinitely"], true);
    annals.json(&["trigger", "set", "ended", "--reason", "over"]).fails(2, "nothing is selected");
    annals.one(&["trigger", "set", "ended", "--conversation", "legal", "--at", "2099-05-01", "--reason", "over"]);
    assert_eq!(annals.one(&["retention", "explain", &id])["keep_until"], "2105-05-01T00:00:00Z");
    annals.one(&["trigger", "cancel", "ended", "--all", "--reason", "renewed"]);
    assert_eq!(annals.one(&["retention", "explain", &id])["kept_indefinitely"], true);
    assert_eq!(
        (annals.all(&["trigger", "list"]).len(), annals.one(&["label", "list"])["messages"].clone()),
        (2, json!(1))
    );
}

#[test]
fn what_is_never_to_be_recorded_is_only_counted() {
    let annals = Annals::new();
    annals.json(&["init"]).exits(0);
    annals.one(&[
        "policy",
        "set",
        &annals.file("p.toml", "[[rule]]\nname = 'hr'\nconversations = 'HR'\nnever_record = true"),
    ]);
    let secret = json!({"id": "1", "conversation": "hr", "author": "Wombat", "sent_at": "2026-03-01T00:00:00Z", "text": "wombat"});
    let summary = annals.one(&["import", &annals.lines("chat.jsonl", &[secret, old("2", "general", "hello")])]);
    assert_eq!((&summary["added"], &summary["excluded"]), (&json!(1), &json!(1)));
    assert_eq!((annals.all(&["people"]).len(), annals.texts(&["list"])), (1, vec!["hello".to_owned()]));
    // Or a server may still be making the index, whose temporary files come and go.
    annals.close_segments();
    for file in files_under(&annals.data) {
        assert!(!std::fs::read(&file).unwrap().windows(5).any(|bytes| bytes == b"ombat"), "{}", file.display());
    }
}

#[test]
fn the_second_approver_is_also_needed_to_purge_erase_or_redact_by_hand() {
    let annals = archive("purge_needs_approval = true");
    let token = |name| text(&annals.one(&["token", "create", name, "--role", "compliance"])["token"]);
    let (first, second) = (token("first"), token("second"));
    let by = |token: &str, words: &[&str], more: &[&str]| -> Ran {
        let words = [words, more, &["--json", "--yes", "--reason", "asked"]].concat();
        annals.command(&words).env("ANNALS_TOKEN", token).output().unwrap().into()
    };
    let (trade, brief) = (annals.id("2"), annals.id("3"));
    let deeds: [(&[&str], &[&str]); 3] = [
        (&["purge", &trade], &["purge", &trade, &brief]),
        (&["redact", "--passage", "quokka"], &["redact", "--passage", "brief"]),
        (&["erase", "--person", "Ada"], &["erase", "--person", "Ada", "--with-copies"]),
    ];
    for (deed, wider) in deeds {
        by(&first, deed, &["--approve"]).exits(0);
        by(&first, deed, &[]).fails(5, "second approver");
        let approval = by(&second, deed, &["--approve"]).exits(0).object()["entries"][0].clone();
        by(&first, wider, &[]).fails(5, "second approver");
        by(&first, deed, &[]).exits(0);
        let receipt = annals.all(&["receipt", "list"]).pop().unwrap()["receipt"].to_string();
        assert_eq!(annals.one(&["receipt", "show", &receipt])["authority"]["approval"], approval);
        if deed[0] == "redact" {
            by(&first, &["redact", "--passage", "lunch"], &[]).fails(5, "second approver");
        }
    }
    assert_eq!(annals.one(&["status"])["messages"]["purged"], 3);
    annals.assert_sound();
}

#[test]
fn a_plan_lists_the_quotes_that_its_purges_would_leave() {
    let sentence = "the quokka contract renews in March at nine percent above last year";
    let annals = Annals::with(&[old("1", "general", sentence), old("2", "trading", &format!("> {sentence}\nnoted"))]);
    annals.one(&["policy", "set", &annals.file("policy.toml", POLICY)]);
    for command in [&["retention", "plan"][..], &["retention", "apply", "--dry-run"]] {
        assert_eq!(annals.one(command)["traces"]["copies"], json!([annals.id("2")]));
    }
}
