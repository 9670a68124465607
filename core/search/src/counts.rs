//! How many messages are there of each author, conversation and day? The index's columns say, far sooner than the store.

use std::{hash::Hash, sync::Arc};

use annals_archive::{Access, Result, parallel};
use annals_proto::{Channel, ConversationId, DAY, PersonId};
use foldhash::HashMap;
use tantivy::DocId;

use crate::{TextSearch, columns::Segment, sight::Sight};

/// Each counts the messages that `access` admits.
impl TextSearch {
    pub fn count_by_author(&self, access: &Access) -> Result<HashMap<PersonId, u64>> {
        self.count(access, |segment, document, counts| {
            *counts.entry(PersonId(segment.author(document))).or_default() += 1;
        })
    }

    /// A message counts in each of its conversations.
    pub fn count_by_conversation(&self, access: &Access) -> Result<HashMap<ConversationId, u64>> {
        self.count(access, |segment, document, counts| {
            segment.conversations(document).for_each(|id| *counts.entry(ConversationId(id)).or_default() += 1);
        })
    }

    /// Days are in UTC, and count from 1970. A message with no date is left out.
    pub fn count_by_day(&self, access: &Access) -> Result<HashMap<(i64, Channel), u64>> {
        self.count(access, |segment, document, counts| {
            if let Some(sent) = segment.sent(document) {
                *counts.entry((sent.div_euclid(DAY), segment.marks(document).channel())).or_default() += 1;
            }
        })
    }

    fn count<K: Eq + Hash + Send>(
        &self,
        access: &Access,
        add: impl Fn(&Segment, DocId, &mut HashMap<K, u64>) + Sync,
    ) -> Result<HashMap<K, u64>> {
        let sight = Sight::new(&self.snapshot().segments, access, None);
        let parts = parallel::map(sight.segments, |segment: &Arc<Segment>| {
            let mut counts = HashMap::default();
            sight.of(segment).all().iter().for_each(|document| add(segment, document, &mut counts));
            Ok(counts)
        })?;
        let mut total = HashMap::<K, u64>::default();
        parts.into_iter().flatten().for_each(|(key, count)| *total.entry(key).or_default() += count);
        Ok(total)
    }
}
