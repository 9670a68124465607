//! Which backups are told of what the archive has forgotten or come to guard, and how long does anyone wait for that?

use std::{
    collections::HashMap,
    os::unix::fs::MetadataExt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
        mpsc::channel,
    },
    time::{Duration, Instant},
};

use annals_archive::{Archive, Layout, Reader};
use annals_disk::{Disk, RealDisk};
use annals_proto::{Action, Position};
use parking_lot::Mutex;

use super::Location;
use crate::{Result, auditing::log_files};

/// After this the sending goes on behind, for as long as the process lives.
const WAIT_MAX: Duration = Duration::from_secs(3);
/// What a recovery must do again, or must know to be missing.
const TOLD_OF: [Action; 11] = {
    use Action::*;
    [Purge, Forget, Restore, Redact, Erase, HoldAdd, HoldRelease, Restrict, PolicySet, Label, Trigger]
};

#[derive(Default)]
pub struct Tails {
    /// By backup, how many events this process has sent it. Whoever sends holds the lock.
    sent: Mutex<HashMap<String, Arc<Mutex<Position>>>>,
    last_purge_seen: AtomicU64,
}

/// The position of the newest entry that backups are told of.
pub(crate) fn last_news(reader: &Reader) -> Result<Position> {
    TOLD_OF.iter().try_fold(0, |last, &action| Ok(reader.last_entry_of(action)?.max(last)))
}

/// A copy of the data folder has the same log, and another number. A folder that was moved keeps it.
fn folder_number(layout: &Layout) -> Vec<u8> {
    layout.log().metadata().map(|folder| folder.ino().to_string().into()).unwrap_or_default()
}

fn note_of(layout: &Layout) -> std::path::PathBuf {
    layout.state().join("backed-up-from")
}

impl Tails {
    pub fn is_first_look_since(&self, purge: Position) -> bool {
        self.last_purge_seen.fetch_max(purge, Relaxed) < purge
    }

    /// A refresh takes the tail out, and a purge may have come just then.
    pub(super) fn after_refresh(&self, archive: &Archive, id: &str) -> Result<()> {
        let layout = &archive.options().layout;
        RealDisk.create_folder(&layout.state())?;
        RealDisk.replace(&note_of(layout), &folder_number(layout))?;
        self.sent.lock().remove(id);
        self.send(archive)
    }

    /// To each backup that this very archive made, and that lacks any news. One that cannot be reached gives a notice.
    pub fn send(&self, archive: &Archive) -> Result<()> {
        let (reader, options) = (archive.reader()?, archive.options());
        let (news, size, recovered) =
            (last_news(&reader)?, reader.bookmark().position, reader.last_entry_of(Action::Recover)?);
        let mut backups = reader.backups()?;
        backups.retain(|it| {
            it.retired.is_none() && (recovered..news).contains(&it.last_completed().map_or(news, |it| it.position))
        });
        if backups.is_empty()
            || RealDisk.read(&note_of(&options.layout))?.is_some_and(|it| it != folder_number(&options.layout))
        {
            return Ok(());
        }
        let sending = backups.into_iter().map(|backup| {
            let (sent, (done, outcome)) = (self.sent.lock().entry(backup.id.clone()).or_default().clone(), channel());
            let (log, layout, place) = (log_files(archive), options.layout.clone(), backup.place.clone());
            std::thread::spawn(move || {
                let Some(mut sent) = sent.try_lock_for(WAIT_MAX) else { return };
                let mut send = || {
                    if *sent <= news {
                        let place = Location::new(&backup.place, layout.root())?.open(&layout)?;
                        annals_backup::send_tail(&log, size, &backup, &*place)?;
                        *sent = size;
                    }
                    Result::Ok(())
                };
                let _ = done.send(send());
            });
            (place, outcome)
        });
        let deadline = Instant::now() + WAIT_MAX;
        for (place, outcome) in Vec::from_iter(sending) {
            let why = match outcome.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(Ok(())) => continue,
                Ok(Err(failure)) => failure.message,
                Err(_) => "it is slow".into(),
            };
            (options.on_notice)(&format!(
                "the backup in {place} was not told of the latest changes ({why}); refresh it"
            ));
        }
        Ok(())
    }
}
