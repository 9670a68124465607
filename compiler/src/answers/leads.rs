//! Where do a search and the wiki say to look?

use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::{Access, Archive, Result};
use annals_proto::MessageId;
use jiff::Timestamp;

use crate::{
    claims::{claims, marked},
    paths::QUESTIONS,
    reading::{PageHit, PageText, Shelf, is_article, with_shelf},
};

pub const PAGES_SEARCHED: usize = 5;
const HITS_FOLLOWED: usize = 20;
/// For a question about how things stand now, so many more hits are looked through for the newest good ones.
pub(super) const HITS_FOR_NEWEST: usize = 200;
const NEWEST_FOLLOWED: usize = 10;
const NEWEST_RELEVANCE_MIN: f32 = 0.4;
/// Of the pages that cite a hit, so many are read for its answer.
const CITING_PAGES_MAX: usize = 30;

/// A message that a search found.
pub struct Hit {
    pub id: MessageId,
    pub score: f32,
    pub sent_at: Option<Timestamp>,
}

pub(super) struct Listed {
    /// As the page quotes it.
    pub question: String,
    pub answer: MessageId,
}

pub(super) struct Leads {
    /// Best first, as are the pages.
    hits: Vec<Hit>,
    pub pages: Vec<PageHit>,
    /// What the wiki shows as superseded, and by what.
    pub replaced: BTreeMap<MessageId, MessageId>,
    /// The hits that the wiki lists as answered questions.
    pub answered: BTreeMap<MessageId, Listed>,
}

impl Leads {
    pub fn hits_wanted(wants_newest: bool) -> usize {
        if wants_newest { HITS_FOR_NEWEST } else { HITS_FOLLOWED }
    }

    /// Adds what the wikis that `access` may read have, as they were last compiled.
    pub fn of(archive: &Archive, access: &Access, query: &str, hits: Vec<Hit>) -> Result<Self> {
        with_shelf(archive, access, None, |shelf| {
            let pages = shelf.search(query, PAGES_SEARCHED)?;
            let is_found =
                |wiki: &str, path: &str| pages.iter().any(|hit| hit.page.wiki == wiki && hit.page.path == path);
            let articles = shelf.articles(|wiki, path| path.starts_with("decisions/") || is_found(wiki, path))?;
            let replaced = articles.iter().flat_map(|article| article.replacements()).collect();
            let mut leads = Self { hits, pages, replaced, answered: BTreeMap::new() };
            leads.answered = answered(shelf, &leads.ids(false))?;
            Ok(leads)
        })
    }

    /// Each message to look at, once.
    pub fn ids(&self, wants_newest: bool) -> Vec<MessageId> {
        let is_good = |hit: &&Hit| wants_newest && self.relevance(hit.id) >= NEWEST_RELEVANCE_MIN;
        let mut newest = Vec::from_iter(self.hits.iter().filter(is_good));
        newest.sort_by_key(|hit| Reverse(hit.sent_at));
        let hits = self.hits.iter().take(HITS_FOLLOWED).chain(newest.into_iter().take(NEWEST_FOLLOWED));
        let cited = self.pages.iter().flat_map(|page| page.citations.iter().copied());
        let mut seen = foldhash::HashSet::default();
        hits.map(|hit| hit.id).chain(cited).filter(|&id| seen.insert(id)).collect()
    }

    /// As a share of the best hit's. What only a page led to is taken to be as good as the last hit.
    pub fn relevance(&self, id: MessageId) -> f32 {
        let hit = self.hits.iter().find(|hit| hit.id == id).or(self.hits.last());
        hit.map_or(0.0, |hit| hit.score / self.hits[0].score.max(f32::MIN_POSITIVE))
    }
}

fn answered(shelf: &Shelf, ids: &[MessageId]) -> Result<BTreeMap<MessageId, Listed>> {
    let pairs_on = |page: PageText| {
        let lines = Vec::from_iter(page.body().lines());
        let citing = lines.windows(2).filter(|pair| marked(pair[0]).any(|id| ids.contains(&id)));
        let pairs = citing.filter_map(|pair| match &claims(&pair.join("\n"))[..] {
            [asked, reply] if reply.label == "Answer" => {
                Some((asked.id?, Listed { question: asked.quotation.join(" "), answer: reply.id? }))
            }
            _ => None,
        });
        Some(Vec::from_iter(pairs))
    };
    let mut answered = BTreeMap::new();
    for wiki in &shelf.wikis {
        let mut cards = wiki.cards(is_article)?;
        cards.retain(|(_, card)| card.sources().any(|id| ids.contains(&id)));
        cards.sort_by_key(|(path, _)| !path.starts_with(QUESTIONS));
        let paths = cards.into_iter().take(CITING_PAGES_MAX).map(|(path, _)| path);
        answered.extend(wiki.scan(paths, pairs_on)?.into_iter().flatten());
    }
    Ok(answered)
}
