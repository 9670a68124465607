use annals_node::operations::health::Status;
use annals_ops::operations::views::{Compile, Replay};

use super::prelude::*;
use crate::console::tasks;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let status = visit.call(Status {})?;
    Ok(Reply::Page(html! {
        p.muted { "Every view is made from the log, which has " (counted(status.events, "event")) ". The wiki may lag on what is added, and never on what is forgotten." }
        (table("Views", &["View", "#Version", "#Position", "#Events behind"], html! { @for view in &status.views { tr {
            td { (view.name) } td.number { (view.version) } td.number { (number(view.position)) }
            td.number { (number(status.events.saturating_sub(view.position))) }
        } } }))
        @if visit.may(Right::Operate) { (visit.form("audit/views/replay", "card stack", &[], html! {
            h2 { "Replay the log" }
            p { "Builds every view again beside the live one. Reading and recording go on meanwhile." }
            div.row { button.primary name="check" value="yes" { "Replay and compare" } button { "Replay and swap in" } }
        })) }
    }))
}

pub fn replay(visit: &Visit<'_>) -> Result<Reply> {
    let check = visit.fields.has("check");
    tasks::start(visit, "Replay", move |context| {
        let replayed = context.perform(Replay { check })?;
        Ok(html! {
            p.notice.good[replayed.equal].bad[!replayed.equal] role="status" {
                (if replayed.equal { "The replay equals the live views." } else { "The replay differs from the live views." })
                @if replayed.swapped { " It has taken their place." }
            }
            (table("Views", &["View", "Equal", "Digest"], html! { @for view in &replayed.views { tr {
                td { (view.name) }
                td { (view.equal.map_or("not compared", |is| if is { "yes" } else { "no" })) " " (view.problem.as_deref().unwrap_or_default()) }
                td { code { (view.digest) } }
            } } }))
        })
    })
}

pub fn compile(visit: &Visit<'_>) -> Result<Reply> {
    tasks::start(visit, "Compile", |context| {
        let compiled = context.perform(Compile {})?;
        Ok(html! {
            p.notice.good role="status" { "The wiki is up to date. " a href="/console/wiki" { "Read it" } "." }
            (figures(&[("Pages", compiled.pages), ("Written", compiled.written), ("Messages used", compiled.messages), ("Private, left out", compiled.left_out.private)]))
        })
    })
}
