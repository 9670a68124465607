use std::path::PathBuf;

use annals_archive::{Replayed, ViewState};
use annals_node::{
    cluster,
    operations::health::{ArchiveStatus, MessageCounts, Status},
};
use annals_ops::{
    Result, folder,
    operations::views::{self, Compile},
    settings::KafkaPlace,
};
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{counted, number},
};

pub fn init(app: &mut App, place: Option<KafkaPlace>, key_file: Option<PathBuf>) -> Result<Exit> {
    let layout = app.session.layout().clone();
    let did = if layout.log().is_dir() { "There already is an" } else { "Made an empty" };
    key_file.iter().try_for_each(|file| folder::create_with_key_in(&layout, file))?;
    cluster::init(&app.session, place)?;
    let is_key_inside = layout.master_key().exists();
    if is_key_inside && key_file.is_some() {
        app.console.warn("its master key stays in the data folder; `annals key rotate-master --new-key-file` moves it");
    }
    app.console.print(&app.session.call(Status {})?, |status| {
        if let Some(node) = &status.node {
            let (folder, events) = (layout.root().display(), counted(status.events, "event"));
            return format!(
                "{folder} is the node {node} of an archive in Kafka, which has {events}.\n\
                 Another node needs annals.toml and the master key. Keep that safe: losing it loses the archive."
            );
        }
        format!(
            "{did} archive in {}.\nKeep {} {}",
            layout.root().display(),
            layout.keys().display(),
            if is_key_inside {
                "safe: losing it loses the archive."
            } else {
                "and the master key safe: losing either loses the archive."
            }
        )
    })?;
    Ok(Exit::Done)
}

pub fn status(app: &mut App) -> Result<Exit> {
    let status = app.session.call(Status {})?;
    app.console.print(&status, describe)?;
    app.console.flush()?;
    status.warnings.iter().for_each(|warning| app.console.warn(warning));
    Ok(Exit::Done)
}

fn describe(status: &ArchiveStatus) -> String {
    let messages = &status.messages;
    let mut lines = vec![
        format!("archive   {}", status.origin),
        format!("events    {}", number(status.events)),
        format!(
            "messages  {} live, {} tombstoned, {} purged",
            number(messages.live),
            number(messages.tombstoned),
            number(messages.purged)
        ),
        format!("holds     {}", number(status.holds)),
    ];
    let MessageCounts { live, tombstoned, purged } = status.notes;
    if live + tombstoned + purged > 0 {
        let [live, tombstoned, purged] = [live, tombstoned, purged].map(number);
        lines.push(format!("notes     {live} live, {tombstoned} tombstoned, {purged} purged"));
    }
    lines.extend(status.views.iter().map(|view| match status.events.saturating_sub(view.position) {
        _ if view.state == ViewState::Stalled => format!("{:<10}STALLED", view.name),
        _ if view.state == ViewState::Failed => format!("{:<10}FAILED", view.name),
        0 => format!("{:<10}up to date", view.name),
        _ if view.position == 0 => format!("{:<10}not built yet", view.name),
        behind => format!("{:<10}{} behind", view.name, counted(behind, "event")),
    }));
    lines.extend(status.sources.iter().map(super::source::describe));
    lines.extend(status.backups.iter().map(|backup| format!("backup    {}", super::backup::describe(backup))));
    if let Some(node) = &status.node {
        lines.push(format!("node      {node}, with {} pending", counted(status.unfinished_purges, "purge")));
    } else if status.unfinished_purges > 0 {
        lines.push(format!(
            "Unfinished: {}. It finishes once every view works; `annals replay` rebuilds them.",
            counted(status.unfinished_purges, "purge")
        ));
    }
    lines.join("\n")
}

pub fn compile(app: &mut App) -> Result<Exit> {
    // Its account names them anyway.
    if app.console.is_interactive() {
        super::wiki::warn_of_edits(app)?;
    }
    app.console.print(&app.session.call(Compile {})?, |main| match &main.others[..] {
        [] => main.to_string(),
        others => [main].into_iter().chain(others).map(|one| format!("{}:\n{one}\n\n", one.wiki)).collect(),
    })?;
    Ok(Exit::Done)
}

#[derive(Args)]
pub struct Replay {
    /// Rebuild aside and compare, keeping the live views. Exits 4 if they differ
    #[arg(long)]
    check: bool,
}

impl Replay {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        if !self.check {
            super::wiki::warn_of_edits(app)?;
        }
        let progress = app.console.progress_bar("replaying");
        let replayed = app
            .session
            .call_with_progress(views::Replay { check: self.check }, &|done, total| progress.set(done, total))?;
        drop(progress);
        app.console.print(&replayed, compared)?;
        Ok(if self.check && !replayed.equal { Exit::FaultsFound } else { Exit::Done })
    }
}

fn compared(replayed: &Replayed) -> String {
    let views = replayed.views.iter().map(|view| {
        let verdict = match (view.equal, &view.problem) {
            (_, Some(problem)) => problem,
            (Some(true), _) => "equal",
            (Some(false), _) => "DIFFERS from the live view",
            (None, _) => "built",
        };
        format!("{:<6} v{}  {}  {verdict}\n", view.name, view.version, &view.digest[..16])
    });
    let verdict = match (replayed.swapped, replayed.equal) {
        (true, _) => "The rebuilt views are now live.",
        (false, true) => "Every view is equal to its replay.",
        (false, false) => "A view differs from its replay. `annals replay` replaces it.",
    };
    format!("{}Replayed {}. {verdict}", views.collect::<String>(), counted(replayed.position, "event"))
}
