//! What does a page rest on? Answers, prose and evaluation start from its claims, and never from a model's summary.

use annals_archive::Result;
use annals_proto::MessageId;

use super::{PageName, PageText, Published, Shelf, is_article};
use crate::claims::{self, Claim};

pub(crate) struct Article {
    pub name: PageName,
    /// By which additions name the page.
    pub id: String,
    pub aliases: Vec<String>,
    /// In the order of the page.
    pub claims: Vec<Claim>,
}

impl Article {
    fn of(wiki: &Published, page: &PageText) -> Self {
        let is_summary = |section: &&str| page.field("author_kind") == "model" && section.starts_with("Summary\n");

        let is_added = ["answer", "comparison"].contains(&&page.field("type")[..]);
        let sections = page.body().split("\n## ").filter(|section| is_added || !is_summary(section));
        let claims = sections.flat_map(claims::claims).collect();
        Self { name: wiki.name_of(page), id: page.field("id"), aliases: page.list("aliases"), claims }
    }

    /// Each message that the page shows as superseded, and the one that replaces it.
    pub fn replacements(&self) -> impl Iterator<Item = (MessageId, MessageId)> {
        let pairs =
            self.claims.windows(2).filter(|pair| pair[0].label == "Superseded" && pair[1].label == "Replaced by");
        pairs.filter_map(|pair| pair[0].id.zip(pair[1].id))
    }
}

impl Shelf {
    /// Of every wiki, those whose wiki and path are wanted.
    pub(crate) fn articles(&self, wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<Article>> {
        let mut articles = Vec::new();
        for wiki in &self.wikis {
            let paths = wiki
                .cards(|path| is_article(path) && wanted(&wiki.schema.name, path))?
                .into_iter()
                .map(|(path, _)| path);
            articles.extend(wiki.scan(paths, |page| Some(Article::of(wiki, &page)))?);
        }
        Ok(articles)
    }

    /// Of the first wiki: by path, id, title or alias.
    pub(crate) fn article(&self, wanted: &str) -> Result<Option<Article>> {
        let Some(wiki) = self.wikis.first() else { return Ok(None) };
        Ok(wiki.find(wanted.trim())?.map(|page| Article::of(wiki, &page)))
    }
}
