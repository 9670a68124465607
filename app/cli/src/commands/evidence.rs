use std::path::{Path, PathBuf};

use annals_archive::verify::Verification;
use annals_ops::{
    Code, Failure, Result,
    operations::evidence::{self, GetCheckpoint, GetKey},
};
use clap::Args;

use crate::{App, console::Exit};

#[derive(Args)]
pub struct Verify {
    /// An earlier checkpoint, kept elsewhere, that the log must extend. May be repeated
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// The key that the log must be signed under, or a file that holds it
    #[arg(long)]
    key: Option<String>,
}

/// What `checkpoint` or `key` printed, with or without `--json`.
pub fn printed(path: &Path, field: &str) -> Result<String> {
    let text = std::fs::read_to_string(path).map_err(|error| {
        Failure::new(
            Code::UnreadableInput,
            format!("cannot read {}: {error}", path.display()),
            format!("give a file that holds what `annals {field}` printed"),
        )
    })?;
    let in_json = serde_json::from_str::<serde_json::Value>(&text)
        .ok()
        .and_then(|json| Some(json.get(field)?.as_str()?.to_owned()));
    Ok(in_json.unwrap_or(text))
}

impl Verify {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let checkpoints = self.checkpoint.iter().map(|path| printed(path, "checkpoint")).collect::<Result<_>>()?;
        let key = self
            .key
            .map(|key| if Path::new(&key).is_file() { printed(Path::new(&key), "key") } else { Ok(key) })
            .transpose()?;
        let progress = app.console.progress_bar("verifying");
        let report =
            evidence::Verify { checkpoints, key }.run_in(&mut app.session, &|done, total| progress.set(done, total))?;
        drop(progress);
        app.console.print(&report, describe)?;
        Ok(if report.ok { Exit::Done } else { Exit::FaultsFound })
    }
}

fn describe(report: &Verification) -> String {
    let checked = report.checked.iter().map(|line| format!("checked      {line}\n"));
    let not_checked = report.not_checked.iter().map(|line| format!("not checked  {line}\n"));
    let faults = report.faults.iter().map(|fault| format!("FAULT        {fault}\n"));
    let verdict = if report.ok { "Verified." } else { "Verification failed." };
    checked.chain(not_checked).chain(faults).chain([verdict.into()]).collect()
}

pub fn checkpoint(app: &mut App) -> Result<Exit> {
    app.console.print(&app.session.call(GetCheckpoint {})?, |signed| signed.checkpoint.clone())?;
    Ok(Exit::Done)
}

pub fn key(app: &mut App) -> Result<Exit> {
    app.console.print(&app.session.call(GetKey {})?, |public| public.key.clone())?;
    Ok(Exit::Done)
}
