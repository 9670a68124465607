//! Which words of a text tell what it is about, and which stretch of a text has most of them?

use std::collections::BTreeSet;

use annals_search::is_stop_word;
use annals_select::{stems::stem, words::Words};

use crate::analysis::is_abbreviation;

/// The stems of a text's words, other than stop words.
pub(crate) type Terms = BTreeSet<String>;

pub(crate) fn terms(text: &str) -> Terms {
    let words: BTreeSet<_> = Words::of(text).filter(|word| !is_stop_word(word)).collect();
    words.iter().map(|word| stem(word)).collect()
}

/// End to end, they are the text.
pub(crate) fn sentences(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = text;
    std::iter::from_fn(move || {
        let ends = |&(at, letter): &(usize, char)| {
            let after = &rest[at + letter.len_utf8()..];
            matches!(letter, '。' | '？' | '！' | '؟')
                || (matches!(letter, '.' | '?' | '!')
                    && after.starts_with(char::is_whitespace)
                    && (letter != '.' || !is_abbreviation(&rest[..at], after)))
                || (letter == '\n' && after.starts_with(['\n', '\r']))
        };
        let end = rest.char_indices().find(ends).map_or(rest.len(), |(at, letter)| at + letter.len_utf8());
        let sentence;
        (sentence, rest) = rest.split_at(end);
        Some(sentence).filter(|sentence| !sentence.is_empty())
    })
}

pub(crate) fn is_question(sentence: &str) -> bool {
    sentence.trim_end().ends_with(['?', '？', '؟'])
}

/// The run of sentences, within `bytes_max`, that has most of `wanted`. Among equals it is the first that begins on
/// such a sentence, since what follows a subject tends to say more of it than what comes before.
pub(crate) fn best_stretch<'a>(text: &'a str, wanted: &Terms, bytes_max: usize) -> &'a str {
    if text.len() <= bytes_max {
        return text.trim();
    }
    let mut end = 0;
    let places: Vec<_> = sentences(text)
        .map(|sentence| {
            end += sentence.len();
            (end - sentence.len()..end, &terms(sentence) & wanted)
        })
        .collect();
    let run = |first: usize| {
        let limit = places[first].0.start + bytes_max;
        &places[first..][..places[first..].iter().take_while(|(place, _)| place.end <= limit).count().max(1)]
    };
    let found = |first: &usize| run(*first).iter().flat_map(|(_, hits)| hits).collect::<BTreeSet<_>>().len();
    let best = run((0..places.len()).filter(|&first| !places[first].1.is_empty()).rev().max_by_key(found).unwrap_or(0));
    let stretch = text[best[0].0.start..best[best.len() - 1].0.end].trim();
    if stretch.len() <= bytes_max {
        return stretch;
    }
    // One sentence that is too long, such as a log or a table.
    let (mut words, mut word) = (Words::of(stretch), String::new());
    let mut hits = std::iter::from_fn(|| words.next_into(&mut word).map(|at| (at, wanted.contains(&stem(&word)))));
    let hit = hits.find(|(_, is_hit)| *is_hit).map_or(0, |(at, _)| at.start);
    let stretch = &stretch[if hit > bytes_max / 2 { hit } else { 0 }..];
    let cut = &stretch[..stretch.floor_char_boundary(bytes_max)];
    cut.rfind(char::is_whitespace)
        .filter(|&at| cut.len() < stretch.len() && at > bytes_max / 2)
        .map_or(cut, |at| &cut[..at])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_text_is_shown_from_where_it_speaks_of_the_subject() {
        let text =
            format!("{}The boiler was replaced. It cost 900. {}", "Filler here. ".repeat(50), "More. ".repeat(50));
        assert_eq!(best_stretch(&text, &terms("boilers"), 40), "The boiler was replaced. It cost 900.");
        assert_eq!(best_stretch(&text, &terms("roof"), 30), "Filler here. Filler here.");
        assert!(best_stretch(&format!("{} boiler é", "é ".repeat(500)), &terms("boiler"), 31).starts_with("boiler"));
        assert_eq!(best_stretch(&"é".repeat(500), &terms("boiler"), 5), "éé");
    }
}
