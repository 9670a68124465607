use std::path::{Path, PathBuf};

use annals_ops::{
    Result,
    operations::exports::{self, Destination, Exported, ListExports, ListedExport, Order, PreviewExport},
};
use annals_retention::export::{Format, Preview, ProductionSettings};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{export_verify, word};
use crate::{
    App,
    console::{Exit, tell},
    render::{counted, one_line, time},
    selector::Selector,
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Export {
    #[command(subcommand)]
    other: Option<Other>,
    /// A new or empty folder to write to
    #[arg(long, value_name = "DIR", required_unless_present = "dry_run")]
    out: Option<PathBuf>,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Say what it would hold and leave out, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    order: OrderFlags,
}

#[derive(Args)]
struct OrderFlags {
    /// jsonl, csv, mbox, eml, rsmf, or dat for a matter's production
    #[arg(long, default_value = "jsonl", value_parser = word::<Format>)]
    format: Format,
    /// Whom it is for. The audit trail and the manifest record it
    #[arg(long, value_name = "NAME")]
    recipient: Option<String>,
    /// Every message, in place of a selector
    #[arg(long, alias = "all")]
    everything: bool,
    /// Also tombstoned messages and earlier versions, marked as such
    #[arg(long = "include-hidden")]
    hidden: bool,
    /// Also what is privileged or masked in a matter that the export is not of
    #[arg(long)]
    include_privileged: bool,
    /// With each item, a proof that it was in the log, which the recipient can check
    #[arg(long)]
    proofs: bool,
    /// Mask this passage wherever it stands, in this export alone. May be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    mask: Vec<String>,
    /// Answer this person's request: what they wrote, were sent and are named in, with a cover page
    #[arg(long, value_name = "WHO", help_heading = "An access request")]
    about: Option<String>,
    /// Another name or address of theirs, or mailbox:NAME. May be repeated
    #[arg(long, value_name = "NAME", requires = "about", help_heading = "An access request")]
    also: Vec<String>,
    /// Mask everyone else's names and addresses
    #[arg(long, help_heading = "An access request")]
    mask_others: bool,
    #[command(flatten)]
    production: ProductionFlags,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Args)]
#[command(next_help_heading = "A production, with --format dat")]
struct ProductionFlags {
    /// What each Bates number begins with, such as ACME
    #[arg(long, value_name = "PREFIX")]
    bates: Option<String>,
    /// The first number, if not the next that the matter has free
    #[arg(long, value_name = "NUMBER")]
    bates_start: Option<u64>,
    /// Give a field of the load file another name, as in FIRSTBATES=BegDoc. May be repeated
    #[arg(long, value_name = "FIELD=NAME", value_parser = renaming)]
    field: Vec<(String, String)>,
    /// Begin the load file with a byte order mark
    #[arg(long)]
    byte_order_mark: bool,
    /// Write the load file's paths with backslashes
    #[arg(long)]
    backslashes: bool,
}

fn renaming(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(field, name)| (field.trim().to_uppercase(), name.trim().into()))
        .ok_or("write it as FIRSTBATES=BegDoc")
}

#[derive(Subcommand)]
enum Other {
    /// Check an export against its signed manifest, and its proofs. With --key, this needs no archive
    Verify(export_verify::Verify),
    /// List the exports that were made, oldest first
    List,
}

impl OrderFlags {
    fn into_order(self) -> Result<Order> {
        let Self { format, recipient, everything, hidden, proofs, mask: masks, about, also, mask_others, .. } = self;
        let ProductionFlags { bates, bates_start: start, field, byte_order_mark, backslashes } = self.production;
        let (prefix, fields) = (bates.unwrap_or_default(), field.into_iter().collect());
        let production = ProductionSettings { prefix, start, fields, byte_order_mark, backslashes };
        let selection = self.selector.announced()?;
        Ok(Order {
            selection,
            everything,
            about,
            also,
            masks,
            mask_others,
            include_privileged: self.include_privileged,
            format,
            hidden,
            proofs,
            production,
            recipient,
        })
    }
}

impl Export {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self.other {
            Some(Other::Verify(verify)) => return verify.run(app),
            Some(Other::List) => app.console.list(&app.session.call(ListExports {})?, "No exports.", listed)?,
            None if self.dry_run => {
                let preview = app.session.call(PreviewExport(self.order.into_order()?))?;
                app.console.print(&as_json(&preview), |_| in_words(&preview))?;
            }
            None => {
                write(app, self.order.into_order()?, &self.out.unwrap_or_default(), self.reason.unwrap_or_default())?
            }
        }
        Ok(Exit::Done)
    }
}

fn write(app: &mut App, order: Order, out: &Path, reason: String) -> Result<()> {
    let destination = Destination::prepare(out, app.session.layout())?;
    let attempt = || {
        let preview =
            app.console.is_interactive().then(|| app.session.call(PreviewExport(order.clone()))).transpose()?;
        if let Some(preview) = preview.as_ref().filter(|preview| !preview.is_refused) {
            tell(&in_words(preview));
            app.console.confirm("Export that?")?;
        }
        let request = exports::Export {
            destination: destination.clone(),
            order,
            previewed: preview.map(|it| it.fingerprint),
            reason,
        };
        let progress = app.console.progress_bar("exporting");
        app.session.call_with_progress(request, &|done, total| progress.set(done, total))
    };
    let Exported { manifest, contents, unstamped } = attempt().inspect_err(|_| destination.abandon())?;
    contents.cautions().iter().chain(&unstamped).for_each(|caution| app.console.warn(caution));
    let mut result = as_json(&contents);
    if let Some(proofs) = manifest.proofs {
        export_verify::caveats(proofs).iter().for_each(|caveat| app.console.warn(caveat));
        result["proofs"] = json!(proofs);
    }
    (result["folder"], result["audit_entry"]) = (out.to_string_lossy().into(), manifest.audit_entry.into());

    app.console.print(&result, |_| {
        format!(
            "Exported {} to {}.{} No purge can reach that copy.",
            contents.size(),
            out.display(),
            contents.treatments()
        )
    })
}

/// The counts, with the ids behind some of them.
fn as_json(preview: &Preview) -> Value {
    let Preview { counts, withheld, held_left_out, open_copies, privileged_elsewhere, .. } = preview;
    let mut result = json!(counts);
    (result["look_alikes"], result["bates"]) = (json!(preview.look_alikes), json!(preview.bates));
    result["other_matters"] = json!(preview.other_matters);
    result["ids"] = json!({
        "withheld": withheld, "masked": preview.masked, "unlogged": preview.unlogged, "held_left_out": held_left_out,
        "open_copies": open_copies, "privileged_elsewhere": privileged_elsewhere, "outdated": preview.outdated,
        "unopened": preview.unopened,
    });
    result
}

fn in_words(preview: &Preview) -> String {
    let cautions = preview.cautions().into_iter().map(|caution| format!("\n  {caution}"));
    format!("It would hold {}.{}{}", preview.size(), preview.treatments(), cautions.collect::<String>())
}

fn listed(export: &ListedExport) -> String {
    let [scope, reason] = [&export.scope, &export.reason].map(|text| one_line(text.as_deref().unwrap_or_default()));
    let (at, messages) = (time(export.at), counted(export.messages, "message"));
    let more = [
        export.matter.as_ref().map(|name| format!(" of {name}")),
        export.bates.map(|[first, last]| format!(", numbers {first} to {last}")),
        export.recipient.as_ref().map(|name| format!(", for {name}")),
    ];
    let more = more.into_iter().flatten().collect::<String>();
    format!("{}  {at}  {}  {messages} as {}{more} ({scope})  {reason}", export.audit_entry, export.actor, export.format)
}
