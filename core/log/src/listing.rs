//! Are these the files that the archive wrote out? A signed head lists their hashes, and says where the log stood.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use sha2::{Digest, Sha256};

use crate::{Checkpoint, checkpoint::decimal, hex};

pub const HEAD: &str = "head.note";
/// The audit trail as JSON Lines, which every bundle has.
pub const TRAIL: &str = "audit.jsonl";
/// In a bundle: checkpoints that witnesses cosigned.
pub const WITNESSED: &str = "witnessed/";
/// Version 2 reads as version 1 does. It tells an earlier release that the trail may have entries which it cannot
/// compare with the log, so that it does not call a true bundle altered.
pub(crate) const HEADING: &str = "annals audit head v2";
const FIRST_HEADING: &str = "annals audit head v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignedHead {
    pub log: Checkpoint,
    /// What was asked for, on one line.
    pub contents: String,
    /// SHA-256 in hexadecimal, by path.
    pub files: BTreeMap<String, String>,
}

impl fmt::Display for SignedHead {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Checkpoint { origin, size, root }, contents) = (&self.log, &self.contents);
        writeln!(out, "{HEADING}\norigin {origin}\nsize {size}\nroot {}\ncontents {contents}", BASE64.encode(root))?;
        self.files.iter().try_for_each(|(path, hash)| writeln!(out, "sha256 {hash} {path}"))
    }
}

impl SignedHead {
    pub fn parse(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        lines.next().filter(|heading| [HEADING, FIRST_HEADING].contains(heading))?;
        let mut field = |name: &str| lines.next()?.strip_prefix(name);
        let (origin, size) = (field("origin ")?.into(), decimal(field("size ")?)?);
        let root = BASE64.decode(field("root ")?).ok()?.try_into().ok()?;
        let contents = field("contents ")?.into();
        let files = lines.map(|line| {
            let (hash, path) = line.strip_prefix("sha256 ")?.split_once(' ')?;
            Some((path.into(), hash.into()))
        });
        Some(Self { log: Checkpoint { origin, size, root }, contents, files: files.collect::<Option<_>>()? })
    }
}

/// How a folder differs from a list of paths and their SHA-256 hashes, in sentences.
pub fn compare(folder: &Path, listed: &BTreeMap<String, String>, unlisted: &[&str]) -> Vec<String> {
    let (mut present, mut faults) = (BTreeSet::new(), Vec::new());
    faults.extend(list(folder, "", &mut present).err().map(|error| format!("cannot list the folder: {error}")));
    present.retain(|path| !unlisted.contains(&&path[..]));
    for (path, hash) in listed {
        faults.extend(match present.take(path).map(|path| sha256(&folder.join(path))) {
            None => Some(format!("{path} is missing")),
            Some(Err(error)) => Some(format!("cannot read {path}: {error}")),
            Some(Ok(found)) => (found != *hash).then(|| format!("{path} has changed")),
        });
    }
    faults.extend(present.iter().map(|path| format!("{} is not part of the export", path.escape_debug())));
    faults
}

/// For a file in someone else's folder, where a link could lead out of it and a pipe might never end.
pub fn open_regular(path: &Path) -> io::Result<File> {
    if fs::symlink_metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

fn sha256(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (open_regular(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

fn list(folder: &Path, prefix: &str, found: &mut BTreeSet<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
        if entry.file_type()?.is_dir() {
            list(&entry.path(), &format!("{path}/"), found)?;
        } else {
            found.insert(path);
        }
    }
    Ok(())
}
