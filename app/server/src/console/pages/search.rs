use annals_compiler::{answers::Answer, grounding::Statement};
use annals_ops::operations::{
    asking::Ask,
    searching::{Found, Search, SearchWithTotal},
};

use super::prelude::*;
use crate::console::layout::problem;

const PAGE_RESULTS: usize = 20;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let (fields, selection) = (&visit.fields, visit.fields.selection()?);
    let is_filtered = selection != Default::default();
    let outcome = match fields.given("q") {
        None => Ok(empty(
            "Look for words, or ask a question.",
            html! {
                "You can also write " code { "\"a phrase\"" } ", " code { "-excluded" } ", " code { "from:name" } ", "
                code { "in:room" } ", " code { "has:file" } " and " code { "after:2026-03-01" } ". A query such as "
                code { "(invoice OR bill*) NOT draft" } " is run exactly."
            },
        )),
        Some(question) if fields.has("part") => {
            visit.call(Ask { question, selection, ..Ask::default() }).map(|it| answer(&it))
        }
        // A model can take a minute.
        Some(_) if fields.has("ask") => Ok(deferred(&address("search", &fields.with("ask", "yes")))),
        Some(query) => {
            let (offset, as_of) = (fields.optional("offset")?.unwrap_or(0), fields.given("as_of"));
            let search = Search { query, selection, limit: PAGE_RESULTS, offset, as_of, ..Search::default() };
            visit.call(SearchWithTotal(search)).map(|found| results(visit, &found, offset))
        }
    };
    let outcome = outcome.unwrap_or_else(|failure| problem(&failure));
    if fields.text("part") == "only" {
        return Ok(Reply::Page(outcome));
    }
    Ok(Reply::Page(html! {
        form.stack action="/console/search" role="search" {
            div.row {
                input.grow type="search" name="q" value=(fields.text("q")) aria-label="Words or a question"
                    placeholder="Words or a question" autofocus[!fields.has("q")];
                button.primary { "Search" }
                button name="ask" value="yes" { "Ask" }
            }
            details open[is_filtered || fields.has("as_of")] {
                summary { "Filters" }
                div.grid { (filters(fields)) (input("As it was known on", "as_of", "date", fields.text("as_of"))) }
            }
        }
        (outcome)
    }))
}

fn results(visit: &Visit<'_>, found: &Found, offset: usize) -> Markup {
    let end = offset.saturating_add(found.results.len());
    let page = |offset: usize| address("search", &visit.fields.with("offset", &offset.to_string()));
    html! {
        @if let Some(notice) = &found.notice { p.notice.warn { "The query was " (notice) "." } }
        @if let Some(query) = &found.read_as { p.muted { "Run exactly, as " code { (query) } } }
        @if !found.results.is_empty() { p.muted { "Results " (offset + 1) " to " (end) " of " (found.total) } }
        @if let Some(hidden) = found.hidden.filter(|&hidden| hidden > 0) {
            p.muted { "Not counted, being hidden, masked or an erased person's: " (hidden) }
        }
        @if found.total == 0 {
            (empty("Nothing that you may read matches.", html! { "Try fewer or other words, or take away a filter." }))
        }
        @for message in &found.results { article.card.result {
            (byline(message, true))
            a.plain href=(message_address(message.id)) dir="auto" {
                @if !message.subject.is_empty() { strong { (message.subject) } br; }
                @for part in &message.snippet { @if part.matched { mark { (part.text) } } @else { (part.text) } }
                @if message.snippet.is_empty() { "Open the message" }
            }
            @if let Some(duplicates) = &message.duplicates { details.muted {
                summary { (counted(duplicates.count, "duplicate")) }
                (message_links(&duplicates.ids))
            } }
        } }
        div.row {
            @if offset > 0 { a.button href=(page(offset.saturating_sub(PAGE_RESULTS))) { "Previous" } }
            @if let Some(next) = found.next_offset { a.button href=(page(next)) { "Next" } }
        }
    }
}

pub(super) fn claims(all: &[Statement]) -> Markup {
    html! { @for claim in all {
        p.text dir="auto" { (claim.text) }
        @for evidence in &claim.evidence { blockquote dir="auto" { (evidence.quotation) " " (message_link(evidence.id)) } }
    } }
}

fn answer(answer: &Answer) -> Markup {
    html! {
        @if !answer.found { (empty("The archive has no answer to this.", html! {
            @if let Some(missing) = answer.what_is_missing() { (missing) " " }
            "Try other words, or search instead."
        })) }
        @if let Some(why) = &answer.fallback { p.notice.warn { "The model's answer was not used: " (why) } }
        @if !answer.claims.is_empty() {
            (card("Answer", html! {
                (claims(&answer.claims))
                p.muted { "Written by " (answer.model.as_deref().unwrap_or_default()) ". Each quotation was checked against its message." }
            }))
        }
        @for it in &answer.corrections { p.notice.warn { (message_link(it.id)) " was corrected by " (actor(&it.by)) ": " (it.text) } }
        @if !answer.passages.is_empty() { h2 { (if answer.found { "What was said" } else { "The nearest passages" }) } }
        @for passage in &answer.passages { article.card {
            @for source in &passage.messages { div.said {
                p.byline { strong { bdi { (source.author) } } span { bdi { (source.conversation) } } span { (day(source.sent_at)) } (message_link(source.id)) }
                @if source.quoted { p.muted { "Quoting or forwarding someone else:" } }
                p.text dir="auto" { (source.text) }
            } }
            @if let Some(page) = &passage.page { p.muted { "On the page " (page_link(&page.wiki, &page.path, &page.title)) } }
        } }
        @if !answer.notes.is_empty() { h2 { "Agents' notes" } }
        @for note in &answer.notes { article.card { div.said {
            p.byline { strong { bdi { (note.author) } } span { (day(note.at)) } span { (note.id) } @if let Some(record) = note.record() { span { (record) } } }
            p.text dir="auto" { (note.text) }
        } } }
    }
}
