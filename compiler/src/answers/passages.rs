//! Which passages bear on a question, and is any good enough to be called an answer?
//!
//! A passage is a message with what it answers and what answers it. It is judged by how much of the question it
//! covers. A word counts for more the less ordinary it is, and the fewer passages have it. Nothing is counted that
//! the asker may not read.

use std::collections::BTreeMap;

use annals_archive::{Message, Result};
use annals_proto::{MessageId, MessageKind};
use annals_search::is_stop_word;
use annals_select::{stems::stem, words::Words};
use serde::{Deserialize, Serialize};

use super::{Leads, Sight, exchange::Exchanges};
use crate::{
    analysis::distinctness,
    grounding::{
        Source,
        terms::{Terms, is_question, sentences, terms},
    },
    reading::PageName,
};

const REPLIES_MAX: usize = 3;
const REPLACEMENTS_MAX: usize = 5;
/// Of the question's weight.
const COVERAGE_MIN: f32 = 0.5;
/// Of the best passage's coverage, so that a good answer is not padded.
const SHARE_OF_BEST_MIN: f32 = 0.7;
/// A word that only a neighbour of the message has.
const NEIGHBOUR_WORTH: f32 = 0.7;
/// An author's name says whose words to look at, and nothing of whether they answer.
const AUTHOR_WEIGHT: f32 = 0.3;
/// What the first place in a search is worth beside full coverage, and what being on a page is.
const RANK_WORTH: f32 = 0.6;
const PAGE_WORTH: f32 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub struct Passage {
    /// The page that cites it, if it was found there.
    pub page: Option<PageName>,
    /// Oldest first, but a message comes before the one that it supersedes.
    pub messages: Vec<Source>,
}

pub(super) struct Judged {
    pub passage: Passage,
    /// As its sources were made from them.
    pub read: Vec<Message>,
    pub is_answer: bool,
}

struct Candidate {
    judged: Judged,
    lead: MessageId,
    /// The question's terms that it does more than ask about, each with its worth from 0 to 1.
    states: BTreeMap<String, f32>,
}

fn asks(message: &Message) -> bool {
    sentences(message.text()).any(is_question)
}

fn is_thanks(message: &Message) -> bool {
    let text = message.text().to_lowercase();
    !asks(message) && ["thank", "thx", "that work", "that did it"].iter().any(|cue| text.contains(cue))
}

fn is_said(message: &Message) -> bool {
    message.row.facts().kind() == MessageKind::Message
}

/// For a question, the first replies and the one that the asker gave thanks for. For a statement, which needs no
/// answer, the first reply that stays on the subject, since it may confirm or contradict.
fn answering(lead: &Message, mut replies: Vec<Message>, wanted: &Terms) -> Vec<Message> {
    let is_own = |reply: &Message| reply.row.author() == lead.row.author();
    replies.retain(|reply| is_said(reply) && sentences(reply.text()).any(|sentence| !is_question(sentence)));
    if !asks(lead) {
        return Vec::from_iter(replies.into_iter().find(|reply| !terms(reply.text()).is_disjoint(wanted)));
    }
    let thanks = replies.iter().position(|reply| is_own(reply) && is_thanks(reply));
    let thanked = thanks.and_then(|thanks| replies[..thanks].iter().rposition(|reply| !is_own(reply)));
    // Until someone else speaks, the asker is still asking.
    let first = replies.iter().position(|reply| !is_own(reply)).unwrap_or(replies.len());
    let others = (first..thanks.unwrap_or(replies.len())).filter(|&at| Some(at) != thanked);
    let mut chosen: Vec<_> = thanked.into_iter().chain(others).take(REPLIES_MAX).collect();
    chosen.sort_unstable();
    chosen.into_iter().map(|at| replies[at].clone()).collect()
}

impl Candidate {
    fn of(sight: &Sight<'_>, read: Vec<Message>, lead: MessageId, wanted: &Terms) -> Result<Self> {
        let sources = read.iter().map(|message| Source::of(&sight.reader, &sight.access, message, wanted));
        let messages = sources.collect::<Result<Vec<_>>>()?;
        let (mut states, mut is_answered) = (BTreeMap::new(), false);
        for source in messages.iter().rev() {
            let worth = if source.id == lead { 1.0 } else { NEIGHBOUR_WORTH };
            let stated = sentences(&source.text).filter(|sentence| is_answered || !is_question(sentence));
            let stated: Vec<_> = stated.map(terms).collect();
            is_answered |= !stated.is_empty();
            let setting = terms(&source.setting());
            for term in
                wanted.iter().filter(|&term| stated.iter().any(|it| it.contains(term) || setting.contains(term)))
            {
                let best = states.entry(term.clone()).or_insert(worth);
                *best = worth.max(*best);
            }
        }
        Ok(Self { judged: Judged { passage: Passage { page: None, messages }, read, is_answer: false }, lead, states })
    }

    /// Puts in front whatever the wiki says has replaced its messages.
    fn bring_up_to_date(&mut self, sight: &Sight<'_>, leads: &Leads, wanted: &Terms) -> Result<()> {
        let Judged { passage, read, .. } = &mut self.judged;
        for _ in 0..REPLACEMENTS_MAX {
            let mut unmarked = passage.messages.iter_mut().filter(|source| source.superseded_by.is_none());
            let Some((old, &new)) = unmarked.find_map(|old| leads.replaced.get(&old.id).map(|new| (old, new))) else {
                break;
            };
            let Some(message) = sight.open(&[new])?.pop() else { break };
            old.superseded_by = Some(new);
            if !read.iter().any(|known| known.id == new) {
                passage.messages.insert(0, Source::of(&sight.reader, &sight.access, &message, wanted)?);
                read.push(message);
            }
        }
        Ok(())
    }
}

fn candidates(sight: &Sight<'_>, leads: &Leads, wanted: &Terms) -> Result<Vec<Candidate>> {
    let (mut candidates, mut exchanges) = (Vec::<Candidate>::new(), Exchanges::new(sight));
    for &id in leads.pages.iter().flat_map(|hit| &hit.citations).chain(&leads.messages) {
        let is_new = !candidates.iter().any(|candidate| candidate.lead == id);
        let Some(lead) = sight.open(is_new.then_some(id).as_slice())?.pop().filter(is_said) else { continue };
        if is_thanks(&lead) && terms(lead.text()).is_disjoint(wanted) {
            continue;
        }
        let exchange = exchanges.around(&lead)?;
        let bears = |parent: &Message| is_said(parent) && !terms(parent.text()).is_disjoint(wanted);
        let replies = answering(&lead, exchange.replies, wanted);
        let read = exchange.parent.filter(bears).into_iter().chain([lead]).chain(replies).collect();
        let mut candidate = Candidate::of(sight, read, id, wanted)?;
        candidate.bring_up_to_date(sight, leads, wanted)?;
        let cited = |id: &MessageId| candidate.judged.read.iter().any(|message| message.id == *id);
        let page = leads.pages.iter().find(|hit| hit.citations.iter().any(cited));
        candidate.judged.passage.page = page.map(|hit| hit.page.clone());
        candidates.push(candidate);
    }
    Ok(candidates)
}

/// Best first, and no message twice.
pub(super) fn judge(sight: &Sight<'_>, question: &str, leads: &Leads) -> Result<Vec<Judged>> {
    let words = Words::of(question).filter(|word| !is_stop_word(word));
    let mut weights: BTreeMap<_, _> = words.map(|word| (stem(&word), distinctness(&word))).collect();
    let candidates = candidates(sight, leads, &weights.keys().cloned().collect())?;
    let sources = candidates.iter().flat_map(|candidate| &candidate.judged.passage.messages);
    let authors: Terms = sources.flat_map(|source| terms(&source.author)).collect();
    for (term, weight) in &mut weights {
        *weight *= if authors.contains(term) { AUTHOR_WEIGHT } else { 1.0 };
        let having = candidates.iter().filter(|candidate| candidate.states.contains_key(term)).count();
        *weight *= 1.0 - having as f32 / candidates.len().max(1) as f32 / 2.0;
    }
    let (whole, mut scored) = (weights.values().sum::<f32>().max(f32::EPSILON), Vec::new());
    let covered =
        |states: &BTreeMap<String, f32>| states.iter().map(|(term, worth)| weights[term] * worth).sum::<f32>();
    let best = candidates.iter().map(|candidate| covered(&candidate.states) / whole).fold(0.0, f32::max);
    for Candidate { mut judged, states, lead } in candidates {
        let coverage = covered(&states) / whole;
        let rank = leads.messages.iter().position(|&hit| hit == lead);
        let by_rank = rank.map_or(0.0, |rank| RANK_WORTH * 2.0 / (rank + 2) as f32);
        judged.is_answer = coverage >= COVERAGE_MIN.max(best * SHARE_OF_BEST_MIN);
        scored.push((coverage + by_rank + if judged.passage.page.is_some() { PAGE_WORTH } else { 0.0 }, lead, judged));
    }
    scored.sort_by(|one, other| other.2.is_answer.cmp(&one.2.is_answer).then(other.0.total_cmp(&one.0)));
    let (mut given, mut passages) = (Vec::new(), Vec::new());
    for (_, lead, mut judged) in scored {
        if !given.contains(&lead) {
            judged.passage.messages.retain(|source| !given.contains(&source.id) && !source.text.is_empty());
            judged.read.retain(|message| judged.passage.messages.iter().any(|source| source.id == message.id));
            given.extend(judged.read.iter().map(|message| message.id));
            passages.extend((!judged.read.is_empty()).then_some(judged));
        }
    }
    Ok(passages)
}
