//! How well does a passage or a note support an answer to the question, and what does it lack?
//!
//! Being on the topic is not enough. It must hold the names that the question holds, and a figure if one is asked
//! for. Beyond that it is judged by how much of the question's weight it holds, and how close together. A question
//! that nobody answered holds nothing.

use super::{
    cues::Wanted,
    excerpt::{Excerpt, Sentence},
    question::{Question, Terms},
};

const SUPPORT_MIN: f32 = 0.8;
/// The more terms coincide, and the more of them stand together as in the question, the less it is by chance.
const TERM_WORTH: f32 = 0.04;
const TERMS_COUNTED_MAX: u32 = 6;
const PAIRS_WORTH: f32 = 0.2;
/// A figure is taken for the one that is wanted if its sentence, or the one before, holds this share of the question.
const FIGURE_SHARE_MIN: f32 = 0.15;
/// Or if it replies to a question that holds this share.
const ASKED_SHARE_MIN: f32 = 0.5;

/// One message of a passage, or a note.
pub(super) struct Said<'a> {
    pub excerpt: &'a Excerpt,
    /// In its author, subject and the like.
    pub setting: Terms,
    pub people: Terms,
}

#[derive(Clone, Copy)]
pub(super) struct Support {
    /// Shares of the question's weight: in all that is shown, in its best message and in its best sentence.
    pub in_passage: f32,
    pub in_message: f32,
    pub in_sentence: f32,
    /// The share of the question's neighbouring terms that stand together.
    pub pairs: f32,
    /// Somewhere it has a figure, a time or a reason, whichever is wanted.
    pub has_kind: bool,
    pub lacks_name: bool,
    lacks_figure: bool,
    pub missing: Terms,
    /// About 1 where one sentence holds all of the question.
    pub strength: f32,
}

impl Support {
    /// `around` are the terms in what is not shown of the same exchange.
    pub fn of(question: &Question, passage: &[Said<'_>], around: Terms) -> Self {
        let (mut shown, mut asked, mut pairs) = (Terms::default(), Terms::default(), Terms::default());
        let (mut in_message, mut in_sentence, mut has_kind, mut has_figure) = (0.0_f32, 0.0_f32, false, false);
        for (at, Said { excerpt, setting, .. }) in passage.iter().enumerate() {
            let is_answered = passage[at + 1..].iter().any(|later| later.excerpt.statements().next().is_some());
            let is_same = |it: &Sentence| it.asks && question.share(it.found.terms) >= ASKED_SHARE_MIN;
            let is_reply = passage[..at].iter().flat_map(|earlier| &earlier.excerpt.sentences).any(is_same);
            let (mut message, mut previous) = (Terms::default(), Terms::default());
            for sentence @ Sentence { found, asks, .. } in &excerpt.sentences {
                if *asks && !is_answered {
                    asked = asked | found.terms;
                    continue;
                }
                let mut terms = found.terms | *setting;
                if !asks && question.wanted.is_given_by(excerpt.words_of(sentence)) {
                    has_kind = true;
                    if is_reply || question.share(found.terms | previous) >= FIGURE_SHARE_MIN {
                        has_figure = true;
                        terms = terms | question.of_money_if_wanted();
                    }
                }
                in_sentence = in_sentence.max(question.share(terms));
                (message, pairs, previous) = (message | terms, pairs | found.pairs, found.terms);
            }
            in_message = in_message.max(question.share(message));
            shown = shown | message;
        }
        let held = shown | around.without(asked);
        let missing = question.all().without(held);
        let pairs = pairs.len() as f32 / (question.all().len().max(2) - 1) as f32;
        let coincidence = TERM_WORTH * shown.len().min(TERMS_COUNTED_MAX) as f32 + PAIRS_WORTH * pairs;
        // A word that the whole archive lacks is likely what the question turns on, however well the rest fits.
        let coincidence = if missing.meets(question.unknown()) { 0.0 } else { coincidence };
        let is_counted = question.focus().is_empty() || question.focus().meets(held);
        Self {
            in_passage: question.share(shown),
            in_message,
            in_sentence,
            pairs,
            has_kind,
            lacks_name: missing.meets(question.names(passage.iter().map(|said| said.people).collect())),
            lacks_figure: matches!(question.wanted, Wanted::Amount | Wanted::Money) && !(has_figure && is_counted),
            missing,
            strength: (question.share(held) + in_sentence) / 2.0 + coincidence,
        }
    }

    /// `opinion` is what a cross-encoder adds to its strength, or takes from it.
    pub fn is_answer(&self, opinion: f32) -> bool {
        !self.lacks_name && !self.lacks_figure && self.in_passage > 0.0 && self.strength + opinion >= SUPPORT_MIN
    }
}
