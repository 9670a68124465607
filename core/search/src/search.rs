//! How is the index asked? For the best answers to a query, or for every message that may hold some words.

use std::sync::Arc;

use annals_archive::{Access, Archive, Message, Reader, Result};
use annals_inference::Embedder;
use annals_proto::{MessageId, MessageRow, Micros};
use annals_select::{Form, Matcher, Node, Pattern, Reach, Test, Word, stems::stem};
use serde::{Deserialize, Serialize};
use tantivy::{
    DocId, Term,
    query::{BooleanQuery, EnableScoring, Query, TermQuery},
    schema::{Field, IndexRecordOption},
};

use crate::{
    SnippetPart, VIEW_NAME, failed,
    index::{Snapshot, TextIndex},
    people::Directory,
    query::{self, Known},
    ranking::{Meaning, Ranked, Ranking, rewind},
    schema::{ID_NAME, TEXT_FIELDS},
    sight::Sight,
    snippet,
    terms::Terms,
    vectors::Vectors,
};

/// Later words of a selector are left to the matcher.
const SELECTOR_WORDS_MAX: usize = 64;

type Notice = Arc<dyn Fn(&str) + Send + Sync>;
pub type Weight = Box<dyn Fn(MessageId, &MessageRow) -> f32 + Send + Sync>;

pub struct Hit {
    /// As it stood at the search's time.
    pub message: Message,
    /// Comparable only within one search.
    pub score: f32,
    pub found_by: FoundBy,
    pub snippet: Vec<SnippetPart>,
    /// Its wording has been replaced since the search's time. Showing it must be audited.
    pub is_superseded: bool,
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
    /// The query had only filters.
    Filters,
}

/// The index and the archive, as of one position.
pub struct TextSearch {
    snapshot: Snapshot,
    directory: Arc<Directory>,
    pub reader: Reader,
    now: Micros,
    as_of: Option<Micros>,
    earlier_wordings: bool,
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
            let (snapshot, directory, now) = (index.snapshot()?, index.directory(), archive.now());
            Ok(Self {
                snapshot,
                directory,
                reader,
                now,
                as_of: None,
                earlier_wordings: false,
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

    /// The best `limit` of the messages that the gate admits and the filter matches; at equal scores, the newest id first.
    pub fn search(&self, text: &str, filter: &Matcher, access: &Access, limit: usize) -> Result<Vec<Hit>> {
        let (reader, mut sight) = (&self.reader, Sight::new(&self.snapshot.segments, access, self.as_of));
        let known = Known { reader, directory: &self.directory, sight: &sight, access, now: self.now };
        let query = query::Query::read(text, &known)?;
        sight.narrow_to(&query.filters.conversations);
        let meaning = self.semantics.as_ref().filter(|_| !query.concepts.is_empty());
        let meaning = meaning.and_then(|semantics| semantics.meaning_of(&query.subject));
        let (earlier_wordings, weight) = (self.earlier_wordings, self.weight.as_ref());
        let ranking = Ranking {
            query: &query,
            sight: &sight,
            matcher: filter,
            reader,
            access,
            earlier_wordings,
            meaning,
            weight,
        };
        let (mut hits, mut terms) = (Vec::new(), Terms::default());
        for Ranked { id, score, found_by } in ranking.best(limit)? {
            let Some(mut message) = reader.message(id, access)? else { continue };
            let is_superseded = self.as_of.is_some_and(|time| message.row.facts().edited_at > Some(time));
            self.as_of.into_iter().for_each(|time| rewind(&mut message, time));
            let snippet = snippet::of(&message, &query.concepts, &mut terms);
            hits.push(Hit { message, score, found_by, snippet, is_superseded });
        }
        Ok(hits)
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// Every message, in any state, that may hold all of a selector's words. The matcher has the last word.
    pub fn candidates(&self, matcher: &Matcher) -> Result<Option<Vec<MessageId>>> {
        let parts = match matcher.root() {
            Node::All(parts) => &parts[..],
            only => std::slice::from_ref(only),
        };
        let phrases = parts.iter().filter_map(|part| match part {
            Node::Test(Test::Words { pattern: Pattern::Phrase(phrase), .. }) => Some(phrase),
            _ => None,
        });
        let words = Vec::from_iter(phrases.flatten().filter(|word| word.form() == Form::Exact).map(Word::plain));
        if words.is_empty() || matcher.reach() == Reach::Guard {
            return Ok(None);
        }
        let anywhere = |word: &str| {
            let term = stem(word);
            Box::new(BooleanQuery::union(TEXT_FIELDS.map(|field| term_query(field, &term)).into())) as Box<dyn Query>
        };
        let query = BooleanQuery::intersection(words.into_iter().take(SELECTOR_WORDS_MAX).map(anywhere).collect());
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
        // Agents' memos are in no index, so any of them may.
        found.extend(self.reader.memo_ids()?);
        Ok(Some(found))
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

fn term_query(field: Field, term: &str) -> Box<dyn Query> {
    Box::new(TermQuery::new(Term::from_field_text(field, term), IndexRecordOption::WithFreqs))
}
