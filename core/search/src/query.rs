//! Which messages answer a query best? Any text is a query, and not every word need match.

use std::{cmp::Reverse, collections::BTreeSet};

use annals_archive::{Access, Archive, Matcher, Message, Reader, Result, words::Words};
use annals_proto::MessageId;
use tantivy::{
    DocId, Score, Term,
    query::{BooleanQuery, BoostQuery, EnableScoring, PhraseQuery, Query, TermQuery},
    schema::{Field, IndexRecordOption},
};

use crate::{
    VIEW_NAME, failed,
    index::{Snapshot, TextIndex},
    schema::{BORROWED, HIDDEN, ID_NAME, OWN, TEXT_FIELDS},
    statistics::LiveStatistics,
    terms::term_for,
};

/// Later words of a query are ignored.
const QUERY_WORDS_MAX: usize = 64;
/// Whoever first wrote the words should come before those who quoted them.
const BORROWED_WEIGHT: Score = 0.2;
/// Left out of a query that has other words.
const STOP_WORDS: &str = "a about an and are as at be been but by can could did do does for from had has have he her him his \
    how i if in is it its me my of on or our s she should t that the their them there they this to us was we were what when \
    where which who whom why will with would you your";

pub struct Hit {
    pub message: Message,
    pub score: f32,
}

/// The index and the archive, as of one position.
pub struct TextSearch {
    snapshot: Snapshot,
    pub reader: Reader,
}

impl TextSearch {
    /// Brings the index up to date first.
    pub fn of(archive: &Archive) -> Result<Self> {
        archive.view(VIEW_NAME, |index: &mut TextIndex, reader| Ok(Self { snapshot: index.snapshot()?, reader }))
    }

    /// The best `limit` of the messages that the gate admits and the filter matches; at equal scores, the newest id first.
    pub fn search(&self, text: &str, filter: &Matcher, access: &Access, limit: usize) -> Result<Vec<Hit>> {
        let searcher = &self.snapshot.searcher;
        let totals = self.reader.totals();
        let messages = totals.live + if access.hidden { totals.tombstoned } else { 0 };
        let statistics = LiveStatistics { searcher, lengths: &self.snapshot.lengths, messages };
        let scoring = EnableScoring::enabled_from_statistics_provider(&statistics, searcher);
        let weight = ranking_query(text, access.hidden).weight(scoring).map_err(failed)?;
        // The worst first. Scores are positive, so their bits sort as they do.
        let mut best = BTreeSet::<(u32, MessageId)>::new();
        let threshold = |best: &BTreeSet<(u32, MessageId)>| match best.first() {
            Some(&(worst, _)) if best.len() >= limit => Score::from_bits(worst) * (1.0 - 2.0 * SCORE_PRECISION),
            _ => Score::MIN,
        };
        let mut failure = None;
        for segment in searcher.segment_readers().iter().filter(|_| limit > 0) {
            let ids = segment.fast_fields().u64(ID_NAME).map_err(failed)?;
            let start = threshold(&best);
            let mut consider = |document: DocId, score: Score| {
                let candidate = (rounded(score).to_bits(), MessageId(ids.first(document).unwrap_or(0)));
                if !segment.is_deleted(document) && (best.len() < limit || best.first() < Some(&candidate)) {
                    match self.admits(candidate.1, filter, access) {
                        Ok(true) if best.insert(candidate) && best.len() > limit => drop(best.pop_first()),
                        Ok(_) => {}
                        Err(error) => failure = Some(error),
                    }
                }
                threshold(&best)
            };
            weight.for_each_pruning(start, segment, &mut consider).map_err(failed)?;
        }
        failure.map_or(Ok(()), Err)?;
        let mut best: Vec<_> = best.into_iter().collect();
        best.sort_unstable_by_key(|&ranked| Reverse(ranked));
        let hits = best.into_iter().map(|(score, id)| {
            Ok(self.reader.message(id, access)?.map(|message| Hit { message, score: Score::from_bits(score) }))
        });
        hits.filter_map(Result::transpose).collect()
    }

    /// Every message, in any state, that may hold all of a selector's words. The matcher has the last word.
    pub fn candidates(&self, matcher: &Matcher) -> Result<Vec<MessageId>> {
        let anywhere = |word: &str| {
            let term = term_for(word);
            Box::new(BooleanQuery::union(TEXT_FIELDS.map(|field| term_query(field, &term)).into())) as Box<dyn Query>
        };
        let query = BooleanQuery::intersection(matcher.words().take(QUERY_WORDS_MAX).map(anywhere).collect());
        let searcher = &self.snapshot.searcher;
        let (weight, mut found) =
            (query.weight(EnableScoring::disabled_from_searcher(searcher)).map_err(failed)?, Vec::new());
        for segment in searcher.segment_readers() {
            let ids = segment.fast_fields().u64(ID_NAME).map_err(failed)?;
            let mut collect = |documents: &[DocId]| {
                let alive = documents.iter().filter(|&&document| !segment.is_deleted(document));
                found.extend(alive.filter_map(|&document| ids.first(document)).map(MessageId));
            };
            weight.for_each_no_score(segment, &mut collect).map_err(failed)?;
        }
        Ok(found)
    }

    fn admits(&self, id: MessageId, filter: &Matcher, access: &Access) -> Result<bool> {
        let row = self.reader.row(id)?.filter(|row| access.admits(row) && filter.matches_row(id, row));
        match row {
            Some(row) if filter.needs_text() => {
                Ok(self.reader.open(vec![(id, row)], access)?.iter().any(|message| filter.matches(message)))
            }
            row => Ok(row.is_some()),
        }
    }
}

const SCORE_PRECISION: Score = 1.0 / 65_536.0;

/// A sum's last bits depend on the order of its terms, which depends on the segments. Ties should not.
fn rounded(score: Score) -> Score {
    Score::from_bits((score.to_bits() + 0x40) & !0x7F)
}

fn term_query(field: Field, term: &str) -> Box<dyn Query> {
    Box::new(TermQuery::new(Term::from_field_text(field, term), IndexRecordOption::WithFreqs))
}

fn ranking_query(text: &str, with_hidden: bool) -> BooleanQuery {
    let groups = text.split_whitespace().map(|group| Words::of(group).take(QUERY_WORDS_MAX).collect::<Vec<_>>());
    let groups: Vec<_> = groups.filter(|words| !words.is_empty()).take(QUERY_WORDS_MAX).collect();
    let is_telling = |word: &&String| !STOP_WORDS.split(' ').any(|stop| stop == *word);
    let has_telling_words = groups.iter().flatten().any(|word| is_telling(&word));
    let words = groups.iter().flatten().filter(|word| !has_telling_words || is_telling(word));
    let terms: BTreeSet<_> = words.take(QUERY_WORDS_MAX).map(|word| term_for(word)).collect();
    let mut clauses = Vec::new();
    for term in &terms {
        clauses.push(term_query(OWN, term));
        clauses.push(Box::new(BoostQuery::new(term_query(BORROWED, term), BORROWED_WEIGHT)));
        clauses.extend(with_hidden.then(|| term_query(HIDDEN, term)));
    }
    // What was written as one, such as OPS-12 or a Japanese word, counts for more where it stands together.
    for words in groups.iter().filter(|words| words.len() > 1 && words.iter().all(|word| is_telling(&word))) {
        clauses.push(Box::new(PhraseQuery::new(
            words.iter().map(|word| Term::from_field_text(OWN, &term_for(word))).collect(),
        )));
    }
    BooleanQuery::union(clauses)
}
