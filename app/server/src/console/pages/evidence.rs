use annals_archive::verify::Verification;
use annals_ops::Operation;
use annals_ops::operations::{
    bundles::{BundleAudit, ExportAudit, TrailFormat},
    evidence::{GetCheckpoint, GetKey, Verify},
    proofs::ProveEvent,
    receipts::{GetReceipt, ListReceipts},
};
use axum::{
    http::header::CONTENT_SECURITY_POLICY,
    response::{Html, IntoResponse},
};

use super::prelude::*;
use crate::console::{files, tasks};

const RECEIPTS_SHOWN_MAX: usize = 200;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let key = visit.call(GetKey {})?.key;
    Ok(Reply::Page(html! {
        (visit.form("audit/evidence/verify", "card stack", &[], html! {
            h2 { "Verify the archive" }
            p { "Checks the chain, the signatures and each purge's authority. This server does the checking; to trust nobody, check a bundle on your own machine." }
            label { "A checkpoint that you kept earlier, to show that history has only grown" textarea.code name="checkpoint" rows="4" spellcheck="false" {} }
            div { button.primary { "Verify now" } }
        }))
        div.columns {
            (card("Checkpoint and key", html! {
                p { "Keep these somewhere else. Only they can show later that the log was cut or rewritten." }
                p { code { (key) } }
                a.button href="/console/audit/evidence/download" { "Download a checkpoint" }
            }))
            (card("Proof for one message", html! {
                p { "Shows that it is in the log, and nothing of what it says." }
                form.row action="/console/audit/evidence/download" { (required("Message id", "proof")) button { "Download the proof" } }
            }))
        }
        (visit.form("audit/evidence/bundle", "card stack", &[], html! {
            h2 { "Take the evidence with you" }
            p { "The bundle has the log, checkpoints, policies, holds and receipts, and no message. " code { "annals verify" } " checks either, unzipped." }
            div.row {
                @if visit.may(BundleAudit::RIGHT) { button name="bundle" value="yes" { "Download the bundle" } }
                button { "Download the trail as CSV" }
            }
        }))
    }))
}

pub fn verify(visit: &Visit<'_>) -> Result<Reply> {
    let kept = visit.fields.given("checkpoint").map(|note| note.replace("\r\n", "\n") + "\n");
    let verify = Verify { checkpoints: Vec::from_iter(kept), ..Verify::default() };
    tasks::start(visit, "Verification", |context| Ok(findings(&context.perform(verify)?)))
}

fn findings(found: &Verification) -> Markup {
    let list = |lines: &[String]| html! { ul { @for line in lines { li { (advice(line)) } } } };
    html! {
        @if found.ok {
            p.notice.good role="status" { "The archive is intact: " (counted(found.events, "event")) " were checked." }
        } @else {
            div.notice.bad role="alert" {
                p { strong { "Faults were found" @if let Some(position) = found.first_bad_position { ", the first at position " (position) } "." } }
                (list(&Vec::from_iter(found.faults.iter().map(ToString::to_string))))
            }
        }
        div.columns {
            (card("What was checked", list(&found.checked)))
            @if !found.not_checked.is_empty() { (card("What was not", list(&found.not_checked))) }
        }
    }
}

pub fn download(visit: &Visit<'_>) -> Result<Reply> {
    Ok(match visit.fields.given("proof") {
        Some(id) => {
            files::download(&format!("{id}.tlog-proof"), visit.call(ProveEvent { id, checkpoint: None })?.proof)
        }
        None => visit
            .call(GetCheckpoint {})
            .map(|it| files::download(&format!("checkpoint-{}.txt", it.size), it.checkpoint))?,
    })
}

pub fn bundle(visit: &Visit<'_>) -> Result<Reply> {
    files::download_folder(visit, |destination| match visit.fields.has("bundle") {
        true => Ok(format!("annals-bundle-{}", visit.call(BundleAudit { destination })?.size)),
        false => {
            let export = ExportAudit { destination, filter: Default::default(), format: TrailFormat::Csv };
            Ok(format!("annals-trail-{}", visit.call(export)?.size))
        }
    })
}

pub fn receipts(visit: &Visit<'_>) -> Result<Reply> {
    let all = visit.call(ListReceipts {})?;
    Ok(Reply::Page(html! {
        @if all.is_empty() {
            (empty("Nothing has been purged.", html! { "Every purge gets a signed receipt, which you can print here." }))
        } @else {
            (table("Receipts, newest first", &["Receipt", "When (UTC)", "Cause", "Who", "#Messages"], html! {
                @for it in all.iter().rev().take(RECEIPTS_SHOWN_MAX) { tr {
                    td { (receipt_links(&[it.receipt])) } td { (time(it.at)) } td { (spelled(&it.cause)) }
                    td { bdi { (actor(&it.actor)) } } td.number { (number(it.messages)) }
                } }
            }))
            @if all.len() > RECEIPTS_SHOWN_MAX { p { "Older ones are linked from " a href="/console/audit/trail?action=purge_completed" { "the trail" } "." } }
        }
    }))
}

/// The page is whole in itself, so that a saved copy can be checked. It runs nothing.
pub fn receipt(visit: &Visit<'_>) -> Result<Reply> {
    let page = visit.call(GetReceipt { position: visit.fields.required("position")? })?.page();
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
    Ok(Reply::Raw(([(CONTENT_SECURITY_POLICY, policy)], Html(page)).into_response()))
}
