//! Three agents take turns at one task. Each approach works with its own hidden probability, and halfway through the
//! best and the worst change places. Plain search gets the same texts as messages.

use std::{sync::Arc, time::Duration};

use annals_archive::{
    Access, Archive,
    testing::{Fixture, import, record},
};
use annals_search::{TextIndexKind, TextSearch};
use annals_select::{Predicate, Reach};

use crate::Scribe;

const TOPIC: &str = "deploy is stuck";
const APPROACHES: [&str; 6] = [
    "When a deploy is stuck, restart the runner",
    "Stuck deploy: roll back to the last good release and try again",
    "If the deploy is stuck, clear the build cache",
    "A stuck deploy often waits on a database lock, so release it by hand",
    "For a deploy that is stuck, raise the health check's timeout",
    "Drain the node that the stuck deploy was scheduled on",
];
const OTHER_NOTES: [&str; 3] = ["Deploy only on weekdays", "The printer is stuck again", "Invoices go out on Monday"];

struct World {
    name: &'static str,
    chances: &'static [f64],
    minutes_between: u64,
}

const WORLDS: [World; 2] = [
    World { name: "one clear best", chances: &[0.9, 0.5, 0.35, 0.25, 0.2, 0.1], minutes_between: 60 },
    World { name: "close rivals", chances: &[0.75, 0.55, 0.45, 0.25], minutes_between: 3 * 24 * 60 },
];

/// The approach that the best hit names.
fn searched(archive: &Archive) -> usize {
    let search = TextSearch::of(archive).unwrap();
    let filter = search.reader.matcher(&Predicate::EVERYTHING, Reach::Current).unwrap();
    let hits = search.search(TOPIC, &filter, &Access::LIVE, 100).unwrap();
    hits.iter().find_map(|hit| APPROACHES.iter().position(|text| hit.message.text() == *text)).unwrap()
}

/// Successes in each half: by `recommend`, then by search. Both meet the same luck.
fn run(world: &World, seed: u64, rounds: usize) -> [[usize; 2]; 2] {
    let (fixture, mut random) = (Fixture::new(vec![Arc::new(TextIndexKind)]), fastrand::Rng::with_seed(seed));
    let archive = fixture.open();
    let agents = ["ada", "bo", "cy"].map(|name| Scribe::new(&archive, name));
    let texts: Vec<_> = APPROACHES[..world.chances.len()].iter().chain(&OTHER_NOTES).collect();
    let notes: Vec<_> = texts.iter().map(|text| agents[0].note(text, &[])).collect();
    import(&archive, texts.iter().map(|text| record(text, text, "ada", 0, text))).unwrap();
    let (plain_choice, mut chances) = (searched(&archive), world.chances.to_vec());
    random.shuffle(&mut chances);
    // Search always picks the same one. The seeds give it each chance in turn, so that no lucky shuffle decides.
    let due = chances.iter().position(|&chance| chance == world.chances[seed as usize % chances.len()]).unwrap();
    chances.swap(due, plain_choice);
    let mut successes = [[0; 2]; 2];
    for round in 0..rounds {
        if round == rounds / 2 {
            let place = |wanted: f64| chances.iter().position(|&chance| chance == wanted).unwrap();
            let (best, worst) = (place(world.chances[0]), place(world.chances[world.chances.len() - 1]));
            chances.swap(best, worst);
        }
        let (agent, luck, half) = (&agents[round % agents.len()], random.f64(), usize::from(round >= rounds / 2));
        let note = agent.ranking(TOPIC)[0];
        // A note about something else never works.
        let worked = notes.iter().zip(&chances).any(|(&id, &chance)| id == note && luck < chance);
        agent.tried(note, worked);
        successes[0][half] += usize::from(worked);
        successes[1][half] += usize::from(luck < chances[plain_choice]);
        fixture.clock.advance(Duration::from_mins(world.minutes_between));
    }
    successes
}

/// Shares of success, as `run` orders them.
fn rates(world: &World, seeds: u64, rounds: usize) -> [[f64; 2]; 2] {
    let runs: Vec<_> = (0..seeds).map(|seed| run(world, seed, rounds)).collect();
    let tries = (runs.len() * rounds / 2) as f64;
    let rates = [0, 1].map(|by| [0, 1].map(|half| runs.iter().map(|run| run[by][half]).sum::<usize>() as f64 / tries));
    println!(
        "{}: recommend {:.2?}, search {:.2?}, the best approach {}",
        world.name, rates[0], rates[1], world.chances[0]
    );
    rates
}

#[test]
fn following_recommend_beats_following_search_before_and_after_the_best_approach_changes() {
    // ANNALS_SIMULATION_SEEDS=48 gives the figures in the manual.
    let asked = std::env::var("ANNALS_SIMULATION_SEEDS").ok().map(|seeds| seeds.parse().unwrap());
    let [recommended, plain] = rates(&WORLDS[0], asked.unwrap_or(12), 120);
    assert!(recommended[0] > plain[0] + 0.2 && recommended[1] > plain[1] + 0.2);
    // Keeping to the first half's best would give 0.1, and settling for the second best 0.5.
    assert!(recommended[1] > 0.6);
    if let Some(seeds) = asked {
        let [recommended, plain] = rates(&WORLDS[1], seeds, 120);
        assert!(recommended[0] > plain[0] && recommended[1] > plain[1]);
    }
}
