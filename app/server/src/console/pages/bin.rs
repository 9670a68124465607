use annals_archive::Sightings;
use annals_ops::{
    Failure,
    operations::{
        approvals::Approve,
        bin::{Binned, ListBin, PAGE_BINNED},
        forgetting::{Applied, Apply, Preview, Step},
        masks,
    },
};
use annals_proto::Cause;
use annals_retention::{approval::Deed, aside::Aside};

use super::prelude::*;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let skip = visit.fields.optional("skip")?.unwrap_or(0);
    let binned = visit.call(ListBin { skip })?;
    Ok(Reply::Page(html! {
        @if binned.is_empty() {
            (empty("The bin is empty.", html! { "Messages that are forgotten, expire or are deleted at their source wait here until they are purged." }))
        } @else {
            p.muted { "Their words are hidden. Open one to read it, which is audited." }
            (table("Tombstoned messages", &["Message", "Conversation", "Sent", "Hidden", "Purge", "Action"], html! {
                @for it in &binned { (row(visit, it)) }
            }))
        }
        @if binned.len() == PAGE_BINNED { p { a.button href={ "/console/retention/bin?skip=" (skip + PAGE_BINNED) } { "Older" } } }
        details.card { summary { "Purge messages by hand" }
            (visit.form("retention/bin/preview", "stack", &[], html! { (selector(&visit.fields)) (treatments()) div { button { "Show what it would take" } } }))
        }
    }))
}

fn row(visit: &Visit<'_>, it: &Binned) -> Markup {
    let why = it.causes.iter().map(|cause| match cause {
        Cause::Manual => "by hand",
        Cause::Source => "at its source",
        Cause::Rule => "by a rule",
        Cause::ImportUndone => "with its import",
        Cause::Erasure | Cause::Redaction | Cause::Masked | Cause::Original => "for an erasure",
        Cause::Resemblance => "for resembling what was purged",
        Cause::Restriction => "by a restriction",
    });
    html! { tr.flows {
        td { (message_link(it.id)) }
        td { bdi { (it.conversation.name) } }
        td data-label="sent" { (day(it.sent_at)) }
        td data-label="hidden" { (day(it.hidden_at)) ", " (joined(why, " and ")) }
        td data-label="purge:" { @match it.purge_at {
            _ if !it.holds.is_empty() => { "Held by " (it.holds.join(", ")) },
            Some(at) => (time_left(at)),
            None => span.muted { "Not scheduled" },
        } }
        td { @if it.restorable {
            (visit.form("retention/bin/restore", "", &[("ids", &it.id.to_string())], html! { button.small aria-label={ "Restore " (it.id) } { "Restore" } }))
        } }
    } }
}

pub fn restore(visit: &Visit<'_>) -> Result<Reply> {
    let (ids, reason) = (visit.fields.list("ids")?, "restored from the bin".into());
    let applied = visit.call(Apply { step: Step::Restore, ids, reason, ..Apply::default() })?;
    match applied.refusals.first() {
        Some(refusal) => Err(Failure::new(annals_ops::Code::Refused, refusal.ground.clone(), "it stays in the bin")),
        None => Reply::done(format!("Restored {}.", messages(applied.changed)), "/console/retention/bin"),
    }
}

pub fn preview_purge(visit: &Visit<'_>) -> Result<Reply> {
    let (with_copies, keep_copies) = chosen_treatment(visit);
    let (selection, treatment) = (visit.fields.selection()?, masks::treatment(with_copies, keep_copies)?);
    let matching = selection.words_alone().unwrap_or_default().to_owned();
    let previewed = visit.call(Preview { step: Step::Purge, selection })?;
    let cut = if matching.is_empty() { String::new() } else { joined(&previewed.in_originals, " ") };
    let (redacted, takes_aside) =
        (joined(previewed.redacted(treatment), " "), previewed.aside.as_ref().is_some_and(Aside::takes_anything));
    let (count, ids) = (previewed.ids.len() as u64, joined(&previewed.ids, " "));
    let (shared, sightings) = (previewed.sightings.len() as u64, serde_json::json!(previewed.sightings).to_string());
    Ok(Reply::Page(html! {
        (figures(&[("Would be purged", count), ("Of them, in the bin", previewed.tombstoned), ("Kept by a guard", previewed.refusals.len() as u64), ("Not searchable in full", previewed.unsearchable)]))
        @for it in &previewed.sample { div.said { (byline(it, true)) p.text dir="auto" { (it.text[..it.text.floor_char_boundary(300)]) } } }
        @for it in previewed.refusals.iter().take(10) { p { (message_link(it.id)) " stays: " (it.ground) } }
        @if shared > 0 { p {
            "It also ends the selected sightings of " (messages(shared)) " that another mailbox has. What is shared stays in: "
            bdi { (joined(&previewed.kept_in, ", ")) } "."
        } }
        @if let Some(aside) = &previewed.aside {
            @if takes_aside || !cut.is_empty() {
                p { "It also takes the words out of the headers or technical fields of " (messages(previewed.in_originals.len() as u64)) ", out of "
                    (counted((aside.conversations.len() + aside.people.len()) as u64, "profile")) ", and with the whole of "
                    (counted((aside.reasons.len() + aside.terms.len() + aside.derived.len()) as u64, "typed text")) "." }
            }
            @for it in &aside.kept { p { "They stay in " (it.place) ": " (it.ground) } }
        } @else if !previewed.in_originals.is_empty() { p {
            "It leaves " (messages(previewed.in_originals.len() as u64)) " where only headers or technical fields have the words. Put " code { "original:" } " before a word to take those too."
        } }
        (following_notes(previewed.notes.len()))
        @if let Some(traces) = &previewed.traces { (copies(traces, treatment.in_words(false))) }
        @if count + shared > 0 || takes_aside || !cut.is_empty() { (visit.form("retention/bin/purge", "card stack", &[("ids", &ids), ("copies", visit.fields.text("copies")), ("matching", &matching), ("in_originals", &cut), ("redacted", &redacted), ("sightings", &sightings), ("scope", &previewed.scope), ("unsearchable", &previewed.unsearchable.to_string())], html! {
            (reason())
            (point_of_no_return(&format!("It purges {}.", messages(count)), "Purge them"))
            (approval())
        })) }
    }))
}

pub fn purge(visit: &Visit<'_>) -> Result<Reply> {
    visit.require_understanding()?;
    let (ids, reason) = (visit.fields.list("ids")?, visit.fields.text("reason").to_owned());
    let sightings: Vec<Sightings> = match visit.fields.text("sightings") {
        "" => Vec::new(),
        listed => serde_json::from_str(listed)
            .map_err(|_| Failure::usage("the sightings cannot be read", "preview the purge again"))?,
    };
    if visit.fields.has("approve") {
        let sightings = sightings.iter().map(|it| it.id).collect();
        visit.call(Approve {
            sightings,
            redacted: visit.fields.list("redacted")?,
            ..Approve::of_messages(Deed::Purge, ids, Some(reason))
        })?;
        return Reply::done("Approved. Someone else may now purge them.", "/console/retention/bin");
    }
    let (with_copies, keep_copies) = chosen_treatment(visit);
    let applied = visit.call(Apply {
        step: Step::Purge,
        ids,
        sightings,
        reason,
        scope: visit.fields.text("scope").into(),
        unsearchable: visit.fields.text("unsearchable").parse().ok(),
        with_copies,
        keep_copies,
        matching: visit.fields.given("matching"),
        in_originals: visit.fields.list("in_originals")?,
    })?;
    let kept = if applied.refused > 0 { format!(" A guard kept {}.", number(applied.refused)) } else { String::new() };
    let shared = match applied.sightings_ended {
        0 => String::new(),
        ended => format!(" Ended the selected sightings of {} that another mailbox keeps.", messages(ended)),
    };
    Reply::done(
        format!("Purged {}.{shared}{kept}{}", messages(applied.changed), copies_of(&applied)),
        "/console/audit/receipts",
    )
}

/// A sentence, or nothing if there were none.
pub(super) fn copies_of(applied: &Applied) -> String {
    let treatment = applied.copies_are.filter(|_| applied.copies > 0);
    treatment
        .map(|it| format!(" {} {}.", it.in_words(true), counted(applied.copies, "other message")))
        .unwrap_or_default()
}
