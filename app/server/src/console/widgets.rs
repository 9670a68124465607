//! The parts that pages share. All text reaches HTML through `maud`, which escapes it.

use annals_ops::ShownMessage;
use annals_proto::{MessageId, Position, State};
use annals_retention::{copies::Traces, erasure::Withholding, people::Identity};
use maud::{Markup, html};

use super::{
    visit::{Fields, address},
    words::{channel, counted, day, messages, number, time},
};

const IDS_SHOWN_MAX: usize = 12;

/// The script puts the page at `url` here. Without it, the link does.
pub fn deferred(url: &str) -> Markup {
    let url = format!("{url}{}part=", if url.contains('?') { '&' } else { '?' });
    html! { div.loading data-load={ (url) "only" } aria-busy="true" { a href={ (url) "all" } { "Working it out…" } } }
}

pub fn empty(title: &str, what_to_do: Markup) -> Markup {
    html! { div.empty { p { strong { (title) } } p { (what_to_do) } } }
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

pub fn figures(all: &[(&str, u64)]) -> Markup {
    html! { dl.figures { @for (label, count) in all { div { dt { (label) } dd { (number(*count)) } } } } }
}

/// A heading that begins with `#` is of a column of numbers. It scrolls sideways on a phone, so it takes focus.
pub fn table(label: &str, headings: &[&str], rows: Markup) -> Markup {
    html! {
        div.scrolls tabindex="0" role="group" aria-label=(label) {
            table {
                thead { tr { @for heading in headings {
                    th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                } } }
                tbody { (rows) }
            }
        }
    }
}

pub fn input(label: &str, name: &str, kind: &str, value: &str) -> Markup {
    html! { label { (label) input type=(kind) name=(name) value=(value); } }
}

pub fn required(label: &str, name: &str) -> Markup {
    html! { label { (label) input type="text" name=(name) required; } }
}

pub fn reason() -> Markup {
    required("Reason, for the audit trail", "reason")
}

pub fn checkbox(label: &str, name: &str) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value="yes"; (label) } }
}

/// Values, and how each reads.
pub fn select(label: &str, name: &str, chosen: &str, options: &[(&str, &str)]) -> Markup {
    html! { label { (label) select name=(name) {
        @for (value, text) in options { option value=(value) selected[*value == chosen] { (text) } }
    } } }
}

pub fn filters(fields: &Fields) -> Markup {
    let texts = [("Conversation", "conversation"), ("Written by", "person"), ("Source or channel", "source")];
    html! {
        @for (label, name) in texts { (input(label, name, "text", fields.text(name))) }
        (input("From", "since", "date", fields.text("since")))
        (input("Until", "until", "date", fields.text("until")))
        (input("Exact query, such as (a OR b) NOT c*", "where", "text", fields.text("where")))
    }
}

pub fn selector(fields: &Fields) -> Markup {
    html! { fieldset.grid {
        legend { "Which messages? They must meet all that you fill in." }
        (filters(fields))
        (input("Written by or sent to", "involving", "text", ""))
        (input("With all these words", "matching", "text", ""))
        (input("Message ids", "ids", "text", fields.text("ids")))
    } }
}

/// For whatever cannot be undone.
pub fn point_of_no_return(takes: &str, button: &str) -> Markup {
    html! { div.danger {
        label.check {
            input type="checkbox" name="understood" value="yes" required;
            span { strong { "This cannot be undone." } " " (takes) }
        }
        button.destroy { (button) }
    } }
}

/// Follows `point_of_no_return`, for a second approver.
pub fn approval() -> Markup {
    html! { p.muted { "If the policy asks for a second person, and you are that: " button.small name="approve" value="yes" { "Only approve it" } } }
}

pub fn message_address(id: MessageId) -> String {
    format!("/console/message?id={id}#{id}")
}

pub fn message_link(id: MessageId) -> Markup {
    html! { a.id href=(message_address(id)) { (id) } }
}

pub fn message_links(ids: &[MessageId]) -> Markup {
    html! {
        @for id in ids.iter().take(IDS_SHOWN_MAX) { (message_link(*id)) " " }
        @if ids.len() > IDS_SHOWN_MAX { "and " (number((ids.len() - IDS_SHOWN_MAX) as u64)) " more" }
    }
}

pub fn byline(message: &ShownMessage, with_place: bool) -> Markup {
    html! { p.byline {
        strong { bdi { (if message.author.name.is_empty() { "Nobody named" } else { &message.author.name }) } }
        @if with_place { span { bdi { (message.conversation.name) } " · " (channel(message.channel)) } }
        span { (time(message.sent_at)) @if message.edited_at.is_some() { " · edited" } }
        @if message.state != State::Live { span.badge.warn { "tombstoned" } }
        (message_link(message.id))
    } }
}

pub fn page_link(wiki: &str, path: &str, title: &str) -> Markup {
    html! { a href=(address("wiki", &[("wiki", wiki), ("page", path)])) { bdi { (title) } } }
}

pub fn receipt_links(positions: &[Position]) -> Markup {
    html! { @for position in positions {
        a href={ "/console/audit/receipts/print?position=" (position) } { "Receipt " (position) } " "
    } }
}

pub fn identities(all: &[Identity]) -> Markup {
    html! { ul { @for it in all {
        li { bdi { (it.name) } " " span.muted { (channel(it.channel)) " · " (it.id) @for address in &it.addresses { " · " bdi { (address) } } } }
    } } }
}

pub fn withheld(all: &[Withholding]) -> Markup {
    html! { ul { @for it in all { li {
        strong { (it.ground) } ", until " @if it.until.is_some() { (day(it.until)) } @else { "that ends" } ": "
        (messages(it.messages.len() as u64))
        @if !it.parts.is_empty() { ", parts of " (messages(it.parts.len() as u64)) }
        @if !it.profiles.is_empty() { ", " (counted(it.profiles.len() as u64, "profile")) }
        @if !it.conversations.is_empty() { ", the name of " (counted(it.conversations.len() as u64, "conversation")) }
        " " (message_links(&it.messages))
    } } } }
}

pub fn treatments() -> Markup {
    html! { label { "Quotes and forwards in other messages" select name="copies" {
        option value="" { "Mask them, which can be undone" }
        option value="destroy" { "Destroy them" }
        option value="keep" { "Leave them" }
    } } }
}

/// `with_copies` and `keep_copies`, as `treatments` gave them.
pub fn chosen_treatment(visit: &super::visit::Visit<'_>) -> (bool, bool) {
    (visit.fields.text("copies") == "destroy", visit.fields.text("copies") == "keep")
}

pub fn copies(traces: &Traces, lead: &str) -> Markup {
    html! { @if !traces.copies.is_empty() {
        p { (lead) " " (counted(traces.copies.len() as u64, "other message")) ": " (message_links(&traces.copies)) }
    } }
}

/// For the preview of whatever purges messages.
pub fn following_notes(count: usize) -> Markup {
    html! { @if count > 0 { p { "Agents' notes and outcomes that rest on them, and follow them: " (number(count as u64)) "." } } }
}
