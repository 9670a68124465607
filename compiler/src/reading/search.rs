//! Which pages are most about these words?
//!
//! BM25 over English stems, from the pages' cards. Transcripts are left to the search of messages.

use annals_archive::Result;
use annals_proto::MessageId;
use annals_select::words::Words;
use serde::{Deserialize, Serialize};

use super::{PageName, PageText, Shelf, is_article};
use crate::{
    catalogue::{StemKey, each_word, stem},
    claims,
    markdown::one_line,
};

const TERMS_MAX: usize = 32;
const SATURATION: f32 = 1.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// What a title that is nothing but the word adds, against at most 2.2 for the text.
const TITLE_WEIGHT: f32 = 4.0;
const PASSAGES_MAX: usize = 3;
const PASSAGE_CHARS_MAX: usize = 400;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PageHit {
    pub page: PageName,
    pub score: f32,
    /// The lines that match best, as plain text.
    pub passages: Vec<String>,
    /// What those lines cite.
    pub citations: Vec<MessageId>,
}

struct Query {
    stems: Vec<String>,
}

/// How often each of the query's stems occurs, among how many words.
struct Counts {
    of: Vec<u32>,
    words: u32,
}

impl Query {
    fn new(text: &str) -> Self {
        let mut stems = Vec::new();
        for stem in Words::of(text).map(|word| stem(&word)) {
            if stems.len() < TERMS_MAX && !stems.contains(&stem) {
                stems.push(stem);
            }
        }
        Self { stems }
    }

    fn count(&self, markdown: &str) -> Counts {
        let mut counts = Counts { of: vec![0; self.stems.len()], words: 0 };
        each_word(markdown, |word| {
            counts.words += 1;
            // Stemming is slow, and changes at most the last letter of what it leaves.
            let may_be = |stem: &String| word.as_bytes().starts_with(&stem.as_bytes()[..(stem.len() - 1).max(1)]);
            if self.stems.iter().any(may_be) {
                let found = stem(word);
                self.stems.iter().zip(&mut counts.of).for_each(|(stem, count)| *count += u32::from(*stem == found));
            }
        });
        counts
    }

    fn hit(&self, page: &PageText, name: PageName, score: f32, rarity: &[f32]) -> PageHit {
        let weight = |line: &str| {
            self.count(line).of.iter().zip(rarity).filter(|(count, _)| **count > 0).map(|(_, rarity)| rarity).sum()
        };
        let lines = page
            .body()
            .lines()
            .filter(|line| !line.starts_with('#'))
            .map(|line| (weight(line), claims::cited(line), line));
        let mut lines: Vec<(f32, _, _)> =
            lines.filter(|(weight, cited, _)| *weight > 0.0 || !cited.is_empty()).collect();
        lines.sort_by(|one, other| one.1.is_empty().cmp(&other.1.is_empty()).then(other.0.total_cmp(&one.0)));
        let mut hit = PageHit { page: name, score, passages: Vec::new(), citations: Vec::new() };
        for (_, cited, line) in lines {
            if hit.passages.len() < PASSAGES_MAX && !cited.iter().any(|id| hit.citations.contains(id)) {
                hit.passages.push(one_line(&claims::rendered(line.trim_start()), PASSAGE_CHARS_MAX));
                hit.citations.extend(cited);
            }
        }
        hit
    }
}

impl Shelf {
    /// Best first. Any text is a query, and not every word need match.
    pub fn search(&self, text: &str, limit: usize) -> Result<Vec<PageHit>> {
        let (query, mut pages) = (Query::new(text), Vec::new());
        let keys = Vec::from_iter(query.stems.iter().map(|stem| StemKey::of(stem)));
        for wiki in self.wikis.iter().filter(|_| !keys.is_empty()) {
            for (path, card) in wiki.cards(is_article)? {
                let body =
                    Counts { of: keys.iter().map(|&key| card.stems.count(key)).collect(), words: card.stems.words };
                let titles = [&card.title].into_iter().chain(&card.aliases).map(|title| query.count(title));
                pages.push((wiki, body, Vec::from_iter(titles), path));
            }
        }
        let rarity = Vec::from_iter((0..query.stems.len()).map(|term| {
            let having = pages.iter().filter(|(_, body, ..)| body.of[term] > 0).count() as f32;
            (1.0 + (pages.len() as f32 - having + 0.5) / (having + 0.5)).ln()
        }));
        let mean_words =
            pages.iter().map(|(_, body, ..)| body.words as f32).sum::<f32>().max(1.0) / pages.len().max(1) as f32;
        let score = |body: &Counts, titles: &[Counts]| {
            let norm = SATURATION * (1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * body.words as f32 / mean_words);
            let in_text = body
                .of
                .iter()
                .zip(&rarity)
                .map(|(&count, rarity)| rarity * count as f32 * (SATURATION + 1.0) / (count as f32 + norm));
            let in_title = |title: &Counts| {
                let matched: f32 =
                    title.of.iter().zip(&rarity).filter(|(count, _)| **count > 0).map(|(_, rarity)| rarity).sum();
                TITLE_WEIGHT * matched * (title.of.iter().sum::<u32>() as f32 / title.words.max(1) as f32).sqrt()
            };
            in_text.sum::<f32>() + titles.iter().map(in_title).fold(0.0, f32::max)
        };
        let mut scored =
            Vec::from_iter(pages.iter().map(|(wiki, body, titles, path)| (score(body, titles), wiki, path)));
        scored.retain(|(score, ..)| *score > 0.0);
        scored.sort_by(|one, other| other.0.total_cmp(&one.0));
        let hits = scored.into_iter().take(limit).map(|(score, wiki, path)| {
            Ok(wiki.read(path)?.map(|page| query.hit(&page, wiki.name_of(&page), score, &rarity)))
        });
        hits.filter_map(Result::transpose).collect()
    }
}
