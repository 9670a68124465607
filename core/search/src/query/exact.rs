//! Is this text a query of the language, and if so what does it select?

use annals_archive::{Error, Purpose, Result};
use annals_select::{Condition, Form, Predicate, stems::stem};

use super::{
    Known, Query,
    concepts::{self, Word},
};

/// Its predicate, with the names looked up, or else why it has none.
pub(super) fn read(text: &str, known: &Known<'_>) -> Result<std::result::Result<Predicate, String>> {
    let parsed = match Predicate::parse(text, known.now) {
        Ok(parsed) => parsed.with_tags_of(known.matter),
        Err(error) => return Ok(Err(format!("{error}; {}", error.help))),
    };
    match known.reader.resolve(&parsed, Purpose::Query, known.names) {
        Err(Error::Invalid { problem, .. }) => Ok(Err(problem)),
        resolved => resolved.map(Ok),
    }
}

impl Query {
    /// Its matches are ranked by the words that count for a message.
    pub(super) fn exact(predicate: Predicate) -> Self {
        let phrases = predicate.conditions().into_iter().filter_map(|condition| match condition {
            (Condition::Words(_, pattern), true) => Some(pattern.phrases()),
            _ => None,
        });
        let (mut words, mut prefixes, mut piece) = (Vec::new(), Vec::new(), 0);
        for phrase in phrases.flatten() {
            for word in phrase {
                if word.form() == Form::Prefix {
                    prefixes.push(word.plain());
                    piece += 1;
                } else {
                    words.push(Word {
                        plain: word.plain().into(),
                        typed: word.written(),
                        is_mention: false,
                        piece,
                        weight: 1.0,
                    });
                }
            }
            piece += 1;
        }
        let mut concepts = concepts::of(&words);
        concepts::add_prefixes(&mut concepts, &prefixes);
        let verbatim = words.iter().map(|word| stem(&word.plain)).collect();
        Self { concepts, verbatim, predicate, is_exact: true, ..Self::default() }
    }
}
