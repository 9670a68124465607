//! Where does a newcomer start? Every page has a line here, or in a directory that is linked from here.

use std::cmp::Reverse;

use annals_archive::Result;
use foldhash::HashSet;
use prost::{Enumeration, Message};

use super::{Context, Page, Sources, best, page::span};
use crate::schema::PageType;
use crate::{
    ledger::Activity,
    markdown::{count, inline, number, one_line},
    notes::{Finding, Kind},
    paths::{INDEX, LOG},
    period::Period,
    schema::PAGE_PATH,
    survey::Subject,
};

const DIRECTORY_ROWS_MAX: usize = 500;
const DECISIONS_MAX: usize = 5;
const TITLE_CHARS_MAX: usize = 150;
const DESCRIPTION_CHARS_MAX: usize = 1000;
const MODEL_WOULD_ADD: &str = "A model that reads the threads would add the decisions and commitments that are put in \
    other words, summaries, and where each topic stands: see `annals help librarian`.";

/// In the order in which the index has them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Enumeration)]
pub(crate) enum Section {
    Topics = 0,
    Decisions = 1,
    Commitments = 2,
    Answered = 3,
    Open = 4,
    Comparisons = 5,
    Answers = 6,
    Conversations = 7,
    People = 8,
    Digests = 9,
    Threads = 10,
    Documents = 11,
    Tickets = 12,
    Transcripts = 13,
}

impl Section {
    /// Its heading, what its directories' names begin with, and how many lines the index gives it.
    fn layout(self) -> (&'static str, &'static str, usize) {
        match self {
            Self::Topics => ("Topics", "all", 40),
            Self::Decisions => ("Decisions", "all", 4),
            Self::Commitments => ("Commitments", "all", 3),
            Self::Answered => ("Answered questions", "all-answered", 3),
            Self::Open => ("Open questions", "all-open", 3),
            Self::Comparisons => ("Comparisons", "all", 5),
            Self::Answers => ("Saved answers", "all", 5),
            Self::Conversations => ("Conversations", "all", 15),
            Self::People => ("People", "all", 15),
            Self::Digests => ("Weekly digests", "all", 4),
            Self::Threads => ("Threads", "all", 8),
            Self::Documents => ("Documents", "all-documents", 8),
            Self::Tickets => ("Tickets", "all", 5),
            Self::Transcripts => ("Transcripts", "all", 4),
        }
    }
}

/// A page's line.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Row {
    #[prost(enumeration = "Section", tag = 1)]
    pub section: i32,
    #[prost(string, tag = 2)]
    pub path: String,
    /// Not yet escaped.
    #[prost(string, tag = 3)]
    pub title: String,
    #[prost(string, tag = 4)]
    pub note: String,
    /// The index lists the heaviest.
    #[prost(uint64, tag = 5)]
    pub weight: u64,
    /// Directories go by this and then by title, so that new pages mostly join the last.
    #[prost(sint64, optional, tag = 6)]
    pub time: Option<i64>,
}

impl Row {
    pub(super) fn new(section: Section, page: &Page, title: &str, note: String, weight: u64) -> Self {
        Self { section: section.into(), path: page.path.clone(), title: title.into(), note, weight, time: None }
    }

    fn write(&self, page: &mut Page) {
        let link = page.link(&inline(&self.title), &self.path);
        page.line(&if self.note.is_empty() { format!("- {link}") } else { format!("- {link}: {}", self.note) });
    }
}

/// The index, and then any directories.
pub(crate) fn index(sources: &Sources, mut rows: Vec<Row>) -> Result<Vec<Page>> {
    let (context, subjects) = (Context::new(sources), &sources.ledger.subjects);
    for (_, label, chapters) in sources.conversations() {
        rows.extend(chapters.iter().map(|chapter| {
            let (period, (month, day)) = (chapter.period, chapter.period.dates().start);
            let first = month << 5 | day;
            let title =
                if period == Period::WHOLE { label.name.clone() } else { format!("{}, {}", label.name, period.name()) };
            let (path, note) = (label.transcript_path(period), count(chapter.activity.messages, "message"));
            Row {
                section: Section::Transcripts.into(),
                path,
                title,
                note,
                weight: first.into(),
                time: Some(first.into()),
            }
        }));
    }
    rows.sort_by_cached_key(|row| (row.section, row.time, row.title.to_lowercase(), row.path.clone()));

    let (schema, whole) = (&sources.names.scope.schema, &context.dossier(Subject::Whole)?);
    let activity: Activity = sources.ledger.chapters().map(|(_, chapter)| chapter.activity).sum();
    let title = Some(one_line(&schema.title, TITLE_CHARS_MAX)).filter(|title| !title.is_empty());
    let mut page = Page::new(INDEX.into(), "index", title.as_deref().unwrap_or("Index"));
    page.fields.push(format!("messages: {}", activity.messages));
    if !schema.description.is_empty() {
        page.block(&inline(&one_line(&schema.description, DESCRIPTION_CHARS_MAX)));
    }
    page.block(&format!(
        "{} by {} in {}{}. The {} tells what happened month by month, and the {} what these pages are made from.",
        count(activity.messages, "message"),
        count(subjects.authors.len() as u64, "person"),
        count(sources.conversations().count() as u64, "conversation"),
        span(activity),
        page.link("log", LOG),
        page.link("schema", PAGE_PATH),
    ));
    let mut latest = Vec::<Finding>::new();
    for &month in subjects.findings.keys().rev().filter(|&&month| subjects.findings_in(month, Kind::Decision) > 0) {
        if latest.len() < DECISIONS_MAX {
            latest.extend(
                context
                    .dossier(Subject::Findings(month, Kind::Decision))?
                    .findings(Kind::Decision)
                    .latest_first(usize::MAX)?,
            );
        }
    }
    let mut seen = HashSet::default();
    latest.retain(|decision| seen.insert(decision.said.hash));
    let progress = || sources.ledger.chapters().map(|(_, chapter)| chapter.progress);
    let (read, unread) = (progress().map(|it| it.read).sum::<u64>(), progress().map(|it| it.unread).sum::<u64>());
    let none = |noun: &str| match unread {
        0 => format!("No {noun} was found."),
        _ => format!("None is listed. Rules list a {noun} only when its wording leaves no doubt. {MODEL_WOULD_ADD}"),
    };
    page.section("Latest decisions", |page| {
        latest.iter().take(DECISIONS_MAX).for_each(|decision| context.decision(page, "", decision));
        if latest.is_empty() && schema.has(PageType::Decision) {
            page.line(&none("decision"));
        }
    });
    if subjects.found.commitments == 0 && schema.has(PageType::Commitment) {
        page.section("Commitments", |page| page.line(&none("commitment")));
    }
    context.threads(&mut page, "Main threads", whole, 5)?;

    let mut directories = Vec::new();
    for rows in rows.chunk_by(|one, other| one.section == other.section) {
        directories.extend(section(&mut page, rows));
    }
    page.block(
        "## About these pages\n\n\
         Every quotation names its author, its date in UTC and its id, which `annals show` takes. Rules chose them, and \
         rules err: a date leads to the transcript, where the rest can be read. `annals compile` writes these pages \
         from the archive, and replaces any that was edited by hand.",
    );
    if read > 0 {
        let (read, unread) = (count(read, "message"), number(unread));
        page.block(&format!(
        "A model has read {read}, with {unread} to go. There its findings replace the rules'. Each of its sentences is \
         marked, and stands above the words that it rests on. A model errs too."
    ));
    } else if !latest.is_empty() {
        page.block(MODEL_WOULD_ADD);
    }
    Ok([page].into_iter().chain(directories).collect())
}

/// Lists the heaviest on `index`, and gives the directories that list them all, if those are needed.
fn section(index: &mut Page, rows: &[Row]) -> Vec<Page> {
    let (heading, stem, limit) = rows[0].section().layout();
    index.section(heading, |index| {
        let heaviest = best(rows.iter().enumerate(), limit, |(place, row)| (Reverse(row.weight), *place));
        heaviest.into_iter().for_each(|(_, row)| row.write(index));
    });
    if rows.len() <= limit {
        return Vec::new();
    }
    let folder = rows[0].path.split('/').next().unwrap_or_default();
    let (mut directories, mut links) = (Vec::new(), Vec::new());
    for (part, some) in (1..).zip(rows.chunks(DIRECTORY_ROWS_MAX)) {
        let is_all = some.len() == rows.len();
        let title = if is_all { heading.into() } else { format!("{heading}, part {part}") };
        let mut page = Page::new(format!("{folder}/{stem}-{part}.md"), "directory", &title);
        page.line("");
        some.iter().for_each(|row| row.write(&mut page));
        let label = if is_all {
            format!("All {}", number(rows.len() as u64))
        } else {
            format!("from {}", inline(&one_line(&some[0].title, 30)))
        };
        links.push(index.link(&label, &page.path));
        directories.push(page);
    }
    let all = if directories.len() > 1 { format!("All {}: ", number(rows.len() as u64)) } else { String::new() };
    index.block(&(all + &links.join(" · ")));
    directories
}
