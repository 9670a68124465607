//! Which English words say what kind of answer is wanted, and which give one of that kind?

use annals_select::words::Words;

const MEASURES: &str = "much many long often big large far old fast";
const NEWEST: &str = "next latest now newest current currently nowadays upcoming recent recently lately";
const OF_MONEY: &str = "cost costs price priced pay paid charge charges charged spend spent money";
const CURRENCIES: &str = "dollar dollars cent cents euro euros pound pounds usd eur gbp cost costs price";
const NUMBERS: &str = "two three four five six seven eight nine ten eleven twelve fifteen twenty thirty forty \
    fifty dozen hundred thousand million billion half couple none once twice hourly daily weekly \
    monthly yearly forever";
const TIMES: &str = "january february march april may june july august september october november december monday \
    tuesday wednesday thursday friday saturday sunday today tomorrow yesterday tonight ago weekend week month year";
const REASONS: [&str; 10] =
    ["because", "since", "reason", "due to", "so that", "cause", "caused", "s why", "turns out", "turned out"];
const THANKS: [&str; 4] = ["thank", "thx", "that work", "that did it"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Amount,
    Money,
    Time,
    Reason,
    Anything,
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

fn is_numeral(word: &str) -> bool {
    word.starts_with(char::is_numeric)
}

impl Wanted {
    /// `words` are a question's, without case.
    pub fn by(words: &[String]) -> Self {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let has = |is_such: fn(&str, &str) -> bool| words.windows(2).any(|pair| is_such(pair[0], pair[1]));
        if has(|how, much| (how, much) == ("how", "much")) && words.iter().any(|word| is_of_money(word)) {
            Self::Money
        } else if has(|how, measure| how == "how" && is_among(MEASURES, measure)) {
            Self::Amount
        } else if words.iter().take(2).any(|word| *word == "when")
            || has(|which, unit| is_among("what which", which) && is_among("year month date day time", unit))
        {
            Self::Time
        } else if words.iter().any(|word| is_among("why reason", word)) {
            Self::Reason
        } else {
            Self::Anything
        }
    }

    /// Whatever else is asked, its reason is worth having.
    pub fn is_given_by(self, sentence: &str) -> bool {
        let has = |is_such: fn(&str) -> bool| Words::of(sentence).any(|word| is_such(&word));
        match self {
            Self::Amount => has(|word| is_numeral(word) || is_among(NUMBERS, word)),
            Self::Money => has(|word| is_among(CURRENCIES, word)) || has_sum(sentence),
            Self::Time => has(|word| is_numeral(word) || is_time(word.trim_end_matches('s'))),
            Self::Reason | Self::Anything => gives_reason(sentence),
        }
    }
}

/// Such as "$5", "2.10" or "19,000".
fn has_sum(sentence: &str) -> bool {
    let has_digits_after = |mark: char, digits: usize| {
        sentence.match_indices(mark).any(|(at, _)| {
            sentence[..at].ends_with(char::is_numeric)
                && sentence[at + 1..].bytes().take_while(u8::is_ascii_digit).count() == digits
        })
    };
    sentence.contains(['$', '€', '£', '¥']) || has_digits_after('.', 2) || has_digits_after(',', 3)
}

pub(super) fn gives_reason(text: &str) -> bool {
    let spaced: String = Words::of(text).map(|word| word + " ").collect();
    REASONS.iter().any(|cue| format!(" {spaced}").contains(&format!(" {cue} ")))
}

pub(super) fn gives_thanks(text: &str) -> bool {
    let text = text.to_lowercase();
    THANKS.iter().any(|cue| text.contains(cue))
}

/// Whether the word at `place` only shapes the question, so that no answer need repeat it.
pub(super) fn is_framing(words: &[String], place: usize) -> bool {
    let follows_how = place > 0 && words[place - 1] == "how";
    asks_for_newest(&words[place]) || (follows_how && is_among(MEASURES, &words[place]))
}

pub(super) fn opens_focus(word: &str) -> bool {
    is_among("what which many much", word)
}

pub(super) fn asks_for_newest(word: &str) -> bool {
    is_among(NEWEST, word)
}

pub(super) fn is_of_money(word: &str) -> bool {
    is_among(OF_MONEY, word)
}

pub(super) fn is_time(word: &str) -> bool {
    is_among(TIMES, word)
}
