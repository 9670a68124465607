//! How is Deflate64 read, which Windows uses when it zips files of over 2 GB?
//!
//! Its decoder cannot be copied, so a step back beyond the latest block starts again from the beginning.

use std::{
    io::{self, BufReader, Read},
    sync::{Arc, Mutex, PoisonError},
};

use deflate64::Deflate64Decoder;

use super::bytes::{Bytes, Reader, cut_short, damaged};

const BLOCK_BYTES: u64 = 256 << 10;

pub(super) struct Inflated64 {
    packed: Arc<dyn Bytes>,
    crc: u32,
    size: u64,
    cursor: Mutex<Option<Cursor>>,
}

struct Cursor {
    decoder: Deflate64Decoder<BufReader<Reader>>,
    crc: crc32fast::Hasher,
    produced: u64,
    /// The last bytes produced.
    block: Vec<u8>,
}

impl Inflated64 {
    /// `crc` and `size` are what the zip's directory says.
    pub fn new(packed: Arc<dyn Bytes>, crc: u32, size: u64) -> Self {
        Self { packed, crc, size, cursor: Mutex::new(None) }
    }

    fn start(&self) -> Cursor {
        let decoder = Deflate64Decoder::new(Reader::new(self.packed.clone(), None));
        Cursor { decoder, crc: crc32fast::Hasher::new(), produced: 0, block: Vec::new() }
    }

    fn next_block(&self, cursor: &mut Cursor) -> io::Result<()> {
        cursor.block.clear();
        let wanted = BLOCK_BYTES.min(self.size - cursor.produced);
        if cursor.decoder.by_ref().take(wanted).read_to_end(&mut cursor.block)? == 0 {
            return Err(cut_short());
        }
        cursor.produced += cursor.block.len() as u64;
        cursor.crc.update(&cursor.block);
        if cursor.produced == self.size && cursor.crc.clone().finalize() != self.crc {
            return Err(damaged("the checksum is wrong, so the file is damaged"));
        }
        Ok(())
    }
}

impl Bytes for Inflated64 {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        if offset >= self.size {
            return Ok(0);
        }
        let mut kept = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        let usable = kept.take().filter(|cursor| offset >= cursor.produced - cursor.block.len() as u64);
        let mut cursor = usable.unwrap_or_else(|| self.start());
        while cursor.produced <= offset {
            self.next_block(&mut cursor)?;
        }
        let cursor = kept.insert(cursor);
        (&cursor.block[cursor.block.len() - (cursor.produced - offset) as usize..]).read(buffer)
    }

    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }
}
