//! Where would a production give away what it withholds or masks elsewhere?
//!
//! Longer passages are found as any copy is, by a wary finder. Masked passages and short privileged texts are also
//! looked for letter by letter, and attachments by their bytes.

use std::collections::BTreeSet;

use annals_archive::{Access, Message, Reader, Result, StoredVersion, passage::Field};
use annals_proto::{MessageId, Position, Stretch};
use annals_select::Reach;

use super::{
    CHUNK_MESSAGES,
    finder::{Finder, Standing},
    stretches_of,
    tokens::{Text, Token},
};
use crate::export::attachment_bytes;
use crate::plan::Snapshot;
use crate::review::{OpenCopy, Passages, Review};

/// A longer text is found by its shingles.
const SHORT_WORDS_MAX: usize = 10;
const EXACT_BYTES_MAX: usize = 2000;

struct Withheld<'a> {
    reader: &'a Reader,
    review: &'a Review,
    finder: Finder,
    exact: Passages,
    /// Of the withheld attachments. No other file is read.
    sizes: BTreeSet<u64>,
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

/// Its author's own words, if they are few and say something.
fn short_text(text: Text<'_>) -> Option<String> {
    let own = Vec::from_iter(text.tokens().into_iter().take_while(|word| !word.is_marked && !word.is_in_signature));
    let says_something = own.len() <= SHORT_WORDS_MAX && own.iter().filter(|word| word.is_telling()).count() >= 2;
    says_something.then(|| text.text[own[0].place.start..own[own.len() - 1].place.end].into())
}

impl<'a> Withheld<'a> {
    fn learn(reader: &'a Reader, review: &'a Review) -> Result<Self> {
        let (finder, mut exact) = (Finder::wary(), Vec::new());
        let mut learned = Self { reader, review, finder, exact: Passages::default(), sizes: BTreeSet::new() };
        for ids in Vec::from_iter(review.privileged.keys().copied()).chunks(CHUNK_MESSAGES) {
            for source in reader.messages(ids, &Access::EVERYTHING)? {
                learned.finder.learn(&source);
                for stored in source.standing() {
                    let texts = Text::all(&source.row, &stored.version).filter(|text| text.field == Field::Text);
                    exact.extend(texts.filter_map(short_text).map(|text| (text, source.id.0)));
                    (0..stored.version.attachments.len())
                        .try_for_each(|index| learned.learn_file(&source, stored, index))?;
                }
            }
        }
        review.each_chosen(reader, |source, stretches| {
            let passages = stretches.iter().filter_map(|stretch| source.text_at(stretch));
            exact.extend(passages.filter(|text| text.len() <= EXACT_BYTES_MAX).map(|text| (text.into(), source.id.0)));
            source.standing().try_for_each(|stored| learned.learn_masked(source, stored, stretches))
        })?;
        Ok(Self { exact: Passages::new(exact)?, ..learned })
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
                self.learn_file(source, stored, index)?;
            }
        }
        Ok(())
    }

    fn learn_file(&mut self, source: &Message, stored: &StoredVersion, index: usize) -> Result<()> {
        self.sizes.insert(stored.version.attachments[index].size);
        if let Some(hash) = self.hash_of(stored, index)? {
            self.finder.learn_file(source.id, stand_in(source, stored), hash);
        }
        Ok(())
    }

    /// `None` unless it could be one of the withheld attachments.
    fn hash_of(&self, stored: &StoredVersion, index: usize) -> Result<Option<u64>> {
        let file = &stored.version.attachments[index];
        if file.body.is_none() || file.size == 0 || !self.sizes.contains(&file.size) {
            return Ok(None);
        }
        let mut hasher = blake3::Hasher::new();
        let unreadable = |_| {
            annals_archive::Error::invalid(
                format!("an attachment at position {} cannot be read", stored.position),
                "`annals verify` says why",
            )
        };
        hasher.update_reader(attachment_bytes(self.reader, stored, index)?).map_err(unreadable)?;
        Ok(hasher.finalize().as_bytes().first_chunk().copied().map(u64::from_le_bytes))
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
            for index in 0..stored.version.attachments.len() {
                if let Some(hash) = self.hash_of(stored, index)? {
                    self.finder.weigh_file(stand_in(message, stored), hash);
                    is_suspect = true;
                }
            }
            is_suspect = is_suspect || !self.exactly_in(stored).is_empty();
        }
        Ok(is_suspect)
    }

    fn exactly_in(&self, stored: &StoredVersion) -> Vec<Stretch> {
        let mut found = Vec::new();
        for (field, text) in Field::all(&stored.version).filter(|_| !self.exact.is_empty()) {
            let places = match (field, &stored.version.original) {
                (Field::Original, Some(original)) => {
                    self.exact.find_in_original(original).into_iter().map(|source| (0..0, source)).collect()
                }
                _ => self.exact.find(text),
            };
            found.extend(places.into_iter().map(|(range, source)| field.stretch(source, stored.position, range)));
        }
        found
    }

    /// What one wording repeats outside `masks`.
    fn repeated_in(&self, message: &Message, stored: &StoredVersion, masks: &[Stretch]) -> Result<Vec<Stretch>> {
        let (standing, event, mut found) = (self.standing(message)?, stored.position, self.exactly_in(stored));
        for text in Text::all(&message.row, &stored.version) {
            let mut tokens = text.tokens();
            let masked =
                tokens.iter_mut().filter(|word| masks.iter().any(|it| is_within(it, event, text.field, &word.place)));
            masked.for_each(|word| word.hash = 0);
            found.extend(stretches_of(event, text, &tokens, &self.finder.sources_of(text, &tokens, standing)));
        }
        for index in 0..stored.version.attachments.len() {
            if let Some(source) = self.hash_of(stored, index)?.and_then(|hash| self.finder.source_of_file(hash)) {
                let text =
                    Field::FileText(index).stretch(source, event, 0..stored.version.attachments[index].text.len());
                found.extend([Field::FileBytes(index).stretch(source, event, 0..0), text]);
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
        let reviewed = self.review.reviewed.get(&message.id).cloned().unwrap_or_default();
        let reread = message.row.events.iter().filter(|event| event.reread_event != 0).map(|event| event.position);
        let changed = message.standing().map(|stored| stored.position).chain(reread).max().unwrap_or(0);
        stretches.retain(|it| reviewed.cleared < changed.max(self.review.last_word_on(MessageId(it.source))));
        let is_changed = reviewed.masks.last().is_some_and(|mask| mask.entry.max(reviewed.cleared) < changed);
        Ok((is_changed || !stretches.is_empty()).then_some(OpenCopy { message: message.id, stretches, is_changed }))
    }
}
