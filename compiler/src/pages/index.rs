//! Where does a newcomer start? Every other page can be reached from here.

use std::cmp::Reverse;

use annals_archive::Result;

use super::{
    Author, Book, Page, Sources, best,
    page::{activity_cells, span},
};
use crate::{
    folder::{CONVERSATIONS, INDEX, LOG, PEOPLE},
    ledger::Activity,
    markdown::count,
    names::Label,
};

const MAIN_THREADS_MAX: usize = 8;
/// Of conversations, and of people. The rest are in directories.
const LISTED_MAX: usize = 50;
const DIRECTORY_ROWS_MAX: usize = 1000;

type Row<'a> = (&'a Label, Activity);

/// The index, and then any directories.
pub(crate) fn index(sources: Sources, books: &[Book], authors: &[Author]) -> Result<Vec<Page>> {
    let activity: Activity = books.iter().map(|book| book.activity).sum();
    let mut page = Page::new(INDEX.into(), "index", "Index", &[format!("messages: {}", activity.messages)]);
    page.block(&format!(
        "{} by {} in {}{}. The {} tells what happened month by month.",
        count(activity.messages, "message"),
        count(authors.len() as u64, "person"),
        count(books.len() as u64, "conversation"),
        span(activity),
        page.link("log", LOG),
    ));
    let mut main = Vec::new();
    for (book, chapter, thread) in
        best(books.iter().flat_map(Book::highlights), MAIN_THREADS_MAX, |(.., thread)| thread.rank())
    {
        let line = page.thread(sources, &book.path_of(chapter), thread)?;
        let place = (books.len() > 1).then(|| format!(" in {}", page.link(&book.label.shown, &book.label.path())));
        main.extend(line.map(|line| line + &place.unwrap_or_default()));
    }
    page.list("Main threads", &main);

    let conversations = books.iter().map(|book| (book.label, book.activity)).collect();
    let mut directories = section(&mut page, "Conversations", CONVERSATIONS, conversations);
    let labels = authors.iter().map(|author| sources.names.person(author.id)).collect::<Result<Vec<_>>>()?;
    let people = labels.iter().zip(authors).filter_map(|(label, author)| Some((label.as_deref()?, author.activity)));
    directories.extend(section(&mut page, "People", PEOPLE, people.collect()));

    page.block(
        "## About these pages\n\n\
         Every quotation names its author, its time in UTC and its id, which `annals show` takes. Private and direct \
         conversations are left out; `annals conversations set-visibility NAME open --reason TEXT` brings one in. \
         `annals compile` writes these pages from the archive, and replaces any that was edited by hand.",
    );
    Ok([page].into_iter().chain(directories).collect())
}

/// Lists the busiest on `index`, and gives the directories that list them all, if those are needed.
fn section(index: &mut Page, heading: &str, folder: &str, mut rows: Vec<Row>) -> Vec<Page> {
    if rows.is_empty() {
        return Vec::new();
    }
    index.block(&format!("## {heading}"));
    rows.sort_by_cached_key(|(label, _)| label.name.to_lowercase());
    let mut directories = Vec::new();
    if rows.len() > LISTED_MAX {
        let mut links = Vec::new();
        for (number, part) in (1..).zip(rows.chunks(DIRECTORY_ROWS_MAX)) {
            let title = format!("{heading} by name, part {number}");
            let mut page = Page::new(format!("{folder}/all-{number}.md"), "directory", &title, &[]);
            page.block(&page.index_link());
            table(&mut page, part);
            links.push(index.link(&format!("{} to {}", part[0].0.shown, part[part.len() - 1].0.shown), &page.path));
            directories.push(page);
        }
        index
            .block(&format!("These are the {LISTED_MAX} with the most messages. All, by name: {}.", links.join(" · ")));
    }
    rows.sort_by_key(|(_, activity)| Reverse(activity.messages));
    table(index, &rows[..rows.len().min(LISTED_MAX)]);
    directories
}

fn table(page: &mut Page, rows: &[Row]) {
    page.block("| Name | Messages | First | Last |\n|---|--:|---|---|");
    // One name may be in use on several platforms.
    let is_mixed = rows.iter().any(|(label, _)| label.channel != rows[0].0.channel);
    for (label, activity) in rows {
        let remarks: Vec<_> =
            label.platform().filter(|_| is_mixed).into_iter().chain(label.bot.then_some("bot")).collect();
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(" ")) };
        page.line(&format!("| {}{remarks} | {} |", page.link(&label.shown, &label.path()), activity_cells(*activity)));
    }
}
