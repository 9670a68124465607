//! Which passages come first, and are they good enough to be called an answer?
//!
//! Passages are ordered by what the search made of them and by their [`Support`], and then by a cross-encoder if there
//! is one. Only the best decides whether there is an answer: among twenty, some passage fits by chance.

use std::{cmp::Reverse, collections::BTreeSet};

use annals_archive::{Message, Result};
use annals_proto::MessageId;
use annals_select::words::Words;

use super::{
    Leads, Passage, Reranker, Sight,
    passages::{Candidate, Gatherer, Quotation},
    question::Question,
    support::{Said, Support},
};

const RERANKED_MAX: usize = 8;
/// What a unit of a cross-encoder's logit adds to a passage's score, and to its strength.
const LOGIT_SCORE: f32 = 1.0;
const LOGIT_STRENGTH: f32 = 0.1;
/// The logit that says nothing either way. Mail and chat get lower ones than the web pages that models learn from.
const LOGIT_NEUTRAL: f32 = -3.0;
/// Replies of this length by other people say as much as any.
const REPLIED_BYTES: usize = 300;
/// How far behind the best a passage may score, and still go before it by being newer.
const NEWER_SCORE: f32 = 4.0;
/// Of what a passage holds of the question, once the messages that were given already are taken out of it.
const LEFT_SHARE_MIN: f32 = 0.85;
/// Of the words of two quotations.
const SAME_SHARE_MIN: f32 = 0.8;
/// Two people may well give the same short reply to different questions.
const SAME_WORDS_MIN: usize = 8;

pub(super) struct Judged {
    pub passage: Passage,
    /// As its sources were made from them.
    pub read: Vec<Message>,
    pub is_answer: bool,
    /// The question's words that it lacks.
    pub missing: Vec<String>,
}

struct Scored {
    candidate: Candidate,
    support: Support,
    score: f32,
    /// What a cross-encoder adds to its strength.
    opinion: f32,
    is_answer: bool,
}

impl Scored {
    fn of(question: &Question, leads: &Leads, candidate: Candidate) -> Self {
        let said = candidate.quotations.iter().map(|Quotation { reading, excerpt, .. }| Said {
            excerpt,
            setting: reading.setting,
            people: reading.people,
        });
        let support = Support::of(question, &Vec::from_iter(said), candidate.around);
        let first = &candidate.quotations[0].reading;
        let others = candidate.quotations.iter().filter(|it| !it.reading.is_by_author_of(first));
        let replied: usize =
            others.flat_map(|it| it.excerpt.statements().map(|one| it.excerpt.words_of(one).len())).sum();
        let signals = [
            (4.5, leads.relevance(candidate.lead.message.id)),
            (2.5, support.in_passage),
            (1.5, support.in_message),
            (1.0, support.in_sentence),
            (2.0, support.pairs),
            (1.3, replied.min(REPLIED_BYTES) as f32 / REPLIED_BYTES as f32),
            (0.6, f32::from(support.has_kind)),
            (1.0, f32::from(candidate.is_listed)),
            (-2.5, f32::from(support.lacks_name)),
        ];
        let score = signals.iter().map(|(weight, signal)| weight * signal).sum();
        Self { candidate, support, score, opinion: 0.0, is_answer: false }
    }

    fn suffices(&self) -> bool {
        self.candidate.is_listed || self.support.is_answer(self.opinion)
    }

    fn for_reranker(&self) -> String {
        let sources = self.candidate.quotations.iter().map(|it| &it.source);
        let subject = sources.clone().map(|source| &source.subject[..]).take(1);
        Vec::from_iter(subject.chain(sources.map(|source| &source.text[..]))).join("\n")
    }
}

/// Best first, and nothing twice.
pub(super) fn rank(
    sight: &Sight<'_>,
    text: &str,
    question: &Question,
    leads: &Leads,
    reranker: Reranker<'_>,
) -> Result<Vec<Judged>> {
    let (mut gatherer, mut all) = (Gatherer::new(sight, question, leads), Vec::new());
    for id in leads.ids(question.wants_newest) {
        all.extend(gatherer.around(id)?.map(|candidate| Scored::of(question, leads, candidate)));
    }
    let by_score = |one: &Scored, other: &Scored| other.score.total_cmp(&one.score);
    all.sort_by(by_score);
    let count = all.len().min(RERANKED_MAX);
    if let Some(logits) = reranker(text, &Vec::from_iter(all[..count].iter().map(Scored::for_reranker))) {
        for (scored, logit) in all.iter_mut().zip(logits) {
            scored.score += LOGIT_SCORE * logit;
            scored.opinion = LOGIT_STRENGTH * (logit - LOGIT_NEUTRAL);
        }
        all[..count].sort_by(by_score);
    }
    put_answers_first(&mut all, question.wants_newest);
    let (mut given, mut passages) = (Given::default(), Vec::new());
    for Scored { candidate: Candidate { lead, mut quotations, .. }, support, is_answer, .. } in all {
        if quotations.iter().any(|it| it.source.id == lead.message.id && given.has(it, 1)) {
            continue;
        }
        // What is left of it may be beside the point without the messages that were given already.
        let left = quotations.iter().filter(|it| !given.has(it, SAME_WORDS_MIN));
        let left = question.share(left.map(|it| it.excerpt.terms() | it.reading.setting).collect());
        let is_answer = is_answer && (passages.is_empty() || left >= support.in_passage * LEFT_SHARE_MIN);
        gatherer.bring_up_to_date(&mut quotations)?;
        quotations.retain(|quotation| !quotation.source.text.is_empty() && given.add(quotation));
        let cites = |id: &MessageId| quotations.iter().any(|it| it.source.id == *id);
        let page = leads.pages.iter().find(|hit| hit.citations.iter().any(cites)).map(|hit| hit.page.clone());
        let (messages, read) = quotations.into_iter().map(|it| (it.source, it.reading.message.clone())).unzip();
        let missing = question.words(support.missing);
        passages.push(Judged { passage: Passage { page, messages }, read, is_answer, missing });
    }
    Ok(passages)
}

/// `all` are in order, best first.
fn put_answers_first(all: &mut [Scored], wants_newest: bool) {
    let Some((has_answer, best)) = all.first().map(|best| (best.suffices(), best.score)) else { return };
    for scored in all.iter_mut() {
        scored.is_answer = scored.candidate.is_listed || (has_answer && scored.suffices());
    }
    all.sort_by_key(|scored| {
        let competes = wants_newest && scored.is_answer && scored.score + NEWER_SCORE >= best;
        Reverse((scored.is_answer, competes.then(|| scored.candidate.lead.message.row.sent_at())))
    });
}

/// The quotations so far, each with its words.
#[derive(Default)]
struct Given(Vec<(MessageId, BTreeSet<String>)>);

impl Given {
    /// Whether it was given, or has at least `words_min` words and is all but the same as one that was. Two that
    /// differ in a figure are not the same.
    fn has(&self, quotation: &Quotation, words_min: usize) -> bool {
        let words = BTreeSet::from_iter(Words::of(&quotation.source.text));
        let is_same = |known: &BTreeSet<String>| {
            let (shared, all) = (known.intersection(&words).count(), known.union(&words).count());
            shared as f32 >= SAME_SHARE_MIN * all as f32
                && !known.symmetric_difference(&words).any(|word| word.starts_with(char::is_numeric))
        };
        self.0.iter().any(|(id, known)| *id == quotation.source.id || (words.len() >= words_min && is_same(known)))
    }

    /// False if it is there already.
    fn add(&mut self, quotation: &Quotation) -> bool {
        // What was superseded may differ by one word from what replaced it.
        let words_min = if quotation.source.superseded_by.is_some() { usize::MAX } else { SAME_WORDS_MIN };
        let is_new = !self.has(quotation, words_min);
        if is_new {
            self.0.push((quotation.source.id, Words::of(&quotation.source.text).collect()));
        }
        is_new
    }
}
