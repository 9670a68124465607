//! May this document be a result? Columns answer where they can, and the store where they cannot.

use annals_archive::{Access, Reader, Result};
use annals_select::{Matcher, Node};
use tantivy::BitSet;

use super::{
    earlier::{Earlier, rewind},
    matches::holding_any,
};
use crate::{
    query::Query,
    sight::{Place, Sight},
};

pub(super) struct Sieve<'a> {
    pub sight: &'a Sight<'a>,
    pub query: &'a Query,
    pub matcher: &'a Matcher,
    pub reader: &'a Reader,
    pub access: &'a Access,
    pub earlier: &'a Earlier,
    /// Documents by segment, and whether a result must be among them or must not.
    pub phrases: Vec<(Vec<BitSet>, bool)>,
}

pub(super) fn phrases(query: &Query, sight: &Sight<'_>, earlier: &Earlier) -> Result<Vec<(Vec<BitSet>, bool)>> {
    let required = query.required.chunks(1).map(|form| (form, true));
    let excluded = (!query.excluded.is_empty()).then_some((&query.excluded[..], false));
    required.chain(excluded).map(|(forms, wanted)| Ok((holding_any(forms, sight, earlier)?, wanted))).collect()
}

impl Sieve<'_> {
    /// For a document in sight.
    pub fn admits(&self, place: Place) -> Result<bool> {
        Ok(self.columns_admit(place) && self.store_admits(place)?)
    }

    /// Whether `columns_admit` may ever say no.
    pub fn is_narrow(&self) -> bool {
        self.query.filters.any || !self.phrases.is_empty()
    }

    pub fn columns_admit(&self, place @ (number, document): Place) -> bool {
        let (segment, filters) = (&self.sight.segments[number], &self.query.filters);
        let (author, sent) = (segment.author(document), segment.sent(document));
        let marks = self.earlier.0.get(&place).map_or_else(|| segment.marks(document), |wording| wording.marks);
        self.phrases.iter().all(|(sets, wanted)| sets[number].contains(document) == *wanted)
            && (filters.authors.is_empty() || filters.authors.contains(&author))
            && !filters.not_authors.contains(&author)
            && (filters.not_conversations.is_empty()
                || !segment.conversations(document).any(|id| filters.not_conversations.contains(&id)))
            && marks.has(filters.marks)
            && !marks.has_any(filters.not_marks)
            && filters.sent.as_ref().is_none_or(|period| sent.is_some_and(|sent| period.contains(&sent)))
    }

    fn store_admits(&self, (number, document): Place) -> Result<bool> {
        if matches!(self.matcher.root(), Node::All(parts) if parts.is_empty()) {
            return Ok(true);
        }
        let id = self.sight.segments[number].id(document);
        let Some(row) = self.reader.row(id)? else { return Ok(false) };
        let Some(time) = self.sight.as_of.filter(|_| self.matcher.needs_content()) else {
            return self.reader.accepts(self.matcher, self.access, id, &row);
        };
        let Some(mut message) = self.reader.open(vec![(id, row)], self.access)?.pop() else { return Ok(false) };
        rewind(&mut message, time);
        self.reader.matches(self.matcher, self.access, &message)
    }
}
