//! What is on the disk for one wiki, and who may read it?

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::ErrorKind::NotFound,
    path::{Path, PathBuf},
};

use annals_archive::{Access, Reader, Result};
use annals_disk::DiskError;
use annals_proto::{ConversationId, Position};

use super::PageText;
use crate::{
    ledger::{Ledger, Written},
    library::Library,
    parallel,
    schema::{self, Schema},
    short_hash,
};

/// Ours stay far below this. A larger file is somebody's edit, and is read as empty.
const PAGE_BYTES_MAX: u64 = 16 << 20;

/// What a compile left.
#[derive(Default)]
pub(crate) struct Manifest {
    pub position: Position,
    /// By a hash of the path.
    pub pages: BTreeMap<u64, Written>,
    /// The conversations that the pages were made from.
    pub audience: BTreeSet<ConversationId>,
}

pub(crate) struct Published {
    pub schema: Schema,
    pub folder: PathBuf,
    /// `None` if it has not been compiled, or if its ledger is lost.
    pub manifest: Option<Manifest>,
    /// Everything in the places that the wiki owns, whoever put it there.
    pub files: BTreeMap<String, PathBuf>,
}

impl Manifest {
    pub fn load(ledger_folder: &Path) -> Result<Option<Self>> {
        let (Some(ledger), Some(bookmark)) = (Ledger::load(ledger_folder)?, Ledger::bookmark(ledger_folder)?) else {
            return Ok(None);
        };
        let quoted = ledger.volumes.iter().filter(|(_, volume)| !volume.chapters.is_empty());
        Ok(Some(Self {
            position: bookmark.position,
            audience: quoted.map(|(&id, _)| ConversationId(id)).collect(),
            pages: ledger.pages,
        }))
    }
}

impl Published {
    /// Those that `access` may read, by name; with `only`, that one at most.
    pub fn all(library: &Library, reader: &Reader, access: &Access, only: Option<&str>) -> Result<Vec<Self>> {
        let mut wikis = Vec::new();
        for (name, known) in
            schema::in_force(reader)?.into_iter().filter(|(name, _)| only.is_none_or(|only| only == name))
        {
            let (manifest, pages) = (Manifest::load(&library.ledger_folder(&name))?, library.pages(&name));
            // Until it is compiled, nothing tells what it is made from. The schema's own list counts too, since
            // SCHEMA.md gives it, and its description is likely to be about those conversations.
            let may_read = manifest.as_ref().map_or(access.conversations.is_none(), |manifest| {
                manifest.audience.iter().chain(&known.schema.conversations).all(|&id| access.covers(id))
            });
            if may_read {
                wikis.push(Self { schema: known.schema, manifest, files: pages.files()?, folder: pages.0 });
            }
        }
        Ok(wikis)
    }

    fn written(&self, path: &str) -> Option<u64> {
        self.manifest.as_ref()?.pages.get(&short_hash(path)).map(|written| written.content)
    }

    /// Whether the last compile wrote a page there.
    pub fn is_ours(&self, path: &str) -> bool {
        self.written(path).is_some()
    }

    /// Of the pages that the last compile wrote, and that are still there.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|path| self.is_ours(path))
    }

    /// Anything but a plain file is read as empty, so that no link leads a reader out of the wiki.
    pub fn read(&self, path: &str) -> Result<PageText> {
        let file = &self.files[path];
        let is_plain = fs::symlink_metadata(file).is_ok_and(|found| found.is_file() && found.len() <= PAGE_BYTES_MAX);
        let bytes = match is_plain.then(|| fs::read(file)).transpose() {
            Err(error) if error.kind() == NotFound => Vec::new(),
            // The folder, since a page's name is content.
            other => other.map_err(DiskError::of("read a page in", &self.folder))?.unwrap_or_default(),
        };
        let text = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        Ok(PageText { path: path.into(), text, compiled: self.written(path) })
    }

    /// What `look` finds in each of these pages. Only a few are in memory at once.
    pub fn scan<'a, T: Send>(
        &self,
        paths: impl Iterator<Item = &'a str>,
        look: impl Fn(PageText) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        Ok(parallel::map(&Vec::from_iter(paths), |path| self.read(path).map(&look))?.into_iter().flatten().collect())
    }
}
