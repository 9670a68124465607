//! How is any part of a file read, however deep in containers it lies?
//!
//! Every layer offers reads at an offset, so layers stack and nothing is unpacked to disk.

use std::{
    fs,
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    sync::Arc,
};

pub trait Bytes: Send + Sync {
    /// Gives 0 only at the end, or for an empty `buffer`.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    fn size(&self) -> io::Result<u64>;
}

impl Bytes for fs::File {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }
}

impl Bytes for Vec<u8> {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        usize::try_from(offset).ok().and_then(|offset| self.get(offset..)).unwrap_or_default().read(buffer)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }
}

/// An entry's range in its container.
pub(super) struct Slice {
    pub whole: Arc<dyn Bytes>,
    pub start: u64,
    pub size: u64,
}

impl Bytes for Slice {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        match self.whole.read_at(self.start.saturating_add(offset), &mut buffer[..wanted])? {
            0 => Err(cut_short()),
            count => Ok(count),
        }
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }
}

pub(super) fn cut_short() -> io::Error {
    damaged("the file is cut short")
}

pub(super) fn damaged(cause: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.into())
}

/// An open file, unbuffered.
pub struct Reader {
    bytes: Arc<dyn Bytes>,
    position: u64,
    /// The file whose progress this reader advances.
    file: Option<super::File>,
}

impl Reader {
    pub(super) fn new(bytes: Arc<dyn Bytes>, file: Option<super::File>) -> Self {
        Self { bytes, position: 0, file }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read_at(self.position, buffer)?;
        self.position += count as u64;
        if let Some(file) = &self.file {
            file.reach(self.position);
        }
        Ok(count)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.bytes.size()?.checked_add_signed(step),
        };
        self.position = position.ok_or_else(|| damaged("an offset points outside the file"))?;
        Ok(self.position)
    }
}
