//! May this document be a result? The index answers where it is sure, and the matcher where it is not.

use annals_archive::{Access, Message, Reader, Result};
use annals_select::Matcher;

use super::{earlier::Earlier, matches::holding_any};
use crate::{
    bits::Bits,
    query::Query,
    selecting::{Estimate, rule_any_out, settle},
    sight::{Place, Sight},
};

pub(super) struct Filter<'a> {
    pub sight: &'a Sight<'a>,
    pub query: &'a Query,
    pub matchers: &'a [&'a Matcher],
    pub reader: &'a Reader,
    pub access: &'a Access,
    /// By segment, of what all the matchers accept.
    pub estimates: Vec<Estimate>,
}

impl Filter<'_> {
    /// Earlier wordings have been judged already.
    pub fn allow(&mut self, earlier: &Earlier) {
        for &(number, document) in earlier.0.keys() {
            self.estimates[number].sure.insert(document);
        }
    }

    /// In a text, a quoted phrase must occur in some inflection, and an excluded one in none.
    pub fn apply_phrases(&mut self, earlier: &Earlier) -> Result<()> {
        for form in self.query.required.chunks(1) {
            let holding = holding_any(form, self.sight, earlier)?;
            self.estimates.iter_mut().zip(&holding).for_each(|(estimate, holding)| estimate.keep(holding));
        }
        if !self.query.excluded.is_empty() {
            for (estimate, holding) in
                self.estimates.iter_mut().zip(holding_any(&self.query.excluded, self.sight, earlier)?)
            {
                estimate.keep(&estimate.possible.without(&holding));
            }
        }
        Ok(())
    }

    /// Those of the documents, by segment, that it admits. Asking about any of them again costs nothing.
    pub fn admitted(&mut self, mut documents: Vec<Bits>) -> Result<Vec<Bits>> {
        settle(&mut self.estimates, &documents, self.sight.segments, self.matchers, self.reader, self.access)?;
        documents.iter_mut().zip(&self.estimates).for_each(|(documents, estimate)| *documents &= &estimate.sure);
        Ok(documents)
    }

    /// For a document in sight.
    pub fn admits(&self, (number, document): Place) -> Result<bool> {
        let Estimate { sure, possible } = &self.estimates[number];
        if sure.contains(document) || !possible.contains(document) {
            return Ok(sure.contains(document));
        }
        let id = self.sight.segments[number].id(document);
        let Some(row) = self.reader.row(id)? else { return Ok(false) };
        self.matchers
            .iter()
            .try_fold(true, |so_far, matcher| Ok(so_far && self.reader.accepts(matcher, self.access, id, &row)?))
    }

    /// For a message that has been opened, and perhaps taken back to an earlier wording.
    pub fn accepts(&self, message: &Message) -> Result<bool> {
        self.matchers
            .iter()
            .try_fold(true, |so_far, matcher| Ok(so_far && self.reader.matches(matcher, self.access, message)?))
    }

    /// Whether the index alone rules anything out.
    pub fn is_narrow(&self) -> bool {
        rule_any_out(&self.estimates, self.sight.segments)
    }
}
