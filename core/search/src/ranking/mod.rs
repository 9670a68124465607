//! Which messages answer a query best?
//!
//! Every message that holds a concept gets a score of its own. The best are the seeds. They and their neighbours are
//! then scored again with their context, so the cost of context does not grow with the archive.

mod best;
mod context;
mod earlier;
mod lending;
mod matches;
mod meaning;
mod scoring;
mod sieve;
mod weights;

use annals_archive::{Access, Reader, Result};
use annals_proto::MessageId;
use annals_select::Matcher;
use best::Best;
use earlier::Earlier;
use matches::Matches;
use scoring::Scoring;
use sieve::Sieve;

use crate::{FoundBy, Weight, query::Query, sight::Sight};
pub(crate) use earlier::rewind;
pub(crate) use meaning::Meaning;

pub(crate) struct Ranking<'a> {
    pub query: &'a Query,
    pub sight: &'a Sight<'a>,
    pub matcher: &'a Matcher,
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
}

impl Ranking<'_> {
    pub fn best(&self, limit: usize) -> Result<Vec<Ranked>> {
        let Self { query, sight, matcher, reader, access, .. } = *self;
        let earlier = match sight.as_of.filter(|_| self.earlier_wordings) {
            Some(time) => Earlier::at(time, query, sight, reader, access)?,
            None => Earlier::default(),
        };
        let phrases = sieve::phrases(query, sight, &earlier)?;
        let sieve = &Sieve { sight, query, matcher, reader, access, earlier: &earlier, phrases };
        if query.concepts.is_empty() {
            return if query.filters.any { newest(sieve, limit) } else { Ok(Vec::new()) };
        }
        let matches = Matches::of(&query.concepts, sight, &earlier)?;
        let top = matches.scored.iter().flatten().map(|scored| scored.1).fold(f32::MIN_POSITIVE, f32::max);
        let nearness = self.meaning.as_ref().map(|meaning| meaning.nearest(sieve)).transpose()?.unwrap_or_default();
        let with_time_words = if query.time_words.is_empty() {
            Vec::new()
        } else {
            matches::holding_any(&query.time_words, sight, &earlier)?
        };
        Scoring { sieve, weight: self.weight, matches, top, nearness, with_time_words }.best(limit)
    }
}

/// For a query that is only filters.
fn newest(sieve: &Sieve<'_>, limit: usize) -> Result<Vec<Ranked>> {
    let mut best = Best::new(limit, sieve);
    let mut segments: Vec<_> = sieve.sight.segments.iter().enumerate().collect();
    segments.sort_by_key(|(_, segment)| segment.times.max_value());
    for (number, segment) in segments.into_iter().rev() {
        for document in (0..segment.reader.max_doc()).rev() {
            let (sent, place) = (segment.sent(document), (number, document));
            if best.may_take(sent) && (sieve.sight.sees(segment, document) || sieve.earlier.0.contains_key(&place)) {
                best.offer(sent, place)?;
            }
        }
    }
    Ok(best.into_ranked().map(|(_, id, _)| Ranked { id, score: 0.0, found_by: FoundBy::Filters }).collect())
}
