//! How is something larger than memory sealed? In chunks whose nonces carry their number and mark the last, so
//! that none can be moved or cut off unnoticed.

use std::{
    io::{self, Read},
    sync::Arc,
};

use annals_disk::{DiskError, File};
use ring::aead::{Aad, LessSafeKey, Nonce};

use crate::seal::cipher;

const CHUNK_BYTES: usize = 256 << 10;
const SEALED_CHUNK_BYTES: usize = CHUNK_BYTES + 16;

fn nonce(chunk: u64, is_last: bool) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&chunk.to_be_bytes());
    bytes[11] = is_last.into();
    Nonce::assume_unique_for_key(bytes)
}

/// Gives the plain bytes' hash and size. The inner error is `plain`'s.
pub(crate) fn seal(
    key: &[u8; 32],
    plain: &mut dyn Read,
    out: &dyn File,
) -> Result<io::Result<(blake3::Hash, u64)>, DiskError> {
    let (cipher, mut hasher) = (cipher(key), blake3::Hasher::new());
    let mut bytes = Vec::with_capacity(SEALED_CHUNK_BYTES);
    for chunk in 0.. {
        bytes.clear();
        if let Err(error) = plain.take(CHUNK_BYTES as u64).read_to_end(&mut bytes) {
            return Ok(Err(error));
        }
        hasher.update(&bytes);
        // The last chunk is the only short one, and may be empty.
        let is_last = bytes.len() < CHUNK_BYTES;
        cipher.seal_in_place_append_tag(nonce(chunk, is_last), Aad::empty(), &mut bytes).expect("a chunk is small");
        out.write_at(chunk * SEALED_CHUNK_BYTES as u64, &bytes)?;
        if is_last {
            break;
        }
    }
    Ok(Ok((hasher.finalize(), hasher.count())))
}

/// Fails with `InvalidData` at the first chunk that is not as it was sealed.
pub(crate) struct Unsealing {
    cipher: LessSafeKey,
    file: Arc<dyn File>,
    /// `None` after the last.
    next_chunk: Option<u64>,
    plain: io::Cursor<Vec<u8>>,
}

impl Unsealing {
    pub fn new(key: &[u8; 32], file: Arc<dyn File>) -> Self {
        Self { cipher: cipher(key), file, next_chunk: Some(0), plain: io::Cursor::default() }
    }
}

impl Read for Unsealing {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if let Some(chunk) = self.next_chunk
            && self.plain.position() == self.plain.get_ref().len() as u64
        {
            let mut bytes =
                self.file.read_at(chunk * SEALED_CHUNK_BYTES as u64, SEALED_CHUNK_BYTES).map_err(io::Error::other)?;
            let is_last = bytes.len() < SEALED_CHUNK_BYTES;
            let opened = self.cipher.open_in_place(nonce(chunk, is_last), Aad::empty(), &mut bytes);
            let length =
                opened.map_err(|_| io::Error::new(io::ErrorKind::InvalidData, "the attachment is damaged"))?.len();
            bytes.truncate(length);
            self.plain = io::Cursor::new(bytes);
            self.next_chunk = (!is_last).then_some(chunk + 1);
        }
        self.plain.read(out)
    }
}
