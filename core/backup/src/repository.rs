//! What lies in a backup's place? A label in clear, sealed parts named by their content, and a sealed manifest.

use std::collections::BTreeSet;

use annals_disk::LaterFormat;
use annals_log::ArchiveId;
use annals_proto::{BackedUpFile, BackupManifest, FORMAT_VERSION};
use annals_vault::{hex, random};
use prost::Message;
use serde::{Deserialize, Serialize};
use zeroize::Zeroizing;

use crate::{Error, Place, RecoveryKey, Result, Stored, key::PartName};

const LABEL: &str = "annals-backup.json";
const PARTS: &str = "parts";
/// Two copies, since without one no part can be used. The spare is replaced first.
const MANIFESTS: [&str; 2] = ["manifest", "manifest.spare"];
/// A manifest states its format too, since the label may be lost. No protobuf message begins with a zero, so a manifest
/// of format 1, which has no such start, is told apart, and a release that reads only those cannot open this one.
const MANIFEST_START: [u8; 2] = [0, FORMAT_VERSION as u8];

#[derive(Serialize, Deserialize)]
struct Label {
    format: u32,
    id: String,
    archive: String,
    key_check: String,
}

pub(crate) struct Repository<'a> {
    pub place: &'a dyn Place,
    pub key: &'a RecoveryKey,
    pub id: String,
}

/// Whether a backup was ever begun there, which fixes its recovery key.
pub fn holds_backup(place: &dyn Place) -> Result<bool> {
    Ok(place.list("")?.iter().any(|name| name == LABEL))
}

/// Of the backup that lies there, if one does.
pub(crate) fn id_in(place: &dyn Place) -> Result<Option<String>> {
    Ok(place.get(LABEL)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).map(|label: Label| label.id))
}

pub(crate) fn parts_of(file: &BackedUpFile) -> &[PartName] {
    file.parts.as_chunks().0
}

fn path_of(part: &PartName) -> String {
    format!("{PARTS}/{}", hex(part))
}

fn damaged(place: &dyn Place, problem: impl Into<String>) -> Error {
    Error::Damaged { place: place.name().into(), problem: problem.into() }
}

fn read_label(place: &dyn Place, key: &RecoveryKey) -> Result<Option<Label>> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    let Some(bytes) = place.get(LABEL)? else { return Ok(None) };
    let found = serde_json::from_slice(&bytes).map_or(0, |Versioned { format }| format);
    if let Some(later) = LaterFormat::than(FORMAT_VERSION, found) {
        return Err(later.in_file(place.name()).into());
    }
    let label: Label = serde_json::from_slice(&bytes).map_err(|_| damaged(place, format!("{LABEL} is unreadable")))?;
    if label.key_check != key.check() {
        let problem = format!("the backup in {} was made with another recovery key", place.name());
        return Err(Error::invalid(problem, "give that key; to change keys, back up to a new place"));
    }
    Ok(Some(label))
}

fn write_label(place: &dyn Place, label: &Label) -> Result<()> {
    place.put(LABEL, serde_json::to_vec_pretty(label).expect("it is plain data"))?;
    Ok(())
}

impl<'a> Repository<'a> {
    /// Recovery needs only a manifest, so a lost label does not stand in its way.
    pub fn for_reading(place: &'a dyn Place, key: &'a RecoveryKey) -> Result<Self> {
        let names = place.list("")?;
        if !names.iter().any(|name| MANIFESTS.contains(&name.as_str())) {
            let what = if names.iter().any(|name| name == LABEL) { "no finished backup" } else { "no backup" };
            let problem = format!("there is {what} in {}", place.name());
            return Err(Error::invalid(problem, "name the place that `annals backup create` was given"));
        }
        match read_label(place, key) {
            Ok(_) | Err(Error::Damaged { .. }) => Ok(Self { place, key, id: String::new() }),
            Err(other) => Err(other),
        }
    }

    /// Labels the place if it is empty.
    pub fn for_writing(place: &'a dyn Place, key: &'a RecoveryKey, archive: &ArchiveId) -> Result<Self> {
        let (names, elsewhere) = (place.list("")?, "choose a new or empty place");
        let mut label = match read_label(place, key)? {
            Some(label) => label,
            // We delete what we do not know in there.
            None if names.iter().any(|it| !(it.starts_with('.') || it.starts_with(LABEL) || it == "lost+found")) => {
                return Err(Error::invalid(format!("{} is not empty, and is no backup", place.name()), elsewhere));
            }
            None => {
                let (id, key_check) = (hex(&random::<4>()), key.check().into());
                let label = Label { format: FORMAT_VERSION, id, archive: hex(archive), key_check };
                write_label(place, &label)?;
                label
            }
        };
        if label.archive != hex(archive) {
            return Err(Error::invalid(format!("{} holds a backup of another archive", place.name()), elsewhere));
        }
        if label.format < FORMAT_VERSION {
            label.format = FORMAT_VERSION;
            write_label(place, &label)?;
        }
        // The log is about to name this id.
        place.sync("")?;
        Ok(Self { place, key, id: label.id })
    }

    pub fn damaged(&self, problem: impl Into<String>) -> Error {
        damaged(self.place, problem)
    }

    /// `None` if neither copy is there and whole.
    pub fn manifest(&self) -> Result<Option<BackupManifest>> {
        MANIFESTS.iter().find_map(|name| self.read_manifest(name).transpose()).transpose()
    }

    fn read_manifest(&self, name: &str) -> Result<Option<BackupManifest>> {
        let Some(plain) = self.read(name)? else { return Ok(None) };
        let (format, encoded) = match &plain[..] {
            [0, format, encoded @ ..] => (*format, encoded),
            encoded => (1, encoded),
        };
        if let Some(later) = LaterFormat::than(FORMAT_VERSION, format.into()) {
            return Err(later.in_file(self.place.name()).into());
        }
        Ok(BackupManifest::decode(encoded).ok())
    }

    /// The old manifest goes only once the new one has been read back.
    pub fn replace_manifest(&self, manifest: &BackupManifest) -> Result<Stored> {
        self.place.sync(PARTS)?;
        // With all its room at once, since growing would leave copies of the keys behind.
        let mut plain = Zeroizing::new(Vec::with_capacity(MANIFEST_START.len() + manifest.encoded_len()));
        plain.extend(MANIFEST_START);
        manifest.encode(&mut *plain).expect("a Vec grows");
        let mut stored = Stored::Replacing;
        for name in MANIFESTS.iter().rev() {
            stored = self.write(name, &plain)?;
            self.place.sync("")?;
        }
        Ok(stored)
    }

    /// As hexadecimal names, with anything else that lies among them.
    pub fn stored_parts(&self) -> Result<BTreeSet<String>> {
        Ok(self.place.list(PARTS)?.into_iter().collect())
    }

    /// `None` if it is missing or damaged.
    pub fn part(&self, name: &PartName) -> Result<Option<Zeroizing<Vec<u8>>>> {
        self.read(&path_of(name))
    }

    pub fn put_part(&self, name: &PartName, plain: &[u8]) -> Result<()> {
        self.write(&path_of(name), plain).map(drop)
    }

    /// Durable on return.
    pub fn remove_parts(&self, names: &[String]) -> Result<()> {
        names.iter().try_for_each(|name| self.place.remove(&format!("{PARTS}/{name}")))?;
        Ok(self.place.sync(PARTS)?)
    }

    fn read(&self, name: &str) -> Result<Option<Zeroizing<Vec<u8>>>> {
        Ok(self.place.get(name)?.and_then(|sealed| self.key.open(name, sealed)))
    }

    fn write(&self, name: &str, plain: &[u8]) -> Result<Stored> {
        let stored = self.place.put(name, self.key.seal(name, plain))?;
        if self.read(name)?.is_none_or(|back| **back != *plain) {
            return Err(self.damaged(format!("{name} does not read back as it was written")));
        }
        Ok(stored)
    }
}
