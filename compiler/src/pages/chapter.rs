//! What was said in one conversation over one period?

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::Result;
use annals_proto::{ConversationId, MessageId};
use foldhash::HashMap;

use super::{Page, Sources, conversation, page::span};
use crate::{
    ledger::{Activity, Chapter, Highlight, Share},
    markdown::{count, inline, number},
    names::Label,
    period::{Period, day_name, month_of, start_of},
    quote::{self, Quote},
    short_hash,
    threads::{self, Thread},
};

/// With citations and escapes, a page stays near what GitHub will render.
const PAGE_WORDS_BYTES_MAX: usize = 400 << 10;
const MAIN_THREADS_MAX: usize = 5;
/// A shorter page is read as fast as a list of its threads.
const MESSAGES_WORTH_A_LIST: u64 = 25;

/// Where a chapter stands in its conversation.
pub(crate) struct Place<'a> {
    pub conversation: u64,
    pub period: Period,
    label: &'a Label,
    previous: Option<Period>,
    next: Option<Period>,
    /// Told only if this is the conversation's one page.
    elsewhere: u64,
}

impl<'a> Place<'a> {
    pub fn all(conversation: u64, label: &'a Label, periods: &[Period], elsewhere: u64) -> Vec<Self> {
        let place = |(index, &period): (usize, &Period)| {
            let (previous, next) = (periods[..index].last().copied(), periods.get(index + 1).copied());
            Self { conversation, period, label, previous, next, elsewhere }
        };
        periods.iter().enumerate().map(place).collect()
    }

    pub fn path(&self) -> String {
        self.label.chapter_path(self.period)
    }

    pub fn setting(&self) -> u64 {
        let [previous, next] = [self.previous, self.next].map(|period| period.map(Period::suffix).unwrap_or_default());
        short_hash(format!("{} {previous} {next}", self.label.hash()))
    }
}

pub(crate) fn chapter(sources: Sources, place: &Place) -> Result<(Page, Chapter)> {
    let Sources { reader, names } = sources;
    let threads = threads::gather(reader, names, place.conversation, place.period, place.label.channel)?;
    let quotes = open_quoted(sources, &threads)?;
    let chapter = summarise(place, &threads, &quotes);
    let mut page = heading(place, &chapter);
    page.voices(names, chapter.shares.iter().map(|share| (share.person, share.activity.messages)).collect())?;
    if chapter.activity.messages >= MESSAGES_WORTH_A_LIST {
        let main = chapter.highlights.iter().take(MAIN_THREADS_MAX);
        let lines = main.filter_map(|thread| page.thread(sources, &page.path, thread).transpose());
        let lines = lines.collect::<Result<Vec<_>>>()?;
        page.list("Main threads", &lines);
    }

    let mut day = None;
    for thread in threads.iter().filter(|thread| thread.quoted > 0) {
        let is_new_day = day.replace(thread.entries[0].day()) != Some(thread.entries[0].day());
        if is_new_day {
            page.block(&format!("## {}", day_name(thread.entries[0].day())));
        }
        write_thread(&mut page, sources, thread, &quotes, is_new_day)?;
    }
    Ok((page, chapter))
}

fn open_quoted(Sources { reader, names }: Sources, threads: &[Thread]) -> Result<HashMap<MessageId, Quote>> {
    let mut ids: Vec<_> =
        threads.iter().flat_map(|thread| &thread.entries[..thread.quoted]).map(|entry| entry.id).collect();
    ids.sort_unstable();
    let rows = ids.into_iter().map(|id| Ok((id, reader.row(id)?.unwrap_or_default())));
    let mut quotes = Quote::open(reader, names, rows.collect::<Result<Vec<_>>>()?)?;
    quote::fit(&mut quotes, PAGE_WORDS_BYTES_MAX);
    Ok(quotes.into_iter().map(|quote| (quote.id, quote)).collect())
}

fn summarise(place: &Place, threads: &[Thread], quotes: &HashMap<MessageId, Quote>) -> Chapter {
    let (mut activity, mut shares) = (Activity::default(), BTreeMap::<u64, Share>::new());
    for entry in threads.iter().flat_map(|thread| &thread.entries) {
        activity.add(Activity::on(entry.day()));
        let share = shares.entry(entry.author).or_insert(Share { person: entry.author, ..Share::default() });
        share.activity.add(Activity::on(entry.day()));
    }
    shares.remove(&0);
    let mut answered = Vec::new();
    for thread in threads.iter().filter(|thread| thread.quoted > 0) {
        let highlight = thread.highlight();
        if highlight.people > 1 {
            let opening = thread.headline(quotes);
            answered.push((Highlight { opening: opening.id.0, ..highlight }, opening));
        }
    }
    answered.sort_unstable_by_key(|(highlight, _)| highlight.rank());
    let (mut highlights, mut months) = (Vec::new(), BTreeSet::new());
    for (highlight, opening) in answered {
        if let Some(share) = shares.get_mut(&opening.author).filter(|_| !opening.is_reply) {
            share.began.get_or_insert(highlight);
        }
        if months.insert(month_of(highlight.day.map(start_of))) || highlights.len() < MAIN_THREADS_MAX {
            highlights.push(highlight);
        }
    }
    Chapter {
        period: place.period,
        setting: place.setting(),
        activity,
        quoted: threads.iter().map(|thread| thread.quoted as u64).sum(),
        shares: shares.into_values().collect(),
        highlights,
    }
}

fn heading(place: &Place, chapter: &Chapter) -> Page {
    let (label, messages, people) = (place.label, chapter.activity.messages, chapter.shares.len() as u64);
    if place.period == Period::WHOLE {
        return conversation::heading(place.conversation, label, chapter.activity, people, place.elsewhere);
    }
    let id = ConversationId(place.conversation);
    let title = format!("{}, {}", label.name, place.period.name());
    let mut page =
        Page::new(place.path(), "period", &title, &[format!("conversation: {id}"), format!("messages: {messages}")]);
    let mut links = vec![page.index_link(), page.link(&label.shown, &label.path())];
    for (word, period) in [("Earlier", place.previous), ("Later", place.next)] {
        links
            .extend(period.map(|period| format!("{word}: {}", page.link(&period.name(), &label.chapter_path(period)))));
    }
    page.block(&links.join(" · "));
    page.block(&format!("{} by {}{}.", count(messages, "message"), count(people, "person"), span(chapter.activity)));
    if chapter.quoted < messages {
        let first_day = day_name(chapter.activity.first);
        let since = chapter.activity.first.map_or(String::new(), |_| format!(" --since {first_day}"));
        page.block(&format!(
            "This page quotes {} of them, from the threads in which the most people took part, and leaves out {}. \
             `annals list --conversation {id}{since}` shows them all.",
            number(chapter.quoted),
            number(messages - chapter.quoted),
        ));
    }
    page
}

fn write_thread(
    page: &mut Page,
    sources: Sources,
    thread: &Thread,
    quotes: &HashMap<MessageId, Quote>,
    is_under_heading: bool,
) -> Result<()> {
    let (opening, mut previous) = (thread.entries[0].id, None);
    let mut subject = quotes.get(&opening).filter(|_| thread.is_stated).map_or("", |quote| &quote.subject);
    if !subject.is_empty() {
        page.block(&format!("### {}", inline(subject)));
    } else if !is_under_heading {
        page.block("---");
    }
    for entry in &thread.entries[..thread.quoted] {
        let Some(quote) = quotes.get(&entry.id) else { continue };
        let mut notes = Vec::new();
        let nested = thread.is_stated && entry.id != opening;
        match entry.parent {
            Some(parent) if Some(parent) == previous && nested => {}
            Some(parent) if parent != opening || !nested => notes.push(format!("answers `{parent}`")),
            None if entry.is_reply && !nested => notes.push("answers a message that is not on this page".into()),
            _ => {}
        }
        // A reply's subject is mostly the same one behind a prefix.
        if !quote.subject.is_empty()
            && (subject.is_empty() || !(quote.subject.contains(subject) || subject.contains(&quote.subject)))
        {
            subject = &quote.subject;
            notes.push(format!("subject: {}", inline(subject)));
        }
        page.quote(&page.person_link(sources.names, quote.author)?, quote, &notes, nested);
        previous = Some(entry.id);
    }
    if thread.quoted < thread.entries.len() {
        page.block(&format!(
            "This thread goes on for {}.",
            count((thread.entries.len() - thread.quoted) as u64, "more message")
        ));
    }
    Ok(())
}
