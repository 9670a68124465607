//! How does an answer read as plain text?

use super::{Answer, Corrected, NO_ANSWER, Note, Passage};
use crate::{
    grounding::{Source, Statement},
    markdown::one_line,
};

fn quoted(source: &Source, words: &str) -> String {
    let old = source.superseded_by.map(|new| format!("Superseded by {new}: ")).unwrap_or_default();
    let author = if source.quoted { format!("quoted by {}", source.author) } else { source.author.clone() };
    let file = source.file.as_ref().map(|file| format!(", in {file}")).unwrap_or_default();
    format!("{old}“{}” — {author}{file}, {}, {}", one_line(words, usize::MAX), source.date(), source.id)
}

fn passage(passage: &Passage) -> String {
    Vec::from_iter(passage.messages.iter().map(|source| quoted(source, &source.text))).join("\n  ")
}

fn corrected(it: &Corrected) -> String {
    format!("{} was corrected by {}: {}", it.id, it.by, one_line(&it.text, usize::MAX))
}

fn note(note: &Note) -> String {
    let date = note.at.map(|at| at.strftime(", %F").to_string()).unwrap_or_default();
    let (words, author) = (one_line(&note.text, usize::MAX), one_line(&note.author, usize::MAX));
    let record = note.record().map(|record| format!(" ({record})")).unwrap_or_default();
    format!("An agent's note: “{words}” — {author}{date}, {}{record}", note.id)
}

impl Note {
    /// `None` if nobody has followed it.
    pub fn record(&self) -> Option<String> {
        let tries = self.successes + self.failures;
        (tries > 0).then(|| format!("worked in {} of {tries} tries", self.successes))
    }
}

impl Answer {
    /// A sentence that names the `missing` words, if there are any.
    pub fn what_is_missing(&self) -> Option<String> {
        let words = Vec::from_iter(self.missing.iter().map(|word| format!("“{word}”"))).join(", ");
        let place = if self.passages.is_empty() { "" } else { " in what comes nearest" };
        (!words.is_empty()).then(|| format!("Not found{place}: {words}."))
    }

    pub(super) fn in_words(&self) -> String {
        let mut paragraphs: Vec<_> = match (self.found, self.claims.is_empty()) {
            (false, _) => return self.what_is_missing().map_or(NO_ANSWER.into(), |it| format!("{NO_ANSWER} {it}")),
            (true, true) => self.passages.iter().map(passage).collect(),
            (true, false) => self.claims.iter().map(|claim| self.claim(claim)).collect(),
        };
        paragraphs.extend(self.corrections.iter().map(corrected));
        paragraphs.extend(self.notes.iter().map(note));
        paragraphs.join("\n\n")
    }

    fn claim(&self, claim: &Statement) -> String {
        let sources = || self.passages.iter().flat_map(|passage| &passage.messages);
        let lines = claim.evidence.iter().filter_map(|evidence| {
            Some(format!("\n  {}", quoted(sources().find(|source| source.id == evidence.id)?, &evidence.quotation)))
        });
        claim.text.clone() + &lines.collect::<String>()
    }
}
