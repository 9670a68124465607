//! Runs scripts against a simulated disk, cuts the power before each disk operation, and checks what is left.
//!
//! A script runs once. The disk is copied before every operation, and each copy then loses a seeded choice of what was
//! not synced. Steps also meet failures and go on, so a cut may come on top of one, or during a restart.
//!
//! `ANNALS_CRASH_POINTS=100000` makes it a long run, and `ANNALS_CRASH_SEED=1` skips the fixed scripts for other random ones.

mod check;
mod script;
mod view;

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use annals_disk::{Failure, IgnoredSyncs, SimulatedDisk};
use parking_lot::Mutex;
use script::{Actor, Machine, Promises, Step, Step::*};
use view::RealFiles;

/// The last step of each meets a cut, and every mishap, at each of its disk operations.
const SCRIPTS: [&[Step]; 13] = [
    &[Open],
    &[Open, Import, Import],
    &[Open, Import, Forget],
    &[Open, Import, Hold],
    &[Open, Import, Save],
    &[Open, Import, Import, Compile, Purge],
    &[Open, Import, Compile, Replay],
    &[Open, Import, RotateKey],
    &[Open, Import, Purge, RotateMaster],
    &[Open, Import, Backup],
    &[Open, Import, Backup, Purge],
    &[Open, Import, Backup, Purge, Backup],
    &[Open, Import, Backup, Forget, Purge, Recover],
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Mishap {
    /// One operation fails, and the process goes on.
    Error,
    FullDisk,
    /// The process dies, and the next finds what was not synced still in the cache.
    Kill,
    PowerCut,
}

const MISHAPS: [Mishap; 4] = [Mishap::Error, Mishap::FullDisk, Mishap::Kill, Mishap::PowerCut];

#[derive(Clone, Debug, Default)]
struct Plan {
    seed: u64,
    /// Each with what befalls it after so many disk operations.
    steps: Vec<(Step, Option<(Mishap, u64)>)>,
    /// No cut is made before this step, or before its mishap.
    cut_from: usize,
    /// Zero or one cuts at every operation.
    cut_one_in: u64,
    ignored: Option<IgnoredSyncs>,
}

#[derive(Debug, Default)]
struct Tally {
    points: BTreeMap<Step, u64>,
    mishaps: BTreeMap<Mishap, u64>,
}

impl Tally {
    fn total(&self) -> u64 {
        self.points.values().sum()
    }
}

struct Moment {
    disk: SimulatedDisk,
    real: RealFiles,
    promises: Promises,
}

struct Simulation {
    folder: tempfile::TempDir,
    tally: Tally,
    /// One case of each kind.
    problems: BTreeMap<String, String>,
}

impl Simulation {
    /// In memory if possible, since RocksDB's syncs would otherwise take most of the time.
    fn new() -> Self {
        Self {
            folder: tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap(),
            tally: Tally::default(),
            problems: BTreeMap::new(),
        }
    }

    fn machine(&self, disk: SimulatedDisk) -> Machine {
        Machine { disk, folder: self.folder.path().into(), notices: Arc::default() }
    }

    fn try_out(&mut self, plan: &Plan) -> Vec<u64> {
        self.run(plan).unwrap_or_else(|problem| {
            let kind = problem.lines().take(1).collect::<String>().replace(|it: char| it.is_ascii_hexdigit(), "");
            self.problems.entry(kind).or_insert(problem);
            Vec::new()
        })
    }

    /// Gives the number of disk operations that each step took.
    fn run(&mut self, plan: &Plan) -> Result<Vec<u64>, String> {
        let recorded = catch_unwind(AssertUnwindSafe(|| self.record(plan)));
        let (moments, lengths) = recorded.unwrap_or_else(|_| Err(format!("a step panicked\n{plan:?}")))?;
        let mut random = fastrand::Rng::with_seed(plan.seed);
        for (index, Moment { disk, real, promises }) in moments.iter().enumerate() {
            let (seed, is_chosen) = (random.u64(..), random.u64(..plan.cut_one_in.max(1)) == 0);
            // The last comes when all is acknowledged, and so has the most to lose.
            if is_chosen || index + 1 == moments.len() {
                real.put_back(self.folder.path());
                let machine = self.machine(disk.after_power_cut(seed));
                let checked = catch_unwind(AssertUnwindSafe(|| check::after_crash(&machine, promises)));
                let checked = checked.unwrap_or_else(|_| Err("it panicked".into()));
                checked.map_err(|problem| format!("cut {index}, in {:?}: {problem}\n{plan:?}", promises.step))?;
                *self.tally.points.entry(promises.step).or_default() += 1;
            }
        }
        Ok(lengths)
    }

    fn record(&mut self, plan: &Plan) -> Result<(Vec<Moment>, Vec<u64>), String> {
        RealFiles::default().put_back(self.folder.path());
        let (mut actor, mut random) =
            (Actor::new(self.machine(SimulatedDisk::default())), fastrand::Rng::with_seed(plan.seed));
        let (moments, from) = (Arc::new(Mutex::new(Vec::new())), Arc::new(AtomicU64::new(u64::MAX)));
        let note = {
            let (moments, from, promises) = (moments.clone(), from.clone(), actor.promises.clone());
            let folder = self.folder.path().to_owned();
            move |disk: &SimulatedDisk| {
                if disk.operations() >= from.load(Relaxed) {
                    let (real, promises) = (RealFiles::under(&folder), promises.lock().clone());
                    moments.lock().push(Moment { disk: disk.copy(), real, promises });
                }
            }
        };
        actor.machine.disk.observe(note.clone());
        plan.ignored.iter().for_each(|ignored| actor.machine.disk.ignore(ignored.clone()));
        let mut lengths = Vec::new();
        for (index, &(step, mishap)) in plan.steps.iter().enumerate() {
            let (disk, failed) =
                (actor.machine.disk.clone(), |error| format!("step {index}, {step:?}: {error}\n{plan:?}"));
            let began = disk.operations();
            let at = began + mishap.map_or(0, |(_, after)| after);
            if index == plan.cut_from {
                from.store(at, Relaxed);
            }
            actor.choose(step, &mut random);
            disk.set_failure(mishap.map(|(mishap, _)| match mishap {
                Mishap::Error => Failure::Once(at),
                Mishap::FullDisk => Failure::FullFrom(at),
                Mishap::Kill | Mishap::PowerCut => Failure::From(at),
            }));
            let outcome = actor.take(step);
            lengths.push(disk.operations() - began);
            let mishap = mishap.map(|(mishap, _)| mishap).filter(|_| disk.operations() > at);
            if let Some(Mishap::Kill | Mishap::PowerCut) = mishap {
                actor.archive = None;
            }
            disk.set_failure(None);
            if mishap == Some(Mishap::PowerCut) {
                actor.machine.disk = disk.after_power_cut(random.u64(..));
                actor.machine.disk.observe(note.clone());
                from.store(if index >= plan.cut_from { 0 } else { u64::MAX }, Relaxed);
            }
            mishap.iter().for_each(|&mishap| *self.tally.mishaps.entry(mishap).or_default() += 1);
            match outcome {
                Err(_) if mishap.is_some() => {
                    actor.take(if step == ReplayOnce { Open } else { step }).map_err(failed)?
                }
                outcome => outcome.map_err(failed)?,
            }
            // Just after the promise was made.
            note(&actor.machine.disk);
        }
        Ok((std::mem::take(&mut *moments.lock()), lengths))
    }
}

fn calm(steps: &[Step]) -> Vec<(Step, Option<(Mishap, u64)>)> {
    steps.iter().map(|&step| (step, None)).collect()
}

fn random_plan(seed: u64) -> Plan {
    let mut random = fastrand::Rng::with_seed(seed);
    let others =
        [Open, Import, Import, Compile, Forget, Hold, Purge, Purge, Replay, Save, Backup, RotateKey, RotateMaster];
    let mut steps = vec![Open, Import];
    steps.extend((0..8).map(|_| others[random.usize(..others.len())]));
    steps.extend((steps.contains(&Backup) && random.u8(..8) == 0).then_some(Recover));
    let mut mishap = |step| {
        let length = match step {
            Backup | Recover => 120,
            Open | Import | Purge | Replay | RotateMaster => 45,
            _ => 16,
        };
        (random.u8(..4) > 0).then(|| (MISHAPS[random.usize(..4)], random.u64(..length)))
    };
    Plan { seed, steps: steps.into_iter().map(|step| (step, mishap(step))).collect(), ..Plan::default() }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().expect("it is a number"))
}

#[test]
fn no_crash_loses_what_was_acknowledged_or_brings_back_what_was_purged() {
    let (wanted, seed) = (setting("ANNALS_CRASH_POINTS"), setting("ANNALS_CRASH_SEED").unwrap_or(0));
    let (mut simulation, mut seeds) = (Simulation::new(), (seed << 32)..);
    let (cut_one_in, mishap_one_in) = if wanted.is_some() { (1, 1) } else { (4, 41) };
    for script in SCRIPTS.into_iter().filter(|_| seed == 0) {
        let (cut_from, seed) = (script.len() - 1, seeds.next().unwrap());
        let plan = Plan { seed, steps: calm(script), cut_from, cut_one_in, ignored: None };
        let length = simulation.try_out(&plan).last().copied().unwrap_or(0);
        for mishap in (0..length).flat_map(|after| MISHAPS.map(|it| (it, after))).step_by(mishap_one_in) {
            let mut plan = Plan { seed: seeds.next().unwrap(), cut_one_in: 24 * cut_one_in, ..plan.clone() };
            plan.steps[cut_from].1 = Some(mishap);
            simulation.try_out(&plan);
        }
    }
    while simulation.problems.len() < 5 && simulation.tally.total() < wanted.unwrap_or(0) {
        simulation.try_out(&random_plan(seeds.next().unwrap()));
    }
    println!("{} crash points\n{:#?}", simulation.tally.total(), simulation.tally);
    assert!(simulation.problems.is_empty(), "{}", Vec::from_iter(simulation.problems.into_values()).join("\n\n"));
}

#[test]
fn a_purge_outlasts_a_replay_that_was_killed_as_it_removed_the_old_views() {
    let mut simulation = Simulation::new();
    let mut plan = Plan { steps: calm(&[Open, Import, Compile, Replay]), cut_from: 4, ..Plan::default() };
    let last = simulation.run(&plan).unwrap()[3] - 1;
    // The purge comes before any other replay could sync the folder.
    plan.steps[3] = (ReplayOnce, Some((Mishap::Kill, last)));
    plan.steps.push((Purge, None));
    for seed in 0..6 {
        simulation.run(&Plan { seed, cut_one_in: u64::MAX, ..plan.clone() }).unwrap();
    }
}

#[test]
fn the_simulation_fails_if_any_kind_of_sync_is_left_out() {
    let mut simulation = Simulation::new();
    let views = simulation.folder.path().join("archive").join(view::NAME);
    let pairs = [
        ("/archive/log", &[Open, Import][..]),
        ("/archive/keys", &[Open, Import]),
        ("/archive/keys/pages", &[Open, Import]),
        ("/archive/payloads", &[Open, Import]),
        ("/backup", &[Open, Import, Backup]),
        ("/backup/parts", &[Open, Import, Backup]),
    ];
    let both = |path: &str| [IgnoredSyncs::OfFilesIn(path.into()), IgnoredSyncs::OfFolder(path.into())];
    let mut cases: Vec<_> = pairs.into_iter().flat_map(|(path, steps)| both(path).map(|it| (it, steps))).collect();
    cases.extend([
        (IgnoredSyncs::OfFilesIn("/archive/payloads/staging".into()), &[Open, Import][..]),
        (IgnoredSyncs::OfFolder(PathBuf::from("/archive/payloads/attachments/000000")), &[Open, Import]),
        (IgnoredSyncs::OfFolder(views), &[Open, Import, Compile, Replay, Purge]),
        (IgnoredSyncs::OfFilesIn(Path::new("/recovered/log").into()), &[Open, Import, Backup, Recover]),
    ]);
    for (ignored, steps) in cases {
        let plan = |seed| Plan {
            seed,
            steps: calm(steps),
            cut_from: steps.len() - 1,
            cut_one_in: 1,
            ignored: Some(ignored.clone()),
        };
        let problem = (0..4).find_map(|seed| simulation.run(&plan(seed)).err());
        let problem = problem.unwrap_or_else(|| panic!("nothing noticed {ignored:?}"));
        assert!(problem.starts_with("cut"), "{problem}");
        println!("{ignored:?}: {}", problem.lines().next().unwrap());
    }
}

#[test]
fn a_new_master_key_is_durable_before_anything_is_sealed_under_it() {
    let mut simulation = Simulation::new();
    for (mishap, after) in [Mishap::Error, Mishap::Kill].into_iter().flat_map(|it| (5..8).map(move |after| (it, after)))
    {
        for seed in 0..3 {
            let steps = vec![(Open, Some((mishap, after)))];
            simulation.run(&Plan { seed, steps, cut_one_in: 1, ..Plan::default() }).unwrap();
        }
    }
}
