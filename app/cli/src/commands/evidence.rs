use std::path::{Path, PathBuf};

use annals_log::note::as_printed;
use annals_ops::{
    Code, Failure, Result, folder,
    operations::{
        evidence::{self, GetCheckpoint, GetKey},
        stamps::{StampLog, Stamped},
        witnesses::Cosign,
    },
};
use clap::Args;

use crate::{App, console::Exit};

#[derive(Args)]
pub struct Verify {
    /// Instead of the archive: a copy of its log, an audit bundle or export, a proof, or a signed note
    path: Option<PathBuf>,
    /// An earlier checkpoint, kept elsewhere, that the log must extend. May be repeated
    #[arg(long, value_name = "FILE")]
    checkpoint: Vec<PathBuf>,
    /// A key that the log must be or have been signed under, or a file of such keys. May be repeated
    #[arg(long)]
    key: Vec<String>,
    /// The key of a witness that must have cosigned a checkpoint, or a file that holds it. May be repeated
    #[arg(long, value_name = "KEY")]
    witness: Vec<String>,
    /// Root certificates in PEM, one of which must vouch for the authority of each time stamp. May be repeated
    #[arg(long, value_name = "FILE")]
    stamp_roots: Vec<PathBuf>,
}

fn read(path: &Path, help: &str) -> Result<String> {
    let unreadable =
        |error| Failure::new(Code::UnreadableInput, format!("cannot read {}: {error}", path.display()), help);
    Ok(as_printed(&std::fs::read(path).map_err(unreadable)?))
}

/// The texts of the files that `--stamp-roots` names.
pub fn given_roots(paths: &[PathBuf]) -> Result<Vec<String>> {
    paths.iter().map(|path| read(path, "give a file of root certificates in PEM")).collect()
}

/// What `checkpoint` or `key` printed, with or without `--json`.
pub fn printed(path: &Path, field: &str) -> Result<String> {
    let text = read(path, &format!("give a file that holds what `annals {field}` printed"))?;
    let in_json = serde_json::from_str::<serde_json::Value>(&text).ok().and_then(|json| {
        let several = json.get(format!("{field}s")).and_then(|list| serde_json::from_value(list.clone()).ok());
        several.map(|list: Vec<String>| list.join("\n")).or_else(|| Some(json.get(field)?.as_str()?.to_owned()))
    });
    Ok(in_json.unwrap_or(text))
}

/// A key, or the keys in a file.
pub fn given_keys(key: String) -> Result<String> {
    if Path::new(&key).is_file() { printed(Path::new(&key), "key") } else { Ok(key) }
}

/// One a line.
pub fn given_or_own_keys(app: &mut App, key: Option<String>) -> Result<String> {
    match key {
        Some(key) => given_keys(key),
        None if folder::has_archive(app.session.layout()) => Ok(app.session.call(GetKey {})?.keys.join("\n")),
        None => Err(Failure::usage("there is no archive here to take the key from", "give its key with --key")),
    }
}

impl Verify {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let request = evidence::Verify {
            checkpoints: self.checkpoint.iter().map(|path| printed(path, "checkpoint")).collect::<Result<_>>()?,
            keys: self.key.into_iter().map(given_keys).collect::<Result<_>>()?,
            witnesses: self.witness.into_iter().map(given_keys).collect::<Result<_>>()?,
            stamp_roots: given_roots(&self.stamp_roots)?,
        };
        let progress = app.console.progress_bar("verifying");
        let report = match self.path {
            Some(path) => request.run_on(&path),
            None => app.session.verify(request, &|done, total| progress.set(done, total)),
        }?;
        drop(progress);
        app.console.print(&report, ToString::to_string)?;
        Ok(if report.ok { Exit::Done } else { Exit::FaultsFound })
    }
}

#[derive(Args)]
pub struct Checkpoint {
    /// Have the witnesses in annals.toml cosign it now, as a server does on its schedule
    #[arg(long)]
    cosign: bool,
}

impl Checkpoint {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        if !self.cosign {
            app.console.print(&app.session.call(GetCheckpoint {})?, |signed| signed.checkpoint.clone())?;
            return Ok(Exit::Done);
        }
        let cosigned = app.session.call(Cosign {})?;
        app.console.print(&cosigned, |cosigned| cosigned.checkpoint.clone())?;
        let Some(failure) = cosigned.failure() else { return Ok(Exit::Done) };
        let exit = app.console.fail(&failure);
        Ok(if failure.code == Code::Damaged { Exit::FaultsFound } else { exit })
    }
}

pub fn stamp(app: &mut App) -> Result<Exit> {
    app.console.print(&app.session.call(StampLog {})?, |Stamped { stamp, is_new }| {
        let news = if *is_new { "Stamped" } else { "The log has not grown since its last stamp" };
        format!("{news}: {stamp}")
    })?;
    Ok(Exit::Done)
}
