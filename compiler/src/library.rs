//! Which wikis are there, and how do they all follow the store?
//!
//! They are one view, so that replay, digests and forgetting cover each of them. Each keeps its ledger in a folder of
//! the view's, and the view has got only as far as the one that is furthest behind.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use annals_archive::{Bookmark, Changes, Digest, Placement, Projector, Purged, Reader, Result, ViewKind};
use annals_disk::{Disk, DiskError, RealDisk};

use crate::{
    Compiled, VIEW_NAME, corrections,
    folder::Folder,
    projector::{VERSION, Wiki},
    schema::{self, MAIN, is_wiki_name},
};

/// Where lint builds a wiki again. No wiki can have this name.
const SCRATCH: &str = "_rebuild";

pub struct WikiKind {
    root: PathBuf,
}

impl WikiKind {
    /// Each wiki's pages go to a folder of its name in `root`.
    pub fn new(root: PathBuf) -> Self {
        Self { root }
    }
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

    fn open(&self, folder: &Path, placement: Placement) -> Result<Box<dyn Projector>> {
        let (home, root) = (folder.into(), self.root.clone());
        let mut library = Library { home, root, placement, wikis: BTreeMap::new(), removed: BTreeSet::new() };
        RealDisk.list(folder)?.iter().filter(|name| is_wiki_name(name)).try_for_each(|name| library.add(name))?;
        Ok(Box::new(library))
    }
}

pub(crate) struct Library {
    home: PathBuf,
    root: PathBuf,
    placement: Placement,
    wikis: BTreeMap<String, Wiki>,
    /// Wikis that were removed, and whose pages must not outlast them. Known after a save.
    removed: BTreeSet<String>,
}

fn remove_folder(path: &Path) -> Result<()> {
    if path.exists() {
        fs::remove_dir_all(path).map_err(DiskError::of("remove", path))?;
        RealDisk.sync_folder(path.parent().expect("it is inside the view"))?;
    }
    Ok(())
}

impl Library {
    /// After a save: mends every wiki's pages, and reports on the main one and then the others.
    pub fn account(&mut self, reader: &Reader) -> Result<Compiled> {
        let mut accounts = BTreeMap::new();
        for (name, wiki) in &mut self.wikis {
            accounts.insert(&name[..], Compiled { wiki: name.clone(), ..wiki.account(reader)? });
        }
        let main = accounts.remove(MAIN).expect("a save adds the main wiki");
        Ok(Compiled { others: accounts.into_values().collect(), ..main })
    }

    pub fn ledger_folder(&self, name: &str) -> PathBuf {
        self.home.join(name)
    }

    pub fn pages(&self, name: &str) -> Folder {
        Folder(self.root.join(name))
    }

    /// Builds a wiki from nothing, out of sight, and shows `look` its ledger's folder and its account.
    pub fn rebuild<T>(
        &self,
        name: &str,
        reader: &Reader,
        look: impl FnOnce(&Path, Compiled) -> Result<T>,
    ) -> Result<T> {
        let scratch = self.home.join(SCRATCH);
        remove_folder(&scratch)?;
        RealDisk.create_folder(&scratch)?;
        let seen = Wiki::open(name, &scratch, self.root.join(name), Placement::Aside).and_then(|mut wiki| {
            wiki.save(reader)?;
            look(&scratch, wiki.account(reader)?)
        });
        remove_folder(&scratch).and(seen)
    }

    fn add(&mut self, name: &str) -> Result<()> {
        let wiki = Wiki::open(name, &self.ledger_folder(name), self.root.join(name), self.placement)?;
        self.wikis.insert(name.into(), wiki);
        Ok(())
    }

    /// Before any wiki saves, so that a crash leaves none unnoticed: one with a folder and no ledger holds the view back.
    fn follow_schemas(&mut self, reader: &Reader) -> Result<()> {
        let in_force = schema::in_force(reader)?;
        self.removed.clear();
        for name in RealDisk.list(&self.root)? {
            if !in_force.contains_key(&name) && schema::was_ever_set(reader, &name)? {
                self.removed.insert(name);
            }
        }
        if self.placement == Placement::Live {
            self.clear_removed()?;
        }
        self.wikis.retain(|name, _| in_force.contains_key(name));
        for name in RealDisk.list(&self.home)?.iter().filter(|name| is_wiki_name(name) || *name == SCRATCH) {
            if !in_force.contains_key(name) {
                remove_folder(&self.home.join(name))?;
            }
        }
        for name in in_force.keys() {
            if !self.wikis.contains_key(name) {
                RealDisk.create_folder(&self.ledger_folder(name))?;
                self.add(name)?;
            }
        }
        Ok(())
    }

    /// Takes their pages, and leaves whatever else people kept beside them.
    fn clear_removed(&self) -> Result<()> {
        for folder in self.removed.iter().map(|name| self.pages(name)).filter(|folder| folder.0.is_dir()) {
            if folder.holds_pages()? {
                folder.edit(BTreeMap::new(), false)?.finish()?;
            }
            // Each of these fails, as it should, unless the folder is empty.
            for name in RealDisk.list(&folder.0)?.iter().filter(|name| !name.starts_with('.')) {
                let _ = fs::remove_dir(folder.0.join(name));
            }
            let _ = fs::remove_dir(&folder.0);
        }
        Ok(())
    }

    fn holds_pages(&self) -> Result<bool> {
        for folder in RealDisk.list(&self.root)?.iter().filter(|name| is_wiki_name(name)).map(|name| self.pages(name)) {
            if folder.0.is_dir() && folder.holds_pages()? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Projector for Library {
    fn saved(&self) -> Bookmark {
        self.wikis.values().map(Wiki::saved).min_by_key(|saved| saved.position).unwrap_or_default()
    }

    fn is_dormant(&self) -> bool {
        self.wikis.is_empty() && (self.placement == Placement::Aside || self.holds_pages().is_ok_and(|holds| !holds))
    }

    fn needs_changes(&self) -> bool {
        self.wikis.values().any(Wiki::needs_changes)
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        self.wikis.values_mut().try_for_each(|wiki| wiki.apply(changes))
    }

    fn save(&mut self, reader: &Reader) -> Result<()> {
        let saved = self.saved();
        if saved != reader.bookmark() {
            self.follow_schemas(reader)?;
            // From the start, every message has been applied anyway.
            if saved.position > 0 {
                corrections::each_change(reader, saved.position, |changes| self.apply(changes))?;
            }
        }
        self.wikis.values_mut().try_for_each(|wiki| wiki.save(reader))
    }

    fn scrub(&mut self, purged: &Purged) -> Result<()> {
        remove_folder(&self.home.join(SCRATCH))?;
        self.wikis.values_mut().try_for_each(|wiki| wiki.scrub(purged))
    }

    fn digest(&mut self) -> Result<Digest> {
        let mut hasher = blake3::Hasher::new();
        for (name, wiki) in &mut self.wikis {
            hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(&wiki.digest()?);
        }
        Ok(hasher.finalize().into())
    }

    fn promote(&mut self) -> Result<()> {
        self.clear_removed()?;
        self.wikis.values_mut().try_for_each(Wiki::promote)
    }
}
