//! Which mails did a folder hold when it was last read?

use serde::{Deserialize, Serialize};

/// As rising runs, since UIDs mostly follow each other.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Uids(Vec<(u32, u32)>);

impl Uids {
    /// Does nothing unless `uid` is higher than all the others.
    pub fn push(&mut self, uid: u32) {
        match self.0.last_mut() {
            Some((_, last)) if uid <= *last => {}
            Some((_, last)) if uid == *last + 1 => *last = uid,
            _ => self.0.push((uid, uid)),
        }
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|&(first, last)| last.saturating_sub(first) as usize + 1).sum()
    }

    /// Keeps those that are among `present`, which rise, and gives the others.
    pub fn take_absent(&mut self, present: &[u32]) -> Vec<u32> {
        let mut absent = Vec::new();
        for uid in std::mem::take(&mut self.0).into_iter().flat_map(|(first, last)| first..=last) {
            if present.binary_search(&uid).is_ok() { self.push(uid) } else { absent.push(uid) }
        }
        absent
    }
}
