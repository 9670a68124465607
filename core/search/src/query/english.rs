//! What must be known of English to read a question? A query in another language is searched by its words alone.

/// Articles, pronouns, auxiliaries, conjunctions and the commonest prepositions, and what an apostrophe leaves.
const STOP_WORDS: &str = "a about after again all also am an and any are aren as at be because been before being both \
    but by can could couldn d did didn do does doesn doing don during each for from had hadn has hasn have haven having \
    he her here hers herself him himself his how i if in into is isn it its itself just ll m many me might more most \
    much must my of on or other our re s shall she should shouldn so some such t than that the their them themselves \
    then there these they this those to too us ve very was wasn we were weren what when where which while who whom whose \
    why will with would wouldn you your";

pub(crate) const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const TIME_WORDS: &str = "yesterday today tomorrow tonight ago last next since recently week weekend month year \
    monday tuesday wednesday thursday friday saturday sunday";

/// For a word without case or accents.
pub fn is_stop_word(word: &str) -> bool {
    STOP_WORDS.split(' ').any(|known| known == word)
}

pub(crate) fn opens_question(word: &str) -> bool {
    matches!(word, "what" | "when" | "where" | "which" | "who" | "whom" | "whose" | "why" | "how")
}

pub(crate) fn asks_for_a_time(words: &[&str]) -> bool {
    words.first() == Some(&"when")
        || words.windows(2).any(|pair| {
            matches!(pair, ["how", "long"] | ["what" | "which", "time" | "day" | "date" | "week" | "month" | "year"])
        })
}

/// Words that say when something happened.
pub(crate) fn time_words() -> impl Iterator<Item = &'static str> {
    TIME_WORDS.split(' ').chain(MONTHS.into_iter().filter(|month| *month != "may"))
}
