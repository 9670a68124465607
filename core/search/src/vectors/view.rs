//! How do the vectors follow the store? A vector goes as soon as its message is hidden, edited or purged.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use annals_archive::{
    Bookmark, Changes, Digest, Message, Placement, Projector, Purged, Reader, Result, SealedFolder, ViewKind,
};
use annals_proto::{MessageId, Position, State};
use serde::{Deserialize, Serialize};
use tantivy::directory::OwnedBytes;

use super::{
    VIEW_NAME, Vectors, failed,
    file::{self, IDS_PER_FILE, Record, VectorFile},
};

const SAVED: &str = "saved";

pub struct VectorsKind {
    /// Vectors that were made under another name are discarded.
    pub model: String,
}

#[derive(Default, Serialize, Deserialize)]
struct Saved {
    model: String,
    bookmark: Bookmark,
}

pub(super) struct VectorCache {
    files: SealedFolder,
    saved: Saved,
    applied: Bookmark,
    pub vectors: Vectors,
    /// Those whose vectors go at the next save.
    outdated: BTreeSet<MessageId>,
}

/// The event that holds what a live message now says, or the entry that has masked some of it since.
pub(super) fn wording_of(message: &Message) -> Option<Position> {
    let mask = message.row.masks.last().filter(|_| message.is_masked()).map_or(0, |mask| mask.entry);
    message.versions.last().filter(|_| message.row.state() == State::Live).map(|stored| stored.position.max(mask))
}

fn in_files(error: std::io::Error) -> annals_archive::Error {
    annals_archive::Error::in_files_of(VIEW_NAME)(error)
}

impl ViewKind for VectorsKind {
    fn name(&self) -> &'static str {
        VIEW_NAME
    }

    fn version(&self) -> u32 {
        2
    }

    fn follows_closely(&self) -> bool {
        true
    }

    fn open(&self, files: SealedFolder, _: Placement) -> Result<Box<dyn Projector>> {
        let saved = files.note(SAVED).map(|json| serde_json::from_slice(&json));
        let saved: Saved = saved.transpose().map_err(failed)?.unwrap_or_default();
        let (applied, vectors, outdated) = (saved.bookmark, Vectors::default(), BTreeSet::new());
        let mut cache = VectorCache { files, saved, applied, vectors, outdated };
        if cache.saved.model != self.model {
            cache.saved.model.clone_from(&self.model);
            cache.clear()?;
        }
        for name in cache.files.names() {
            let number = name.parse().map_err(failed)?;
            cache.load(number, cache.files.read(&name).map_err(in_files)?.unwrap_or_default())?;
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
        self.rewrite(records.iter().map(|record| (record.id, Some(*record))))?;
        self.commit()
    }

    pub fn clear(&mut self) -> Result<()> {
        self.vectors = Vectors::default();
        self.files.names().iter().for_each(|name| _ = self.files.remove(name));
        self.commit()
    }

    fn load(&mut self, number: u64, bytes: Vec<u8>) -> Result<()> {
        let file = VectorFile::read(OwnedBytes::new(bytes)).ok_or_else(|| failed("a file is damaged"))?;
        Arc::make_mut(&mut self.vectors.0).insert(number, file);
        Ok(())
    }

    /// `None` removes a vector.
    fn rewrite<'a>(&mut self, edits: impl Iterator<Item = (MessageId, Option<Record<'a>>)>) -> Result<()> {
        let edits = Vec::from_iter(BTreeMap::from_iter(edits));
        for edits in edits.chunk_by(|one, next| one.0.0 / IDS_PER_FILE == next.0.0 / IDS_PER_FILE) {
            let number = edits[0].0.0 / IDS_PER_FILE;
            let (old, name) = (self.vectors.0.get(&number).cloned(), number.to_string());
            let kept = old.iter().flat_map(VectorFile::records);
            let kept = kept.filter(|record| edits.binary_search_by_key(&record.id, |edit| edit.0).is_err());
            let mut records: Vec<_> = kept.chain(edits.iter().filter_map(|edit| edit.1)).collect();
            records.sort_by_key(|record| record.id);
            if records.is_empty() {
                Arc::make_mut(&mut self.vectors.0).remove(&number);
                self.files.remove(&name);
            } else {
                let bytes = file::encode(&records);
                self.files.write(&name, &bytes).map_err(in_files)?;
                self.load(number, bytes)?;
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

    fn commit(&self) -> Result<()> {
        self.files.set_note(SAVED, serde_json::to_vec(&self.saved).map_err(failed)?);
        self.files.commit().map_err(in_files)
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
        if self.applied != self.saved.bookmark || self.files.has_removed_files() {
            self.saved.bookmark = self.applied;
            self.commit()?;
        }
        Ok(())
    }

    fn scrub(&mut self, purged: &Purged) -> Result<()> {
        self.outdate(&purged.messages);
        self.remove_outdated()?;
        self.commit()
    }

    fn digest(&mut self) -> Result<Digest> {
        Ok(Digest::default())
    }

    /// Takes over the live cache as it was last saved, since making it again could take hours.
    fn promote(&mut self, live: Option<SealedFolder>, _: &Reader) -> Result<()> {
        let Some(live) = live.filter(|live| live.check().is_ok()) else { return Ok(()) };
        self.files.adopt(&live).and_then(|()| self.files.commit()).map_err(in_files)
    }

    fn check(&mut self) -> Result<()> {
        self.files.check().map_err(in_files)
    }
}
