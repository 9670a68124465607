//! What does a message answer, and what answers it?
//!
//! The source's own links come first. Where it states none, they are inferred from the talk around the message.

use std::{collections::hash_map::Entry, rc::Rc};

use annals_archive::{Message, Result};
use annals_proto::{Channel, ConversationId, MessageId, Micros};
use foldhash::HashMap;

use super::Sight;
use crate::threads::infer::{Line, parents};

/// How much of a stream is read on each side of a message, and how much of a thread after it.
const NEIGHBOURS_MAX: usize = 20;
/// Of a very long thread, only the replies that were stored this near to a message are put in order of time.
const REPLIES_ORDERED_MAX: usize = 200;

#[derive(Default)]
pub(super) struct Exchange {
    pub parent: Option<Message>,
    /// Oldest first, the author's own among them.
    pub replies: Vec<Message>,
}

pub(super) struct Exchanges<'a> {
    sight: &'a Sight<'a>,
    timelines: HashMap<ConversationId, Vec<(Option<Micros>, MessageId)>>,
    /// In the order of their ids.
    replies: HashMap<MessageId, Rc<[MessageId]>>,
    names: HashMap<u64, String>,
}

fn place(message: &Message) -> (Option<Micros>, MessageId) {
    (message.row.sent_at(), message.id)
}

pub(super) fn is_chat(message: &Message) -> bool {
    !matches!(message.row.facts().channel(), Channel::Email | Channel::Document)
}

impl<'a> Exchanges<'a> {
    pub fn new(sight: &'a Sight<'a>) -> Self {
        Self { sight, timelines: HashMap::default(), replies: HashMap::default(), names: HashMap::default() }
    }

    pub fn around(&mut self, message: &Message) -> Result<Exchange> {
        let stated = self.stated(message)?;
        let is_threaded = stated.parent.is_some() || !stated.replies.is_empty();
        if is_threaded || !is_chat(message) {
            return Ok(stated);
        }
        self.inferred(message)
    }

    /// The line before it in a chat, whatever that answers.
    pub fn previous(&mut self, message: &Message) -> Result<Option<Message>> {
        let talk = if is_chat(message) { self.talk_around(message)? } else { Vec::new() };
        Ok(talk.into_iter().take_while(|said| place(said) < place(message)).last())
    }

    fn stated(&mut self, message: &Message) -> Result<Exchange> {
        let parent = self.sight.parent_of(message)?;
        let mut replies = self.replies_to(message)?;
        // In a flat thread every reply names the root, and answers what came before it.
        let is_flat = message.row.facts().channel() != Channel::Email;
        if let Some(parent) = parent.as_ref().filter(|_| replies.is_empty() && is_flat) {
            replies = self.replies_to(parent)?;
        }
        let first = replies.partition_point(|&id| id < message.id).saturating_sub(REPLIES_ORDERED_MAX / 2);
        let first = first.min(replies.len().saturating_sub(REPLIES_ORDERED_MAX));
        let rows = self.sight.reader.rows_of(&replies[first..replies.len().min(first + REPLIES_ORDERED_MAX)])?;
        let admitted = rows.iter().filter(|(_, row)| self.sight.access.admits(row));
        let mut later =
            Vec::from_iter(admitted.map(|(id, row)| (row.sent_at(), *id)).filter(|it| *it > place(message)));
        later.sort_unstable();
        let later: Vec<_> = later.into_iter().take(NEIGHBOURS_MAX).map(|(_, id)| id).collect();
        Ok(Exchange { parent, replies: self.sight.open(&later)? })
    }

    fn replies_to(&mut self, message: &Message) -> Result<Rc<[MessageId]>> {
        Ok(match self.replies.entry(message.id) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(Rc::from_iter(self.sight.reader.replies_to(message)?)).clone(),
        })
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
