//! Reading a message together with what was said around it.

use std::collections::BTreeSet;

use annals_archive::{Access, Message, Reader};
use annals_proto::{MessageId, Micros};
use serde::{Deserialize, Serialize};

use super::reading::{PAGE_MESSAGES_MAX, no_such_message, show};
use crate::{Context, Failure, Operation, Result, Right, ShownMessage};

const THREAD_MESSAGES_DEFAULT: usize = 50;
/// A longer thread is followed only this far from the message.
const FOLLOWED_MAX: usize = 20_000;
const NEARBY: Micros = 6 * 3600 * 1_000_000;
const NEARBY_MESSAGES_MAX: usize = 21;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadThread {
    pub id: MessageId,
    /// 50 by default. Those nearest to `id` are given.
    pub limit: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub struct Thread {
    /// False if the source links it to nothing, so that these are only its neighbours in time.
    pub linked: bool,
    /// Oldest first.
    pub messages: Vec<ShownMessage>,
    /// How many were left out before and after them.
    pub earlier: usize,
    pub later: usize,
}

impl Operation for ReadThread {
    const NAME: &'static str = "read_thread";
    const RIGHT: Right = Right::Read;
    type Output = Thread;

    fn run(self, context: &Context<'_>) -> Result<Thread> {
        let limit = self.limit.unwrap_or(THREAD_MESSAGES_DEFAULT);
        if !(1..=PAGE_MESSAGES_MAX).contains(&limit) {
            return Err(Failure::usage("the limit is out of range", "ask for 1 to 1,000 messages"));
        }
        let (reader, access) = (context.archive().reader()?, context.actor.access());
        let message = reader.message(self.id, &access)?.ok_or_else(|| no_such_message(self.id))?;
        let mut ids = linked_to(&reader, &message, &access)?;
        let linked = ids.len() > 1;
        if !linked {
            ids = nearby(&reader, &message, &access)?;
        }
        let limit = if linked { limit } else { limit.min(self.limit.unwrap_or(NEARBY_MESSAGES_MAX)) };
        let at = ids.iter().position(|&id| id == self.id).unwrap_or_default();
        let start = at.saturating_sub(limit / 2).min(ids.len().saturating_sub(limit));
        let end = ids.len().min(start + limit);
        let messages = show(context, &reader, &reader.messages(&ids[start..end], &access)?, None)?;
        Ok(Thread { linked, messages, earlier: start, later: ids.len() - end })
    }
}

/// Oldest first. A forgotten message is not given, but does not cut its thread in two.
fn linked_to(reader: &Reader, first: &Message, access: &Access) -> Result<Vec<MessageId>> {
    let passable = Access { hidden: true, ..access.clone() };
    let (mut met, mut frontier, mut found) = (BTreeSet::from([first.id]), vec![first.id], Vec::new());
    while !frontier.is_empty() {
        for message in reader.messages(&std::mem::take(&mut frontier), &passable)? {
            let facts = message.row.facts();
            found.extend(access.admits(&message.row).then_some((facts.sent_at, message.id)));
            let above = [reader.identified_by(&facts.parent)?, reader.identified_by(&facts.thread)?];
            let links = above.into_iter().flatten().chain(reader.replies_to(&message)?);
            frontier.extend(links.filter(|&id| met.len() < FOLLOWED_MAX && met.insert(id)));
        }
    }
    found.sort_unstable();
    Ok(found.into_iter().map(|(_, id)| id).collect())
}

fn nearby(reader: &Reader, message: &Message, access: &Access) -> Result<Vec<MessageId>> {
    let conversation = access.places_of(&message.row).next();
    let Some((conversation, at)) = conversation.zip(message.row.sent_at()) else { return Ok(vec![message.id]) };
    let mut ids = Vec::new();
    for (_, id) in
        reader.in_conversation(conversation, Some(at.saturating_sub(NEARBY)), Some(at.saturating_add(NEARBY)))?
    {
        ids.extend(reader.row(id)?.filter(|row| access.admits(row)).map(|_| id));
    }
    Ok(ids)
}
