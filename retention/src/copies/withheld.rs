//! Where would a production give away what it withholds or masks elsewhere?
//!
//! Longer passages are found as any copy is, by a wary finder. Masked passages and short privileged texts are also
//! looked for letter by letter, and attached mails and files by their ids and bytes. A file of the matter that cannot
//! be opened could hold any of them, so it counts as a copy whose source is its own message.

use annals_extract::inventory::{file_key, mail_key};
use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Message, Reader, Result, Reviewed, StoredVersion, passage::Field};
use annals_proto::{Channel, MessageId, Position, Stretch};
use annals_select::Reach;

use super::{
    CHUNK_MESSAGES,
    carried::carried_by,
    finder::{Finder, Standing},
    stretches_of,
    tokens::{Text, Token},
};

use crate::plan::Snapshot;
use crate::review::{OpenCopy, Passages, Review, is_hidden_by};

/// A longer text, or line, is found by its shingles.
const SHORT_WORDS_MAX: usize = 30;
const LINE_WORDS_MAX: usize = 10;
const TELLING_WORDS_MIN: usize = 2;
const EXACT_BYTES_MAX: usize = 2000;

struct Withheld<'a> {
    reader: &'a Reader,
    review: &'a Review,
    finder: Finder,
    exact: Passages,
    /// Those of `exact` that say enough to be the same secret outside the matter, as "40" does not.
    telling: Passages,
    subjects: Passages,
    /// In the order of ids.
    members: Vec<MessageId>,
    /// The people and conversations whose names hold one of `exact`, each with its source.
    named: BTreeMap<u64, u64>,
}

impl Review {
    /// Those of `produced` that are open, in the order of ids. All of the matter shows what is boilerplate. With
    /// `hidden`, earlier versions are produced too.
    pub(crate) fn open_copies(
        &self,
        snapshot: &Snapshot<'_>,
        produced: &[MessageId],
        hidden: bool,
    ) -> Result<Vec<OpenCopy>> {
        if self.logged().next().is_none() || produced.is_empty() {
            return Ok(Vec::new());
        }
        let (withheld, produced) = (Withheld::learn(snapshot, self)?, BTreeSet::from_iter(produced.iter().copied()));
        let suspects = withheld.weigh_all(produced.iter().copied().filter(|&id| !self.is_withheld(id)))?;
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        withheld.weigh_all(
            withheld.members.iter().copied().filter(|&id| !produced.contains(&id) && !self.is_withheld(id)),
        )?;
        withheld.finder.settle();
        snapshot.reader().map_messages(Some(&suspects), |message| withheld.search(&message, hidden))
    }

    /// Those of `among`, which are in the order of ids, that may hold a copy.
    pub(crate) fn suspects(&self, snapshot: &Snapshot<'_>, among: &[MessageId]) -> Result<Vec<MessageId>> {
        Withheld::learn(snapshot, self)?.weigh_all(among.iter().copied())
    }

    /// The entry that last made anything of this message secret.
    fn last_word_on(&self, id: MessageId) -> Position {
        let masks = self.reviewed.get(&id).into_iter().flat_map(|it| &it.masks);
        let chosen = masks.filter(|mask| mask.stretches.iter().any(|stretch| stretch.source == 0));
        chosen.map(|mask| mask.entry).chain(self.privileged.get(&id).copied()).max().unwrap_or(0)
    }
}

fn stand_in<'a>(message: &'a Message, stored: &'a StoredVersion) -> Text<'a> {
    Text { row: &message.row, version: &stored.version, field: Field::Text, text: "", is_borrowed: false }
}

fn is_within(stretch: &Stretch, event: Position, field: Field, range: &std::ops::Range<usize>) -> bool {
    (stretch.event, stretch.field) == (event, field.number())
        && stretch.start as usize <= range.start
        && range.end <= stretch.end as usize
}

/// The lines of its author's own words that say something, if there are too few of those for a run.
fn short_lines(text: Text<'_>) -> Vec<String> {
    let mut own = text.tokens();
    own.retain(|word| !word.is_marked && !word.is_in_signature);
    let lines = Vec::from_iter(own.chunk_by(|_, next| !next.begins_line).filter(|_| own.len() <= SHORT_WORDS_MAX));
    // Beside others, a line of names alone is a greeting or a signature.
    let says_something = |line: &&&[Token]| {
        line.len() <= LINE_WORDS_MAX
            && count_telling(line) >= TELLING_WORDS_MIN
            && (lines.len() == 1 || line.iter().any(|word| word.is_prose(text.text)))
    };
    lines.iter().filter(says_something).map(|line| spelling(text, line)).collect()
}

fn count_telling(words: &[Token]) -> usize {
    words.iter().filter(|word| word.is_telling()).count()
}

fn is_telling(source: &Message, passage: &str) -> bool {
    let words = |stored| Text { field: Field::OtherText, text: passage, ..stand_in(source, stored) }.tokens();
    source.standing().next().is_some_and(|stored| count_telling(&words(stored)) >= TELLING_WORDS_MIN)
}

fn spelling(text: Text<'_>, words: &[Token]) -> String {
    text.text[words[0].place.start..words[words.len() - 1].place.end].into()
}

impl<'a> Withheld<'a> {
    fn learn(snapshot: &'a Snapshot<'_>, review: &'a Review) -> Result<Self> {
        let (reader, mut members) =
            (snapshot.reader(), snapshot.select(&review.members, Reach::Ever, &Access::EVERYTHING)?);
        members.sort_unstable();
        let (finder, mut exact, mut subjects) = (Finder::wary(), Vec::new(), Vec::new());
        let (no_exact, no_telling, no_subjects, named) = Default::default();
        let mut learned = Self {
            reader,
            review,
            finder,
            exact: no_exact,
            telling: no_telling,
            subjects: no_subjects,
            members,
            named,
        };
        for ids in Vec::from_iter(review.privileged.keys().copied()).chunks(CHUNK_MESSAGES) {
            for source in reader.messages(ids, &Access::EVERYTHING)? {
                learned.finder.learn(&source);
                for stored in source.standing() {
                    for text in Text::all(&source.row, &stored.version) {
                        match text.field {
                            Field::Text => exact.extend(short_lines(text).into_iter().map(|line| (line, source.id.0))),
                            Field::Subject => subjects.extend(
                                Some(text.tokens())
                                    .filter(|it| count_telling(it) >= TELLING_WORDS_MIN)
                                    .map(|it| (spelling(text, &it), source.id.0)),
                            ),
                            _ => {}
                        }
                    }
                    learned.learn_whole(&source, stored)?;
                }
            }
        }
        let mut telling = exact.clone();
        review.each_chosen(reader, |source, stretches| {
            let passages = stretches.iter().filter_map(|stretch| source.text_at(stretch));
            for passage in passages.filter(|text| text.len() <= EXACT_BYTES_MAX) {
                exact.push((passage.into(), source.id.0));
                telling.extend(is_telling(source, passage).then(|| (passage.into(), source.id.0)));
            }
            source.standing().try_for_each(|stored| learned.learn_masked(source, stored, stretches))
        })?;
        let exact = Passages::new(exact)?;
        if !exact.is_empty() {
            let directory = reader.directory();
            let people = directory
                .people()?
                .all
                .values()
                .flat_map(|it| it.names.iter().chain(&it.addresses).map(|name| (it.id.0, name)));
            for (id, name) in people.chain(directory.conversations()?.all.values().map(|it| (it.id.0, &it.name))) {
                learned.named.extend(exact.find(name).first().map(|(_, source)| (id, *source)));
            }
        }
        Ok(Self { exact, telling: Passages::new(telling)?, subjects: Passages::new(subjects)?, ..learned })
    }

    /// It may be attached to another, or be a file itself.
    fn learn_whole(&mut self, source: &Message, stored: &StoredVersion) -> Result<()> {
        let as_mail = match (source.row.facts().channel(), &stored.version.original) {
            (Channel::Email, _) if !source.origin_id.is_empty() => Some(mail_key(&source.origin_id)),
            (Channel::Email, Some(original)) => Some(file_key(&original.bytes)),
            _ => None,
        };
        as_mail.into_iter().for_each(|key| self.finder.learn_file(source.id, stand_in(source, stored), key));
        self.learn_files(source, stored, |_| true)
    }

    fn learn_masked(&mut self, source: &Message, stored: &StoredVersion, stretches: &[Stretch]) -> Result<()> {
        for text in Text::all(&source.row, &stored.version) {
            // A reviewer chose them, so they are secret whoever wrote them.
            let tokens = Vec::from_iter(text.tokens().into_iter().map(|it| Token {
                is_marked: false,
                is_in_signature: false,
                ..it
            }));
            let is_masked =
                |word: &Token| stretches.iter().any(|it| is_within(it, stored.position, text.field, &word.place));
            for words in
                tokens.chunk_by(|one, next| is_masked(one) == is_masked(next)).filter(|words| is_masked(&words[0]))
            {
                self.finder.learn_words(source.id, text, words);
            }
        }
        self.learn_files(source, stored, |field| {
            field != Field::Original && stretches.iter().any(|it| is_within(it, stored.position, field, &(0..0)))
        })
    }

    fn learn_files(
        &mut self,
        source: &Message,
        stored: &StoredVersion,
        is_secret: impl Fn(Field) -> bool,
    ) -> Result<()> {
        for carried in carried_by(self.reader, source, stored)?.iter().filter(|it| is_secret(it.field)) {
            carried.own_keys().for_each(|key| self.finder.learn_file(source.id, stand_in(source, stored), key));
        }
        Ok(())
    }

    fn is_member(&self, id: MessageId) -> bool {
        self.members.binary_search(&id).is_ok()
    }

    /// Gives those that must be searched.
    fn weigh_all(&self, ids: impl Iterator<Item = MessageId>) -> Result<Vec<MessageId>> {
        self.reader.map_messages(Some(&Vec::from_iter(ids)), |it| Ok(self.weigh(&it)?.then_some(it.id)))
    }

    fn standing(&self, message: &Message) -> Result<Standing> {
        let answers = self.reader.identified_by(&message.row.facts().parent)?;
        let answers = answers.filter(|&parent| self.review.last_word_on(parent) != 0);
        Ok(Standing { is_in_thread: false, is_related: true, answers })
    }

    /// Notes what the message shows to be boilerplate, and says whether it must be searched.
    fn weigh(&self, message: &Message) -> Result<bool> {
        let (standing, mut is_suspect) = (self.standing(message)?, self.review.is_masked(message.id));
        for stored in message.whole_versions().iter().chain(&message.set_aside) {
            for text in Text::all(&message.row, &stored.version) {
                is_suspect |= self.finder.weigh(message.id, text, &text.tokens(), standing);
            }
            for carried in carried_by(self.reader, message, stored)? {
                is_suspect |= carried.inventory.is_partial && self.is_member(message.id);
                carried.keys().for_each(|key| is_suspect |= self.finder.weigh_file(stand_in(message, stored), key));
            }
            is_suspect = is_suspect || !self.exactly_in(message, stored).is_empty();
        }
        Ok(is_suspect)
    }

    /// What stands in its envelope counts as its original's, since both go when it is masked.
    fn exactly_in(&self, message: &Message, stored: &StoredVersion) -> Vec<Stretch> {
        let (facts, mut found) = (message.row.facts(), Vec::new());
        let is_member = self.is_member(message.id);
        let exact = if is_member { &self.exact } else { &self.telling };
        let people =
            facts.recipients.iter().chain([&facts.author]).chain(message.reactions.iter().map(|it| &it.person));
        let named =
            people.chain(&facts.conversations).filter_map(|id| self.named.get(id).copied()).filter(|_| is_member);
        let in_original = stored.version.original.iter().flat_map(|original| exact.find_in_original(original));
        found.extend(named.chain(in_original).map(|source| Field::Original.stretch(source, stored.position, 0..0)));
        for (field, text) in Field::all(&stored.version) {
            // An attached mail is named for its subject.
            let subjects = matches!(field, Field::FileName(_)).then(|| self.subjects.find(text));
            let places = exact.find(text).into_iter().chain(subjects.into_iter().flatten());
            found.extend(places.map(|(range, source)| field.stretch(source, stored.position, range)));
        }
        found
    }

    /// What one wording repeats outside `masks`.
    fn repeated_in(&self, message: &Message, stored: &StoredVersion, masks: &[Stretch]) -> Result<Vec<Stretch>> {
        let (standing, event, mut found) = (self.standing(message)?, stored.position, self.exactly_in(message, stored));
        for text in Text::all(&message.row, &stored.version) {
            let mut tokens = text.tokens();
            let masked =
                tokens.iter_mut().filter(|word| masks.iter().any(|it| is_within(it, event, text.field, &word.place)));
            masked.for_each(|word| word.hash = 0);
            found.extend(stretches_of(event, text, &tokens, &self.finder.sources_of(text, &tokens, standing)));
        }
        for carried in carried_by(self.reader, message, stored)? {
            let source = carried.keys().find_map(|key| self.finder.source_of_file(key));
            let is_unopened = carried.inventory.is_partial && self.is_member(message.id);
            found.extend(
                source.or(is_unopened.then_some(message.id.0)).map(|source| carried.field.stretch(source, event, 0..0)),
            );
            // What was read of an unopened file has been compared, and may go as text.
            if let (Some(source), Field::FileBytes(index)) = (source, carried.field) {
                found.push(Field::FileText(index).stretch(
                    source,
                    event,
                    0..stored.version.attachments[index].text.len(),
                ));
            }
        }
        found.retain(|it| !is_hidden_by(masks, it));
        // Others may choose the same subject, but beside a mail's words it is that mail's.
        let sources = BTreeSet::from_iter(found.iter().map(|stretch| stretch.source));
        for (field, text) in Field::all(&stored.version).filter(|_| !sources.is_empty()) {
            let subjects = self.subjects.find(text).into_iter().filter(|(_, source)| sources.contains(source));
            found.extend(
                subjects
                    .map(|(range, source)| field.stretch(source, event, range))
                    .filter(|it| !is_hidden_by(masks, it)),
            );
        }
        found.sort_unstable_by_key(|it| (it.field, it.start, it.end));
        found.dedup();
        Ok(found)
    }

    fn search(&self, message: &Message, hidden: bool) -> Result<Option<OpenCopy>> {
        let (masks, is_masked) = (self.review.stretches(self.reader, message)?, self.review.is_masked(message.id));
        let Some(current) = message.whole_versions().last() else { return Ok(None) };
        let mut stretches = Vec::new();
        for stored in message.whole_versions().iter().chain(&message.set_aside) {
            if !message.is_replaced(stored) && (hidden || stored.position == current.position) {
                stretches.extend(self.repeated_in(message, stored, &masks)?);
            } else if hidden && !is_masked {
                // No mask can be placed on what a redaction replaced, and any mask keeps that out.
                let found = self.repeated_in(message, stored, &[])?;
                stretches.extend(found.first().map(|it| Field::Original.stretch(it.source, current.position, 0..0)));
            }
        }
        let Reviewed { masks, clearances } = self.review.reviewed.get(&message.id).cloned().unwrap_or_default();
        let reread = message.row.events.iter().filter(|event| event.reread_event != 0).map(|event| event.position);
        let changed = message.standing().map(|stored| stored.position).chain(reread).max().unwrap_or(0);
        // A clearance is of the parts that were found then, in the wordings that its giver could read.
        stretches.retain(|it| {
            let mut since = clearances
                .iter()
                .filter(|cleared| cleared.entry > changed.max(self.review.last_word_on(MessageId(it.source))));
            !since.any(|cleared| cleared.stretches.iter().any(|seen| (seen.event, seen.field) == (it.event, it.field)))
        });
        let is_changed = !masks.is_empty() && masks.iter().chain(&clearances).all(|decided| decided.entry < changed);
        Ok((is_changed || !stretches.is_empty()).then_some(OpenCopy { message: message.id, stretches, is_changed }))
    }
}
