//! Exporting, and listing the exports that were made.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use annals_archive::{Layout, SealedFolder};
use annals_proto::{Action, PersonId, Position, detail::About};
use annals_retention::export::{self, ExportError, Format, Manifest, Place, Request};
use annals_vault::{hex, random};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::selection::knowledge_of;
use crate::{Code, Context, Engine, Failure, Operation, Purpose, Result, Right, Selection, timestamp};

impl From<ExportError> for Failure {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Archive(error) => error.into(),
            ExportError::Write(ref cause) => {
                let code = if cause.kind() == io::ErrorKind::StorageFull { Code::DiskFull } else { Code::Failed };
                Self::new(code, error.to_string(), "what was written has been removed; check the disk and try again")
            }
        }
    }
}

/// An empty folder with a ticket in it. Only someone who can write there can make one, so a caller on the network
/// cannot have the archive's process write wherever it likes.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Destination {
    folder: PathBuf,
    ticket: [u8; 16],
}

impl Destination {
    /// Makes the folder, readable by its owner alone, if there is none.
    pub fn prepare(folder: &Path, layout: &Layout) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            Failure::usage(
                format!("cannot export to {}: {why}", folder.display()),
                "name a new or empty folder with --out",
            )
        };
        let absolute = std::path::absolute(folder).map_err(|error| unusable(&error))?;
        let existing = absolute.ancestors().find_map(|place| place.canonicalize().ok());
        if existing.zip(layout.root().canonicalize().ok()).is_some_and(|(place, data)| place.starts_with(data)) {
            return Err(unusable(
                &"it is inside the archive's folder, which must hold nothing that a purge cannot reach",
            ));
        }
        if absolute.to_str().is_none() {
            return Err(unusable(&"its path is not UTF-8"));
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&absolute).map_err(|error| unusable(&error))?;
        if fs::read_dir(&absolute).map_err(|error| unusable(&error))?.next().is_some() {
            return Err(unusable(&"it is not empty"));
        }
        let destination = Self { folder: absolute, ticket: random() };
        fs::write(destination.ticket_path(), "").map(|()| destination).map_err(|error| unusable(&error))
    }

    /// For a download. Gives the sealed folder that `write` has filled.
    pub fn in_scratch<T>(engine: &Engine, write: impl FnOnce(Self) -> Result<T>) -> Result<(SealedFolder, T)> {
        let (folder, ticket) = (engine.scratch()?, random());
        engine.downloads.lock().insert(ticket, folder.clone());
        let written = write(Self { folder: PathBuf::new(), ticket });
        engine.downloads.lock().remove(&ticket);
        Ok((folder, written?))
    }

    /// After a failure: leaves no ticket, and no folder if it is empty.
    pub fn abandon(&self) {
        let _ = fs::remove_file(self.ticket_path());
        let _ = fs::remove_dir(&self.folder);
    }

    fn ticket_path(&self) -> PathBuf {
        self.folder.join(format!(".annals-export-{}", hex(&self.ticket)))
    }

    pub(crate) fn claim(&self, engine: &Engine) -> Result<Place> {
        if let Some(folder) = engine.downloads.lock().remove(&self.ticket) {
            return Ok(Place::Scratch(folder));
        }
        fs::remove_file(self.ticket_path()).map(|()| Place::Path(self.folder.clone())).map_err(|_| {
            let help =
                "run `annals export` on the archive's machine, into a new folder; one with no manifest is incomplete";
            Failure::new(Code::Failed, "the folder was not prepared for this export, or the export was cut short", help)
        })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub destination: Destination,
    /// If empty, everything.
    pub selection: Selection,
    /// The person whose request it answers: an id, name or address.
    pub about: Option<String>,
    pub format: Format,
    /// Also tombstoned messages and earlier versions.
    pub hidden: bool,
    /// With each item, what shows an outsider that it was in the log.
    #[serde(default)]
    pub proofs: bool,
    pub reason: String,
}

impl Operation for Export {
    const NAME: &'static str = "export";
    const RIGHT: Right = Right::Govern;
    type Output = Manifest;

    /// The manifest, less its list of files.
    fn run(self, context: &Context<'_>) -> Result<Manifest> {
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        if self.about.is_some() && !self.selection.people.is_empty() {
            return Err(Failure::usage("--about already says whose messages to export", "leave out --person"));
        }
        let predicate = self.selection.resolve_to_hand_out(&reader, context.actor)?;
        let about = self.about.map(|name| one_person(context, name)).transpose()?;
        let scope = [about.map(|id| format!("about {id}")), Some(Selection::describe(&predicate))];
        let scope = Vec::from_iter(scope.into_iter().flatten().filter(|part| !part.is_empty())).join("; ");
        let (mut act, request) = (
            context.actor.act(&self.reason, "")?,
            Request { predicate, about, format: self.format, hidden: self.hidden, proofs: self.proofs },
        );
        archive.check_writer()?;
        let place = self.destination.claim(context.engine)?;
        act.scope = format!("{}; to {place}", if scope.is_empty() { "everything" } else { &scope });
        let manifest = export::export(archive, &act, &request, place, context.progress)?;
        Ok(Manifest { files: Vec::new(), ..manifest })
    }
}

/// A name that fits two people would hand one of them the other's data.
fn one_person(context: &Context<'_>, name: String) -> Result<PersonId> {
    let reader = context.archive().reader()?;
    reader.directory().refuse_shared_name(&name, Purpose::Read, &knowledge_of(context.actor))?;
    let found = Selection::people_named(&[name], &reader, context.actor, Purpose::Read)?;
    Ok(found[0].id)
}

#[derive(Serialize, Deserialize)]
pub struct ListExports {}

#[derive(Serialize, Deserialize)]
pub struct ListedExport {
    pub audit_entry: Position,
    pub at: Option<Timestamp>,
    pub actor: String,
    pub format: String,
    pub messages: u64,
    pub includes_hidden: bool,
    pub reason: Option<String>,
    pub scope: Option<String>,
}

impl Operation for ListExports {
    const NAME: &'static str = "list_exports";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ListedExport>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (reader, mut listed) = (context.archive().reader()?, Vec::new());
        for position in reader.audit_positions_of(Action::Export)? {
            let Some(entry) = reader.audit_entry(position)?.filter(|entry| entry.audit.subject == 0) else { continue };
            let Some(About::Export(export)) = entry.detail.about else { continue };
            let (reason, scope) = reader.note(entry.audit.note)?.map(|note| (note.reason, note.scope)).unzip();
            listed.push(ListedExport {
                audit_entry: position,
                at: timestamp(entry.at),
                actor: entry.detail.actor,
                format: export.format,
                messages: export.messages,
                includes_hidden: export.hidden,
                reason,
                scope,
            });
        }
        Ok(listed)
    }
}
