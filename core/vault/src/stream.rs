//! How is something larger than memory sealed? In chunks whose nonces carry their number and mark the last, so
//! that none can be moved or cut off unnoticed, and any part can be read without the rest.

use std::{
    io::{self, Read},
    ops::Range,
    sync::Arc,
};

use annals_disk::{DiskError, File};
use ring::aead::{Aad, LessSafeKey, Nonce};

use crate::seal::{TAG_BYTES, cipher};

/// Small chunks are written, and read in order, this many bytes at a time.
const BATCH_BYTES: usize = 256 << 10;

fn nonce(chunk: u64, is_last: bool) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&chunk.to_be_bytes());
    bytes[11] = is_last.into();
    Nonce::assume_unique_for_key(bytes)
}

/// Sealed bytes that are not as they were written.
pub(crate) fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "a sealed file is damaged")
}

pub(crate) struct Sealing {
    cipher: LessSafeKey,
    file: Arc<dyn File>,
    chunk_bytes: usize,
    chunks: u64,
    written: u64,
    /// Sealed chunks that are not written yet, and from `plain_from` on the start of the next.
    buffer: Vec<u8>,
    plain_from: usize,
}

impl Sealing {
    pub fn new(key: &[u8; 32], file: Arc<dyn File>, chunk_bytes: usize) -> Self {
        Self { cipher: cipher(key), file, chunk_bytes, chunks: 0, written: 0, buffer: Vec::new(), plain_from: 0 }
    }

    pub fn push(&mut self, mut plain: &[u8]) -> Result<(), DiskError> {
        while !plain.is_empty() {
            let room = self.plain_from + self.chunk_bytes - self.buffer.len();
            let (fitting, rest) = plain.split_at(room.min(plain.len()));
            self.buffer.extend(fitting);
            plain = rest;
            if fitting.len() == room {
                self.end_chunk(false)?;
            }
        }
        Ok(())
    }

    /// The last chunk is the only short one, and may be empty. The file is not synced.
    pub fn finish(&mut self) -> Result<&dyn File, DiskError> {
        self.end_chunk(true).map(|()| &*self.file)
    }

    fn end_chunk(&mut self, is_last: bool) -> Result<(), DiskError> {
        let plain = &mut self.buffer[self.plain_from..];
        let tag = self.cipher.seal_in_place_separate_tag(nonce(self.chunks, is_last), Aad::empty(), plain);
        self.buffer.extend(tag.expect("a chunk is small").as_ref());
        self.chunks += 1;
        self.plain_from = self.buffer.len();
        if is_last || self.buffer.len() >= BATCH_BYTES {
            self.file.write_at(self.written, &self.buffer)?;
            self.written += self.buffer.len() as u64;
            self.buffer.clear();
            self.plain_from = 0;
        }
        Ok(())
    }
}

/// An open file. It stays readable after it is removed, and its key with it.
pub struct SealedFile {
    cipher: LessSafeKey,
    file: Arc<dyn File>,
    chunk_bytes: u64,
    size: u64,
}

impl SealedFile {
    pub(crate) fn open(key: &[u8; 32], file: Arc<dyn File>, chunk_bytes: usize) -> Result<Self, DiskError> {
        let (sealed, chunk_bytes, tag) = (file.size()?, chunk_bytes as u64, TAG_BYTES as u64);
        let size = sealed / (chunk_bytes + tag) * chunk_bytes + (sealed % (chunk_bytes + tag)).saturating_sub(tag);
        Ok(Self { cipher: cipher(key), file, chunk_bytes, size })
    }

    /// Of the plain bytes. Only a read of the end proves it.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The whole chunks that hold `range`, which cost no more to read than it does.
    pub fn chunks_around(&self, range: Range<u64>) -> Range<u64> {
        let start = range.start.min(self.size);
        start - start % self.chunk_bytes..range.end.max(start).next_multiple_of(self.chunk_bytes).min(self.size)
    }

    /// Gives less than `range` only where the file ends. Fails with `InvalidData` if a chunk is not as it was sealed.
    pub fn read(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let (around, last) = (self.chunks_around(range.clone()), self.size / self.chunk_bytes);
        let end = if around.end == self.size { last + 1 } else { around.end / self.chunk_bytes };
        let (chunks, sealed_bytes) = (around.start / self.chunk_bytes..end, self.chunk_bytes as usize + TAG_BYTES);
        let count = (chunks.end - chunks.start) as usize;
        let mut bytes = self.file.read_at(chunks.start * sealed_bytes as u64, count * sealed_bytes)?;
        if bytes.len() != (around.end - around.start) as usize + count * TAG_BYTES {
            return Err(damaged());
        }
        for (index, chunk) in chunks.enumerate() {
            // Each is opened over the tags of those before it.
            let (to, from) = (index * self.chunk_bytes as usize, index * sealed_bytes);
            let place = to..bytes.len().min(from + sealed_bytes);
            let opened =
                self.cipher.open_within(nonce(chunk, chunk == last), Aad::empty(), &mut bytes[place], from - to..);
            opened.map_err(|_| damaged())?;
        }
        bytes.truncate((range.end.clamp(around.start, around.end) - around.start) as usize);
        bytes.drain(..bytes.len().min((range.start - around.start) as usize));
        Ok(bytes)
    }

    pub fn into_reader(self) -> impl Read + Send {
        Unsealing { file: self, next: Some(0), plain: io::Cursor::default() }
    }
}

struct Unsealing {
    file: SealedFile,
    /// `None` once the end is read.
    next: Option<u64>,
    plain: io::Cursor<Vec<u8>>,
}

impl Read for Unsealing {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(start) = self.next
            && self.plain.position() == self.plain.get_ref().len() as u64
        {
            let end = start + BATCH_BYTES as u64;
            self.plain = io::Cursor::new(self.file.read(start..end)?);
            self.next = (end < self.file.size).then_some(end);
        }
        self.plain.read(out)
    }
}
