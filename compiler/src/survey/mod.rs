//! What do all the chapters' notes come to, now that some of them have changed?
//!
//! 1. The stored *sums* take the difference. They settle which topics, tickets and people get a page.
//! 2. Each chapter that has changed, or that names a subject which has gained or lost its page, is filed out of the
//!    *dossiers* as it was filed in, and then filed in anew.
//! 3. A dossier whose list of best things has run short is made again, from the chapters that it draws on.
//!
//! A first build is the same, with nothing to take away.

mod authors;
mod best;
mod dossier;
mod filing;
mod outcome;
mod standing;
mod sums;
mod tickets;
mod topics;

use std::collections::BTreeSet;

use annals_archive::{Result, parallel};
pub(crate) use best::Best;
pub(crate) use dossier::{Dossier, List, Subject, Tie};
use filing::{Changes, Filing, Selection};
use foldhash::HashMap;
pub(crate) use outcome::findings;
pub(crate) use standing::Standings;
pub(crate) use sums::{Mention, Recount, Revision};
pub(crate) use topics::coarse;

use crate::{
    ledger::{Chapter, Ledger},
    names::Names,
    notes::ChapterNotes,
    period::{date_of, start_of},
    schema::PageType,
    tables::{Editor, Table, Tables, damaged},
};

const CHAPTERS_AT_ONCE_MAX: usize = 8;

/// What the chapters' pass has found.
pub(crate) struct Revised {
    /// The numbers of the chapters that have come, gone or changed.
    pub chapters: BTreeSet<u32>,
    pub recount: Recount,
    /// The authors whose labels have changed, in order.
    pub renamed: Vec<u64>,
}

pub(crate) struct Surveyed {
    /// Those whose dossiers have changed.
    pub subjects: BTreeSet<Subject>,
    /// As they were, and as they are.
    pub standings: [Standings; 2],
}

/// Gives the lowest numbers that are not `taken`, one at a time.
fn spare_numbers(taken: impl Iterator<Item = u64>) -> impl FnMut() -> u64 {
    let (taken, mut numbers) = (BTreeSet::from_iter(taken), 0..);
    move || numbers.find(|number| !taken.contains(number)).expect("there is no end of them")
}

/// Brings `ledger.subjects` and the dossiers up to date with its chapters. `before` is how both were.
pub(crate) fn update(
    names: &Names,
    editor: &mut Editor,
    before: &(Ledger, Tables),
    ledger: &mut Ledger,
    revised: Revised,
) -> Result<Surveyed> {
    let (Revised { mut chapters, mut recount, renamed }, schema) = (revised, &names.scope.schema);
    let (former, subjects) = (&before.0.subjects, &mut ledger.subjects);
    subjects.threads = (i64::from(subjects.threads) + recount.threads).try_into().map_err(|_| damaged())?;
    authors::update(&mut subjects.authors, &mut recount, &renamed, names)?;
    let bar = topics::Bar::at(subjects.threads, schema);
    bar.recount(&topics::Bar::at(former.threads, schema), &mut recount, editor)?;
    tickets::recount(&recount, editor)?;
    recount.store_chapters(editor)?;
    let mut turned = recount.store_replies(editor)?;
    editor.flush()?;
    subjects.topics = bar.choose(&editor.flushed, subjects.threads, schema, &former.topics)?;
    if schema.has(PageType::Ticket) {
        subjects.tickets = tickets::choose(&editor.flushed, &former.tickets)?;
    }

    let tables = editor.flushed.clone();
    let (old, new) = (Selection::of(former, &before.1, schema), Selection::of(subjects, &tables, schema));
    turned.extend(differing(&old.topics, &new.topics).map(Mention::Term));
    turned.extend(differing(&old.tickets, &new.tickets).map(Mention::Ticket));
    turned.extend(old.people.symmetric_difference(&new.people).copied().map(Mention::Author));
    // A first build has no chapter that is not filed anyway.
    for mention in turned.into_iter().filter(|_| before.0.last_chapter > 0) {
        chapters.extend(mention.chapters(&tables)?);
    }
    let mut changes = Changes::default();
    file(&mut Filing { changes: &mut changes, selection: &old, comes: false }, &before.0, &before.1, &chapters)?;
    file(&mut Filing { changes: &mut changes, selection: &new, comes: true }, ledger, &tables, &chapters)?;
    let (changed, short) = store(editor, changes, |subject| Dossier::of(&tables, subject))?;
    if !short.is_empty() {
        let (drawn_on, mut changes) =
            (drawn_on(&short, ledger, &tables)?, Changes { only: Some(short), ..Changes::default() });
        file(&mut Filing { changes: &mut changes, selection: &new, comes: true }, ledger, &tables, &drawn_on)?;
        store(editor, changes, |_| Ok(Dossier::default()))?;
    }
    editor.flush()?;
    let standings = outcome::note(names, editor, &mut ledger.subjects, &changed)?;
    outcome::name_pages(names, &mut ledger.subjects);
    Ok(Surveyed { subjects: changed, standings })
}

/// The keys that only one has, or that have another value in each.
fn differing<'a, V: PartialEq>(one: &'a HashMap<u64, V>, other: &'a HashMap<u64, V>) -> impl Iterator<Item = u64> + 'a {
    one.keys().chain(other.keys()).copied().filter(|key| one.get(key) != other.get(key))
}

/// One thread decodes while this one files.
fn file(filing: &mut Filing, ledger: &Ledger, tables: &Tables, numbers: &BTreeSet<u32>) -> Result<()> {
    let mut chapters = Vec::from_iter(ledger.chapters().filter(|(_, chapter)| numbers.contains(&chapter.number)));
    // The latest first: they win ties, and those of one time go to the same few dossiers.
    chapters.sort_by_key(|(_, chapter)| std::cmp::Reverse(chapter.period));
    let read = |&(id, chapter): &(u64, &Chapter)| {
        Ok((id, tables.get(Table::Notes, chapter.number.to_be_bytes())?.ok_or_else(damaged)?))
    };
    parallel::pipe(
        chapters.len() > CHAPTERS_AT_ONCE_MAX,
        |give| {
            chapters
                .chunks(CHAPTERS_AT_ONCE_MAX)
                .try_for_each(|some| give(some.iter().map(read).collect::<Result<_>>()?))
        },
        |read: Vec<(u64, ChapterNotes)>| read.iter().try_for_each(|(id, chapter)| filing.file(*id, &chapter.notes)),
    )
}

/// Gives the subjects whose dossiers change, and those of them that must be made again.
fn store(
    editor: &Editor,
    changes: Changes,
    stored: impl Fn(Subject) -> Result<Dossier> + Sync,
) -> Result<(BTreeSet<Subject>, BTreeSet<Subject>)> {
    // Each is taken by one thread, and freed by it.
    let changes = Vec::from_iter(changes.by_subject.into_iter().map(|change| parking_lot::Mutex::new(Some(change))));
    let outcomes = parallel::map(&changes, |change| {
        let (subject, change) = change.lock().take().expect("each job is taken once");
        let Some(difference) = change.finish() else { return Ok(None) };
        let mut dossier = stored(subject)?;
        let is_whole = dossier.apply(&difference)?;
        if is_whole {
            editor.set(Table::Dossiers, subject.key(), &dossier)?;
        }
        Ok(Some((subject, is_whole)))
    })?;
    let changed = || outcomes.iter().flatten();
    Ok((
        changed().map(|(subject, _)| *subject).collect(),
        changed().filter(|(_, is_whole)| !is_whole).map(|it| it.0).collect(),
    ))
}

/// The numbers of the chapters that may give anything to these subjects.
fn drawn_on(subjects: &BTreeSet<Subject>, ledger: &Ledger, tables: &Tables) -> Result<BTreeSet<u32>> {
    let mut numbers = BTreeSet::new();
    for &subject in subjects {
        let matching = |fits: &dyn Fn(u64, &Chapter) -> bool| {
            Vec::from_iter(
                ledger.chapters().filter(|&(id, chapter)| fits(id, chapter)).map(|(_, chapter)| chapter.number),
            )
        };
        numbers.extend(match subject {
            Subject::Topic(key) => Mention::Term(key).chapters(tables)?,
            Subject::Ticket(hash) => Mention::Ticket(hash).chapters(tables)?,
            Subject::Person(id) => Mention::Author(id).chapters(tables)?,
            Subject::Whole | Subject::Conflicts => matching(&|_, _| true),
            Subject::Conversation(wanted) => matching(&|id, _| id == wanted),
            Subject::Week(monday) => {
                let [first, last] = [monday, monday + 6].map(|day| date_of(Some(start_of(day))));
                matching(&|_, chapter| chapter.period.dates().start <= last && first < chapter.period.dates().end)
            }
            Subject::Month(month) | Subject::Findings(month, _) | Subject::Summaries(month) => {
                matching(&|_, chapter| chapter.period.months().contains(&month))
            }
        });
    }
    Ok(numbers)
}
