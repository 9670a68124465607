//! Which pages are there, what does one say, and which of them cite a message?
//!
//! Pages are read as the last compile left them, once forgetting has reached them. They come from the view, and never
//! from the Markdown folder.
//! A wiki does not exist for a reader who may not read all that it is made from.

mod articles;
mod page;
mod published;
mod search;

use std::cmp::Reverse;

use annals_archive::{Access, Archive, Reader, Result};
use annals_proto::MessageId;
pub(crate) use articles::Article;
use foldhash::HashSet;
pub(crate) use page::{Outline, PageText};
pub(crate) use published::{Published, Saved};
pub use search::PageHit;
use serde::{Deserialize, Serialize};

use crate::{VIEW_NAME, catalogue::Card, claims, library::Library, paths::TRANSCRIPTS, schema::plain, short_hash};

const BACKLINKS_MAX: usize = 200;
const RELATED_MAX: usize = 10;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WikiSummary {
    pub name: String,
    pub title: String,
    pub description: String,
    pub compiled: bool,
    pub pages: u64,
    /// That it was made from.
    pub conversations: u64,
    /// Its schema lets private or direct conversations in.
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PageName {
    pub wiki: String,
    /// From the wiki's folder, such as `topics/macros.md`.
    pub path: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadPage {
    pub page: PageName,
    /// `extractive`, or `model` if a model wrote any of it.
    pub author_kind: String,
    pub tags: Vec<String>,

    /// Markdown, without the frontmatter.
    pub text: String,
    pub citations: Vec<MessageId>,
    /// The first 200 pages that link here, transcripts aside.
    pub backlinks: Vec<PageName>,
    /// Those that the page itself names, and then those that cite the most of the same messages.
    pub related: Vec<PageName>,
}

/// The wikis that one reader may read.
pub struct Shelf {
    pub(crate) wikis: Vec<Published>,
    pub(crate) reader: Reader,
}

/// With `only`, the shelf has at most the wiki of that name. It stays as it is, whatever is compiled meanwhile.
pub fn with_shelf<T>(
    archive: &Archive,
    access: &Access,
    only: Option<&str>,
    work: impl FnOnce(&Shelf) -> Result<T>,
) -> Result<T> {
    work(&Shelf::of(archive, access, only)?)
}

pub(crate) fn is_transcript(path: &str) -> bool {
    path.split_once('/').is_some_and(|(folder, _)| folder == TRANSCRIPTS)
}

/// Whether it is about a subject, as opposed to listing pages or holding messages in full.
pub(crate) fn is_article(path: &str) -> bool {
    path.contains('/') && !is_transcript(path) && !is_directory(path)
}

/// Whether it lists the pages that the index has no room for.
pub(crate) fn is_directory(path: &str) -> bool {
    let parts = path.split_once('/').and_then(|(_, name)| name.strip_suffix(".md")?.rsplit_once('-'));
    parts.is_some_and(|(stem, part)| (stem == "all" || stem.starts_with("all-")) && part.parse::<u32>().is_ok())
}

impl Published {
    fn name_of(&self, page: &PageText) -> PageName {
        PageName {
            wiki: self.schema.name.clone(),
            path: page.path.clone(),
            kind: page.field("type"),
            title: page.field("title"),
        }
    }

    fn name_on(&self, path: &str, card: &Card) -> PageName {
        PageName {
            wiki: self.schema.name.clone(),
            path: path.into(),
            kind: card.kind.clone(),
            title: card.title.clone(),
        }
    }

    /// By its path, with or without the ending; or else by its id, title or alias.
    fn find(&self, wanted: &str) -> Result<Option<PageText>> {
        let stem = wanted.trim_start_matches("./").trim_end_matches(".md");
        let path = format!("{stem}.md");
        if let Some(page) = self.read(&path)? {
            return Ok(Some(page));
        }
        let words = plain(wanted);
        let is_called = |name: &String| !words.is_empty() && plain(name) == words;
        let fits = self.cards(|path| !is_transcript(path))?.into_iter().filter_map(|(path, card)| {
            let ways = [card.id == wanted, is_called(&card.title), card.aliases.iter().any(is_called)];
            Some((ways.iter().position(|&fits| fits)?, Reverse(card.bytes), path))
        });
        fits.min().map_or(Ok(None), |(.., path)| self.read(path))
    }

    fn open(&self, page: &PageText) -> Result<ReadPage> {
        let citations = claims::cited(&page.text);
        let (sources, named, here) = (HashSet::from_iter(citations.clone()), page.related(), short_hash(&page.path));
        let (mut backlinks, mut others) = (Vec::new(), Vec::new());
        for (path, card) in self.cards(|path| !is_transcript(path) && path != page.path)? {
            if backlinks.len() < BACKLINKS_MAX && card.links_to(here) {
                backlinks.push(self.name_on(path, card));
            }
            let (mut theirs, mut shared) = (0, 0);
            if !sources.is_empty() {
                card.sources()
                    .for_each(|id| (theirs, shared) = (theirs + 1, shared + u64::from(sources.contains(&id))));
            }
            // Squared cosine, so that a page which cites everything is not related to everything.
            let closeness = shared * shared * 1000 / u64::max(theirs, 1);
            let place = named.iter().position(|named| named == path);
            if closeness > 0 || place.is_some() {
                others.push((place.unwrap_or(usize::MAX), Reverse(closeness), self.name_on(path, card)));
            }
        }
        others.sort_by_key(|&(place, closeness, _)| (place, closeness));
        Ok(ReadPage {
            page: self.name_of(page),
            author_kind: page.field("author_kind"),
            tags: page.list("tags"),

            text: page.body().trim_start().into(),
            citations,
            backlinks,
            related: others.into_iter().map(|(.., name)| name).take(RELATED_MAX).collect(),
        })
    }
}

impl Shelf {
    pub(crate) fn of(archive: &Archive, access: &Access, only: Option<&str>) -> Result<Self> {
        let (mut wikis, reader) = archive
            .view_as_saved(VIEW_NAME, |library: &mut Library, reader| Ok((library.published(&reader)?, reader)))?;
        wikis.retain(|wiki| only.is_none_or(|only| only == wiki.schema.name) && wiki.is_for(access));
        Ok(Self { wikis, reader })
    }

    /// By name.
    pub fn wikis(&self) -> Vec<WikiSummary> {
        let summaries = self.wikis.iter().map(|wiki| WikiSummary {
            name: wiki.schema.name.clone(),
            title: wiki.schema.title.clone(),
            description: wiki.schema.description.clone(),
            compiled: wiki.saved.is_some(),
            pages: wiki.saved.as_ref().map_or(0, |saved| saved.manifest.pages()),
            conversations: wiki.audience().count() as u64,
            private: wiki.schema.private || wiki.schema.direct,
        });
        summaries.collect()
    }

    /// The names of those that `access` may not read.
    pub fn beyond(&self, access: &Access) -> Vec<String> {
        self.wikis.iter().filter(|wiki| !wiki.is_for(access)).map(|wiki| wiki.schema.name.clone()).collect()
    }

    /// Up to `limit` of the first wiki's pages whose paths sort after `after`, and that have this type and tag.
    pub fn pages(&self, kind: Option<&str>, tag: Option<&str>, after: &str, limit: usize) -> Result<Vec<PageName>> {
        let Some(wiki) = self.wikis.first() else { return Ok(Vec::new()) };
        let wanted = wiki.cards(|path| path > after)?.into_iter().filter(|(_, card)| {
            kind.is_none_or(|kind| card.kind == kind) && tag.is_none_or(|tag| card.tags.iter().any(|has| has == tag))
        });
        Ok(wanted.take(limit).map(|(path, card)| wiki.name_on(path, card)).collect())
    }

    /// Of the first wiki: by path, id, title or alias.
    pub fn page(&self, wanted: &str) -> Result<Option<ReadPage>> {
        let Some(wiki) = self.wikis.first() else { return Ok(None) };
        wiki.find(wanted.trim())?.map(|page| wiki.open(&page)).transpose()
    }

    /// The pages of every wiki that cite a live message.
    pub fn citing(&self, id: MessageId) -> Result<Vec<PageName>> {
        let Some(row) = self.reader.row(id)?.filter(|row| Access::LIVE.admits(row)) else { return Ok(Vec::new()) };
        let (homes, mut names): (Vec<_>, _) = (row.conversations().map(|id| id.to_string()).collect(), Vec::new());
        let is_in_home = |path: &str| path.split(['/', '-', '.']).any(|part| homes.iter().any(|home| home == part));
        for wiki in &self.wikis {
            if wiki.audience().any(|id| row.conversations().any(|home| home == id)) {
                let cards = wiki.cards(|path| !is_transcript(path) || is_in_home(path))?.into_iter();
                let paths = cards.filter(|(_, card)| card.marked().find(|&marked| marked >= id) == Some(id));
                let paths = paths.map(|(path, _)| path);
                names.extend(wiki.scan(paths, |page| claims::cites(&page.text, id).then(|| wiki.name_of(&page)))?);
            }
        }
        Ok(names)
    }

    /// The files that were edited by hand, and that the next compile would replace, as `wiki/path`.
    pub fn edited(&self) -> Result<Vec<String>> {
        let mut edited = Vec::new();
        for wiki in &self.wikis {
            let spoilt = wiki.spoilt_copies()?.into_iter().filter(|(_, is_there)| *is_there);
            edited.extend(spoilt.map(|(path, _)| format!("{}/{path}", wiki.schema.name)));
        }
        Ok(edited)
    }
}
