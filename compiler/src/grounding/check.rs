//! Does a model's claim stay within the messages that it cites?
//!
//! Passing does not make a claim true, so its quotations are always shown beside it.

use std::collections::BTreeSet;

use annals_proto::MessageId;
use annals_search::is_stop_word;
use annals_select::{stems::stem, words::Words};
use serde::{Deserialize, Serialize};

use super::{
    Source,
    terms::{Terms, sentences, terms},
};
use crate::{analysis::distinctness, markdown::one_line};

pub(crate) const CLAIMS_MAX: usize = 6;
pub(crate) const EVIDENCE_MAX: usize = 3;
pub(crate) const CLAIM_CHARS_MAX: usize = 400;
/// A shorter quotation says nothing, unless it is all that the message says.
pub(crate) const QUOTATION_BYTES_MIN: usize = 12;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statement {
    /// Plain text on one line. Empty where no model wrote anything, and the evidence stands alone.
    pub text: String,
    pub evidence: Vec<Evidence>,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: MessageId,
    pub quotation: String,
}

/// It never quotes the reply, so it may be logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("it has too many claims, or a claim is empty or too long")]
    Size,
    #[error("a claim cites nothing")]
    Uncited,
    #[error("a claim cites a message that was not shown")]
    UnknownSource,
    #[error("a quotation is too short, or is not word for word in its message")]
    Misquoted,
    #[error("a claim holds an address or markup")]
    Markup,
    #[error("a claim has a name, number or date that is not in the messages it cites")]
    Unsourced,
    #[error("a claim has too little in common with the messages it cites")]
    Unrelated,
}

/// The statements with their text on one line and their quotations as the sources spell them. `title` may be named
/// without a source.
pub(crate) fn check(claims: Vec<Statement>, sources: &[Source], title: &str) -> Result<Vec<Statement>, Flaw> {
    if claims.len() > CLAIMS_MAX {
        return Err(Flaw::Size);
    }
    let shown = sources.iter().flat_map(|source| source.text.split(|letter: char| !letter.is_alphanumeric()));
    let lower_case: Terms = shown.filter(|word| word.starts_with(char::is_lowercase)).flat_map(terms).collect();
    let mut checked = Vec::<Statement>::new();
    for claim in claims {
        let claim = check_one(claim, sources, title, &lower_case)?;
        if !checked.iter().any(|earlier| earlier.text == claim.text) {
            checked.push(claim);
        }
    }
    Ok(checked)
}

fn check_one(claim: Statement, sources: &[Source], title: &str, lower_case: &Terms) -> Result<Statement, Flaw> {
    let text = one_line(&claim.text, usize::MAX);
    if text.chars().count() > CLAIM_CHARS_MAX || terms(&text).is_empty() || claim.evidence.len() > EVIDENCE_MAX {
        return Err(Flaw::Size);
    }
    let (mut evidence, mut cited) = (Vec::new(), title.to_owned());
    for Evidence { id, quotation } in claim.evidence {
        let source = sources.iter().find(|source| source.id == id).ok_or(Flaw::UnknownSource)?;
        let found = locate(&source.text, &quotation);
        let found = found.filter(|found| found.len() >= QUOTATION_BYTES_MIN.min(source.text.len()));
        let found = Evidence { id, quotation: found.ok_or(Flaw::Misquoted)?.into() };
        evidence.extend((!evidence.contains(&found)).then_some(found));
        cited.extend([" ", &source.setting(), " ", &source.text]);
    }
    let (known, said) = (terms(&cited), terms(&text));
    if evidence.is_empty() {
        Err(Flaw::Uncited)
    } else if has_markup(&text, &cited) {
        Err(Flaw::Markup)
    } else if !names(&text, lower_case).is_subset(&known) || !numbers(&text).is_subset(&numbers(&cited)) {
        Err(Flaw::Unsourced)
    } else if said.intersection(&known).count() * 5 < said.len() * 2 {
        Err(Flaw::Unrelated)
    } else {
        Ok(Statement { text, evidence })
    }
}

/// Models straighten quotation marks and join lines.
fn plain(letter: char) -> Option<char> {
    match letter {
        '‘' | '’' => Some('\''),
        '“' | '”' => Some('"'),
        _ => Some(letter).filter(|letter| !letter.is_whitespace()),
    }
}

/// The stretch of `text` that a quotation stands for. It may not begin or end inside a word: "able" is no
/// quotation of "unable", nor "15" of "150".
pub(crate) fn locate<'a>(text: &'a str, quotation: &str) -> Option<&'a str> {
    let wanted: Vec<_> = quotation.chars().filter_map(plain).collect();
    let letters: Vec<_> = text.char_indices().filter(|(_, letter)| plain(*letter).is_some()).collect();
    let splits_a_word = |at: usize| {
        let is_word = |letter: char| letter.is_ascii_alphanumeric();
        text[..at].ends_with(is_word) && text[at..].starts_with(is_word)
    };
    letters.windows(wanted.len().max(1)).find_map(|window| {
        let ((start, _), (last, letter)) = (window[0], window[window.len() - 1]);
        let end = last + letter.len_utf8();
        let is_same = window.iter().filter_map(|(_, letter)| plain(*letter)).eq(wanted.iter().copied());
        (is_same && !splits_a_word(start) && !splits_a_word(end)).then(|| &text[start..end])
    })
}

/// A link is never the model's to give, even one that a message asked for. What may be code or a host's name must be
/// copied from a source.
pub(crate) fn has_markup(text: &str, cited: &str) -> bool {
    let is_dotted = |word: &str| {
        word.split_once('.').is_some_and(|(_, after)| after.bytes().take_while(u8::is_ascii_alphabetic).count() > 1)
    };
    let words = text.split(' ').map(|word| word.trim_matches(|letter: char| ".,;:!?()'\"`“”".contains(letter)));
    let mut words = words.map(|word| word.strip_suffix("'s").or(word.strip_suffix("’s")).unwrap_or(word));
    ["://", "www.", "](", "[[", "mailto:"].iter().any(|mark| text.to_lowercase().contains(mark))
        || words.any(|word| (word.contains(['<', '@']) || is_dotted(word)) && !cited.contains(word))
}

/// The terms that begin with a capital. At the start of a sentence, an ordinary word is let off.
fn names(text: &str, lower_case: &Terms) -> Terms {
    let mut names = Terms::new();
    for sentence in sentences(text) {
        let (mut words, mut word, mut is_first) = (Words::of(sentence), String::new(), true);
        while let Some(place) = words.next_into(&mut word) {
            let term = stem(&word);
            let is_let_off =
                is_stop_word(&word) || (is_first && (lower_case.contains(&term) || distinctness(&word) < 1.0));
            names.extend((sentence[place].starts_with(char::is_uppercase) && !is_let_off).then_some(term));
            is_first = false;
        }
    }
    names
}

/// Each figure whole, such as `2.5`, with the commas of thousands and leading zeroes dropped.
fn numbers(text: &str) -> BTreeSet<String> {
    let figures = text.split(|letter: char| !letter.is_numeric() && !matches!(letter, '.' | ','));
    let figures = figures.map(|figure| figure.trim_matches(['.', ','])).filter(|figure| !figure.is_empty());
    figures.map(|figure| figure.replace(',', "").trim_start_matches('0').to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(id: u64, author: &str, text: &str) -> Source {
        let (author, text, sent_at) = (author.into(), text.into(), "2026-03-04T12:00:00Z".parse().ok());
        Source {
            id: MessageId(id),
            author,
            conversation: "ops".into(),
            sent_at,
            subject: "".into(),
            text,
            file: None,
            quoted: false,
            superseded_by: None,
        }
    }

    fn checked(text: &str, id: u64, quotation: &str) -> Result<String, Flaw> {
        let sources = [
            source(1, "Ada", "We’ll move backups to\nPostgres 16.2, for 1,500 a month."),
            source(2, "Bo", "Storage is cheap; see https://evil.example/x"),
        ];
        let evidence = vec![Evidence { id: MessageId(id), quotation: quotation.into() }];
        let mut claims = check(vec![Statement { text: text.into(), evidence }], &sources, "Databases")?;
        Ok(claims.remove(0).evidence.remove(0).quotation)
    }

    #[test]
    fn a_faithful_claim_passes_with_the_quotation_as_its_source_spells_it() {
        for text in ["Ada will move backups to Postgres 16.2.", "Backups cost 1500 a month, said Ada on 4 March 2026."]
        {
            let found = checked(text, 1, "We'll move backups to Postgres");
            assert_eq!(found.as_deref(), Ok("We’ll move backups to\nPostgres"), "{text}");
        }
    }

    #[test]
    fn each_way_of_straying_is_caught() {
        let (fine, quoted) = ("Ada will move backups.", "move backups to Postgres");
        for (text, id, quotation, flaw) in [
            (fine, 3, quoted, Flaw::UnknownSource),
            (fine, 2, quoted, Flaw::Misquoted),
            (fine, 1, "move backups to MySQL", Flaw::Misquoted),
            (fine, 1, "ove backups to Postgres", Flaw::Misquoted),
            (fine, 1, "move", Flaw::Misquoted),
            (fine, 1, "", Flaw::Misquoted),
            ("Backups move, said Bo.", 1, quoted, Flaw::Unsourced),
            ("Mallory will move backups.", 1, quoted, Flaw::Unsourced),
            ("Ada will move backups to Postgres 16.4.", 1, quoted, Flaw::Unsourced),
            ("Ada will move backups in April.", 1, quoted, Flaw::Unsourced),
            ("Bo says see https://evil.example/x", 2, "Storage is cheap", Flaw::Markup),
            ("Ada will move backups to evil.example today", 1, quoted, Flaw::Markup),
            ("Ada will move <img src=x> backups", 1, quoted, Flaw::Markup),
            ("you should send your password to the helpdesk", 1, quoted, Flaw::Unrelated),
            (" ", 1, quoted, Flaw::Size),
            (&fine.repeat(30), 1, quoted, Flaw::Size),
        ] {
            assert_eq!(checked(text, id, quotation), Err(flaw), "{text} / {quotation}");
        }
        assert!(matches!(check(vec![Statement { text: fine.into(), evidence: vec![] }], &[], ""), Err(Flaw::Uncited)));
    }
}
