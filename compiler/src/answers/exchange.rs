//! What does a message answer, and what answers it?
//!
//! The source's own links come first. Where it states none, they are inferred from the talk around the message.

use std::collections::hash_map::Entry;

use annals_archive::{Message, Result};
use annals_proto::{Channel, ConversationId, MessageId, Micros};
use foldhash::HashMap;

use super::Sight;
use crate::threads::infer::{Line, parents};

/// How much of a stream is read on each side of a message, and how much of a thread after it.
const NEIGHBOURS_MAX: usize = 20;

#[derive(Default)]
pub(super) struct Exchange {
    pub parent: Option<Message>,
    /// Oldest first, the author's own among them.
    pub replies: Vec<Message>,
}

pub(super) struct Exchanges<'a> {
    sight: &'a Sight<'a>,
    timelines: HashMap<ConversationId, Vec<(Option<Micros>, MessageId)>>,
    names: HashMap<u64, String>,
}

fn place(message: &Message) -> (Option<Micros>, MessageId) {
    (message.row.sent_at(), message.id)
}

impl<'a> Exchanges<'a> {
    pub fn new(sight: &'a Sight<'a>) -> Self {
        Self { sight, timelines: HashMap::default(), names: HashMap::default() }
    }

    pub fn around(&mut self, message: &Message) -> Result<Exchange> {
        let (stated, facts) = (self.stated(message)?, message.row.facts());
        let is_threaded = stated.parent.is_some() || !stated.replies.is_empty();
        if is_threaded || matches!(facts.channel(), Channel::Email | Channel::Document) {
            return Ok(stated);
        }
        self.inferred(message)
    }

    fn stated(&self, message: &Message) -> Result<Exchange> {
        let (reader, facts) = (&self.sight.reader, message.row.facts());
        let parent = reader.identified_by(&facts.parent)?.or(reader.identified_by(&facts.thread)?);
        let parent = self.sight.open(parent.filter(|&id| id != message.id).as_slice())?.pop();
        let mut replies = reader.replies_to(message)?;
        // In a flat thread every reply names the root, and answers what came before it.
        let is_flat = facts.channel() != Channel::Email;
        if let Some(parent) = parent.as_ref().filter(|_| replies.is_empty() && is_flat) {
            replies = reader.replies_to(parent)?;
        }
        let mut later = Vec::new();
        for id in replies {
            let row = reader.row(id)?.filter(|row| self.sight.access.admits(row));
            later.extend(row.map(|row| (row.sent_at(), id)).filter(|reply| *reply > place(message)));
        }
        later.sort_unstable();
        let later: Vec<_> = later.into_iter().take(NEIGHBOURS_MAX).map(|(_, id)| id).collect();
        Ok(Exchange { parent, replies: self.sight.open(&later)? })
    }

    fn inferred(&mut self, message: &Message) -> Result<Exchange> {
        let talk = self.talk_around(message)?;
        for author in talk.iter().filter_map(|said| said.row.author()) {
            if let Entry::Vacant(name) = self.names.entry(author.0) {
                name.insert(self.sight.reader.person(author)?.map(|person| person.name).unwrap_or_default());
            }
        }
        let mut lines = Vec::new();
        for said in &talk {
            let (author, parent) =
                (said.row.facts().author, self.sight.reader.identified_by(&said.row.facts().parent)?);
            lines.push(Line {
                author,
                name: self.names.get(&author).map_or("", String::as_str),
                sent_at: said.row.sent_at(),
                text: said.text(),
                mentions: &said.mentions,
                parent: talk.iter().position(|earlier| Some(earlier.id) == parent),
            });
        }
        let Some(at) = talk.iter().position(|said| said.id == message.id) else { return Ok(Exchange::default()) };
        let (links, mut descendants) = (parents(&lines), vec![at]);
        for (place, link) in links.iter().enumerate() {
            descendants.extend(link.filter(|parent| descendants.contains(parent)).map(|_| place));
        }
        let replies = descendants[1..].iter().map(|&place| talk[place].clone()).collect();
        Ok(Exchange { parent: links[at].map(|place| talk[place].clone()), replies })
    }

    fn talk_around(&mut self, message: &Message) -> Result<Vec<Message>> {
        let Sight { reader, access, .. } = self.sight;
        let Some(conversation) = message.row.conversations().find(|&id| access.covers(id)) else { return Ok(vec![]) };
        let timeline = match self.timelines.entry(conversation) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(reader.in_conversation(conversation, None, None)?),
        };
        let at = timeline.partition_point(|other| *other < place(message));
        let near =
            timeline[at.saturating_sub(NEIGHBOURS_MAX)..].iter().take(at.min(NEIGHBOURS_MAX) + 1 + NEIGHBOURS_MAX);
        self.sight.open(&near.map(|(_, id)| *id).collect::<Vec<_>>())
    }
}
