//! What did a thread decide?
//!
//! A decision is marked as one, shows enough signs of being one, or is a proposal that someone else accepts. Questions,
//! conditions and hedges are none.

use std::{collections::BTreeMap, ops::Range};

use super::{
    cues::{begins_clause, cues, lead_in},
    figures,
    lexicon::Class,
    questions::is_either_or,
    sentences::Form,
    signs::{self, Sign, Signs, is_hedged},
    talk::{Line, Sentence, Thread},
    tokens::{Token, words},
};
use crate::notes::{Excerpt, Finding, Kind};

/// How many later messages may hold the assent or the objection.
const RESPONSES_MAX: usize = 6;
const RESPONSE_WORDS_MAX: usize = 14;
/// How many earlier messages may hold the question that a decision settles.
const CHOICE_LINES_MAX: usize = 4;
/// The sentences of a chat message this short are read, and quoted, as one.
const SHORT_SENTENCES_MAX: usize = 4;
const SHORT_BYTES_MAX: usize = 320;
/// A reply this short can only be about what was just asked.
const CURT_WORDS_MAX: usize = 8;
const MARKERS: &[u64] = words!("decision" "decided" "agreed" "resolution");
const THUMBS_UP: [&str; 2] = [":+1:", ":thumbsup:"];

cues! {
    /// After a name.
    AND_I = ["and i have? all|both? decided|agreed|chose|picked|settled"];
    PROPOSES = [
        ", let us", "^ lets", ", i would? propose|suggest|vote|say|move|reckon that? we",
        "^ i would? propose|suggest !you", ", i think|feel we should|ought", "^ maybe|honestly? we should|could",
        ", shall|should|can|could we", ", how|what about we", ", what if we", ", why do not we",
        "^ proposal|proposing|suggestion", "^ my proposal|suggestion|vote is", "^ i vote",
        ", any objection|objections to|if", ", anyone|anybody object|mind|opposed|against",
        "^ is|are? everyone|everybody|we|all ok|okay|good|fine|happy with|if|to", "^ ok|okay to @change",
        ", unless anyone|anybody|someone objects", "^ time to @change", "^ i would like|love to propose|@change",
        "^ how about *ing",
    ];
    /// These propose only more talk.
    IDLE = [
        "us|lets|we just|all? see|say|assume|suppose|imagine|pretend|hope|talk|discuss|chat|look|think|know|consider|try|debate|check|find|wait|start|begin|continue|ask|meet|get|be|have",
        "take a|this|it", "call it a", "move|moving on", "go|going with that|this|it $", "should be|have|not",
    ];
    /// In a question.
    OFFERS_A_CHOICE = [
        "are|do|should|shall|can|will|did|have we", "we *ing",
        "decision|decide|decided|verdict|objections|objection|approve|vote|final", "yes or no",
    ];
    ASSENTS = [
        "^ agreed|agree|+1|lgtm|sgtm|seconded|approved|deal|sold|wfm", "^ i totally|fully|completely? agree $",
        "^ sounds|looks|seems good|great|fine|right|sensible|reasonable", "^ sounds like a plan",
        "^ that? works for me|us", "^ that works $", "^ fine|ok|okay|good by|with me|us",
        "^ good|great idea|plan|call|shout", "^ go ahead|for", "^ do it|that $", "^ make it so",
        "^ let us do|go it|that|for|with", "^ ship it", "^ no objection|objections|complaints|concerns",
        "^ i am all? in|for|down|game it|that? $", "^ i am? on board", "^ i am fine|good|happy|ok|okay with",
        "^ all for it", "^ love|like it|that $", "^ makes sense $", "^ will do",
        "^ ok|okay|yes|sure|yep|yeah|yup|absolutely|definitely|fine please? $",
    ];
    APPROVES = [
        "agreed|agree|+1|seconded|approved|sgtm|objection|objections", "good|great idea|plan|call", "sounds good",
        "for|by|with me",
    ];
    IT_IS = ["it is then? $"];
    BALKS = ["but|though|however|unless|except"];
    OBJECTS = [
        "^ -1", "i strongly? disagree|object", "i do not agree", "we never agreed|decided",
        "we have|did not agreed|agree|decided|decide", "i am against", "that is not what we", "bad idea",
        "i do not think we should",
    ];
}

/// "Decision: …", "#agreed …" or "[AGREED] …".
pub(super) fn is_marked(line: &Line, sentence: &Sentence, markers: &[u64]) -> bool {
    sentence.tokens.first().is_some_and(|first| {
        let (before, after) =
            (&line.text()[sentence.range.start..first.start as usize], &line.text()[first.end as usize..]);
        first.is_any(markers) && (before == "#" || after.starts_with([':', ']']))
    })
}

/// Whether it proposes to do something in particular.
pub(super) fn proposes(tokens: &[Token]) -> bool {
    PROPOSES.find(tokens).is_some_and(|(start, end)| {
        let is_specific = tokens.iter().filter(|token| token.is_content() || token.is_code).count() > 1;
        is_specific && !IDLE.occur(&tokens[start..tokens.len().min(end + 2)])
    })
}

/// Whether it begins by agreeing, and keeps nothing back.
pub(super) fn assents(tokens: &[Token]) -> bool {
    // "OK" is no assent where it only leads in to something else.
    let is_whole = |_, _, end: usize| (end > lead_in(tokens) || tokens.len() <= 2).then_some(());
    tokens.len() <= RESPONSE_WORDS_MAX && ASSENTS.search(tokens, is_whole).is_some() && !BALKS.occur(tokens)
}

pub(super) fn find(thread: &Thread) -> Vec<Finding> {
    let mut found = Vec::new();
    for (index, line) in thread.lines.iter().enumerate() {
        let of = |it: &Sentence| if it.asks { Signs::default() } else { Signs::of(line.text(), &it.tokens) };
        let mut signs: Vec<_> = line.sentences.iter().map(of).collect();
        if is_short(line, thread.form) {
            let all = signs.iter().copied().fold(Signs::default(), Signs::beside);
            signs.iter_mut().for_each(|own| *own = own.beside(all));
        }
        let decide = |at: usize| decision(thread, index, at, signs[at]);
        let marked = |at: &usize| is_marked(line, &line.sentences[*at], MARKERS);
        let known = found.len();
        found.extend((0..signs.len()).filter(marked).filter_map(decide));
        if found.len() == known {
            found.extend((0..signs.len()).filter_map(decide).take(if thread.form == Form::Chat { 1 } else { 4 }));
        }
    }
    found
}

fn is_short(line: &Line, form: Form) -> bool {
    form == Form::Chat && line.sentences.len() <= SHORT_SENTENCES_MAX && line.text().len() <= SHORT_BYTES_MAX
}

/// The question or proposal that put a choice to the group just before the line at `index`.
fn choice_before<'a>(thread: &'a Thread, index: usize) -> Option<&'a Sentence> {
    let earlier = &thread.lines[index.saturating_sub(CHOICE_LINES_MAX)..index];
    earlier.iter().flat_map(|line| &line.sentences).rfind(|Sentence { tokens, asks, .. }| {
        (*asks && (OFFERS_A_CHOICE.occur(tokens) || is_either_or(tokens))) || proposes(tokens)
    })
}

/// Whether the sentence at `at` of the line at `index` tells of a decision.
fn announces(thread: &Thread, index: usize, at: usize, signs: Signs, is_agreed: impl Fn() -> bool) -> bool {
    let Sentence { tokens, asks, .. } = &thread.lines[index].sentences[at];
    let with_someone = AND_I.find(tokens).is_some_and(|(start, _)| {
        (1..=3).contains(&start) && tokens[start - 1].class != Class::Grammar && !is_hedged(&tokens[..start])
    });
    // "From now on I will" decides nothing for a group.
    let is_resolve = tokens.iter().any(|token| token.is_any(words!("from")))
        && tokens.windows(2).any(|pair| pair[0].is_any(words!("i")) && pair[1].is_any(words!("will" "am")));
    if *asks || is_resolve {
        return false;
    }
    if signs.has(Sign::Declared) || with_someone || is_chosen(tokens) {
        return true;
    }
    // Mail and documents tell of many plans that nobody in them is deciding.
    if thread.form != Form::Chat {
        return false;
    }
    // Talk of code is full of things that move, stay and get dropped.
    let line = &thread.lines[index];
    let has_code = tokens.iter().any(|token| token.is_code || line.text()[token.range()].contains("://"));
    let mut weight = signs.weight() - i32::from(has_code);
    // To come in and state something briefly, asking nothing and answering nobody, is to announce it.
    let is_unprompted = || {
        is_short(line, thread.form)
            && !has_code
            && !line.text().contains(['?', '@'])
            && !line.entry.is_reply
            && line.breaks_silence()
    };
    if weight >= signs::ENOUGH - 2 && is_unprompted() {
        let is_firm = [Sign::Intent, Sign::Closure, Sign::TakesEffect].into_iter().any(|sign| signs.has(sign));
        weight += 1 + i32::from(is_firm && !proposes(tokens));
    }
    let is_curt = tokens.len() <= CURT_WORDS_MAX;
    let only_assents = || assents(tokens) && line.sentences.iter().map(Sentence::content_words).sum::<usize>() < 2;
    if weight < signs::ENOUGH - 2 || only_assents() {
        return false;
    }
    let settles = |choice: &Sentence| {
        let is_shared = |token: &Token| token.is_content() && choice.tokens.iter().any(|it| it.hash == token.hash);
        is_curt || (tokens.len() <= 2 * CURT_WORDS_MAX && (weight + 1 == signs::ENOUGH || tokens.iter().any(is_shared)))
    };
    weight >= signs::ENOUGH
        || choice_before(thread, index).is_some_and(settles)
        || (tokens.len() <= 2 * CURT_WORDS_MAX && is_agreed())
}

/// The sentence at `at`, and those next to it that say what was decided.
fn extent(line: &Line, at: usize, form: Form) -> Range<usize> {
    let sentence = &line.sentences[at];
    let joins = |first: usize| line.runs_on(first) && !line.sentences[first].asks && !line.sentences[first + 1].asks;
    if is_short(line, form) && (1..line.sentences.len()).all(|next| joins(next - 1)) {
        return 0..line.sentences.len();
    }
    // "We are reversing it." says what comes instead only in the next sentence.
    let leads_on = sentence.content_words() < 2
        || sentence.tokens.iter().any(|token| token.is_any(words!("reversing" "plan" "plans" "settled")));
    at..at + 1 + usize::from(leads_on && line.runs_on(at) && !line.sentences[at + 1].asks)
}

fn decision(thread: &Thread, index: usize, at: usize, signs: Signs) -> Option<Finding> {
    let (line, sentence) = (&thread.lines[index], &thread.lines[index].sentences[at]);
    let assent = |fits: &dyn Fn(&[Token]) -> bool| {
        let agrees = |line: &Line, it: &Sentence| {
            let is_thumb = THUMBS_UP.iter().any(|thumb| line.text().starts_with(thumb)) && it.tokens.len() == 1;
            !it.asks && (assents(&it.tokens) || is_thumb) && fits(&it.tokens)
        };
        response(thread, index, agrees).filter(|(later, _)| {
            thread.lines[*later].parent.is_none_or(|parent| parent == index) || *later == index + 1
        })
    };
    // "OK" accepts a proposal, and only acknowledges a statement.
    let is_agreed = || assent(&|tokens| APPROVES.occur(tokens)).is_some();
    let (score, needs_assent) = if is_marked(line, sentence, MARKERS) && !sentence.asks {
        (30, false)
    } else if announces(thread, index, at, signs, is_agreed) {
        (if signs.has(Sign::Declared) { 20 } else { 15 }, false)
    } else if is_marked(line, sentence, words!("vote" "startvote" "motion")) && is_carried(thread, index) {
        (25, true)
    } else if proposes(&sentence.tokens) {
        (10, true)
    } else {
        return None;
    };
    let assent = assent(&|_| true);
    if needs_assent && assent.is_none() {
        return None;
    }
    // A marked sentence may be one of several.
    let said = extent(line, at, if score == 30 { Form::Document } else { thread.form });
    let substance: usize = line.sentences[said.clone()].iter().map(Sentence::content_words).sum();
    let length: usize = line.sentences[said.clone()].iter().map(|it| it.tokens.len()).sum();
    let is_reply = length >= 6 && !needs_assent && choice_before(thread, index).is_some();
    if substance < 1 + usize::from(score == 30) && !is_reply {
        return None;
    }
    let objection = response(thread, index, |_, sentence| OBJECTS.occur(&sentence.tokens));
    let is_last_word = |(later, _): &(usize, Excerpt)| {
        let settles = |line: &Line| {
            let yields =
                |it: &Sentence| ASSENTS.occur(&it.tokens) || Signs::of(line.text(), &it.tokens).has(Sign::Declared);
            line.author() == thread.lines[*later].author() && line.sentences.iter().any(yields)
        };
        !thread.lines[later + 1..].iter().any(settles)
    };
    let mut finding = line.finding(
        Kind::Decision,
        said.clone(),
        score + u32::from(assent.is_some()) * 5 + thread.lines.len().min(4) as u32,
    );
    finding.stance = Some(figures::stance_of_decision(line, &line.sentences[said]));
    finding.reply = assent.map(|(_, excerpt)| excerpt);
    finding.sequel = objection.filter(is_last_word).map(|(_, excerpt)| excerpt);
    Some(finding)
}

/// Whether the line at `index` drew at least two more +1s than -1s. Each person's last vote counts.
fn is_carried(thread: &Thread, index: usize) -> bool {
    let later = thread.lines[index + 1..].iter().filter_map(|line| Some((line, line.sentences.first()?)));
    let votes =
        later.take_while(|(line, sentence)| !is_marked(line, sentence, words!("vote" "startvote" "motion" "endvote")));
    let sides = [(words!("+1"), 1), (words!("-1"), -1)];
    let sides = votes.filter_map(|(line, sentence)| {
        let first = sentence.tokens.first()?;
        Some((line.author(), sides.iter().find(|(vote, _)| first.is_any(*vote))?.1))
    });
    BTreeMap::from_iter(sides).values().sum::<i32>() > 1
}

/// "Postgres it is."
fn is_chosen(tokens: &[Token]) -> bool {
    IT_IS.find(tokens).is_some_and(|(start, _)| {
        let clause = (0..=start).rfind(|&at| begins_clause(tokens, at)).unwrap_or(0);
        let choice = &tokens[clause.max(lead_in(tokens)).min(start)..start];
        let names = |token: &Token| token.is_content() || token.class == Class::Number;
        (1..=4).contains(&choice.len())
            && choice.last().is_some_and(|last| names(last) && last.class != Class::Quality)
            && choice.iter().all(|token| names(token) || token.is_any(words!("the")))
    })
}

/// The first opening sentence by someone else that `fits`, soon after the line at `index`.
fn response(thread: &Thread, index: usize, fits: impl Fn(&Line, &Sentence) -> bool) -> Option<(usize, Excerpt)> {
    let author = thread.lines[index].author();
    let later = thread.lines.iter().enumerate().skip(index + 1).take(RESPONSES_MAX);
    later.filter(|(_, line)| line.author() != author).find_map(|(later, line)| {
        let first = line
            .sentences
            .iter()
            .position(|sentence| sentence.tokens.iter().any(|token| token.class != Class::GivenName))?;
        fits(line, &line.sentences[first])
            .then(|| (later, line.passage(first..first + 1 + usize::from(line.runs_on(first)))))
    })
}
