//! Which watched pages and feed entries have changed of late, and by how much?

use std::collections::BTreeSet;

use annals_archive::{Access, Message, Reader, StoredVersion};
use annals_monitor::Origin;
use annals_ops::{Result, timestamp};
use annals_proto::{Channel, MessageId, Micros};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const REPORTED_FOR: Micros = 14 * 86_400 * 1_000_000;

#[derive(Serialize, Deserialize)]
pub struct Drift {
    pub id: MessageId,
    pub changed_at: Option<Timestamp>,
    pub versions: u64,
    /// Against the version before.
    pub lines_added: u64,
    pub lines_removed: u64,
}

/// Of the live documents of one monitor, those that changed in the last 14 days.
pub fn drift(reader: &Reader, monitor: &str, now: Micros) -> Result<Vec<Drift>> {
    let (key, mut drifted) = (Origin::conversation_key(monitor), Vec::new());
    for place in reader.conversations()?.iter().filter(|it| it.channel == Channel::Document && it.key == key) {
        for (_, id) in reader.in_conversation(place.id, None, None)? {
            if reader.row(id)?.and_then(|row| row.facts().edited_at).is_some_and(|at| now - at < REPORTED_FOR) {
                drifted.extend(reader.message(id, &Access::LIVE)?.as_ref().and_then(last_change));
            }
        }
    }
    Ok(drifted)
}

fn last_change(message: &Message) -> Option<Drift> {
    fn lines(stored: &StoredVersion) -> BTreeSet<&str> {
        let all = stored.version.text.lines().chain([stored.version.subject.as_str()]);
        all.map(str::trim).filter(|line| !line.is_empty()).collect()
    }
    let [before, now] = message.versions.last_chunk()?;
    Some(Drift {
        id: message.id,
        changed_at: now.version.edited_at.and_then(timestamp),
        versions: message.versions.len() as u64,
        lines_added: lines(now).difference(&lines(before)).count() as u64,
        lines_removed: lines(before).difference(&lines(now)).count() as u64,
    })
}
