//! Listing, reading and searching the pages of wikis.

use annals_compiler::{
    reading::{self, PageHit, PageName, Shelf, WikiSummary},
    schema::MAIN,
};
use annals_proto::MessageId;
use serde::{Deserialize, Serialize};

use super::wikis::no_such_wiki;
use crate::{Code, Context, Failure, Operation, Result, Right};

pub const LISTED_PAGES_MAX: usize = 1000;
const FOUND_PAGES_MAX: usize = 100;

/// Runs `work` on every wiki that the actor may read.
pub(super) fn on_all<T>(context: &Context<'_>, work: impl FnOnce(&Shelf) -> annals_archive::Result<T>) -> Result<T> {
    Ok(reading::with_shelf(context.archive(), &context.actor.access(), None, work)?)
}

/// For an operation that reads one wiki, or all, by other means.
pub fn note_read(context: &Context<'_>, wiki: Option<&str>) -> Result<()> {
    on_all(context, |shelf| {
        context.consulted(shelf, wiki.as_ref().map(std::slice::from_ref));
        Ok(())
    })
}

pub(super) fn citing(context: &Context<'_>, id: MessageId) -> Result<Vec<PageName>> {
    on_all(context, |shelf| {
        let pages = shelf.citing(id)?;
        context.consulted(shelf, Some(&Vec::from_iter(pages.iter().map(|page| page.wiki.as_str()))));
        Ok(pages)
    })
}

/// Runs `work` on one wiki, which must have been compiled.
pub(super) fn on_one<T>(
    context: &Context<'_>,
    wiki: Option<&str>,
    work: impl FnOnce(&Shelf) -> annals_archive::Result<T>,
) -> Result<T> {
    let uncompiled =
        || Failure::new(Code::NotFound, "that wiki has not been compiled", "`annals compile` makes its pages");
    reading::with_shelf(context.archive(), &context.actor.access(), Some(wiki.unwrap_or(MAIN)), |shelf| {
        match shelf.wikis().pop() {
            None => Ok(Err(no_such_wiki())),
            Some(wiki) if !wiki.compiled => Ok(Err(uncompiled())),
            Some(_) => {
                context.consulted(shelf, None);
                work(shelf).map(Ok)
            }
        }
    })?
}

/// Those that the actor may read.
#[derive(Serialize, Deserialize)]
pub struct ListWikis {}

impl Operation for ListWikis {
    const NAME: &'static str = "list_wikis";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<WikiSummary>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.showed_nothing();
        on_all(context, |shelf| Ok(shelf.wikis()))
    }
}

/// Up to 1,000, in the order of their paths.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListPages {
    /// The main wiki if absent.
    pub wiki: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub tag: Option<String>,
    /// The last path of the answer before.
    pub after: String,
}

impl Operation for ListPages {
    const NAME: &'static str = "list_pages";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<PageName>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let Self { wiki, kind, tag, after } = self;
        on_one(context, wiki.as_deref(), |shelf| shelf.pages(kind.as_deref(), tag.as_deref(), &after, LISTED_PAGES_MAX))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadPage {
    /// The main wiki if absent.
    pub wiki: Option<String>,
    /// Its path, id, title or alias.
    pub page: String,
}

impl Operation for ReadPage {
    const NAME: &'static str = "read_page";
    const RIGHT: Right = Right::Consult;
    type Output = reading::ReadPage;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.asked(&self.page);
        let page = on_one(context, self.wiki.as_deref(), |shelf| shelf.page(&self.page))?.ok_or_else(|| {
            Failure::new(
                Code::NotFound,
                "that wiki has no such page",
                "`annals wiki search WORDS` and `annals wiki pages` show paths",
            )
        })?;
        context.showed(&context.archive().reader()?, page.citations.iter().copied())?;
        Ok(page)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SearchPages {
    pub query: String,
    /// Every wiki that the actor may read, if absent.
    pub wiki: Option<String>,
    pub limit: usize,
}

impl Operation for SearchPages {
    const NAME: &'static str = "search_pages";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<PageHit>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        if self.limit > FOUND_PAGES_MAX {
            return Err(Failure::usage("a search gives at most 100 pages", "`annals wiki pages` lists them all"));
        }
        context.asked(&self.query);
        let search = |shelf: &Shelf| {
            context.consulted(shelf, None);
            shelf.search(&self.query, self.limit)
        };
        let hits =
            if self.wiki.is_some() { on_one(context, self.wiki.as_deref(), search) } else { on_all(context, search) }?;
        context.showed(&context.archive().reader()?, hits.iter().flat_map(|hit| &hit.citations).copied())?;
        Ok(hits)
    }
}

/// The files that were edited by hand, and that the next compile replaces.
#[derive(Serialize, Deserialize)]
pub struct ListEditedPages {}

impl Operation for ListEditedPages {
    const NAME: &'static str = "list_edited_pages";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<String>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        on_all(context, Shelf::edited)
    }
}
