use std::time::Duration;

use annals_agents::memory::Count;
use annals_archive::testing::Fixture;

use crate::Scribe;

#[test]
fn success_outranks_silence_and_silence_outranks_failure() {
    let fixture = Fixture::new(Vec::new());
    let archive = fixture.open();
    let ada = Scribe::new(&archive, "ada");
    let [worked, untried, failed] =
        ["restart", "drain", "scale"].map(|verb| ada.note(&format!("{verb} the queue"), &[]));
    ada.note("order more coffee", &[]);
    ada.tried(worked, true);
    ada.tried(failed, false);
    assert_eq!(ada.ranking("what do I do about the queues?"), [worked, untried, failed]);
}

#[test]
fn a_good_record_does_not_carry_a_note_that_barely_matches() {
    let fixture = Fixture::new(Vec::new());
    let archive = fixture.open();
    let ada = Scribe::new(&archive, "ada");
    let fitting = ada.note("renew the expired certificate on the mail server", &[]);
    let popular = ada.note("reboot the build server", &[]);
    (0..30).for_each(|_| ada.tried(popular, true));
    assert_eq!(ada.ranking("expired certificate mail server"), [fitting, popular]);
}

#[test]
fn activation_follows_the_base_level_equation() {
    let fixture = Fixture::new(Vec::new());
    let archive = fixture.open();
    let ada = Scribe::new(&archive, "ada");
    let note = ada.note("drain the queue", &[]);
    fixture.clock.advance(Duration::from_hours(12 * 24));
    ada.tried(note, true);
    ada.tried(note, false);
    fixture.clock.advance(Duration::from_hours(3 * 24));
    let memory = ada.memory();
    let ranked = memory.recommend("queue", archive.now(), &|_| 1.0).notes.remove(0);
    assert!((ranked.activation - (1.0 / 4.0 + 1.0 / 2.0_f64).ln()).abs() < 1e-9, "{}", ranked.activation);
    assert!((ranked.chance - 1.8 / 3.8).abs() < 1e-9, "{}", ranked.chance);
}

#[test]
fn a_link_brings_up_a_note_that_shares_no_word_and_success_strengthens_it() {
    let fixture = Fixture::new(Vec::new());
    let archive = fixture.open();
    let ada = Scribe::new(&archive, "ada");
    let linked = ada.note("take a snapshot first", &["database"]);
    assert_eq!(ada.ranking("migrations"), []);
    let bridge = ada.note("lock the table", &["migration", "database"]);
    assert_eq!(ada.ranking("migrations"), [bridge, linked]);

    let weight = || ada.memory().links().all()[0].weight;
    let at_first = weight();
    ada.tried(bridge, true);
    let after_success = weight();
    ada.tried(bridge, false);
    assert!(at_first < after_success && weight() < after_success);
    let count = Count { name: "database".into(), notes: 2, successes: 1, failures: 1 };
    assert_eq!(ada.memory().tally().tags[0], count);
}
