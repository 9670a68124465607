//! How is an archive opened, shared between threads and closed?
//!
//! Locks are taken in one order: `jobs`, `mending`, `replaying`, a view, the writer. Whoever has the writer waits for
//! nothing but the log and the store.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use annals_disk::{Clock, Disk, Fault, RealDisk, StorageError, SystemClock};
use annals_log::{Checkpoint, LogFiles, note::VerifierKey};
use annals_proto::{Counts, Item, Micros, Position, SourceId};
use annals_vault::{MasterKeySource, SecretStore, Staging, TableKey};
use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::{
    Bookmark, Error, Guard, Guards, Layout, Reader, Result, Storage, ViewKind, Writer,
    event::Events,
    jobs::Jobs,
    parallel,
    storage::{FileSizes, FileStorage},
    store::{self, Database, Store},
    views::{Mending, Slot, ViewFolders, Worker},
    writer::IngestQueue,
};

#[derive(Clone)]
pub struct Options {
    pub layout: Layout,
    /// For log/, payloads/ and keys/.
    pub disk: Arc<dyn Disk>,
    /// The store is always on the real disk.
    pub views_folder: PathBuf,
    /// For the views' folders and sealed files.
    pub views_disk: Arc<dyn Disk>,
    pub clock: Arc<dyn Clock>,
    pub master_key: MasterKeySource,
    pub file_sizes: FileSizes,
    pub views: Vec<Arc<dyn ViewKind>>,
    /// A view that is in use, and touches none of its files for this long, has stalled. Nobody waits for it any longer.
    pub view_stalls_after: Duration,
    /// Without this, opening leaves it to `finish_purges` and `settle_views` to make the views forget.
    pub waits_for_views_on_open: bool,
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
            view_stalls_after: Duration::from_secs(10),
            waits_for_views_on_open: true,
            guard: None,
            founder: String::new(),
            migrates_on_open: true,
            on_notice: Arc::new(|_| {}),
            layout,
        }
    }

    pub fn log_files(&self) -> LogFiles {
        LogFiles::new(self.disk.clone(), &self.layout.log())
    }
}

/// What the writer, the views' workers and readers share.
pub(crate) struct Core {
    pub options: Options,
    pub events: Events,
    pub secrets: SecretStore,
    pub table_key: TableKey,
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
    /// One for each of the core's slots.
    workers: Arc<Vec<Worker>>,
    /// The purges that this process has taken out of the keyring, the payloads and the store.
    pub(crate) destroyed: Mutex<BTreeSet<Position>>,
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

    pub fn open_store(&self, folder: &Path) -> Result<Store> {
        Store::new(Database::open(folder)?, self.store_folders.files(folder, &self.table_key)?)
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
    early: Option<Result<Database>>,
    folders: &ViewFolders,
    key: &TableKey,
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
    let open = |folder: PathBuf, early: Option<Result<Database>>| {
        Store::new(early.unwrap_or_else(|| Database::open(&folder))?, folders.files(&folder, key)?)
    };
    let opened = open(folders.live()?, early);
    let existing = opened.and_then(|store| match is_in_history(events, store.rows()?.bookmark())? {
        true => catch_up(store),
        false => Err(Error::in_view(store::NAME)("it was made from another log")),
    });
    match existing {
        Err(error) if error.is_view_out_of_room() => Err(error),
        Err(Error::View { cause, .. }) => {
            (options.on_notice)(&format!("rebuilding the store: {cause}"));
            catch_up(open(folders.start_afresh()?, None)?)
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
            || existing.as_deref().map(Database::open),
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
        store: Option<Result<Database>>,
    ) -> Result<Self> {
        let events = Events {
            archive: secrets.archive(),
            fingerprinter: secrets.fingerprinter().clone(),
            storage,
            directory: Arc::default(),
        };
        let store_folders = ViewFolders::new(&options, store::NAME, store::VERSION);
        let table_key = TableKey::new(secrets.master().clone(), options.disk.clone(), &options.layout.keys());
        let core = Arc::new(Core {
            store: RwLock::new(Arc::new(open_store(store, &store_folders, &table_key, &events, &options)?)),
            slots: options.views.iter().map(|kind| Slot::new(&options, kind.clone())).collect(),
            replaying: Mutex::new(()),
            backing_up: Mutex::new(()),
            mending: Mutex::default(),
            store_folders,
            events,
            secrets,
            table_key,
            options,
        });
        // A purge insists on both.
        let _ = ViewFolders::remove_unknown(&core.options).and(core.store_folders.tidy());
        let mut writer = Writer::new(core.clone());
        let key = RwLock::new(writer.found_or_identify().and_then(|()| check_published(&core))?);
        let workers = Arc::new(Vec::from_iter((0..core.slots.len()).map(|place| Worker::start(core.clone(), place))));
        writer.workers = Arc::downgrade(&workers);
        let (destroyed, ingests, jobs) = Default::default();
        let archive = Self { core, writer: Mutex::new(writer), workers, destroyed, ingests, jobs, key };
        // An earlier format can be read as it is, as on a full disk.
        if let Err(error) = archive.migrate_on_open() {
            archive.core.notice(&format!("the archive is in an earlier format, and could not be migrated: {error}"));
        }
        // The archive must open all the same, or no replay could mend the view that stands in the way.
        if let Err(error) = archive.finish_forgetting() {
            archive.core.notice(&format!("something forgotten may still be in a view or on the disk: {error}"));
        }
        if let Err(error) = archive.finish_rotations() {
            archive.core.notice(&format!("a key that was rotated out may still be on the disk: {error}"));
        }
        archive.staging().discard_abandoned(archive.now())?;
        Ok(archive)
    }

    fn finish_forgetting(&self) -> Result<()> {
        // An earlier version of a view may be in clear.
        let tidying = Vec::from_iter(self.workers.iter().map(|worker| worker.ask(|held| held.tidy())));
        if self.options().waits_for_views_on_open {
            let tidied = tidying.into_iter().try_for_each(|tidying| tidying.wait());
            tidied.and(self.finish_purges()).and(self.settle_views())
        } else {
            self.workers.iter().for_each(Worker::wake);
            self.destroy_purged()
        }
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
    /// It waits for no view: those that lag drop what it deleted soon after.
    pub fn ingest(&self, source: SourceId, items: Vec<Item>) -> Result<Counts> {
        Ok(self.ingest_once(source, items, None)?.counts)
    }

    /// As `ingest`, and says why each rejected row was. A `request` that has stored something gets its first result.
    pub fn ingest_once(
        &self,
        source: SourceId,
        items: Vec<Item>,
        request: Option<crate::RequestId>,
    ) -> Result<crate::Ingested> {
        let began = Instant::now();
        let (ingested, has_hidden) =
            self.hiding(|| self.ingests.submit(self, crate::writer::Call { source, items, request }));
        if has_hidden {
            self.workers.iter().for_each(Worker::wake);
        }
        // The store's. So that the source's next try works.
        if ingested.as_ref().is_err_and(Error::is_in_view) {
            let _ = self.mend_views(began);
        }
        ingested
    }

    /// Runs `work` as the only writer. If it hid something, the views are then given time to drop that. Whatever they
    /// do, the result is that of `work`, since it is committed.
    pub fn write<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let mut writer = self.lock_to_change()?;
        let (result, has_hidden) = self.hiding(|| work(&mut writer));
        drop(writer);
        if has_hidden {
            let _ = self.settle_views();
        }
        result
    }

    /// Also says whether anything was hidden while `work` ran.
    pub(crate) fn hiding<T>(&self, work: impl FnOnce() -> T) -> (T, bool) {
        let before = self.core.events.storage.head().size();
        let result = work();
        (result, self.core.reader().is_ok_and(|reader| reader.totals().hidden_until > before))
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

    /// Saves the views and publishes a checkpoint, so that the next start has nothing to redo. A view that cannot be
    /// saved says so in `views`, and does not make this fail.
    pub fn save(&self) -> Result<()> {
        self.checkpoint()?;
        let close = self.workers.iter().filter(|worker| worker.slot().kind.follows_closely());
        let saving = Vec::from_iter(close.map(|worker| worker.ask(|held| held.save_if_used())));
        let store = self.core.store.read().clone();
        let saved = store.save();
        saving.into_iter().for_each(|saving| drop(saving.wait()));
        let _ = self.settle_views();
        saved
    }

    pub(crate) fn workers(&self) -> &[Worker] {
        &self.workers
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
        Arc::into_inner(std::mem::take(&mut self.workers)).into_iter().flatten().for_each(Worker::stop);
    }
}
