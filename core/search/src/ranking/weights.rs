//! How much does each sign of relevance count? docs/search.md says how these were chosen.

/// BM25's. Messages are short, and a longer one is seldom a worse one, so length counts for less than is usual.
pub const K1: f32 = 1.2;
pub const B: f32 = 0.5;
/// A text is long against the mean, or against this many words if that is less. A few newsletters raise a mailbox's
/// mean far above most mails, and a text that holds a little of everything then comes first.
pub const USUAL_WORDS_MAX: f32 = 50.0;
/// Beyond this, length takes less from a rare word than from a common one.
pub const LONG_WORDS: u32 = 200;
/// A long text that has the whole query within so many words counts at least as one of `LONG_WORDS` would.
pub const PASSAGE_WORDS: u32 = 50;
/// Above 1, so that one rare word outweighs several common ones that the context supplies.
pub const RARITY_POWER: f32 = 1.25;
/// Quoted or forwarded words are often the only copy. Whoever first wrote them should still come first.
pub const QUOTED: f32 = 0.9;
/// The share of that which is left in a signature, or where an earlier message of the thread has the word.
pub const REPEATED: f32 = 0.25;

/// What a message takes from the one before it and the one before that, and from the two after it.
pub const BEFORE: [f32; 2] = [0.2, 0.2];
pub const AFTER: [f32; 2] = [0.15, 0.05];
/// In place of the first of `BEFORE`, where that message asks something: an answer seldom repeats its question.
pub const QUESTION: f32 = 0.9;
/// The share of the first of `BEFORE`, or of `QUESTION`, that a thread's later replies take from its root.
pub const ROOT: f32 = 0.6;
/// How soon the same concept, met again among the neighbours, stops adding.
pub const REPETITION: f32 = 0.5;

/// The stretch is so many messages either way, which count for less the farther off they are.
pub const STRETCH_MESSAGES: usize = 12;
pub const STRETCH: f32 = 0.6;
pub const STRETCH_DAMPING: f32 = 0.5;

/// Added, where the best score for words alone is 1, for the message closest in meaning.
pub const MEANING_IN_PROSE: f32 = 1.2;
pub const MEANING_IN_KEYWORDS: f32 = 0.5;
/// In their place for mail and documents, to which the square of the query's share that no message covers is added.
/// A vector stands for only the start of a long text, and is a worse guide than words that match.
pub const MEANING_IN_WRITING: f32 = 0.05;
/// Added likewise, for having been sent at the date that the query names.
pub const DATE_FLOOR: f32 = 0.2;

/// These multiply.
pub const DATE: f32 = 2.0;
pub const AUTHOR: f32 = 2.0;
pub const TIME_WORD: f32 = 1.5;
pub const VERBATIM: f32 = 2.0;

/// A message that says more is likelier to hold an answer, up to a point. At most 1.
pub fn substance(words: u32) -> f32 {
    ((words.min(60) + 4) as f32 / 64.0).powf(0.3)
}
