//! Which messages are read together with one that a search or a page led to?
//!
//! A passage is that message, the one that it answers, and the replies that say most, each cut to the sentences that
//! bear on the question.

use std::rc::Rc;

use annals_archive::{Message, Result};
use annals_proto::{MessageId, MessageKind};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{
    Leads, Sight,
    cues::{self, Wanted},
    excerpt::Excerpt,
    exchange::Exchanges,
    question::{Question, Terms},
    reading::Reading,
};
use crate::{grounding::Source, reading::PageName};

/// Not counting what has superseded any of it.
const PASSAGE_BYTES_MAX: usize = 1200;
const LEAD_BYTES_MAX: usize = 900;
/// For a lead that asks and is answered, and for each message beside a lead.
const NEIGHBOUR_BYTES_MAX: usize = 400;
const REPLIES_MAX: usize = 4;
/// A statement needs no answer, but a reply may confirm it, contradict it or say why.
const REPLIES_TO_STATEMENT_MAX: usize = 2;
const REPLACEMENTS_MAX: usize = 5;
/// A longer message that gives thanks has more to say.
const THANKS_BYTES_MAX: usize = 120;
/// A reply of this length says as much as any.
const SUBSTANCE_BYTES: usize = 150;

#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    /// The page that cites it, if it was found there.
    pub page: Option<PageName>,
    /// Oldest first, but a message comes before the one that it supersedes.
    pub messages: Vec<Source>,
}

pub(super) struct Quotation {
    pub reading: Rc<Reading>,
    pub source: Source,
    pub excerpt: Excerpt,
}

pub(super) struct Candidate {
    pub lead: Rc<Reading>,
    /// Oldest first.
    pub quotations: Vec<Quotation>,
    /// The terms that any of the exchange holds, shown or not.
    pub around: Terms,
    /// The wiki lists this very question as answered here.
    pub is_listed: bool,
}

pub(super) struct Gatherer<'a> {
    sight: &'a Sight<'a>,
    question: &'a Question,
    leads: &'a Leads,
    exchanges: Exchanges<'a>,
    readings: HashMap<MessageId, Rc<Reading>>,
}

fn is_said(message: &Message) -> bool {
    message.row.facts().kind() == MessageKind::Message
}

fn is_only_thanks(reading: &Reading) -> bool {
    let own = reading.own();
    own.text.len() < THANKS_BYTES_MAX && !own.asks() && cues::gives_thanks(&own.text)
}

impl<'a> Gatherer<'a> {
    pub fn new(sight: &'a Sight<'a>, question: &'a Question, leads: &'a Leads) -> Self {
        Self { sight, question, leads, exchanges: Exchanges::new(sight), readings: HashMap::default() }
    }

    pub fn around(&mut self, id: MessageId) -> Result<Option<Candidate>> {
        let Some(lead) = self.open(id)?.filter(|lead| !is_only_thanks(lead) || !lead.own().terms().is_empty()) else {
            return Ok(None);
        };
        let exchange = self.exchanges.around(&lead.message)?;
        let mut replies = self.read(exchange.replies)?;
        let listed = self.leads.answered.get(&id);
        let answer = listed.map(|listed| self.open(listed.answer)).transpose()?.flatten();
        if let Some(answer) = answer.clone().filter(|answer| !replies.iter().any(|known| Rc::ptr_eq(known, answer))) {
            replies.push(answer);
            replies.sort_by_key(|reply| (reply.message.row.sent_at(), reply.message.id));
        }
        let is_answered = lead.own().asks() && replies.iter().any(|reply| !reply.is_by_author_of(&lead));
        let own = self.quote(&lead, if is_answered { NEIGHBOUR_BYTES_MAX } else { LEAD_BYTES_MAX });
        if own.source.text.is_empty() {
            return Ok(None);
        }
        let parent = self.read(exchange.parent)?.pop();
        let around = replies.iter().chain(&parent).chain([&lead]).map(|reading| reading.anywhere).collect();
        let mut quotations = Vec::from_iter(self.introduction(&lead, &own, parent)?.into_iter().chain([own]));
        let mut room = PASSAGE_BYTES_MAX.saturating_sub(quotations.iter().map(|it| it.source.text.len()).sum());
        let replies_max = if lead.own().asks() { REPLIES_MAX } else { REPLIES_TO_STATEMENT_MAX };
        let mut chosen = Vec::new();
        for at in self.best_replies(&lead, &replies, answer.as_ref()) {
            let reply = self.quote(&replies[at], NEIGHBOUR_BYTES_MAX.min(room));
            let is_needed = answer.as_ref().is_some_and(|answer| Rc::ptr_eq(answer, &replies[at]));
            if chosen.len() < replies_max && (is_needed || (1..=room).contains(&reply.source.text.len())) {
                room = room.saturating_sub(reply.source.text.len());
                chosen.push((at, reply));
            }
        }
        chosen.sort_by_key(|(at, _)| *at);
        quotations.extend(chosen.into_iter().map(|(_, reply)| reply));
        let all = self.question.all();
        let is_same = |asked: &str| !all.is_empty() && self.question.find_in(asked).terms == all;
        let is_listed = answer.is_some() && listed.is_some_and(|listed| is_same(&listed.question));
        Ok(Some(Candidate { lead, quotations, around, is_listed }))
    }

    /// Puts in front whatever the wiki says has replaced its messages.
    pub fn bring_up_to_date(&mut self, quotations: &mut Vec<Quotation>) -> Result<()> {
        for _ in 0..REPLACEMENTS_MAX {
            let mut unmarked = quotations.iter_mut().map(|it| &mut it.source).filter(|it| it.superseded_by.is_none());
            let Some((old, &new)) = unmarked.find_map(|old| self.leads.replaced.get(&old.id).map(|new| (old, new)))
            else {
                break;
            };
            let Some(replacement) = self.open(new)? else { break };
            old.superseded_by = Some(new);
            if !quotations.iter().any(|known| known.source.id == new) {
                quotations.insert(0, self.quote(&replacement, LEAD_BYTES_MAX));
            }
        }
        Ok(())
    }

    /// The message before the lead, if it says what the lead is about, or why.
    fn introduction(
        &mut self,
        lead: &Reading,
        own: &Quotation,
        parent: Option<Rc<Reading>>,
    ) -> Result<Option<Quotation>> {
        let lacks_reason = self.question.wanted == Wanted::Reason && !cues::gives_reason(&own.source.text);
        // A mail repeats the subject of the one that it answers, where a line of chat leans on it.
        let known = if own.source.subject.is_empty() { Terms::default() } else { lead.own().terms() | lead.setting };
        let is_parent = parent.is_some();
        let earlier = match parent {
            None if lacks_reason => {
                let previous = self.exchanges.previous(&lead.message)?;
                self.read(previous)?.pop()
            }
            parent => parent,
        };
        let helps = |earlier: &Quotation| {
            !earlier.excerpt.terms().without(known).is_empty()
                || (is_parent && lacks_reason && cues::gives_reason(&earlier.source.text))
        };
        let room = NEIGHBOUR_BYTES_MAX.min(PASSAGE_BYTES_MAX.saturating_sub(own.source.text.len()));
        Ok(earlier.map(|earlier| self.quote(&earlier, room)).filter(helps))
    }

    /// The places of those that state something, the likeliest to answer first.
    fn best_replies(&self, lead: &Reading, replies: &[Rc<Reading>], answer: Option<&Rc<Reading>>) -> Vec<usize> {
        let is_answer = |at: usize| answer.is_some_and(|answer| Rc::ptr_eq(answer, &replies[at]));
        let merit = |at: usize| {
            let (reply, own) = (&replies[at], replies[at].own());
            let is_thanks = |next: &Rc<Reading>| next.is_by_author_of(lead) && cues::gives_thanks(&next.own().text);
            let signs = [
                !reply.is_by_author_of(lead),
                !reply.is_by_author_of(lead) && replies.get(at + 1).is_some_and(is_thanks),
                self.question.wanted.is_given_by(&own.text),
            ];
            let substance = own.text.len().min(SUBSTANCE_BYTES) as f32 / SUBSTANCE_BYTES as f32;
            let good = signs.into_iter().map(f32::from).sum::<f32>() + substance;
            self.question.share(own.terms()) + 0.5 * good - 0.2 * f32::from(own.asks()) - 0.1 * at as f32
        };
        let states = |at: usize| replies[at].own().statements().next().is_some() && !is_only_thanks(&replies[at]);
        let mut places =
            Vec::from_iter((0..replies.len()).filter(|&at| is_answer(at) || states(at)).map(|at| (at, merit(at))));
        places.sort_by(|one, other| is_answer(other.0).cmp(&is_answer(one.0)).then(other.1.total_cmp(&one.1)));
        places.into_iter().map(|(at, _)| at).take(2 * REPLIES_MAX).collect()
    }

    fn quote(&self, reading: &Rc<Reading>, bytes_max: usize) -> Quotation {
        let (source, excerpt) = reading.quote(self.question, bytes_max);
        Quotation { reading: reading.clone(), source, excerpt }
    }

    fn open(&mut self, id: MessageId) -> Result<Option<Rc<Reading>>> {
        match self.readings.get(&id) {
            Some(known) => Ok(Some(known.clone())),
            None => Ok(self.read(self.sight.open(&[id])?)?.pop()),
        }
    }

    fn read(&mut self, messages: impl IntoIterator<Item = Message>) -> Result<Vec<Rc<Reading>>> {
        let mut readings = Vec::new();
        for message in messages.into_iter().filter(is_said) {
            let id = message.id;
            if !self.readings.contains_key(&id) {
                self.readings.insert(id, Rc::new(Reading::of(self.sight, self.question, message)?));
            }
            readings.push(self.readings[&id].clone());
        }
        Ok(readings)
    }
}
