use annals_archive::Standing;
use annals_node::operations::health::Lint;
use annals_ops::operations::derived::{ListDerived, ReviewDerived};

use super::{prelude::*, search::claims};

const FINDINGS_SHOWN_MAX: usize = 200;

pub fn queue(visit: &Visit<'_>) -> Result<Reply> {
    let waiting = visit.call(ListDerived { standing: Some(Standing::Pending), after: None })?;
    Ok(Reply::Page(html! {
        @if waiting.is_empty() {
            (empty("Nothing is waiting.", html! { "Proposed corrections come here, and so does what a model writes if its settings ask for review." }))
        }
        @for item in &waiting { article.card {
            p.byline { span.badge { (item.kind) } strong { bdi { (item.title) } } span { "by " (actor(&item.by)) } span { (time(item.at)) } }
            (claims(&item.claims))
            p.muted { "Made from " (message_links(&item.inputs)) }
            (visit.form("wiki/review", "row", &[("id", &item.id.to_string())], html! {
                button.primary name="approve" value="yes" { "Publish" }
                button { "Reject" }
            }))
        } }
    }))
}

pub fn decide(visit: &Visit<'_>) -> Result<Reply> {
    let approve = visit.fields.has("approve");
    visit.call(ReviewDerived { ids: vec![visit.fields.required("id")?], approve, reason: None })?;
    Reply::done(if approve { "Published." } else { "Rejected." }, "/console/wiki/review")
}

pub fn lint(visit: &Visit<'_>) -> Result<Reply> {
    let linted = visit.call(Lint::default())?;
    Ok(Reply::Page(html! {
        (figures(&[("Faults", linted.faults), ("Advice", linted.advice), ("Pages", linted.pages), ("Checked now", linted.checked)]))
        @if linted.findings.is_empty() {
            (empty("Lint finds nothing.", html! { code { "annals lint --all" } " reads every page again, and compares the wiki with a rebuild." }))
        } @else {
            (table("Findings", &["Kind", "Page", "Finding"], html! { @for it in linted.findings.iter().take(FINDINGS_SHOWN_MAX) { tr {
                td { span.badge.bad[spelled(&it.severity) == "fault"] { (spelled(&it.severity)) } " " (spelled(&it.check)) }
                td { @if let Some(page) = &it.page { (page_link(&it.wiki, page, page)) } }
                td { (sentence(&it.problem)) }
            } } }))
            (card("What to do", html! { ul { @for it in &linted.totals { li { strong { (spelled(&it.check)) } " (" (number(it.count)) "): " (advice(&it.help)) } } } }))
        }
    }))
}
