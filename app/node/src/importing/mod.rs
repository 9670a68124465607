//! How do export files become committed batches?
//!
//! The caller's process reads the files, and sends batches to whichever process holds the archive. Reading the next
//! batch overlaps committing the last. Nothing is logged, and no archive is made, until there is a record to store.

mod folders;
mod input;

use std::{
    collections::BTreeMap,
    io::{self, Read},
    sync::{
        Arc,
        mpsc::{Receiver, Sender, SyncSender, channel, sync_channel},
    },
};

use annals_archive::Layout;
use annals_disk::{Clock, RealDisk, SystemClock};
use annals_import::{Export, ImportError, Options, Rejection, Sink, Stopped};
use annals_ops::{
    Code, Failure, Result, folder,
    operations::imports::{FinishImport, Ingest, PlaceFolders, StartImport},
};
use annals_proto::{
    Blob, Counts, Item, MessageId, MessageKind, Record, RejectedRow, SourceId, Unread, Version, item::Subject,
};
use annals_vault::Staging;
use serde::Serialize;

use crate::Session;

pub(crate) use folders::{Folders, Gauge, NAMESAKE_NOTICE};
pub use input::Input;

const LISTED_REJECTIONS_MAX: usize = 1000;

pub struct Import {
    pub input: Input,
    pub options: Options,
    /// What `--source` will select it by, besides its channel.
    pub source: String,
    pub dry_run: bool,
}

/// Hears of an import as it goes.
pub trait Watcher {
    fn rejected(&self, rejection: &Rejection);
    fn notice(&self, text: &str);
    fn progress(&self, done: u64, total: u64);
}

#[derive(Default, Serialize)]
pub struct Imported {
    /// `None` if nothing was logged.
    pub import: Option<SourceId>,
    #[serde(flatten)]
    pub counts: Counts,
    /// Records of a kind that we do not know, which are kept in their original form and counted above.
    pub unknown: u64,
    /// Records with a part whose words could not be read, which include those of an unknown kind.
    pub unsearchable: u64,
    /// How many parts were not read, by reason.
    pub unread: BTreeMap<Unread, u64>,
    pub dry_run: bool,
    pub exports: Vec<Export>,
    pub passed_over: Vec<String>,
    pub notices: Vec<String>,
    /// The first thousand.
    pub rejections: Vec<Rejection>,
    /// The first thousand of those that are counted as resembling.
    pub resemblances: Vec<Resemblance>,
    /// In the whole archive: conversations that are private only because no source says what they are.
    pub unstated_conversations: u64,
    /// Why it ended early. What was counted is stored all the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

/// A record that fared as a purged, forgotten or redacted message has, because it is like that.
#[derive(Serialize)]
pub struct Resemblance {
    pub file: String,
    pub sent_at: Option<jiff::Timestamp>,
    pub like: MessageId,
}

#[derive(Default)]
struct Batch {
    items: Vec<Item>,
    staged: Vec<String>,
    files: Files,
    /// The next is from another path.
    ends_export: bool,
}

/// Which file each item of a batch is from.
#[derive(Default)]
pub(crate) struct Files(Vec<(usize, String)>);

impl Files {
    /// The item at `index` is from `file`.
    pub fn note(&mut self, index: usize, file: &str) {
        if self.0.last().is_none_or(|(_, last)| last != file) {
            self.0.push((index, file.into()));
        }
    }

    pub fn rejection(&self, row: RejectedRow) -> Rejection {
        Rejection { file: self.of(row.item), place: format!("line {}", row.line), reason: row.reason }
    }

    fn of(&self, item: u64) -> String {
        let earlier = &self.0[..self.0.partition_point(|(first, _)| *first as u64 <= item)];
        earlier.last().map(|(_, file)| file.clone()).unwrap_or_default()
    }
}

impl Imported {
    fn count_unread(&mut self, record: &Record) {
        let (is_unknown, version) = (record.kind() == MessageKind::Unknown, record.versions.last());
        self.unknown += u64::from(is_unknown);
        self.unsearchable += u64::from(is_unknown || version.is_some_and(Version::is_unsearchable));
        version.into_iter().flat_map(Version::unread_parts).for_each(|why| *self.unread.entry(why).or_default() += 1);
    }

    fn reject(&mut self, rejection: Rejection, watcher: &dyn Watcher) {
        watcher.rejected(&rejection);
        self.counts.rejected += 1;
        if self.rejections.len() < LISTED_REJECTIONS_MAX {
            self.rejections.push(rejection);
        }
    }
}

impl Import {
    /// An `Err` means that nothing was counted.
    pub fn run(mut self, session: &mut Session, watcher: &dyn Watcher) -> Result<Imported> {
        let staging = Staging::new(Arc::new(RealDisk), &session.layout().payloads());
        let layout = session.layout().clone();
        self.options.archive_journals = annals_live::journal_addresses(&annals_ops::Settings::load(&layout)?.sources);
        let (reject, rejected) = channel();
        let mut committer = Committer {
            reject,
            session,
            staging: &staging,
            source: self.source,
            label: self.input.label(),
            dry_run: self.dry_run,
            import: None,
            counts: Counts::default(),
            folders: Folders::default(),
            export: 0,
            resemblances: Vec::new(),
        };
        let (batches, arrivals) = sync_channel(1);
        let summary = Imported { dry_run: self.dry_run, ..Imported::default() };
        let mut reader = Batcher {
            batches,
            rejected: &rejected,
            file: String::new(),
            batch: Batch::default(),
            gauge: Gauge::default(),
            staging: &staging,
            layout: &layout,
            watcher,
            summary,
            failure: None,
        };
        let (read, committed, mut summary, failure) = std::thread::scope(|scope| {
            let committing = scope.spawn(|| committer.commit_all(arrivals));
            let read = self.input.read(&self.options, &mut reader);
            // If this fails, the committer knows why.
            let _ = reader.send();
            let Batcher { batches, summary, failure, .. } = reader;
            drop(batches);
            (read, committing.join().expect("committing does not panic"), summary, failure)
        });
        rejected.try_iter().for_each(|rejection| summary.reject(rejection, watcher));
        summary.counts = Counts { rejected: summary.counts.rejected, ..committer.counts };
        (summary.import, summary.resemblances) = (committer.import, std::mem::take(&mut committer.resemblances));
        if committer.folders.has_namesake {
            watcher.notice(NAMESAKE_NOTICE);
            summary.notices.push(NAMESAKE_NOTICE.into());
        }
        let finished =
            committer.import.map(|import| committer.session.call(FinishImport { import, counts: summary.counts }));
        let ended = committed.and(failure.map_or(Ok(()), Err)).and(read.map_err(unreadable)).and_then(|report| {
            (summary.exports, summary.passed_over) = (report.exports, report.passed_over);
            summary.unstated_conversations =
                finished.transpose()?.map_or(0, |finished| finished.unstated_conversations);
            if self.dry_run { Ok(()) } else { folder::create_archive(&layout) }
        });
        match ended {
            Err(failure) if summary.counts == Counts::default() => Err(failure),
            ended => Ok(Imported { error: ended.err(), ..summary }),
        }
    }
}

fn unreadable(error: ImportError) -> Failure {
    Failure::new(Code::UnreadableInput, error.to_string(), error.help())
}

struct Batcher<'a> {
    batches: SyncSender<Batch>,
    /// The rows that the archive would not take.
    rejected: &'a Receiver<Rejection>,
    file: String,
    batch: Batch,
    gauge: Gauge,
    staging: &'a Staging,
    layout: &'a Layout,
    watcher: &'a dyn Watcher,
    summary: Imported,
    failure: Option<Failure>,
}

impl Batcher<'_> {
    fn send(&mut self) -> std::result::Result<(), Stopped> {
        self.rejected.try_iter().for_each(|rejection| self.summary.reject(rejection, self.watcher));
        let items = Vec::with_capacity(self.batch.items.len());
        self.batches.send(std::mem::replace(&mut self.batch, Batch { items, ..Batch::default() })).map_err(|unsent| {
            discard(self.staging, &unsent.0.staged);
            Stopped
        })
    }
}

/// A file that stays is ciphertext under a key that nobody kept, and goes after a day.
fn discard(staging: &Staging, staged: &[String]) {
    staged.iter().for_each(|name| drop(staging.discard(name)));
}

impl Sink for Batcher<'_> {
    fn begin(&mut self, file: &str) {
        file.clone_into(&mut self.file);
    }

    fn accept(&mut self, mut item: Item) -> std::result::Result<(), Stopped> {
        if let Some(Subject::Record(record)) = &item.subject {
            self.summary.count_unread(record);
        }
        let is_full = self.gauge.fills(&mut item);
        self.batch.files.note(self.batch.items.len(), &self.file);
        self.batch.items.push(item);
        if is_full { self.send() } else { Ok(()) }
    }

    fn end_export(&mut self) -> std::result::Result<(), Stopped> {
        // A shell may give thousands of paths, most of which have no folder to keep apart.
        self.batch.ends_export = self.gauge.has_met_a_folder;
        if self.batch.ends_export {
            self.gauge = Gauge::default();
            self.send()
        } else {
            Ok(())
        }
    }

    fn stage(&mut self, bytes: &mut dyn Read) -> std::result::Result<io::Result<(Blob, u64)>, Stopped> {
        if self.summary.dry_run {
            return Ok(io::copy(bytes, &mut io::sink()).map(|size| (Blob::default(), size)));
        }
        let staged =
            folder::create_archive(self.layout).and_then(|()| Ok(self.staging.stage(bytes, SystemClock.now())?));
        let staged = staged.map_err(|failure| {
            self.failure = Some(failure);
            Stopped
        })?;
        self.batch.staged.extend(staged.iter().map(|(blob, _)| blob.staged.clone()));
        Ok(staged)
    }

    fn reject(&mut self, rejection: Rejection) {
        self.summary.reject(rejection, self.watcher);
    }

    fn notice(&mut self, text: String) {
        self.watcher.notice(&text);
        self.summary.notices.push(text);
    }

    fn progress(&mut self, done: u64, total: u64) {
        self.watcher.progress(done, total);
    }
}

struct Committer<'a> {
    reject: Sender<Rejection>,
    session: &'a mut Session,
    staging: &'a Staging,
    source: String,
    label: String,
    dry_run: bool,
    import: Option<SourceId>,
    counts: Counts,
    folders: Folders,
    export: u32,
    resemblances: Vec<Resemblance>,
}

impl Committer<'_> {
    fn commit_all(&mut self, batches: Receiver<Batch>) -> Result<()> {
        for Batch { items, staged, files, ends_export } in batches {
            let committed = if items.is_empty() { Ok(()) } else { self.commit(items, &files) };
            discard(self.staging, &staged);
            committed?;
            if ends_export {
                self.folders.forget_keys();
                self.export += 1;
            }
        }
        Ok(())
    }

    fn commit(&mut self, mut items: Vec<Item>, files: &Files) -> Result<()> {
        if self.dry_run && !folder::has_archive(self.session.layout()) {
            self.counts.added +=
                items.iter().filter(|item| matches!(item.subject, Some(Subject::Record(_)))).count() as u64;
            return Ok(());
        }
        if !self.dry_run && self.import.is_none() {
            folder::create_archive(self.session.layout())?;
            let source = self.source.clone();
            self.import = Some(self.session.call(StartImport { source, label: std::mem::take(&mut self.label) })?);
        }
        self.folders.place(&mut items, |folders| {
            self.session.call(PlaceFolders { import: self.import, export: self.export, folders })
        })?;
        let sent_at =
            |item: &Item| if let Some(Subject::Record(record)) = &item.subject { record.sent_at } else { None };
        let dates = Vec::from_iter(items.iter().map(sent_at));
        let more =
            self.session.call(Ingest { import: self.import, source: self.source.clone(), batch: items.into() })?;
        add_counts(&mut self.counts, more.counts);
        for row in more.resembling.into_iter().take(LISTED_REJECTIONS_MAX - self.resemblances.len()) {
            let sent_at = dates.get(row.item as usize).copied().flatten().and_then(annals_ops::timestamp);
            self.resemblances.push(Resemblance { file: files.of(row.item), sent_at, like: MessageId(row.like) });
        }
        for row in more.rejections {
            self.reject.send(files.rejection(row)).expect("the import outlasts its committer");
        }
        Ok(())
    }
}

/// Rejections are counted by whoever reads the files.
pub(crate) fn add_counts(total: &mut Counts, more: Counts) {
    total.added += more.added;
    total.updated += more.updated;
    total.duplicate += more.duplicate;
    total.suppressed += more.suppressed;
    total.excluded += more.excluded;
    total.resembling += more.resembling;
}
