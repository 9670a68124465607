use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use crate::support::{Annals, files_under, said, text};

/// A hold, a policy, a purge with a reason, and a message that was edited.
pub fn eventful() -> Annals {
    let mut edited = said("1", "ops", "Ada", 1, "kumquat again");
    edited["edited_at"] = json!("2026-03-05T12:00:00Z");
    let records = [said("1", "ops", "Ada", 1, "kumquat"), said("2", "ops", "Bo", 2, "medlar"), edited];
    let annals = Annals::with(&records);
    let policy =
        annals.file("policy.toml", "[[rule]]\nname = \"board\"\nsources = [\"board\"]\nkeep_for = \"3 years\"\n");
    annals.one(&["policy", "set", &policy]);
    annals.one(&["hold", "add", "case-114", "--matching", "kumquat", "--reason", "=quince, \"they\" said"]);
    annals.one(&["purge", &annals.id("2"), "--reason", "it said medlar"]);
    annals.one(&["hold", "release", "case-114", "--reason", "settled"]);
    annals
}

/// Saves what a command prints.
pub fn saved(annals: &Annals, name: &str, arguments: &[&str]) -> String {
    annals.file(name, annals.run(arguments).exits(0).stdout)
}

fn lines(path: &str) -> Vec<Value> {
    fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_bundle_explains_the_log_holds_no_content_and_verifies_read_only() {
    let (annals, auditor) = (eventful(), Annals::new());
    let (key, checkpoint) = (saved(&annals, "key", &["key"]), saved(&annals, "checkpoint", &["checkpoint"]));
    let bundle = annals.path("bundle");
    annals.one(&["audit", "bundle", "--out", &bundle]);
    let files = files_under(Path::new(&bundle));
    for file in &files {
        let held = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        assert!(
            !["kumquat", "medlar", "quince", "case-114", "3 years"].iter().any(|word| held.contains(word)),
            "{file:?}"
        );
        fs::set_permissions(file, fs::Permissions::from_mode(0o444)).unwrap();
    }
    let [hold] = &lines(&format!("{bundle}/holds.jsonl"))[..] else { panic!("one hold") };
    assert!(hold["released"]["actor"] == "tester", "{hold}");
    assert_eq!(lines(&format!("{bundle}/policies.jsonl"))[0]["version"], 1);
    assert_eq!(lines(&format!("{bundle}/actors.jsonl"))[0]["name"], "tester");

    for place in [&["verify", &bundle][..], &["verify", "--data", &bundle]] {
        let report = auditor.one(&[place, &["--key", &key, "--checkpoint", &checkpoint]].concat());
        assert!(report["checked"].to_string().contains("1 receipt agree"), "{report}");
        assert!(report["not_checked"].to_string().contains("holds are sealed"), "{report}");
    }
    assert!(files_under(Path::new(&bundle)).len() == files.len() && !auditor.data.exists());

    for file in &files {
        let bytes = fs::read(file).unwrap();
        fs::remove_file(file).unwrap();
        fs::write(file, [&bytes[..bytes.len() / 2], b"x", &bytes[bytes.len() / 2..]].concat()).unwrap();
        auditor.run(&["verify", &bundle, "--key", &key]).exits(4);
        fs::write(file, bytes).unwrap();
    }
    fs::remove_file(format!("{bundle}/head.note")).unwrap();
    assert!(auditor.run(&["verify", &bundle, "--key", &key]).exits(4).stdout.contains("head.note is missing"));
}

#[test]
fn a_bundle_whose_trail_was_doctored_and_signed_again_disagrees_with_its_log() {
    let annals = eventful();
    let bundle = annals.path("bundle");
    annals.one(&["audit", "bundle", "--out", &bundle]);
    let (trail, head) = (format!("{bundle}/audit.jsonl"), format!("{bundle}/head.note"));
    let hash = || annals_log::hex(ring::digest::digest(&ring::digest::SHA256, &fs::read(&trail).unwrap()).as_ref());
    let honest = hash();
    fs::write(&trail, fs::read_to_string(&trail).unwrap().replace("\"purge\"", "\"forget\"")).unwrap();
    let listed = fs::read_to_string(&head).unwrap().replace(&honest, &hash());
    let session = crate::server::running::hold(&annals);
    let signed = session.engine().unwrap().archive.sign_note(annals_log::note::split(&listed).unwrap().0).unwrap();
    fs::write(head, signed).unwrap();
    drop(session);
    let report = annals.json(&["verify", &bundle]).exits(4).object();
    assert_eq!(report["first_bad_position"], annals.all(&["audit", "list", "--action", "purge"])[0]["position"]);
}

#[test]
fn the_trail_is_filtered_and_exported_under_a_signed_head() {
    let annals = eventful();
    let actions = |filter: &[&str]| {
        Vec::from_iter(annals.all(&[&["audit", "list"], filter].concat()).iter().map(|entry| text(&entry["action"])))
    };
    let purge = &annals.all(&["audit", "list", "--action", "purge"])[0];
    assert_eq!(actions(&["--action", "hold_add", "--action", "hold_release"]), ["hold_add", "hold_release"]);
    assert_eq!(actions(&["--target", &text(&purge["targets"][0]), "--actor", &text(&purge["actor_id"])]), ["purge"]);
    assert!(actions(&["--since", &text(&purge["at"]), "--until", &text(&purge["at"])]).contains(&"purge".into()));
    assert_eq!(actions(&["--actor", "Tester", "--since", "2001-01-01"]), actions(&[]));
    assert!(actions(&["--actor", "nobody"]).is_empty() && actions(&["--until", "2001-01-01"]).is_empty());
    annals.run(&["audit", "list", "--target", "é7"]).fails(2, "not an id");

    let (key, whole, part) = (saved(&annals, "key", &["key"]), annals.path("whole"), annals.path("part"));
    annals.one(&["audit", "list", "--out", &whole]);
    let rows = lines(&format!("{whole}/audit.jsonl"));
    assert!(rows.len() == actions(&[]).len() && rows[rows.len() - 1]["action"] == "audit_export");
    assert!(rows.windows(2).all(|pair| pair[0]["header_hash"] == pair[1]["previous_hash"]));
    annals.one(&["audit", "list", "--action", "hold_add", "--out", &part, "--format", "csv"]);
    let table = fs::read_to_string(format!("{part}/audit.csv")).unwrap();
    assert!(table.lines().count() == 2 && table.contains(r#","'=quince, ""they"" said","#), "{table}");

    let auditor = Annals::new();
    assert!(auditor.run(&["verify", &whole, "--key", &key]).exits(0).stdout.contains("the whole audit trail"));
    assert!(auditor.run(&["verify", &part, "--key", &key]).exits(0).stdout.contains("hold_add"));
    auditor.run(&["verify", &part]).fails(2, "--key");
    fs::write(format!("{part}/audit.csv"), table.replace("tester", "nobody")).unwrap();
    assert!(auditor.run(&["verify", &part, "--key", &key]).exits(4).stdout.contains("audit.csv has changed"));
}

#[test]
fn proofs_are_checked_with_no_archive_however_they_were_saved() {
    let (annals, auditor) = (eventful(), Annals::new());
    let (key, earlier) = (saved(&annals, "key", &["key"]), saved(&annals, "earlier", &["checkpoint"]));
    annals.one(&["import", &annals.lines("more.jsonl", &[said("3", "ops", "Cy", 3, "later")])]);
    let check = |proof: &[u8], more: &[&str]| {
        auditor.run(&[&["verify", &auditor.file("proof", proof), "--key", &key], more].concat())
    };
    let made = annals.one(&["prove", &annals.id("1")]);
    let (proof, index) = (text(&made["proof"]), format!("index {}\n", &annals.id("1")[1..]));
    assert!(proof.starts_with("c2sp.org/tlog-proof@v1\n") && proof.contains(&index));
    let from_windows = format!("\u{feff}{}", proof.replace('\n', "\r\n"));
    check(&Vec::from_iter(from_windows.encode_utf16().flat_map(u16::to_le_bytes)), &[]).exits(0);
    check(proof.replace(&index, "index 0\n").as_bytes(), &[]).exits(4);
    check(proof.as_bytes(), &["--checkpoint", &earlier]).exits(4);
    let edit = annals.run(&["prove", &made["later_events"][0].to_string(), "--checkpoint", &earlier]).exits(0).stdout;
    check(edit.as_bytes(), &["--checkpoint", &earlier]).exits(0);
    annals.run(&["prove", &annals.id("3"), "--checkpoint", &earlier]).fails(1, "not among");
    annals.run(&["prove", "m0"]).fails(1, "no message");

    let grown = annals.run(&["prove", "--since", &earlier]).exits(0).stdout;
    check(grown.as_bytes(), &["--checkpoint", &earlier]).exits(0);
    check(grown.as_bytes(), &[]).fails(2, "--checkpoint");
    let mut shortened = Vec::from_iter(grown.split_inclusive('\n'));
    shortened.remove(1);
    check(shortened.concat().as_bytes(), &["--checkpoint", &earlier]).exits(4);
    check(b"hello", &[]).fails(2, "is no log");
}
