use annals_ops::operations::audit::{AuditFilter, LATEST_ENTRIES, ListLatestAudit, ShownEntry};
use annals_proto::Action;

use super::{prelude::*, sentences::deed};

const TARGETS_SHOWN_MAX: usize = 6;
/// No action has a higher number.
const ACTIONS_MAX: i32 = 255;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;
    let filter = AuditFilter {
        actions: Vec::from_iter(fields.choice("action")?),
        actors: Vec::from_iter(fields.given("actor")),
        targets: fields.list("target")?,
        since: fields.given("since"),
        until: fields.given("until"),
        matter: fields.given("matter"),
    };
    let entries = visit.call(ListLatestAudit { before: fields.optional("before")?, filter })?;
    let actions = (1..=ACTIONS_MAX).filter_map(|number| Action::try_from(number).ok());
    let mut actions = Vec::from_iter(actions.map(|action| (action.to_string(), spelled(&action))));
    actions.sort();
    let actions =
        Vec::from_iter([("", "Any")].into_iter().chain(actions.iter().map(|(name, words)| (&name[..], &words[..]))));
    Ok(Reply::Page(html! {
        form.row action="/console/audit/trail" {
            (select("Action", "action", fields.text("action"), &actions))
            (input("Who", "actor", "text", fields.text("actor")))
            (input("About which id", "target", "text", fields.text("target")))
            (input("From", "since", "date", fields.text("since")))
            (input("Until", "until", "date", fields.text("until")))
            button { "Filter" }
        }
        @if entries.is_empty() {
            (empty("No entry matches.", html! { a href="/console/audit/trail" { "Clear the filters" } "." }))
        } @else {
            (table("Audit entries, newest first", &["#Entry", "When (UTC)", "What happened"], html! { @for entry in &entries { (row(visit, entry)) } }))
        }
        @if let Some(last) = entries.get(LATEST_ENTRIES - 1) {
            p { a.button href=(address("audit/trail", &fields.with("before", &last.position.to_string()))) { "Older" } }
        }
    }))
}

fn row(visit: &Visit<'_>, entry: &ShownEntry) -> Markup {
    let ids = entry.targets.iter().take(TARGETS_SHOWN_MAX).filter_map(|id| id.parse().ok());
    html! { tr.flows {
        td.number { (entry.position) }
        td { (time(entry.at)) }
        td.wide {
            strong { bdi { (actor(&entry.actor)) } } " " (deed(entry)) ". "
            @if let Some(reason) = &entry.reason { "Reason: " q dir="auto" { (reason) } " " }
            @for text in &entry.asked { "Asked: " q dir="auto" { (text) } " " }
            @for id in ids { @if visit.may(Right::Read) { (message_link(id)) } @else { span.id { (id) } } " " }
            @if entry.targets.len() > TARGETS_SHOWN_MAX { "… " }
            @if entry.action == Action::PurgeCompleted { (receipt_links(entry.subject.as_slice())) }
            @if let Some(scope) = &entry.scope { span.muted { "(" (scope) ")" } }
        }
    } }
}
