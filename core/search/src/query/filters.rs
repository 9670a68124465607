//! What do `from:`, `in:`, `has:`, `before:`, `after:` and `on:` ask for?

use std::ops::Range;

use annals_archive::Result;
use annals_proto::Micros;

use super::{
    Known,
    syntax::{Operator, Piece},
};
use crate::{marks::Marks, people::plain};

#[derive(Default)]
pub(crate) struct Filters {
    /// Empty for any.
    pub authors: Vec<u64>,
    pub conversations: Vec<u64>,
    pub not_authors: Vec<u64>,
    pub not_conversations: Vec<u64>,
    pub marks: Marks,
    pub not_marks: Marks,
    pub sent: Option<Range<Micros>>,
    /// Whether any filter was given.
    pub any: bool,
}

impl Filters {
    /// False if the piece is no filter, or names nothing that this reader knows. It is then text.
    pub(super) fn add(&mut self, piece: &Piece<'_>, known: &Known<'_>) -> Result<bool> {
        let Some(operator) = piece.operator else { return Ok(false) };
        let value = if piece.is_quoted { piece.value } else { piece.value.trim_end_matches(['?', ',']) };
        match (operator, piece.is_negated) {
            (Operator::From | Operator::In, is_negated) => {
                let (found, lists) = if operator == Operator::From {
                    (people(value, known)?, [&mut self.authors, &mut self.not_authors])
                } else {
                    (conversations(value, known)?, [&mut self.conversations, &mut self.not_conversations])
                };
                if found.is_empty() {
                    return Ok(false);
                }
                lists[usize::from(is_negated)].extend(found);
            }
            (Operator::Has, is_negated) => {
                let Some(mark) = Marks::named(value) else { return Ok(false) };
                if is_negated { &mut self.not_marks } else { &mut self.marks }.set(mark, true);
            }
            (_, true) => return Ok(false),
            (_, false) => {
                let Some(period) = annals_select::dates::stated(value, known.now) else { return Ok(false) };
                self.narrow_to(match operator {
                    Operator::Before => Micros::MIN..period.start,
                    Operator::After => period.end..Micros::MAX,
                    _ => period,
                });
            }
        }
        self.any = true;
        Ok(true)
    }

    pub fn narrow_to(&mut self, period: Range<Micros>) {
        let so_far = self.sent.take().unwrap_or(Micros::MIN..Micros::MAX);
        self.sent = Some(so_far.start.max(period.start)..so_far.end.min(period.end));
    }
}

/// A whole name goes before a first or last name.
fn people(name: &str, known: &Known<'_>) -> Result<Vec<u64>> {
    let fitting = known.directory.names(known.reader)?.fitting(&plain(name));
    let seen = fitting
        .into_iter()
        .map(|people| known.sight.authors_among(people.into(), usize::MAX))
        .find(|seen| !seen.is_empty());
    known.with_linked(seen.unwrap_or_default())
}

fn conversations(name: &str, known: &Known<'_>) -> Result<Vec<u64>> {
    let mut readable = known.reader.conversations()?;
    readable.retain(|conversation| known.access.covers(conversation.id));
    let wanted = plain(name);
    let fits = |way: usize| {
        let fitting = readable.iter().filter(|conversation| match way {
            0 => conversation.id.to_string() == name,
            1 => conversation.has_key(name) || plain(&conversation.name) == wanted,
            _ => conversation.names.iter().any(|former| plain(former) == wanted),
        });
        fitting.map(|conversation| conversation.id.0).collect::<Vec<_>>()
    };
    Ok((0..3).map(fits).find(|found| !found.is_empty()).unwrap_or_default())
}
