//! Can these pages be trusted, and what would make them better?
//!
//! Lint reads the files as they are on the disk and changes none. A finding names a place, and quotes no message.

mod checks;
mod citations;
mod form;
mod links;
mod rebuild;

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, Archive, Reader, Result, Standing};
use annals_proto::{DerivedKind, Micros};
pub use checks::{Check, Severity};
use serde::{Deserialize, Serialize};

use crate::{VIEW_NAME, claims, library::Library, markdown::count, parallel, period::DAY, reading::Published};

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

/// Checks every wiki that `access` may read, or `only` one. With `rebuild`, each is also built again and compared.
pub fn lint(archive: &Archive, access: &Access, only: Option<&str>, rebuild: bool) -> Result<Linted> {
    let (mut linted, mut findings) = (Linted::default(), Vec::new());
    archive.without_purges(|| {
        // Examining takes long, so it does not hold the view. A wiki that is saved meanwhile is examined again, holding it.
        let (wikis, reader) = archive.view_as_saved(VIEW_NAME, |library: &Library, reader| {
            Ok((Published::all(library, &reader, access, only)?, reader))
        })?;
        let mut early = Vec::from_iter(wikis.into_iter().map(|wiki| (examine(&wiki, &reader), wiki)));
        archive.view_as_saved(VIEW_NAME, |library: &Library, reader| {
            for wiki in Published::all(library, &reader, access, only)? {
                let examined = match early.iter().position(|(_, before)| before.is_same_as(&wiki)) {
                    Some(at) => early.swap_remove(at).0,
                    None => examine(&wiki, &reader),
                }?;
                findings.extend(examined.findings);
                linted.pages += wiki.files.len() as u64;
                linted.citations += examined.citations;
                let mut notes = Notes::on(&wiki, None);
                check_reviews(&mut notes, &reader, archive.now())?;
                if let Some(manifest) = wiki.manifest.as_ref() {
                    rebuild::check(&mut notes, &wiki, manifest, rebuild.then_some(library), &reader)?;
                }
                findings.extend(notes.found);
                linted.wikis.push(wiki.schema.name);
            }
            Ok(())
        })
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

struct Examined {
    findings: Vec<Finding>,
    citations: u64,
}

/// Everything that the files themselves show.
fn examine(wiki: &Published, reader: &Reader) -> Result<Examined> {
    let mut notes = Notes::on(wiki, None);
    match &wiki.manifest {
        None if wiki.files.is_empty() => notes.add(Check::NotCompiled, None, "it has no pages yet"),
        None => notes.add(Check::LedgerLost, None, "its pages have no ledger of this version, so edits cannot be told"),
        Some(manifest) if manifest.pages.len() > wiki.paths().count() => {
            let missing = count((manifest.pages.len() - wiki.paths().count()) as u64, "page");
            notes.add(Check::MissingPage, None, format!("it lacks {missing} that the last compile wrote"));
        }
        Some(_) => {}
    }
    let sources = citations::Sources::new(wiki, reader)?;
    let examined = parallel::map(&Vec::from_iter(wiki.files.keys()), |path| {
        let (page, mut notes) = (wiki.read(path)?, Notes::on(wiki, Some(path)));
        let claims = claims::claims(&page.text);
        form::check(&mut notes, wiki, &page, &claims);
        sources.check(&mut notes, &page, &claims)?;
        Ok((notes.found, claims.len() as u64, links::Node::of(&page)))
    })?;
    let (mut nodes, mut citations) = (BTreeMap::new(), 0);
    for (path, (found, cited, node)) in wiki.files.keys().zip(examined) {
        notes.found.extend(found);
        citations += cited;
        nodes.insert(&path[..], node);
    }
    links::check(&mut notes, &nodes);
    Ok(Examined { findings: notes.found, citations })
}

fn check_reviews(notes: &mut Notes, reader: &Reader, now: Micros) -> Result<()> {
    let mut waiting = reader.derived_in_any_standing(DerivedKind::Prose, &Access::LIVE)?;
    waiting.extend(reader.derived_in_any_standing(DerivedKind::Answer, &Access::LIVE)?);
    waiting.retain(|item| {
        item.standing == Standing::Pending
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
