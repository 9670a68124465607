//! A key counts from the entry that names it to the entry that replaces it, and not outside that.

use annals_log::{Checkpoint, CommitBuilder, SignedCommit, Signer, Trust, note::VerifierKey};
use annals_proto::{Action, Audit, EventKind};

use crate::tampering::{entry, fault, history, introduce, signer, verify};

const ORIGIN: &str = "example.com/log";

/// The signer `id`, with the key that `key` stands for.
fn holding(id: u64, key: u64) -> Signer {
    Signer { id, ..signer(key) }
}

fn named(key: u64) -> VerifierKey {
    VerifierKey::new(ORIGIN, signer(key).key.verifying_key()).unwrap()
}

/// Nine events, of which the last is `change`, and then a commit of whatever `more` adds.
fn after(change: Audit, more: impl FnOnce(&mut CommitBuilder)) -> Vec<SignedCommit> {
    let mut commits = history(b"x", |log| drop(log.push_audit(&signer(0), change, b"")));
    let mut last = CommitBuilder::new(commits[2].head.clone(), 4);
    more(&mut last);
    commits.extend(last.finish());
    commits
}

fn note_by(by: Signer) -> impl FnOnce(&mut CommitBuilder) {
    move |log| log.push(&by, EventKind::Note, b"")
}

#[test]
fn only_the_new_key_signs_after_a_rotation() {
    let rotation = || introduce(Action::KeyRotate, 7);
    assert_eq!(verify(&after(rotation(), note_by(holding(0, 7))), &Trust::default()).unwrap().key, named(7));
    assert_eq!(fault(&after(rotation(), note_by(signer(0)))).position, Some(9));
    let in_the_same_batch = history(b"x", |log| {
        log.push_audit(&signer(0), rotation(), b"");
        note_by(signer(0))(log);
    });
    assert_eq!(fault(&in_the_same_batch).position, Some(9));

    let content = |change, key| after(change, |log| log.push(&holding(1, key), EventKind::Content, b""));
    assert!(verify(&content(Audit { subject: 1, ..rotation() }, 7), &Trust::default()).is_ok());
    assert_eq!(fault(&content(Audit { subject: 1, ..rotation() }, 1)).position, Some(9));
    assert_eq!(fault(&content(Audit { subject: 1, ..entry(Action::KeyRetire) }, 1)).position, Some(9));
}

#[test]
fn naming_a_trusted_key_in_a_forged_log_does_not_make_it_vouch() {
    let trust = Trust { keys: vec![named(7)], ..Trust::default() };
    let forged = after(introduce(Action::KeyRotate, 7), |log| log.push(&signer(1), EventKind::Content, b""));
    assert!(verify(&forged, &trust).err().unwrap().problem.contains("signed nothing"));
    assert!(verify(&after(introduce(Action::KeyRotate, 7), note_by(holding(0, 7))), &trust).is_ok());
}

#[test]
fn a_checkpoint_counts_only_under_the_key_of_its_time() {
    let commits = after(introduce(Action::KeyRotate, 7), |_| {});
    let holds = |commit: usize, key: u64| {
        let head = &commits[commit].head;
        let text = Checkpoint { origin: ORIGIN.into(), size: head.size(), root: head.tree.root() }.to_string();
        verify(&commits, &Trust { checkpoints: vec![named(key).sign(&signer(key).key, &text)], ..Trust::default() })
            .is_ok()
    };
    assert_eq!([holds(1, 0), holds(2, 7), holds(2, 0), holds(1, 7)], [true, true, false, false]);
}

#[test]
fn only_a_new_origin_changes_the_name_and_no_key_comes_back() {
    let renamed = |action| Audit { origin: "example.com/other".into(), ..introduce(action, 7) };
    assert!(verify(&after(renamed(Action::NewOrigin), |_| {}), &Trust::default()).is_ok());
    for change in [renamed(Action::KeyRotate), introduce(Action::NewOrigin, 7), introduce(Action::KeyRotate, 0)] {
        assert_eq!(fault(&after(change, |_| {})).position, Some(8));
    }
}
