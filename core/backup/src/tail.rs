//! How does a backup learn of a purge before it is refreshed? It is sent the log's files from its own position on.
//!
//! They hold no content and need no key, so any purge can send them. A recovery checks them as it does any later log.

use std::{path::Path, sync::Arc};

use annals_archive::Backup;
use annals_disk::Disk;
use annals_log::{LogFiles, file_name};
use annals_objects::Place;

use crate::{Error, Result, repository::id_in};

const TAIL: &str = "tail";

fn names_in(place: &dyn Place) -> Result<Vec<String>> {
    let is_log = |name: &String| name.strip_suffix(".log").is_some_and(|first| first.parse::<u64>().is_ok());
    Ok(place.list(TAIL)?.into_iter().filter(is_log).collect())
}

/// Sends what the place lacks of the first `size` events. If it is cut short, the next call goes on.
pub fn send_tail(log: &LogFiles, size: u64, backup: &Backup, place: &dyn Place) -> Result<()> {
    let Some(reached) = backup.reaches() else { return Ok(()) };
    if id_in(place)?.as_ref() != Some(&backup.id) {
        return Err(Error::invalid("it is not there", "refresh it when it is"));
    }
    let sent = names_in(place)?;
    // The last that was sent may have grown since.
    let last = log.firsts_from(reached)?.into_iter().take_while(|&first| sent.contains(&file_name(first))).last();
    log.copy(last.unwrap_or(reached)..size, &mut |name, bytes| {
        Result::Ok(place.put(&format!("{TAIL}/{name}"), bytes.into()).map(drop)?)
    })?;
    Ok(place.sync(TAIL).and_then(|()| place.sync(""))?)
}

/// After a refresh, which has all of it.
pub(crate) fn remove(place: &dyn Place) -> Result<()> {
    Ok(names_in(place)?.iter().try_for_each(|name| place.remove(&format!("{TAIL}/{name}")))?)
}

/// Makes `folder` the backup's log, which is in `log`, continued by its tail. False if it has none.
pub(crate) fn fetch(place: &dyn Place, disk: &Arc<dyn Disk>, log: &Path, folder: &Path) -> Result<bool> {
    let names = names_in(place)?;
    if names.is_empty() {
        return Ok(false);
    }
    disk.create_folder(folder)?;
    for name in disk.list(log)?.into_iter().filter(|name| name.ends_with(".log") && !names.contains(name)) {
        disk.replace_unsynced(&folder.join(&name), &disk.read(&log.join(&name))?.unwrap_or_default())?;
    }
    for name in names {
        let (own, sent) = (disk.read(&log.join(&name))?, place.get(&format!("{TAIL}/{name}"))?);
        disk.replace_unsynced(
            &folder.join(&name),
            &own.into_iter().chain(sent).max_by_key(Vec::len).unwrap_or_default(),
        )?;
    }
    Ok(true)
}
