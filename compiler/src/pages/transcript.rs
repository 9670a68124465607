//! What was said in one conversation over one period?
//!
//! It goes by the links that the source states, and otherwise by time: an inferred thread is too unsure to reorder
//! a record by. It depends on no other chapter, so it links to nothing that may come and go.

use std::cmp::Reverse;

use annals_archive::Result;
use annals_proto::{Channel, ConversationId, Micros};

use super::{Page, claims::correction_line, page::span};
use crate::chapter::is_one_stream;
use crate::{
    chapter::{Entry, Place},
    corrections::Corrections,
    ledger::Activity,
    markdown::{count, inline, number, push_block},
    names::Names,
    period::{MINUTE, Period, civil, day_name, elapsed},
    quote::{Quote, fitting_length},
};

/// Chat messages that name no parent are one exchange until a pause this long, or until there are this many.
const PAUSE: Micros = 30 * MINUTE;
const EXCHANGE_MESSAGES_MAX: usize = 50;
/// Only a day can have more, since longer periods are split.
const PAGE_QUOTES_MAX: usize = 2000;
/// On a page that cannot hold everything, so that no one thread takes it all.
const THREAD_QUOTES_MAX: usize = 100;
/// With citations and escapes, a page stays near what GitHub will render.
const PAGE_WORDS_BYTES_MAX: usize = 400 << 10;

struct Exchange {
    /// Oldest first, and never empty.
    places: Vec<usize>,
    /// Its source links its messages. Otherwise they only follow one another closely.
    is_stated: bool,
    /// How many of its first messages the page quotes.
    quoted: usize,
}

/// In the order in which they began.
fn exchanges(entries: &[Entry], channel: Channel) -> Vec<Exchange> {
    let (mut exchanges, mut exchange_of) = (Vec::<Exchange>::new(), Vec::with_capacity(entries.len()));
    for (place, entry) in entries.iter().enumerate() {
        let group = entry.group.filter(|_| !is_one_stream(channel));
        let goes_on = |last: &Exchange| {
            let gap = elapsed(entries[last.places[last.places.len() - 1]].quote.sent_at, entry.quote.sent_at);
            !last.is_stated && last.places.len() < EXCHANGE_MESSAGES_MAX && gap.is_some_and(|gap| gap < PAUSE)
        };
        if group == Some(place) || (group.is_none() && !exchanges.last().is_some_and(goes_on)) {
            exchanges.push(Exchange { places: Vec::new(), is_stated: group.is_some(), quoted: 0 });
        }
        exchange_of.push(group.filter(|&first| first < place).map_or(exchanges.len() - 1, |first| exchange_of[first]));
        exchanges[exchange_of[place]].places.push(place);
    }
    give_room(&mut exchanges, entries);
    exchanges
}

/// Those with the most people first. One that does not fit gives way to smaller ones.
fn give_room(exchanges: &mut [Exchange], entries: &[Entry]) {
    if entries.len() <= PAGE_QUOTES_MAX {
        return exchanges.iter_mut().for_each(|exchange| exchange.quoted = exchange.places.len());
    }
    let (mut room, exchange_max) = (PAGE_QUOTES_MAX, THREAD_QUOTES_MAX.max(PAGE_QUOTES_MAX / exchanges.len()));
    let mut ranked: Vec<_> = exchanges.iter_mut().collect();
    ranked.sort_by_cached_key(|exchange| {
        let people = exchange.places.iter().map(|&place| &entries[place]).filter(|entry| !entry.by_bot);
        let mut authors: Vec<_> = people.map(|entry| entry.quote.author).collect();
        authors.sort_unstable();
        authors.dedup();
        Reverse((authors.len(), exchange.places.len()))
    });
    for exchange in ranked {
        let wanted = exchange.places.len().min(exchange_max);
        if wanted <= room {
            exchange.quoted = wanted;
            room -= wanted;
        }
    }
}

/// Also gives how many messages it quotes, and tells each entry the heading that it stands under.
pub(crate) fn transcript(
    names: &Names,
    corrections: &Corrections,
    place: &Place,
    entries: &mut [Entry],
) -> Result<(Page, u64)> {
    let mut exchanges = exchanges(entries, place.label.channel);
    exchanges.retain(|exchange| exchange.quoted > 0);
    let quoted = || exchanges.iter().flat_map(|exchange| &exchange.places[..exchange.quoted]);
    let bytes_max =
        fitting_length(quoted().map(|&place| entries[place].quote.words.len()).collect(), PAGE_WORDS_BYTES_MAX);
    let quoted = quoted().count() as u64;
    let mut writer = Writer { page: heading(place, entries, quoted), names, corrections, bytes_max };
    let mut heading = None;
    for exchange in &exchanges {
        let day = entries[exchange.places[0]].day();
        let is_new_day = heading.replace(day) != Some(day);
        if is_new_day {
            writer.page.block(&format!("## {}", day_name(day)));
        }
        exchange.places[..exchange.quoted].iter().for_each(|&place| entries[place].heading = day);
        writer.exchange(exchange, entries, is_new_day)?;
    }
    Ok((writer.page, quoted))
}

fn heading(place: &Place, entries: &[Entry], quoted: u64) -> Page {
    let (label, id) = (place.label, ConversationId(place.conversation));
    let activity: Activity = entries.iter().map(|entry| Activity::on(entry.day())).sum();
    let period = if place.period == Period::WHOLE { "all messages".into() } else { place.period.name() };
    let mut page = Page::new(place.path(), "transcript", &format!("{}, {period}", label.name));
    page.fields.push(format!("messages: {}", activity.messages));
    page.source = Some(id.to_string());
    page.lead_to(&page.link(&label.shown, &label.path()));
    for (word, period) in [("Earlier", place.previous), ("Later", place.next)] {
        if let Some(period) = period {
            page.lead_to(&format!("{word}: {}", page.link(&period.name(), &label.transcript_path(period))));
        }
    }
    page.block(&format!("{}{}.", count(activity.messages, "message"), span(activity)));
    if quoted < activity.messages {
        let since = activity.first.map_or(String::new(), |_| format!(" --since {}", day_name(activity.first)));
        page.block(&format!(
            "This page quotes {} of them, from the threads in which the most people took part, and leaves out {}. \
             `annals list --conversation {id}{since}` shows them all.",
            number(quoted),
            number(activity.messages - quoted),
        ));
    }
    page
}

struct Writer<'a> {
    page: Page,
    names: &'a Names<'a>,
    corrections: &'a Corrections,
    /// Of one message's words.
    bytes_max: usize,
}

impl Writer<'_> {
    fn exchange(&mut self, exchange: &Exchange, entries: &[Entry], is_under_heading: bool) -> Result<()> {
        let (opening, mut previous) = (exchange.places[0], None);
        let mut subject = if exchange.is_stated { &entries[opening].quote.subject[..] } else { "" };
        if !subject.is_empty() {
            self.page.block(&format!("### {}", inline(subject)));
        } else if !is_under_heading {
            self.page.block("---");
        }
        for &place in &exchange.places[..exchange.quoted] {
            let (Entry { quote, parent, is_reply, .. }, mut notes) = (&entries[place], Vec::new());
            let nested = exchange.is_stated && place != opening;
            match *parent {
                Some(parent) if Some(parent) == previous && nested => {}
                Some(parent) if parent != opening || !nested => {
                    notes.push(format!("answers `{}`", entries[parent].quote.id))
                }
                None if *is_reply && !nested => notes.push("answers a message that is not on this page".into()),
                _ => {}
            }
            if !quote.subject.is_empty()
                && (subject.is_empty() || !(quote.subject.contains(subject) || subject.contains(&quote.subject)))
            {
                subject = &quote.subject;
                notes.push(format!("subject: {}", inline(subject)));
            }
            self.quote(quote, notes, nested)?;
            previous = Some(place);
        }
        let unquoted = (exchange.places.len() - exchange.quoted) as u64;
        if unquoted > 0 {
            self.page.block(&format!("This thread goes on for {}.", count(unquoted, "more message")));
        }
        Ok(())
    }

    /// A citation and the words under it. `notes` are Markdown. A `nested` quote stands under the one before.
    fn quote(&mut self, quote: &Quote, mut notes: Vec<String>, nested: bool) -> Result<()> {
        let (text, label) = (&mut self.page.text, self.names.person(quote.author)?);
        let author = label.as_ref().map_or("Unknown author", |label| &label.shown);
        let time = quote.sent_at.map(civil);
        let time = time.map_or("undated".into(), |at| format!("{} {:02}:{:02}", at.date(), at.hour(), at.minute()));
        let (start, indent) = if nested { ("- ", "  ") } else { ("", "") };
        text.push_str(&format!("\n{start}**{author}** · {time} · `{}`", quote.id));
        let correction = self.corrections.of(quote.id);
        notes.extend(quote.edited.then(|| "edited".into()));
        notes.extend(correction.map(|_| "superseded".into()));
        notes.extend(quote.reactions.iter().map(|(emoji, people)| format!("{} ×{people}", inline(emoji))));
        notes.iter().for_each(|note| text.extend([" · ", note]));
        text.push('\n');
        let words = quote.within(self.bytes_max);
        push_block(text, if nested { "  > " } else { "> " }, words);
        let files = (!quote.files.is_empty()).then(|| format!("Attached: {}", inline(&quote.files.join(", "))));
        let cut = (quote.is_cut || words.len() < quote.words.len())
            .then(|| format!("Cut short; `annals show {}` has the rest.", quote.id));
        let borrowed = quote.is_borrowed.then(|| "It only quotes or forwards other text.".into());
        for remark in [cut, borrowed, files, correction.map(correction_line)].into_iter().flatten() {
            text.extend(["\n", indent, &remark, "\n"]);
        }
        Ok(())
    }
}
