//! What are a chapter's threads, message by message and sentence by sentence?

use std::{cmp::Reverse, collections::BTreeMap};
use std::{hash::BuildHasher, ops::Range};

use annals_archive::Result;
use annals_proto::{Channel, Micros};
use foldhash::{HashMap, HashSet, quality::FixedState};

use super::tokens::words;
use super::{
    key_of,
    lexicon::{Class, hash, name_words},
    linking::link,
    sentences::{self, Form},
    terms::{Mention, Vocabulary},
    tickets,
    tokens::{self, Token},
};
use crate::librarian::Readings;
use crate::{
    chapter::{Entry, Place},
    names::Names,
    notes::{Excerpt, Finding, Kind},
    period::{MINUTE, elapsed},
    short_hash,
};

/// Of one thread, which is held in memory word by word.
const THREAD_MESSAGES_MAX: usize = 1000;
/// How much of what follows a colon is quoted with it.
const SEQUEL_BYTES_MAX: usize = 240;
const SENTENCES_MAX: usize = 40;
const DOCUMENT_SENTENCES_MAX: usize = 400;
const SENTENCE_BYTES_MAX: usize = 1000;
/// A sentence this long that comes this often is a footer or a form letter.
const BOILERPLATE_BYTES_MIN: usize = 25;
const BOILERPLATE_TIMES_MIN: u32 = 3;
const EXCERPT_TICKETS_MAX: usize = 5;
const SILENCE: Micros = 20 * MINUTE;
const SILENCE_MESSAGES_MAX: usize = 60;

pub(super) struct Talk<'a> {
    pub entries: &'a [Entry],
    /// Places in `entries`, oldest first.
    pub threads: Vec<Vec<usize>>,
    conversation: u64,
    form: Form,
    vocabulary: &'a Vocabulary,
    parents: Vec<Option<usize>>,
    /// The first place of each entry's thread.
    roots: Vec<usize>,
    sentences: Vec<Vec<Range<usize>>>,
    /// The hashes of the words in its authors' names.
    people: HashSet<u64>,
}

pub(super) struct Thread<'a> {
    pub lines: Vec<Line<'a>>,
    pub form: Form,
    pub subject: Vec<Mention>,
}

/// One message.
pub(super) struct Line<'a> {
    talk: &'a Talk<'a>,
    pub place: usize,
    pub entry: &'a Entry,
    /// The line of this thread that it answers.
    pub parent: Option<usize>,
    pub sentences: Vec<Sentence>,
    /// Each with the byte at which it is named.
    pub tickets: Vec<(usize, String)>,
}

pub(super) struct Sentence {
    pub range: Range<usize>,
    pub tokens: Vec<Token>,
    pub mentions: Vec<Mention>,
    /// The keys of the words that follow a given name or a title.
    pub surnames: Vec<u64>,
    /// It ends in a question mark.
    pub asks: bool,
}

pub(crate) fn is_bulk(entry: &Entry) -> bool {
    ["nsubscribe", "NSUBSCRIBE", "not reply to this", "NOT RESPOND", "NOT REPLY"]
        .iter()
        .any(|sign| entry.quote.words.contains(sign))
}

impl<'a> Talk<'a> {
    pub fn new(names: &'a Names, place: &Place, entries: &'a [Entry], readings: &Readings) -> Result<Self> {
        let form = match place.label.channel {
            Channel::Email => Form::Mail,
            Channel::Document => Form::Document,
            _ => Form::Chat,
        };
        let mut authors = HashMap::default();
        for entry in entries {
            if let std::collections::hash_map::Entry::Vacant(unknown) = authors.entry(entry.quote.author) {
                unknown.insert(names.person(entry.quote.author)?);
            }
        }
        let name_of = |entry: &Entry| authors[&entry.quote.author].as_ref().map_or("", |label| &label.name);
        let (parents, roots) = link(entries, place.label.channel, name_of);
        let (mut threads, mut open) = (Vec::<Vec<usize>>::new(), HashMap::default());
        for (place, &root) in roots.iter().enumerate() {
            // What was read together stays together.
            let root = readings.number_at(place).ok_or(root);
            let at = *open.entry(root).or_insert(threads.len());
            match threads.get_mut(at) {
                Some(thread) if thread.len() < THREAD_MESSAGES_MAX => thread.push(place),
                _ => {
                    open.insert(root, threads.len());
                    threads.push(vec![place]);
                }
            }
        }
        let mut roots = vec![0; entries.len()];
        threads.iter().for_each(|thread| thread.iter().for_each(|&place| roots[place] = thread[0]));
        let people =
            authors.values().flatten().flat_map(|label| name_words(&label.name)).map(|word| hash(&word)).collect();
        let (conversation, vocabulary, sentences) =
            (place.conversation, &names.vocabulary, own_sentences(entries, form));
        Ok(Self { entries, threads, conversation, form, vocabulary, parents, roots, sentences, people })
    }

    pub fn read(&self, places: &[usize]) -> Thread<'_> {
        let line = |&place: &usize| {
            let (entry, words) = (&self.entries[place], &self.entries[place].quote.words);
            let parent = self.parents[place].and_then(|parent| places.binary_search(&parent).ok());
            let sentences = self.sentences[place].iter().map(|range| self.sentence(words, range.clone())).collect();
            Line { talk: self, place, entry, parent, sentences, tickets: tickets::find(words, self.vocabulary) }
        };
        let first = &self.entries[places[0]];
        let subject = if first.by_bot || self.sentences[places[0]].is_empty() { "" } else { &first.quote.subject };
        let subject = self.sentence(subject, 0..subject.len()).mentions;
        Thread { lines: places.iter().map(line).collect(), form: self.form, subject }
    }

    fn sentence(&self, text: &str, mut range: Range<usize>) -> Sentence {
        let mut tokens = tokens::read(text, range.clone());
        let is_mention =
            |token: &Token| !token.is_code && text[token.range()].trim_start_matches('<').starts_with(['@', ':']);
        // Whom it is said to is no part of what is said. A name may have several words, so only a sign can end it.
        let called = tokens.iter().take_while(|token| is_mention(token)).count();
        if called > 0 && called < tokens.len() {
            if text[tokens[called - 1].range()].ends_with([':', ',', '>']) {
                range.start = range.end - text[tokens[called - 1].end as usize..range.end].trim_start().len();
            }
            let is_surname = |token: &Token| self.people.contains(&token.hash) && !token.is_parted;
            let surnames = tokens[called..tokens.len() - 1].iter().take_while(|token| is_surname(token)).count();
            tokens.drain(..called + surnames);
        }
        for token in
            tokens.iter_mut().filter(|token| token.class == Class::Special && self.people.contains(&token.hash))
        {
            token.class = Class::GivenName;
        }
        let mut surnames = Vec::new();
        for at in 1..tokens.len() {
            let (first, next) = (tokens[at - 1], &mut tokens[at]);
            let is_title =
                first.is_any(words!("mr" "mrs" "ms" "dr" "prof" "senator" "sen" "governor" "gov" "rep" "president"));
            next.is_parted &= !is_title;
            if (first.class == Class::GivenName || is_title || text[first.range()].starts_with('@'))
                && !next.is_parted
                && next.is_content()
                && text[next.range()].starts_with(char::is_uppercase)
                && text[next.range()].ends_with(char::is_lowercase)
            {
                next.class = Class::GivenName;
                surnames.push(key_of(&text[next.range()]));
            }
        }
        let tail = tokens
            .iter()
            .rfind(|token| token.class != Class::Address || token.is_code)
            .map_or(range.start, |last| last.end as usize);
        let asks = text[tail..range.end].split("://").next().is_some_and(|tail| tail.contains(['?', '？', '؟']));
        Sentence { mentions: self.vocabulary.mentions(text, &tokens), surnames, range, tokens, asks }
    }

    /// An empty range stands for the subject.
    pub fn excerpt(&self, place: usize, range: Range<usize>) -> Excerpt {
        let Entry { quote, heading, .. } = &self.entries[place];
        let text = quote.excerpt(range.clone()).unwrap_or("");
        let mut tickets: Vec<_> = tickets::find(text, self.vocabulary).into_iter().map(|(_, name)| name).collect();
        tickets.sort_unstable();
        tickets.dedup();
        tickets.truncate(EXCERPT_TICKETS_MAX);
        Excerpt {
            id: quote.id.0,
            author: quote.author,
            sent_at: quote.sent_at,
            start: range.start as u32,
            end: range.end as u32,
            hash: short_hash(text),
            conversation: self.conversation,
            heading: *heading,
            thread: self.entries[self.roots[place]].quote.id.0,
            tickets,
            score: 0,
        }
    }
}

/// Of each entry, less whatever a machine wrote or someone repeats.
fn own_sentences(entries: &[Entry], form: Form) -> Vec<Vec<Range<usize>>> {
    let most = if form == Form::Document { DOCUMENT_SENTENCES_MAX } else { SENTENCES_MAX };
    let split = |entry: &Entry| {
        let is_by_machine = entry.by_bot || (form == Form::Mail && is_bulk(entry));
        let all = if is_by_machine { Vec::new() } else { sentences::split(&entry.quote.words, form) };
        Vec::from_iter(all.into_iter().filter(|range| range.len() <= SENTENCE_BYTES_MAX).take(most))
    };
    let mut all: Vec<_> = entries.iter().map(split).collect();
    let key = |entry: &Entry, range: &Range<usize>| {
        // A meeting's minutes repeat what was marked in it, with other signs.
        let sentence = entry.quote.words[range.clone()].trim_start_matches(['#', '[']);
        let is_marker = |word: &str| ["action", "agreed"].iter().any(|marker| word.eq_ignore_ascii_case(marker));
        let marked = sentence.split_at_checked(6).filter(|(first, _)| is_marker(first));
        let said = marked.map_or(sentence, |(_, rest)| rest.trim_start_matches([']', ':', ' ']));
        (range.len() >= BOILERPLATE_BYTES_MIN).then(|| FixedState::default().hash_one(said))
    };
    let mut times = HashMap::<u64, u32>::default();
    for (entry, ranges) in entries.iter().zip(&all) {
        ranges.iter().filter_map(|range| key(entry, range)).for_each(|key| *times.entry(key).or_default() += 1);
    }
    for (entry, ranges) in entries.iter().zip(&mut all) {
        // What is said twice counts the first time.
        ranges.retain(|range| {
            key(entry, range).is_none_or(|key| times.remove(&key).is_some_and(|times| times < BOILERPLATE_TIMES_MIN))
        });
    }
    all
}

impl Thread<'_> {
    /// Its authors but the bots, those who wrote most first.
    pub fn voices(&self) -> Vec<u64> {
        let mut written = BTreeMap::<u64, u32>::new();
        self.lines
            .iter()
            .filter(|line| !line.entry.by_bot)
            .for_each(|line| *written.entry(line.author()).or_default() += 1);
        let mut voices = Vec::from_iter(written);
        voices.sort_by_key(|&(_, messages)| Reverse(messages));
        voices.into_iter().map(|(person, _)| person).collect()
    }
}

impl Line<'_> {
    pub fn author(&self) -> u64 {
        self.entry.quote.author
    }

    pub fn text(&self) -> &str {
        &self.entry.quote.words
    }

    pub fn excerpt(&self, range: Range<usize>) -> Excerpt {
        self.talk.excerpt(self.place, range)
    }

    /// Whether its author had said nothing for a while, in any thread. What they say then must explain itself.
    pub fn breaks_silence(&self) -> bool {
        let is_recent =
            |other: &&Entry| elapsed(other.quote.sent_at, self.entry.quote.sent_at).is_none_or(|gap| gap < SILENCE);
        let earlier = self.talk.entries[..self.place].iter().rev().take(SILENCE_MESSAGES_MAX);
        earlier.take_while(is_recent).all(|other| other.quote.author != self.author())
    }

    /// Whether only a space or a line break parts this sentence from the next.
    pub fn runs_on(&self, index: usize) -> bool {
        self.sentences.get(index + 1).is_some_and(|next| {
            let between = &self.text()[self.sentences[index].range.end..next.range.start];
            between.trim().is_empty() && between.matches('\n').count() < 2
        })
    }

    /// These sentences as one quotation. One that ends in a colon comes with the paragraph or code that it announces.
    pub fn passage(&self, sentences: Range<usize>) -> Excerpt {
        let (start, end) = (self.sentences[sentences.start].range.start, self.sentences[sentences.end - 1].range.end);
        let (text, rest) = (self.text(), self.text()[end..].trim_start());
        let length = match rest.strip_prefix("```") {
            Some(code) => code.find("```").map_or(rest.len(), |length| length + 6),
            None => rest.find("\n\n").unwrap_or(rest.len()),
        };
        let longer = start..text.len() - rest.len() + length;
        let goes_on = text[..end].ends_with(':') && (1..=SEQUEL_BYTES_MAX).contains(&length) && !rest.starts_with('>');
        self.excerpt(if goes_on && self.entry.quote.is_unbroken(&longer) { longer } else { start..end })
    }

    pub fn finding(&self, kind: Kind, sentences: Range<usize>, score: u32) -> Finding {
        let mentions = self.sentences[sentences.clone()].iter().flat_map(|sentence| &sentence.mentions);
        let mut terms: Vec<_> = mentions.map(|mention| mention.key).collect();
        terms.sort_unstable();
        terms.dedup();
        Finding { kind: kind.into(), said: Excerpt { score, ..self.passage(sentences) }, terms, ..Finding::default() }
    }

    /// The passages that name a ticket. A short sentence comes with the one before, which says what it is about.
    pub fn references(&self) -> Vec<Excerpt> {
        let mut found = Vec::<Excerpt>::new();
        for &(at, _) in &self.tickets {
            if found.last().is_some_and(|last| at < last.end as usize) {
                continue;
            }
            found.push(match self.sentences.iter().position(|sentence| sentence.range.contains(&at)) {
                Some(index) if self.sentences[index].tokens.len() > 6 => self.passage(index..index + 1),
                Some(index) if index > 0 && self.runs_on(index - 1) => self.passage(index - 1..index + 1),
                Some(index) => self.passage(index..index + 1 + usize::from(self.runs_on(index))),
                None => {
                    let (before, after) = self.text().split_at(at);
                    self.excerpt(
                        before.rfind('\n').map_or(0, |end| end + 1)..at + after.find('\n').unwrap_or(after.len()),
                    )
                }
            });
        }
        found
    }
}

impl Sentence {
    pub fn content_words(&self) -> usize {
        self.tokens.iter().filter(|token| token.is_content() || token.is_code).count()
    }
}
