use std::path::PathBuf;

use annals_import::{DateOrder, Format, Options, Rejection};
use annals_node::{
    HttpFetcher,
    importing::{self, Imported, Watcher},
};
use annals_ops::{
    Result,
    operations::imports::{ListImports, ShownImport, UndoImport},
};
use annals_proto::{Counts, SourceId, Visibility};
use clap::{Args, Subcommand};
use jiff::tz::TimeZone;

use super::word;
use crate::{
    App,
    console::{Exit, Progress},
    render::{counted, number, time},
};

#[derive(Args)]
#[command(subcommand_negates_reqs = true, subcommand_precedence_over_arg = false)]
pub struct Import {
    #[command(subcommand)]
    command: Option<Manage>,
    /// Files, folders, or zip, tar or gzip archives
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The zone of times that state none, such as Europe/Berlin or +02:00 [default: this computer's]
    #[arg(long, value_name = "ZONE", value_parser = zone, allow_hyphen_values = true)]
    timezone: Option<TimeZone>,
    /// How to read 01/02/2026 where the file cannot settle it: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The chat's name, where the file gives none
    #[arg(long, value_name = "CHAT")]
    name: Option<String>,
    /// Whose mailbox it is, where its name is not their address. Holds that involve them then cover all of it
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    owner: Option<String>,
    /// The address that Exchange sent its journal reports to. Each of those, and its bounce, gives the mail inside it
    #[arg(long, value_name = "ADDRESS", value_parser = address)]
    journal: Vec<String>,
    /// For conversations whose export does not say: open, private or direct [default: private]
    #[arg(long, value_parser = word::<Visibility>)]
    visibility: Option<Visibility>,
    /// Read the input as this format. `document` imports files as documents
    #[arg(long)]
    format: Option<Format>,
    /// A name by which --source and retention rules can select what is imported, "import" by default. Give each phone its own
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Download the files that a Slack export links to
    #[arg(long)]
    fetch_files: bool,
    /// Also download from this origin, such as https://files.example.com
    #[arg(long, value_name = "ORIGIN", requires = "fetch_files")]
    fetch_from: Option<String>,
    /// Read and count, but store nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Subcommand)]
enum Manage {
    /// List imports, oldest first
    List,
    /// Withdraw what only this import supplied. Nothing is destroyed, and importing it again brings it back
    Undo(Undo),
    /// Bring back what undoing an import withdrew
    Redo(Undo),
}

#[derive(Args)]
struct Undo {
    id: SourceId,
    /// For the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Count, but change nothing
    #[arg(long)]
    dry_run: bool,
}

fn zone(text: &str) -> std::result::Result<TimeZone, String> {
    let text = if text.eq_ignore_ascii_case("z") { "UTC" } else { text };
    let parsed = jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text);
    parsed.map_err(|_| "expected a zone such as Europe/Berlin, UTC or +02:00".into())
}

fn address(text: &str) -> std::result::Result<String, String> {
    let is_part = |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@<>,".contains(c));
    match text.split_once('@') {
        Some((user, host)) if is_part(user) && is_part(host) => Ok(text.to_lowercase()),
        _ => Err("expected a mail address such as ada@example.com".into()),
    }
}

impl Watcher for Progress {
    fn rejected(&self, rejection: &Rejection) {
        self.tell(&format!("rejected: {rejection}"));
    }

    fn notice(&self, text: &str) {
        self.tell(&format!("note: {text}"));
    }

    fn progress(&self, done: u64, total: u64) {
        self.set(done, total);
    }
}

impl Import {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self.command {
            Some(Manage::List) => {
                return app
                    .console
                    .list(&app.session.call(ListImports {})?, "No imports yet.", listed)
                    .map(|()| Exit::Done);
            }
            Some(Manage::Undo(undo)) => return undo.run(app, false),
            Some(Manage::Redo(undo)) => return undo.run(app, true),
            None => {}
        }
        let Self { paths, timezone, date_order, name, owner, visibility, format, source, dry_run, .. } = self;
        let fetcher = (self.fetch_files && !dry_run).then(|| HttpFetcher::new(self.fetch_from)).transpose()?;
        let options = Options {
            timezone,
            date_order,
            name,
            owner,
            journal_addresses: self.journal,
            is_of_one_phone: source.is_some(),
            visibility,
            format,
            fetcher: fetcher.map(|fetcher| Box::new(fetcher) as _),
            ..Options::default()
        };
        let source = source.unwrap_or_else(|| "import".into());
        let imported = importing::Import { input: importing::Input::Paths(paths), options, source, dry_run }
            .run(&mut app.session, &app.console.progress_bar("importing"))?;
        app.console.print(&imported, summary)?;
        imported.error.map_or(Ok(if imported.counts.rejected > 0 { Exit::SomeRejected } else { Exit::Done }), Err)
    }
}

impl Undo {
    fn run(self, app: &mut App, redo: bool) -> Result<Exit> {
        let Self { id, reason, dry_run } = self;
        let applied = app.session.call(UndoImport { import: id, redo, dry_run, reason: reason.unwrap_or_default() })?;
        app.console.print(&applied, |applied| {
            let messages = counted(applied.changed, "message");
            match (dry_run, redo) {
                (true, _) => format!("This would change {messages}."),
                (false, true) => format!("Brought back what {id} supplied to {messages}."),
                (false, false) => {
                    format!("Withdrew what only {id} supplied to {messages}. `annals import redo {id}` brings it back.")
                }
            }
        })?;
        Ok(Exit::Done)
    }
}

fn counts(counts: &Counts) -> String {
    let Counts { added, updated, duplicate, suppressed, rejected, excluded, .. } = *counts;
    let always = [
        (added, "added"),
        (updated, "updated"),
        (duplicate, "duplicate"),
        (suppressed, "suppressed"),
        (rejected, "rejected"),
    ];
    let parts = always.into_iter().chain((excluded > 0).then_some((excluded, "never to be recorded")));
    parts.map(|(count, what)| format!("{} {what}", number(count))).collect::<Vec<_>>().join(", ")
}

fn summary(imported: &Imported) -> String {
    const NAMED_FILES_MAX: usize = 3;
    let exports = imported
        .exports
        .iter()
        .map(|export| format!("{}: {}, {}", export.file, export.format.name(), counted(export.records, "record")));
    let mut lines: Vec<_> = exports.collect();
    let title = imported
        .import
        .map_or(if imported.dry_run { "Dry run" } else { "Nothing stored" }.into(), |id| format!("Import {id}"));
    lines.push(format!("{title}: {}.", counts(&imported.counts)));
    if imported.counts.resembling > 0 {
        let records = counted(imported.counts.resembling, "record");
        lines.push(format!(
            "Kept out, hidden or cut, as the purged, forgotten or redacted messages that they resemble: {records}."
        ));
        let listed = imported.resemblances.iter().take(10);
        lines.extend(listed.map(|it| format!("  {}, {}: like {}", it.file, time(it.sent_at), it.like)));
    }
    if imported.unknown > 0 {
        lines.push(format!(
            "Kept in their original form, being of a kind that is not known: {}.",
            counted(imported.unknown, "record")
        ));
    }
    if !imported.unread.is_empty() {
        let reasons = imported
            .unread
            .iter()
            .map(|(why, count)| format!("{} {}", number(*count), why.to_string().replace('_', " ")));
        lines.push(format!(
            "Attachments or texts that cannot be searched in full: {}. `annals list --where is:unsearchable` shows them.",
            Vec::from_iter(reasons).join(", ")
        ));
    }
    if !imported.passed_over.is_empty() {
        let (files, named) = (&imported.passed_over, imported.passed_over.len().min(NAMED_FILES_MAX));
        let more = if named < files.len() { ", and more, which --json lists" } else { "" };
        lines.push(format!(
            "Passed over {} in no known format: {}{more}.",
            counted(files.len() as u64, "file"),
            files[..named].join(", ")
        ));
    }
    if imported.unstated_conversations > 0 {
        let conversations = counted(imported.unstated_conversations, "conversation");
        lines.push(format!(
            "Treated as private, and left out of the wiki, because no export says who may see them: {conversations}."
        ));
        lines.push("To open one: annals conversations set-visibility NAME open --reason TEXT".into());
    }
    lines.join("\n")
}

fn listed(import: &ShownImport) -> String {
    let outcome = import.counts.as_ref().map_or("running, or interrupted".into(), counts);
    let (label, undone) = (import.label.as_deref().unwrap_or_default(), if import.undone { " (undone)" } else { "" });
    format!("{:<8} {}  {}  {label}: {outcome}{undone}", import.id.to_string(), time(import.at), import.source)
}
