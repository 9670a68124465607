//! Which words of a query name an author?

use annals_archive::Result;

use super::{Known, concepts::Word, is_stop_word};

const NAME_WORDS_MAX: usize = 4;
/// A first name that more people share is taken to name nobody.
const NAMESAKES_MAX: usize = 8;

#[derive(Default)]
pub(super) struct Named {
    pub authors: Vec<u64>,
    /// The places of the words that are surely a name, and not also an ordinary word.
    pub words: Vec<usize>,
}

/// A name begins with a capital or an @. In a question that was typed without capitals, any word may be one.
pub(super) fn among(words: &[Word<'_>], is_question: bool, known: &Known<'_>) -> Result<Named> {
    let has_capital = |word: &Word<'_>| word.typed.starts_with(char::is_uppercase) && word.typed.len() > 1;
    let is_careless = is_question && !words.iter().skip(1).any(has_capital);
    let directory = known.reader.directory();
    let (mut named, mut at) = (Named::default(), 0);
    while let Some(word) = words.get(at).filter(|_| words.len() > 1) {
        let is_marked = word.is_mention || has_capital(word);
        let may_begin = (is_marked || is_careless) && word.plain.starts_with(char::is_alphabetic);
        // "Will" is a name only with a capital, and not at the start.
        let is_common = is_stop_word(&word.plain) && (at == 0 || !is_marked);
        let lengths = 1 + usize::from(is_common)..=NAME_WORDS_MAX.min(words.len() - at);
        let mut step = 1;
        for length in lengths.rev().filter(|_| may_begin) {
            let name: Vec<_> = words[at..at + length].iter().map(|word| word.plain.as_str()).collect();
            let fitting = directory.people()?.names.bearers(&name.join(" ")).map(|(id, _)| id).collect();
            let seen = known.sight.authors_among(fitting, NAMESAKES_MAX + 1);
            if (1..=NAMESAKES_MAX).contains(&seen.len()) {
                // Whoever is asked about is the subject, and not the speaker.
                if at == 0 || words[at - 1].plain != "about" {
                    named.authors.extend(seen);
                    named.words.extend((at..at + length).filter(|_| is_marked || length > 1));
                }
                step = length;
                break;
            }
        }
        at += step;
    }
    Ok(Named { authors: known.with_linked(named.authors)?, ..named })
}
