//! May this document be a result? Columns answer where they can, and the store where they cannot.

use annals_archive::{Access, Matcher, Reach, Reader, Result};
use annals_proto::Micros;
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
        let selector = self.matcher.selector();
        self.query.filters.any
            || !self.phrases.is_empty()
            || !(selector.messages.is_empty() && selector.authors.is_empty())
            || selector.since.or(selector.until).is_some()
    }

    pub fn columns_admit(&self, place @ (number, document): Place) -> bool {
        let (segment, filters, selector) = (&self.sight.segments[number], &self.query.filters, self.matcher.selector());
        let is_among = |wanted: &[u64], id: u64| wanted.is_empty() || wanted.binary_search(&id).is_ok();
        let (author, sent) = (segment.author(document), segment.sent(document));
        let marks = self.earlier.0.get(&place).map_or_else(|| segment.marks(document), |wording| wording.marks);
        let is_in_time = |sent: Micros| {
            selector.since <= Some(sent)
                && selector.until.is_none_or(|until| sent < until)
                && filters.sent.as_ref().is_none_or(|period| period.contains(&sent))
        };
        self.phrases.iter().all(|(sets, wanted)| sets[number].contains(document) == *wanted)
            && (selector.messages.is_empty() || is_among(&selector.messages, segment.id(document).0))
            && is_among(&selector.authors, author)
            && (filters.authors.is_empty() || filters.authors.contains(&author))
            && !filters.not_authors.contains(&author)
            && (filters.not_conversations.is_empty()
                || !segment.conversations(document).any(|id| filters.not_conversations.contains(&id)))
            && marks.has(filters.marks)
            && !marks.has_any(filters.not_marks)
            && sent.map_or(filters.sent.is_none() && selector.since.or(selector.until).is_none(), is_in_time)
    }

    fn store_admits(&self, (number, document): Place) -> Result<bool> {
        let (id, selector) = (self.sight.segments[number].id(document), self.matcher.selector());
        let columns_suffice =
            selector.imports.is_empty() && selector.involving.is_empty() && selector.sources.is_empty();
        if columns_suffice && !self.matcher.needs_text() && self.matcher.reach() == Reach::Current {
            return Ok(true);
        }
        match self.reader.row(id)?.filter(|row| self.matcher.matches_row(id, row)) {
            Some(row) if self.matcher.needs_text() => {
                let Some(mut message) = self.reader.open(vec![(id, row)], self.access)?.pop() else { return Ok(false) };
                self.sight.as_of.into_iter().for_each(|time| rewind(&mut message, time));
                Ok(self.matcher.matches(&message))
            }
            row => Ok(row.is_some()),
        }
    }
}
