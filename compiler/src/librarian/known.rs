//! What does the wiki already say of a thread's subjects?
//!
//! A model is given the quotations, and never what another model wrote of them. So no claim feeds on a claim, and a
//! reading depends on a few more messages and not on a chain of readings.

use std::cmp::Reverse;

use annals_archive::Result;
use foldhash::{HashMap, HashSet};

use crate::{
    analysis::Vocabulary,
    ledger::Ledger,
    notes::{Excerpt, Finding, Kind},
    survey,
    tables::Tables,
};

/// Forgetting any of them has the thread read again, so they are few.
const KNOWN_MAX: usize = 8;
const SUBJECTS_MAX: usize = 20;
const NAME_WORDS_MAX: usize = 4;

#[derive(Default)]
pub(super) struct Known {
    findings: Vec<Finding>,
    /// For each term, how many findings have it.
    counts: HashMap<u64, u64>,
    /// The topics' keys and titles, the weightiest first.
    topics: Vec<(u64, String)>,
}

impl Known {
    pub fn load(tables: &Tables, ledger: &Ledger) -> Result<Self> {
        let findings = survey::findings(tables, &ledger.subjects, &[Kind::Decision, Kind::Status, Kind::Description])?;
        let mut counts = HashMap::default();
        findings.iter().flat_map(|finding| &finding.terms).for_each(|&key| *counts.entry(key).or_default() += 1);
        let topics = ledger.subjects.topics.iter().map(|topic| (topic.count.key, topic.title.clone())).collect();
        Ok(Self { findings, counts, topics })
    }

    /// The statements that share the rarest terms with a thread, best first, and the topics that it names.
    pub fn about(&self, keys: &HashSet<u64>, is_own: impl Fn(&Excerpt) -> bool) -> (Vec<Excerpt>, Vec<String>) {
        let score = |finding: &Finding| {
            let shared = finding.terms.iter().filter(|key| keys.contains(key));
            let rarity: u64 = shared.map(|key| 1_000_000 / (self.counts[key] + 3)).sum();
            rarity * if finding.kind() == Kind::Decision { 2 } else { 1 }
        };
        let others = self.findings.iter().filter(|finding| !is_own(&finding.said));
        let mut scored = Vec::from_iter(others.map(|it| (score(it), &it.said)).filter(|(score, _)| *score > 0));
        scored.sort_by_key(|&(score, said)| Reverse((score, said.order())));
        let mut seen = HashSet::default();
        let best = scored.into_iter().filter(|(_, said)| seen.insert((said.id, said.start))).take(KNOWN_MAX);
        let named = self.topics.iter().filter(|(key, _)| keys.contains(key)).take(SUBJECTS_MAX);
        (best.map(|(_, said)| said.clone()).collect(), named.map(|(_, title)| title.clone()).collect())
    }
}

/// The key of every run of a few words. A model may have named a subject in words that the rules pass over.
pub(super) fn keys_in(text: &str, vocabulary: &Vocabulary) -> HashSet<u64> {
    let words = text
        .split([' ', '\n', '\t', '\'', '’'])
        .map(|word| word.trim_matches(|it: char| it.is_ascii_punctuation() && !"+#".contains(it)));
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let runs = (1..=NAME_WORDS_MAX).flat_map(|length| words.windows(length));
    runs.filter_map(|run| vocabulary.key(&run.concat())).collect()
}
