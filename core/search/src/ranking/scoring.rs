//! How do words, context, meaning, author and date come to one score?
//!
//! Scores are never negative, so their bits sort as they do.

use annals_archive::{Message, Result};
use annals_proto::MessageId;
use annals_select::parts::parts_of;
use foldhash::{HashMap, HashSet};

use super::{
    Ranked, best::Best, context, duplicates::Likeness, filter::Filter, lending, matches::Matches, meaning::Nearness,
    rewind, weights,
};
use crate::{FoundBy, Weight, bits::Bits, marks::Marks, sight::Place, terms::Terms};

const SEEDS: usize = 64;
/// So many of the best seeds are opened, to find their threads and to see whether they hold the query word for word.
const SEEDS_OPENED: usize = 24;
/// Each copy of a text may have an answer of its own after it, but one text must not take every seed.
const SEEDS_ALIKE: usize = 4;
const VERBATIM_BYTES_MAX: usize = 8 << 10;

pub(super) struct Scoring<'a> {
    pub filter: &'a Filter<'a>,
    pub weight: Option<&'a Weight>,
    pub matches: Matches,
    /// The best score for words alone.
    pub top: f32,
    /// The greatest share of the query that one message holds.
    pub coverage: f32,
    pub nearness: HashMap<Place, Nearness>,
    /// By segment. Empty unless the query asks when.
    pub with_time_words: Vec<Bits>,
    /// By segment, what is a result for its date alone.
    pub dated: Vec<Bits>,
    /// Those found to quote their own thread.
    pub repeating: HashSet<Place>,
}

impl Scoring<'_> {
    /// The first `limit` results, and how many there are. Context and meaning add to those that are `known`.
    ///
    /// No result's place depends on `limit`: first come the best of the seeds and their neighbours, and then all others.
    pub fn best(mut self, mut known: Vec<Bits>, limit: usize) -> Result<(Vec<Ranked>, u64)> {
        let Filter { sight, reader, access, .. } = *self.filter;
        let seeds = self.seeds()?;
        let ids: Vec<_> = seeds.iter().take(SEEDS_OPENED).map(|place| sight.segments[place.0].id(place.1)).collect();
        let mut opened = reader.messages(&ids, access)?;
        sight.as_of.into_iter().for_each(|time| opened.iter_mut().for_each(|message| rewind(message, time)));
        let threads = context::threads(&opened, sight, reader)?;
        self.repeating = self.matches.discount_repeats(&threads);
        let lines = [context::flows(&seeds, sight, reader)?, threads];
        let mut worth: HashMap<_, _> =
            seeds.iter().map(|&place| (place, lending::alone(&self.matches, place))).collect();
        let seeds: HashSet<_> = seeds.iter().copied().collect();
        let mut stretches = HashMap::<Place, f32>::default();
        for line in lines.iter().flatten() {
            lending::along(
                line,
                &seeds,
                &self.matches,
                |place| self.meaning_of(place),
                sight,
                |place, words, meaning| {
                    for (best, in_line) in
                        [(worth.entry(place).or_default(), words), (stretches.entry(place).or_default(), meaning)]
                    {
                        *best = best.max(in_line);
                    }
                },
            );
        }
        let verbatim = self.verbatim(&opened);
        let offer = |best: &mut Best<'_, u32>, place: Place, worth: f32| {
            let is_verbatim = verbatim.contains(&sight.segments[place.0].id(place.1));
            let score = self.score(place, worth, stretches.get(&place).copied());
            self.offer(best, score * if is_verbatim { weights::VERBATIM } else { 1.0 }, place)
        };
        let likeness = self.likeness();
        let key = |place| likeness.key(place);
        let mut first = Best::new(limit.min(SEEDS), self.filter).of_each(1, &key);
        for (&place, &worth) in &worth {
            if self.found_by(place, worth).is_some() && self.filter.admits(place)? {
                known[place.0].insert(place.1);
                offer(&mut first, place, worth)?;
            }
        }
        for (&(number, document), _) in self.nearness.iter().filter(|(_, near)| near.suffices) {
            known[number].insert(document);
        }
        let total = known.iter().map(Bits::len).sum();

        let worth_of = |place| worth.get(&place).copied().unwrap_or_else(|| lending::alone(&self.matches, place));
        let with_duplicates = |best: Best<'_, u32>, known: &[Bits]| {
            let (scores, places): (Vec<_>, Vec<_>) = best.into_ranked().map(|(score, _, place)| (score, place)).unzip();
            let duplicates = likeness.duplicates(&places, known);
            Vec::from_iter(scores.into_iter().zip(places).zip(duplicates))
        };
        let mut best = with_duplicates(first, &known);
        if best.len() < limit {
            for ((_, place), duplicates) in &best {
                duplicates.iter().chain([place]).for_each(|&(number, document)| known[number].remove(document));
            }
            let mut others = Best::new(limit - best.len(), self.filter).of_each(1, &key);
            for (number, documents) in known.iter().enumerate().rev() {
                documents
                    .iter()
                    .try_for_each(|document| offer(&mut others, (number, document), worth_of((number, document))))?;
            }
            // So that scores never rise down the list.
            let ceiling = best.last().map_or(u32::MAX, |&((score, _), _)| score);
            let others = with_duplicates(others, &known).into_iter();
            best.extend(others.map(|((score, place), duplicates)| ((score.min(ceiling), place), duplicates)));
        }
        let id_of = |(number, document): Place| sight.segments[number].id(document);
        let ranked = best.into_iter().map(|((score, place), duplicates)| Ranked {
            id: id_of(place),
            score: f32::from_bits(score),
            found_by: self.found_by(place, worth_of(place)).unwrap_or(FoundBy::Filters),
            duplicates: duplicates.into_iter().map(id_of).collect(),
        });
        Ok((ranked.collect(), total))
    }

    /// The best by what they hold themselves.
    fn seeds(&self) -> Result<Vec<Place>> {
        let query = self.filter.query;
        let factor = |is_unused: bool, factor: f32| if is_unused { 1.0 } else { factor };
        let factor_max = factor(query.authors.is_empty(), weights::AUTHOR)
            * factor(query.periods.is_empty(), weights::DATE)
            * factor(query.time_words.is_empty(), weights::TIME_WORD)
            // For rounding.
            * 1.001;
        let floor_max = if query.periods.is_empty() { 0.0 } else { weights::DATE_FLOOR };
        let key = |place| self.likeness().rough_key(place);
        let mut best = Best::new(SEEDS, self.filter).of_each(SEEDS_ALIKE, &key);
        for &place in self.nearness.keys() {
            let own =
                self.matches.worth.iter().zip(self.matches.strengths(place)).map(|(worth, strength)| worth * strength);
            self.offer(&mut best, self.score(place, own.sum(), None), place)?;
        }
        let offer = |best: &mut Best<'_, u32>, place: Place, own: f32| {
            if best.may_take(((own / self.top + floor_max) * factor_max).to_bits())
                && !self.nearness.contains_key(&place)
            {
                self.offer(best, self.score(place, own, None), place)?;
            }
            Result::Ok(())
        };
        // The later documents first, since they win ties.
        for (number, scored) in self.matches.scored.iter().enumerate().rev() {
            scored.iter().rev().try_for_each(|&(document, own)| offer(&mut best, (number, document), own))?;
        }
        for (number, dated) in self.dated.iter().enumerate() {
            if best.may_take((floor_max * factor_max).to_bits()) {
                let mut only_dated = dated.iter().filter(|&document| !self.matches.holds_any((number, document)));
                only_dated.try_for_each(|document| offer(&mut best, (number, document), 0.0))?;
            }
        }
        Ok(best.into_ranked().map(|(.., place)| place).collect())
    }

    fn offer(&self, best: &mut Best<'_, u32>, mut score: f32, place: Place) -> Result<()> {
        if let Some(weight) = self.weight.filter(|_| best.may_take(score.to_bits())) {
            let id = self.filter.sight.segments[place.0].id(place.1);
            score *= self.filter.reader.row(id)?.map_or(1.0, |row| weight(id, &row));
        }
        best.offer(score.to_bits(), place)
    }

    fn likeness(&self) -> Likeness<'_> {
        Likeness { filter: self.filter, matches: &self.matches }
    }

    fn meaning_of(&self, place: Place) -> f32 {
        self.nearness.get(&place).map_or(0.0, |near| near.share)
    }

    /// `stretch` is the meaning in it and the messages around it, if those are known.
    fn score(&self, place @ (number, document): Place, worth: f32, stretch: Option<f32>) -> f32 {
        let (segment, query) = (&self.filter.sight.segments[number], self.filter.query);
        let meaning = if !self.nearness.is_empty() && segment.marks(document).is_written() {
            weights::MEANING_IN_WRITING + (1.0 - self.coverage).powi(2)
        } else if query.is_prose {
            weights::MEANING_IN_PROSE
        } else {
            weights::MEANING_IN_KEYWORDS
        };
        let own = self.meaning_of(place);
        let stretch = stretch.unwrap_or(own);
        let mut score = worth / self.top + meaning * (own + weights::STRETCH * stretch / (stretch + 1.0));
        if self.is_at_date(place) {
            score = (score + weights::DATE_FLOOR) * weights::DATE;
        }
        if query.authors.contains(&segment.author(document)) {
            score *= weights::AUTHOR;
        }
        if self.with_time_words.get(number).is_some_and(|set| set.contains(document)) {
            score *= weights::TIME_WORD;
        }
        if query.is_prose {
            let relays = segment.marks(document).has(Marks::QUOTES) && !self.repeating.contains(&place);
            score *= weights::substance(if relays { segment.whole_length(document) } else { segment.length(document) });
        }
        score
    }

    fn is_at_date(&self, (number, document): Place) -> bool {
        self.filter.query.is_at_date(&self.filter.sight.segments[number], document)
    }

    /// `None` if nothing makes it a result.
    fn found_by(&self, place: Place, worth: f32) -> Option<FoundBy> {
        if self.matches.holds_any(place) {
            Some(FoundBy::Words)
        } else if self.nearness.get(&place).is_some_and(|near| near.suffices) {
            Some(FoundBy::Meaning)
        } else {
            (self.filter.query.is_prose && (worth > 0.0 || self.is_at_date(place))).then_some(FoundBy::Context)
        }
    }

    fn verbatim(&self, opened: &[Message]) -> Vec<MessageId> {
        let (form, mut terms) = (&self.filter.query.verbatim, Terms::default());
        let mut holds = |text: &str| {
            form.len() > 1
                && terms.read(&text[..text.floor_char_boundary(VERBATIM_BYTES_MAX)]).places_of(form).next().is_some()
        };
        let mut says = |message: &Message| {
            let parts = message.current().into_iter().flat_map(parts_of);
            parts.filter(|part| part.is_own).any(|part| holds(part.text))
        };
        opened.iter().filter(|message| says(message)).map(|message| message.id).collect()
    }
}
