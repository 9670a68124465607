//! Which words are asked for, and how must they stand to one another?

use std::ops::Range;

use crate::{stems::family, words::spelled_out};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    Exact,
    /// `word*`
    Prefix,
    /// `word~`: any word with one of its stems, or an identifier with such a part.
    Inflected,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    /// As it was typed, since folding may change where a word ends.
    written: String,
    plain: String,
    spelled_out: Option<String>,
    form: Form,
    stems: Vec<String>,
}

/// Words that stand side by side, in one part of a message. Never empty.
pub type Phrase = Vec<Word>;

/// A phrase of `first` and one of `second`, which do not overlap.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Near {
    pub first: Vec<Phrase>,
    pub second: Vec<Phrase>,
    /// From the last word of the earlier to the first word of the later. Neighbours are one apart.
    pub within: u32,
    pub in_order: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pattern {
    Phrase(Phrase),
    Near(Near),
}

impl Word {
    pub(crate) fn new(written: &str, plain: &str, form: Form) -> Self {
        let stems = if form == Form::Inflected { family(written, plain) } else { Vec::new() };
        Self {
            written: written.to_ascii_lowercase(),
            plain: plain.into(),
            spelled_out: spelled_out(written),
            form,
            stems,
        }
    }

    pub fn written(&self) -> &str {
        &self.written
    }

    /// As [`Words`](crate::words::Words) gives it.
    pub fn plain(&self) -> &str {
        &self.plain
    }

    /// Its plain form, and the one with `ue` for `ü`.
    pub fn spellings(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&self.plain).chain(&self.spelled_out).map(String::as_str)
    }

    pub fn form(&self) -> Form {
        self.form
    }

    /// Empty unless its form is `Inflected`.
    pub fn stems(&self) -> &[String] {
        &self.stems
    }
}

impl Pattern {
    pub fn phrases(&self) -> impl Iterator<Item = &Phrase> {
        let (first, second): (&[Phrase], &[Phrase]) = match self {
            Self::Phrase(phrase) => (std::slice::from_ref(phrase), &[]),
            Self::Near(near) => (&near.first, &near.second),
        };
        first.iter().chain(second)
    }

    /// Whether it occurs in one text. `positions` says where a word stands there, in rising order.
    pub fn occurs(&self, positions: &mut impl FnMut(&Word) -> Vec<u32>) -> bool {
        let near = match self {
            Self::Phrase(phrase) => return !starts(phrase, positions).is_empty(),
            Self::Near(near) => near,
        };
        let first = spans(&near.first, positions);
        let second = if first.is_empty() { Vec::new() } else { spans(&near.second, positions) };
        follows(&first, &second, near.within) || (!near.in_order && follows(&second, &first, near.within))
    }

    /// For a phrase that is a grouped number: the same as one word.
    pub(crate) fn ungrouped(&self) -> Option<Self> {
        let Self::Phrase(phrase) = self else { return None };
        let number = crate::numbers::whole(&Vec::from_iter(phrase.iter().map(Word::plain)).join(" "))?;
        Some(Self::Phrase(vec![Word::new(&number, &number, phrase.last()?.form)]))
    }

    /// With each whole word in that form.
    pub(crate) fn in_form(&self, form: Form) -> Self {
        let word = |word: &Word| match word.form {
            Form::Exact | Form::Inflected => Word::new(&word.written, &word.plain, form),
            Form::Prefix => word.clone(),
        };
        let phrase = |phrase: &Phrase| phrase.iter().map(word).collect();
        match self {
            Self::Phrase(only) => Self::Phrase(phrase(only)),
            Self::Near(near) => Self::Near(Near {
                first: near.first.iter().map(phrase).collect(),
                second: near.second.iter().map(phrase).collect(),
                ..*near
            }),
        }
    }
}

fn starts(phrase: &Phrase, positions: &mut impl FnMut(&Word) -> Vec<u32>) -> Vec<u32> {
    let mut starts = phrase.first().map(&mut *positions).unwrap_or_default();
    for (offset, word) in (1..).zip(phrase.iter().skip(1)) {
        if starts.is_empty() {
            break;
        }
        let later = positions(word);
        starts.retain(|start| later.binary_search(&(start + offset)).is_ok());
    }
    starts
}

/// In the order of their starts.
fn spans(phrases: &[Phrase], positions: &mut impl FnMut(&Word) -> Vec<u32>) -> Vec<Range<u32>> {
    let mut spans = Vec::new();
    for phrase in phrases {
        spans.extend(starts(phrase, positions).into_iter().map(|start| start..start + phrase.len() as u32));
    }
    spans.sort_unstable_by_key(|span| span.start);
    spans
}

fn follows(earlier: &[Range<u32>], later: &[Range<u32>], within: u32) -> bool {
    earlier.iter().any(|span| {
        let next = later.get(later.partition_point(|other| other.start < span.end));
        next.is_some_and(|next| next.start - span.end < within)
    })
}
