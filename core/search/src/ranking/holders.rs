//! Which documents of a segment hold one concept, and how strongly? This is BM25 without the rarity.

use annals_archive::Result;
use annals_select::languages::Language;
use tantivy::{DocId, fieldnorm::FieldNormReader, schema::Field};

use super::weights::{B, K1, LONG_WORDS, QUOTED, REPEATED, USUAL_WORDS_MAX};
use crate::{
    columns::{Segment, Tally},
    failed,
    keys::Wanted,
    marks::Marks,
    postings::{Postings, holding_phrase},
    query::{Concept, Form},
    schema::{BORROWED, HIDDEN, OWN},
    sight::Sight,
};

/// In the order of documents, each with a strength between 0 and 1.
pub(super) type Holders = Vec<(DocId, f32)>;

pub(super) fn position(holders: &Holders, document: DocId) -> Option<usize> {
    holders.binary_search_by_key(&document, |holder| holder.0).ok()
}

pub(super) fn strength(holders: &Holders, document: DocId) -> f32 {
    position(holders, document).map_or(0.0, |at| holders[at].1)
}

/// Turns a count of occurrences into a strength.
pub(super) struct Scale {
    usual_length: f32,
    /// By the index's code for a length.
    dampings: [f32; 256],
}

impl Scale {
    pub fn of(tally: Tally) -> Self {
        let usual_length = (tally.words as f32 / tally.messages.max(1) as f32).clamp(1.0, USUAL_WORDS_MAX);
        let dampings = std::array::from_fn(|id| damping(FieldNormReader::id_to_fieldnorm(id as u8), usual_length));
        Self { usual_length, dampings }
    }

    pub fn own(&self, count: f32, length: u32) -> f32 {
        count / (count + damping(length, self.usual_length))
    }

    pub fn borrowed(&self, count: f32, length: u32, marks: Marks) -> f32 {
        self.own(QUOTED * count, length) * if marks.has(Marks::QUOTES) { 1.0 } else { REPEATED }
    }

    /// Whether it is read by itself. A long turn among short ones is rather judged by the talk around it.
    pub fn stands_alone(&self, marks: Marks) -> bool {
        marks.is_written() || self.usual_length == USUAL_WORDS_MAX
    }

    /// A long text holds a common word by chance, but not a rare one. So weak strengths fall with the logarithm of
    /// their odds over the share of messages that hold the word, as in the log-logistic model of retrieval.
    pub fn raise_mentions(&self, holders: &mut Holders, segment: &Segment, share_holding: f32) {
        let surprise = |strength: f32| (strength / (1.0 - strength) / share_holding).ln_1p();
        let weak = self.own(1.0, LONG_WORDS);
        let factor = weak / surprise(weak);
        for (document, strength) in holders {
            if *strength < weak && self.stands_alone(segment.marks(*document)) {
                *strength = strength.max(factor * surprise(*strength));
            }
        }
    }

    #[inline]
    fn by_code(&self, count: f32, length_code: u8) -> f32 {
        count / (count + self.dampings[usize::from(length_code)])
    }
}

fn damping(length: u32, usual_length: f32) -> f32 {
    K1 * (1.0 - B + B * length as f32 / usual_length)
}

/// Those in sight that hold a concept, by whose words it is in.
#[derive(Default)]
pub(super) struct ByField {
    pub own: Holders,
    pub borrowed: Holders,
}

impl ByField {
    pub fn of(concept: &Concept, segment: &Segment, sight: &Sight<'_>, scale: &Scale) -> Result<Self> {
        // Most chats borrow nothing, and are spared a second look at each length.
        let borrows = has_words(segment, BORROWED)?;
        let mut own = in_field(concept, segment, sight, OWN, |document, count| {
            if borrows {
                scale.own(count, segment.whole_length(document))
            } else {
                scale.by_code(count, segment.lengths.fieldnorm_id(document))
            }
        })?;
        if sight.hidden {
            let lengths = segment.reader.get_fieldnorms_reader(HIDDEN).map_err(failed)?;
            let strength = |document, count| scale.by_code(count, lengths.fieldnorm_id(document));
            own = either(own, in_field(concept, segment, sight, HIDDEN, strength)?);
        }
        let borrowed = in_field(concept, segment, sight, BORROWED, |document, count| {
            scale.borrowed(count, segment.whole_length(document), segment.marks(document))
        })?;
        Ok(Self { own, borrowed })
    }
}

fn in_field(
    concept: &Concept,
    segment: &Segment,
    sight: &Sight<'_>,
    field: Field,
    strength: impl Fn(DocId, f32) -> f32,
) -> Result<Holders> {
    let is_all_seen = !sight.is_narrow() && !segment.reader.has_deletes();
    let seen = sight.of(segment);
    let holders_of = |forms: Vec<&Form>, prefix: Option<&str>| {
        let mut holders = Holders::new();
        let mut add = |document, count: u32| {
            if is_all_seen || seen.sees_if_live(document) {
                holders.push((document, strength(document, count as f32)));
            }
        };
        for form in forms {
            each_holding(segment, field, form, &mut add)?;
        }
        if let Some(prefix) = prefix {
            each_count(segment, field, Wanted::Prefix(prefix), add)?;
        }
        Result::Ok(merged(holders, one_or_other))
    };
    let is_foreign = |form: &&Form| form.first().is_some_and(|term| Language::of_stem(term.as_bytes()).is_some());
    let (foreign, english) = concept.forms.iter().partition(is_foreign);
    // A word has its English stem beside that of its own language, and counts once.
    Ok(joined(holders_of(english, concept.prefix.as_deref())?, holders_of(foreign, None)?, f32::max))
}

/// Deleted documents too. A phrase counts once.
pub(super) fn each_holding(
    segment: &Segment,
    field: Field,
    form: &Form,
    mut visit: impl FnMut(DocId, u32),
) -> Result<()> {
    if !form.iter().all(|stem| segment.may_have(Wanted::Stem(stem))) || !has_words(segment, field)? {
        return Ok(());
    }
    if let [stem] = &form[..] {
        return each_count(segment, field, Wanted::Stem(stem), visit);
    }
    holding_phrase(segment, field, form).map_err(failed)?.into_iter().for_each(|document| visit(document, 1));
    Ok(())
}

fn has_words(segment: &Segment, field: Field) -> Result<bool> {
    Ok(segment.reader.inverted_index(field).map_err(failed)?.total_num_tokens() > 0)
}

fn each_count(segment: &Segment, field: Field, wanted: Wanted<'_>, visit: impl FnMut(DocId, u32)) -> Result<()> {
    Postings::of(segment, field, &[wanted]).map_err(failed)?.each_count(visit).map_err(failed)
}

/// The holders of both. One that is in both is stronger than in either.
pub(super) fn either(one: Holders, other: Holders) -> Holders {
    joined(one, other, one_or_other)
}

fn one_or_other(one: f32, other: f32) -> f32 {
    one + other * (1.0 - one)
}

fn joined(mut one: Holders, other: Holders, join: fn(f32, f32) -> f32) -> Holders {
    if other.is_empty() {
        return one;
    }
    one.extend(other);
    merged(one, join)
}

/// In order, and each document once.
fn merged(mut holders: Holders, join: fn(f32, f32) -> f32) -> Holders {
    if !holders.is_sorted_by(|one, next| one.0 < next.0) {
        holders.sort_by_key(|holder| holder.0);
        holders.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 = join(kept.1, later.1);
            }
            is_same
        });
    }
    holders
}
