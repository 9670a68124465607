//! How is the index asked for the best answers to a query?

use std::{ops::Range, sync::Arc};

use annals_archive::{Access, Archive, Message, Reader, Result};
use annals_inference::Embedder;
use annals_proto::{MessageId, MessageRow, Micros};
use annals_select::{Matcher, Predicate};
use serde::{Deserialize, Serialize};

use crate::{
    SnippetPart, VIEW_NAME,
    index::{Snapshot, TextIndex},
    query::{Known, Query},
    ranking::{Meaning, Ranked, Ranking, rewind},
    sight::Sight,
    snippet,
    terms::Terms,
    vectors::Vectors,
};

const DUPLICATE_IDS_MAX: usize = 100;

type Notice = Arc<dyn Fn(&str) + Send + Sync>;
pub type Weight = Box<dyn Fn(MessageId, &MessageRow) -> f32 + Send + Sync>;

/// Some of a search's results.
pub struct Page {
    pub hits: Vec<Hit>,
    /// On all pages, with their duplicates.
    pub total: u64,
    /// Whether another page follows.
    pub has_more: bool,
    /// What the query's filters select, or all of it if it was run exactly.
    pub predicate: Predicate,
    pub is_exact: bool,
    /// Why it was searched as text, if it seems meant to be exact.
    pub objection: Option<String>,
}

pub struct Hit {
    /// As it stood at the search's time.
    pub message: Message,
    /// Comparable only within one search.
    pub score: f32,
    pub found_by: FoundBy,
    pub snippet: Vec<SnippetPart>,
    /// Its wording has been replaced since the search's time. Showing it must be audited.
    pub is_superseded: bool,
    pub duplicates: Option<Duplicates>,
}

/// The other results that say the same as one, and are not shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Duplicates {
    pub count: u64,
    /// The newest first, and at most 100.
    pub ids: Vec<MessageId>,
}

impl Duplicates {
    fn of(mut ids: Vec<MessageId>, reader: &Reader, access: &Access) -> Result<Option<Self>> {
        if ids.is_empty() {
            return Ok(None);
        }
        let count = ids.len() as u64;
        ids.sort_unstable();
        let rows = reader.rows_of(&ids[ids.len().saturating_sub(DUPLICATE_IDS_MAX)..])?;
        let ids = rows.iter().rev().filter(|(_, row)| access.admits(row)).map(|(id, _)| *id).collect();
        Ok(Some(Self { count, ids }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FoundBy {
    /// It holds a word of the query.
    Words,
    /// It holds none, but is close in meaning.
    Meaning,
    /// It holds none, but is next to a message that does, or was sent at the date that the query names.
    Context,
    /// It meets the query by something else than a word.
    Filters,
}

/// The index and the archive, as of one position.
pub struct TextSearch {
    snapshot: Snapshot,
    pub reader: Reader,
    now: Micros,
    as_of: Option<Micros>,
    earlier_wordings: bool,
    is_text_only: bool,
    pub(crate) is_among_hidden: bool,
    names: Option<Access>,
    matter: Option<String>,
    semantics: Option<Semantics>,
    weight: Option<Weight>,
}

struct Semantics {
    vectors: Vectors,
    embedder: Arc<dyn Embedder>,
    similarity_min: f32,
    on_notice: Notice,
}

impl TextSearch {
    /// Brings the index up to date first.
    pub fn of(archive: &Archive) -> Result<Self> {
        archive.view(VIEW_NAME, |index: &mut TextIndex, reader| {
            let (snapshot, now) = (index.snapshot()?, archive.now());
            Ok(Self {
                snapshot,
                reader,
                now,
                as_of: None,
                earlier_wordings: false,
                is_text_only: false,
                is_among_hidden: false,
                names: None,
                matter: None,
                semantics: None,
                weight: None,
            })
        })
    }

    /// Searches only what had been sent by `time`. A message that was edited later is left out, or with
    /// `earlier_wordings` is taken as it then stood.
    pub fn as_of(self, time: Micros, earlier_wordings: bool) -> Self {
        Self { as_of: Some(time), now: time, earlier_wordings, ..self }
    }

    /// Also ranks by meaning. If the embedder fails, a search goes by words and gives a notice.
    pub fn with_meaning(
        self,
        vectors: Vectors,
        embedder: Arc<dyn Embedder>,
        similarity_min: f32,
        on_notice: Notice,
    ) -> Self {
        Self { semantics: Some(Semantics { vectors, embedder, similarity_min, on_notice }), ..self }
    }

    /// Multiplies each message's score by what `weight` gives, which is above 0 and at most 1.
    pub fn weighted(self, weight: Weight) -> Self {
        Self { weight: Some(weight), ..self }
    }

    /// Looks a query's names up under `names`, for an asker who may know of more than the search reads.
    pub fn knowing(self, names: Access) -> Self {
        Self { names: Some(names), ..self }
    }

    /// Takes a query's tags to be this matter's.
    pub fn within(self, matter: Option<String>) -> Self {
        Self { matter, ..self }
    }

    /// Runs no query exactly: for questions, and other words that nobody wrote as one.
    pub fn text_only(self) -> Self {
        Self { is_text_only: true, ..self }
    }

    /// How many more messages `count` finds in an audited read than it does under `access`, since they are hidden or
    /// masked. With `by_erased`, also because only an erased person's address selects them.
    pub fn count_kept_out(
        mut self,
        access: &Access,
        by_erased: bool,
        count: impl Fn(&Self, &Access) -> Result<u64>,
    ) -> Result<u64> {
        let totals = self.reader.totals();
        if totals.tombstoned == 0 && !totals.has_forgotten {
            return Ok(0);
        }
        (self.is_among_hidden, self.semantics) = (!by_erased || totals.erasures == 0, None);
        Ok(count(&self, &Access { hidden: true, ..access.clone() })?.saturating_sub(count(&self, access)?))
    }

    /// The best `limit` of the messages that the gate admits and the filter matches; at equal scores, the newest id first.
    /// Of those that say the same, a text finds only the best, with the others as its duplicates.
    pub fn search(&self, text: &str, filter: &Matcher, access: &Access, limit: usize) -> Result<Vec<Hit>> {
        Ok(self.page(text, filter, access, 0..limit)?.hits)
    }

    /// As `search`, for the results at these ranks. While the archive is unchanged, each result has one rank.
    pub fn page(&self, text: &str, filter: &Matcher, access: &Access, ranks: Range<usize>) -> Result<Page> {
        let (reader, mut sight) = (&self.reader, Sight::new(&self.snapshot.segments, access, self.as_of));
        let names = self.names.as_ref().unwrap_or(access);
        let known = Known { reader, sight: &sight, names, matter: self.matter.as_deref(), now: self.now };
        let query = if self.is_text_only { Query::as_text(text, &known) } else { Query::read(text, &known) }?;
        let matchers = &[filter, &reader.matcher_for(&query.predicate, filter.reach(), access)?];
        matchers.iter().for_each(|matcher| sight.narrow_to(matcher));
        if self.is_among_hidden {
            sight.narrow_to_hidden();
        }
        let meaning = self.semantics.as_ref().filter(|_| !query.concepts.is_empty() && !query.is_exact);
        let meaning = meaning.and_then(|semantics| semantics.meaning_of(&query.subject));
        let (earlier_wordings, weight) = (self.earlier_wordings, self.weight.as_ref());
        let ranking =
            Ranking { query: &query, sight: &sight, matchers, reader, access, earlier_wordings, meaning, weight };
        // One more shows whether a page follows.
        let (mut ranked, mut total) = ranking.best(if ranks.is_empty() { 0 } else { ranks.end.saturating_add(1) })?;
        if query.is_exact && self.as_of.is_none() {
            let memos = self.memos_matching(matchers, access)?;
            total += memos.len() as u64;
            ranked.extend(memos.into_iter().rev().map(Ranked::by_filters));
        }
        let has_more = !ranks.is_empty() && ranked.len() > ranks.end;
        let (mut hits, mut terms) = (Vec::new(), Terms::default());
        for Ranked { id, score, found_by, duplicates } in ranked.into_iter().take(ranks.end).skip(ranks.start) {
            let Some(mut message) = reader.message(id, access)? else { continue };
            let is_superseded = self.as_of.is_some_and(|time| message.row.facts().edited_at > Some(time));
            self.as_of.into_iter().for_each(|time| rewind(&mut message, time));
            let snippet = snippet::of(&message, &query.concepts, &mut terms);
            let duplicates = Duplicates::of(duplicates, reader, access)?;
            hits.push(Hit { message, score, found_by, snippet, is_superseded, duplicates });
        }
        Ok(Page {
            hits,
            total,
            has_more,
            is_exact: query.is_exact,
            predicate: query.predicate,
            objection: query.objection,
        })
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }
}

impl Semantics {
    fn meaning_of(&self, text: &str) -> Option<Meaning<'_>> {
        let embedded = self.embedder.embed(&[text]).map_err(|error| error.to_string());
        match embedded.map(|mut vectors| vectors.pop().unwrap_or_default()) {
            Ok(query) if query.len() == self.vectors.dimensions() => {
                return Some(Meaning { vectors: &self.vectors, query, similarity_min: self.similarity_min });
            }
            Ok(_) => (self.on_notice)("searching by words alone: the model has changed; run `annals embed --afresh`"),
            Err(error) => (self.on_notice)(&format!("searching by words alone: {error}")),
        }
        None
    }
}
