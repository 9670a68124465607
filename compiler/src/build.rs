//! Which pages must be written again?
//!
//! A full build is the same pass with no ledger to start from. Only chapters are kept by knowing what they depend on,
//! which `chapters` lists. Every other page is drafted afresh, and written if its draft has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem::take,
    path::Path,
};

use annals_archive::{Reader, Result};
use foldhash::HashSet;

use crate::{
    additions::Additions,
    analysis,
    census::{self, Cell, Pending},
    chapter::{self, Place},
    corrections::Corrections,
    folder::{Edition, Folder, Work},
    ledger::{Found, Ledger, Tally},
    names::Names,
    notes::Kind,
    pages::{self, Context, Page},
    parallel,
    period::Period,
    schema::{self, Scope},
    shelf::Shelf,
    short_hash,
    survey::Survey,
};

/// A period with more is split, down to a month.
const CHAPTER_MESSAGES_MAX: u64 = 500;

/// One wiki, and where it goes.
pub(crate) struct Target<'a> {
    pub scope: &'a Scope,
    pub pages: &'a Folder,
    /// The view's own folder.
    pub home: &'a Path,
    /// Pages are not taken on trust to be as they were left.
    pub mend: bool,
}

struct Build<'a> {
    names: &'a Names<'a>,
    corrections: Corrections,
    edition: Edition<'a>,
    shelf: Shelf,
}

/// Makes the target's pages those of the reader's position, durably.
pub(crate) fn update(
    reader: &Reader,
    target: &Target,
    before: Option<Ledger>,
    pending: &Pending,
) -> Result<(Ledger, Work)> {
    let (names, scope) = (Names::new(reader, target.scope)?, target.scope.fingerprint());
    let mut before = before;
    let written = before.as_mut().map(|ledger| take(&mut ledger.pages)).unwrap_or_default();
    let corrections = Corrections::at(reader)?;
    let build = Build {
        names: &names,
        corrections,
        edition: target.pages.edit(written, target.mend)?,
        shelf: Shelf::open(target.home)?,
    };

    let attempt = match before.filter(|ledger| ledger.scope == scope) {
        Some(ledger) => build.survey(census::count_changed(reader, &names, &ledger.volumes, pending)?, ledger)?,
        None => None,
    };
    let (mut ledger, survey) = match attempt {
        Some(done) => done,
        None => build.survey(census::count_all(reader, &names)?, Ledger { scope, ..Ledger::default() })?.ok_or_else(
            || annals_archive::Error::in_view(crate::VIEW_NAME)("notes that were just written cannot be read back"),
        )?,
    };
    build.summaries(&ledger, &survey)?;
    build.shelf.finish(ledger.chapters().map(|(conversation, chapter)| (conversation, chapter.period)))?;
    let found = |kind| survey.whole.findings(kind).total;
    ledger.found = Found {
        decisions: found(Kind::Decision),
        commitments: found(Kind::Commitment),
        answered_questions: found(Kind::Answered),
        open_questions: found(Kind::Open),
        superseded: survey.standings.values().filter(|standing| standing.is_superseded).count() as u64,
        disputed: survey.standings.values().filter(|standing| !standing.is_superseded).count() as u64,
    };
    ledger.people = survey.authors.keys().map(|&id| Ok((id, names.person_hash(id)?))).collect::<Result<_>>()?;
    ledger.topics_without_page = survey.missed_topics.iter().cloned().collect();
    // Freeing a large survey takes longer than all that is left to do.
    std::thread::spawn(move || drop(survey));
    let (pages, mut work) = build.edition.finish()?;
    Ok((Ledger { pages, pages_by_folder: take(&mut work.pages_by_folder), ..ledger }, work))
}

impl Build<'_> {
    /// Brings the chapters up to date with `tallies`, and reads their notes. `None` if some are damaged.
    fn survey(&self, tallies: BTreeMap<Cell, Tally>, mut ledger: Ledger) -> Result<Option<(Ledger, Survey)>> {
        for (&(conversation, month), &tally) in &tallies {
            let months = &mut ledger.volumes.entry(conversation).or_default().months;
            let _ = if tally.roll.highest == 0 { months.remove(&month) } else { months.insert(month, tally) };
        }
        ledger.volumes.retain(|_, volume| !volume.months.is_empty());
        self.chapters(&mut ledger, &tallies.into_keys().collect())?;
        Ok(Survey::of(&ledger, &self.shelf, self.names, &self.corrections)?.map(|survey| (ledger, survey)))
    }

    fn renamed(&self, ledger: &Ledger) -> Result<HashSet<u64>> {
        let compare = |&(&id, &hash): &(&u64, &u64)| Ok((self.names.person_hash(id)? != hash).then_some(id));
        Ok(parallel::map(&Vec::from_iter(&ledger.people), compare)?.into_iter().flatten().collect())
    }

    fn chapters(&self, ledger: &mut Ledger, changed: &BTreeSet<Cell>) -> Result<()> {
        let renamed = self.renamed(ledger)?;
        let mut jobs = Vec::new();
        for (&id, volume) in &mut ledger.volumes {
            let mut former: BTreeMap<_, _> =
                take(&mut volume.chapters).into_iter().map(|chapter| (chapter.period, chapter)).collect();
            let label = self.names.conversation(id);
            (volume.open, volume.is_outside) = (label.is_some(), self.names.is_outside(id));
            let messages = volume.months.iter().map(|(&month, tally)| (month, tally.messages)).collect();
            let periods = Period::covering(&messages, CHAPTER_MESSAGES_MAX);
            for place in label.into_iter().flat_map(|label| Place::all(id, label, &periods)) {
                let months = place.period.months();
                match former.remove(&place.period) {
                    Some(chapter)
                        if chapter.setting == place.setting()
                            && changed.range((id, months.start)..(id, months.end)).next().is_none()
                            && (renamed.is_empty()
                                || !chapter.shares.iter().any(|share| renamed.contains(&share.person)))
                            && self.edition.keep(&place.path(), 0)? =>
                    {
                        volume.chapters.push(chapter);
                    }
                    _ => jobs.push(place),
                }
            }
        }
        // Messages of one time lie close together on the disk, whatever their conversation.
        jobs.sort_by_key(|place| place.period);
        let written = parallel::map(&jobs, |place| {
            let mut entries = chapter::read(self.names, place)?;
            let (page, quoted) = pages::transcript(self.names, &self.corrections, place, &mut entries)?;
            self.edition.put(&page.path, page.draft(&self.names.scope.schema).as_bytes(), 0)?;
            let (counts, notes) = analysis::notes(self.names, place, &entries)?;
            let shelved = self.shelf.put(place.conversation, place.period, &counts, &notes.into())?;
            Ok(chapter::summarise(place, &entries, quoted, shelved))
        })?;
        for (place, chapter) in jobs.into_iter().zip(written) {
            let chapters = &mut ledger.volumes.entry(place.conversation).or_default().chapters;
            chapters.insert(chapters.partition_point(|other| other.period < chapter.period), chapter);
        }
        Ok(())
    }

    fn publish(&self, page: &Page) -> Result<()> {
        let draft = page.draft(&self.names.scope.schema);
        let hash = short_hash(&draft);
        if self.edition.keep(&page.path, hash)? {
            return Ok(());
        }
        self.edition.put(&page.path, page.fill(&draft, self.names)?.as_bytes(), hash)
    }

    /// Writes the pages that are made from the notes.
    fn summaries(&self, ledger: &Ledger, survey: &Survey) -> Result<()> {
        let additions = Additions::at(self.names.reader, self.names.scope)?;
        let context = Context::new(self.names, &self.corrections, &additions, ledger, survey)?;
        let rows = parallel::map(&context.jobs(), |draft| {
            let (page, row) = draft()?;
            self.publish(&page).map(|()| row)
        })?;
        parallel::map(&pages::index(&context, rows.into_iter().flatten().collect()), |page| self.publish(page))?;
        self.edition.put(schema::PAGE_PATH, schema::page(&self.names.scope.schema).as_bytes(), 0)
    }
}
