//! Where are an event's sealed bytes?
//!
//! In bounded files, so that dropping one payload rewrites little. A closed file ends in a table of offsets; the
//! open one is scanned at start. A dropped payload leaves a record of no bytes.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use annals_disk::{Access, Disk, Fault, File, LaterFormat, StorageError};
use annals_proto::Position;
use parking_lot::RwLock;

use crate::{PinnedFile, open_files::OpenFiles};

const START_BYTES: u32 = 20;
const WORD: usize = size_of::<u32>();
/// Every command scans the open file, in pieces that fit the processor's cache.
const SCANNED_BYTES_MAX: usize = 64 << 10;

/// Any thread may read. One at a time may change it.
pub struct Payloads {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    file_bytes_target: u32,
    state: RwLock<State>,
    open_files: OpenFiles<Arc<Opened>>,
}

struct Opened {
    file: Arc<dyn File>,
    /// Read on first use, once the file is closed.
    table: OnceLock<Vec<u32>>,
}

struct State {
    /// The position at which each file begins. The last file is the open one.
    firsts: Vec<Position>,
    /// Where each record of the open file begins, and where the last ends.
    offsets: Vec<u32>,
}

/// Of a file's layout. What its payloads mean goes by the archive's format.
const FILE_VERSION: u32 = 1;

fn file_start(first: Position) -> Vec<u8> {
    [&b"ANNALSPL"[..], &FILE_VERSION.to_le_bytes(), &first.to_le_bytes()].concat()
}

/// Nothing authenticates these bytes, so a later format cannot be told from damage, and fails verification as that.
fn check_start(start: &[u8], first: Position) -> Result<(), Fault> {
    if start == file_start(first) {
        return Ok(());
    }
    let version = start.get(8..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u32::from_le_bytes(*bytes));
    let or_later = LaterFormat::than(FILE_VERSION, version).map(|later| format!(", or the file {later}"));
    Err(Fault::at(first, format!("the start of its payload file is damaged{}", or_later.unwrap_or_default())))
}

fn table(offsets: &[u32]) -> Vec<u8> {
    offsets.iter().flat_map(|offset| offset.to_le_bytes()).collect()
}

fn push_record(bytes: &mut Vec<u8>, payload: &[u8]) {
    bytes.extend((payload.len() as u32).to_le_bytes());
    bytes.extend(payload);
}

/// Where each of the first `count` records ends, as far as they are whole.
fn record_ends(file: &dyn File, count: u64) -> Result<Vec<u32>, StorageError> {
    let (size, mut ends, mut end) = (file.size()?, Vec::new(), u64::from(START_BYTES));
    let (mut piece_start, mut piece) = (end, Vec::new());
    for _ in 0..count {
        if end + WORD as u64 > piece_start + piece.len() as u64 {
            (piece_start, piece) = (end, file.read_at(end, SCANNED_BYTES_MAX)?);
        }
        let Some(length) = piece[(end - piece_start) as usize..].first_chunk() else { break };
        end += WORD as u64 + u64::from(u32::from_le_bytes(*length));
        if end > size {
            break;
        }
        ends.push(end as u32);
    }
    Ok(ends)
}

impl Payloads {
    /// Finds the payloads of a log of `size` events, changing nothing. Call `drop_tail` before appending.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path, size: u64, file_bytes_target: u32) -> Result<Self, StorageError> {
        let names = disk.list(folder)?;
        let firsts = names.iter().filter_map(|name| name.strip_suffix(".sealed")?.parse().ok());
        let state = State { firsts: firsts.filter(|&first| first <= size).collect(), offsets: vec![START_BYTES] };
        let (state, open_files) = (RwLock::new(state), OpenFiles::new());
        let mut payloads = Self { disk, folder: folder.to_owned(), file_bytes_target, state, open_files };
        if let Some(&first) = payloads.state.get_mut().firsts.last()
            && let Some(file) = payloads.disk.open(&payloads.path(first), Access::Read)?
        {
            payloads.state.get_mut().offsets.extend(record_ends(&*file, size - first)?);
        }
        Ok(payloads)
    }

    /// The payloads from `positions.start` on: at least one, and no more than fit `bytes_max` and one file.
    /// A dropped one is empty.
    pub fn read(&self, positions: Range<Position>, bytes_max: usize) -> Result<Vec<Vec<u8>>, StorageError> {
        let state = self.state.read();
        let from = positions.start;
        let index = state.firsts.partition_point(|&first| first <= from).checked_sub(1);
        let index = index.ok_or_else(|| Fault::at(from, "its payload is missing").in_file(&self.folder))?;
        let first = state.firsts[index];
        let fault = |position, problem| Fault::at(position, problem).in_file(&self.path(first));
        let opened = self.opened(first, from)?;
        let offsets = self.offsets(&state, index, &opened, positions)?;
        if offsets.len() < 2 {
            return Err(fault(from, "its payload is missing").into());
        }
        let count =
            offsets[1..].iter().take_while(|&&end| end.wrapping_sub(offsets[0]) as usize <= bytes_max).count().max(1);
        let bytes = opened.file.read_at(offsets[0].into(), offsets[count].saturating_sub(offsets[0]) as usize)?;
        let records = offsets[..=count].windows(2).map(|ends| {
            let record =
                bytes.get(ends[0].checked_sub(offsets[0])? as usize..ends[1].checked_sub(offsets[0])? as usize)?;
            let (length, payload) = record.split_first_chunk()?;
            (u32::from_le_bytes(*length) as usize == payload.len()).then(|| payload.to_vec())
        });
        (from..)
            .zip(records)
            .map(|(position, record)| Ok(record.ok_or_else(|| fault(position, "its payload's record is damaged"))?))
            .collect()
    }

    /// The payloads are durable once the returned file is synced.
    pub fn append(&self, first: Position, payloads: &[Vec<u8>]) -> Result<Arc<dyn File>, StorageError> {
        let end = |state: &State| *state.offsets.last().expect("never empty");
        if self.state.read().firsts.is_empty() || end(&self.state.read()) >= self.file_bytes_target {
            self.roll(first)?;
        }
        let (open_first, start) = {
            let state = self.state.read();
            let open_first = *state.firsts.last().expect("just rolled");
            assert_eq!(open_first + state.offsets.len() as u64 - 1, first, "payloads must follow the last");
            (open_first, end(&state))
        };
        let mut bytes = Vec::with_capacity(payloads.iter().map(|payload| WORD + payload.len()).sum());
        let mut ends = Vec::with_capacity(payloads.len());
        for payload in payloads {
            push_record(&mut bytes, payload);
            ends.push(u32::try_from(start as usize + bytes.len()).expect("commits are bounded far below 4 GiB"));
        }
        let file = self.file(open_first, first)?;
        file.write_at(start.into(), &bytes)?;
        self.state.write().offsets.extend(ends);
        Ok(file)
    }

    /// Rewrites the files that hold these positions, which are sorted, without them. Safe to repeat.
    pub fn remove(&self, mut positions: &[Position]) -> Result<(), StorageError> {
        while let Some(&doomed) = positions.first() {
            let (first, end, is_open) = {
                let state = self.state.read();
                let next = state.firsts.partition_point(|&first| first <= doomed);
                let first = next.checked_sub(1).map(|index| state.firsts[index]);
                let first = first.ok_or_else(|| Fault::at(doomed, "its payload is missing").in_file(&self.folder))?;
                let end = state.firsts.get(next).copied().unwrap_or(first + state.offsets.len() as u64 - 1);
                (first, end, next == state.firsts.len())
            };
            assert!(doomed < end, "only stored payloads are removed");
            let (here, later) = positions.split_at(positions.partition_point(|&position| position < end));
            positions = later;
            let (mut bytes, mut offsets) = (file_start(first), vec![START_BYTES]);
            let old = self.read(first..end, usize::MAX)?;
            assert_eq!(old.len() as u64, end - first, "a rewrite must carry every record over");
            for (position, payload) in (first..).zip(old) {
                push_record(&mut bytes, if here.binary_search(&position).is_ok() { &[] } else { &payload });
                offsets.push(bytes.len() as u32);
            }
            if !is_open {
                bytes.extend(table(&offsets));
            }
            let mut state = self.state.write();
            self.disk.replace(&self.path(first), &bytes)?;
            self.open_files.close_all();
            if is_open {
                state.offsets = offsets;
            }
        }
        Ok(())
    }

    /// Reads the files afresh, after a change that failed with an unknown outcome.
    pub fn reload(&self, size: u64) -> Result<(), StorageError> {
        let mut state = self.state.write();
        *state = Self::open(self.disk.clone(), &self.folder, size, self.file_bytes_target)?.state.into_inner();
        self.open_files.close_all();
        Ok(())
    }

    /// Checks that the payloads end with the one that the log ends with, and that no later file exists.
    pub fn check_tail(&self, size: u64, last_payload_hash: Option<&[u8]>) -> Result<(), StorageError> {
        let names = self.disk.list(&self.folder)?;
        if names.iter().filter_map(|name| name.strip_suffix(".sealed")?.parse::<u64>().ok()).any(|first| first > size) {
            return Err(Fault::at(size, "the log is cut short: there are payloads for later commits").into());
        }
        let Some(expected) = last_payload_hash else { return Ok(()) };
        if blake3::hash(&self.read(size - 1..size, 0)?[0]).as_bytes() != expected {
            return Err(Fault::at(size - 1, "its payload does not match its header").in_file(&self.folder).into());
        }
        Ok(())
    }

    /// Destroys what follows the last payload. Call it only after `check_tail` has passed.
    pub fn drop_tail(&self) -> Result<(), StorageError> {
        let state = self.state.read();
        if let (Some(&first), Some(&end)) = (state.firsts.last(), state.offsets.last()) {
            let file = self.file(first, first)?;
            if file.size()? > end.into() {
                file.truncate(end.into())?;
                file.sync()?;
            }
        }
        Ok(self.disk.remove_temporaries(&self.folder)?)
    }

    /// The files of the `size` events that are stored.
    pub fn pin(&self, size: u64) -> Vec<PinnedFile> {
        let state = self.state.read();
        let file = |(index, &first): (usize, &Position)| {
            let next = state.firsts.get(index + 1).copied();
            let bytes = state.offsets.last().filter(|_| next.is_none()).map(|&end| end.into());
            PinnedFile { path: self.path(first), bytes, positions: first..next.unwrap_or(size) }
        };
        state.firsts.iter().enumerate().map(file).collect()
    }

    /// Where the file that holds a position begins.
    pub fn file_start(&self, position: Position) -> Option<Position> {
        let firsts = &self.state.read().firsts;
        firsts[..firsts.partition_point(|&first| first <= position)].last().copied()
    }

    /// The file that holds a position, for reports.
    pub fn file_of(&self, position: Position) -> PathBuf {
        self.file_start(position).map_or(self.folder.clone(), |first| self.path(first))
    }

    /// The table is synced before the next file exists, so every file but the last has a whole one.
    fn roll(&self, next: Position) -> Result<(), StorageError> {
        let open = {
            let state = self.state.read();
            state.firsts.last().map(|&first| (first, state.offsets.clone()))
        };
        if let Some((first, offsets)) = open {
            let file = self.file(first, first)?;
            file.write_at((*offsets.last().expect("never empty")).into(), &table(&offsets))?;
            file.sync()?;
        }
        self.disk.create_folder(&self.folder)?;
        self.disk.replace(&self.path(next), &file_start(next))?;
        let mut state = self.state.write();
        state.firsts.push(next);
        state.offsets = vec![START_BYTES];
        Ok(())
    }

    /// Where those of `positions` that are in this file begin, and where the last of them ends.
    fn offsets<'a>(
        &self,
        state: &'a State,
        index: usize,
        opened: &'a Opened,
        positions: Range<Position>,
    ) -> Result<&'a [u32], StorageError> {
        let first = state.firsts[index];
        let (from, to) = ((positions.start - first) as usize, (positions.end - first) as usize);
        let wanted = |all: &'a [u32]| all.get(from..all.len().min(to.saturating_add(1))).unwrap_or_default();
        let Some(next) = state.firsts.get(index + 1) else { return Ok(wanted(&state.offsets)) };
        if let Some(table) = opened.table.get() {
            return Ok(wanted(table));
        }
        let bytes = (next - first + 1).saturating_mul(WORD as u64);
        let damaged = || Fault::at(positions.start, "its payload file's table is damaged").in_file(&self.path(first));
        let start = opened.file.size()?.checked_sub(bytes).ok_or_else(damaged)?;
        let words = opened.file.read_at(start, bytes as usize)?;
        let table = Vec::from_iter(words.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)));
        if table.first() != Some(&START_BYTES) || table.last().map(|&end| u64::from(end)) != Some(start) {
            return Err(damaged().into());
        }
        // An offset between them that is wrong spoils only the two records that it parts.
        let end = start as u32;
        Ok(wanted(opened.table.get_or_init(|| table.into_iter().map(|offset| offset.min(end)).collect())))
    }

    fn path(&self, first: Position) -> PathBuf {
        self.folder.join(format!("{first:020}.sealed"))
    }

    fn file(&self, first: Position, wanted: Position) -> Result<Arc<dyn File>, StorageError> {
        Ok(self.opened(first, wanted)?.file.clone())
    }

    fn opened(&self, first: Position, wanted: Position) -> Result<Arc<Opened>, StorageError> {
        self.open_files.get(first, || {
            let path = self.path(first);
            // An auditor may have no right to write.
            let file = self.disk.open(&path, Access::Write).or_else(|_| self.disk.open(&path, Access::Read))?;
            let file = file.ok_or_else(|| Fault::at(wanted, "its payload is missing").in_file(&path))?;
            check_start(&file.read_at(0, START_BYTES as usize)?, first).map_err(|fault| fault.in_file(&path))?;
            Ok(Arc::new(Opened { file, table: OnceLock::new() }))
        })
    }
}
