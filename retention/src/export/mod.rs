//! How do messages leave the archive, and what shows afterwards which ones did?
//!
//! The audit entry comes first and the signed manifest last, so no export goes unrecorded and none that was cut short
//! passes for whole. Files are streamed to where they belong, with no temporary copy. Every format takes its messages
//! from [`Items`], which has had the censor at them, so none can write what is withheld or masked.

mod censor;
mod contents;
mod cover;
mod elsewhere;
mod folder;
mod holdings;
mod item;
mod loadfile;
mod mail;
mod manifest;
mod mime;
mod person;
mod preview;
mod privilege;
mod production;
pub mod proofs;
mod rsmf;
mod table;

use std::{collections::BTreeSet, fmt, io};

use annals_archive::{Act, Archive, Error, Matter};
use annals_proto::{ExportDetail, MessageId, Position};
use annals_select::Predicate;
use contents::Contents;
pub use folder::{Folder, Place};
pub use item::attachment_bytes;
use item::{Item, Items};
pub(crate) use item::{unreadable_attachment, whole_attachment};
pub use manifest::{Checked, Counts, Manifest, check};
pub use person::Subject;
pub use preview::Preview;
pub use production::ProductionSettings;
use proofs::{Proofs, Reason};
use serde::{Deserialize, Serialize};
pub use table::cell;

use crate::{plan::Snapshot, policy::period::timestamp};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Archive(#[from] Error),
    #[error("cannot write the export: {0}")]
    Write(#[from] io::Error),
    #[error("copies of privileged or masked text are, or may be, in {}", preview::some_of(.0))]
    OpenCopies(Vec<MessageId>),
    #[error("what is privileged or masked in {} would go out in {}", preview::some_of(.matters), preview::some_of(.messages))]
    PrivilegedElsewhere { matters: Vec<String>, messages: Vec<MessageId> },
    #[error("the export would no longer hold what was previewed")]
    Stale,
}

impl From<annals_disk::StorageError> for ExportError {
    fn from(error: annals_disk::StorageError) -> Self {
        Error::from(error).into()
    }
}

type Result<T> = std::result::Result<T, ExportError>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Format {
    #[default]
    Jsonl,
    Csv,
    Mbox,
    Eml,
    Rsmf,
    /// A production: numbered native files and text, with a Concordance load file.
    Dat,
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Default)]
pub struct Request {
    pub predicate: Predicate,
    /// Makes it the answer to this person's request. The predicate says which messages are about them.
    pub about: Option<Subject>,
    /// Whose tags and masks apply.
    pub matter: Option<Matter>,
    pub format: Format,
    /// Also tombstoned messages and earlier versions, marked as such.
    pub hidden: bool,
    /// With each item, what shows an outsider that it was in the log.
    pub proofs: bool,
    /// Passages to mask wherever they stand, in this export alone.
    pub masks: Vec<String>,
    /// Also the names and addresses of everyone but the person that it is about.
    pub masks_others: bool,
    /// Also what is privileged or masked in a matter that the export is not of.
    pub includes_privileged: bool,
    pub production: ProductionSettings,
    pub recipient: String,
    /// The `fingerprint` of a preview, which must still be true.
    pub previewed: Option<String>,
}

impl Request {
    fn follows_other_matters(&self) -> bool {
        !self.includes_privileged && (self.matter.is_none() || self.about.is_some())
    }

    fn check(&self) -> Result<()> {
        if self.masks_others && self.about.is_none() {
            return Err(Error::invalid("others can be masked only in one person's export", "add --about").into());
        }
        production::check_request(self)?;
        proofs::check_request(self)
    }
}

/// What `export` would write now. Nothing is logged or numbered.
pub fn preview(archive: &Archive, request: &Request) -> Result<Preview> {
    request.check()?;
    let snapshot = Snapshot::of(archive)?;
    let contents = Contents::of(archive, &snapshot, request)?;
    let mut items = Items::new(&contents, archive.now(), &|_, _| {})?;
    let documents = production::count(&mut items, &contents.ids)?;
    let Some(matter) = request.matter.as_ref().filter(|_| request.format == Format::Dat) else {
        return Ok(contents.preview(items.counts, 0));
    };
    let first = request.production.free_numbers(snapshot.reader(), matter, documents)?.first;
    Ok(contents.preview(Counts { documents, ..items.counts }, first))
}

/// Overwrites nothing. A purge waits until it is done. Gives what it held too, as a preview would.
pub fn export(
    archive: &Archive,
    act: &Act,
    request: &Request,
    place: Place,
    progress: &dyn Fn(u64, u64),
) -> Result<(Manifest, Preview)> {
    request.check()?;
    let mut folder = Folder::new(place);
    let written = archive.without_purges(|| write(archive, act, request, &mut folder, progress));
    written.inspect_err(|_| folder.discard())
}

fn write(
    archive: &Archive,
    act: &Act,
    request: &Request,
    folder: &mut Folder,
    progress: &dyn Fn(u64, u64),
) -> Result<(Manifest, Preview)> {
    let snapshot = Snapshot::of(archive)?;
    let (reader, now, contents) = (snapshot.reader(), archive.now(), Contents::of(archive, &snapshot, request)?);
    contents.check()?;
    if request.previewed.as_ref().is_some_and(|previewed| *previewed != contents.fingerprint()) {
        return Err(ExportError::Stale);
    }
    let holdings = request.about.as_ref().map(|subject| subject.holdings(&contents)).transpose()?;
    let documents = match request.format {
        Format::Dat => production::count(&mut Items::new(&contents, now, &|_, _| {})?, &contents.ids)?,
        _ => 0,
    };
    let (ids, reacted_to) = (contents.produced(), holdings.iter().flat_map(holdings::Holdings::reacted_to));
    let targets = BTreeSet::from_iter(ids.iter().map(|id| id.0).chain(reacted_to));
    let (entry, first) = record(archive, act, request, (ids.len() as u64, documents), &Vec::from_iter(targets))?;

    let mut items = Items::new(&contents, now, progress)?;
    let mut proofs = request.proofs.then(|| Proofs::begin(archive, reader, folder));
    let mut numbers = production::Numbers::new();
    match request.format {
        Format::Jsonl => table::json_lines(&mut items, &ids, folder)?,
        Format::Csv => table::csv(&mut items, &ids, folder)?,
        Format::Mbox => mail::mbox(&mut items, &ids, folder)?,
        Format::Eml => mail::eml(&mut items, &ids, folder, proofs.as_mut())?,
        Format::Rsmf => rsmf::write(&mut items, &ids, folder, proofs.as_mut())?,
        Format::Dat => numbers = production::write(&mut items, first, folder, proofs.as_mut())?,
    }
    let preview = contents.preview(Counts { documents, ..items.counts }, first);
    if let Some(matter) = &request.matter {
        privilege::write(&mut Items::new(&contents, now, &|_, _| {})?, matter, &numbers, folder)?;
    }
    if let Some(proofs) = proofs.as_mut().filter(|_| request.format != Format::Dat) {
        preview.withheld.iter().for_each(|&id| proofs.omit(id, Vec::new(), Reason::Withheld));
    }
    if let Some(holdings) = &holdings {
        holdings.write(&mut items, &preview, folder)?;
    }
    let manifest = Manifest {
        version: 1,
        archive: archive.verifier_key().name().into(),
        created_at: timestamp(now),
        exported_by: act.actor.clone(),
        recipient: Some(request.recipient.clone()).filter(|name| !name.is_empty()),
        audit_entry: entry,
        log_size: reader.bookmark().position,
        format: request.format,
        includes_hidden: request.hidden,
        bates: preview.bates.clone(),
        counts: preview.counts,
        proofs: proofs.map(Proofs::finish).transpose()?,
        files: folder.listed(),
    };
    manifest.sign_into(archive, folder)?;
    Ok((manifest, preview))
}

/// Gives the entry, and the first of the Bates numbers that it takes.
fn record(
    archive: &Archive,
    act: &Act,
    request: &Request,
    (messages, documents): (u64, u64),
    targets: &[u64],
) -> Result<(Position, u64)> {
    let mut detail = ExportDetail {
        format: request.format.to_string(),
        messages,
        hidden: request.hidden,
        people: request.about.iter().flat_map(|subject| &subject.identities).map(|id| id.0).collect(),
        recipient: request.recipient.clone(),
        bates: None,
        proofs: request.proofs,
    };
    Ok(archive.write(|writer| {
        let act = request.matter.as_ref().map_or(Ok(act.clone()), |matter| writer.within(act, matter))?;
        if let Some(matter) = request.matter.as_ref().filter(|_| request.format == Format::Dat) {
            detail.bates = Some(request.production.free_numbers(&writer.reader()?, matter, documents)?);
        }
        Ok((writer.record_export(&act, &detail, targets)?, detail.bates.as_ref().map_or(0, |range| range.first)))
    })?)
}
