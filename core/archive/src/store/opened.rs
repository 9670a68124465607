//! Which sealed pages has this reader opened lately?
//!
//! Conversations are interleaved, so reading one after another comes back to the same pages.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::keys::{Key, last_number};
use crate::Result;

/// A few MiB of pages.
const SLOT_BITS: u32 = 11;

type Slot = Mutex<Option<(Key, Arc<Vec<u8>>)>>;

/// Each key has one slot, which the last page to want it takes.
#[derive(Default)]
pub(super) struct OpenedPages(OnceLock<Vec<Slot>>);

impl OpenedPages {
    pub fn get(&self, key: Key, open: impl FnOnce() -> Result<Vec<u8>>) -> Result<Arc<Vec<u8>>> {
        let slots = self.0.get_or_init(|| (0..1 << SLOT_BITS).map(|_| Slot::default()).collect());
        let number = last_number(key.as_ref()) / 32 + (u64::from(key.as_ref()[0]) << 40);
        let slot = &slots[(number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS)) as usize];
        if let Some((_, page)) = slot.lock().as_ref().filter(|(held, _)| *held == key) {
            return Ok(page.clone());
        }
        let page = Arc::new(open()?);
        *slot.lock() = Some((key, page.clone()));
        Ok(page)
    }
}
