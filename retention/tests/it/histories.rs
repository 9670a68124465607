//! Random histories against a simple model of the table of guards: nothing guarded is ever purged, and nothing purged
//! returns.

use std::{collections::BTreeSet, sync::Arc};

use annals_archive::{
    Access, Archive,
    testing::{Fixture, MINUTE, START, act, all, edited, import, record},
};
use annals_proto::{Cause, MessageId, Micros, Record, State};
use annals_retention::{
    PolicyGuard, erasure,
    plan::{self, Question},
    policy,
};
use annals_select::Predicate;

use crate::{
    erasing::{assert_sound, erase, person},
    redacting::{is_stored, redact},
};

const MESSAGES: usize = 12;
const AUTHORS: [&str; 3] = ["ada", "bo", "cy"];
/// A hold or a restriction covers the messages that have its word.
const GROUPS: [&str; 4] = ["north", "south", "east", "west"];
const DAY: Micros = 24 * 60 * MINUTE;
const KEEP_DAYS: i64 = 20;

#[derive(Clone, Copy, Default, PartialEq)]
enum Keep {
    #[default]
    None,
    Plain,
    Binding,
}

#[derive(Clone, Copy, Default)]
struct Modelled {
    id: Option<MessageId>,
    purged: bool,
    forgotten: bool,
    redacted: bool,
    /// The words of a redaction are still stored.
    replaced: bool,
    masked_on: i64,
    edits: i64,
}

#[derive(Default)]
struct Model {
    messages: [Modelled; MESSAGES],
    held: BTreeSet<usize>,
    restricted: BTreeSet<usize>,
    erased: BTreeSet<usize>,
    /// Of the even messages.
    keep: Keep,
    deletes: bool,
    day: i64,
    erased_on: [i64; AUTHORS.len()],
    /// A keep period ends for what was withheld only once a run has passed it.
    applied_on: i64,
}

fn secret(number: usize) -> String {
    format!("secret{number}x")
}

fn original(number: usize) -> Record {
    let text = format!("{} {} {}", GROUPS[number % 4], ["even", "odd"][number % 2], secret(number));
    record(&number.to_string(), "ops", AUTHORS[number % 3], 0, &text)
}

impl Model {
    fn is_kept_by(&self, keep: Keep, number: usize) -> bool {
        self.keep == keep && number.is_multiple_of(2) && self.day < KEEP_DAYS
    }

    /// The table's first row.
    fn is_bound(&self, number: usize) -> bool {
        self.held.contains(&(number % 4))
            || self.restricted.contains(&(number % 4))
            || self.is_kept_by(Keep::Binding, number)
    }

    fn is_guarded(&self, number: usize) -> bool {
        self.is_bound(number) || self.is_kept_by(Keep::Plain, number)
    }

    fn is_stored(&self, number: usize) -> bool {
        self.messages[number].id.is_some() && !self.messages[number].purged
    }

    fn must_stay_hidden(&self, number: usize) -> bool {
        self.erased.contains(&(number % 3)) || self.restricted.contains(&(number % 4))
    }

    fn resume(&mut self) {
        let today = self.day;
        for number in (0..MESSAGES).filter(|&number| self.is_stored(number)).collect::<Vec<_>>() {
            self.day = self.applied_on.max(self.messages[number].masked_on);
            self.messages[number].replaced &= self.is_bound(number);
            self.day = self.applied_on.max(self.erased_on[number % 3]);
            self.messages[number].purged = self.erased.contains(&(number % 3)) && !self.is_bound(number);
        }
        self.day = today;
    }
}

struct World {
    archive: Option<Archive>,
    fixture: Fixture,
    model: Model,
    random: fastrand::Rng,
}

impl World {
    fn step(&mut self) -> &'static str {
        let (archive, model) = (self.archive.as_ref().unwrap(), &mut self.model);
        let (number, group) = (self.random.usize(..MESSAGES), self.random.usize(..GROUPS.len()));
        let (ids, name) = (Vec::from_iter(model.messages[number].id), GROUPS[group]);
        let selector = Predicate::words(name);
        let (is_stored, is_bound) = (model.is_stored(number), model.is_bound(number));
        let resume = |model: &mut Model| {
            erasure::resume_after_release(archive, &act()).unwrap();
            model.resume();
        };
        match self.random.u32(..24) {
            0..=5 => {
                import(archive, [original(number)]).unwrap();
                if ids.is_empty() && (is_bound || !model.erased.contains(&(number % 3))) {
                    model.messages[number].id = Some(annals_archive::testing::id_of(archive, &number.to_string()));
                }
                "deliver"
            }
            6..=7 if !ids.is_empty() => {
                let is_refused = model.erased.contains(&(number % 3)) && !is_bound;
                let message = &mut model.messages[number];
                message.edits += 1;
                if message.redacted && (is_bound || message.replaced) && !is_refused {
                    (message.replaced, message.masked_on) = (true, model.day);
                }
                let text = format!("{} edit {}", original(number).versions[0].text, message.edits);
                import(archive, [edited(&original(number), message.edits, &text)]).unwrap();
                "edit"
            }
            8..=10 if model.held.insert(group) => {
                archive.write(|writer| writer.add_hold(&act(), name, &selector)).unwrap();
                "hold"
            }
            8..=10 => {
                model.held.remove(&group);
                archive.write(|writer| writer.release_hold(&act(), name)).unwrap();
                resume(model);
                "release"
            }
            11 if model.restricted.insert(group) => {
                archive.write(|writer| writer.restrict(&act(), name, &selector)).unwrap();
                "restrict"
            }
            11 => {
                model.restricted.remove(&group);
                archive.write(|writer| writer.lift_restriction(&act(), name)).unwrap();
                resume(model);
                "lift"
            }
            12 => {
                archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual)).unwrap();
                model.messages[number].forgotten = is_stored;
                "forget"
            }
            13 => {
                archive.write(|writer| writer.restore(&act(), &ids, Cause::Manual)).unwrap();
                model.messages[number].forgotten &= model.must_stay_hidden(number);
                "restore"
            }
            14 => {
                archive.purge(&act(), &ids, Cause::Manual).unwrap();
                model.messages[number].purged |= is_stored && !model.is_guarded(number);
                "purge"
            }
            15..=16 => {
                redact(archive, &secret(number));
                let message = &mut model.messages[number];
                if is_stored && !message.redacted {
                    (message.redacted, message.replaced, message.masked_on) = (true, is_bound, model.day);
                }
                "redact"
            }
            17 if !model.erased.contains(&(number % 3)) && person(archive, AUTHORS[number % 3]).is_some() => {
                erase(archive, AUTHORS[number % 3], true).unwrap();
                model.erased.insert(number % 3);
                model.erased_on[number % 3] = model.day;
                resume(model);
                "erase"
            }
            18..=19 => {
                (model.keep, model.deletes) = ([Keep::None, Keep::Plain, Keep::Binding][number % 3], group == 0);
                policy::set(archive, &act(), &policy_text(model), None).unwrap();
                "set a policy"
            }
            20 => {
                model.day += 7;
                self.fixture.clock.set(START + model.day * DAY + MINUTE);
                "advance"
            }
            21 => {
                let plan = plan::plan(archive, Question { at: None, trust_clock: true }).unwrap().0;
                plan::apply(archive, &act(), &plan.id.unwrap()).unwrap();
                model.applied_on = model.day;
                resume(model);
                // When a rule purges is the policy tests' matter. Here it only must not purge what is guarded.
                for number in (0..MESSAGES).filter(|&it| model.deletes && !model.is_guarded(it)).collect::<Vec<_>>() {
                    let message = &mut model.messages[number];
                    message.purged |=
                        message.id.is_some_and(|id| archive.reader().unwrap().row(id).unwrap().unwrap().purged);
                }
                "apply"
            }
            22 => {
                self.archive = None;
                self.fixture.cut_power(self.random.u64(..));
                self.archive = Some(self.fixture.open());
                "crash"
            }
            23 => {
                assert!(archive.replay(true, &|_, _| {}).unwrap().equal);
                "replay"
            }
            _ => "nothing",
        }
    }

    fn compare(&self, history: &str) {
        let (archive, model) = (self.archive.as_ref().unwrap(), &self.model);
        let stored = all(archive, &Access::EVERYTHING);
        for (number, expected) in model.messages.iter().enumerate() {
            let found = stored.iter().find(|message| message.origin_id == number.to_string());
            assert_eq!(found.is_some(), model.is_stored(number), "whether {number} is stored, in {history}");
            let has_words = found.is_some() && (!expected.redacted || expected.replaced);
            assert_eq!(is_stored(archive, &secret(number)), has_words, "whether {number} has its words, in {history}");
            let Some(found) = found else { continue };
            assert_eq!(
                found.text().contains("secret"),
                !expected.redacted,
                "whether {number} is redacted, in {history}"
            );
            let is_hidden = expected.forgotten || model.must_stay_hidden(number) || found.row.is_hidden_by(Cause::Rule);
            assert_eq!(found.row.state() != State::Live, is_hidden, "whether {number} is hidden, in {history}");
        }
    }
}

fn policy_text(model: &Model) -> String {
    let keep = format!("[[rule]]\nname = 'keep'\nmatching = ['even']\nkeep_for = '{KEEP_DAYS} days'\n");
    let keep = match model.keep {
        Keep::None => String::new(),
        Keep::Plain => keep,
        Keep::Binding => keep + "legal_basis = 'a statute'\n",
    };
    format!(
        "grace = '0 days'\n{keep}[[rule]]\nname = 'all'\ndelete_after = '{} days'\n",
        if model.deletes { 5 } else { 5000 }
    )
}

#[test]
fn random_histories_agree_with_the_table_of_guards() {
    let seeds = std::env::var("ANNALS_HISTORIES").map_or(12, |count| count.parse().expect("a number of histories"));
    let mut steps = BTreeSet::new();
    for seed in 0..seeds {
        let mut fixture = Fixture::new(vec![]);
        fixture.options.guard = Some(Arc::new(PolicyGuard::default()));
        fixture.clock.set(START + MINUTE);
        let (model, random) = (Model::default(), fastrand::Rng::with_seed(seed));
        let (mut world, mut history) =
            (World { archive: Some(fixture.open()), fixture, model, random }, format!("seed {seed}:"));
        for _ in 0..80 {
            let step = world.step();
            history += &format!(" {step},");
            steps.insert(step);
            world.compare(&history);
        }
        assert_sound(world.archive.as_ref().unwrap());
    }
    assert_eq!(steps.len(), 17, "some kind of step never ran: {steps:?}");
}
