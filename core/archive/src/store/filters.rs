//! Which pages of [`timelines`](super::timelines) may have this owner, at these times?
//!
//! Each table has one value for each run of ids: a Bloom filter for each of the run's sixteen pages, and each page's
//! earliest and latest time. A slot holds one bit of every page's filter, so five reads answer for the whole run. A
//! conversation is also entered with each span of time that it has, since an import may come in no order at all.

use std::{ops::RangeInclusive, sync::Arc};

use annals_proto::{Micros, Position};
use parking_lot::Mutex;

use super::{
    failed,
    keys::{self, Key},
    sealing::IDS_PER_RUN,
    timelines::{self, IDS_PER_PAGE, TABLES},
};
use crate::Result;

/// A bit for each page of a run.
type Pages = u16;
const PAGES_PER_RUN: usize = (IDS_PER_RUN / IDS_PER_PAGE) as usize;
const _: () = assert!(PAGES_PER_RUN == Pages::BITS as usize);
/// With 256 owners in a page, one lookup in 700 reads it in vain.
const SLOT_BITS: u32 = 12;
const PROBES: u32 = 5;
const SLOTS_BYTES: usize = size_of::<Pages>() << SLOT_BITS;
const FILTER_BYTES: usize = SLOTS_BYTES + PAGES_PER_RUN * 2 * size_of::<Micros>();
/// A span is 2⁴¹ microseconds, which is 25 days.
const SPAN_BITS: u32 = 41;
const SPANS_MAX: i64 = 32;

pub(super) fn key_of(table: u8, run: u64) -> Key {
    Key::new(keys::FILTER).bytes(&[table]).number(run * IDS_PER_RUN)
}

/// SplitMix64's finaliser. It is stored, so it cannot be left to a hasher that may change.
fn mix(mut bits: u64) -> u64 {
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

fn in_span(owner: u64, span: i64) -> u64 {
    mix(!owner).wrapping_add_signed(span)
}

fn slots(name: u64) -> impl Iterator<Item = usize> {
    let bits = mix(name);
    (0..PROBES).map(move |probe| (bits >> (probe * SLOT_BITS)) as usize % (1 << SLOT_BITS))
}

/// As it is stored, which is as no bytes if the run has no entries.
pub(super) struct Filter(Vec<u8>);

impl Filter {
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        if [0, FILTER_BYTES].contains(&bytes.len()) { Ok(Self(bytes)) } else { Err(failed("a filter is damaged")) }
    }

    pub fn into_bytes(self) -> Vec<u8> {
        if self.0.iter().all(|&byte| byte == 0) { Vec::new() } else { self.0 }
    }

    /// Forgets what it knew of the page that has this id, and enters what that holds now.
    pub fn set(&mut self, table: u8, id: u64, page: &[u8]) {
        self.0.resize(FILTER_BYTES, 0);
        let index = (id % IDS_PER_RUN / IDS_PER_PAGE) as usize;
        let (bit, (bits, times)): (Pages, _) = (1 << index, self.0.split_at_mut(SLOTS_BYTES));
        let bits = bits.as_chunks_mut().0;
        bits.iter_mut().for_each(|slot| *slot = (Pages::from_le_bytes(*slot) & !bit).to_le_bytes());
        let mut enter =
            |name| slots(name).for_each(|at| bits[at] = (Pages::from_le_bytes(bits[at]) | bit).to_le_bytes());
        let mut range = None;
        for timelines::Entry { owner, sent_at, .. } in timelines::entries(page) {
            enter(owner);
            if table == keys::BY_CONVERSATION {
                enter(in_span(owner, sent_at >> SPAN_BITS));
            }
            let [earliest, latest] = range.unwrap_or([sent_at; 2]);
            range = Some([earliest.min(sent_at), latest.max(sent_at)]);
        }
        times.as_chunks_mut().0[2 * index..][..2].copy_from_slice(&range.unwrap_or_default().map(Micros::to_le_bytes));
    }

    /// The first ids, counted from the run's, of the pages that may have entries of `owner` within `times`.
    pub fn pages(&self, table: u8, owner: u64, times: &RangeInclusive<Micros>) -> impl Iterator<Item = u64> {
        let mut pages = if self.0.is_empty() { 0 } else { self.with(owner) };
        let (first, last) = (times.start() >> SPAN_BITS, times.end() >> SPAN_BITS);
        if pages != 0 && table == keys::BY_CONVERSATION && last - first < SPANS_MAX {
            pages &= (first..=last).fold(0, |pages, span| pages | self.with(in_span(owner, span)));
        }
        let indexes = std::iter::from_fn(move || {
            let index = (pages != 0).then(|| pages.trailing_zeros() as usize)?;
            pages &= pages - 1;
            Some(index)
        });
        let time = |at: usize| Micros::from_le_bytes(self.0[SLOTS_BYTES..].as_chunks().0[at]);
        let overlaps = move |index: &usize| time(2 * index) <= *times.end() && time(2 * index + 1) >= *times.start();
        indexes.filter(overlaps).map(|index| index as u64 * IDS_PER_PAGE)
    }

    fn with(&self, name: u64) -> Pages {
        slots(name).fold(Pages::MAX, |pages, at| pages & Pages::from_le_bytes(self.0.as_chunks().0[at]))
    }
}

/// The newest filters, shared by all readers, since each lookup needs a whole table's.
#[derive(Default)]
pub(super) struct FilterCache(Mutex<Vec<[Cached; TABLES.len()]>>);

#[derive(Default)]
struct Cached {
    /// The store's position after the last write to it.
    since: Position,
    filter: Option<Arc<Filter>>,
}

impl FilterCache {
    /// Call it before the write that takes the store to `position`.
    pub fn invalidate(&self, table: u8, run: u64, position: Position) {
        self.with(table, run, |cached| *cached = Cached { since: position, filter: None });
    }

    /// For a reader at `position`, which `load` reads from. The lock is not held meanwhile, since commits need it.
    pub fn get(
        &self,
        table: u8,
        run: u64,
        position: Position,
        load: impl FnOnce() -> Result<Filter>,
    ) -> Result<Arc<Filter>> {
        if let Some(filter) = self.with(table, run, |cached| cached.filter.clone().filter(|_| cached.since <= position))
        {
            return Ok(filter);
        }
        let filter = Arc::new(load()?);
        self.with(table, run, |cached| {
            if cached.since <= position {
                cached.filter = Some(filter.clone());
            }
        });
        Ok(filter)
    }

    fn with<T>(&self, table: u8, run: u64, work: impl FnOnce(&mut Cached) -> T) -> T {
        let mut runs = self.0.lock();
        if runs.len() as u64 <= run {
            runs.resize_with(run as usize + 1, Default::default);
        }
        work(&mut runs[run as usize][timelines::index_of(table)])
    }
}
