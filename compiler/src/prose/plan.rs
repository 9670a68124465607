//! Which pages is a model to write for, and what is it shown for each?

use std::{cmp::Reverse, collections::BTreeSet};

use annals_archive::{Access, Archive, Error, Inputs, Message, Reader, Result};
use annals_inference::LanguageModel;
use annals_proto::{DerivedKind, MessageId, MessageKind, PersonId, Position};
use annals_search::TextSearch;
use annals_select::{Predicate, Reach};

use super::Wanted;
use crate::{
    corrections::Corrections,
    grounding::{Source, Task, terms::terms},
    markdown::one_line,
    reading::{Article, with_shelf},
    schema::{Scope, plain},
    written::{Place, Written},
};

const SOURCES_MAX: usize = 40;
/// By one search.
const FOUND_MAX: usize = 20;
/// Fewer are read as quickly as any summary of them.
const SOURCES_MIN: usize = 3;
const SUBJECT_CHARS_MAX: usize = 80;

pub(super) struct Target {
    /// With no claims yet.
    pub written: Written,
    /// What to write, in words.
    wanted: String,
    /// What its passages should be about.
    words: String,
    /// Best first.
    ids: Vec<MessageId>,
}

/// One call, ready to be made.
pub(super) struct Job {
    pub task: Task,
    pub inputs: Inputs,
    pub read_at: Position,
    pub fingerprint: String,
}

/// Finds messages in a wiki's scope.
struct Finder<'a> {
    search: TextSearch,
    scope: &'a Scope,
    access: Access,
}

impl Finder<'_> {
    /// The best that hold all of these.
    fn holding(&self, words: &[String]) -> Result<Vec<MessageId>> {
        let filter = self.search.reader.matcher(&Predicate::words(&words.join(" ")), Reach::Current)?;
        let hits = self.search.search(&plain(&words.join(" ")), &filter, &self.access, FOUND_MAX)?;
        Ok(hits.into_iter().filter(|hit| self.scope.has(&hit.message)).map(|hit| hit.message.id).collect())
    }

    fn latest_by(&self, person: PersonId) -> Result<Vec<MessageId>> {
        let (reader, mut ids) = (&self.search.reader, Vec::new());
        for (_, id) in reader.by_author(person, None, None)?.into_iter().rev() {
            let row = reader.row(id)?.unwrap_or_default();
            ids.extend((self.access.admits(&row) && self.scope.admits(reader, id, &row)?).then_some(id));
            if ids.len() == FOUND_MAX {
                break;
            }
        }
        Ok(ids)
    }

    /// What the page cites comes first. A page that cites little is topped up.
    fn summary(&self, article: &Article) -> Result<Target> {
        let Article { name, id, aliases, claims } = article;
        let (title, person) = (serde_json::json!(name.title), id.parse::<PersonId>().ok());
        let wanted = match person {
            None => format!("Tell a newcomer about {title}: what it is here, what was decided, and what is open."),
            Some(_) => format!("Tell what {title} works on, has decided and has taken on. Do not judge the person."),
        };
        let mut ids: Vec<_> = claims.iter().filter_map(|claim| claim.id).collect();
        if ids.len() < FOUND_MAX {
            ids.extend(
                person.map_or_else(|| self.holding(std::slice::from_ref(&name.title)), |id| self.latest_by(id))?,
            );
        }
        // The page's own quotations show where in a long message to look.
        let quoted = claims.iter().flat_map(|claim| &claim.quotation).filter(|_| person.is_some());
        let words = Vec::from_iter([&name.title].into_iter().chain(aliases).chain(quoted).cloned()).join(" ");
        Ok(Target { written: Written::new(&name.wiki, Place::Summary(id.clone()), &name.title), wanted, words, ids })
    }

    /// Messages that speak of both come first, and then each subject's in turn. There are none unless both are spoken of.
    fn comparison(&self, subjects: [String; 2], pages: Vec<String>) -> Result<Target> {
        let (both, each) = (self.holding(&subjects)?, [self.holding(&subjects[..1])?, self.holding(&subjects[1..])?]);
        let in_turn = (0..FOUND_MAX).flat_map(|rank| each.iter().filter_map(move |list| list.get(rank)));
        let ids = both.iter().chain(in_turn).copied().filter(|_| each.iter().all(|list| !list.is_empty())).collect();
        let [one, other] = subjects.each_ref().map(|subject| serde_json::json!(subject));
        let wanted =
            format!("Compare {one} with {other}: how they differ, what speaks for each, and which was chosen.");
        let (title, words) = (format!("{} and {} compared", subjects[0], subjects[1]), subjects.join(" "));
        let written = Written::new(&self.scope.schema.name, Place::Comparison { subjects, pages }, &title);
        Ok(Target { written, wanted, words, ids })
    }
}

/// Those that are named; or else every topic, every person and the comparisons that there are. The fullest topics lead.
pub(super) fn targets(archive: &Archive, wanted: &Wanted) -> Result<Vec<Target>> {
    let reader = archive.reader()?;
    let scope = Scope::of(&reader, &wanted.wiki)?;
    let is_everything = wanted.pages.is_empty() && wanted.compare.is_none();
    let mut pairs = Vec::from_iter(wanted.compare.clone().map(|pair| pair.map(|it| one_line(&it, SUBJECT_CHARS_MAX))));
    if pairs.iter().any(|[one, other]| plain(one).is_empty() || plain(other).is_empty() || plain(one) == plain(other)) {
        return Err(Error::invalid("a comparison needs two different subjects", "name each in a word or a few"));
    }
    for written in Written::in_wiki(&reader, &scope)?.into_iter().filter(|_| is_everything) {
        if let Place::Comparison { subjects, .. } = written.place {
            pairs.push(subjects);
        }
    }
    let (all, named, about) = with_shelf(archive, &Access::LIVE, Some(&wanted.wiki), |shelf| {
        let named = wanted.pages.iter().map(|page| shelf.article(page)).collect::<Result<Vec<_>>>()?;
        let pages = |pair: &[String; 2]| pair.iter().filter_map(|it| shelf.article(it).transpose()).collect();
        Ok((shelf.articles(|_, _| true)?, named, pairs.iter().map(pages).collect::<Result<Vec<Vec<Article>>>>()?))
    })?;
    let chosen = all.iter().filter(|_| is_everything).chain(named.iter().flatten());
    let mut chosen: Vec<_> = chosen.filter(|page| ["topic", "person"].contains(&&page.name.kind[..])).collect();
    if chosen.len() < wanted.pages.len() {
        return Err(Error::invalid("a page that was named is no topic or person", "`annals wiki pages` lists them"));
    }
    chosen.sort_by_key(|page| (page.name.kind != "topic", Reverse(page.claims.len())));
    let finder = Finder { search: TextSearch::of(archive)?.text_only(), access: scope.access(&reader)?, scope: &scope };
    let mut targets = chosen.into_iter().map(|page| finder.summary(page)).collect::<Result<Vec<_>>>()?;
    for (subjects, about) in pairs.into_iter().zip(about) {
        targets.push(finder.comparison(subjects, about.into_iter().map(|page| page.id).collect())?);
    }
    let superseded: BTreeSet<_> = all.iter().flat_map(Article::replacements).map(|(old, _)| old).collect();
    targets.iter_mut().for_each(|target| target.ids.retain(|id| !superseded.contains(id)));
    Ok(targets)
}

/// The archive as a run sees it before one call.
pub(super) struct Ground {
    reader: Reader,
    scope: Scope,
    access: Access,
    corrections: Corrections,
}

impl Ground {
    pub fn now(archive: &Archive, wiki: &str) -> Result<Self> {
        let reader = archive.reader()?;
        let scope = Scope::of(&reader, wiki)?;
        Ok(Self { access: scope.access(&reader)?, corrections: Corrections::at(&reader)?, scope, reader })
    }

    /// Of what has been written, whether or not it was approved.
    pub fn fingerprints(&self) -> Result<BTreeSet<(String, String)>> {
        let items = self.reader.derived_in_any_standing(DerivedKind::Prose, &self.access)?.into_iter();
        Ok(items.filter_map(|item| Written::of(&item).map(|written| (item.subject, written.fingerprint))).collect())
    }

    /// `None` if there is too little to write about.
    pub fn job(&self, target: &Target, model: &LanguageModel) -> Result<Option<Job>> {
        let mut seen = BTreeSet::new();
        let ids = target.ids.iter().copied().filter(|&id| seen.insert(id) && self.corrections.of(id).is_none());
        let mut messages = self.reader.messages(&Vec::from_iter(ids.take(SOURCES_MAX)), &self.access)?;
        messages.retain(|it| self.scope.has(it) && it.row.facts().kind() == MessageKind::Message);
        let (words, title) = (terms(&target.words), target.written.title.clone());
        let sources = messages.iter().map(|message| Source::of(&self.reader, &self.access, message, &words));
        let mut sources = sources.collect::<Result<Vec<_>>>()?;
        // A page quotes no attachment.
        sources.retain(|source| !source.text.is_empty() && source.file.is_none());
        let mut task = Task { wanted: target.wanted.clone(), title, may_search: false, sources };
        task.fit(model);
        let is_shown = |message: &&Message| task.sources.iter().any(|source| source.id == message.id);
        let (mut inputs, prompt) = (Inputs::of(messages.iter().filter(is_shown)), task.prompt());
        if let Place::Summary(page) = &target.written.place {
            page.parse().into_iter().for_each(|person| inputs.add_person(person));
        }
        let sent = serde_json::json!([model.name(), prompt.instructions, prompt.material]).to_string();
        let (fingerprint, read_at) = (blake3::hash(sent.as_bytes()).to_string(), self.reader.bookmark().position);
        Ok((task.sources.len() >= SOURCES_MIN).then_some(Job { task, inputs, read_at, fingerprint }))
    }
}
