//! Which files stay open between reads? A bounded few, since an archive can have more than a process may hold.

use std::collections::BTreeMap;

use annals_disk::StorageError;
use parking_lot::Mutex;

const OPEN_FILES_MAX: usize = 128;

pub(crate) struct OpenFiles<T>(Mutex<BTreeMap<u64, T>>);

impl<T: Clone> OpenFiles<T> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub fn get(&self, number: u64, open: impl FnOnce() -> Result<T, StorageError>) -> Result<T, StorageError> {
        let mut files = self.0.lock();
        if let Some(file) = files.get(&number) {
            return Ok(file.clone());
        }
        if files.len() >= OPEN_FILES_MAX {
            // Reads mostly move through the archive in order, so the farthest is least likely to be wanted.
            let ends = files.keys().next().zip(files.keys().next_back());
            match ends.is_some_and(|(first, last)| first.abs_diff(number) > last.abs_diff(number)) {
                true => files.pop_first(),
                false => files.pop_last(),
            };
        }
        Ok(files.entry(number).insert_entry(open()?).get().clone())
    }

    /// An open handle would keep a replaced file's bytes on the disk.
    pub fn close_all(&self) {
        self.0.lock().clear();
    }
}
