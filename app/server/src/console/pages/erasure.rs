use annals_ops::operations::{
    approvals::Approve,
    erasure::{Erase, Erased, ListErasures, PreviewErasure},
};
use annals_retention::{approval::Deed, erasure::RequestState};

use super::prelude::*;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let requests = visit.call(ListErasures {})?;
    Ok(Reply::Page(html! {
        (visit.form("retention/erasure/preview", "card stack", &[], html! {
            h2 { "Erase a person" }
            label { "Who, by name, address or id" input type="text" name="person" value=(visit.fields.text("person")) required; }
            (treatments())
            div { button.primary { "Show what it would take" } " " a href="/console/admin/people" { "Or choose from the people" } }
        }))
        h2 { "Requests" }
        @if requests.is_empty() {
            (empty("No erasure has been requested.", html! { "Each request is listed here with its due date, what is withheld, and its receipts." }))
        } @else {
            (table("Erasure requests", &["Person", "State", "Received", "Due", "#Purged", "Withheld", "Receipts"], html! { @for it in requests.iter().rev() { tr {
                td { (joined(&it.people, ", ")) }
                td { span.badge.good[it.state == RequestState::Done].bad[it.state == RequestState::Overdue] { (spelled(&it.state)) } }
                td { (day(it.received_at)) }
                td { (day(it.due_at)) }
                td.number { (number(it.purged)) }
                td { (withheld(&it.withheld)) }
                td { (receipt_links(&it.receipts)) }
            } } }))
        }
    }))
}

fn remainder(erased: &Erased, is_done: bool) -> Markup {
    let (traces, aside) = (&erased.traces, &erased.aside);
    html! {
        (following_notes(erased.notes.len()))
        @if *aside != Default::default() {
            (card("Outside the messages, their name stays in", html! { ul {
                @if !aside.derived.is_empty() { li { "The corrections, answers or findings " (joined(&aside.derived, ", ")) ". " code { "annals derived purge" } " takes one." } }
                @if !aside.reasons.is_empty() { li { "The reasons of the entries " (joined(&aside.reasons, ", ")) ". " code { "annals audit purge-reason" } " takes one." } }
                @if !aside.policies.is_empty() { li { "The versions " (joined(&aside.policies, ", ")) " of the policy." } }
                @if !aside.terms.is_empty() { li { "The terms of the entries " (joined(&aside.terms, ", ")) ". " code { "annals audit purge-terms" } " takes one, once it has ended." } }
                @if !aside.permanent_terms.is_empty() { li { "The terms of the entries " (joined(&aside.permanent_terms, ", ")) ", for good." } }
            } }))
        }
        @if !erased.grounds.is_empty() { (card("Withheld", html! { p { "These are hidden now, and purged when their ground ends." } (withheld(&erased.grounds)) })) }
        @if erased.copies + erased.mentions > 0 || !traces.conversations.is_empty() { (card("In other people's messages", html! {
            (copies(traces, erased.copies_are.in_words(is_done)))
            @if erased.mentions > 0 { p { "Their name or address stays in " (messages(erased.mentions)) ": " (message_links(&traces.mentions)) } }
            @if !traces.conversations.is_empty() { p { "Unless it is withheld, their name goes from the name or topic of " (joined(&traces.conversations, ", ")) "." } }
        })) }
    }
}

pub fn preview(visit: &Visit<'_>) -> Result<Reply> {
    let (person, (with_copies, keep_copies)) = (visit.fields.text("person"), chosen_treatment(visit));
    let shown = visit.call(PreviewErasure { people: vec![person.into()], with_copies, keep_copies })?;
    let (erased, people) = (&shown.erased, joined(&shown.erased.people, " "));
    let quotes = if erased.copies_redacted {
        format!(", and redacts {}", counted(erased.copies, "quote"))
    } else {
        String::new()
    };
    let agreed = [("people", people.as_str()), ("copies", visit.fields.text("copies")), ("shown", &shown.shown)];
    Ok(Reply::Page(html! {
        (card("Who", html! {
            (identities(&shown.identities))
            @if !shown.similar.is_empty() {
                p { "These look similar, and are left alone unless you " a href="/console/admin/people" { "link them" } " first:" }
                (identities(&shown.similar))
            }
        }))
        (figures(&[("To be purged", erased.purged), ("Withheld", erased.withheld), ("Copies", erased.copies), ("Mentions", erased.mentions), ("Reactions", erased.reactions)]))
        (remainder(erased, false))
        (visit.form("retention/erasure/erase", "card stack", &agreed, html! {
            div.grid { (required("The request's reference, and not their name", "reason")) (input("Received, if not today", "received", "date", "")) }
            (point_of_no_return(&format!("It purges {}{quotes}.", messages(erased.purged)), "Erase this person"))
            (approval())
        }))
    }))
}

pub fn erase(visit: &Visit<'_>) -> Result<Reply> {
    visit.require_understanding()?;
    let (fields, (with_copies, keep_copies)) = (&visit.fields, chosen_treatment(visit));
    if fields.has("approve") {
        let (deed, people) = (Deed::erasure(with_copies), fields.list("people")?);
        visit.call(Approve { people, ..Approve::of_messages(deed, Vec::new(), fields.given("reason")) })?;
        return Reply::done("Approved. Someone else may now erase them.", "/console/retention/erasure");
    }
    let (people, reason, shown) =
        (fields.list("people")?, fields.text("reason").into(), Some(fields.text("shown").into()));
    let erased = visit.call(Erase {
        people,
        with_copies,
        keep_copies,
        reason,
        received: fields.given("received"),
        due: None,
        shown,
    })?;
    Ok(Reply::Page(html! {
        p.notice.good role="status" { "Purged " (messages(erased.purged)) ". The request was due by " (day(erased.due_at)) "." }
        (remainder(&erased, true))
        (card("For the requester", html! {
            @if erased.receipts.is_empty() { p { "There will be a receipt once something has been purged." } }
            p { (receipt_links(&erased.receipts)) }
            p.muted { "A receipt is signed, can be printed, and holds no erased content." }
        }))
    }))
}
