use std::path::{Path, PathBuf};

use annals_ops::{
    Result,
    operations::exports::{self, Destination, ListExports, ListedExport},
};
use annals_retention::export::{Format, Manifest};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{export_verify, word};
use crate::{
    App,
    console::Exit,
    render::{counted, one_line, time},
    selector::Selector,
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Export {
    #[command(subcommand)]
    other: Option<Other>,
    /// A new or empty folder to write to
    #[arg(long, value_name = "DIR", required = true)]
    out: Option<PathBuf>,
    /// jsonl, csv, mbox, eml or rsmf
    #[arg(long, default_value = "jsonl", value_parser = word::<Format>)]
    format: Format,
    /// Answer this person's request for their data: what they wrote under any linked identity, their profiles and reactions
    #[arg(long, value_name = "WHO")]
    about: Option<String>,
    /// Also tombstoned messages and earlier versions, marked as such
    #[arg(long = "include-hidden")]
    hidden: bool,
    /// With each item, a proof that it was in the log, which the recipient can check
    #[arg(long)]
    proofs: bool,
    /// Why, and for whom, for the audit trail
    #[arg(long, value_name = "TEXT", required = true)]
    reason: Option<String>,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Subcommand)]
enum Other {
    /// Check an export against its signed manifest, and its proofs. With --key, this needs no archive
    Verify(export_verify::Verify),
    /// List the exports that were made, oldest first
    List,
}

impl Export {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { other, out, format, about, hidden, proofs, reason, selector } = self;
        match other {
            Some(Other::Verify(verify)) => return verify.run(app),
            Some(Other::List) => app.console.list(&app.session.call(ListExports {})?, "No exports.", listed)?,
            None => {
                let (out, reason) = (out.unwrap_or_default(), reason.unwrap_or_default());
                let destination = Destination::prepare(&out, app.session.layout())?;
                let request = exports::Export {
                    destination: destination.clone(),
                    selection: selector.announced()?,
                    about,
                    format,
                    hidden,
                    proofs,
                    reason,
                };
                let progress = app.console.progress_bar("exporting");
                let manifest = app.session.call_with_progress(request, &|done, total| progress.set(done, total));
                drop(progress);
                report(app, &out, &manifest.inspect_err(|_| destination.abandon())?)?;
            }
        }
        Ok(Exit::Done)
    }
}

fn report(app: &mut App, out: &Path, manifest: &Manifest) -> Result<()> {
    let counts = manifest.counts;
    if counts.hidden_left_out > 0 {
        app.console.warn(&format!(
            "left out {}; --include-hidden includes those",
            counted(counts.hidden_left_out, "hidden message")
        ));
    }
    if counts.masked > 0 {
        let masked = counted(counts.masked, "message");
        app.console
            .warn(&format!("masked the forgotten words in {masked}, whose originals and attachments are left out"));
    }
    if counts.attachments_not_stored > 0 {
        app.console.warn(&format!(
            "the source gave only the name of {}",
            counted(counts.attachments_not_stored, "attachment")
        ));
    }
    if counts.unsearchable > 0 {
        app.console.warn(crate::traces::unsearchable(counts.unsearchable).trim());
    }
    let mut result = json!(counts);
    if let Some(proofs) = manifest.proofs {
        export_verify::caveats(proofs).iter().for_each(|caveat| app.console.warn(caveat));
        result["proofs"] = json!(proofs);
    }
    (result["folder"], result["audit_entry"]) = (out.to_string_lossy().into(), manifest.audit_entry.into());
    app.console.print(&result, |_| {
        let (messages, files) = (counted(counts.messages, "message"), counted(counts.attachments, "attachment"));
        format!("Exported {messages} and {files} to {}. No purge can reach that copy.", out.display())
    })
}

fn listed(export: &ListedExport) -> String {
    let [scope, reason] = [&export.scope, &export.reason].map(|text| one_line(text.as_deref().unwrap_or_default()));
    let (at, messages) = (time(export.at), counted(export.messages, "message"));
    format!("{}  {at}  {}  {messages} as {} ({scope})  {reason}", export.audit_entry, export.actor, export.format)
}
