//! Where does this person write, which threads did they begin, and what did they say last?

use std::cmp::Reverse;

use annals_archive::Result;
use annals_proto::{MessageId, MessageRow, PersonId};

use super::{
    Author, Book, Page, Sources, best,
    page::{activity_cells, span},
};
use crate::{
    census::belongs_to,
    ledger::{Activity, Chapter},
    markdown::{count, inline},
    names::Label,
    period::{Period, month_of, start_of},
    quote::Quote,
};

const CONVERSATIONS_MAX: usize = 25;
const THREADS_MAX: usize = 8;
const LATEST_MAX: usize = 15;
const QUOTE_BYTES_MAX: usize = 600;

pub(crate) fn person(sources: Sources, label: &Label, author: &Author) -> Result<Page> {
    let (id, messages) = (PersonId(author.id), author.activity.messages);
    let fields = [format!("id: {id}"), format!("channel: {}", label.channel), format!("messages: {messages}")];
    let mut page = Page::new(label.path(), "person", &label.name, &fields);
    page.block(&page.index_link());

    let by_book = author.shares.chunk_by(|one, other| one.0.id == other.0.id);
    let books: Vec<(_, Activity)> =
        by_book.map(|shares| (shares[0].0, shares.iter().map(|(.., share)| share.activity).sum())).collect();
    let (who, conversations) = (if label.bot { "This bot wrote" } else { "Wrote" }, books.len());
    let places = count(conversations as u64, "open conversation");
    page.block(&format!("{who} {} in {places}{}.", count(messages, "message"), span(author.activity)));
    page.block("| Conversation | Messages | First | Last |\n|---|--:|---|---|");
    for (book, activity) in best(books, CONVERSATIONS_MAX, |(book, activity)| (Reverse(activity.messages), book.id)) {
        page.line(&format!("| {} | {} |", page.link(&book.label.shown, &book.label.path()), activity_cells(activity)));
    }
    if conversations > CONVERSATIONS_MAX {
        page.block(&format!("And in {}.", count((conversations - CONVERSATIONS_MAX) as u64, "more conversation")));
    }

    let began = author.shares.iter().filter_map(|(book, chapter, share)| Some((book, chapter, share.began?)));
    let mut threads = Vec::new();
    for (book, chapter, thread) in best(began, THREADS_MAX, |(.., thread)| thread.rank()) {
        threads.extend(page.thread(sources, &book.path_of(chapter), &thread)?);
    }
    page.list("Main threads they began", &threads);

    page.block(if messages > LATEST_MAX as u64 { "## Latest messages" } else { "## Messages" });
    for (row, book, chapter) in latest(sources, author)? {
        for mut quote in Quote::open(sources.reader, sources.names, [row])? {
            quote.cut(QUOTE_BYTES_MAX);
            let mut notes = vec![format!("in {}", page.link(&book.label.shown, &book.path_of(chapter)))];
            notes.extend((!quote.subject.is_empty()).then(|| format!("subject: {}", inline(&quote.subject))));
            page.quote(&label.shown, &quote, &notes, false);
        }
    }
    if messages > LATEST_MAX as u64 {
        let earlier = count(messages - LATEST_MAX as u64, "earlier message");
        page.block(&format!("This page leaves out {earlier}. `annals list --person {id}` shows them all."));
    }
    Ok(page)
}

type Filed<'a> = ((MessageId, MessageRow), &'a Book<'a>, &'a Chapter);

/// Newest first.
fn latest<'a>(sources: Sources, author: &Author<'a>) -> Result<Vec<Filed<'a>>> {
    // Each share has a message on its last day, so enough of them bound the part of the timeline to read.
    let last_days = best(author.shares.iter().map(|(.., share)| Reverse(share.activity.last)), LATEST_MAX, |day| *day);
    let since = last_days.get(LATEST_MAX - 1).and_then(|day| Period::month(month_of(day.0.map(start_of))).bounds().0);
    let wanted = author.activity.messages.min(LATEST_MAX as u64) as usize;
    let mut found = Vec::new();
    for (sent_at, id) in sources.reader.by_author(PersonId(author.id), since, None)?.into_iter().rev() {
        let Some(row) = sources.reader.row(id)? else { continue };
        let home = row.conversations().find(|home| belongs_to(home.0, &row, sources.names));
        let month = month_of(sent_at);
        let share = author.shares.iter().find(|(book, chapter, _)| {
            home.is_some_and(|home| home.0 == book.id) && chapter.period.months().contains(&month)
        });
        found.extend(share.map(|&(book, chapter, _)| ((id, row), book, chapter)));
        if found.len() == wanted {
            break;
        }
    }
    Ok(found)
}
