//! A matter's saved searches, and how many of its messages each term hits, by custodian.

use annals_archive::Access;
use annals_proto::Action;
use annals_search::TextSearch;
use annals_select::{Condition, Predicate, names::fold};
use serde::{Deserialize, Serialize};

use super::{
    audit::Logged,
    check_name,
    counting::{CountedTerm, read_terms},
    matters,
    reading::reach_of,
    tags,
};
use crate::selection::knowledge_of;
use crate::{Code, Context, Failure, Operation, Result, Right};

const TERMS_BYTES_MAX: usize = 1 << 20;

fn no_such_search(name: &str) -> Failure {
    Failure::new(Code::NotFound, format!("the matter has no search named {name}"), "`annals matter report` shows them")
}

/// In place of any under the same name.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SaveSearch {
    pub matter: Option<String>,
    pub name: String,
    /// The lines of a list, with a query on each that is not blank.
    pub terms: Vec<String>,
}

impl Operation for SaveSearch {
    const NAME: &'static str = "save_search";
    const RIGHT: Right = Right::Review;
    type Output = SearchReport;

    fn run(self, context: &Context<'_>) -> Result<SearchReport> {
        let (reader, name) = (context.archive().reader()?, self.name.trim());
        check_name("search", name)?;
        if self.terms.iter().map(String::len).sum::<usize>() > TERMS_BYTES_MAX {
            return Err(Failure::usage("the list passes the limit of 1 MiB", "split it into several"));
        }
        let (matter, names) = (matters::known(context, &reader, self.matter.as_deref())?, knowledge_of(context.actor));
        let terms = read_terms(&self.terms, Some(&matter.hold.name), &reader, &names, context.archive().now())?;
        let terms = terms.into_iter().map(|(line, _)| line.into()).collect();
        let act = context.actor.plain_act();
        context.once(Action::SearchSave, || {
            Ok(context.archive().write(|writer| writer.save_search(&act, &matter, name, terms))?)
        })?;
        let report = context.perform(ReportHits { matter: self.matter, search: Some(name.into()) })?.pop();
        report.ok_or_else(|| no_such_search(name))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveSearch {
    pub matter: Option<String>,
    pub name: String,
}

impl Operation for RemoveSearch {
    const NAME: &'static str = "remove_search";
    const RIGHT: Right = Right::Review;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let matter = matters::known(context, &context.archive().reader()?, self.matter.as_deref())?;
        let (act, name) = (context.actor.plain_act(), self.name.trim());
        let remove = || {
            context
                .archive()
                .write(|writer| writer.remove_search(&act, &matter, name))?
                .ok_or_else(|| no_such_search(name))
        };
        Ok(Logged { position: context.once(Action::SearchRemove, remove)? })
    }
}

/// Of one saved search or of all, as the matter is now.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReportHits {
    pub matter: Option<String>,
    pub search: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SearchReport {
    pub search: String,
    /// A query for what any of its terms hits.
    #[serde(rename = "where")]
    pub query: String,
    #[serde(flatten)]
    pub all: Hits,
    /// A message that is several custodians' counts for each.
    pub custodians: Vec<CustodianHits>,
}

#[derive(Serialize, Deserialize)]
pub struct CustodianHits {
    pub custodian: String,
    #[serde(flatten)]
    pub hits: Hits,
}

#[derive(Serialize, Deserialize)]
pub struct Hits {
    pub messages: u64,
    /// Those with a part that could not be read, in which a term may stand unseen.
    pub unsearchable: u64,
    pub any_term: u64,
    pub terms: Vec<CountedTerm>,
}

impl Operation for ReportHits {
    const NAME: &'static str = "report_hits";
    const RIGHT: Right = Right::Review;
    type Output = Vec<SearchReport>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let index = TextSearch::of(context.archive())?;
        // Whoever saved a term could name those in it. A reviewer may not know of them, and is told only the hits.
        let (reader, names) = (&index.reader, Access::EVERYTHING);
        let matter = matters::known(context, reader, self.matter.as_deref())?;
        let mut searches = reader.saved_searches(&matter)?;
        if let Some(name) = &self.search {
            searches.retain(|search| fold(&search.name) == fold(name));
            searches.first().ok_or_else(|| no_such_search(name))?;
        }
        let (access, members) =
            (tags::access(context, &matter), Predicate::from(Condition::Matter(matter.hold.name.clone())));
        let matcher = |predicate: &Predicate| reader.matcher_for(predicate, reach_of(&access), &access);
        context.searched(reader, &members)?;
        let mut reports = Vec::new();
        for search in searches {
            let terms = read_terms(&search.terms, Some(&matter.hold.name), reader, &names, context.archive().now())?;
            let matchers = terms.iter().map(|(_, term)| matcher(term)).collect::<annals_archive::Result<Vec<_>>>()?;
            let hits = |among: Predicate| {
                let among = Predicate::all([members.clone(), among]);
                let report = index.hit_report(&matcher(&among)?, &matchers, &access)?;
                let unsearchable = index.hit_report(&matcher(&among.unsearchable_within())?, &[], &access)?.messages;
                let terms = CountedTerm::list(&terms, report.terms);
                Result::Ok(Hits { messages: report.messages, unsearchable, any_term: report.any_term, terms })
            };
            let each = |(name, theirs): (&str, _)| Ok(CustodianHits { custodian: name.into(), hits: hits(theirs)? });
            reports.push(SearchReport {
                query: Predicate::any(terms.iter().map(|(_, term)| term.clone())).to_string(),
                all: hits(Predicate::EVERYTHING)?,
                custodians: matter.custodians()?.into_iter().map(each).collect::<Result<_>>()?,
                search: search.name.clone(),
            });
        }
        Ok(reports)
    }
}
