//! Which notes are an agent's later word on a subject?
//!
//! Agents often write what has changed without saying which note it supersedes. The older note tends to be shorter
//! and to have been followed more, and would stay ahead on both counts.

use std::{cell::OnceCell, collections::BTreeSet};

use annals_search::is_stop_word;
use annals_select::{stems::stem, words::Words};

use super::{Entry, Ranked, activation::chance_of_success, relevance::Topic};

struct Subject<'a> {
    note: &'a Entry,
    /// A bit for each of the topic's words that it holds.
    topic_words: u64,
    stems: OnceCell<BTreeSet<String>>,
}

/// Gives each note at least the score of those that it revises, unless they have done better since it was written or a
/// rule has faded it more. `notes` are oldest first.
pub(super) fn raise(notes: &mut [Ranked<'_>], topic: &mut Topic) {
    let subject = |note| Subject { note, topic_words: topic.held_by(note), stems: OnceCell::new() };
    let subjects = Vec::from_iter(notes.iter().map(|ranked| ranked.note).map(subject));
    for newer in 0..notes.len() {
        for older in 0..newer {
            if notes[older].score > notes[newer].score
                && notes[newer].fade >= notes[older].fade
                && subjects[newer].revises(&subjects[older])
                && !has_done_better(&notes[older], &notes[newer])
            {
                notes[newer].score = notes[older].score;
            }
        }
    }
}

/// What came before the newer note is what its author wrote it in spite of.
fn has_done_better(older: &Ranked<'_>, newer: &Ranked<'_>) -> bool {
    let since = older.outcomes.partition_point(|outcome| outcome.id < newer.note.id);
    chance_of_success(&older.outcomes[since..], &[]) > chance_of_success(&newer.outcomes, &[])
}

impl Subject<'_> {
    /// It has the same author, and fits the topic wherever the older one does. One word in common is not a subject,
    /// so then they must also share half of the shorter one's.
    fn revises(&self, older: &Self) -> bool {
        let is_as_fitting = older.topic_words != 0 && older.topic_words & !self.topic_words == 0;
        let shares_half = || {
            let (own, others) = (self.stems(), older.stems());
            2 * own.intersection(others).count() >= own.len().min(others.len())
        };
        self.note.author == older.note.author && is_as_fitting && (older.topic_words.count_ones() > 1 || shares_half())
    }

    fn stems(&self) -> &BTreeSet<String> {
        self.stems.get_or_init(|| {
            let words = self.note.tags.iter().chain([&self.note.text]).flat_map(|text| Words::of(text));
            words.filter(|word| !is_stop_word(word)).map(|word| stem(&word)).collect()
        })
    }
}
