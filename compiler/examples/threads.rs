//! Measures inferred reply links against the IRC logs that Kummerfeld et al. labelled, or fits the weights to them.
//!
//! `threads measure FILE…` and `threads fit FILE…` read each `*.ascii.txt` and the `*.annotation.txt` beside it.

use std::{collections::BTreeSet, error::Error, fs, path::Path};

use annals_compiler::threads::infer::{self, Candidate, Line, TABLES};

const FIRST_LABELLED: usize = 1000;
const PASSES: usize = 30;
const LEARNING_RATE: f64 = 0.03;
/// Pulls the weights that a line uses towards zero, so that a rare case cannot get a large one.
const DECAY: f64 = 0.02;

struct Log {
    name: String,
    /// What people said, and the number of each one's line. The rest are joins and the like.
    said: Vec<(usize, Said)>,
    /// The later line and the earlier. A line that begins a thread is linked to itself.
    links: BTreeSet<(usize, usize)>,
}

struct Said {
    author: u64,
    name: String,
    second: i64,
    text: String,
}

fn read(path: &Path) -> Result<Log, Box<dyn Error>> {
    let (mut said, mut names, mut second) = (Vec::new(), Vec::new(), 0);
    for (number, line) in fs::read_to_string(path)?.lines().enumerate() {
        let Some((head, rest)) = line.split_once("] ").filter(|(head, _)| !head.contains("===")) else { continue };
        let spoken = rest.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        let Some((name, text)) = spoken.or_else(|| rest.trim_start().strip_prefix("* ")?.split_once(' ')) else {
            continue;
        };
        let clock = head.rsplit('[').next().unwrap_or_default().split(':').zip([3600, 60, 1]);
        let of_day = clock.map(|(part, unit)| part.parse::<i64>().map(|part| part * unit)).sum::<Result<i64, _>>()?;
        // Some logs have a clock of twelve hours.
        second += (of_day - second).rem_euclid(12 * 3600);
        if !names.contains(&name) {
            names.push(name);
        }
        let author = names.iter().position(|known| *known == name).unwrap_or_default() as u64;
        said.push((number, Said { author, name: name.into(), second, text: text.into() }));
    }
    let mut links = BTreeSet::new();
    for line in fs::read_to_string(path.to_string_lossy().replace(".ascii.", ".annotation."))?.lines() {
        let ends = line.split_whitespace().take(2).map(str::parse).collect::<Result<Vec<usize>, _>>()?;
        links.extend(ends.iter().copied().max().zip(ends.iter().copied().min()));
    }
    Ok(Log { name: path.file_name().unwrap_or_default().to_string_lossy().replace(".ascii.txt", ""), said, links })
}

impl Log {
    fn lines(&self) -> Vec<Line<'_>> {
        let lines = self.said.iter().map(|(_, Said { author, name, second, text })| Line {
            author: *author,
            name,
            sent_at: Some(second * 1_000_000),
            text,
            mentions: &[],
            parent: None,
        });
        lines.collect()
    }

    fn link(&self, place: usize, parent: Option<usize>) -> (usize, usize) {
        (self.said[place].0, self.said[parent.unwrap_or(place)].0)
    }

    /// Right, given and labelled links: of all lines, as published figures count them, and of people's lines alone.
    fn count(&self, parents: &[Option<usize>]) -> [[usize; 3]; 2] {
        let labelled: BTreeSet<_> =
            self.links.iter().map(|link| link.0).filter(|&line| line >= FIRST_LABELLED).collect();
        let given = parents.iter().enumerate().map(|(place, &parent)| self.link(place, parent));
        let spoken: BTreeSet<_> = given.filter(|link| labelled.contains(&link.0)).collect();
        let is_spoken = |line: usize| spoken.range((line, 0)..=(line, line)).next().is_some();
        let system = labelled.iter().filter(|&&line| !is_spoken(line)).map(|&line| (line, line));
        [spoken.iter().copied().chain(system).collect(), spoken.clone()].map(|given: BTreeSet<_>| {
            let wanted = self.links.iter().filter(|link| given.range((link.0, 0)..=(link.0, link.0)).next().is_some());
            [given.intersection(&self.links).count(), given.len(), wanted.count()]
        })
    }
}

fn f1([right, given, labelled]: [usize; 3]) -> f64 {
    200.0 * right as f64 / (given + labelled) as f64
}

fn measure(logs: &[Log]) -> [f64; 2] {
    let mut totals = [[0; 3]; 2];
    println!("{:<20} all lines  people's lines", "F1");
    for log in logs {
        let counts = log.count(&infer::parents(&log.lines()));
        println!("{:<20} {:9.1} {:15.1}", log.name, f1(counts[0]), f1(counts[1]));
        totals.as_flattened_mut().iter_mut().zip(counts.as_flattened()).for_each(|(total, count)| *total += count);
    }
    println!("{:<20} {:9.1} {:15.1}", format!("{} links", totals[0][2]), f1(totals[0]), f1(totals[1]));
    totals.map(f1)
}

/// Gradient descent on the likelihood of the labelled candidates. Earlier links are its own, as they will be in use.
fn fit(logs: &[Log]) -> [Vec<f64>; TABLES.len()] {
    let mut weights = TABLES.map(|(_, cases)| vec![0.0; cases]);
    for pass in 0..PASSES {
        let rate = LEARNING_RATE * (1.0 - pass as f64 / PASSES as f64);
        for log in logs {
            infer::parents_by(&log.lines(), |place, candidates| {
                let odds = |candidate: &Candidate| {
                    candidate.cases().map(|(table, case)| weights[table][case]).sum::<f64>().exp()
                };
                let is_right = |candidate: &Candidate| log.links.contains(&log.link(place, candidate.parent));
                let scored: Vec<_> =
                    candidates.iter().map(|candidate| (candidate, odds(candidate), is_right(candidate))).collect();
                let all: f64 = scored.iter().map(|(_, odds, _)| odds).sum();
                let right: f64 = scored.iter().filter(|(.., is_right)| *is_right).map(|(_, odds, _)| odds).sum();
                for &(candidate, odds, is_right) in scored.iter().filter(|_| right > 0.0) {
                    let wanted = if is_right { odds / right } else { 0.0 };
                    for (table, case) in candidate.cases() {
                        weights[table][case] +=
                            rate * (wanted - odds / all - DECAY * weights[table][case] * odds / all);
                    }
                }
                scored.iter().max_by(|one, other| one.1.total_cmp(&other.1)).and_then(|best| best.0.parent)
            });
        }
    }
    weights
}

fn main() -> Result<(), Box<dyn Error>> {
    let verb = std::env::args().nth(1).unwrap_or_default();
    let logs = std::env::args().skip(2).map(|path| read(Path::new(&path))).collect::<Result<Vec<_>, _>>()?;
    match verb.as_str() {
        "measure" if !logs.is_empty() => _ = measure(&logs),
        "fit" if !logs.is_empty() => {
            for ((name, _), weights) in TABLES.iter().zip(fit(&logs)) {
                println!(
                    "    // {name}\n    &{:?},",
                    Vec::from_iter(weights.iter().map(|weight| (weight * 100.0).round() as i32))
                );
            }
        }
        _ => return Err("usage: threads measure|fit FILE.ascii.txt…".into()),
    }
    Ok(())
}

#[test]
#[ignore = "needs the samples"]
fn most_links_are_right_in_logs_that_the_weights_were_not_fitted_to() {
    let samples = std::env::var("ANNALS_SAMPLES").expect("ANNALS_SAMPLES names the samples folder");
    let held_out = ["2009-03-03_10", "2009-10-01_17", "2011-05-29_19", "2011-11-13_02", "2016-12-19_20"];
    let paths = held_out.map(|name| format!("{samples}/bench/jkkummerfeld+irc-disentanglement/dev/{name}.ascii.txt"));
    let [all, spoken] = measure(&paths.map(|path| read(Path::new(&path)).unwrap()));
    assert!(all >= 65.0 && spoken >= 65.0);
}
