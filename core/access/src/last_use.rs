//! When was each token and account last used? A file of this node's says, by id. It is no evidence, so it is not
//! logged, and losing it harms nothing.

use std::{collections::BTreeMap, fs, path::PathBuf};

use annals_proto::{Micros, Position};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

const MINUTE: Micros = 60_000_000;

pub(crate) struct LastUse {
    file: PathBuf,
    known: Mutex<Option<Known>>,
}

#[derive(Default)]
struct Known {
    times: BTreeMap<Position, Micros>,
    saved_at: Micros,
    is_unsaved: bool,
}

impl LastUse {
    pub fn new(file: PathBuf) -> Self {
        Self { file, known: Mutex::default() }
    }

    pub fn of(&self, id: Position) -> Option<Micros> {
        self.known().times.get(&id).copied()
    }

    pub fn note(&self, id: Position, now: Micros) {
        let (mut known, minute) = (self.known(), now - now.rem_euclid(MINUTE));
        known.is_unsaved |= known.times.insert(id, minute) != Some(minute);
        if known.saved_at != minute {
            known.saved_at = minute;
            self.save(&mut known);
        }
    }

    fn known(&self) -> MappedMutexGuard<'_, Known> {
        let read = || serde_json::from_slice(&fs::read(&self.file).ok()?).ok();
        let load = || Known { times: read().unwrap_or_default(), ..Known::default() };
        MutexGuard::map(self.known.lock(), |known| known.get_or_insert_with(load))
    }

    fn save(&self, known: &mut Known) {
        if std::mem::take(&mut known.is_unsaved) {
            let (draft, text) = (self.file.with_extension("new"), serde_json::json!(known.times).to_string());
            let _ = fs::write(&draft, text).and_then(|()| fs::rename(draft, &self.file));
        }
    }
}

impl Drop for LastUse {
    fn drop(&mut self) {
        self.known.lock().iter_mut().for_each(|known| self.save(known));
    }
}
