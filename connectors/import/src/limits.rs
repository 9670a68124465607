//! How much may an export ask of us? Each limit lies well above what real exports hold.

use std::io;

/// One line, row or JSON element.
pub const RECORD_BYTES_MAX: usize = 32 << 20;
/// Containers within containers. A tar.gz counts as two.
pub const NESTING_MAX: usize = 6;
pub const FILES_MAX: usize = 5_000_000;
/// Input from a pipe is held in memory.
pub(crate) const PIPE_BYTES_MAX: usize = 512 << 20;

/// Chat exports shrink about 10 to 30 times; Deflate's own ceiling is 1,032.
const INFLATION_RATIO_MAX: u64 = 250;
/// Up to this size any ratio passes.
const INFLATION_FREE_BYTES: u64 = 256 << 20;

pub(crate) fn inflated_bytes_max(packed_bytes: u64) -> u64 {
    packed_bytes.saturating_mul(INFLATION_RATIO_MAX).max(INFLATION_FREE_BYTES)
}

pub(crate) fn inflates_too_much() -> io::Error {
    beyond(format!("it inflates to over {INFLATION_RATIO_MAX} times its size; if you trust it, unpack it first"))
}

pub(crate) fn too_deep() -> io::Error {
    beyond(format!("containers are nested more than {NESTING_MAX} deep; unpack the outer ones first"))
}

pub(crate) fn too_many_files() -> io::Error {
    beyond(format!("it holds more than {FILES_MAX} files; import it in parts"))
}

pub(crate) fn record_too_large() -> String {
    format!("the record is larger than the limit of {} MiB", RECORD_BYTES_MAX >> 20)
}

fn beyond(cause: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause)
}
