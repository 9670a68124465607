//! Which messages answer a query best?
//!
//! Every message that holds a concept gets a score of its own. The best are the seeds. They and their neighbours are
//! then scored again with their context, so the cost of context does not grow with the archive.

mod best;
mod context;
mod duplicates;
mod earlier;
mod filter;
mod holders;
mod lending;
mod matches;
mod meaning;
mod passages;
mod scoring;
mod weights;

use annals_archive::{Access, Reader, Result};
use annals_proto::MessageId;
use annals_select::Matcher;
use best::Best;
use earlier::Earlier;
pub(crate) use earlier::rewind;
use filter::Filter;
use foldhash::HashSet;
use matches::Matches;
pub(crate) use meaning::Meaning;
use scoring::Scoring;

use crate::{FoundBy, Weight, bits::Bits, columns::Segment, query::Query, selecting, sight::Sight};

pub(crate) struct Ranking<'a> {
    pub query: &'a Query,
    pub sight: &'a Sight<'a>,
    /// Each must accept a result.
    pub matchers: &'a [&'a Matcher],
    pub reader: &'a Reader,
    pub access: &'a Access,
    /// Whether a message that was edited after the sight's time may be found by its wording of that time.
    pub earlier_wordings: bool,
    pub meaning: Option<Meaning<'a>>,
    pub weight: Option<&'a Weight>,
}

pub(crate) struct Ranked {
    pub id: MessageId,
    pub score: f32,
    pub found_by: FoundBy,
    /// The other results that it stands for.
    pub duplicates: Vec<MessageId>,
}

impl Ranked {
    /// For a result that no word ranks.
    pub fn by_filters(id: MessageId) -> Self {
        Self { id, score: 0.0, found_by: FoundBy::Filters, duplicates: Vec::new() }
    }
}

impl Ranking<'_> {
    /// The first `limit` results, and how many there are with their duplicates.
    pub fn best(&self, limit: usize) -> Result<(Vec<Ranked>, u64)> {
        let Self { query, sight, matchers, reader, access, .. } = *self;
        if query.concepts.is_empty() && query.predicate.is_everything() && !query.is_exact {
            return Ok((Vec::new(), 0));
        }
        let rewound_to = sight.as_of.filter(|_| self.earlier_wordings);
        let estimates = selecting::estimates(sight.segments, matchers, rewound_to.is_some())?;
        let mut filter = Filter { sight, query, matchers, reader, access, estimates };
        let earlier = rewound_to.map(|time| Earlier::at(time, &filter)).transpose()?.unwrap_or_default();
        filter.allow(&earlier);
        filter.apply_phrases(&earlier)?;
        if query.concepts.is_empty() {
            let results = filter.admitted(self.all_possible(&filter, &earlier))?;
            return newest(&filter, &results, limit);
        }

        let matches = Matches::of(&query.concepts, sight, &earlier)?;
        let dated = self.dated();
        let mut known = if query.is_exact { self.all_possible(&filter, &earlier) } else { matches.holding.clone() };
        known.iter_mut().zip(&dated).for_each(|(known, dated)| *known |= dated);
        let known = filter.admitted(known)?;
        let top = matches.scored.iter().flatten().map(|scored| scored.1).fold(f32::MIN_POSITIVE, f32::max);
        let nearness = self.meaning.as_ref().map(|meaning| meaning.nearest(&filter)).transpose()?.unwrap_or_default();
        let with_time_words = if query.time_words.is_empty() {
            Vec::new()
        } else {
            matches::holding_any(&query.time_words, sight, &earlier)?
        };
        let coverage = if nearness.is_empty() { 1.0 } else { matches.coverage(sight) };
        let (weight, repeating) = (self.weight, HashSet::default());
        Scoring { filter: &filter, weight, matches, top, coverage, nearness, with_time_words, dated, repeating }
            .best(known, limit)
    }

    /// By segment, all in sight that the filter may admit.
    fn all_possible(&self, filter: &Filter<'_>, earlier: &Earlier) -> Vec<Bits> {
        let segments = self.sight.segments.iter().zip(&filter.estimates);
        let mut all =
            Vec::from_iter(segments.map(|(segment, estimate)| self.sight.of(segment).among(&estimate.possible)));
        earlier.0.keys().for_each(|&(number, document)| all[number].insert(document));
        all
    }

    /// By segment, all in sight that was sent at the date which a question names.
    fn dated(&self) -> Vec<Bits> {
        let Self { query, sight, .. } = *self;
        let of_segment = |segment: &Segment| {
            if query.is_prose && query.may_be_at_date(segment) {
                sight.of(segment).among(&segment.undeleted().filtered(|document| query.is_at_date(segment, document)))
            } else {
                Bits::none(segment.reader.max_doc())
            }
        };
        sight.segments.iter().map(|segment| of_segment(segment)).collect()
    }
}

/// For a query that has no word to rank by.
fn newest(filter: &Filter<'_>, results: &[Bits], limit: usize) -> Result<(Vec<Ranked>, u64)> {
    let mut best = Best::new(limit, filter);
    let mut segments: Vec<_> = filter.sight.segments.iter().enumerate().collect();
    segments.sort_by_key(|(_, segment)| segment.times.max_value());
    for (number, segment) in segments.into_iter().rev() {
        if best.may_take(Some(segment.times.max_value())) {
            for document in Vec::from_iter(results[number].iter()).into_iter().rev() {
                best.offer(segment.sent(document), (number, document))?;
            }
        }
    }
    let ranked = best.into_ranked().map(|(_, id, _)| Ranked::by_filters(id));
    Ok((ranked.collect(), results.iter().map(Bits::len).sum()))
}
