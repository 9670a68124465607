//! How is an archive opened, shared between threads and closed?
//!
//! Locks are taken in one order: `jobs`, `mending`, `replaying`, the writer, a view.

use std::{any::Any, path::PathBuf, sync::Arc, time::Instant};

use annals_disk::{Clock, Disk, Fault, RealDisk, StorageError, SystemClock};
use annals_log::{Checkpoint, note::VerifierKey};
use annals_proto::{Counts, Item, Micros, SourceId};
use annals_vault::{MasterKeySource, SecretStore, Staging};
use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::{
    Bookmark, Error, Guard, Guards, Layout, Projector, Reader, Result, Storage, ViewKind, ViewStatus, Writer,
    event::Events,
    jobs::Jobs,
    parallel,
    storage::{FileSizes, FileStorage},
    store::{self, Store},
    views::{Follower, Mending, Slot, ViewFolders},
    writer::IngestQueue,
};

#[derive(Clone)]
pub struct Options {
    pub layout: Layout,
    /// For log/, payloads/ and keys/.
    pub disk: Arc<dyn Disk>,
    /// Always on the real disk.
    pub views_folder: PathBuf,
    /// Makes, swaps and removes the views' folders.
    pub views_disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub master_key: MasterKeySource,
    pub file_sizes: FileSizes,
    /// In the order in which they are brought up to date.
    pub views: Vec<Arc<dyn ViewKind>>,
    pub guard: Option<Arc<dyn Guard>>,
    /// Who is named in the first entry, if the archive has to be made.
    pub founder: String,
    /// Without this, an archive of an earlier format is migrated by its first change.
    pub migrates_on_open: bool,
    /// Is told of what the archive does unasked, such as rebuilding a view.
    pub on_notice: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Options {
    pub fn new(layout: Layout) -> Self {
        Self {
            disk: Arc::new(RealDisk),
            views_folder: layout.views(),
            views_disk: Arc::new(RealDisk),
            clock: Arc::new(SystemClock),
            master_key: MasterKeySource::File(layout.master_key()),
            file_sizes: FileSizes::default(),
            views: Vec::new(),
            guard: None,
            founder: String::new(),
            migrates_on_open: true,
            on_notice: Arc::new(|_| {}),
            layout,
        }
    }
}

/// What the writer, the follower and readers share.
pub(crate) struct Core {
    pub options: Options,
    pub events: Events,
    pub secrets: SecretStore,
    pub store: RwLock<Arc<Store>>,
    pub store_folders: ViewFolders,
    pub slots: Vec<Slot>,
    pub replaying: Mutex<()>,
    pub backing_up: Mutex<()>,
    pub mending: Mutex<Mending>,
}

/// Only one process may have an archive open; the caller sees to that.
pub struct Archive {
    core: Arc<Core>,
    writer: Mutex<Writer>,
    follower: Option<Arc<Follower>>,
    ingests: IngestQueue,
    /// Those that a purge must wait for.
    pub(crate) jobs: Jobs,
    /// Changes only while `jobs` are drained.
    pub(crate) key: RwLock<VerifierKey>,
}

impl Core {
    pub fn reader(&self) -> Result<Reader> {
        Ok(Reader::new(self.store.read().rows()?, self.events.clone()))
    }

    pub fn notice(&self, text: &str) {
        (self.options.on_notice)(text);
    }

    pub fn is_in_history(&self, bookmark: Bookmark) -> Result<bool> {
        is_in_history(&self.events, bookmark)
    }

    /// The caller holds the writer, and `store` is at the log's head.
    pub fn swap_store(&self, folder: &std::path::Path, store: Store) -> Result<()> {
        self.store_folders.point_to(folder, || {
            let mut live = self.store.write();
            live.give_way_to(&store);
            *live = Arc::new(store);
        })
    }

    pub fn tidy_views(&self) -> Result<()> {
        self.store_folders.tidy()?;
        // Under the view's lock, since opening it may make a folder.
        self.slots.iter().try_for_each(|slot| (slot.open.lock(), slot.folders.tidy()).1)
    }
}

fn is_in_history(events: &Events, bookmark: Bookmark) -> Result<bool> {
    let head = events.storage.head();
    Ok(match bookmark.position {
        0 => true,
        position if position >= head.size() => position == head.size() && bookmark.last_header == head.last_header,
        position => {
            events.storage.entries(position)?.first().is_some_and(|next| next.header.previous == bookmark.last_header)
        }
    })
}

/// `early` is what came of opening the live folder already, if that was tried.
fn open_store(
    early: Option<Result<Store>>,
    folders: &ViewFolders,
    events: &Events,
    options: &Options,
) -> Result<Store> {
    let catch_up = |store: Store| {
        let behind = events.storage.head().size() - store.rows()?.bookmark().position;
        if behind > 100_000 {
            (options.on_notice)(&format!("bringing the store up to date: {behind} events to read"));
        }
        store.catch_up(events, &mut |_| Ok(())).map(|()| store)
    };
    let opened = match early {
        Some(opened) => opened,
        None => Store::open(&folders.live()?),
    };
    let existing = opened.and_then(|store| match is_in_history(events, store.rows()?.bookmark())? {
        true => catch_up(store),
        false => Err(Error::in_view(store::NAME)("it was made from another log")),
    });
    match existing {
        Err(error) if error.is_view_out_of_room() => Err(error),
        Err(Error::View { cause, .. }) => {
            (options.on_notice)(&format!("rebuilding the store: {cause}"));
            catch_up(Store::open(&folders.start_afresh()?)?)
        }
        other => other,
    }
}

impl Archive {
    /// Makes the archive if there is none. Finishes whatever a crash interrupted.
    pub fn open(options: Options) -> Result<Self> {
        // Each takes about as long as a search does, and the store mostly waits for the disk.
        let existing = ViewFolders::new(&options, store::NAME, store::VERSION).existing().ok().flatten();
        let (store, storage) = parallel::both(
            existing.is_some(),
            || existing.as_deref().map(Store::open),
            || FileStorage::open(options.disk.clone(), &options.layout, &options.master_key, options.file_sizes),
        );
        let (storage, secrets) = storage?;
        if let Some(fault) = storage.damage() {
            (options.on_notice)(&format!("the archive is damaged, and can only be read: {fault}"));
        }
        Self::assemble(options, Arc::new(storage), secrets, store)
    }

    pub fn open_on(options: Options, storage: Arc<dyn Storage>, secrets: SecretStore) -> Result<Self> {
        Self::assemble(options, storage, secrets, None)
    }

    fn assemble(
        options: Options,
        storage: Arc<dyn Storage>,
        secrets: SecretStore,
        store: Option<Result<Store>>,
    ) -> Result<Self> {
        let events = Events {
            archive: secrets.archive(),
            fingerprinter: secrets.fingerprinter().clone(),
            storage,
            directory: Arc::default(),
        };
        let names: Vec<_> = options.views.iter().map(|kind| kind.name()).chain([store::NAME]).collect();
        ViewFolders::remove_unknown(&options, &names)?;
        let store_folders = ViewFolders::new(&options, store::NAME, store::VERSION);
        let slots = options.views.iter().map(|kind| Slot {
            folders: ViewFolders::new(&options, kind.name(), kind.version()),
            kind: kind.clone(),
            open: Mutex::new(None),
        });
        let core = Arc::new(Core {
            store: RwLock::new(Arc::new(open_store(store, &store_folders, &events, &options)?)),
            slots: slots.collect(),
            replaying: Mutex::new(()),
            backing_up: Mutex::new(()),
            mending: Mutex::default(),
            store_folders,
            events,
            secrets,
            options,
        });
        core.tidy_views()?;
        let follower = Arc::new(Follower::start(core.clone()));
        let mut writer = Writer::new(core.clone(), Arc::downgrade(&follower));
        let key = writer.found_or_identify().and_then(|()| check_published(&core));
        let key = match key {
            Ok(key) => RwLock::new(key),
            Err(error) => {
                Arc::into_inner(follower).into_iter().for_each(Follower::stop);
                return Err(error);
            }
        };
        let (writer, ingests, jobs) = (Mutex::new(writer), IngestQueue::default(), Jobs::default());
        let archive = Self { core, writer, follower: Some(follower), ingests, jobs, key };
        // An earlier format can be read as it is, as on a full disk.
        if let Err(error) = archive.migrate_on_open() {
            archive.core.notice(&format!("the archive is in an earlier format, and could not be migrated: {error}"));
        }
        // The archive must open all the same, or no replay could mend the view that stands in the way.
        if let Err(error) = archive.finish_purges().and_then(|()| archive.settle_views()) {
            archive.core.notice(&format!("something forgotten may still be in a view or on the disk: {error}"));
        }
        if let Err(error) = archive.finish_rotations() {
            archive.core.notice(&format!("a key that was rotated out may still be on the disk: {error}"));
        }
        archive.staging().discard_abandoned(archive.now())?;
        Ok(archive)
    }

    pub fn options(&self) -> &Options {
        &self.core.options
    }

    pub fn now(&self) -> Micros {
        self.core.options.clock.now()
    }

    /// The archive as it is now. Keep it no longer than one operation.
    pub fn reader(&self) -> Result<Reader> {
        self.check_current()?;
        self.core.reader()
    }

    pub fn guards(&self, reader: &Reader) -> Result<Guards> {
        Guards::at(reader, self.core.options.guard.as_deref())
    }

    /// The message, in any state, that a record with this key went to.
    pub fn message_with_key(
        &self,
        channel: annals_proto::Channel,
        key: &str,
    ) -> Result<Option<annals_proto::MessageId>> {
        self.reader()?.identified_by(&crate::writer::key_fingerprint(self.core.secrets.fingerprinter(), channel, key))
    }

    /// Whatever is said in a channel in the archive's name must pass through this, or it would come back as evidence.
    pub fn marked_as_ours(&self, answer: &str) -> String {
        crate::echo::marked(self.core.secrets.fingerprinter(), answer)
    }

    pub fn staging(&self) -> Staging {
        Staging::new(self.core.options.disk.clone(), &self.core.options.layout.payloads())
    }

    /// Stores what is new in `items`, and returns once that is durable. Calls that overlap share one commit.
    /// Deletions among them reach the lagging views at the next `settle_views`.
    pub fn ingest(&self, source: SourceId, items: Vec<Item>) -> Result<Counts> {
        Ok(self.ingest_with_rejections(source, items)?.counts)
    }

    /// As `ingest`, and says why each rejected row was.
    pub fn ingest_with_rejections(&self, source: SourceId, items: Vec<Item>) -> Result<crate::Ingested> {
        let began = Instant::now();
        self.ingests.submit(self, source, items).inspect_err(|error| {
            // So that the source's next try works.
            if error.is_in_view() {
                let _ = self.mend_views(began);
            }
        })
    }

    /// Runs `work` as the only writer, and then takes whatever it hid out of every view.
    pub fn write<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let result = work(&mut *self.lock_to_change()?);
        let settled = self.settle_views();
        result.and_then(|result| settled.map(|()| result))
    }

    /// Runs `work` on the view of type `P` once it is up to date, with a reader at the same position.
    /// The view is locked meanwhile, so take a snapshot of it and return.
    pub fn view<P: Projector, T>(
        &self,
        name: &'static str,
        work: impl FnOnce(&mut P, Reader) -> Result<T>,
    ) -> Result<T> {
        self.check_current()?;
        let unknown = || Error::in_view(name)("the archive was opened without it");
        let slot = self.core.slots.iter().find(|slot| slot.kind.name() == name).ok_or_else(unknown)?;
        if let Some(follower) = self.follower.as_ref().filter(|_| slot.kind.follows_closely()) {
            follower.let_drain();
        }
        slot.visible(&self.core, |projector, reader| {
            work((projector as &mut dyn Any).downcast_mut().ok_or_else(unknown)?, reader)
        })
    }

    /// As `view`, but the view catches up only if it may show what has been forgotten, so the reader may be ahead of it.
    pub fn view_as_saved<P: Projector, T>(
        &self,
        name: &'static str,
        work: impl FnOnce(&P, Reader) -> Result<T>,
    ) -> Result<T> {
        let unknown = || Error::in_view(name)("the archive was opened without it");
        let slot = self.core.slots.iter().find(|slot| slot.kind.name() == name).ok_or_else(unknown)?;
        slot.with(&self.core, |view| {
            let reader = self.reader()?;
            if view.projector.saved().position < reader.totals().hidden_until && !view.projector.is_dormant() {
                view.catch_up(&reader)?;
                view.projector.save(&reader)?;
            }
            Ok(work((&*view.projector as &dyn Any).downcast_ref().ok_or_else(unknown)?, reader))
        })?
    }

    /// Brings up to date any lagging view that may still show what has been forgotten. The views that follow
    /// closely need not be, since they catch up before every read.
    pub fn settle_views(&self) -> Result<()> {
        let hidden_until = self.core.reader()?.totals().hidden_until;
        for slot in self.core.slots.iter().filter(|slot| hidden_until > 0 && !slot.kind.follows_closely()) {
            if slot.with(&self.core, |view| {
                Ok(!view.projector.is_dormant() && view.projector.saved().position < hidden_until)
            })? {
                slot.current(&self.core, |_, _| Ok(()))?;
            }
        }
        Ok(())
    }

    /// How far each view has got, the store first.
    pub fn views(&self) -> Result<Vec<ViewStatus>> {
        let status = |name: &str, version, position| ViewStatus { name: name.into(), version, position };
        let mut views = vec![status(store::NAME, store::VERSION, self.reader()?.bookmark().position)];
        for slot in &self.core.slots {
            views.push(status(slot.kind.name(), slot.kind.version(), slot.with(&self.core, |view| Ok(view.applied))?));
        }
        Ok(views)
    }

    /// Runs a job that reads content and keeps it somewhere. A purge waits for it, and so does a rotation of any key.
    /// If one of those is waiting already, it goes first.
    pub fn without_purges<T>(&self, job: impl FnOnce() -> T) -> T {
        self.jobs.run(job)
    }

    /// The key that signs now. It does not change during `without_purges`.
    pub fn verifier_key(&self) -> VerifierKey {
        self.key.read().clone()
    }

    /// What every node signs the console's cookies with. Rotating the archive's key ends all sessions.
    pub fn session_key(&self, reader: &Reader) -> Result<[u8; 32]> {
        let seed = reader.key_position(0)?.and_then(|position| self.core.secrets.signing_seed(position));
        let seed = seed.ok_or_else(|| StorageError::Unavailable("the archive's key is being replaced".into()))?;
        Ok(blake3::derive_key("annals 2027-01 console sessions", &*seed))
    }

    /// Signs the present head as a C2SP checkpoint, and keeps a copy beside the log.
    pub fn checkpoint(&self) -> Result<String> {
        self.lock_writer()?.publish()
    }

    /// Signs `text` as a C2SP note, which `verifier_key` opens. It must end in a newline, and hold no other control
    /// character. Text that anyone could take for a checkpoint is refused, since that would fork the log.
    pub fn sign_note(&self, text: &str) -> Result<String> {
        let refuse = |why: &str| Err(Error::invalid(format!("the text cannot be signed: {why}"), "nothing was signed"));
        // Wider than our own parser, since other verifiers may be more lenient.
        let is_size =
            |line: &str| line.trim().trim_start_matches(['+', '-']).starts_with(|first: char| first.is_numeric());
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        if !text.ends_with('\n') || text.contains(|letter| letter < ' ' && letter != '\n') {
            refuse("it must end in a newline, and hold no other control character")
        } else if lines.next().is_none_or(|first| first.trim() == self.key.read().name())
            || lines.next().is_some_and(is_size)
        {
            refuse("it could pass as a checkpoint, which begins with the archive's name and then a number")
        } else {
            self.lock_writer()?.sign(text)
        }
    }

    /// Saves the views and publishes a checkpoint, so that the next start has nothing to redo.
    pub fn save(&self) -> Result<()> {
        self.checkpoint()?;
        self.follower.iter().for_each(|follower| follower.let_drain());
        let store = self.core.store.read().clone();
        std::thread::scope(|scope| {
            let saving_store = scope.spawn(|| store.save());
            let mut in_use =
                self.core.slots.iter().filter(|slot| slot.kind.follows_closely() && slot.open.lock().is_some());
            in_use.try_for_each(|slot| slot.current(&self.core, |_, _| Ok(())))?;
            saving_store.join().expect("saving does not panic")
        })?;
        self.settle_views()
    }

    pub(crate) fn core(&self) -> &Core {
        &self.core
    }

    /// Holds commits off, even if the store is too damaged to take them.
    pub(crate) fn stop_writer(&self) -> MutexGuard<'_, Writer> {
        self.writer.lock()
    }

    pub(crate) fn lock_writer(&self) -> Result<MutexGuard<'_, Writer>> {
        let mut writer = self.writer.lock();
        writer.catch_up_store()?;
        Ok(writer)
    }
}

/// The next checkpoint would replace a forged one, and with it the evidence.
fn check_published(core: &Core) -> Result<VerifierKey> {
    let reader = core.reader()?;
    let keys = Vec::from_iter(reader.archive_keys()?.into_iter().map(|held| held.key));
    if let Some(Err(error)) = core.events.storage.checkpoint()?.map(|note| Checkpoint::open_with(&note, &keys)) {
        return Err(Fault::new(format!("the checkpoint is not this log's: {error}"))
            .in_file(&core.options.layout.log())
            .into());
    }
    reader.archive_key()
}

impl Drop for Archive {
    /// Loses nothing that was acknowledged. Call `save` first to spare the next start some work.
    fn drop(&mut self) {
        if let Some(follower) = self.follower.take().and_then(Arc::into_inner) {
            follower.stop();
        }
    }
}
