use annals_ops::operations::exports::{Export, ListExports, Order, PreviewExport};
use annals_retention::export::{Format, ProductionSettings};

use super::prelude::*;
use crate::console::{files::download_folder, visit::Fields};

const FORMATS: [(&str, &str); 6] = [
    ("jsonl", "JSON Lines"),
    ("csv", "CSV"),
    ("mbox", "mbox"),
    ("eml", ".eml files"),
    ("rsmf", "RSMF, for review tools"),
    ("dat", "A matter's production, with a load file"),
];

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let made = visit.call(ListExports {})?;
    Ok(Reply::Page(html! {
        (visit.form("retention/exports/preview", "card stack", &[], html! {
            h2 { "Make an export" }
            (input("All about one person, for a request under GDPR article 15 or 20", "about", "text", ""))
            (selector(&visit.fields))
            div.grid { (input("In this matter", "matter", "text", "")) (input("For a production, its Bates prefix", "bates", "text", "")) }
            div.grid { (select("Format", "format", "jsonl", &FORMATS)) (input("Whom is it for?", "recipient", "text", "")) (reason()) }
            (checkbox("Every message, in place of a selection", "everything"))
            (checkbox("In one person's export, mask everyone else's names and addresses", "mask_others"))
            (checkbox("Add proofs that the recipient can check", "proofs"))
            (checkbox("Include tombstoned messages and earlier versions", "hidden"))
            (checkbox("Include what is privileged in other matters", "include_privileged"))
            div { button.primary { "Preview" } }
        }))
        h2 { "Earlier exports" }
        @if made.is_empty() {
            (empty("Nothing has been exported.", html! { "Each export is a zip with attachments and a signed manifest." }))
        } @else {
            (table("Exports", &["When", "Who", "What", "For", "Format", "#Messages", "Reason"], html! { @for it in made.iter().rev() { tr {
                td { (time(it.at)) } td { (actor(&it.actor)) } td { (it.scope.as_deref().unwrap_or_default()) }
                td { (it.recipient.as_deref().unwrap_or_default()) }
                    td { (it.format) } td.number { (number(it.messages)) } td { (it.reason.as_deref().unwrap_or_default()) }
            } } }))
        }
    }))
}

fn order(fields: &Fields) -> Result<Order> {
    Ok(Order {
        selection: fields.selection()?,
        everything: fields.has("everything"),
        about: fields.given("about"),
        mask_others: fields.has("mask_others"),
        include_privileged: fields.has("include_privileged"),
        format: fields.choice("format")?.unwrap_or(Format::Jsonl),
        hidden: fields.has("hidden"),
        proofs: fields.has("proofs"),
        production: ProductionSettings {
            prefix: fields.given("bates").unwrap_or_default(),
            ..ProductionSettings::default()
        },
        recipient: fields.given("recipient"),
        ..Order::default()
    })
}

pub fn preview(visit: &Visit<'_>) -> Result<Reply> {
    let preview = visit.call(PreviewExport(order(&visit.fields)?))?;
    let mut confirmed = visit.fields.with("previewed", &preview.fingerprint);
    confirmed.retain(|(name, _)| *name != "csrf");
    Ok(Reply::Page(html! {
        p.notice { "It would hold " (preview.size()) "." (preview.treatments()) }
        @for caution in preview.cautions() { p.notice.warn { (caution) } }
        @if !preview.held_left_out.is_empty() { p { "Held, and left out: " (message_links(&preview.held_left_out)) } }
        @if !preview.is_refused {
            (visit.form("retention/exports/make", "card stack", &confirmed, html! {
                div { button.primary { "Download" } " " span.muted { "No purge can reach a download. Receipts will name it." } }
            }))
        } @else {
            p { "To be settled first: " (message_links(&[&preview.open_copies[..], &preview.privileged_elsewhere].concat())) }
        }
    }))
}

pub fn make(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;
    let (order, previewed, reason) = (order(fields)?, fields.given("previewed"), fields.text("reason").into());
    download_folder(visit, |destination| {
        let exported = visit.call(Export { destination, order, previewed, reason })?;
        Ok(format!("annals-export-{}", exported.manifest.audit_entry))
    })
}
