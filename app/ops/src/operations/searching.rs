//! Finding messages, best first.

use annals_search::{Page, TextSearch};
use annals_select::Predicate;
use serde::{Deserialize, Serialize};

use super::reading::{access, reach_of, show};
use crate::{
    Context, Failure, Operation, Purpose, Result, Right, Selection, ShownMessage,
    selection::{knowledge_of, period},
    timestamp,
};

const SEARCH_RESULTS_MAX: usize = 10_000;

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: String,
    #[serde(default)]
    pub selection: Selection,
    pub limit: usize,
    /// How many results to skip.
    #[serde(default)]
    pub offset: usize,
    pub hidden_reason: Option<String>,
    /// A time, or a day in UTC, which means its end. Only what had been sent by then is searched.
    pub as_of: Option<String>,
    /// Leaves the embedding model out.
    #[serde(default)]
    pub words_only: bool,
    /// Never runs the query exactly.
    #[serde(default)]
    pub as_text: bool,
}

impl Operation for Search {
    const NAME: &'static str = "search";
    const RIGHT: Right = Right::Read;
    type Output = Vec<ShownMessage>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        Ok(self.find(context)?.results)
    }
}

/// The same search, with what there is to say of it.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct SearchWithTotal(pub Search);

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub results: Vec<ShownMessage>,
    /// On all pages, with their duplicates.
    pub total: u64,
    /// Where the next page begins, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_offset: Option<usize>,
    /// As in a count.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hidden: Option<u64>,
    /// If the query was run exactly, with ids for its names.
    pub read_as: Option<String>,
    /// Why it was not, if it seems meant to be.
    pub notice: Option<String>,
}

impl Operation for SearchWithTotal {
    const NAME: &'static str = "search_with_total";
    const RIGHT: Right = Right::Read;
    type Output = Found;

    fn run(self, context: &Context<'_>) -> Result<Found> {
        self.0.find(context)
    }
}

impl Search {
    fn find(self, context: &Context<'_>) -> Result<Found> {
        if self.limit > SEARCH_RESULTS_MAX {
            return Err(Failure::usage(
                "a search gives at most 10,000 results at once",
                "ask for the rest with an offset",
            ));
        }
        let reason = self.hidden_reason.as_deref();
        let access = access(context, reason)?;
        let as_of = self.as_of.as_deref().map(period).transpose()?.map(|(_, end)| end - 1);
        let mut search = if self.words_only { TextSearch::of(context.archive())? } else { context.engine.search()? };
        if let Some(rules) = context.engine.fading(&search.reader)? {
            let now = as_of.unwrap_or(context.archive().now());
            search = search.weighted(Box::new(move |id, row| rules.fade(id, row, "", &[], now) as f32));
        }
        if let Some(time) = as_of {
            search = search.as_of(time, context.actor.may(Right::Govern));
        }
        if self.as_text {
            search = search.text_only();
        }
        let search = search.knowing(knowledge_of(context.actor)).within(self.selection.matter.clone());
        let predicate = self.selection.resolve(&search.reader, context.actor, Purpose::Read)?;
        let filter = search.reader.matcher_for(&predicate, reach_of(&access), &access)?;
        let ranks = self.offset..self.offset.saturating_add(self.limit);
        let Page { hits, total, has_more, predicate: asked, is_exact, objection } =
            search.page(&self.query, &filter, &access, ranks)?;
        let read_as = is_exact.then(|| asked.to_string());
        context.asked(&self.query);
        let selected = Predicate::all([predicate.clone(), asked]);
        context.selected(&search.reader, &self.selection, &selected)?;

        if let Some(time) = as_of.and_then(timestamp).filter(|_| hits.iter().any(|hit| hit.is_superseded)) {
            context.read_hidden(&format!("earlier wordings, in a search as of {time}"));
        }
        // To name a duplicate is to show what it says.
        let duplicates = hits.iter().flat_map(|hit| &hit.duplicates).flat_map(|duplicates| &duplicates.ids);
        context.showed(&search.reader, duplicates.copied())?;
        let (messages, found): (Vec<_>, Vec<_>) = hits
            .into_iter()
            .map(|hit| (hit.message, (Some(hit.score), Some(hit.found_by), hit.snippet, hit.duplicates)))
            .unzip();
        let shown = show(context, &search.reader, &messages, reason)?.into_iter().zip(found);
        let results = shown.map(|(message, (score, found_by, snippet, duplicates))| ShownMessage {
            score,
            found_by,
            snippet,
            duplicates,
            ..message
        });
        Ok(Found {
            results: results.collect(),
            hidden: super::counting::kept_out(context, search, &access, &selected, |search, access| {
                let filter = search.reader.matcher_for(&predicate, reach_of(access), access)?;
                Ok(search.page(&self.query, &filter, access, 0..0)?.total)
            })?,
            total,
            next_offset: has_more.then_some(self.offset.saturating_add(self.limit)),
            read_as,
            notice: objection.map(|why| format!("searched as text, and not exactly: {why}")),
        })
    }
}
