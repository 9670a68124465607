//! How is a wiki brought from one position to the next?
//!
//! The census says which days have changed, and so which chapters are read again. The survey takes the difference that
//! their notes make. Every other page has noted the *facts* that its draft went by, and is drafted again if one of those
//! has changed. A full build is the same pass from nothing, and is what a replay holds the stored wiki against.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use annals_archive::{Reader, Result, parallel};
use annals_proto::Position;
use parking_lot::Mutex;

use crate::librarian::{self, Readings};
use crate::{
    additions::Additions,
    analysis,
    census::{self, Cell},
    chapter::{self, Place},
    compiled::Manifest,
    corrections::Corrections,
    edition::{Edition, PageChanges, PageRecord},
    ledger::{Activity, Chapter, Ledger, Volume},
    names::Names,
    notes::ChapterNotes,
    pages::{self, ChangedFacts, Context, Job, Page, Row, Sources},
    period::Period,
    schema::{self, Scope},
    short_hash,
    survey::{self, Mention, Recount, Revised, Revision},
    tables::{Editor, Table, damaged},
};

/// A period with more is split, down to a month. A chapter is what one page quotes, and what one change reads again.
const CHAPTER_MESSAGES_MAX: u64 = 200;
/// A month with more is split, down to a day. That is done late, since a cut may part a question from its answer.
const MONTH_MESSAGES_MAX: u64 = 2000;

struct Build<'a> {
    names: &'a Names<'a>,
    corrections: Corrections,
    edition: Edition,
}

/// Makes the stored wiki that of the reader's position. It was that of `since`.
pub(crate) fn update(reader: &Reader, scope: &Scope, editor: &mut Editor, since: Position) -> Result<PageChanges> {
    let (names, fingerprint) = (Names::new(reader, scope)?, scope.fingerprint());
    let stored = editor.flushed.get(Table::Ledger, [])?.filter(|ledger: &Ledger| ledger.scope == fingerprint);
    let is_afresh = stored.is_none();
    if is_afresh {
        Table::WORKINGS.into_iter().try_for_each(|table| editor.clear(table))?;
        editor.flush()?;
    }
    let (before, since) = ((stored.unwrap_or_default(), editor.flushed.clone()), if is_afresh { 0 } else { since });
    let build =
        Build { names: &names, corrections: Corrections::at(reader)?, edition: Edition::after(&editor.flushed)? };
    let mut ledger = Ledger { scope: fingerprint, corrections: build.corrections.hashes(), ..before.0.clone() };

    let touched = if is_afresh { Default::default() } else { reader.touched_since(since)? };
    let corrected = pages::differing(&before.0.corrections, &ledger.corrections, |hash| *hash).copied();

    let mut renamed = Vec::new();
    for (id, author) in touched.people.iter().filter_map(|id| ledger.subjects.authors.get_key_value(&id.0)) {
        renamed.extend((names.person_hash(*id)? != author.label).then_some(*id));
    }
    let mut outdated = BTreeSet::new();
    let readings = touched.derived.iter().map(|id| Mention::Reading(id.0));
    for mention in renamed.iter().copied().map(Mention::Author).chain(readings) {
        outdated.extend(mention.chapters(&editor.flushed)?);
    }
    let cells = census::update(&names, editor, &mut ledger.volumes, (since, touched), corrected)?;
    let revised = Revised { renamed, ..build.chapters(editor, &mut ledger, &cells, &outdated)? };
    let surveyed = survey::update(&names, editor, &before, &mut ledger, revised)?;

    let additions = Additions::at(reader, scope)?;
    ledger.added_to = additions.pages_added_to();
    let changed = (!is_afresh).then(|| ChangedFacts::between(&before.0, &ledger, &surveyed));
    let sources =
        Sources::new(&names, &build.corrections, &additions, (&ledger, &editor.flushed), &surveyed.standings[1])?;
    build.summaries(editor, &sources, changed.as_ref())?;
    let (changes, pages_by_folder) = build.edition.finish(editor);
    editor.put(Table::Ledger, [], &ledger)?;
    editor.put(Table::Manifest, [], &Manifest::of(&ledger, pages_by_folder))?;
    Ok(changes)
}

fn periods_of(volume: &Volume) -> Vec<Period> {
    let messages = volume.months.iter().map(|(&month, days)| (month, days.total())).collect();
    let parts = |period: Period| match volume.months.get(&period.months().start) {
        Some(days) if period.months().len() == 1 => period.parts(days, MONTH_MESSAGES_MAX),
        _ => vec![period],
    };
    Period::covering(&messages, CHAPTER_MESSAGES_MAX).into_iter().flat_map(parts).collect()
}

impl Build<'_> {
    /// Reads again each chapter whose messages or neighbours have changed, and those that are `outdated`.
    fn chapters(
        &self,
        editor: &Editor,
        ledger: &mut Ledger,
        cells: &BTreeSet<Cell>,
        outdated: &BTreeSet<u32>,
    ) -> Result<Revised> {
        let (mut jobs, mut gone) = (Vec::new(), Vec::new());
        for (&id, volume) in &mut ledger.volumes {
            let label = self.names.conversation(id);
            let is_relabelled =
                std::mem::replace(&mut volume.label, label.map_or(0, |label| label.hash())) != volume.label;
            volume.is_outside = self.names.is_outside(id);
            let has_changed =
                |period: Period| cells.range((id, period.dates().start)..(id, period.dates().end)).next().is_some();
            if is_relabelled
                || has_changed(Period::WHOLE)
                || volume.chapters.iter().any(|it| outdated.contains(&it.number))
            {
                let mut former =
                    BTreeMap::from_iter(std::mem::take(&mut volume.chapters).into_iter().map(|it| (it.period, it)));
                for place in label.map(|label| Place::all(id, label, &periods_of(volume))).unwrap_or_default() {
                    match former.remove(&place.period) {
                        Some(chapter)
                            if chapter.setting == place.setting()
                                && !has_changed(place.period)
                                && !outdated.contains(&chapter.number) =>
                        {
                            volume.chapters.push(chapter);
                        }
                        Some(chapter) => jobs.push((place, chapter.number, Some(chapter.activity.messages))),
                        None => {
                            ledger.last_chapter += 1;
                            jobs.push((place, ledger.last_chapter, None));
                        }
                    }
                }
                gone.extend(former.into_values().map(|chapter| chapter.number));
            }
            for (label, chapter) in label.iter().flat_map(|label| volume.chapters.iter().map(move |it| (label, it))) {
                self.edition.keep(&label.transcript_path(chapter.period));
            }
        }
        ledger.volumes.retain(|_, volume| volume.messages + volume.system + volume.elsewhere + volume.outside > 0);

        let recount = Mutex::new(Recount::default());
        let stored =
            |number: u32| editor.flushed.get::<ChapterNotes>(Table::Notes, number.to_be_bytes())?.ok_or_else(damaged);
        for &number in &gone {
            recount.lock().add(Revision::of(number, Some(&stored(number)?), None));
            editor.remove(Table::Notes, number.to_be_bytes());
        }
        // The long ones first, or a core would idle at the end. Then by time, as messages lie on the disk.
        jobs.sort_by_key(|(place, _, had)| (Reverse(had.unwrap_or(0) / CHAPTER_MESSAGES_MAX), place.period));
        let read = parallel::map(&jobs, |&(ref place, number, had)| {
            let ((chapter, notes), former) =
                (self.chapter(editor, place, number)?, had.map(|_| stored(number)).transpose()?);
            let revision = Revision::of(number, former.as_ref(), Some(&notes));
            recount.lock().add(revision);
            Ok(chapter)
        })?;
        for ((place, ..), chapter) in jobs.iter().zip(read) {
            let chapters = &mut ledger.volumes.entry(place.conversation).or_default().chapters;
            chapters.insert(chapters.partition_point(|other| other.period < chapter.period), chapter);
        }
        let chapters = jobs.iter().map(|(_, number, _)| *number).chain(gone).collect();
        Ok(Revised { chapters, recount: recount.into_inner(), renamed: Vec::new() })
    }

    /// Stores its transcript and its notes.
    fn chapter(&self, editor: &Editor, place: &Place, number: u32) -> Result<(Chapter, ChapterNotes)> {
        let mut entries = chapter::read(self.names, place)?;
        let (page, quoted) = pages::transcript(self.names, &self.corrections, place, &mut entries)?;
        self.edition.put_whole(editor, &page.path, page.draft(&self.names.scope.schema))?;
        let readings = Readings::of(self.names, &entries)?;
        let notes = analysis::notes(self.names, &self.corrections, place, &entries, &readings)?;
        let progress = librarian::progress(&entries, place.label.channel, &readings);
        editor.put(Table::Notes, number.to_be_bytes(), &notes)?;
        let (activity, people) =
            (entries.iter().map(|entry| Activity::on(entry.day())).sum(), notes.notes.shares().count() as u64);
        Ok((
            Chapter { period: place.period, number, setting: place.setting(), activity, quoted, people, progress },
            notes,
        ))
    }

    fn publish(&self, editor: &Editor, page: &Page, record: PageRecord) -> Result<()> {
        let draft = page.draft(&self.names.scope.schema);
        self.edition.put(editor, &page.path, PageRecord { draft: short_hash(&draft), ..record }, || {
            pages::fill(editor, &page.path, &draft, self.names)
        })
    }

    /// Drafts the pages that are made from the notes, and whose facts have `changed`. Without those, all of them.
    fn summaries(&self, editor: &Editor, sources: &Sources, changed: Option<&ChangedFacts>) -> Result<()> {
        let (mut rows, mut jobs) = (Vec::<Row>::new(), Vec::<Job>::new());
        for job in sources.jobs() {
            let is_current = |record: &&PageRecord| {
                Some(record.setting) == job.setting && changed.is_some_and(|changed| !changed.has_any(&record.facts))
            };
            match self.edition.record(&job.path).filter(is_current) {
                Some(record) => {
                    self.edition.keep(&job.path);
                    rows.extend(record.row.clone());
                }
                None => jobs.push(job),
            }
        }
        let drafted = parallel::map(&jobs, |job| {
            let context = Context::new(sources);
            let (page, row) = (job.draft)(&context)?;
            let record = PageRecord {
                setting: job.setting.unwrap_or(0),
                facts: context.into_facts(),
                row: row.clone(),
                ..PageRecord::default()
            };
            self.publish(editor, &page, record).map(|()| row)
        })?;
        rows.extend(drafted.into_iter().flatten());
        parallel::map(&pages::index(sources, rows)?, |page| self.publish(editor, page, PageRecord::default()))?;
        self.edition.put_whole(editor, schema::PAGE_PATH, schema::page(&self.names.scope.schema))
    }
}
