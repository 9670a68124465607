use annals_ops::operations::exports::{Export, ListExports};
use annals_retention::export::Format;

use super::prelude::*;
use crate::console::files::download_folder;

const FORMATS: [(&str, &str); 5] = [
    ("jsonl", "JSON Lines"),
    ("csv", "CSV"),
    ("mbox", "mbox"),
    ("eml", ".eml files"),
    ("rsmf", "RSMF, for review tools"),
];

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let made = visit.call(ListExports {})?;
    Ok(Reply::Page(html! {
        (visit.form("retention/exports/make", "card stack", &[], html! {
            h2 { "Make an export" }
            (input("All about one person, for a request under GDPR article 15 or 20", "about", "text", ""))
            (selector(&visit.fields))
            div.grid { (select("Format", "format", "jsonl", &FORMATS)) (reason()) }
            (checkbox("Include tombstoned messages and earlier versions", "hidden"))
            div { button.primary { "Download" } " " span.muted { "No purge can reach a download. Receipts will name it." } }
        }))
        h2 { "Earlier exports" }
        @if made.is_empty() {
            (empty("Nothing has been exported.", html! { "Each export is a zip with attachments and a signed manifest." }))
        } @else {
            (table("Exports", &["When", "Who", "What", "Format", "#Messages", "Reason"], html! { @for it in made.iter().rev() { tr {
                td { (time(it.at)) } td { (actor(&it.actor)) } td { (it.scope.as_deref().unwrap_or_default()) }
                td { (it.format) } td.number { (number(it.messages)) } td { (it.reason.as_deref().unwrap_or_default()) }
            } } }))
        }
    }))
}

pub fn make(visit: &Visit<'_>) -> Result<Reply> {
    let fields = &visit.fields;
    let (selection, format) = (fields.selection()?, fields.choice("format")?.unwrap_or(Format::Jsonl));
    let (about, hidden, reason) = (fields.given("about"), fields.has("hidden"), fields.text("reason").into());
    download_folder(visit, |destination| {
        let manifest = visit.call(Export { destination, selection, about, format, hidden, proofs: false, reason })?;
        Ok(format!("annals-export-{}", manifest.audit_entry))
    })
}
