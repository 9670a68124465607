//! Where else do these messages' words live on, and who else names their author?
//!
//! This module finds them, and `treating` acts on that. `docs/copies.md` gives the method and what it misses.

mod carried;
mod finder;
mod headers;
mod mentions;
mod tokens;
mod treating;
mod withheld;

use std::collections::BTreeSet;

use annals_archive::{Access, Archive, Marking, Message, Reader, Result, passage::Field};
use annals_proto::{
    Attachment, Channel, ConversationId, MaskedCopy, MessageId, MessageRow, PersonId, Position, Stretch,
};
use annals_search::TextSearch;
use annals_select::{Predicate, Reach, originals::strings_of, parts::unread_original};
use finder::{Finder, SHINGLE_WORDS, Standing, widened};
use foldhash::HashMap;
use headers::Headers;
pub(crate) use mentions::Names;
use serde::{Deserialize, Serialize};
use tokens::{Text, Token};
pub use treating::{destroy, mask};

pub(crate) const CHUNK_MESSAGES: usize = 1024;
/// The shingles of this many messages are held at a time, and the archive is read once for each such part.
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

#[derive(Default)]
pub struct Found {
    pub traces: Traces,
    /// Others' messages with a reaction of the people's.
    pub(crate) reactions: BTreeSet<MessageId>,
    stretches: Vec<MaskedCopy>,
    as_of: Position,
}

/// The copies of `sources`, and what others' messages hold of `people`.
pub fn find(archive: &Archive, sources: &[MessageId], people: &[PersonId]) -> Result<Found> {
    find_in_parts(archive, sources, people, PASS_SOURCES_MAX)
}

pub fn find_in_parts(archive: &Archive, sources: &[MessageId], people: &[PersonId], part: usize) -> Result<Found> {
    let (reader, sources) = (archive.reader()?, BTreeSet::from_iter(sources.iter().copied()));
    let people = reader.links()?.groups_of(people.iter().copied())?;
    let proposed = if people.is_empty() { proposed_by_index(archive, &reader, &sources)? } else { None };
    let proposed = proposed.map(|proposed| Vec::from_iter(&proposed - &sources));
    let (names, ids) = (Names::of(&reader, &people)?, Vec::from_iter(sources.iter().copied()));
    let mut found = Found { as_of: reader.bookmark().position, ..Found::default() };
    for learned in ids.chunks(part).chain((ids.is_empty() && !people.is_empty()).then_some(&[][..])) {
        let pass = Pass::of(&reader, &sources, learned, &people)?;
        let seen = reader.map_messages(proposed.as_deref(), |message| {
            if sources.contains(&message.id) {
                return Ok(None);
            }
            let (standing, is_mention) = pass.weigh(&message, &names)?;
            let has_reaction = reader.has_reaction_by(&people, &message.row)?;
            Ok((standing.is_some() || is_mention || has_reaction).then_some((
                message.id,
                standing,
                is_mention,
                has_reaction,
            )))
        })?;
        found.traces.mentions = seen.iter().filter(|it| it.2).map(|it| it.0).collect();
        found.reactions = seen.iter().filter(|it| it.3).map(|it| it.0).collect();
        let (suspects, standings): (Vec<_>, Vec<_>) = seen.into_iter().filter_map(|it| Some((it.0, it.1?))).unzip();
        found.stretches.extend(reader.map_messages(Some(&suspects), |message| {
            let stretches = pass.stretches(&message, standings[suspects.partition_point(|&id| id < message.id)]);
            Ok((!stretches.is_empty()).then_some(MaskedCopy { message: message.id.0, stretches }))
        })?);
    }
    found.traces.copies =
        BTreeSet::from_iter(found.stretches.iter().map(|it| MessageId(it.message))).into_iter().collect();
    found.traces.conversations = names.conversations(&reader)?;
    Ok(found)
}

/// What has been learned of some of the sources.
struct Pass<'a> {
    reader: &'a Reader,
    sources: &'a BTreeSet<MessageId>,
    finder: Finder,
    headers: Headers,
    /// By Message-ID.
    mails: HashMap<String, MessageId>,
    /// By the mark that a forward names them by, if it has no key.
    marked: HashMap<[u8; 16], MessageId>,
    authors: Names,
}

impl<'a> Pass<'a> {
    fn of(
        reader: &'a Reader,
        sources: &'a BTreeSet<MessageId>,
        learned: &[MessageId],
        people: &BTreeSet<PersonId>,
    ) -> Result<Self> {
        let (mut finder, mut headers, mut mails) = (Finder::default(), Headers::default(), HashMap::default());
        let (mut authors, mut marking, mut marked) = (people.clone(), Marking::default(), HashMap::default());
        for ids in learned.chunks(CHUNK_MESSAGES) {
            for source in reader.messages(ids, &Access::EVERYTHING)? {
                finder.learn(&source);
                headers.learn(&source);
                authors.extend(source.row.author());
                marked.extend(marking.for_forwards(reader, &source)?.map(|mark| (mark, source.id)));
                if source.row.facts().channel() == Channel::Email && !source.origin_id.is_empty() {
                    mails.insert(source.origin_id, source.id);
                }
            }
        }
        Ok(Self { reader, sources, finder, headers, mails, marked, authors: Names::of(reader, &authors)? })
    }

    /// The source of which it is another copy, as a gateway makes them.
    fn twin_of(&self, message: &Message) -> Option<MessageId> {
        let source = self.mails.get(&message.origin_id).filter(|_| message.row.facts().channel() == Channel::Email)?;
        self.reader.row(*source).ok()?.filter(|row| row.sent_at() == message.row.sent_at()).map(|_| *source)
    }

    /// Shows `visit` each text of a message, with the event that has it and its words.
    fn each_text(&self, message: &Message, mut visit: impl FnMut(Position, Text<'_>, &[Token])) {
        let (row, is_borrowed) = (&message.row, self.twin_of(message).is_some());
        for stored in message.standing() {
            let version = &stored.version;
            let payload = unread_original(version).filter(|_| message.is_unrecognised()).map(strings_of);
            let payload =
                payload.iter().map(|text| Text { row, version, field: Field::Original, text, is_borrowed: true });
            for text in Text::all(row, version).map(|text| Text { is_borrowed, ..text }).chain(payload) {
                visit(stored.position, text, &text.tokens());
            }
        }
    }

    fn files_of(&self, message: &Message) -> Vec<Stretch> {
        let files =
            message.standing().flat_map(|it| it.version.attachments.iter().enumerate().map(|file| (it.position, file)));
        let files = files.filter(|(_, (_, file))| file.body.is_some());
        let whole = |(event, (index, file)): (_, (_, &Attachment))| {
            let source = self.headers.source_of(file)?;
            let text =
                (!file.text.is_empty()).then(|| Field::FileText(index).stretch(source, event, 0..file.text.len()));
            Some([Field::FileBytes(index).stretch(source, event, 0..0)].into_iter().chain(text))
        };
        files.filter_map(whole).flatten().collect()
    }

    /// Its standing, if it may hold a copy, and whether it has these names.
    fn weigh(&self, message: &Message, names: &Names) -> Result<(Option<Standing>, bool)> {
        let mut is_mention = names.are_referred_to(message) || names.occur_in_unread(message);
        let (mut has_part, mut has_words, mut names_author) = (!self.files_of(message).is_empty(), false, false);
        self.each_text(message, |_, text, tokens| {
            is_mention = is_mention || names.occur_in(tokens);
            has_part = has_part || !self.headers.subjects_in(text, tokens).is_empty();
            has_words =
                has_words || tokens.iter().any(|token| token.is_marked) || self.finder.shares_words_with(tokens);
        });
        if !has_part && !has_words {
            return Ok((None, is_mention));
        }
        self.each_text(message, |_, _, tokens| names_author = names_author || self.authors.occur_in(tokens));
        let mut standing = standing(self.reader, &message.row, self.sources, &self.marked)?;
        if let Some(twin) = self.twin_of(message) {
            (standing.is_in_thread, standing.answers) = (true, Some(twin));
        }
        standing.is_related = standing.is_in_thread || names_author;
        self.each_text(message, |_, text, tokens| has_part |= self.finder.weigh(message.id, text, tokens, standing));
        Ok((has_part.then_some(standing), is_mention))
    }

    fn stretches(&self, message: &Message, standing: Standing) -> Vec<Stretch> {
        let (mut found, mut quoted) = (Vec::new(), BTreeSet::new());
        self.each_text(message, |event, text, tokens| {
            let mut sources = self.finder.sources_of(text, tokens, standing);
            for (words, source) in self.headers.subjects_in(text, tokens) {
                // The text comes before the subject, which is then known to repeat the header that is quoted there.
                if quoted.contains(&source) || headers::is_quoted(tokens, &words, standing, &self.authors) {
                    quoted.insert(source);
                    sources[words].fill(source);
                }
            }
            found.extend(stretches_of(event, text, tokens, &sources));
        });
        if standing.is_related || !found.is_empty() {
            found.extend(self.files_of(message));
        }
        let sources = BTreeSet::from_iter(found.iter().map(|stretch| stretch.source));
        for stored in message.standing() {
            let (row, version) = (&message.row, &stored.version);
            for (field, text) in Field::all(version).filter(|(field, _)| matches!(field, Field::FileName(_))) {
                let named = self.headers.named_for(Text { row, version, field, text, is_borrowed: false });
                let named = named.filter(|(source, _)| sources.contains(source));
                found.extend(named.map(|(source, end)| field.stretch(source, stored.position, 0..end)));
            }
        }
        found.dedup();
        found
    }
}

/// `sources` has, for each word, the message that it is copied from or zero.
fn stretches_of(event: Position, text: Text<'_>, tokens: &[Token], sources: &[u64]) -> Vec<Stretch> {
    let (mut first, mut found) = (0, Vec::new());
    for run in sources.chunk_by(|one, next| one == next) {
        let words = first..first + run.len();
        first = words.end;
        if run[0] != 0 {
            let range = if text.field == Field::Original { 0..0 } else { widened(text, tokens, words) };
            found.push(text.field.stretch(run[0], event, range));
        }
    }
    found
}

fn standing(
    reader: &Reader,
    row: &MessageRow,
    sources: &BTreeSet<MessageId>,
    marked: &HashMap<[u8; 16], MessageId>,
) -> Result<Standing> {
    let mut above = reader.identified_by(&row.facts().parent)?;
    let mut answers = above.filter(|parent| sources.contains(parent));
    let mut is_in_thread = reader.identified_by(&row.facts().thread)?.is_some_and(|root| sources.contains(&root));
    for _ in 0..THREAD_DEPTH_MAX {
        let Some(id) = above.filter(|_| !is_in_thread) else { break };
        is_in_thread = sources.contains(&id);
        above = reader.identified_by(&reader.row(id)?.unwrap_or_default().facts().parent)?;
    }
    for fingerprint in row.facts().forwarded.as_chunks::<16>().0 {
        let shown = reader.identified_by(fingerprint)?.filter(|shown| sources.contains(shown));
        answers = shown.or(marked.get(fingerprint).copied()).or(answers);
    }
    is_in_thread |= answers.is_some();
    Ok(Standing { is_in_thread, is_related: is_in_thread, answers })
}

/// The answers to the sources and all that may share a shingle or a subject with them, if that is quicker than reading everything.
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
        for text in source.standing().flat_map(|stored| Text::all(&source.row, &stored.version)) {
            let tokens = text.tokens();
            // What is shorter than a shingle is still found in a quoted header, and in a chat's forward.
            let is_chat = !matches!(source.row.facts().channel(), Channel::Email | Channel::Document | Channel::Other);
            let is_found_whole = is_chat || text.field == Field::Subject;
            let length = if is_found_whole { tokens.len().clamp(1, SHINGLE_WORDS) } else { SHINGLE_WORDS };
            for words in tokens.windows(length).take(limit + 1) {
                shingles.insert(words.iter().map(|word| text.text[word.place.clone()].to_owned()).collect::<Vec<_>>());
            }
            if shingles.len() > limit || tokens.len() > limit + SHINGLE_WORDS {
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
