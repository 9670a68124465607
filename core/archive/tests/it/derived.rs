//! Derived content shares the fate of everything that it was made from.

use std::collections::BTreeSet;

use annals_archive::{
    Access, Archive, Derivation, Inputs, Rewrite, Standing,
    testing::{Fixture, act, edited, id_of, import, query, record},
};
use annals_proto::{Cause, DerivedId, DerivedKind, MessageId, Record, State, detail::About};

const KIND: DerivedKind = DerivedKind::Answer;

fn first() -> Record {
    record("a", "ops", "Ada", 0, "The code is 4821")
}

fn opened(fixture: &Fixture) -> (Archive, [MessageId; 3]) {
    let archive = fixture.open();
    import(&archive, [first(), record("b", "board", "Bo", 1, "Noted"), record("c", "ops", "Cy", 2, "Lunch")]).unwrap();
    let ids = ["a", "b", "c"].map(|key| id_of(&archive, key));
    (archive, ids)
}

fn draft(archive: &Archive, ids: &[MessageId], body: &str) -> Derivation {
    let reader = archive.reader().unwrap();
    Derivation {
        kind: KIND,
        author: "tester".into(),
        subject: "the code".into(),
        body: body.into(),
        inputs: Inputs::of(&reader.messages(ids, &Access::LIVE).unwrap()),
        read_at: reader.bookmark().position,
        needs_approval: false,
    }
}

fn commit(archive: &Archive, derivation: Derivation) -> Option<DerivedId> {
    archive.write(|writer| writer.derive(derivation)).unwrap()
}

fn derive(archive: &Archive, ids: &[MessageId], body: &str) -> DerivedId {
    commit(archive, draft(archive, ids, body)).unwrap()
}

fn readable(archive: &Archive, access: &Access) -> Vec<DerivedId> {
    archive.reader().unwrap().derived(KIND, access).unwrap().iter().map(|item| item.id).collect()
}

/// `verify` finds no key or ciphertext for what a purge names, so those named are gone.
fn assert_purged(archive: &Archive, expected: &[DerivedId]) {
    let mut named = Vec::new();
    for entry in archive.reader().unwrap().audit_trail(0, 1000).unwrap() {
        if let Some(About::Purge(intent)) = entry.detail.about {
            assert!(intent.derived.iter().all(|id| entry.audit.positions.contains(id)));
            named.extend(intent.derived.into_iter().map(DerivedId));
        }
    }
    assert_eq!(named, expected);
    assert!(archive.verify(&Default::default(), &|_, _| {}).unwrap().ok);
    assert!(archive.replay(false, &|_, _| {}).unwrap().equal);
}

fn redact(archive: &Archive, id: MessageId) -> u64 {
    let mut versions = archive.reader().unwrap().message(id, &Access::LIVE).unwrap().unwrap().versions;
    versions.iter_mut().for_each(|stored| stored.version.text = "The code is gone".into());
    let versions =
        versions.into_iter().map(|stored| annals_archive::Rewritten { stored, made: Default::default() }).collect();
    let rewrite = Rewrite { id, versions, cuts: Default::default() };
    archive.write(|writer| writer.redact(&act(), annals_proto::Cause::Redaction, 0, vec![rewrite])).unwrap().unwrap()
}

fn hold(archive: &Archive, id: MessageId) {
    let selector = query(&format!("id:{id}"));
    archive.write(|writer| writer.add_hold(&act(), "case", &selector)).unwrap();
}

#[test]
fn it_is_hidden_restored_and_purged_with_any_input_even_if_another_is_held() {
    let fixture = Fixture::new(Vec::new());
    let (archive, [a, b, c]) = opened(&fixture);
    let (both, other) = (derive(&archive, &[a, b], "4821"), derive(&archive, &[c], "lunch"));
    assert_eq!(derive(&archive, &[a, b], "4821"), both, "a repeat adds nothing");
    archive.write(|writer| writer.forget(&act(), &[b], Cause::Manual)).unwrap();
    assert_eq!(readable(&archive, &Access::LIVE), [other]);
    let hidden = archive.reader().unwrap().derived_item(both, &Access::EVERYTHING).unwrap().unwrap();
    assert_eq!((hidden.state, &hidden.body[..]), (State::Tombstoned, &b"4821"[..]));
    archive.write(|writer| writer.restore(&act(), &[b], Cause::Manual)).unwrap();
    assert_eq!(readable(&archive, &Access::LIVE), [both, other]);
    hold(&archive, a);
    archive.purge(&act(), &[b], Cause::Manual).unwrap();
    assert_eq!(readable(&archive, &Access::EVERYTHING), [other]);
    assert_purged(&archive, &[both]);
}

#[test]
fn only_who_may_read_every_input_may_read_it() {
    let fixture = Fixture::new(Vec::new());
    let (archive, [a, b, c]) = opened(&fixture);
    let all = [derive(&archive, &[a, b], "1"), derive(&archive, &[a, c], "2"), derive(&archive, &[], "3")];
    let ops: Vec<_> = archive.reader().unwrap().row(a).unwrap().unwrap().conversations().collect();
    assert_eq!(readable(&archive, &Access::to(ops)), [all[1]]);
    assert_eq!(readable(&archive, &Access::LIVE), all);
}

#[test]
fn nothing_is_stored_if_an_input_changed_after_it_was_read() {
    let changes: [fn(&Archive, MessageId); 4] = [
        |archive, id| drop(archive.write(|writer| writer.forget(&act(), &[id], Cause::Manual)).unwrap()),
        |archive, id| drop(archive.purge(&act(), &[id], Cause::Manual).unwrap()),
        |archive, id| _ = redact(archive, id),
        |archive, _| _ = import(archive, [edited(&first(), 9, "Never mind")]).unwrap(),
    ];
    for change in changes {
        let fixture = Fixture::new(Vec::new());
        let (archive, [a, b, _]) = opened(&fixture);
        let late = draft(&archive, &[a, b], "4821");
        change(&archive, a);
        assert_eq!((commit(&archive, late), readable(&archive, &Access::EVERYTHING)), (None, vec![]));
    }
}

#[test]
fn a_redaction_hides_it_at_once_and_purges_it_with_the_original() {
    let fixture = Fixture::new(Vec::new());
    let (archive, [a, ..]) = opened(&fixture);
    let before = derive(&archive, &[a], "4821");
    hold(&archive, a);
    let entry = redact(&archive, a);
    archive.settle(&act(), entry, None).unwrap();
    let after = derive(&archive, &[a], "gone");
    assert_eq!(readable(&archive, &Access::LIVE), [after]);
    assert_eq!(readable(&archive, &Access::EVERYTHING), [before, after]);
    archive.write(|writer| writer.release_hold(&act(), "case")).unwrap();
    archive.settle(&act(), entry, None).unwrap();
    assert_eq!(readable(&archive, &Access::EVERYTHING), [after]);
    assert_purged(&archive, &[before]);
}

#[test]
fn erasing_a_person_takes_what_they_wrote_for_or_were_named_in() {
    let fixture = Fixture::new(Vec::new());
    let (archive, [a, b, c]) = opened(&fixture);
    let bo = archive.reader().unwrap().row(b).unwrap().unwrap().author().unwrap();
    let mut naming = draft(&archive, &[a], "Bo knows");
    naming.inputs.add_person(bo);
    let gone = [commit(&archive, naming).unwrap(), derive(&archive, &[b], "noted")];
    let other = derive(&archive, &[c], "lunch");
    let request = archive.write(|writer| writer.request_erasure(&act(), &BTreeSet::from([bo]), Default::default()));
    assert!(!readable(&archive, &Access::LIVE).contains(&gone[0]));
    archive.settle(&act(), request.unwrap(), None).unwrap();
    assert_eq!(readable(&archive, &Access::EVERYTHING), [other]);
    assert_purged(&archive, &gone);
}

#[test]
fn it_is_approved_withdrawn_and_purged_by_itself_unless_an_input_is_held() {
    let fixture = Fixture::new(Vec::new());
    let (archive, [a, ..]) = opened(&fixture);
    let id = commit(&archive, Derivation { needs_approval: true, ..draft(&archive, &[a], "4821") }).unwrap();
    let standing = || archive.reader().unwrap().derived_item(id, &Access::LIVE).unwrap().unwrap().standing;
    assert_eq!((standing(), readable(&archive, &Access::LIVE)), (Standing::Pending, vec![]));
    archive.write(|writer| writer.approve_derived(&act(), &[id])).unwrap();
    assert_eq!(readable(&archive, &Access::LIVE), [id]);
    archive.write(|writer| writer.withdraw_derived(&act(), &[id])).unwrap();
    assert_eq!((standing(), readable(&archive, &Access::LIVE)), (Standing::Withdrawn, vec![]));
    hold(&archive, a);
    assert_eq!(archive.purge_derived(&act(), id).unwrap().unwrap_err().id, a);
    archive.write(|writer| writer.release_hold(&act(), "case")).unwrap();
    archive.purge_derived(&act(), id).unwrap().unwrap();
    assert!(archive.reader().unwrap().message(a, &Access::LIVE).unwrap().is_some());
    assert_purged(&archive, &[id]);
}
