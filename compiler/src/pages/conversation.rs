//! What is a conversation about, who is in it, and where are its messages?

use annals_archive::Result;
use annals_proto::ConversationId;
use foldhash::HashMap;

use super::{Book, Page, Sources, best, page::span};
use crate::{
    ledger::Activity,
    markdown::{count, number},
    names::Label,
};

const MAIN_THREADS_MAX: usize = 10;

pub(super) fn heading(id: u64, label: &Label, activity: Activity, people: u64, elsewhere: u64) -> Page {
    let fields = [
        format!("id: {}", ConversationId(id)),
        format!("channel: {}", label.channel),
        format!("messages: {}", activity.messages),
    ];
    let mut page = Page::new(label.path(), "conversation", &label.name, &fields);
    page.block(&page.index_link());
    if !label.topic.is_empty() {
        page.block(&format!("Topic: {}", label.topic));
    }
    let platform = label.platform().map_or(String::new(), |platform| format!("{platform}: "));
    page.block(&format!(
        "{platform}{} by {}{}.",
        count(activity.messages, "message"),
        count(people, "person"),
        span(activity)
    ));
    if elsewhere > 0 {
        page.block(&format!(
            "Filed under other conversations that have them too: {}.",
            count(elsewhere, "more message")
        ));
    }
    page
}

/// For a conversation that is cut into periods.
pub(crate) fn conversation(sources: Sources, book: &Book) -> Result<Page> {
    let mut people = HashMap::<u64, u64>::default();
    for share in book.volume.chapters.iter().flat_map(|chapter| &chapter.shares) {
        *people.entry(share.person).or_default() += share.activity.messages;
    }
    let mut page = heading(book.id, book.label, book.activity, people.len() as u64, book.volume.elsewhere());
    page.voices(sources.names, people.into_iter().collect())?;
    let mut main = Vec::new();
    for (_, chapter, thread) in best(book.highlights(), MAIN_THREADS_MAX, |(.., thread)| thread.rank()) {
        main.extend(page.thread(sources, &book.path_of(chapter), thread)?);
    }
    page.list("Main threads", &main);
    page.block("## By period\n\n| Period | Messages | Quoted | People | Main thread |\n|---|--:|--:|--:|---|");
    for chapter in book.volume.chapters.iter().rev() {
        let path = book.path_of(chapter);
        let main = chapter.highlights.first().map(|thread| page.thread(sources, &path, thread)).transpose()?;
        page.line(&format!(
            "| {} | {} | {} | {} | {} |",
            page.link(&chapter.period.name(), &path),
            number(chapter.activity.messages),
            number(chapter.quoted),
            number(chapter.shares.len() as u64),
            main.flatten().unwrap_or_default(),
        ));
    }
    Ok(page)
}
