//! What does the writer hear when it asks about the rules? It asks at every commit, so the answer is cached.

use std::sync::Arc;

use annals_archive::{Arrival, Bookmark, Ground, Guard, Message, Reader, Result, Rules};
use annals_proto::{Item, MessageId, Micros};
use parking_lot::Mutex;

use super::{InForce, arrivals::Exclusions, in_force::Settings};

/// Past this many new events, looking the names up again costs less than asking what each event was.
const PROBES_MAX: u64 = 256;

/// Serves one archive.
#[derive(Default)]
pub struct PolicyGuard {
    last: Mutex<Option<(Bookmark, Arc<InForce>)>>,
}

impl PolicyGuard {
    /// The rules at the reader's position.
    pub fn in_force(&self, reader: &Reader) -> Result<Arc<InForce>> {
        let (here, last) = (reader.bookmark(), self.last.lock().clone());
        let rules = match last {
            Some((then, rules)) if then == here => return Ok(rules),
            Some((then, rules)) if rules.settings.positions == Settings::positions(reader)? => {
                match rules.policy().rules.is_empty() || only_new_messages(reader, then)? {
                    true => rules,
                    false => Arc::new(InForce::compile(reader, rules.settings.clone())?),
                }
            }
            _ => Arc::new(InForce::at(reader)?),
        };
        *self.last.lock() = Some((here, rules.clone()));
        Ok(rules)
    }
}

/// Then no name, link or source can have changed.
fn only_new_messages(reader: &Reader, since: Bookmark) -> Result<bool> {
    let head = reader.bookmark().position;
    if head.checked_sub(since.position).is_none_or(|count| count > PROBES_MAX) {
        return Ok(false);
    }
    for position in since.position..head {
        if reader.row(MessageId(position))?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Guard for PolicyGuard {
    fn rules(&self, reader: &Reader) -> Result<Box<dyn Rules>> {
        Ok(Box::new(Shared(self.in_force(reader)?, None)))
    }
}

/// With the exclusions of one commit, if its items add to them.
struct Shared(Arc<InForce>, Option<Exclusions>);

impl Shared {
    fn exclusions(&self) -> &Exclusions {
        self.1.as_ref().unwrap_or(&self.0.exclusions)
    }
}

impl Rules for Shared {
    fn hash(&self) -> [u8; 32] {
        self.0.hash()
    }

    fn keeps(&self, message: &Message, now: Micros) -> Result<Option<String>> {
        Ok(self.0.keeps_on(message, now).into_iter().next().map(|keep| keep.ground))
    }

    fn binds(&self, message: &Message, now: Micros) -> Result<Option<Ground>> {
        Ok(self.0.binding_keep(message, now).map(|keep| Ground { ground: keep.ground, until: keep.until }))
    }

    fn expect(&mut self, items: &[Item]) {
        if let Some(wider) = self.exclusions().with_keys_from(items) {
            self.1 = Some(wider);
        }
    }

    fn never_records(&self, arrival: &Arrival<'_>) -> bool {
        self.exclusions().cover(arrival)
    }
}
