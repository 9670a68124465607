//! How are thousands of small files read from a cold disk? By asking for all of them before waiting for any.

use std::{
    fs::{DirEntry, File},
    io::{self, IoSliceMut},
    num::NonZeroU64,
};

use rayon::prelude::*;
use rustix::{
    fs::{Advice, fadvise},
    io::{ReadWriteFlags, preadv2},
};

/// Most mails whole, and little of a video.
const BYTES_MAX: Option<NonZeroU64> = NonZeroU64::new(32 << 10);
/// If the first of so many is in memory, the others are taken to be.
const FILES_PER_SAMPLE: usize = 64;

/// Only a hint, so errors are left for whoever reads the files.
pub(super) fn begin(entries: &[io::Result<DirEntry>]) {
    entries.par_chunks(FILES_PER_SAMPLE).for_each(|entries| {
        let plain = entries.iter().flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let mut files = plain.filter_map(|entry| File::open(entry.path()).ok()).peekable();
        if !files.peek().is_some_and(is_in_memory) {
            files.for_each(|file| _ = fadvise(file, 0, BYTES_MAX, Advice::WillNeed));
        }
    });
}

fn is_in_memory(file: &File) -> bool {
    preadv2(file, &mut [IoSliceMut::new(&mut [0])], 0, ReadWriteFlags::NOWAIT).is_ok()
}
