//! Exporting, and listing the exports that were made.

use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder},
    io,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use annals_archive::{Layout, Matter, Reader, SealedFolder};
use annals_proto::{Action, Position, detail::About};
use annals_retention::export::{
    self, ExportError, Format, Manifest, Place, Preview, ProductionSettings, Request, Subject,
};
use annals_select::{Condition, Predicate};
use annals_vault::{hex, random};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{check_name, matters, review_masks};
use crate::{
    Code, Context, Engine, Failure, Operation, Result, Right, Selection, Settings, auditing::stamp_head, timestamp,
};

impl From<ExportError> for Failure {
    fn from(error: ExportError) -> Self {
        match error {
            ExportError::Archive(error) => error.into(),
            ExportError::OpenCopies(_) => {
                let help = "nothing was exported; `annals matter copies` shows them, and `matter mask --copies` or `matter clear` settles each";
                Self::new(Code::Refused, error.to_string(), help)
            }
            ExportError::PrivilegedElsewhere { .. } => {
                let help = "nothing was exported; tag or mask it in this matter too, or give --include-privileged";
                Self::new(Code::Refused, error.to_string(), help)
            }
            ExportError::Stale => Self::new(Code::Refused, error.to_string(), "nothing was exported; preview it again"),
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

/// What to export, and how.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Order {
    /// If it names a matter, that matter's tags and masks apply.
    pub selection: Selection,
    /// In place of a selection.
    pub everything: bool,
    /// The person whose request it answers: an id, name or address, or a name that only stands in messages.
    pub about: Option<String>,
    /// What else they are called.
    pub also: Vec<String>,
    /// Passages to mask wherever they stand, in this export alone.
    pub masks: Vec<String>,
    /// Also the names and addresses of everyone but that person.
    pub mask_others: bool,
    /// Also what is privileged or masked in a matter that the export is not of.
    pub include_privileged: bool,
    pub format: Format,
    /// Also tombstoned messages and earlier versions.
    pub hidden: bool,
    /// With each item, a proof that it was in the log.
    pub proofs: bool,
    pub production: ProductionSettings,
    /// Whom it is for.
    pub recipient: Option<String>,
}

/// The matter that it selects from, by a flag or in its query.
fn matter_of(context: &Context<'_>, reader: &Reader, predicate: &Predicate) -> Result<Option<Matter>> {
    fn named(condition: &Condition) -> Option<&str> {
        match condition {
            Condition::Matter(name) => Some(name),
            Condition::Tag(tag) => tag.rsplit_once('/').map(|(matter, _)| matter),
            _ => None,
        }
    }
    let wanted =
        predicate.conditions().into_iter().filter_map(|(condition, is_for)| named(condition).filter(|_| is_for));
    let confines =
        |part: &Predicate| part.alternatives().iter().all(|it| matches!(it, Predicate::Is(it) if named(it).is_some()));
    match Vec::from_iter(BTreeSet::from_iter(wanted))[..] {
        [] => Ok(None),
        [name] if predicate.conjuncts().iter().any(confines) => matters::open(context, reader, name).map(Some),
        _ => Err(Failure::usage(
            "an export that selects from a matter must keep to that one, whose tags and masks then apply",
            "give --matter, and export the rest apart",
        )),
    }
}

impl Order {
    /// With what it selects, in words.
    fn into_request(self, context: &Context<'_>) -> Result<(Request, String)> {
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        if self.everything != (self.selection == Selection::default() && self.about.is_none()) {
            let problem = if self.everything { "--everything takes no selector" } else { "nothing is selected" };
            return Err(Failure::usage(problem, "give a selector, --matter or --about, or else ask for --everything"));
        }
        review_masks::check_passages(&self.masks)?;
        self.recipient.iter().try_for_each(|name| check_name("recipient", name))?;
        let selected = self.selection.resolve_to_hand_out(&reader, context.actor)?;
        let (matter, named) = (matter_of(context, &reader, &selected)?, matters::requester(self.about, self.also)?);
        let requester = named.as_ref().or(matter.as_ref().and_then(|matter| matter.terms.requester.as_ref()));
        let about = requester.map(|requester| Subject::find(archive, requester)).transpose()?;
        let theirs =
            about.as_ref().filter(|_| named.is_some()).map(|subject| subject.predicate(&reader)).transpose()?;
        let whom = about
            .as_ref()
            .map(|it| it.identities.first().map_or("about a given name".into(), |id| format!("about {id}")));
        let scope =
            Vec::from_iter(whom.into_iter().chain([Selection::describe(&selected)]).filter(|part| !part.is_empty()));
        let request = Request {
            predicate: Predicate::all(theirs.into_iter().chain([selected])),
            hidden: self.hidden || matter.as_ref().is_some_and(|matter| matter.terms.reads_hidden),
            about,
            matter,
            format: self.format,
            proofs: self.proofs,
            masks: self.masks,
            masks_others: self.mask_others,
            includes_privileged: self.include_privileged,
            production: self.production,
            recipient: self.recipient.unwrap_or_default().trim().into(),
            previewed: None,
        };
        let scope = if scope.is_empty() { "everything".into() } else { scope.join("; ") };
        Ok((request, if self.include_privileged { scope + "; with what is privileged" } else { scope }))
    }
}

/// What an export would hold now, and what it would leave out.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub struct PreviewExport(pub Order);

impl Operation for PreviewExport {
    const NAME: &'static str = "preview_export";
    const RIGHT: Right = Right::Govern;
    type Output = Preview;

    fn run(self, context: &Context<'_>) -> Result<Preview> {
        let (request, scope) = self.0.into_request(context)?;
        context.previewed(&scope, []);
        Ok(export::preview(context.archive(), &request)?)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub destination: Destination,
    pub order: Order,
    /// A preview's `fingerprint`. The export is then refused if it would hold anything else.
    pub previewed: Option<String>,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Exported {
    /// Less its list of files.
    pub manifest: Manifest,
    pub contents: Preview,
    /// Why the newest items may have no time stamp, though there is an authority to ask.
    pub unstamped: Option<String>,
}

impl Operation for Export {
    const NAME: &'static str = "export";
    const RIGHT: Right = Right::Govern;
    type Output = Exported;

    fn run(self, context: &Context<'_>) -> Result<Exported> {
        let mut act = context.actor.act(&self.reason, "")?;
        let (request, scope) = self.order.into_request(context)?;
        context.archive().check_writer()?;
        let place = self.destination.claim(context.engine)?;
        act.scope = format!("{scope}; to {place}");
        // What came after the last scheduled stamp would otherwise have none.
        let stamps = Settings::load(&context.archive().options().layout)?.time_stamps.filter(|_| request.proofs);
        let unstamped = stamps.and_then(|settings| stamp_head(context.archive(), &settings).err()).map(|it| it.message);
        let request = Request { previewed: self.previewed, ..request };
        let (manifest, contents) = export::export(context.archive(), &act, &request, place, context.progress)?;
        Ok(Exported { manifest: Manifest { files: Vec::new(), ..manifest }, contents, unstamped })
    }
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
    pub has_proofs: bool,
    pub recipient: Option<String>,
    pub matter: Option<String>,
    /// A production's first and last number, without their prefix.
    pub bates: Option<[u64; 2]>,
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
            let matter = entry.detail.matters.first().map(|&id| reader.matter(id)).transpose()?.flatten();
            listed.push(ListedExport {
                recipient: Some(export.recipient).filter(|name| !name.is_empty()),
                matter: matter.map(|matter| matter.hold.name),
                bates: export.bates.filter(|range| range.end > range.first).map(|range| [range.first, range.end - 1]),
                audit_entry: position,
                at: timestamp(entry.at),
                actor: entry.detail.actor,
                format: export.format,
                messages: export.messages,
                includes_hidden: export.hidden,
                has_proofs: export.proofs,
                reason,
                scope,
            });
        }
        Ok(listed)
    }
}
