//! Which of a file's bytes has the drive got?

use std::{ops::Range, sync::Arc};

/// Small, so that short writes tear too.
const SECTOR_BYTES: usize = 64;

/// Cheap to copy, since a simulation copies the whole disk at every step.
#[derive(Clone, Default)]
pub(super) struct Contents {
    pub current: Arc<Vec<u8>>,
    synced: Arc<Vec<u8>>,
    /// What the next sync writes. After a failed one, `current` differs from `synced` elsewhere too.
    dirty: Vec<Range<usize>>,
}

impl Contents {
    pub fn write(&mut self, start: usize, bytes: &[u8]) {
        let (current, end) = (Arc::make_mut(&mut self.current), start + bytes.len());
        self.dirty.push(start.min(current.len())..end);
        current.resize(current.len().max(end), 0);
        current[start..end].copy_from_slice(bytes);
    }

    pub fn truncate(&mut self, size: usize) {
        self.dirty.push(size.min(self.current.len())..size);
        Arc::make_mut(&mut self.current).resize(size, 0);
    }

    pub fn sync(&mut self) {
        let (synced, size) = (Arc::make_mut(&mut self.synced), self.current.len());
        synced.resize(size, 0);
        for written in self.dirty.drain(..).map(|range| range.start.min(size)..range.end.min(size)) {
            synced[written.clone()].copy_from_slice(&self.current[written]);
        }
    }

    /// As Linux does: the pages still read back, but count as clean, so a later sync succeeds without them.
    pub fn fail_to_sync(&mut self) {
        self.dirty.clear();
    }

    pub fn torn(&self, random: &mut fastrand::Rng) -> Self {
        let (old, new) = (&self.synced, &self.current);
        let left = match random.u8(..4) {
            _ if old == new => old.clone(),
            0 => old.clone(),
            1 => new.clone(),
            _ => {
                let mut bytes = old.to_vec();
                bytes.resize(random.usize(old.len().min(new.len())..=old.len().max(new.len())), 0);
                for (sector, written) in bytes.chunks_mut(SECTOR_BYTES).zip(new.chunks(SECTOR_BYTES)) {
                    let length = sector.len().min(written.len());
                    if random.u8(..4) > 0 {
                        sector[..length].copy_from_slice(&written[..length]);
                    }
                }
                Arc::new(bytes)
            }
        };
        Self { current: left.clone(), synced: left, dirty: Vec::new() }
    }
}
