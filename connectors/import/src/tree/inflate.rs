//! How is the middle of a compressed stream read without inflating all that precedes it?
//!
//! The decoder's state is copied at intervals, and a read resumes from the nearest copy. Without that,
//! visiting the files of a tar.gz in any order but their own would take quadratic time.

use std::{
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use miniz_oxide::{
    DataFormat, MZError, MZFlush, MZStatus,
    inflate::stream::{InflateState, inflate},
};

use super::bytes::{Bytes, Reader, cut_short, damaged};
use crate::limits;

const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 8];
const FIRST_SPACING_BYTES: u64 = 256 << 10;
/// A copy takes about 43 KB. At this many, every other one is dropped and the spacing doubles.
const COPIES_MAX: usize = 512;
const BLOCK_BYTES: usize = 32 << 10;

pub(super) fn is_gzip(head: &[u8]) -> bool {
    head.starts_with(&GZIP_MAGIC)
}

/// What the containers within one file may still inflate to. It is one for all layers, or their ratios would multiply.
#[derive(Clone)]
pub(super) struct Allowance(Arc<AtomicU64>);

/// A gzip's size is known only as it is read, which may be several times. So it is charged for how far it has come.
#[derive(Clone)]
pub(super) struct Share {
    allowance: Allowance,
    charged: Arc<AtomicU64>,
}

impl Allowance {
    pub fn of(outermost_bytes: u64) -> Self {
        Self(Arc::new(limits::inflated_bytes_max(outermost_bytes).into()))
    }

    pub fn take(&self, bytes: u64) -> io::Result<()> {
        let taken = self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(bytes));
        taken.map(drop).map_err(|_| limits::inflates_too_much())
    }

    pub fn share(&self) -> Share {
        Share { allowance: self.clone(), charged: Arc::default() }
    }
}

impl Share {
    fn reach(&self, produced: u64) -> io::Result<()> {
        self.allowance.take(produced.saturating_sub(self.charged.load(Relaxed)))?;
        self.charged.fetch_max(produced, Relaxed);
        Ok(())
    }
}

#[derive(Clone)]
pub(super) enum Framing {
    /// One or more members, each with a header and a checksum.
    Gzip(Share),
    /// A bare stream, with what the zip's directory says of it.
    Zip { crc: u32, size: u64 },
}

#[derive(Clone)]
struct Decoder {
    state: Box<InflateState>,
    crc: crc32fast::Hasher,
    consumed: u64,
    produced: u64,
    phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Header,
    Body,
    Trailer,
    Done,
}

struct Cursor {
    input: BufReader<Reader>,
    decoder: Decoder,
    /// The last bytes produced.
    block: Vec<u8>,
    copies: Vec<Decoder>,
    spacing: u64,
}

pub(super) struct Inflated {
    framing: Framing,
    cursor: Mutex<Cursor>,
}

impl Inflated {
    pub fn new(packed: Arc<dyn Bytes>, framing: Framing) -> Self {
        let input = BufReader::with_capacity(BLOCK_BYTES, Reader::new(packed, None));
        let decoder = Decoder::new(&framing);
        let cursor = Cursor { input, decoder, block: Vec::new(), copies: Vec::new(), spacing: FIRST_SPACING_BYTES };
        Self { framing, cursor: Mutex::new(cursor) }
    }
}

impl Bytes for Inflated {
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        cursor.inflate_to(offset, &self.framing)?;
        let ahead = cursor.decoder.produced.saturating_sub(offset) as usize;
        (&cursor.block[cursor.block.len() - ahead..]).read(buffer)
    }

    fn size(&self) -> io::Result<u64> {
        if let Framing::Zip { size, .. } = self.framing {
            return Ok(size);
        }
        let mut cursor = self.cursor.lock().unwrap_or_else(PoisonError::into_inner);
        cursor.inflate_to(u64::MAX, &self.framing)?;
        Ok(cursor.decoder.produced)
    }
}

impl Cursor {
    /// Leaves `offset` in `block`, unless the stream ends before it.
    fn inflate_to(&mut self, offset: u64, framing: &Framing) -> io::Result<()> {
        let nearest = self.copies[..self.copies.partition_point(|copy| copy.produced <= offset)].last();
        let behind = offset < self.decoder.produced - self.block.len() as u64;
        if behind || nearest.is_some_and(|copy| copy.produced > self.decoder.produced) {
            self.decoder = nearest.cloned().unwrap_or_else(|| Decoder::new(framing));
            self.block.clear();
            self.input.seek(SeekFrom::Start(self.decoder.consumed))?;
        }
        while self.decoder.produced <= offset && self.decoder.phase != Phase::Done {
            self.keep_copy();
            self.block.resize(BLOCK_BYTES, 0);
            let produced = self.decoder.step(&mut self.input, &mut self.block, framing);
            self.block.truncate(*produced.as_ref().unwrap_or(&0));
            if produced.is_err() {
                // So that reading here again meets the same fault.
                self.input.seek(SeekFrom::Start(self.decoder.consumed))?;
            }
            produced?;
        }
        Ok(())
    }

    fn keep_copy(&mut self) {
        if self.decoder.produced < self.copies.last().map_or(0, |copy| copy.produced) + self.spacing {
            return;
        }
        if self.copies.len() == COPIES_MAX {
            self.copies = std::mem::take(&mut self.copies).into_iter().step_by(2).collect();
            self.spacing *= 2;
        }
        self.copies.push(self.decoder.clone());
    }
}

impl Decoder {
    fn new(framing: &Framing) -> Self {
        let phase = if matches!(framing, Framing::Gzip(_)) { Phase::Header } else { Phase::Body };
        let state = InflateState::new_boxed(DataFormat::Raw);
        Self { state, crc: crc32fast::Hasher::new(), consumed: 0, produced: 0, phase }
    }

    fn step(&mut self, input: &mut BufReader<Reader>, block: &mut [u8], framing: &Framing) -> io::Result<usize> {
        match self.phase {
            Phase::Body => return self.body(input, block, framing),
            Phase::Header => self.phase = if skip_gzip_header(input)? { Phase::Body } else { Phase::Done },
            Phase::Trailer => self.trailer(input, framing)?,
            Phase::Done => {}
        }
        self.consumed = input.stream_position()?;
        Ok(0)
    }

    fn body(&mut self, input: &mut impl BufRead, block: &mut [u8], framing: &Framing) -> io::Result<usize> {
        match framing {
            Framing::Zip { size, .. } if self.produced > *size => {
                return Err(damaged("an entry is larger than the zip says"));
            }
            Framing::Zip { .. } => {}
            Framing::Gzip(share) => share.reach(self.produced)?,
        }
        let step = inflate(&mut self.state, input.fill_buf()?, block, MZFlush::None);
        input.consume(step.bytes_consumed);
        self.consumed += step.bytes_consumed as u64;
        self.produced += step.bytes_written as u64;
        self.crc.update(&block[..step.bytes_written]);
        match step.status {
            Ok(MZStatus::StreamEnd) => self.phase = Phase::Trailer,
            _ if step.bytes_written > 0 => {}
            Ok(_) if step.bytes_consumed > 0 => {}
            Ok(_) | Err(MZError::Buf) => return Err(cut_short()),
            Err(_) => return Err(damaged("the compressed data is damaged")),
        }
        Ok(step.bytes_written)
    }

    fn trailer(&mut self, input: &mut impl Read, framing: &Framing) -> io::Result<()> {
        let (expected, next) = match framing {
            Framing::Zip { crc, .. } => (*crc, Phase::Done),
            Framing::Gzip(_) => (u64::from_le_bytes(take(input)?) as u32, Phase::Header),
        };
        if self.crc.clone().finalize() != expected {
            return Err(damaged("the checksum is wrong, so the file is damaged"));
        }
        self.crc.reset();
        self.state.reset(DataFormat::Raw);
        self.phase = next;
        Ok(())
    }
}

/// Passes a member's header (RFC 1952). Gives false if only padding follows, or nothing.
fn skip_gzip_header(input: &mut impl BufRead) -> io::Result<bool> {
    const CHECKSUM: u8 = 2;
    const EXTRA: u8 = 4;
    const NAME: u8 = 8;
    const COMMENT: u8 = 16;
    if input.fill_buf()?.first() != Some(&GZIP_MAGIC[0]) {
        return Ok(false);
    }
    let header: [u8; 10] = take(input)?;
    if !is_gzip(&header) {
        return Err(damaged("the compressed data is damaged"));
    }
    let flags = header[3];
    if flags & EXTRA != 0 {
        let size = u16::from_le_bytes(take(input)?);
        io::copy(&mut input.by_ref().take(size.into()), &mut io::sink())?;
    }
    for _ in 0..(flags & (NAME | COMMENT)).count_ones() {
        input.skip_until(0)?;
    }
    if flags & CHECKSUM != 0 {
        take::<2>(input)?;
    }
    Ok(true)
}

fn take<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    match input.read_exact(&mut bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(cut_short()),
        result => result.map(|()| bytes),
    }
}
