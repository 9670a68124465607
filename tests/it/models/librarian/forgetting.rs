use std::{
    process::Stdio,
    sync::{Mutex, mpsc},
    time::Duration,
};

use annals_inference::testing::{Double, Reply};

use super::{careful, page, talk, with_endpoint};
use crate::{
    models::use_model,
    scanner::{is_under, scan},
    support::Ran,
};

#[test]
fn a_reading_goes_and_comes_with_a_message_that_it_did_not_cite() {
    let (annals, _model) = with_endpoint("");
    annals.one(&["librarian", "run"]);
    let (before, id) = (annals.files("wiki"), annals.id("aside"));
    annals.one(&["forget", &id, "--reason", "by mistake"]);
    assert!(!annals.wiki().contains("move to Quillon") && annals.wiki().contains("go in Zorvex, plantqz"));
    annals.one(&["restore", &id, "--reason", "it was fine"]);
    assert!(annals.files("wiki") == before);

    annals.one(&["forget", &id, "--reason", "for good"]);
    assert_eq!(annals.one(&["librarian", "run"])["report"]["messages"], 1);
    annals.one(&["restore", &id, "--reason", "it was fine"]);
    annals.one(&["librarian", "run"]);
    assert_eq!(page(&annals, "decisions/decisions").matches("move to Quillon").count(), 1);
    annals.assert_sound();
    annals.one(&["conversations", "set-visibility", "ops", "private", "--reason", "sensitive"]);
    assert!(!is_under(&scan(&annals, "plantqz"), "wiki"));
}

/// The reversal is one reading's own message, and was shown to the other as known.
#[test]
fn readings_are_nowhere_once_what_they_were_shown_is_purged_or_redacted_or_its_author_erased() {
    let ways: [&[&str]; 4] = [
        &["purge", "--matching", "leave"],
        &["redact", "--passage", "leave Zorvex", "--matching", "leave"],
        &["erase", "--person", "Ada"],
        &["purge", "--matching", "plantqz"],
    ];
    for way in ways {
        let (annals, _model) = with_endpoint("");
        annals.one(&["librarian", "run"]);
        assert!(is_under(&scan(&annals, "plantqz"), "wiki"));
        annals.one(&[way, &["--reason", "asked to"]].concat());
        assert_eq!(scan(&annals, "plantqz"), [""; 0], "{way:?}");
        annals.assert_sound();
        assert_ne!(annals.one(&["librarian", "run", "--dry-run"])["report"]["readings"], 0, "{way:?}");
    }
}

#[test]
fn a_purge_in_the_middle_of_a_call_does_not_wait_and_the_thread_is_read_as_it_then_is() {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let released = Mutex::new(released);
    let model = Double::start(move |request, _| {
        if request.material().contains("wombatish") {
            arrive.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
        }
        Reply::saying(careful(request))
    });
    let annals = talk();
    use_model(&annals, &model.url(), "");
    let mut run = annals.command(&["--json", "--yes", "librarian", "run"]);
    let run = run.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    arrived.recv_timeout(Duration::from_secs(60)).expect("the model is called");
    annals.one(&["purge", "--matching", "wombatish", "--reason", "rude"]);
    drop(release);
    let report = &Ran::from(run.wait_with_output().unwrap()).exits(0).object()["report"];
    assert_eq!([&report["readings"], &report["messages"], &report["replies"]], [3, 4, 4]);
}

#[test]
fn a_run_that_is_killed_goes_on_with_the_thread_that_it_had() {
    let (arrive, arrived) = mpsc::channel();
    let (_release, released) = mpsc::channel::<()>();
    let released = Mutex::new(released);
    let model = Double::start(move |request, before| {
        if before == 1 {
            arrive.send(()).unwrap();
            let _ = released.lock().unwrap().recv();
        }
        Reply::saying(careful(request))
    });
    let annals = talk();
    use_model(annals.alone(), &model.url(), "");
    let mut run = annals.command(&["--yes", "librarian", "run"]).stderr(Stdio::null()).spawn().unwrap();
    arrived.recv_timeout(Duration::from_secs(60)).expect("the model is called");
    run.kill().unwrap();
    run.wait().unwrap();
    let report = &annals.one(&["librarian", "run"])["report"];
    assert_eq!([&report["readings"], &report["unread"]], [2, 0]);
}
