//! Where is an event's key, and how is it destroyed?
//!
//! Keys sit in fixed slots in pages, each page under a page key, and the page keys in one small root under the
//! master key. Overwriting proves little on an SSD, so a purge writes the touched pages anew under fresh page keys
//! and replaces the root: what lingers of the old pages then opens only with what lingers of the old root.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Access, Disk, Fault, File, StorageError};
use annals_proto::{KeyCopy, KeyringRoot, PageKey, Position};
use parking_lot::RwLock;

use crate::{
    EventKey, MasterKey, PinnedFile, copies,
    open_files::OpenFiles,
    wrapping::{DESTROYED, WRAPPED_BYTES as SLOT_BYTES, Wrapper},
};

pub(crate) const PURPOSE: &str = "root";
pub const SLOTS_PER_PAGE: u32 = 16_384;

/// Any thread may read. One at a time may change it.
pub struct Keyring {
    disk: Arc<dyn Disk>,
    root_path: PathBuf,
    pages_folder: PathBuf,
    master: MasterKey,
    root: RwLock<KeyringRoot>,
    slots_per_page: u64,
    open_pages: OpenFiles<Arc<Page>>,
}

struct Page {
    file: Arc<dyn File>,
    path: PathBuf,
    wrapper: Wrapper,
}

fn fresh_page_key(generation: u64) -> PageKey {
    PageKey { key: crate::random::<32>().into(), generation }
}

fn wrapper(key: &PageKey) -> Result<Wrapper, Fault> {
    key.key[..].try_into().map(Wrapper::new).map_err(|_| Fault::new("a page key has the wrong length"))
}

fn page_number(path: &Path) -> Option<u64> {
    path.file_stem()?.to_str()?.parse().ok()
}

impl Keyring {
    pub fn open(disk: Arc<dyn Disk>, keys: &Path, master: MasterKey, may_create: bool) -> Result<Self, StorageError> {
        let (root_path, pages_folder) = (keys.join(PURPOSE), keys.join("pages"));
        let root = match master.read(&*disk, &root_path, PURPOSE)? {
            Some(root) => root,
            None if may_create => {
                disk.create_folder(&pages_folder)?;
                master.write(&*disk, &root_path, PURPOSE, &KeyringRoot::default())?;
                KeyringRoot::default()
            }
            None => return Err(Fault::new("the keyring's root is missing").in_file(&root_path).into()),
        };
        let slots_per_page = if root.slots_per_page == 0 { SLOTS_PER_PAGE } else { root.slots_per_page }.into();
        let (root, open_pages) = (RwLock::new(root), OpenFiles::new());
        Ok(Self { disk, root_path, pages_folder, master, root, slots_per_page, open_pages })
    }

    /// Makes an empty keyring, over any that is there.
    pub fn create(disk: &dyn Disk, keys: &Path, master: &MasterKey, slots_per_page: u32) -> Result<(), StorageError> {
        disk.create_folder(&keys.join("pages"))?;
        master.write(disk, &keys.join(PURPOSE), PURPOSE, &KeyringRoot { slots_per_page, ..KeyringRoot::default() })
    }

    /// The keys of the first `size` events: what the master key guards, and the pages.
    pub fn pin(&self, size: u64) -> Result<(KeyCopy, Vec<PinnedFile>), StorageError> {
        let mut root = self.root.read().clone();
        root.pages.truncate(size.div_ceil(self.slots_per_page) as usize);
        let pages = self.by_page(0..size).zip(&root.pages).map(|((number, positions), key)| {
            let slots = positions.end - positions.start;
            let bytes = (slots < self.slots_per_page).then_some(slots * SLOT_BYTES as u64);
            PinnedFile { path: self.page_path(number, key), bytes, positions }
        });
        let (pages, keys) = (pages.collect(), self.root_path.parent().expect("the root is in keys/"));
        let secrets = copies::read_secrets(&*self.disk, keys, &self.master)?;
        Ok((KeyCopy { root: Some(root), secrets: Some(secrets) }, pages))
    }

    /// `None` for a key that was destroyed.
    pub fn read(&self, positions: Range<Position>) -> Result<Vec<Option<EventKey>>, StorageError> {
        let root = self.root.read();
        let mut keys = Vec::with_capacity((positions.end - positions.start) as usize);
        for (number, run) in self.by_page(positions) {
            let page = self.page(&root, number, run.start)?;
            let slots = page.file.read_at(self.offset(run.start), (run.end - run.start) as usize * SLOT_BYTES)?;
            let mut slots = slots.chunks_exact(SLOT_BYTES);
            for position in run {
                let fault = |problem| Fault::at(position, problem).in_file(&page.path);
                let slot = slots.next().ok_or_else(|| fault("its key is missing"))?;
                let key =
                    (slot != DESTROYED).then(|| page.wrapper.unwrap(slot).ok_or_else(|| fault("its key is damaged")));
                keys.push(key.transpose()?);
            }
        }
        Ok(keys)
    }

    /// The keys are durable once the returned files are synced. The root changes only when a page begins.
    pub fn append(&self, first: Position, keys: &[EventKey]) -> Result<Vec<Arc<dyn File>>, StorageError> {
        let mut written = Vec::new();
        for (number, run) in self.by_page(first..first + keys.len() as u64) {
            if self.offset(run.start) == 0 {
                self.begin_page(number)?;
            }
            let page = self.page(&self.root.read(), number, run.start)?;
            let keys = &keys[(run.start - first) as usize..(run.end - first) as usize];
            let slots: Vec<_> = keys.iter().map(|key| page.wrapper.wrap(key)).collect();
            page.file.write_at(self.offset(run.start), slots.as_flattened())?;
            written.push(page.file.clone());
        }
        Ok(written)
    }

    /// Durable on return, and safe to repeat.
    pub fn destroy(&self, positions: &[Position]) -> Result<(), StorageError> {
        let mut touched = BTreeMap::<u64, Vec<Position>>::new();
        positions
            .iter()
            .for_each(|&position| touched.entry(position / self.slots_per_page).or_default().push(position));
        self.rewrite(touched)
    }

    /// Gives the pages of these events fresh page keys, so that no earlier root opens them. Durable on return, and safe
    /// to repeat.
    pub fn renew(&self, positions: Range<Position>) -> Result<(), StorageError> {
        self.rewrite(self.by_page(positions).map(|(number, _)| (number, Vec::new())).collect())
    }

    pub fn slots_per_page(&self) -> u64 {
        self.slots_per_page
    }

    /// Writes these pages anew, without the keys at those positions.
    fn rewrite(&self, touched: BTreeMap<u64, Vec<Position>>) -> Result<(), StorageError> {
        let mut root = self.root.read().clone();
        for (number, doomed) in touched {
            let old =
                self.page(&self.root.read(), number, doomed.first().copied().unwrap_or(number * self.slots_per_page))?;
            let key = fresh_page_key(root.pages[number as usize].generation + 1);
            let new_wrapper = wrapper(&key)?;
            let mut slots = old.file.read_at(0, old.file.size()? as usize)?;
            for position in doomed {
                slots.iter_mut().skip(self.offset(position) as usize).take(SLOT_BYTES).for_each(|byte| *byte = 0);
            }
            // A damaged slot is carried over as it is, so that it stays reported and does not block the purge.
            for slot in slots.chunks_exact_mut(SLOT_BYTES).filter(|slot| **slot != DESTROYED) {
                if let Some(event_key) = old.wrapper.unwrap(slot) {
                    slot.copy_from_slice(&new_wrapper.wrap(&event_key));
                }
            }
            let file = self.disk.create(&self.page_path(number, &key))?;
            file.write_at(0, &slots)?;
            file.sync()?;
            root.pages[number as usize] = key;
        }
        self.disk.sync_folder(&self.pages_folder)?;
        self.replace_root(root)?;
        self.remove_strays()
    }

    /// Checks that the keys fit a log of `size` events, with at most one interrupted commit after it. Changes nothing.
    pub fn check_tail(&self, size: u64) -> Result<(), StorageError> {
        self.read(size.saturating_sub(1)..size)?;
        let root = self.root.read();
        for (number, run) in self.by_page(size..root.pages.len() as u64 * self.slots_per_page) {
            let key = &root.pages[number as usize];
            let Some(file) = self.disk.open(&self.page_path(number, key), Access::Read)? else { continue };
            let slots =
                file.read_at(self.offset(run.start), file.size()?.saturating_sub(self.offset(run.start)) as usize)?;
            let wrapper = wrapper(key)?;
            let begins_commit = |slot| wrapper.unwrap(slot).is_some_and(|key| key.begins_commit());
            if run.zip(slots.chunks_exact(SLOT_BYTES)).any(|(position, slot)| position > size && begins_commit(slot)) {
                return Err(Fault::at(size, "the log is cut short: the keyring holds keys for later commits").into());
            }
        }
        Ok(())
    }

    /// Destroys the keys from `size` on, and whatever an interrupted purge left.
    pub fn drop_tail(&self, size: u64) -> Result<(), StorageError> {
        // A failed replacement may have reached the disk all the same, and then the disk is right.
        let root: Option<KeyringRoot> = self.master.read(&*self.disk, &self.root_path, PURPOSE)?;
        let root = root.ok_or_else(|| Fault::new("the keyring's root is missing").in_file(&self.root_path))?;
        for (number, run) in self.by_page(size..root.pages.len() as u64 * self.slots_per_page) {
            let file = self.disk.open(&self.page_path(number, &root.pages[number as usize]), Access::Write)?;
            if let Some(file) = file
                && file.size()? > self.offset(run.start)
            {
                file.truncate(self.offset(run.start))?;
                file.sync()?;
            }
        }
        self.adopt_root(root);
        self.remove_strays()
    }

    /// Other generations of the pages that the root names. They may hold purged keys.
    pub fn replaced_pages(&self) -> Result<Vec<PathBuf>, StorageError> {
        let pages = self.root.read().pages.len() as u64;
        Ok(self.strays()?.into_iter().filter(|path| page_number(path).is_some_and(|number| number < pages)).collect())
    }

    /// Pages that the root does not name.
    fn strays(&self) -> Result<Vec<PathBuf>, StorageError> {
        let root = self.root.read();
        let is_current = |path: &PathBuf| {
            page_number(path).is_none_or(|number| {
                root.pages.get(number as usize).is_some_and(|key| self.page_path(number, key) == *path)
            })
        };
        let paths = self.disk.list(&self.pages_folder)?.into_iter().map(|name| self.pages_folder.join(name));
        Ok(paths.filter(|path| !is_current(path)).collect())
    }

    fn remove_strays(&self) -> Result<(), StorageError> {
        let keys_folder = self.root_path.parent().expect("the root is in keys/");
        let strays = self.strays()?;
        if !strays.is_empty() {
            // Had someone put back an old root, the "strays" would be the only copy of the live keys.
            for (number, key) in (0..).zip(&self.root.read().pages) {
                let path = self.page_path(number, key);
                if strays.iter().any(|stray| stray.file_stem() == path.file_stem())
                    && self.disk.open(&path, Access::Read)?.is_none()
                {
                    return Err(Fault::new("the keyring's root is not the one for these pages").in_file(&path).into());
                }
            }
            // The root that disowns them must be durable before they go.
            self.disk.sync_folder(keys_folder)?;
            strays.iter().try_for_each(|path| self.disk.remove(path))?;
            self.disk.sync_folder(&self.pages_folder)?;
        }
        Ok(self.disk.remove_temporaries(keys_folder)?)
    }

    fn begin_page(&self, number: u64) -> Result<(), StorageError> {
        let mut root = self.root.read().clone();
        assert!(number <= root.pages.len() as u64, "pages begin in order");
        root.pages.truncate(number as usize);
        root.pages.push(fresh_page_key(0));
        self.disk.create(&self.page_path(number, &root.pages[number as usize]))?.sync()?;
        self.disk.sync_folder(&self.pages_folder)?;
        self.replace_root(root)
    }

    fn replace_root(&self, root: KeyringRoot) -> Result<(), StorageError> {
        self.master.write(&*self.disk, &self.root_path, PURPOSE, &root)?;
        self.adopt_root(root);
        Ok(())
    }

    fn adopt_root(&self, root: KeyringRoot) {
        let mut current = self.root.write();
        *current = root;
        self.open_pages.close_all();
    }

    fn offset(&self, position: Position) -> u64 {
        position % self.slots_per_page * SLOT_BYTES as u64
    }

    /// Splits positions where pages end.
    fn by_page(&self, positions: Range<Position>) -> impl Iterator<Item = (u64, Range<Position>)> + use<> {
        let slots = self.slots_per_page;
        (positions.start / slots..positions.end.div_ceil(slots))
            .map(move |page| (page, positions.start.max(page * slots)..positions.end.min((page + 1) * slots)))
    }

    fn page_path(&self, number: u64, key: &PageKey) -> PathBuf {
        self.pages_folder.join(format!("{number:010}.{}", key.generation))
    }

    fn page(&self, root: &KeyringRoot, number: u64, wanted: Position) -> Result<Arc<Page>, StorageError> {
        self.open_pages.get(number, || {
            let missing = |path: &Path| Fault::at(wanted, "its key is missing").in_file(path);
            let key = root.pages.get(number as usize).ok_or_else(|| missing(&self.root_path))?;
            let path = self.page_path(number, key);
            // An auditor may have no right to write.
            let file = self.disk.open(&path, Access::Write).or_else(|_| self.disk.open(&path, Access::Read))?;
            Ok(Arc::new(Page { file: file.ok_or_else(|| missing(&path))?, wrapper: wrapper(key)?, path }))
        })
    }
}
