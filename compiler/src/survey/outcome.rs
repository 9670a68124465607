//! What must the ledger know of the dossiers that have changed, so that pages can link to each other without them?

use std::collections::BTreeSet;

use annals_archive::{Result, parallel};
use prost::Message;

use super::{Dossier, List, Standings, Subject, coarse, standing};
use crate::{
    analysis::key_of,
    ledger::{Subjects, ThreadPage},
    markdown::one_line,
    names::{Names, Paths, slug},
    notes::{Finding, Kind, ThreadNote},
    paths::{THREADS, TOPICS},
    period::Month,
    short_hash,
    tables::{Editor, Tables},
};

const TITLE_CHARS_MAX: usize = 100;
const DOSSIERS_AT_ONCE_MAX: usize = 512;

/// Gives the standings as they were, and as they are.
pub(super) fn note(
    names: &Names,
    editor: &Editor,
    subjects: &mut Subjects,
    changed: &BTreeSet<Subject>,
) -> Result<[Standings; 2]> {
    let wanted =
        changed.iter().filter(|it| !matches!(it, Subject::Ticket(_) | Subject::Conversation(_) | Subject::Month(_)));
    for some in Vec::from_iter(wanted.copied()).chunks(DOSSIERS_AT_ONCE_MAX) {
        let dossiers = parallel::map(some, |&subject| Dossier::of(&editor.flushed, subject))?;
        some.iter().zip(dossiers).try_for_each(|(&subject, dossier)| note_one(names, subjects, subject, &dossier))?;
    }
    let former = standing::load(&editor.flushed)?;
    if !changed.iter().any(|subject| matches!(subject, Subject::Findings(_, Kind::Decision) | Subject::Conflicts)) {
        return Ok([former.clone(), former]);
    }
    let mut statements = findings(&editor.flushed, subjects, &[Kind::Decision])?;
    statements.extend(Dossier::of(&editor.flushed, Subject::Conflicts)?.list(List::Conflicts).first(usize::MAX)?);
    let standings = standing::judge(statements);
    standing::store(editor, &standings)?;
    subjects.found.superseded = standings.values().filter(|standing| standing.is_superseded).count() as u64;
    subjects.found.disputed = standings.len() as u64 - subjects.found.superseded;
    Ok([former, standings])
}

/// All of these kinds that the months' lists hold.
pub(crate) fn findings(tables: &Tables, subjects: &Subjects, kinds: &[Kind]) -> Result<Vec<Finding>> {
    let lists = subjects.findings.keys().flat_map(|&month| kinds.iter().map(move |&kind| (month, kind)));
    let lists = Vec::from_iter(lists.filter(|&(month, kind)| subjects.findings_in(month, kind) > 0));
    let found = parallel::map(&lists, |&(month, kind)| {
        Dossier::of(tables, Subject::Findings(month, kind))?.findings(kind).first::<Finding>(usize::MAX)
    })?;
    Ok(found.concat())
}

/// Each build does this, since an erasure can change a path and nothing else.
pub(super) fn name_pages(names: &Names, subjects: &mut Subjects) {
    // By key, so that which of two like names gets the plain path does not turn on their counts.
    let (mut by_key, mut paths) = (Vec::from_iter(&mut subjects.topics), Paths::under(TOPICS));
    by_key.sort_unstable_by_key(|topic| topic.count.key);
    for topic in by_key {
        topic.path = if topic.has_page { paths.take_without(&topic.title, &names.erased) } else { String::new() };
    }
    for (id, page) in &mut subjects.thread_pages {
        let (start, end) = (THREADS.len() + 1, page.path.len() - format!("m{id}.md").len());
        let mut slug = page.path[start..end].to_owned();
        names.erased.cut_from(&mut slug);
        page.path.replace_range(start..end, &slug);
    }
}

fn note_one(names: &Names, subjects: &mut Subjects, subject: Subject, dossier: &Dossier) -> Result<()> {
    let total = |kind| dossier.findings(kind).total();
    match subject {
        Subject::Whole => {
            let found = &mut subjects.found;
            (found.decisions, found.commitments) = (total(Kind::Decision), total(Kind::Commitment));
            (found.answered_questions, found.open_questions) = (total(Kind::Answered), total(Kind::Open));
        }
        Subject::Topic(key) => {
            let given = names.scope.schema.aliases.keys().find(|name| key_of(name) == key);
            let commonest = dossier.spellings.iter().max_by_key(|&(spelling, threads)| (coarse(*threads), spelling));
            let title =
                one_line(given.or(commonest.map(|(spelling, _)| spelling)).map_or("", String::as_str), TITLE_CHARS_MAX);
            if let Some(topic) = subjects.topics.iter_mut().find(|topic| topic.count.key == key) {
                topic.title = title;
            }
        }
        Subject::Person(id) => {
            _ = subjects.authors.entry(id).and_modify(|author| author.first = dossier.activity().first)
        }
        Subject::Week(monday) => {
            let is_eventful =
                !dossier.list(List::Threads).is_empty() || total(Kind::Decision) + total(Kind::Commitment) > 0;
            match subjects.weeks.binary_search(&monday) {
                Ok(place) if !is_eventful => _ = subjects.weeks.remove(place),
                Err(place) if is_eventful => subjects.weeks.insert(place, monday),
                _ => {}
            }
        }
        Subject::Findings(month, kind) => {
            let by = total(kind).cast_signed() - subjects.findings_in(month, kind).cast_signed();
            subjects.findings.entry(month).or_default().add([(kind as u64, by)])?;
            subjects.findings.retain(|_, totals| !totals.is_empty());
        }
        Subject::Summaries(month) => note_summaries(subjects, month, dossier)?,
        Subject::Ticket(_) | Subject::Conversation(_) | Subject::Month(_) | Subject::Conflicts => {}
    }
    Ok(())
}

fn note_summaries(subjects: &mut Subjects, month: Month, dossier: &Dossier) -> Result<()> {
    subjects.thread_pages.retain(|_, page| page.month != month);
    for note in dossier.thread_notes()? {
        let (title, id) =
            (note.details.summary.as_ref().map_or("", |summary| &summary.title), note.brief.headline.thread);
        let page = ThreadPage {
            path: format!("{THREADS}/{}m{id}.md", slug(title)),
            month,
            note: short_hash(note.encode_to_vec()),
        };
        subjects.thread_pages.insert(id, page);
    }
    Ok(())
}

impl Subjects {
    pub fn findings_in(&self, month: Month, kind: Kind) -> u64 {
        let totals = self.findings.get(&month).into_iter().flat_map(|totals| totals.iter());
        totals.filter(|&(other, _)| other == kind as u64).map(|(_, total)| total).sum()
    }
}

impl Dossier {
    /// Of a month's threads and documents that get a page.
    pub fn thread_notes(&self) -> Result<Vec<ThreadNote>> {
        let mut notes = self.list(List::Summaries).first(usize::MAX)?;
        notes.extend(self.list(List::Documents).first(usize::MAX)?);
        Ok(notes)
    }
}
