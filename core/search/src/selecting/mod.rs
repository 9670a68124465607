//! Which messages does a matcher accept? The index says so of most, without opening them.
//!
//! For each segment an [`Estimate`] holds the documents that surely match and those that may. Counting and searching
//! trust the first set, and show the matcher only the difference. Whatever hands out, holds, hides or destroys takes
//! the second as [candidates](TextSearch::candidates), and shows the matcher all of them.

mod estimate;
mod patterns;
mod report;

use std::sync::Arc;

use annals_archive::{Access, Reader, Result, parallel};
use annals_proto::MessageId;
use annals_select::{Matcher, Reach};
pub(crate) use estimate::Estimate;
use foldhash::HashSet;
pub use report::{HitReport, TermHits};

use crate::{TextSearch, bits::Bits, columns::Segment, failed, sight::Sight};

impl TextSearch {
    /// Every message, in any state, that the matcher may accept, in the order of ids. The matcher has the last word.
    /// `None` if the index rules none out.
    pub fn candidates(&self, matcher: &Matcher) -> Result<Option<Vec<MessageId>>> {
        let segments = &self.snapshot().segments;
        let estimates = estimates(segments, &[matcher], false)?;
        if !rule_any_out(&estimates, segments) {
            return Ok(None);
        }
        // Agents' memos are in no index, so any of them may.
        let mut found = Vec::from_iter(self.reader.memo_ids()?);
        for (segment, estimate) in segments.iter().zip(estimates) {
            found.extend(estimate.possible.iter().map(|document| segment.id(document)));
        }
        found.sort_unstable();
        Ok(Some(found))
    }

    /// The agents' memos that `access` admits and every matcher accepts. Only an audited read has any.
    pub(crate) fn memos_matching(&self, matchers: &[&Matcher], access: &Access) -> Result<Vec<MessageId>> {
        let memos =
            if access.hidden && !self.is_among_hidden { Vec::from_iter(self.reader.memo_ids()?) } else { Vec::new() };
        accepted(memos, matchers, &self.reader, access)
    }

    /// By segment, those of the documents `among` that the matcher accepts.
    fn matching(&self, matcher: &Matcher, among: &[Bits], access: &Access) -> Result<Vec<Bits>> {
        let segments = &self.snapshot().segments;
        let mut estimates = parallel::map(&Vec::from_iter(segments.iter().zip(among)), |(segment, among)| {
            Estimate::of(matcher.root(), matcher.reach(), segment, among).map_err(failed)
        })?;
        settle(&mut estimates, among, segments, &[matcher], &self.reader, access)?;
        Ok(estimates.into_iter().map(|estimate| estimate.sure).collect())
    }

    fn in_sight(&self, access: &Access) -> Result<Vec<Bits>> {
        let mut sight = Sight::new(&self.snapshot().segments, access, None);
        if self.is_among_hidden {
            sight.narrow_to_hidden();
        }
        parallel::map(sight.segments, |segment| Ok(sight.of(segment).all()))
    }
}

/// By segment, of what all the matchers accept. With `in_any_wording` it also holds if they are shown earlier ones.
pub(crate) fn estimates(
    segments: &[Arc<Segment>],
    matchers: &[&Matcher],
    in_any_wording: bool,
) -> Result<Vec<Estimate>> {
    let of_segment = |segment: &Arc<Segment>| {
        let mut all = Estimate::exactly(segment.undeleted().clone());
        for matcher in matchers {
            let reach = if in_any_wording && matcher.reach() == Reach::Current { Reach::Ever } else { matcher.reach() };
            all.narrow_to(Estimate::of(matcher.root(), reach, segment, &all.possible).map_err(failed)?);
        }
        Ok(all)
    };
    // Most searches have no filter, and that is not worth a thread.
    if matchers.iter().all(|matcher| matcher.root().tests().is_empty()) {
        segments.iter().map(of_segment).collect()
    } else {
        parallel::map(segments, of_segment)
    }
}

pub(crate) fn rule_any_out(estimates: &[Estimate], segments: &[Arc<Segment>]) -> bool {
    estimates.iter().zip(segments).any(|(estimate, segment)| estimate.possible.len() < segment.undeleted().len())
}

/// Has the matchers decide those of the documents `among` of which the index is unsure.
pub(crate) fn settle(
    estimates: &mut [Estimate],
    among: &[Bits],
    segments: &[Arc<Segment>],
    matchers: &[&Matcher],
    reader: &Reader,
    access: &Access,
) -> Result<()> {
    let unsure =
        estimates.iter().zip(among).map(|(estimate, among)| estimate.possible.without(&estimate.sure).and(among));
    let unsure = Vec::from_iter(unsure.enumerate().filter(|(_, unsure)| !unsure.is_empty()));
    let decided = parallel::map(&unsure, |(number, unsure)| {
        let segment = &segments[*number];
        let ids = unsure.iter().map(|document| segment.id(document)).collect();
        let accepted = HashSet::from_iter(accepted(ids, matchers, reader, access)?);
        Ok(unsure.filtered(|document| accepted.contains(&segment.id(document))))
    })?;
    for ((number, unsure), accepted) in unsure.iter().zip(decided) {
        estimates[*number].possible -= &unsure.without(&accepted);
        estimates[*number].sure |= &accepted;
    }
    Ok(())
}

fn accepted(
    mut ids: Vec<MessageId>,
    matchers: &[&Matcher],
    reader: &Reader,
    access: &Access,
) -> Result<Vec<MessageId>> {
    for matcher in matchers {
        if !ids.is_empty() {
            ids = reader.select(matcher, access, Some(ids))?;
        }
    }
    Ok(ids)
}
