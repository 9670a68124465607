//! Can these pages be trusted, and what would make them better?
//!
//! Lint reads the stored pages and changes none. It notes those of which it has nothing to say, and passes them over
//! until they or their messages change. A finding names a place, and quotes no message.

mod checks;
mod citations;
mod form;
mod links;
mod rebuild;

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Archive, Reader, Result, Standing, parallel};
use annals_proto::{DAY, DerivedKind, Micros};
pub use checks::{Check, Severity};
use serde::{Deserialize, Serialize};

use crate::{
    VIEW_NAME,
    catalogue::Card,
    claims,
    edition::PageRecord,
    library::Library,
    reading::{Published, Saved, Shelf},
    tables::{Editor, Table, damaged},
};

/// Of one check. The rest are only counted.
const FINDINGS_MAX: u64 = 100;
const REVIEW_PATIENCE: Micros = 14 * DAY;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub check: Check,
    pub severity: Severity,
    /// Empty if it is about no one wiki.
    pub wiki: String,
    /// From the wiki's folder. Absent if it is about the whole wiki.
    pub page: Option<String>,
    pub line: Option<usize>,
    pub problem: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Total {
    pub check: Check,
    pub severity: Severity,
    pub count: u64,
    pub help: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linted {
    /// There is no fault. There may be advice.
    pub ok: bool,
    pub faults: u64,
    pub advice: u64,
    pub wikis: Vec<String>,
    pub pages: u64,
    /// How many of them were read. The rest have not changed since lint last found nothing to say of them.
    pub checked: u64,
    /// On those.
    pub citations: u64,
    /// One for each check that found anything, the faults first.
    pub totals: Vec<Total>,
    /// The first 100 of each check.
    pub findings: Vec<Finding>,
}

impl Linted {
    /// Adds advice that is about no one wiki.
    pub fn advise(&mut self, check: Check, problems: impl Iterator<Item = String>) {
        let (severity, problems) = (check.severity(), Vec::from_iter(problems));
        let count = problems.len() as u64;
        self.advice += count;
        self.totals.extend((count > 0).then(|| Total { check, severity, count, help: check.help().into() }));
        let finding = |problem| Finding { check, severity, wiki: String::new(), page: None, line: None, problem };
        self.findings.extend(problems.into_iter().take(FINDINGS_MAX as usize).map(finding));
    }
}

/// The findings about one page, or about a wiki as a whole.
struct Notes<'a> {
    wiki: &'a str,
    page: Option<&'a str>,
    found: Vec<Finding>,
}

impl<'a> Notes<'a> {
    fn on(wiki: &'a Published, page: Option<&'a str>) -> Self {
        Self { wiki: &wiki.schema.name, page, found: Vec::new() }
    }

    fn add(&mut self, check: Check, line: Option<usize>, problem: impl Into<String>) {
        let (wiki, page) = (self.wiki.into(), self.page.map(Into::into));
        self.found.push(Finding { check, severity: check.severity(), wiki, page, line, problem: problem.into() });
    }

    fn add_about(&mut self, page: &str, check: Check, line: Option<usize>, problem: impl Into<String>) {
        self.add(check, line, problem);
        self.found.last_mut().expect("it was just added").page = Some(page.into());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Changed,
    All,
    /// Each wiki is also built again, and compared.
    Rebuilt,
}

/// Checks every wiki that `access` may read, or `only` one.
pub fn lint(archive: &Archive, access: &Access, only: Option<&str>, depth: Depth) -> Result<Linted> {
    let (mut linted, mut findings) = (Linted::default(), Vec::new());
    // Or a message could go between being found and being opened, and count as a fault.
    archive.without_purges(|| {
        let Shelf { wikis, reader } = Shelf::of(archive, access, only)?;
        for wiki in &wikis {
            let mut notes = Notes::on(wiki, None);
            check_reviews(&mut notes, &reader, archive.now())?;
            match &wiki.saved {
                None => notes.add(Check::NotCompiled, None, "it has no pages yet"),
                Some(saved) => {
                    let verdicts = examine(&mut notes, (wiki, saved), &reader, depth, &mut linted)?;
                    // Without the note, they are only read again.
                    let _ = note_verdicts(archive, &wiki.schema.name, &verdicts);
                    rebuild::check(&mut notes, (wiki, saved), (depth == Depth::Rebuilt).then_some(archive), &reader)?;
                }
            }
            findings.extend(notes.found);
            linted.wikis.push(wiki.schema.name.clone());
        }
        Result::Ok(())
    })?;
    findings.sort_by_key(|finding| finding.check);
    // A dispute shows on every page that quotes it.
    let mut disputes = BTreeSet::new();
    findings.retain(|it| it.check != Check::Contradiction || disputes.insert((it.wiki.clone(), it.problem.clone())));
    let mut counts = BTreeMap::<Check, u64>::new();
    for finding in findings {
        let count = counts.entry(finding.check).or_default();
        *count += 1;
        *(if finding.severity == Severity::Fault { &mut linted.faults } else { &mut linted.advice }) += 1;
        linted.findings.extend((*count <= FINDINGS_MAX).then_some(finding));
    }
    let total =
        |(check, count): (Check, u64)| Total { check, severity: check.severity(), count, help: check.help().into() };
    Ok(Linted { ok: linted.faults == 0, totals: counts.into_iter().map(total).collect(), ..linted })
}

/// Gives the pages that have turned out clean, or no longer so.
fn examine(
    notes: &mut Notes,
    (wiki, saved): (&Published, &Saved),
    reader: &Reader,
    depth: Depth,
    linted: &mut Linted,
) -> Result<Vec<(String, PageRecord)>> {
    for (path, is_there) in wiki.spoilt_copies()? {
        match is_there {
            true => notes.add_about(&path, Check::EditedByHand, None, "its file was edited after the last compile"),
            false => notes.add_about(&path, Check::MissingPage, None, "its file was deleted after the last compile"),
        }
    }
    let (cards, changed) = (saved.cards()?, reader.touched_since(saved.bookmark.position)?.messages);
    let (graph, mut pages) = (links::Graph::of(cards), saved.tables.by_path::<PageRecord>(Table::Pages)?);
    graph.check_reach(notes);
    linted.pages += pages.len() as u64;
    let is_doubtful = |card: &Card| {
        graph.has_broken_link(card) || (!changed.is_empty() && card.marked().any(|id| changed.contains(&id)))
    };
    pages.retain(|(path, record)| {
        depth != Depth::Changed || !record.is_linted || cards.get(path).is_none_or(is_doubtful)
    });
    let sources = citations::Sources::new(wiki, saved, reader)?;
    let examined = parallel::map(&pages, |(path, _)| {
        let (page, mut notes) = (saved.read(path)?.ok_or_else(damaged)?, Notes::on(wiki, Some(path)));
        let claims = claims::claims(&page.text);
        form::check(&mut notes, wiki, &page, &claims);
        sources.check(&mut notes, &page, &claims)?;
        graph.check_links(&mut notes, &page);
        Ok((notes.found, claims.len() as u64))
    })?;
    let mut turned = Vec::new();
    for ((path, record), (found, citations)) in pages.iter().zip(examined) {
        (linted.checked, linted.citations) = (linted.checked + 1, linted.citations + citations);
        turned.extend(
            (found.is_empty() != record.is_linted)
                .then(|| (path.clone(), PageRecord { is_linted: found.is_empty(), ..record.clone() })),
        );
        notes.found.extend(found);
    }
    Ok(turned)
}

/// Of those that still have the text that was read.
fn note_verdicts(archive: &Archive, wiki: &str, verdicts: &[(String, PageRecord)]) -> Result<()> {
    let note = |editor: &Editor, (path, read): &(String, PageRecord)| match editor
        .flushed
        .get::<PageRecord>(Table::Pages, path)?
    {
        Some(record) if record.content == read.content => {
            editor.put(Table::Pages, path, &PageRecord { is_linted: read.is_linted, ..record })
        }
        _ => Ok(()),
    };
    if verdicts.is_empty() {
        return Ok(());
    }
    archive.view_as_saved(VIEW_NAME, |library: &mut Library, _| {
        library.edit(wiki, |editor| verdicts.iter().try_for_each(|it| note(editor, it)))
    })
}

fn check_reviews(notes: &mut Notes, reader: &Reader, now: Micros) -> Result<()> {
    let mut waiting = reader.derived_after(None, Some(Standing::Pending), &Access::LIVE, usize::MAX)?;
    waiting.retain(|item| {
        matches!(item.kind, DerivedKind::Prose | DerivedKind::Answer | DerivedKind::Reading)
            && now - item.recorded_at > REVIEW_PATIENCE
            && item.subject.split_once('/').is_some_and(|(wiki, _)| wiki == notes.wiki)
    });
    for item in waiting {
        notes.add(
            Check::Unreviewed,
            None,
            format!("{}, which a model wrote, has waited over 14 days for review", item.id),
        );
    }
    Ok(())
}
