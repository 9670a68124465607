use annals_ops::operations::retention::{ApplyPlan, ApprovePlan, PlanRetention, Planned, RecallPlan};
use annals_retention::plan::Tally;

use super::prelude::*;

const LINES_SHOWN_MAX: usize = 100;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let Planned { mut plan, traces, .. } = match visit.fields.given("plan") {
        Some(plan) => Planned { plan: visit.call(RecallPlan { plan })?, ids: None, traces: None },
        None => visit.call(PlanRetention { at: visit.fields.given("at"), ..PlanRetention::default() })?,
    };
    plan.lines.sort_by_key(|line| std::cmp::Reverse((line.counts.purge, line.counts.tombstone)));
    let Tally { tombstone, purge, held, restore } = plan.counts;
    let waiting = [
        (plan.in_grace, "waiting for the grace to run"),
        (plan.kept, "expired, but still kept by a rule"),
        (plan.undated, "with a missing or absurd date, and so no expiry"),
    ];
    Ok(Reply::Page(html! {
        @if let Some(doubt) = &plan.clock_doubt { p.notice.warn { (advice(doubt)) } }
        p.muted { @if plan.id.is_some() { "Exactly what a run would do now" } @else { "What runs until " (day(plan.at)) " would do" } ", of " (messages(plan.messages)) "." }
        (figures(&[("Tombstone", tombstone), ("Purge", purge), ("Restore", restore), ("Expired, but held", held)]))
        @for (count, why) in waiting.iter().filter(|it| it.0 > 0) { p { (number(*count)) " " (why) "." } }
        (following_notes(plan.notes))
        @if let Some(traces) = &traces { (copies(traces, "What is purged stays, quoted or forwarded, in")) }
        @if plan.lines.is_empty() {
            (empty("Nothing is due.", html! { "Look ahead to a later date, or " a href="/console/retention/policy" { "change the policy" } "." }))
        } @else {
            (table("By rule and conversation", &["Rule", "Conversation", "#Tombstone", "#Purge", "#Restore", "#Held"], html! {
                @for line in plan.lines.iter().take(LINES_SHOWN_MAX) { tr {
                    td { (line.rule.as_deref().unwrap_or("No rule")) }
                    td { bdi { (line.conversation_name) } }
                    @for count in [line.counts.tombstone, line.counts.purge, line.counts.restore, line.counts.held] { td.number { (number(count)) } }
                } }
            }))
            @if plan.lines.len() > LINES_SHOWN_MAX { p.muted { "And " (plan.lines.len() - LINES_SHOWN_MAX) " smaller lines." } }
        }
        @if let Some(id) = plan.id.as_deref().filter(|_| tombstone + purge + restore > 0) {
            @if plan.needs_approval { (visit.form("retention/plan/approve", "card stack", &[("plan", id)], html! {
                h2 { "A second person must approve" }
                p { "One of you approves and the other applies, both from " a href=(address("retention/plan", &[("plan", id)])) { "this plan's own page" } ". Send them that link." }
                div { button { "Approve the purge of " (messages(purge)) } }
            })) }
            (visit.form("retention/plan/apply", "card stack", &[("plan", id)], html! {
                (reason())
                @if purge > 0 {
                    (point_of_no_return(&format!("It purges {}.", messages(purge)), "Apply this plan"))
                } @else {
                    div { button.primary { "Apply this plan" } " " span.muted { "What it tombstones can be restored from the bin." } }
                }
            }))
        }
        form.row action="/console/retention/plan" { (input("Look ahead to", "at", "date", visit.fields.text("at"))) button { "Show" } }
    }))
}

pub fn approve(visit: &Visit<'_>) -> Result<Reply> {
    let plan = visit.fields.text("plan");
    visit.call(ApprovePlan { plan: plan.into(), reason: None })?;
    Reply::done("Approved. Someone else may now apply it from this page.", address("retention/plan", &[("plan", plan)]))
}

pub fn apply(visit: &Visit<'_>) -> Result<Reply> {
    let plan = visit.fields.text("plan");
    visit.require_understanding_if(|| Ok(visit.call(RecallPlan { plan: plan.into() })?.counts.purge > 0))?;
    let applied = visit.call(ApplyPlan { plan: plan.into(), reason: visit.fields.given("reason") })?;
    let [tombstone, purge, restore] = [applied.tombstone, applied.purge, applied.restore].map(number);
    Ok(Reply::Titled(
        "Plan applied".into(),
        html! {
            p.notice.good role="status" { "Tombstoned " (tombstone) ", purged " (purge) " and restored " (restore) "." }
            @for left in &applied.left { p.notice.warn { (advice(left)) } }
            @if !applied.refusals.is_empty() { p.notice.warn { "At the last moment, a guard kept " (messages(applied.refusals.len() as u64)) "." } }
            p { (receipt_links(&applied.purges)) (receipt_links(&applied.erased.receipts)) a href="/console/retention/bin" { "Open the bin" } }
        },
    ))
}
