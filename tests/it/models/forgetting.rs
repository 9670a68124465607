use std::{
    process::Stdio,
    sync::{Mutex, mpsc},
    time::Duration,
};

use annals_inference::testing::Double;
use serde_json::json;

use super::{faithful, pottery, use_model};
use crate::{
    scanner::{is_under, scan},
    support::{Annals, Ran},
};

/// Prose, a comparison and a saved answer, each of which was shown Bo's first message and does not cite it.
fn written() -> (Annals, Double) {
    let (annals, model) = (pottery(), Double::start(|request, _| faithful(request)));
    use_model(&annals, &model.url(), "");
    annals.one(&["prose", "Zorvex", "--compare", "Zorvex", "Quillon"]);
    annals.one(&["ask", "How long is the backup of Zorvex, plantqy?", "--save"]);
    assert!(model.requests().iter().all(|request| request.material().contains("faster than Quillon")));
    assert_eq!((annals.wiki().matches("plantqz").count(), annals.all(&["derived", "list"]).len()), (3, 3));
    (annals, model)
}

#[test]
fn output_is_hidden_and_restored_with_a_message_that_it_was_shown_and_did_not_cite() {
    let (annals, _model) = written();
    let (before, id) = (annals.files("wiki"), annals.id("4"));
    annals.one(&["forget", &id, "--reason", "by mistake"]);
    assert!(!is_under(&scan(&annals, "plantq"), "wiki") && annals.all(&["derived", "list"]).is_empty());
    annals.one(&["restore", &id, "--reason", "it was fine"]);
    assert!(annals.files("wiki") == before);
    annals.one(&["conversations", "set-visibility", "ops", "private", "--reason", "sensitive"]);
    assert!(!is_under(&scan(&annals, "plantq"), "wiki"));
}

#[test]
fn output_is_nowhere_once_such_a_message_is_purged_or_redacted_or_its_author_erased() {
    let ways: [&[&str]; 3] = [
        &["purge", "--matching", "faster"],
        &["redact", "--passage", "faster than", "--matching", "faster"],
        &["erase", "--person", "Bo"],
    ];
    for way in ways {
        let (annals, model) = written();
        annals.one(&[way, &["--reason", "asked to"]].concat());
        assert_eq!(scan(&annals, "plantq"), [""; 0], "{way:?}");
        let receipt = annals.all(&["receipt", "list"])[0]["receipt"].to_string();
        let went = &annals.one(&["receipt", "show", &receipt])["purged"];
        assert_eq!(went["derived"].as_array().unwrap().len(), 3, "{way:?}");
        annals.assert_sound();
        annals.one(&["replay"]);
        assert!(scan(&annals, "plantq").is_empty() && annals.all(&["derived", "list"]).is_empty());
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn a_purge_in_the_middle_of_a_call_does_not_wait_and_the_reply_is_dropped() {
    for (command, code) in [(&["prose", "Zorvex"][..], 3), (&["ask", "How long is the backup of Zorvex?", "--save"], 0)]
    {
        let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
        let released = Mutex::new(released);
        let model = Double::start(move |request, _| {
            arrive.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
            faithful(request)
        });
        let annals = pottery();
        use_model(&annals, &model.url(), "");
        let mut call = annals.command(&[&["--json", "--yes"], command].concat());
        let call = call.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        arrived.recv_timeout(Duration::from_secs(60)).expect("the model is called");
        assert_eq!(annals.one(&["purge", "--matching", "faster", "--reason", "a secret"])["changed"], 1);
        release.send(()).unwrap();
        let ran = Ran::from(call.wait_with_output().unwrap()).exits(code);
        assert!(
            ran.stdout.contains("been forgotten") && !ran.stdout.contains("plantqz") && !ran.stdout.contains("faster")
        );
        assert_eq!(scan(&annals, "plantqz"), [""; 0]);
        assert!(annals.all(&["derived", "list"]).iter().all(|item| item["model"] == json!(null)));
        annals.assert_sound();
    }
}
