//! How do messages leave the archive, and what shows afterwards which ones did?
//!
//! The audit entry comes first and the signed manifest last, so no export goes unrecorded and none that was cut short
//! passes for whole. Files are streamed to where they belong, with no temporary copy.

mod folder;
mod item;
mod mail;
mod manifest;
mod mime;
mod person;
pub mod proofs;
mod rsmf;
mod table;

use std::collections::BTreeMap;
use std::{collections::BTreeSet, fmt, io};

use annals_archive::{Access, Act, Archive, Message, Reader};
use annals_proto::{ExportDetail, MessageId, PersonId};
use annals_select::{Condition, Predicate, Reach, Role};
pub use folder::{Folder, Place};
pub use item::attachment_bytes;
use item::{Item, Items};
pub use manifest::{Checked, Counts, Manifest, check};
use proofs::Proofs;
use serde::{Deserialize, Serialize};
pub use table::cell;

use crate::{plan::Snapshot, policy::period::timestamp};

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error(transparent)]
    Archive(#[from] annals_archive::Error),
    #[error("cannot write the export: {0}")]
    Write(#[from] io::Error),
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
}

impl fmt::Display for Format {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Default)]
pub struct Request {
    pub predicate: Predicate,
    /// Makes it the answer to this person's request: what they wrote, their profiles and their reactions.
    pub about: Option<PersonId>,
    pub format: Format,
    /// Also tombstoned messages and earlier versions, marked as such.
    pub hidden: bool,
    /// With each item, what shows an outsider that it was in the log.
    pub proofs: bool,
}

/// Overwrites nothing. A purge waits until it is done.
pub fn export(
    archive: &Archive,
    act: &Act,
    request: &Request,
    place: Place,
    progress: &dyn Fn(u64, u64),
) -> Result<Manifest> {
    proofs::check_request(request)?;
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
) -> Result<Manifest> {
    let snapshot = Snapshot::of(archive)?;
    let (reader, now) = (snapshot.reader(), archive.now());
    let access = if request.hidden { Access::EVERYTHING } else { Access::LIVE };
    let subject = request.about.map(|id| person::Subject::find(reader, id, &access)).transpose()?;
    let identities = subject.as_ref().map(|subject| &subject.identities);
    let whole = shown_whole(archive, reader, request)?;
    let (ids, mut counts) = select(&snapshot, request, identities, &access, &whole)?;

    let mut targets: BTreeSet<_> = ids.iter().map(|id| id.0).collect();
    targets.extend(subject.iter().flat_map(person::Subject::reacted_to));
    let people = identities.into_iter().flatten().map(|id| id.0).collect();
    let (format, messages) = (request.format.to_string(), ids.len() as u64);
    let entry = archive.write(|writer| {
        writer.record_export(
            act,
            &ExportDetail { format, messages, hidden: request.hidden, people },
            &Vec::from_iter(targets),
        )
    })?;

    let mut items = Items::new(reader, access, identities.cloned(), now, (ids.len() as u64, progress))?;
    items.whole = whole.into_iter().filter(|(_, is_whole)| *is_whole).map(|(id, _)| id).collect();
    let mut proofs = request.proofs.then(|| Proofs::begin(archive, reader, folder));
    match request.format {
        Format::Jsonl => table::json_lines(&mut items, &ids, folder)?,
        Format::Csv => table::csv(&mut items, &ids, folder)?,
        Format::Mbox => mail::mbox(&mut items, &ids, folder)?,
        Format::Eml => mail::eml(&mut items, &ids, folder, proofs.as_mut())?,
        Format::Rsmf => rsmf::write(&mut items, &ids, folder, proofs.as_mut())?,
    }
    if let Some(subject) = &subject {
        subject.write(&mut items, folder)?;
    }
    items.add_counts(&mut counts);
    let manifest = Manifest {
        version: 1,
        archive: archive.verifier_key().name().into(),
        created_at: timestamp(now),
        exported_by: act.actor.clone(),
        audit_entry: entry,
        log_size: reader.bookmark().position,
        format: request.format,
        includes_hidden: request.hidden,
        counts,
        proofs: proofs.map(Proofs::finish).transpose()?,
        files: folder.listed(),
    };
    manifest.sign_into(archive, folder)?;
    Ok(manifest)
}

/// Every masked message, and whether it goes out without its masks: a production must have all of what is held. The
/// subject of a request is never given what they hide, which is someone else's.
fn shown_whole(archive: &Archive, reader: &Reader, request: &Request) -> Result<BTreeMap<MessageId, bool>> {
    let (guards, mut masked) = (archive.guards(reader)?, BTreeMap::new());
    for (id, _) in reader.masked_for(|_| true)? {
        let is_held = |message: Message| guards.holds_on(&message.subject()).next().is_some();
        let is_whole = request.hidden || reader.message(id, &Access::EVERYTHING)?.is_some_and(is_held);
        masked.insert(id, is_whole && request.about.is_none());
    }
    Ok(masked)
}

/// Oldest first, with counts of what is left out.
fn select(
    snapshot: &Snapshot<'_>,
    request: &Request,
    authors: Option<&BTreeSet<PersonId>>,
    access: &Access,
    masked: &BTreeMap<MessageId, bool>,
) -> Result<(Vec<MessageId>, Counts)> {
    let by = |authors: &BTreeSet<_>| Predicate::any(authors.iter().map(|&id| Condition::person(Role::From, id)));
    let (reader, predicate) =
        (snapshot.reader(), Predicate::all(authors.map(by).into_iter().chain([request.predicate.clone()])));
    let find = |predicate: &Predicate, access: &Access| {
        let matcher = reader.matcher(predicate, if request.hidden { Reach::Ever } else { Reach::Current })?;
        let proposed =
            matcher.needs_content().then(|| snapshot.proposed(std::slice::from_ref(&matcher))).transpose()?;
        reader.select(&matcher, access, proposed.flatten().map(Vec::from_iter))
    };
    let (mut ids, mut counts) = (Vec::new(), Counts { purged_in_archive: reader.totals().purged, ..Counts::default() });
    counts.unsearchable = find(&predicate.unsearchable_within(), access)?.len() as u64;
    let mut found = find(&predicate, &Access::EVERYTHING)?;
    if !request.hidden && !masked.is_empty() {
        let (matcher, shown) =
            (reader.matcher(&predicate, Reach::Current)?, BTreeSet::from_iter(found.iter().copied()));
        let others = Vec::from_iter(masked.keys().copied().filter(|id| !shown.contains(id)));
        let whole = reader.map_messages(Some(&others), |it| Ok(matcher.matches(&it.subject()).then_some(it.id)))?;
        counts.hidden_left_out += whole.iter().filter(|id| !masked[id]).count() as u64;
        found.extend(whole.into_iter().filter(|id| masked[id]));
        found = reader.select(
            &reader.matcher(&Predicate::EVERYTHING, Reach::Current)?,
            &Access::EVERYTHING,
            Some(found),
        )?;
    }
    for id in found {
        match reader.row(id)? {
            Some(row) if access.admits(&row) => ids.push(id),
            _ => counts.hidden_left_out += 1,
        }
    }
    for (condition, is_for) in predicate.conditions() {
        if let (Condition::Ids(named), true) = (condition, is_for) {
            counts.purged_of_those_named +=
                reader.rows_of(&Vec::from_iter(named.iter().copied()))?.iter().filter(|(_, row)| row.purged).count()
                    as u64;
        }
    }
    Ok((ids, counts))
}
