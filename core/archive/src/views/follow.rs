//! How does a view keep up with the store?
//!
//! The writer hands each commit's changes to a follower thread, which spares the view from opening them again. If
//! any are missed, the view reads what changed from the store. The writer never depends on a view.

use std::{ops::ControlFlow::Continue, sync::Arc, thread::JoinHandle, time::Duration};

use annals_proto::{MessageId, MessageRow, Position};
use crossbeam_channel::Sender;
use parking_lot::Mutex;

use super::{Bookmark, Changes, Placement, Projector, ViewFolders, ViewKind};
use crate::{
    Access, Error, Reader, Result,
    archive::Core,
    parallel::{self, LONG_EVENTS_MIN},
    reader::CHUNK_MESSAGES,
};

const QUEUED_COMMITS_MAX: usize = 8;
/// How long an import waits for a view before leaving it to catch up later.
const PATIENCE: Duration = Duration::from_secs(2);

pub(crate) struct Slot {
    pub kind: Arc<dyn ViewKind>,
    pub folders: ViewFolders,
    /// Opened on first use.
    pub open: Mutex<Option<OpenView>>,
}

pub(crate) struct OpenView {
    pub projector: Box<dyn Projector>,
    /// At or past what it has saved.
    pub applied: Position,
}

impl Slot {
    /// Runs `work` on the view as it is. After an error, whatever it had not saved is dropped.
    pub fn with<T>(&self, core: &Core, work: impl FnOnce(&mut OpenView) -> Result<T>) -> Result<T> {
        let mut open = self.open.lock();
        let mut view = open.take().map_or_else(|| self.open_or_discard(core), Ok)?;
        let result = work(&mut view)?;
        *open = Some(view);
        Ok(result)
    }

    /// Runs `work` on the view once it has caught up and saved, with a reader at the same position.
    pub fn current<T>(&self, core: &Core, work: impl FnOnce(&mut dyn Projector, Reader) -> Result<T>) -> Result<T> {
        self.caught_up(core, |projector, reader| projector.save(reader), work)
    }

    /// As `current`, for a read.
    pub fn visible<T>(&self, core: &Core, work: impl FnOnce(&mut dyn Projector, Reader) -> Result<T>) -> Result<T> {
        self.caught_up(core, |projector, reader| projector.show(reader), work)
    }

    fn caught_up<T>(
        &self,
        core: &Core,
        finish: fn(&mut dyn Projector, &Reader) -> Result<()>,
        work: impl FnOnce(&mut dyn Projector, Reader) -> Result<T>,
    ) -> Result<T> {
        let (mut open, reader) = (self.open.lock(), core.reader()?);
        let caught_up = |mut view: OpenView| {
            view.catch_up(&reader)?;
            finish(&mut *view.projector, &reader).map(|()| view)
        };
        let mut view = match open.take().map(caught_up) {
            // What it was fed earlier may have failed unseen, as on a disk that was full then.
            None | Some(Err(Error::View { .. })) => caught_up(self.open_or_discard(core)?)?,
            Some(outcome) => outcome?,
        };
        let result = work(&mut *view.projector, reader)?;
        *open = Some(view);
        Ok(result)
    }

    pub fn is_dormant(&self, core: &Core) -> Result<bool> {
        self.with(core, |view| Ok(view.projector.is_dormant()))
    }

    fn open_or_discard(&self, core: &Core) -> Result<OpenView> {
        let opened = self.kind.open(&self.folders.live()?, Placement::Live);
        let projector = match opened {
            Ok(projector) if core.is_in_history(projector.saved())? => projector,
            Err(error) if error.is_view_out_of_room() => return Err(error),
            unusable => {
                let why = unusable.map_or_else(|error| error.to_string(), |_| "it was made from another log".into());
                core.notice(&format!("rebuilding the {} view: {why}", self.kind.name()));
                self.kind.open(&self.folders.start_afresh()?, Placement::Live)?
            }
        };
        Ok(OpenView { applied: projector.saved().position, projector })
    }
}

impl OpenView {
    pub fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        if self.applied >= reader.bookmark().position {
            return Ok(());
        }
        if self.projector.needs_changes() {
            let (from, is_long) = (self.applied, reader.bookmark().position - self.applied >= LONG_EVENTS_MIN);
            parallel::pipe(is_long, |give| each_change(reader, from, give), |changes| self.projector.apply(&changes))?;
        }
        self.applied = reader.bookmark().position;
        Ok(())
    }

    fn follow(&mut self, core: &Core, changes: &Changes) -> Result<()> {
        let reached = changes.reached.map_or(0, |reached| reached.position);
        if changes.from == self.applied {
            self.projector.apply(changes)?;
            self.applied = reached;
        } else if reached > self.applied {
            self.catch_up(&core.reader()?)?;
        }
        // Otherwise the view is past these changes. They may hold what a purge has taken since, and must not be applied.
        Ok(())
    }
}

/// All that has changed from that position on, a bounded part at a time.
fn each_change(reader: &Reader, from: Position, give: &mut dyn FnMut(Changes) -> Result<()>) -> Result<()> {
    let touched = reader.rows().touched_since(from)?;
    let (people, conversations) = (touched.people.into_iter().collect(), touched.conversations.into_iter().collect());
    give(Changes { people, conversations, ..Changes::default() })?;
    let mut rows = Vec::new();
    let mut take = |id: MessageId, row: MessageRow| {
        rows.push((id, row));
        if rows.len() >= CHUNK_MESSAGES {
            give(changes(reader, std::mem::take(&mut rows), None)?)?;
        }
        Ok(Continue(()))
    };
    for id in touched.messages {
        let _ = reader.row(id)?.map(|row| take(id, row)).transpose()?;
    }
    reader.rows().messages(MessageId(from), take)?;
    give(changes(reader, rows, Some(reader.bookmark()))?)
}

fn changes(reader: &Reader, mut rows: Vec<(MessageId, MessageRow)>, reached: Option<Bookmark>) -> Result<Changes> {
    rows.retain(|(_, row)| !row.is_memo());
    let purged = rows.iter().filter(|(_, row)| row.purged).map(|(id, _)| *id).collect();
    Ok(Changes { purged, messages: reader.open(rows, &Access::EVERYTHING)?, reached, ..Changes::default() })
}

pub(crate) struct Follower {
    queue: Sender<Changes>,
    thread: JoinHandle<()>,
}

impl Follower {
    pub fn start(core: Arc<Core>) -> Self {
        let (queue, arrivals) = crossbeam_channel::bounded::<Changes>(QUEUED_COMMITS_MAX);
        let thread = std::thread::spawn(move || {
            for changes in arrivals {
                for slot in core.slots.iter().filter(|slot| slot.kind.follows_closely()) {
                    // Whoever next reads the view makes it catch up, and is told if it still cannot.
                    let _ = slot.with(&core, |view| view.follow(&core, &changes));
                }
            }
        });
        Self { queue, thread }
    }

    pub fn offer(&self, changes: Changes) {
        let patience = if changes.messages.len() >= CHUNK_MESSAGES / 4 { PATIENCE } else { Duration::ZERO };
        let _ = self.queue.send_timeout(changes, patience);
    }

    /// Waits a while for what was offered to be taken, which is cheaper than reading it again.
    pub fn let_drain(&self) {
        let began = std::time::Instant::now();
        while !self.queue.is_empty() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn stop(self) {
        drop(self.queue);
        let _ = self.thread.join();
    }
}
