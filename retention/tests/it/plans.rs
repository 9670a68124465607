//! Is a plan exact, and is only a reviewed one carried out?

use annals_archive::{
    Act, Agent, Archive, Guard, MemoDraft,
    testing::{START, act, edited, id_of, import, query, record},
};
use annals_proto::{Cause, MessageKind, Original, Policy, Record};
use annals_retention::{
    PolicyGuard,
    plan::{self, Question, Tally},
    policy::{self, PolicyError, labels, period::DAY, triggers},
};
use annals_select::{Condition, Predicate};

use crate::scripts::{guarded, run, time};

const SHORT: &str = "grace = '0 days'\n[[rule]]\nname = 'all'\ndelete_after = '1 day'\n";

fn planned(archive: &Archive) -> String {
    plan::plan(archive, Question::default()).unwrap().0.id.unwrap()
}

fn refusal(archive: &Archive, act: &Act, plan: &str) -> String {
    let before = archive.reader().unwrap().bookmark();
    let Err(PolicyError::Refused { problem, .. }) = plan::apply(archive, act, plan) else {
        panic!("it was not refused")
    };
    assert_eq!(archive.reader().unwrap().bookmark(), before);
    problem
}

#[test]
fn a_plan_is_refused_once_anything_that_it_rests_on_has_changed() {
    let (archive, fixture) = guarded();
    import(&archive, [record("a", "general", "Ada", 0, "hello")]).unwrap();
    let (id, slow) = (id_of(&archive, "a"), SHORT.replace("0 days", "1 day"));
    policy::set(&archive, &act(), &slow, None).unwrap();
    fixture.clock.set(time("2 days"));
    let nobody = query("from:p999");
    let changes: [&dyn Fn(); 4] = [
        &|| archive.write(|writer| writer.add_hold(&act(), "case", &nobody).map(drop)).unwrap(),
        &|| archive.write(|writer| writer.release_hold(&act(), "case").map(drop)).unwrap(),
        &|| drop(labels::change(&archive, &act(), "record", &[id], false).unwrap()),
        &|| drop(policy::set(&archive, &act(), &slow, None).unwrap()),
    ];
    for change in changes {
        let plan = planned(&archive);
        change();
        assert!(refusal(&archive, &act(), &plan).contains("changed since"));
    }
    run(&archive, false);
    fixture.clock.set(time("3 days"));
    let plan = planned(&archive);
    archive.write(|writer| writer.restore(&act(), &[id], Cause::Manual)).unwrap();
    assert!(refusal(&archive, &act(), &plan).contains("its messages have changed"));
    fixture.clock.set(time("40 days"));
    assert!(refusal(&archive, &act(), &plan).contains("30 days old"));
}

#[test]
fn a_run_takes_only_what_was_reviewed() {
    let (archive, fixture) = guarded();
    policy::set(&archive, &act(), SHORT, None).unwrap();
    import(&archive, [record("a", "general", "Ada", 0, "due"), record("b", "general", "Ada", 60, "due soon")]).unwrap();
    fixture.clock.set(time("1 day"));
    let plan = planned(&archive);
    import(&archive, [record("c", "general", "Ada", 0, "overdue, and late")]).unwrap();
    fixture.clock.set(time("2 days"));
    assert_eq!(plan::apply(&archive, &act(), &plan).unwrap().purge, 1);
    assert_eq!(archive.reader().unwrap().totals().live, 2);
    refusal(&archive, &act(), &plan);
    for text in ["", "plan", "plan-1-2-3", "plan-1-2-ffffffffffffffffffffffffffffé", &plan.replace("plan-", "plan-9")]
    {
        assert!(plan::apply(&archive, &act(), text).is_err(), "{text}");
    }
}

#[test]
fn a_plan_of_a_log_that_is_read_on_another_thread_takes_each_message_once() {
    let (archive, fixture) = guarded();
    policy::set(&archive, &act(), &format!("{SHORT}matching = 'red'"), None).unwrap();
    let records = (0..2100_usize).map(|key| record(&key.to_string(), "general", "Ada", 0, ["red", "green"][key % 2]));
    import(&archive, records).unwrap();
    fixture.clock.set(time("1 day"));
    let (plan, work) = plan::plan(&archive, Question::default()).unwrap();
    assert_eq!((plan.messages, work.purge.len()), (2100, 1050));
    assert!(work.purge.is_sorted_by(|one, next| one < next));
}

#[test]
fn a_purge_waits_for_someone_else_to_approve_that_very_plan() {
    let (archive, fixture) = guarded();
    policy::set(&archive, &act(), &format!("purge_needs_approval = true\n{SHORT}"), None).unwrap();
    import(&archive, [record("a", "general", "Ada", 0, "hello")]).unwrap();
    let second = Act { actor: "second".into(), ..act() };
    plan::approve(&archive, &second, &planned(&archive)).unwrap();
    fixture.clock.set(time("1 day"));
    let plan = planned(&archive);
    plan::approve(&archive, &act(), &plan).unwrap();
    assert!(refusal(&archive, &act(), &plan).contains("second approver"));
    plan::approve(&archive, &second, &plan).unwrap();
    assert_eq!(plan::apply(&archive, &act(), &plan).unwrap().purge, 1);
}

#[test]
fn the_hash_of_the_rules_tells_where_they_are_and_not_what_they_say() {
    let hashes = ["Ada", "Bo"].map(|name| {
        let (archive, _fixture) = guarded();
        let guard = PolicyGuard::default();
        [(); 2].map(|()| {
            policy::set(&archive, &act(), &format!("{SHORT}people = ['{name}']"), None).unwrap();
            guard.rules(&archive.reader().unwrap()).unwrap().hash()
        })
    });
    assert_eq!(hashes[0], hashes[1]);
    assert_ne!(hashes[0][0], hashes[0][1]);
}

#[test]
fn only_a_locked_rule_or_one_with_a_legal_basis_binds() {
    let (archive, _fixture) = guarded();
    let rules = "[[rule]]\nname = 'all'\nkeep_for = '9 years'\n\
        [[rule]]\nname = 'desk'\nconversations = 'trading'\nkeep_for = '7 years'\nlegal_basis = 'SEC 17a-4'";
    policy::set(&archive, &act(), rules, None).unwrap();
    import(&archive, [record("a", "trading", "Ada", 0, "sell"), record("b", "general", "Ada", 1, "hello")]).unwrap();
    let rules = PolicyGuard::default().rules(&archive.reader().unwrap()).unwrap();
    let messages = annals_archive::testing::all(&archive, &annals_archive::Access::LIVE);
    let ground = rules.binds(&messages[0].subject(), START).unwrap().unwrap();
    assert_eq!(ground.ground, "kept by rule desk (SEC 17a-4) until 2033-01-01T00:00:00Z");
    assert_eq!(ground.until, Some(time("7 years")));
    assert_eq!(rules.binds(&messages[0].subject(), time("7 years")).unwrap(), None);
    assert_eq!(rules.binds(&messages[1].subject(), START).unwrap(), None);
}

#[test]
fn the_writer_hears_that_a_trigger_on_a_source_covers_its_later_imports() {
    let (archive, fixture) = guarded();
    let rules = format!("{SHORT}keep_for = '1 day'\ntrigger = 'closed'");
    policy::set(&archive, &act(), &rules, None).unwrap();
    import(&archive, [record("a", "general", "Ada", 0, "before")]).unwrap();
    let source = query("source:test");
    triggers::record(&archive, &act(), "closed", Some(START), &source).unwrap();
    // The writer asks about the rules at this commit, and so has read the trigger before the last import begins.
    import(&archive, [record("b", "general", "Ada", 0, "after")]).unwrap();
    import(&archive, [record("c", "general", "Ada", 0, "later still")]).unwrap();
    fixture.clock.set(time("2 days"));
    assert_eq!(run(&archive, false).purge, 3);
}

/// Every date falls on a whole day, so a daily run is a run whenever something falls due.
#[test]
fn a_plan_for_a_later_day_is_what_daily_runs_then_do() {
    let mut totals = Tally::default();
    for seed in 0..4 {
        let (mut random, (archive, fixture)) = (fastrand::Rng::with_seed(seed), guarded());
        let scopes = ["", "conversations = 'c0'", "people = 'p1'", "matching = 'red'", "labels = 'kept'"];
        let random_policy = |random: &mut fastrand::Rng| {
            let mut text = format!("grace = '{} days'\nrestored_for = '2 days'\n", random.u8(0..4));
            for (number, scope) in scopes.iter().enumerate() {
                let key = ["keep_for", "delete_after", "delete_after", "purge_forgotten_after"][random.usize(..4)];
                text += &format!("[[rule]]\nname = 'r{number}'\n{scope}\n{key} = '{} days'\n", random.u8(1..14));
            }
            text
        };
        policy::set(&archive, &act(), &random_policy(&mut random), None).unwrap();
        let records = Vec::from_iter((0..40).map(|key| {
            let (place, author) = (format!("c{}", random.u8(..3)), format!("p{}", random.u8(..3)));
            record(&format!("k{key}"), &place, &author, random.i64(0..8) * 1440, ["red", "green"][random.usize(..2)])
        }));
        import(&archive, records.iter().cloned().chain(records[..5].iter().map(|old| edited(old, 1440, "blue"))))
            .unwrap();
        let ids = Vec::from_iter(records.iter().map(|record| id_of(&archive, &record.key)));
        labels::change(&archive, &act(), "kept", &ids[5..12], false).unwrap();
        let held =
            |range: std::ops::Range<usize>| Predicate::from(Condition::Ids(ids[range].iter().copied().collect()));
        archive.write(|writer| writer.add_hold(&act(), "standing", &held(10..16))).unwrap();
        archive.write(|writer| writer.add_hold(&act(), "released", &held(14..24))).unwrap();
        fixture.clock.set(START + 6 * DAY);
        run(&archive, false);
        archive.write(|writer| writer.release_hold(&act(), "released")).unwrap();
        archive.write(|writer| writer.forget(&act(), &ids[22..28], Cause::Manual)).unwrap();
        archive.write(|writer| writer.restore(&act(), &ids[26..32], Cause::Manual)).unwrap();
        policy::set(&archive, &act(), &random_policy(&mut random), None).unwrap();

        let forecast =
            |day| plan::plan(&archive, Question { at: Some(START + day * DAY), trust_clock: false }).unwrap().0;
        let mut so_far = Tally::default();
        for (day, forecast) in Vec::from_iter((6..20).map(|day| (day, forecast(day)))) {
            fixture.clock.set(START + day * DAY);
            let done = run(&archive, false);
            let (tombstone, purge) = (so_far.tombstone + done.tombstone, so_far.purge + done.purge);
            so_far = Tally { tombstone, purge, held: done.held, restore: so_far.restore + done.restore };
            assert_eq!(forecast.counts, so_far, "seed {seed}, day {day}");
            assert_eq!(forecast.lines.iter().map(|line| line.counts.purge).sum::<u64>(), purge);
        }
        totals = Tally {
            purge: totals.purge + so_far.purge,
            restore: totals.restore + so_far.restore,
            held: totals.held + so_far.held,
            ..totals
        };
    }
    assert!(totals.purge > 0 && totals.restore > 0 && totals.held > 0, "the histories try too little: {totals:?}");
}

#[test]
fn a_name_anywhere_in_a_batch_keeps_out_the_records_that_have_only_its_key() {
    let (archive, _fixture) = guarded();
    let rules = "[[rule]]\nname = 'a'\nconversations = 'hr'\nnever_record = true\n\
                 [[rule]]\nname = 'b'\npeople = 'Wombat'\nnever_record = true";
    policy::set(&archive, &act(), rules, None).unwrap();
    let mut records =
        [("1", "C1", "Ada"), ("2", "C1", "Ada"), ("3", "C2", "U7"), ("4", "C2", "U7"), ("5", "C2", "Ada")]
            .map(|(key, conversation, author)| record(key, conversation, author, 0, key));
    records[1].conversation.as_mut().unwrap().name = "HR".into();
    records[3].author.as_mut().unwrap().name = "Wombat".into();
    let counts = import(&archive, records).unwrap().1;
    assert_eq!((counts.excluded, counts.added), (4, 1));
}

#[test]
fn a_word_that_is_never_recorded_is_found_in_a_record_that_could_not_be_read() {
    let (archive, _fixture) = guarded();
    policy::set(&archive, &act(), "[[rule]]\nname = 'a'\nmatching = 'privileged'\nnever_record = true", None).unwrap();
    let unread = [("1", r#"{"new": "privileged"}"#), ("2", r#"{"new": "plain"}"#)].map(|(key, raw)| {
        let mut unread = record(key, "general", "Ada", 0, "");
        unread.set_kind(MessageKind::Unknown);
        unread.versions[0].original = Some(Original { bytes: raw.into(), ..Original::default() });
        unread
    });
    let counts = import(&archive, unread).unwrap().1;
    assert_eq!((counts.excluded, counts.added), (1, 1));
}

#[test]
fn what_an_erasure_withheld_goes_on_its_date_although_no_rule_is_run() {
    let (archive, fixture) = guarded();
    import(&archive, [record("a", "general", "Ada", 0, "hers"), record("b", "general", "Bo", 0, "his")]).unwrap();
    policy::set(&archive, &act(), &format!("{SHORT}keep_for = '1 day'\nlegal_basis = 'a statute'"), None).unwrap();
    crate::erasing::erase(&archive, "Ada", false).unwrap();
    let run_at = |when| {
        fixture.clock.set(time(when));
        let applied = plan::run_erasures(&archive, &act(), std::time::Duration::from_hours(24)).unwrap();
        (applied.erased.messages, applied.left.len())
    };
    assert_eq!([run_at("0 days"), run_at("5 years"), run_at("2 days")], [(0, 0), (0, 1), (1, 0)]);
    assert_eq!(archive.reader().unwrap().totals().live, 1);
}

#[test]
fn a_note_that_outlived_its_message_goes_on_its_date_although_no_rule_is_run() {
    let (archive, fixture) = guarded();
    import(&archive, [record("a", "general", "Ada", 0, "hers")]).unwrap();
    let rules = "[[rule]]\nname = 'notes'\nsources = 'agent'\nkeep_for = '1 day'\nlegal_basis = 'a statute'";
    policy::set(&archive, &act(), rules, None).unwrap();
    let (source, message) = (archive.write(|writer| writer.add_source(&act(), "agent")).unwrap(), id_of(&archive, "a"));
    let agent = Agent { key: "clerk".into(), name: "clerk".into(), scope: None };
    let [identity, subject, text] = ["a note"; 3].map(String::from);
    let note = MemoDraft {
        identity,
        subject,
        text,
        shared: false,
        rests_on: vec![message],
        supersedes: None,
        succeeded: None,
    };
    archive.store_memo(source, &agent, note).unwrap();
    archive.purge(&act(), &[message], Cause::Manual).unwrap();
    let run_at = |when| {
        fixture.clock.set(time(when));
        plan::run_erasures(&archive, &act(), std::time::Duration::from_hours(24)).unwrap().erased.messages
    };
    assert_eq!([run_at("0 days"), run_at("2 days")], [0, 1]);
}

#[test]
fn an_undated_message_expires_only_under_a_policy_that_was_set_since_the_migration() {
    let (archive, fixture) = guarded();
    import(&archive, [Record { sent_at: None, ..record("a", "general", "Ada", 0, "hello") }]).unwrap();
    let as_in_format_1 = Policy { expires_undated: false, ..policy::parse(SHORT).unwrap().0 };
    archive.write(|writer| writer.set_policy(&act(), as_in_format_1)).unwrap();
    fixture.clock.set(time("2 days"));
    let (before, _) = plan::plan(&archive, Question::default()).unwrap();
    assert_eq!((before.undated, before.counts), (1, Tally::default()));

    assert_eq!(policy::review(&archive, SHORT).unwrap().effect.undated, 1);
    policy::set(&archive, &act(), SHORT, None).unwrap();
    assert_eq!(run(&archive, true).purge, 1);
}
