//! Which wikis are there, and how do they all follow the store?
//!
//! They are one view, so that replay, digests and forgetting cover each of them. A save commits them all at once, and
//! then copies what has changed to their Markdown folders. A read needs only the first half.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow::Continue,
    path::PathBuf,
    sync::Arc,
};

use annals_archive::{
    Bookmark, Changes, Digest, Placement, Projector, Purged, Reader, Result, SealedFolder, SealedMap, ViewKind,
};
use annals_disk::{Disk, RealDisk};
use serde::{Deserialize, Serialize};

use crate::{
    Compiled, VIEW_NAME, build,
    edition::{PageChanges, PageRecord},
    mirror::{Mended, Mirror},
    paths::INDEX,
    reading::{Published, Saved},
    schema::{self, MAIN, Schema, Scope, is_wiki_name},
    tables::{Editor, Table, Tables, damaged, in_files, prefix_of},
};

/// Raise it when the same log would give other pages, or anything stored changes its meaning.
pub(crate) const VERSION: u32 = 16;
const NOTE: &str = "wikis";

pub struct WikiKind {
    /// Each wiki's Markdown goes to a folder of its name in this one.
    pub root: PathBuf,
    /// Without this, no wiki gets such a folder.
    pub files: bool,
}

impl ViewKind for WikiKind {
    fn name(&self) -> &'static str {
        VIEW_NAME
    }

    fn version(&self) -> u32 {
        VERSION
    }

    fn follows_closely(&self) -> bool {
        false
    }

    fn open(&self, files: SealedFolder, placement: Placement) -> Result<Box<dyn Projector>> {
        let saved = files
            .note(NOTE)
            .map(|json| serde_json::from_slice::<Progress>(&json))
            .transpose()
            .map_err(|_| damaged())?;
        let copied = saved.as_ref().map(|saved| saved.wikis.clone()).unwrap_or_default();
        let (root, has_folders, (map, shelved, uncopied)) = (self.root.clone(), self.files, Default::default());
        Ok(Box::new(Library { files, root, has_folders, placement, saved, map, shelved, copied, uncopied }))
    }
}

/// Committed with the map.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    bookmark: Bookmark,
    /// By name, the sum of the hashes of its pages.
    wikis: BTreeMap<String, u64>,
}

pub(crate) struct Library {
    files: SealedFolder,
    root: PathBuf,
    has_folders: bool,
    placement: Placement,
    /// `None` until the first save.
    saved: Option<Progress>,
    /// Opened on first use.
    map: Option<SealedMap>,
    /// By name, what readers have been given since the last save.
    shelved: BTreeMap<String, Arc<Saved>>,
    /// By name, the sum that its folder should have, and what has changed since.
    copied: BTreeMap<String, u64>,
    uncopied: BTreeMap<String, PageChanges>,
}

impl Library {
    /// Those in force, by name.
    pub fn published(&mut self, reader: &Reader) -> Result<Vec<Published>> {
        let publish = |(name, known): (String, schema::InForce)| {
            Ok(Published {
                saved: self.saved_wiki(&name)?,
                mirror: self.mirror_for(&known.schema),
                schema: known.schema,
            })
        };
        schema::in_force(reader)?.into_iter().map(publish).collect()
    }

    /// Once it is up to date: mends every folder, and reports on the main wiki and then the others.
    pub fn account(&mut self, reader: &Reader) -> Result<Compiled> {
        let mut accounts = BTreeMap::new();
        for (wiki, changes, mended) in self.copy(reader, true)? {
            let (name, saved) = (&wiki.schema.name, wiki.saved.as_ref().ok_or_else(damaged)?);
            let account = Compiled {
                index: wiki.mirror.map(|mirror| mirror.0.join(INDEX)),
                written: BTreeSet::from_iter(changes.written.keys().chain(&mended.written)).len() as u64,
                removed: BTreeSet::from_iter(changes.removed.iter().chain(&mended.removed)).len() as u64,
                edited: mended.edited,
                ..saved.manifest.clone().account(name, reader.totals())
            };
            accounts.insert(name.clone(), account);
        }
        let main = accounts.remove(MAIN).expect("the main wiki is always in force");
        Ok(Compiled { others: accounts.into_values().collect(), ..main })
    }

    /// Somewhere to build a wiki out of sight. What is built there dies with it.
    pub fn scratch(&self) -> Result<SealedMap> {
        self.files.scratch().and_then(|folder| SealedMap::open(&folder)).map_err(in_files)
    }

    /// Changes a wiki's tables other than by a save.
    pub fn edit(&mut self, wiki: &str, edit: impl FnOnce(&Editor) -> Result<()>) -> Result<()> {
        edit(&Editor::of(self.map()?, wiki))?;
        self.commit()
    }

    fn map(&mut self) -> Result<&mut SealedMap> {
        let map = self.map.take().map_or_else(|| SealedMap::open(&self.files).map_err(in_files), Ok)?;
        Ok(self.map.insert(map))
    }

    fn commit(&mut self) -> Result<()> {
        self.shelved.clear();
        self.map()?.commit().map_err(in_files)
    }

    fn saved_wiki(&mut self, name: &str) -> Result<Option<Arc<Saved>>> {
        if let Some(sum) = self.sum_of(name).filter(|_| !self.shelved.contains_key(name)) {
            let saved = Saved::of(Tables::of(self.map()?.reader(), name), self.saved(), sum)?;
            self.shelved.extend(saved.map(|saved| (name.into(), saved.into())));
        }
        Ok(self.shelved.get(name).cloned())
    }

    fn sum_of(&self, wiki: &str) -> Option<u64> {
        self.saved.as_ref()?.wikis.get(wiki).copied()
    }

    fn mirror_for(&self, schema: &Schema) -> Option<Mirror> {
        (self.has_folders && schema.wants_files()).then(|| Mirror(self.root.join(&schema.name)))
    }

    /// The folders that hold pages, each with its wiki's name if that is to have one.
    fn mirrors(&self, reader: &Reader) -> Result<Vec<(Mirror, Option<String>)>> {
        let (names, mut found) = (self.folder_names()?, Vec::new());
        let in_force = if names.is_empty() { BTreeMap::new() } else { schema::in_force(reader)? };
        for name in names {
            let (mirror, known) = (Mirror(self.root.join(&name)), in_force.get(&name));
            // Any other is somebody's copy.
            if mirror.holds_pages()? && (known.is_some() || schema::was_ever_set(reader, &name)?) {
                found.push((mirror, known.and_then(|known| self.mirror_for(&known.schema)).map(|_| name)));
            }
        }
        Ok(found)
    }

    fn folder_names(&self) -> Result<Vec<String>> {
        let names = if self.root.is_dir() { RealDisk.list(&self.root)? } else { Vec::new() };
        Ok(names.into_iter().filter(|name| is_wiki_name(name)).collect())
    }

    /// Brings the folders up to the last save. Gives each wiki with its changes.
    fn copy(&mut self, reader: &Reader, mend: bool) -> Result<Vec<(Published, PageChanges, Mended)>> {
        let mut unwanted = self.mirrors(reader)?.into_iter().filter(|(_, wiki)| wiki.is_none());
        let (cleared, mut copies) = (unwanted.try_for_each(|(mirror, _)| mirror.clear()), Vec::new());
        // One that cannot be written must not keep the others from forgetting.
        for wiki in self.published(reader)? {
            let changes = self.uncopied.remove(&wiki.schema.name).unwrap_or_default();
            let (copy, before) =
                (wiki.mirror.as_ref().zip(wiki.saved.as_ref()), self.copied.get(&wiki.schema.name).copied());
            let mended = copy.map(|(mirror, saved)| mirror.follow(saved, (before, &changes), mend)).transpose();
            copies.push(mended.map(|mended| (wiki, changes, mended.unwrap_or_default())));
        }
        (self.copied, self.uncopied) =
            (self.saved.as_ref().map(|saved| saved.wikis.clone()).unwrap_or_default(), BTreeMap::new());
        cleared.and(copies.into_iter().collect())
    }
}

impl Projector for Library {
    fn saved(&self) -> Bookmark {
        self.saved.as_ref().map(|saved| saved.bookmark).unwrap_or_default()
    }

    fn is_dormant(&self) -> Result<bool> {
        if self.saved.is_some() || self.placement == Placement::Replacing {
            return Ok(false);
        }
        let holding = self.folder_names()?.into_iter().map(|name| Mirror(self.root.join(name)).holds_pages());
        Ok(!holding.collect::<Result<Vec<_>>>()?.contains(&true))
    }

    fn is_settled(&self, reader: &Reader) -> Result<bool> {
        if self.saved().position < reader.totals().hidden_until.max(1) {
            return self.is_dormant();
        }
        let is_copy = |(mirror, wiki): &(Mirror, Option<String>)| {
            wiki.as_ref().and_then(|wiki| self.sum_of(wiki)).is_some_and(|sum| mirror.is_of(sum))
        };
        Ok(self.uncopied.is_empty() && self.mirrors(reader)?.iter().all(is_copy))
    }

    fn needs_changes(&self) -> bool {
        false
    }

    fn apply(&mut self, _: &Changes) -> Result<()> {
        Ok(())
    }

    fn show(&mut self, reader: &Reader) -> Result<()> {
        if self.saved() == reader.bookmark() {
            return Ok(());
        }
        let (Progress { bookmark, wikis: former }, in_force) =
            (self.saved.take().unwrap_or_default(), schema::in_force(reader)?);
        for gone in former.keys().filter(|name| !in_force.contains_key(*name)) {
            self.map()?.remove_all(&prefix_of(gone)).map_err(in_files)?;
        }
        let mut saved = Progress { bookmark: reader.bookmark(), wikis: BTreeMap::new() };
        for (name, known) in in_force {
            let scope = Scope::new(reader, known.schema)?;
            let changes = build::update(reader, &scope, &mut Editor::of(self.map()?, &name), bookmark.position)?;
            saved.wikis.insert(name.clone(), changes.sum);
            self.uncopied.entry(name).or_default().then(changes);
        }
        self.files.set_note(NOTE, serde_json::to_vec(&saved).expect("it is plain data"));
        self.commit()?;
        self.saved = Some(saved);
        Ok(())
    }

    fn save(&mut self, reader: &Reader) -> Result<()> {
        self.show(reader)?;
        if self.placement == Placement::Aside { Ok(()) } else { self.copy(reader, false).map(drop) }
    }

    /// The save before this has destroyed the keys of all that it replaced, unless it was cut short before its last sync.
    fn scrub(&mut self, _: &Purged) -> Result<()> {
        self.files.commit().map_err(in_files)
    }

    fn digest(&mut self) -> Result<Digest> {
        let (mut hasher, names) = (blake3::Hasher::new(), self.saved.as_ref().map(|saved| saved.wikis.clone()));
        let map = SealedMap::open(&self.files).map_err(in_files)?;
        for name in names.unwrap_or_default().into_keys() {
            let tables = Tables::of(map.reader(), &name);
            let mut add = |bytes: &[u8]| _ = hasher.update(blake3::hash(bytes).as_bytes());
            add(name.as_bytes());
            add(&tables.bytes(Table::Manifest, [])?.unwrap_or_default());
            for (path, _) in tables.by_path::<PageRecord>(Table::Pages)? {
                add(path.as_bytes());
                for table in [Table::Texts, Table::Cards] {
                    add(&tables.bytes(table, &path)?.unwrap_or_default());
                }
            }
        }
        Ok(hasher.finalize().into())
    }

    fn check(&mut self) -> Result<()> {
        let read_all = || SealedMap::open(&self.files)?.reader().scan(&[], |_, _| Continue(()));
        self.files.check().and_then(|()| read_all()).map_err(in_files)
    }

    fn promote(&mut self, _: Option<SealedFolder>, reader: &Reader) -> Result<()> {
        // A folder that cannot be written is told of by the next save, and must not keep a damaged view from being replaced.
        let _ = self.copy(reader, true);
        Ok(())
    }
}
