//! What do the topics still hold that they should not? Only reading them tells, aborted transactions included.

use std::{collections::BTreeSet, sync::Arc};

use annals_proto::Position;

use crate::{
    Config, Result, attachments,
    client::Kafka,
    feed::{Feed, Isolation},
    records::{Outgoing, position_in},
    topics::Topic,
};

#[derive(Default)]
pub(crate) struct Found {
    records: Vec<(Topic, Vec<u8>)>,
    with_objects: BTreeSet<Vec<u8>>,
}

/// The keys and payloads from these offsets on whose events `is_doomed` picks.
pub(crate) fn find(
    kafka: &Arc<Kafka>,
    from: [i64; 2],
    is_doomed: &mut dyn FnMut(Position) -> Result<bool>,
) -> Result<Found> {
    let mut found = Found::default();
    for (topic, from) in Topic::ERASABLE.into_iter().zip(from) {
        let end = kafka.end(topic)?;
        // After a writer that finished, there is only the record that ended its last transaction.
        if end <= from + i64::from(from > 0) {
            continue;
        }
        let mut feed = Feed::open(kafka, topic, from, Isolation::Uncommitted)?;
        while let Some(record) = feed.record_before(end)? {
            if let Some(part) = record.part()?
                && let Some(position) = position_in(part.name)
                && is_doomed(position)?
            {
                found.with_objects.extend(part.has_objects.then(|| part.name.to_vec()));
                found.records.push((topic, record.key));
            }
        }
    }
    Ok(found)
}

impl Found {
    pub fn positions(&self) -> impl Iterator<Item = Position> {
        self.records.iter().filter_map(|(_, key)| position_in(key))
    }

    /// Removes their attachments from the bucket first, since only these records say that there are any.
    pub fn markers(self, config: &Config) -> Result<Outgoing> {
        self.with_objects.iter().try_for_each(|event| attachments::remove(config, event))?;
        let mut outgoing = Outgoing::default();
        self.records.into_iter().for_each(|(topic, key)| outgoing.mark(topic, key));
        Ok(outgoing)
    }
}
