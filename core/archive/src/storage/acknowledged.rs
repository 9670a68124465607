//! How long has the log been, at least?
//!
//! A damaged last commit looks like a torn one. This count tells them apart. It is written after the log is synced
//! and is not synced itself, so it is never ahead and costs a commit nothing.

use std::{path::PathBuf, sync::Arc};

use annals_disk::{Access, Disk, DiskError, File};

use crate::Layout;

pub(crate) struct Acknowledged(Arc<dyn File>);

fn path(layout: &Layout) -> PathBuf {
    layout.keys().join("acknowledged")
}

/// The count and its complement, so that a torn write reads as no count at all.
fn encode(size: u64) -> [[u8; 8]; 2] {
    [size.to_le_bytes(), (!size).to_le_bytes()]
}

impl Acknowledged {
    pub fn read(disk: &dyn Disk, layout: &Layout) -> Result<u64, DiskError> {
        let bytes = disk.read(&path(layout))?.unwrap_or_default();
        let size = bytes.first_chunk().map_or(0, |first| u64::from_le_bytes(*first));
        Ok(if bytes == encode(size).as_flattened() { size } else { 0 })
    }

    pub fn open(disk: &dyn Disk, layout: &Layout) -> Result<Self, DiskError> {
        let path = path(layout);
        disk.open(&path, Access::Write)?.map_or_else(|| disk.create(&path), Ok).map(Self)
    }

    /// A failure only leaves the count low, which is safe.
    pub fn record(&self, size: u64) {
        let _ = self.0.write_at(0, encode(size).as_flattened());
    }
}
