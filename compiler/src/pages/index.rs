//! Where does a newcomer start? Every page has a line here, or in a directory that is linked from here.

use std::cmp::Reverse;

use super::{Context, Page, best, page::span};
use crate::{
    folder::{INDEX, LOG},
    ledger::Activity,
    markdown::{count, inline, number, one_line},
    notes::Kind,
    period::Period,
    schema::PAGE_PATH,
};

const DIRECTORY_ROWS_MAX: usize = 500;
const TITLE_CHARS_MAX: usize = 150;
const DESCRIPTION_CHARS_MAX: usize = 1000;

/// In the order in which the index has them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Section {
    Topics,
    Decisions,
    Commitments,
    Answered,
    Open,
    Comparisons,
    Answers,
    Conversations,
    People,
    Digests,
    Threads,
    Documents,
    Tickets,
    Transcripts,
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
pub(crate) struct Row {
    pub(super) section: Section,
    pub(super) path: String,
    /// Not yet escaped.
    pub(super) title: String,
    pub(super) note: String,
    /// The index lists the heaviest.
    pub(super) weight: u64,
    /// Directories go by this and then by title, so that new pages mostly join the last.
    pub(super) time: Option<i64>,
}

impl Row {
    pub(super) fn new(section: Section, page: &Page, title: &str, note: String, weight: u64) -> Self {
        Self { section, path: page.path.clone(), title: title.into(), note, weight, time: None }
    }

    fn write(&self, page: &mut Page) {
        let link = page.link(&inline(&self.title), &self.path);
        page.line(&if self.note.is_empty() { format!("- {link}") } else { format!("- {link}: {}", self.note) });
    }
}

/// The index, and then any directories.
pub(crate) fn index(context: &Context, mut rows: Vec<Row>) -> Vec<Page> {
    for (_, label, chapters) in context.conversations() {
        rows.extend(chapters.iter().map(|chapter| {
            let (period, first) = (chapter.period, chapter.period.months().start);
            let title =
                if period == Period::WHOLE { label.name.clone() } else { format!("{}, {}", label.name, period.name()) };
            let (path, note) = (label.transcript_path(period), count(chapter.activity.messages, "message"));
            Row { section: Section::Transcripts, path, title, note, weight: first.into(), time: Some(first.into()) }
        }));
    }
    rows.sort_by_cached_key(|row| (row.section, row.time, row.title.to_lowercase(), row.path.clone()));

    let (schema, whole) = (&context.names.scope.schema, &context.survey.whole);
    let activity: Activity = context.ledger.chapters().map(|(_, chapter)| chapter.activity).sum();
    let title = Some(one_line(&schema.title, TITLE_CHARS_MAX)).filter(|title| !title.is_empty());
    let mut page = Page::new(INDEX.into(), "index", title.as_deref().unwrap_or("Index"));
    page.fields.push(format!("messages: {}", activity.messages));
    if !schema.description.is_empty() {
        page.block(&inline(&one_line(&schema.description, DESCRIPTION_CHARS_MAX)));
    }
    page.block(&format!(
        "{} by {} in {}{}. The {} tells what happened month by month, and the {} what these pages are made from.",
        count(activity.messages, "message"),
        count(context.survey.authors.len() as u64, "person"),
        count(context.conversations().count() as u64, "conversation"),
        span(activity),
        page.link("log", LOG),
        page.link("schema", PAGE_PATH),
    ));
    page.section("Latest decisions", |page| {
        let months = context.survey.months.values().rev();
        let latest = months.flat_map(|month| month.findings(Kind::Decision).latest_first(usize::MAX));
        latest.take(5).for_each(|decision| context.claim(page, 0, "", &decision.said, &[]));
    });
    context.threads(&mut page, "Main threads", whole, 5);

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
    [page].into_iter().chain(directories).collect()
}

/// Lists the heaviest on `index`, and gives the directories that list them all, if those are needed.
fn section(index: &mut Page, rows: &[Row]) -> Vec<Page> {
    let (heading, stem, limit) = rows[0].section.layout();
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
