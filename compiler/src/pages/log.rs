//! What happened, month by month?
//!
//! It goes by when messages were sent, and not by when they were imported, compiled or forgotten. That is the audit
//! trail's story, and telling it here would leave a trace of what was forgotten.

use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::Result;

use super::{Author, Book, Page, Sources, best};
use crate::{
    folder::LOG,
    ledger::{Chapter, Highlight},
    markdown::{count, number},
    period::{Day, Month, Period, UNDATED, month_of, start_of},
};

const MONTHS_MAX: usize = 240;
const NAMES_MAX: usize = 5;
const THREADS_MAX: usize = 3;

#[derive(Default)]
struct Happenings<'a> {
    /// With the chapter that holds the month, and its number of messages.
    conversations: Vec<(&'a Book<'a>, &'a Chapter, u64)>,
    threads: Vec<(&'a Book<'a>, &'a Chapter, &'a Highlight)>,
    newcomers: Vec<&'a Author<'a>>,
}

pub(crate) fn log(sources: Sources, books: &[Book], authors: &[Author]) -> Result<Page> {
    let month_with = |day: Option<Day>| month_of(day.map(start_of));
    let mut months = BTreeMap::<Month, Happenings>::new();
    for book in books {
        for chapter in &book.volume.chapters {
            for (&month, tally) in
                book.volume.months.range(chapter.period.months()).filter(|(_, tally)| tally.messages > 0)
            {
                months.entry(month).or_default().conversations.push((book, chapter, tally.messages));
            }
        }
        book.highlights().for_each(|thread| months.entry(month_with(thread.2.day)).or_default().threads.push(thread));
    }
    authors
        .iter()
        .for_each(|author| months.entry(month_with(author.activity.first)).or_default().newcomers.push(author));

    let mut page = Page::new(LOG.into(), "log", "Log", &[]);
    page.block(&page.index_link());
    page.block("What was said in the open conversations, latest month first.");
    let earlier = months.len().saturating_sub(MONTHS_MAX) as u64;
    for (month, happenings) in months.into_iter().rev().take(MONTHS_MAX) {
        page.block(&format!("## {}", if month == UNDATED { "Undated".into() } else { Period::month(month).name() }));
        tell(&mut page, sources, happenings)?;
    }
    if earlier > 0 {
        page.block(&format!(
            "This page leaves out {}, which the conversations' pages have.",
            count(earlier, "earlier month")
        ));
    }
    Ok(page)
}

fn tell(page: &mut Page, sources: Sources, Happenings { conversations, threads, newcomers }: Happenings) -> Result<()> {
    let listed = |mut names: Vec<String>, all: usize| {
        names.extend((all > NAMES_MAX).then(|| format!("and {}", count((all - NAMES_MAX) as u64, "other"))));
        names.join(", ")
    };
    let messages = conversations.iter().map(|(.., messages)| messages).sum();
    let busiest = best(&conversations, NAMES_MAX, |(book, _, messages)| (Reverse(*messages), book.id));
    let busiest = busiest.into_iter().map(|(book, chapter, messages)| {
        let link = page.link(&book.label.shown, &book.path_of(chapter));
        if conversations.len() == 1 { link } else { format!("{link} ({})", number(*messages)) }
    });
    let mut summary = format!("{} in {}.", count(messages, "message"), listed(busiest.collect(), conversations.len()));
    if !newcomers.is_empty() {
        let main = best(&newcomers, NAMES_MAX, |author| (Reverse(author.activity.messages), author.id));
        let links = main.into_iter().map(|author| page.person_link(sources.names, author.id)).collect::<Result<_>>()?;
        summary += &format!(" First heard from: {}.", listed(links, newcomers.len()));
    }
    page.block(&summary);
    for (index, (book, chapter, thread)) in
        best(threads, THREADS_MAX, |(.., thread)| thread.rank()).into_iter().enumerate()
    {
        let Some(line) = page.thread(sources, &book.path_of(chapter), thread)? else { continue };
        let place = if conversations.len() == 1 { String::new() } else { format!(" in {}", book.label.shown) };
        page.line(&format!("{}- {line}{place}", if index == 0 { "\n" } else { "" }));
    }
    Ok(())
}
