//! Does the author say this themselves, as a fact? Not if it is supposed, quoted, reported, or an aside.

use super::{
    cues::{begins_clause, cues, lead_in},
    talk::{Line, Sentence},
    tokens::words,
};

/// A longer text is more likely an article or a speech that someone has pasted.
const OWN_BYTES_MAX: usize = 2500;

cues! {
    /// They reach to the end of the sentence.
    SUPPOSES = [
        "if|unless|whether|suppose|assuming|maybe|perhaps|probably|might|hopefully|until|once|when|whenever|otherwise",
        "not sure|yet",
        "i think|guess|thought|believe|hope|assume",
        "for example|instance",
    ];
    REPORTS = ["said|says|say|told|writes|wrote|added|according"];
}

/// Of the words from `start` on. They must begin a clause, since "the plan that we agreed to" decides nothing now.
pub(super) fn is_asserted(line: &Line, sentence: &Sentence, start: usize) -> bool {
    let (text, tokens) = (line.text(), &sentence.tokens);
    let Some(first) = tokens.get(start) else { return false };
    let is_after_a_time = tokens[start.saturating_sub(1)].is_any(words!("today" "yesterday" "tomorrow" "therefore"));
    let before = text[..first.start as usize].rsplit("\n\n").next().unwrap_or_default();
    let is_within = |open: char, close: char| before.rfind(open) > before.rfind(close);
    let is_quoted = before.matches('"').count() % 2 == 1 || is_within('“', '”') || is_within('(', ')');
    (start <= lead_in(tokens) || begins_clause(tokens, start) || is_after_a_time)
        && text.len() <= OWN_BYTES_MAX
        && !is_quoted
        && !SUPPOSES.occur(&tokens[..start])
        && !REPORTS.occur(tokens)
}
