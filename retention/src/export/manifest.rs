//! Is this folder what the archive exported? The manifest lists every file's hash, and a signed note gives the manifest's.

use annals_log::stamp::Roots;
use std::{
    io::{self, Read, Write},
    path::Path,
};

use annals_archive::Archive;
use annals_log::{
    LaterFormat, listing,
    note::{self, VerifierKey},
};
use annals_proto::Position;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Format, Result,
    folder::{Folder, Hashing},
    proofs::{self, ProofCounts, ProofReport},
};

const HEADING: &str = "annals export manifest v1";
const MANIFEST: &str = "manifest.json";
const NOTE: &str = "manifest.note";
/// Enough for some ten million files.
const MANIFEST_BYTES_MAX: u64 = 2 << 30;
const NOTE_BYTES_MAX: u64 = 1 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub version: u32,
    /// The name of the key that signs it.
    pub archive: String,
    pub created_at: Option<Timestamp>,
    pub exported_by: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recipient: Option<String>,
    /// Where the audit trail lists its messages.
    pub audit_entry: Position,
    /// It shows the archive as of this many events.
    pub log_size: Position,
    pub format: Format,
    pub includes_hidden: bool,
    /// A production's first and last number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bates: Option<[String; 2]>,
    pub counts: Counts,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proofs: Option<ProofCounts>,
    pub files: Vec<ListedFile>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub messages: u64,
    /// Of those.
    pub tombstoned: u64,
    /// Of those: without what they repeat of forgotten messages, and without their originals and attachments.
    #[serde(default)]
    pub masked: u64,
    /// Of those: whole in spite of a mask, since they are held or what is hidden was asked for.
    #[serde(default)]
    pub masks_ignored: u64,
    /// Of those: without their originals and with passages or people masked, by a reviewer or for this export.
    #[serde(default)]
    pub masked_for_export: u64,
    /// Not among `messages`: tagged `privileged`.
    #[serde(default)]
    pub withheld: u64,
    /// A production's records, each with a Bates number.
    #[serde(default)]
    pub documents: u64,
    pub earlier_versions: u64,
    pub attachments: u64,
    /// The source gave only their names.
    pub attachments_not_stored: u64,
    /// Messages with a part that could not be read, among all that meet the conditions other than words.
    #[serde(default)]
    pub unsearchable: u64,
    /// Tombstoned, or selected only by masked words, in an export that does not include those.
    pub hidden_left_out: u64,
    /// See `Preview`.
    #[serde(default)]
    pub held_left_out: u64,
    /// A purge takes a message's author and conversation too, so nobody can say how many of these the selector would match.
    pub purged_in_archive: u64,
    pub purged_of_those_named: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ListedFile {
    pub path: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Checked {
    pub ok: bool,
    pub files: usize,
    /// `None` if it has no proofs, or there are faults.
    pub proofs: Option<ProofReport>,
    pub faults: Vec<String>,
}

fn signed_text(manifest: &[u8]) -> String {
    let mut hashing = Hashing::new(io::sink());
    hashing.write_all(manifest).expect("a sink takes everything");
    format!("{HEADING}\nsha256 {}\n", hashing.finish().1)
}

impl Manifest {
    pub(super) fn sign_into(&self, archive: &Archive, folder: &Folder) -> Result<()> {
        let mut json = serde_json::to_vec_pretty(self).map_err(io::Error::from)?;
        json.push(b'\n');
        folder.put(MANIFEST, &json[..])?;
        Ok(folder.put(NOTE, archive.sign_note(&signed_text(&json))?.as_bytes())?)
    }
}

/// Needs no archive. The keys, and the checkpoint if there is one, must come from somewhere else than the export.
pub fn check(folder: &Path, keys: &[VerifierKey], checkpoint: Option<&str>, roots: &Roots) -> Checked {
    let (manifest, key) = match signed_manifest(folder, keys) {
        Ok(signed) => signed,
        Err(fault) => return Checked { faults: vec![fault], ..Checked::default() },
    };
    let listed = manifest.files.iter().map(|file| (file.path.clone(), file.sha256.clone())).collect();
    let (mut faults, mut proofs) = (listing::compare(folder, &listed, &[MANIFEST, NOTE]), None);
    // Only now is every listed path known to be a file inside the folder.
    if faults.is_empty() {
        (proofs, faults) = proofs::check(folder, &manifest, key, checkpoint, roots);
    }
    Checked { ok: faults.is_empty(), files: manifest.files.len(), proofs, faults }
}

fn signed_manifest<'k>(
    folder: &Path,
    keys: &'k [VerifierKey],
) -> std::result::Result<(Manifest, &'k VerifierKey), String> {
    let (json, note) = (read_bounded(folder, MANIFEST, MANIFEST_BYTES_MAX)?, read_note(folder, NOTE)?);
    let (signed, key) = note::open(&note, keys).map_err(|error| format!("{NOTE}: {error}"))?;
    if let Some(later) = LaterFormat::of_text(HEADING, signed) {
        return Err(format!("{NOTE} {later}"));
    }
    if signed != signed_text(&json) {
        return Err(format!("{MANIFEST} is not the one that was signed"));
    }
    let manifest = serde_json::from_slice(&json).map_err(|_| format!("{MANIFEST} was written by a later release"))?;
    Ok((manifest, key))
}

pub(super) fn read_note(folder: &Path, name: &str) -> std::result::Result<String, String> {
    Ok(String::from_utf8_lossy(&read_bounded(folder, name, NOTE_BYTES_MAX)?).into())
}

fn read_bounded(folder: &Path, name: &str, bytes_max: u64) -> std::result::Result<Vec<u8>, String> {
    let read = listing::open_regular(&folder.join(name)).and_then(|file| read_at_most(file, bytes_max));
    read.map_err(|error| format!("cannot read {name}: {error}"))
}

pub(super) fn read_at_most(from: impl Read, bytes_max: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if from.take(bytes_max + 1).read_to_end(&mut bytes)? as u64 > bytes_max {
        return Err(io::Error::other(format!("it is larger than {} MiB", bytes_max >> 20)));
    }
    Ok(bytes)
}
