//! Where would a production give away what it withholds or masks elsewhere?
//!
//! Longer passages are found as any copy is, by a wary finder. Masked passages and short privileged texts are also
//! looked for letter by letter, and attached mails and files by their ids and bytes.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Message, Reader, Result, Reviewed, StoredVersion, passage::Field};
use annals_proto::{Channel, MessageId, OriginalFormat, Position, Stretch};
use annals_select::Reach;

use super::{
    CHUNK_MESSAGES,
    finder::{Finder, Standing},
    nested::{self, Inner, Walk},
    stretches_of,
    tokens::{Text, Token},
};
use crate::export::whole_attachment;
use crate::plan::Snapshot;
use crate::review::{OpenCopy, Passages, Review};

/// A longer text, or line, is found by its shingles.
const SHORT_WORDS_MAX: usize = 30;
const LINE_WORDS_MAX: usize = 10;
const EXACT_BYTES_MAX: usize = 2000;

struct Withheld<'a> {
    reader: &'a Reader,
    review: &'a Review,
    finder: Finder,
    exact: Passages,
    subjects: Passages,
    /// Of the withheld files. No other is hashed.
    sizes: BTreeSet<u64>,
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
        if self.privileged.is_empty() && self.reviewed.is_empty() {
            return Ok(Vec::new());
        }
        let (reader, members) =
            (snapshot.reader(), snapshot.select(&self.matter.members(), Reach::Ever, &Access::EVERYTHING)?);
        let (withheld, produced) = (Withheld::learn(reader, self)?, BTreeSet::from_iter(produced));
        let all = BTreeSet::from_iter(members.iter().chain(produced.iter().copied()).copied());
        let all = Vec::from_iter(all.into_iter().filter(|&id| !self.is_withheld(id)));
        let mut suspects = reader.map_messages(Some(&all), |it| Ok(withheld.weigh(&it)?.then_some(it.id)))?;
        suspects.retain(|id| produced.contains(id));
        withheld.finder.settle();
        reader.map_messages(Some(&suspects), |message| withheld.search(&message, hidden))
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
            && telling(line) >= 2
            && (lines.len() == 1 || line.iter().any(|word| word.is_prose(text.text)))
    };
    lines.iter().filter(says_something).map(|line| spelling(text, line)).collect()
}

fn telling(words: &[Token]) -> usize {
    words.iter().filter(|word| word.is_telling()).count()
}

fn spelling(text: Text<'_>, words: &[Token]) -> String {
    text.text[words[0].place.start..words[words.len() - 1].place.end].into()
}

fn key_of(inner: Inner<'_>) -> u64 {
    let hash = match inner {
        Inner::Mail(id) => blake3::derive_key("a mail's id", id.as_bytes()),
        Inner::File(bytes) => blake3::hash(bytes).into(),
    };
    hash.first_chunk().copied().map_or(0, u64::from_le_bytes)
}

impl<'a> Withheld<'a> {
    fn learn(reader: &'a Reader, review: &'a Review) -> Result<Self> {
        let (finder, mut exact, mut subjects) = (Finder::wary(), Vec::new(), Vec::new());
        let (passages, sizes, named) = Default::default();
        let mut learned = Self { reader, review, finder, exact: passages, subjects: Passages::default(), sizes, named };
        for ids in Vec::from_iter(review.privileged.keys().copied()).chunks(CHUNK_MESSAGES) {
            for source in reader.messages(ids, &Access::EVERYTHING)? {
                learned.finder.learn(&source);
                for stored in source.standing() {
                    for text in Text::all(&source.row, &stored.version) {
                        match text.field {
                            Field::Text => exact.extend(short_lines(text).into_iter().map(|line| (line, source.id.0))),
                            Field::Subject => subjects.extend(
                                Some(text.tokens())
                                    .filter(|it| telling(it) >= 2)
                                    .map(|it| (spelling(text, &it), source.id.0)),
                            ),
                            _ => {}
                        }
                    }
                    learned.learn_whole(&source, stored)?;
                }
            }
        }
        review.each_chosen(reader, |source, stretches| {
            let passages = stretches.iter().filter_map(|stretch| source.text_at(stretch));
            exact.extend(passages.filter(|text| text.len() <= EXACT_BYTES_MAX).map(|text| (text.into(), source.id.0)));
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
        Ok(Self { exact, subjects: Passages::new(subjects)?, ..learned })
    }

    /// It may be attached to another, or be a file itself.
    fn learn_whole(&mut self, source: &Message, stored: &StoredVersion) -> Result<()> {
        match (source.row.facts().channel(), &stored.version.original) {
            (Channel::Email, _) if !source.origin_id.is_empty() => {
                self.finder.learn_file(source.id, stand_in(source, stored), key_of(Inner::Mail(&source.origin_id)));
            }
            (Channel::Email | Channel::Document, Some(original)) => self.learn_file(source, stored, &original.bytes),
            _ => {}
        }
        (0..stored.version.attachments.len()).try_for_each(|index| self.learn_attachment(source, stored, index))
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
        for index in 0..stored.version.attachments.len() {
            if stretches.iter().any(|it| is_within(it, stored.position, Field::FileBytes(index), &(0..0))) {
                self.learn_attachment(source, stored, index)?;
            }
        }
        Ok(())
    }

    fn learn_attachment(&mut self, source: &Message, stored: &StoredVersion, index: usize) -> Result<()> {
        whole_attachment(self.reader, stored, index).map(|bytes| self.learn_file(source, stored, &bytes))
    }

    fn learn_file(&mut self, source: &Message, stored: &StoredVersion, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.sizes.insert(bytes.len() as u64);
            self.finder.learn_file(source.id, stand_in(source, stored), key_of(Inner::File(bytes)));
        }
    }

    /// The keys of the mails and files in a wording that could be withheld ones, each with the field that has it.
    fn files_in(&self, stored: &StoredVersion) -> Result<Vec<(Field, u64)>> {
        let (mut found, is_wanted) = (Vec::new(), |size| self.sizes.contains(&size));
        let mut walk = |field, through: &dyn Fn(&mut Walk<'_>)| {
            let mut visit = |inner: Inner<'_>| match inner {
                Inner::File(bytes) if !is_wanted(bytes.len() as u64) => {}
                inner => found.push((field, key_of(inner))),
            };
            through(&mut Walk { is_wanted: &is_wanted, visit: &mut visit, inflated: 0 });
        };
        for (index, file) in stored.version.attachments.iter().enumerate() {
            if file.body.is_some() && (is_wanted(file.size) || nested::may_hold_files(&file.name, &file.media_type)) {
                let bytes = whole_attachment(self.reader, stored, index)?;
                walk(Field::FileBytes(index), &|walk| {
                    walk.file(&bytes, nested::is_mail(&file.name, &file.media_type), 0)
                });
            }
        }
        match stored.version.original.as_ref().filter(|_| !self.sizes.is_empty()) {
            Some(mail) if mail.format() == OriginalFormat::Rfc822 => {
                walk(Field::Original, &|walk| walk.embedded_in(&mail.bytes))
            }
            Some(document) => walk(Field::Original, &|walk| walk.file(&document.bytes, false, 0)),
            None => {}
        }
        Ok(found)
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
            for (_, key) in self.files_in(stored)? {
                is_suspect |= self.finder.weigh_file(stand_in(message, stored), key);
            }
            is_suspect = is_suspect || !self.exactly_in(message, stored).is_empty();
        }
        Ok(is_suspect)
    }

    /// What stands in its envelope counts as its original's, since both go when it is masked.
    fn exactly_in(&self, message: &Message, stored: &StoredVersion) -> Vec<Stretch> {
        let (facts, mut found) = (message.row.facts(), Vec::new());
        let people =
            facts.recipients.iter().chain([&facts.author]).chain(message.reactions.iter().map(|it| &it.person));
        let named = people.chain(&facts.conversations).filter_map(|id| self.named.get(id).copied());
        let in_original = stored.version.original.iter().flat_map(|original| self.exact.find_in_original(original));
        found.extend(named.chain(in_original).map(|source| Field::Original.stretch(source, stored.position, 0..0)));
        for (field, text) in Field::all(&stored.version) {
            // An attached mail is named for its subject.
            let subjects = matches!(field, Field::FileName(_)).then(|| self.subjects.find(text));
            let places = self.exact.find(text).into_iter().chain(subjects.into_iter().flatten());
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
        for (field, key) in self.files_in(stored)? {
            let Some(source) = self.finder.source_of_file(key) else { continue };
            found.push(field.stretch(source, event, 0..0));
            if let Field::FileBytes(index) = field {
                found.push(Field::FileText(index).stretch(
                    source,
                    event,
                    0..stored.version.attachments[index].text.len(),
                ));
            }
        }
        // These two are not produced of a masked message.
        let is_left_out = |it: &Stretch| {
            !masks.is_empty() && [Field::Original, Field::OtherText].map(Field::number).contains(&it.field)
        };
        let is_masked = |it: &Stretch| {
            masks.iter().any(|mask| {
                (mask.event, mask.field) == (it.event, it.field) && mask.start <= it.start && it.end <= mask.end
            })
        };
        found.retain(|it| !is_left_out(it) && !is_masked(it));
        // Others may choose the same subject, but beside a mail's words it is that mail's.
        let sources = BTreeSet::from_iter(found.iter().map(|stretch| stretch.source));
        for (field, text) in Field::all(&stored.version).filter(|_| !sources.is_empty()) {
            let subjects = self.subjects.find(text).into_iter().filter(|(_, source)| sources.contains(source));
            found.extend(
                subjects.map(|(range, source)| field.stretch(source, event, range)).filter(|it| !is_masked(it)),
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
