//! How do the vectors follow the store? A vector goes as soon as its message is hidden, edited or purged.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_archive::{Bookmark, Changes, Digest, Message, Placement, Projector, Purged, Reader, Result, ViewKind};
use annals_disk::{Disk, DiskError, RealDisk};
use annals_proto::{MessageId, Position, State};
use serde::{Deserialize, Serialize};
use tantivy::{Directory, directory::MmapDirectory};

use super::{
    VIEW_NAME, Vectors, failed,
    file::{self, IDS_PER_FILE, Record, VectorFile},
};

const SAVED: &str = "saved.json";
const ENDING: &str = ".vectors";

pub struct VectorsKind {
    /// Vectors that were made under another name are discarded.
    pub model: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    model: String,
    /// Written after the files. Changes are applied again after a crash in between, which does no harm.
    bookmark: Bookmark,
}

pub(super) struct VectorCache {
    folder: PathBuf,
    saved: Saved,
    applied: Bookmark,
    pub vectors: Vectors,
    /// Those whose vectors go at the next save.
    outdated: BTreeSet<MessageId>,
}

/// The event that holds what a live message now says.
pub(super) fn wording_of(message: &Message) -> Option<Position> {
    message.versions.last().filter(|_| message.row.state() == State::Live).map(|stored| stored.position)
}

fn name_of(number: u64) -> String {
    format!("{number:08}{ENDING}")
}

impl ViewKind for VectorsKind {
    fn name(&self) -> &'static str {
        VIEW_NAME
    }

    fn version(&self) -> u32 {
        1
    }

    fn follows_closely(&self) -> bool {
        true
    }

    fn open(&self, folder: &Path, _: Placement) -> Result<Box<dyn Projector>> {
        let saved = RealDisk.read(&folder.join(SAVED))?.map(|json| serde_json::from_slice(&json));
        let saved: Saved = saved.transpose().map_err(failed)?.unwrap_or_default();
        let (applied, vectors, outdated) = (saved.bookmark, Vectors::default(), BTreeSet::new());
        let mut cache = VectorCache { folder: folder.into(), saved, applied, vectors, outdated };
        if cache.saved.model != self.model {
            cache.clear()?;
            cache.saved.model.clone_from(&self.model);
            cache.write_saved()?;
        }
        for name in RealDisk.list(folder)? {
            if let Some(number) = name.strip_suffix(ENDING).and_then(|digits| digits.parse().ok()) {
                cache.load(number)?;
            }
        }
        Ok(Box::new(cache))
    }
}

impl VectorCache {
    /// The caller has seen, under the view's lock, that each wording is live and current.
    pub fn add(&mut self, records: &[Record<'_>]) -> Result<()> {
        if records.iter().any(|record| self.vectors.count() > 0 && record.parts.len() != self.vectors.dimensions()) {
            let help = "run `annals embed --afresh`";
            return Err(annals_archive::Error::invalid("the model's vectors differ in length from those stored", help));
        }
        self.rewrite(records.iter().map(|record| (record.id, Some(*record))))
    }

    pub fn clear(&mut self) -> Result<()> {
        self.vectors = Vectors::default();
        self.remove_unused()
    }

    fn load(&mut self, number: u64) -> Result<()> {
        let name = name_of(number);
        let mapped = MmapDirectory::open(&self.folder).map_err(failed)?.open_read(Path::new(&name)).map_err(failed)?;
        let file = VectorFile::read(mapped.read_bytes().map_err(failed)?);
        let file = file.ok_or_else(|| failed(format!("{name} is damaged")))?;
        Arc::make_mut(&mut self.vectors.0).insert(number, file);
        Ok(())
    }

    /// `None` removes a vector.
    fn rewrite<'a>(&mut self, edits: impl Iterator<Item = (MessageId, Option<Record<'a>>)>) -> Result<()> {
        let edits = Vec::from_iter(BTreeMap::from_iter(edits));
        for edits in edits.chunk_by(|one, next| one.0.0 / IDS_PER_FILE == next.0.0 / IDS_PER_FILE) {
            let number = edits[0].0.0 / IDS_PER_FILE;
            let (old, path) = (self.vectors.0.get(&number).cloned(), self.folder.join(name_of(number)));
            let kept = old.iter().flat_map(VectorFile::records);
            let kept = kept.filter(|record| edits.binary_search_by_key(&record.id, |edit| edit.0).is_err());
            let mut records: Vec<_> = kept.chain(edits.iter().filter_map(|edit| edit.1)).collect();
            records.sort_by_key(|record| record.id);
            if records.is_empty() {
                Arc::make_mut(&mut self.vectors.0).remove(&number);
                self.remove_unused()?;
            } else {
                RealDisk.replace(&path, &file::encode(&records))?;
                self.load(number)?;
            }
        }
        Ok(())
    }

    fn remove_outdated(&mut self) -> Result<()> {
        let outdated = std::mem::take(&mut self.outdated);
        self.rewrite(outdated.into_iter().map(|id| (id, None)))
    }

    fn outdate(&mut self, ids: &[MessageId]) {
        self.outdated.extend(ids.iter().filter(|id| self.vectors.get(**id).is_some()));
    }

    /// Also what an interrupted write left.
    fn remove_unused(&self) -> Result<()> {
        let used: BTreeSet<_> = self.vectors.0.keys().copied().map(name_of).chain([SAVED.into()]).collect();
        for name in RealDisk.list(&self.folder)?.into_iter().filter(|name| !used.contains(name)) {
            RealDisk.remove(&self.folder.join(name))?;
        }
        Ok(RealDisk.sync_folder(&self.folder)?)
    }

    fn write_saved(&self) -> Result<()> {
        Ok(RealDisk.replace(&self.folder.join(SAVED), &serde_json::to_vec(&self.saved).map_err(failed)?)?)
    }
}

impl Projector for VectorCache {
    fn saved(&self) -> Bookmark {
        self.saved.bookmark
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        let is_outdated = |message: &&Message| {
            self.vectors.get(message.id).is_some_and(|record| Some(record.wording) != wording_of(message))
        };
        self.outdated.extend(changes.messages.iter().filter(is_outdated).map(|message| message.id));
        self.outdate(&changes.purged);
        self.applied = changes.reached.unwrap_or(self.applied);
        Ok(())
    }

    fn save(&mut self, _: &Reader) -> Result<()> {
        self.remove_outdated()?;
        if self.applied != self.saved.bookmark {
            self.saved.bookmark = self.applied;
            self.write_saved()?;
        }
        Ok(())
    }

    fn scrub(&mut self, purged: &Purged) -> Result<()> {
        self.outdate(&purged.messages);
        self.remove_outdated()?;
        self.remove_unused()
    }

    fn digest(&mut self) -> Result<Digest> {
        Ok(Digest::default())
    }

    /// Takes over the live cache as it was last saved, since making it again could take hours.
    fn promote(&mut self) -> Result<()> {
        let Some(live) = annals_archive::live_folder_beside(&self.folder)? else { return Ok(()) };
        let Some(saved) = RealDisk.read(&live.join(SAVED))? else { return Ok(()) };
        RealDisk.replace(&self.folder.join(SAVED), &saved)?;
        for name in RealDisk.list(&live)?.into_iter().filter(|name| name.ends_with(ENDING)) {
            let (old, new) = (live.join(&name), self.folder.join(&name));
            std::fs::hard_link(&old, &new)
                .or_else(|_| std::fs::copy(&old, &new).map(drop))
                .map_err(DiskError::of("copy", &old))?;
        }
        Ok(RealDisk.sync_folder(&self.folder)?)
    }
}
