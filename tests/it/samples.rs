//! Real exports, whole.

use serde_json::json;

use crate::support::{Annals, counts, sample, text};

/// `assert_sound` compares with a rebuild, so lint need not.
fn assert_lints_clean(annals: &Annals) {
    let linted = annals.one(&["lint", "--quick"]);
    assert!(linted["citations"].as_u64() > Some(100));
    assert!(linted["totals"].as_array().unwrap().iter().all(|total| total["check"] != "missing_from_index"));
}

fn imports_whole(path: &str, records: u64, query: &str) {
    let (annals, path) = (Annals::new(), sample(path));
    let import = || counts(&annals.one(&["import", &path, "--visibility", "open"]));
    let [added, updated, duplicate, suppressed, rejected] = import();
    assert_eq!((added + updated + duplicate, suppressed, rejected), (records, 0, 0));
    assert_eq!(annals.one(&["status"])["messages"]["live"], added);
    assert_eq!(import(), [0, 0, records, 0, 0]);

    annals.one(&["compile"]);
    assert_lints_clean(&annals);
    let (found, wiki) = (annals.all(&["search", query]), annals.wiki());
    assert!(found[0].to_string().to_lowercase().contains(query));
    let cited = found
        .iter()
        .map(|message| text(&message["id"]))
        .find(|id| wiki.contains(id))
        .expect("the wiki cites one of them");
    annals.one(&["purge", &cited, "--reason", "test"]);
    assert_eq!(import()[3], 1);
    annals.assert_sound();
}

#[test]
#[ignore = "needs the samples"]
fn a_slack_export() {
    imports_whole("slack/hfaran+slack-export-viewer/testarchive.zip", 158, "github");
}

#[test]
#[ignore = "needs the samples"]
fn a_mailing_list_archive() {
    imports_whole("email/MichaelChirico+r-mailing-list-archive/r-package-devel", 3312, "vignette");
}

#[test]
#[ignore = "needs the samples"]
fn a_zip_of_loose_mails() {
    imports_whole("email/Edgar427+Team22introtoAI/enron.zip", 3194, "pipeline");
}

#[test]
#[ignore = "needs the samples"]
fn a_help_channel_as_json_lines() {
    imports_whole("bench/preethac+slack-chats/racket.jsonl", 22_172, "macro");
}

#[test]
#[ignore = "needs the samples"]
fn meeting_logs_compile_to_pages_without_a_fault() {
    let mut records = Vec::new();
    for part in 0..3 {
        let path =
            sample(&format!("bench/jkkummerfeld+irc-disentanglement/new-domains/ubuntu-meeting.{part}.ascii.txt"));
        for (number, line) in std::fs::read_to_string(path).unwrap().lines().enumerate() {
            let [room, day, time, author, text] = line.splitn(5, ' ').collect::<Vec<_>>()[..] else { continue };
            let Some(author) = author.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) else { continue };
            let (id, sent_at) = (format!("{part}-{number}"), format!("{day}T{}:00Z", time.trim_matches(['[', ']'])));
            records.push(json!({"id": id, "conversation": room, "author": author, "sent_at": sent_at, "text": text, "private": false}));
        }
    }
    let annals = Annals::with(&records);
    annals.one(&["compile"]);
    assert_lints_clean(&annals);
}
