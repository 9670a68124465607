//! What a forger who can recompute checksums, or who holds a key, still cannot do.

use annals_disk::Fault;
use annals_log::{
    Checkpoint, CommitBuilder, Head, SignedCommit, Signer, SigningKey, Trust, Verified, Verifier, note::VerifierKey,
};
use annals_proto::{Action, Audit, Cause, EventKind};

const ARCHIVE: [u8; 16] = [5; 16];

pub fn signer(id: u64) -> Signer {
    Signer { id, key: SigningKey::from_bytes(&[id as u8; 32]) }
}

pub fn introduce(action: Action, id: u64) -> Audit {
    Audit {
        public_key: signer(id).key.verifying_key().to_bytes().into(),
        origin: "example.com/log".into(),
        ..entry(action)
    }
}

pub fn entry(action: Action) -> Audit {
    Audit { action: action.into(), actor: vec![1], ..Audit::default() }
}

/// Two audit entries, then a commit of six content events signed by import 1, then whatever `more` adds.
pub fn history(payload: &[u8], more: impl FnOnce(&mut CommitBuilder)) -> Vec<SignedCommit> {
    let mut first = CommitBuilder::new(Head::empty(ARCHIVE), 1);
    first.push_audit(&signer(0), introduce(Action::Init, 0), b"");
    first.push_audit(&signer(0), introduce(Action::Import, 1), b"");
    let first = first.finish().unwrap();
    let mut second = CommitBuilder::new(first.head.clone(), 2);
    (0..6).for_each(|_| second.push(&signer(1), EventKind::Content, payload));
    let second = second.finish().unwrap();
    let mut third = CommitBuilder::new(second.head.clone(), 3);
    more(&mut third);
    [first, second].into_iter().chain(third.finish()).collect()
}

pub fn verify(commits: &[SignedCommit], trust: &Trust) -> Result<Verified, Fault> {
    let mut verifier = Verifier::new(ARCHIVE, trust);
    commits.iter().try_for_each(|commit| verifier.commit(&commit.bytes).map(drop))?;
    verifier.finish()
}

pub fn fault(commits: &[SignedCommit]) -> Fault {
    verify(commits, &Trust::default()).err().expect("it should not verify")
}

fn with_entries(change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Vec<SignedCommit> {
    let mut commits = history(b"x", |_| {});
    let bytes = &commits[1].bytes;
    let (body, signature) = bytes[4..].split_at(bytes.len() - 68);
    let mut entries: Vec<_> = body.chunks(body.len() / 6).map(<[u8]>::to_vec).collect();
    change(&mut entries);
    commits[1].bytes = [&(entries.len() as u32).to_le_bytes(), &entries.concat()[..], signature].concat();
    commits
}

#[test]
fn dropping_swapping_or_repeating_an_event_is_found_at_its_place() {
    assert_eq!(verify(&with_entries(|_| {}), &Trust::default()).unwrap().head.size(), 8);
    assert_eq!(fault(&with_entries(|entries| drop(entries.remove(2)))).position, Some(4));
    assert_eq!(fault(&with_entries(|entries| entries.swap(1, 3))).position, Some(3));
    assert_eq!(fault(&with_entries(|entries| entries.insert(3, entries[2].clone()))).position, Some(5));
    assert!(fault(&with_entries(|entries| drop(entries.pop()))).problem.contains("signature"));
}

#[test]
fn a_changed_header_is_found_at_its_own_position() {
    for index in 0..6 {
        // Past the two bytes that frame it.
        for byte in 2..with_entries(|_| {})[1].bytes.len() / 6 - 12 {
            let altered = with_entries(|entries| entries[index][byte] ^= 1);
            assert_eq!(fault(&altered).position, Some(2 + index as u64), "byte {byte} of entry {index}");
        }
    }
}

#[test]
fn a_source_cannot_sign_audit_entries_or_sign_after_its_key_is_retired() {
    let purge = Audit { positions: vec![3], ..entry(Action::Purge) };
    assert!(
        fault(&history(b"x", |log| drop(log.push_audit(&signer(1), purge, b""))))
            .problem
            .contains("other than content")
    );
    let late = history(b"x", |log| {
        log.push_audit(&signer(0), Audit { subject: 1, ..entry(Action::ImportFinished) }, b"");
        log.push(&signer(1), EventKind::Content, b"late");
    });
    assert!(fault(&late).problem.contains("retired"));
}

#[test]
fn a_purge_needs_an_intent_and_cannot_name_an_audit_entry() {
    let completed = |subject| Audit { subject, ..entry(Action::PurgeCompleted) };
    let purge = |position: u64, subject: u64| {
        history(b"x", |log| {
            log.push_audit(&signer(0), Audit { positions: vec![position], ..entry(Action::Purge) }, b"");
            log.push_audit(&signer(0), completed(subject), b"");
        })
    };
    assert_eq!(Vec::from_iter(verify(&purge(3, 8), &Trust::default()).unwrap().purged), [3]);
    assert_eq!(fault(&purge(3, 7)).position, Some(9));
    assert_eq!(fault(&purge(1, 8)).position, Some(8));
}

#[test]
fn a_log_cut_or_rewritten_by_the_key_s_holder_fails_against_an_earlier_checkpoint() {
    let honest = history(b"x", |log| log.push(&signer(1), EventKind::Content, b"later"));
    let key = VerifierKey::new("example.com/log", signer(0).key.verifying_key()).unwrap();
    let checkpoint = Checkpoint { origin: key.name().into(), size: 8, root: honest[1].head.tree.root() };
    let trust = Trust {
        checkpoints: vec![key.sign(&signer(0).key, &checkpoint.to_string())],
        keys: vec![key],
        ..Trust::default()
    };
    assert!(verify(&honest, &trust).is_ok());
    let rewritten = history(b"y", |_| {});
    assert!(verify(&rewritten, &Trust::default()).is_ok());
    assert!(verify(&rewritten, &trust).err().unwrap().problem.contains("rewritten"));
    assert!(verify(&honest[..1], &trust).err().unwrap().problem.contains("cut short"));
    let stranger = VerifierKey::new("example.com/log", signer(9).key.verifying_key()).unwrap();
    assert!(verify(&honest, &Trust { keys: vec![stranger], ..Trust::default() }).is_err());
}

#[test]
fn a_purge_must_name_the_kind_of_authority_that_it_claims() {
    let purge = |before: &[Action], cause: Cause, subject| {
        let commits = history(b"x", |log| {
            before.iter().for_each(|&action| drop(log.push_audit(&signer(0), entry(action), b"")));
            let purge = Audit { positions: vec![3], cause: cause.into(), subject, ..entry(Action::Purge) };
            log.push_audit(&signer(0), purge, b"");
        });
        verify(&commits, &Trust::default()).is_ok()
    };
    assert!(purge(&[Action::PolicySet, Action::RetentionRun], Cause::Rule, 0));
    assert!(!purge(&[Action::RetentionRun], Cause::Rule, 0) && !purge(&[Action::PolicySet], Cause::Rule, 0));
    assert!(purge(&[Action::Erase], Cause::Erasure, 8) && purge(&[Action::Redact], Cause::Redaction, 8));
    assert!(!purge(&[Action::Redact], Cause::Erasure, 8) && !purge(&[Action::Redact], Cause::Redaction, 7));
}
