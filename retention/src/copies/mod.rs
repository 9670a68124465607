//! Where else do these messages' words live on, and who else names their author?
//!
//! This module only finds. `docs/erasure.md` gives the method and what it misses.

mod finder;
mod mentions;
mod tokens;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{ControlFlow::Continue, Range},
};

use annals_archive::{Access, Archive, Message, Reader, Result, passage::Field};
use annals_proto::{ConversationId, MessageId, MessageRow, PersonId, Version};
use annals_search::TextSearch;
use annals_select::{Predicate, Reach};
use finder::{Finder, SHINGLE_WORDS, Standing};
use serde::{Deserialize, Serialize};
use tokens::Text;

pub(crate) use mentions::Names;

pub(crate) const CHUNK_MESSAGES: usize = 1024;
/// A preview holds the shingles of this many messages at a time, and reads the archive once for each such part.
pub const PASS_SOURCES_MAX: usize = 50_000;
/// Up to here, asking the index about each shingle beats reading an archive a hundred times as large.
const INDEXED_SHINGLES_MAX: usize = 2000;
const THREAD_DEPTH_MAX: usize = 200;

/// What other messages hold of some that are about to go. Ids only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Traces {
    /// Messages that quote, forward or repeat them.
    pub copies: Vec<MessageId>,
    /// Messages that name the person, or were addressed to them.
    pub mentions: Vec<MessageId>,
    /// Conversations whose name or topic names the person.
    pub conversations: Vec<ConversationId>,
}

pub struct Copies {
    pub traces: Traces,
    finder: Finder,
    standings: BTreeMap<MessageId, Standing>,
}

/// For the preview of a purge.
pub fn preview(archive: &Archive, sources: &[MessageId], people: &[PersonId]) -> Result<Traces> {
    preview_in_parts(archive, sources, people, PASS_SOURCES_MAX)
}

pub fn preview_in_parts(archive: &Archive, sources: &[MessageId], people: &[PersonId], part: usize) -> Result<Traces> {
    let (reader, sources) = (archive.reader()?, BTreeSet::from_iter(sources.iter().copied()));
    let people = reader.links()?.groups_of(people.iter().copied())?;
    let proposed = if people.is_empty() { proposed_by_index(archive, &reader, &sources)? } else { None };
    let (mut traces, mut copies) = (Traces::default(), BTreeSet::new());
    for learned in Vec::from_iter(sources.iter().copied()).chunks(part) {
        let learned = learned.iter().copied().collect();
        traces = Copies::among(&reader, &sources, &learned, &people, proposed.as_ref())?.traces;
        copies.extend(traces.copies.drain(..));
    }
    Ok(Traces { copies: copies.into_iter().collect(), ..traces })
}

impl Copies {
    /// Reads every unpurged message.
    pub fn of(reader: &Reader, sources: &BTreeSet<MessageId>, people: &BTreeSet<PersonId>) -> Result<Self> {
        Self::among(reader, sources, sources, people, None)
    }

    /// The copied ranges in one text of one of `traces.copies`.
    pub fn find(&self, message: &Message, version: &Version, field: Field, text: &str) -> Vec<Range<usize>> {
        self.finder.find(message, version, field, text, self.standings.get(&message.id).copied().unwrap_or_default())
    }

    /// Finds the copies of `learned`, which are some or all of `sources`.
    fn among(
        reader: &Reader,
        sources: &BTreeSet<MessageId>,
        learned: &BTreeSet<MessageId>,
        people: &BTreeSet<PersonId>,
        proposed: Option<&BTreeSet<MessageId>>,
    ) -> Result<Self> {
        let mut copies = Self { traces: Traces::default(), finder: Finder::default(), standings: BTreeMap::new() };
        let mut authors = people.clone();
        each_message(reader, Some(learned), |source| {
            copies.finder.learn(&source);
            authors.extend(source.row.author());
            Ok(())
        })?;
        let (names, authors) = (Names::of(reader, people)?, Names::of(reader, &authors)?);
        copies.traces.conversations = names.conversations(reader)?;
        each_message_but(reader, proposed, sources, |message| {
            copies.weigh(reader, &message, sources, &names, &authors)
        })?;
        let suspects = BTreeSet::from_iter(copies.standings.keys().copied());
        let mut found = Vec::new();
        each_message(reader, Some(&suspects), |message| {
            let mut texts = message.unmasked().flat_map(|stored| Text::all(&message.row, &stored.version));
            found.extend(
                texts.any(|it| !copies.find(&message, it.version, it.field, it.text).is_empty()).then_some(message.id),
            );
            Ok(())
        })?;
        copies.traces.copies = found;
        Ok(copies)
    }

    fn weigh(
        &mut self,
        reader: &Reader,
        message: &Message,
        sources: &BTreeSet<MessageId>,
        names: &Names,
        authors: &Names,
    ) -> Result<()> {
        let texts = message.unmasked().flat_map(|stored| Text::all(&message.row, &stored.version));
        let texts: Vec<_> = texts.map(|text| (text, text.tokens())).collect();
        if names.are_referred_to(message)
            || names.occur_in_unread(message)
            || texts.iter().any(|(_, tokens)| names.occur_in(tokens))
        {
            self.traces.mentions.push(message.id);
        }
        let has_quotes = texts.iter().any(|(_, tokens)| tokens.iter().any(|token| token.is_marked));
        if !has_quotes && !texts.iter().any(|(_, tokens)| self.finder.shares_words_with(tokens)) {
            return Ok(());
        }
        let mut standing = standing(reader, &message.row, sources)?;
        standing.is_related |= texts.iter().any(|(_, tokens)| authors.occur_in(tokens));
        for (text, tokens) in &texts {
            if self.finder.weigh(*text, tokens, standing) {
                self.standings.insert(message.id, standing);
            }
        }
        Ok(())
    }
}

fn standing(reader: &Reader, row: &MessageRow, sources: &BTreeSet<MessageId>) -> Result<Standing> {
    let mut above = reader.identified_by(&row.facts().parent)?;
    let answers = above.filter(|parent| sources.contains(parent));
    let mut is_related = reader.identified_by(&row.facts().thread)?.is_some_and(|root| sources.contains(&root));
    for _ in 0..THREAD_DEPTH_MAX {
        let Some(id) = above.filter(|_| !is_related) else { break };
        is_related = sources.contains(&id);
        above = reader.identified_by(&reader.row(id)?.unwrap_or_default().facts().parent)?;
    }
    Ok(Standing { is_related, answers })
}

/// The answers to the sources and all that may share a shingle with them, if that is quicker than reading everything.
fn proposed_by_index(
    archive: &Archive,
    reader: &Reader,
    sources: &BTreeSet<MessageId>,
) -> Result<Option<BTreeSet<MessageId>>> {
    let limit = INDEXED_SHINGLES_MAX.min((reader.totals().live + reader.totals().tombstoned) as usize / 100);
    if sources.len() > limit {
        return Ok(None);
    }
    let (mut shingles, mut proposed) = (BTreeSet::new(), BTreeSet::new());
    for source in reader.messages(&Vec::from_iter(sources.iter().copied()), &Access::EVERYTHING)? {
        proposed.extend(reader.replies_to(&source)?);
        for text in source.unmasked().flat_map(|stored| Text::all(&source.row, &stored.version)) {
            for words in text.tokens().windows(SHINGLE_WORDS).take(limit + 1) {
                shingles.insert(words.iter().map(|word| text.text[word.place.clone()].to_owned()).collect::<Vec<_>>());
            }
            if shingles.len() > limit || text.tokens().len() > limit + SHINGLE_WORDS {
                return Ok(None);
            }
        }
    }
    // Without an index the answer is the same, only slower.
    let Ok(index) = TextSearch::of(archive) else { return Ok(None) };
    for words in shingles {
        let Some(candidates) = index.candidates(&reader.matcher(&Predicate::words(&words.join(" ")), Reach::Ever)?)?
        else {
            return Ok(None);
        };
        proposed.extend(candidates);
    }
    Ok(Some(proposed))
}

/// Opens these unpurged messages, or all, a few at a time and in the order of their ids.
pub(crate) fn each_message(
    reader: &Reader,
    ids: Option<&BTreeSet<MessageId>>,
    visit: impl FnMut(Message) -> Result<()>,
) -> Result<()> {
    each_message_but(reader, ids, &BTreeSet::new(), visit)
}

fn each_message_but(
    reader: &Reader,
    ids: Option<&BTreeSet<MessageId>>,
    skipped: &BTreeSet<MessageId>,
    mut visit: impl FnMut(Message) -> Result<()>,
) -> Result<()> {
    if let Some(ids) = ids {
        let ids = Vec::from_iter(ids.difference(skipped).copied());
        return ids
            .chunks(CHUNK_MESSAGES)
            .try_for_each(|ids| reader.messages(ids, &Access::EVERYTHING)?.into_iter().try_for_each(&mut visit));
    }
    let mut rows = Vec::new();
    let mut open = |rows| reader.open(rows, &Access::EVERYTHING)?.into_iter().try_for_each(&mut visit);
    reader.each_row(|id, row| {
        rows.extend((!skipped.contains(&id)).then_some((id, row)));
        if rows.len() >= CHUNK_MESSAGES {
            open(std::mem::take(&mut rows))?;
        }
        Ok(Continue(()))
    })?;
    open(rows)
}
