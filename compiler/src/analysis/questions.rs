//! What was asked in a thread?
//!
//! A question that drew replies but no answer is neither answered nor open.

use std::ops::Range;

use super::{
    cues::{cues, lead_in},
    lexicon::Class,
    replies,
    sentences::Form,
    talk::{Line, Sentence, Thread},
    tokens::{Token, words},
};
use crate::notes::{Finding, Kind};

/// A longer mail that drew no reply is more likely an article or an advertisement.
const OPEN_SENTENCES_MAX: usize = 12;
pub(super) const PASSAGE_BYTES_MAX: usize = 420;

cues! {
    /// With or without a question mark.
    ASKS = [
        "^ how do|does|can|could|would|should|did i|you|we|one|people", "^ is|are there a|an|any|some",
        "does|do|did|has|can|could anyone|anybody|someone|somebody",
        "^ anyone|anybody here? know|knows|have|tried|using|used|happen|remember|recall|got|seen",
        "^ any idea|ideas how|why|what|where", "^ what|where|who is|are|does the|a",
        "^ why is|are|does|do|did|can|would", "^ is it possible", "do you guys|all|folks know",
        "^ can|could you please? tell|remind me @wh|if|whether", "^ wondering if|whether|how|what|why",
        "i am|was just|also? wondering if|whether|how|what|why", "can|could not figure|work out how|why|what|where",
        "cannot figure|work out", "my question is how|whether|if|what|why|where", "^ where do|can|should i|we",
        "^ which .. should|do|does",
    ];
    ASKS_WITH_A_MARK = ["^ @wh|@auxiliary"];
    /// As after "Quick question:" or "For the offsite,".
    ASKS_IN_A_CLAUSE = [
        "^ @wh|@auxiliary|whats|wheres|whos|any|anyone|anybody", ", @wh @auxiliary", ", @auxiliary @subject",
        ", is|are|does|do !not", ", which|how|who|what|where !about|if",
    ];
    /// Chat often leaves the mark out, but keeps the order of the words.
    INVERTS = [
        "^ what|where|when|who|why|how @auxiliary !not", "^ whats|wheres|whos|hows",
        "^ how many|much|long|often|big|far|soon .. @auxiliary",
        "^ what|which !@auxiliary|@subject|@determiner * @auxiliary @subject|the|our",
        "^ is|are|does|did|can|should|has|am i|we|there|the|our", "^ do i|we",
        ", where|how|what|who do|does|can|should i|we", ", is|are there a|an|any",
        "^ who owns|knows|has|handles|runs|manages|maintains|approves|looks", "^ tell|remind me @wh|if|whether",
        "^ i? am? curious @wh|if|whether", "^ do you happen? to? know if|whether|@wh",
        "^ i? need|want|trying to know|find|figure", "^ i? am? looking for a|an|the|some",
        "^ any recommendations|suggestions|tips|pointers|advice for|on",
    ];
    /// A complaint asks for help too.
    TROUBLES = [
        "keeps|keep failing|crashing|dying|getting|timing|throwing|dropping|freezing",
        "i can|could not get|find|seem|log|access|open|connect", "i am stuck|getting|unable",
        "will|does not start|work|load|build|open|connect|boot", "not sure how|where|who|which",
        "having trouble|issues|problems", "^ i? need the|a|an|help", "^ trying to", "^ can not find|get|seem",
    ];
    /// They ask for no knowledge, or make sense only in their place.
    IDLE = [
        "how are|is|was you|it|things|everyone|your", "what is up|new", "what do you think|mean|say", "^ are|were you",
        "^ did|have|would|will you",
        "^ can|could|would you please? send|share|paste|post|show|give|try|call|forward|let|provide|elaborate|attach|check|take|look|help",
        "^ do you want|have|mean|need|think|mind|still", "^ what|how about", "^ what if we", "^ why not",
        "^ why do not", "^ shall we", "make|makes sense $", "anyone|anybody here|around|there|else $",
        "^ can|may i ask", "^ is that|this", "^ or", "^ who wants|else", "right|no|correct|yes $",
    ];
    /// Said in place of a question.
    ASKS_BACK = ["do|did you mean", "^ are|were|did|have you"];
    TO_THE_READER = ["are|were|did|have|had you", "what you", "your"];
}

/// Whether it points at something that was said before.
pub(super) fn leans_back(tokens: &[Token]) -> bool {
    let mut named = 0;
    tokens.iter().enumerate().any(|(at, token)| {
        // After two nouns, it more likely points at one of those.
        named += usize::from(token.is_content());
        let is_relative = token.is_any(words!("that")) && at > 0 && tokens[at - 1].is_content();
        let is_time = tokens.get(at + 1).is_some_and(|next| {
            next.is_any(words!("week" "weekend" "month" "year" "quarter" "sprint" "morning" "afternoon"))
        });
        token.is_any(words!("this" "that" "these" "those" "them")) && named < 2 && !is_relative && !is_time
    })
}

/// A web address or code in first place is a subject, and no lead-in.
fn inverts(tokens: &[Token]) -> bool {
    tokens.first().is_some_and(|first| first.class != Class::Address) && INVERTS.occur(tokens)
}

/// Whether it asks for knowledge, and not back or for a favour.
pub(super) fn enquires(tokens: &[Token], has_mark: bool) -> bool {
    let rest = &tokens[lead_in(tokens)..];
    ASKS.occur(tokens) || ((has_mark || inverts(tokens)) && !IDLE.occur(rest) && !ASKS_BACK.occur(rest))
}

/// Whether it is a question that a newcomer to the talk could understand.
pub(super) fn stands_alone(tokens: &[Token], has_mark: bool) -> bool {
    let is_specific = tokens.iter().filter(|token| token.is_content() || token.is_code).count() > 1;
    let leans = || leans_back(tokens) || tokens.iter().any(|token| token.is_any(words!("you" "your")));
    let has_form = || inverts(tokens) || (has_mark && ASKS_IN_A_CLAUSE.occur(tokens));
    is_specific && (ASKS.occur(tokens) || (has_form() && !leans() && !IDLE.occur(tokens)))
}

/// "Tabs or spaces?"
pub(super) fn is_either_or(tokens: &[Token]) -> bool {
    tokens.iter().take(5).any(|token| token.is_any(words!("or"))) && tokens[0].class != Class::Grammar
}

/// Whether it has the form of a question, which a complaint or a statement with a question mark has not.
pub(super) fn is_formed(Sentence { tokens, asks, .. }: &Sentence) -> bool {
    ASKS.occur(tokens) || inverts(tokens) || (*asks && (ASKS_IN_A_CLAUSE.occur(tokens) || is_either_or(tokens)))
}

/// Whether it asks, in words that need no question mark.
pub(super) fn asks_plainly(tokens: &[Token]) -> bool {
    ASKS.occur(tokens)
}

pub(super) fn asks_back(tokens: &[Token]) -> bool {
    ASKS_BACK.occur(tokens)
}

/// Whether it tells of the writer's own trouble.
pub(super) fn complains(tokens: &[Token]) -> bool {
    TROUBLES.occur(tokens)
        && tokens.iter().any(|token| token.is_any(words!("i" "my" "our" "need" "trying" "can")))
        && tokens.iter().filter(|token| token.is_content()).count() > 1
}

pub(super) fn find(thread: &Thread) -> Vec<Finding> {
    if thread.form == Form::Document {
        return Vec::new();
    }
    let starter = thread.lines[0].author();
    let opening = thread.lines.iter().take_while(|line| line.author() == starter).count();
    let mut asked = Vec::<(usize, Range<usize>)>::new();
    for (index, line) in thread.lines.iter().enumerate() {
        // Later mail is about the first mail's question, and later chat has its own only if that stands by itself.
        let is_opening = index < opening && !line.entry.is_reply && !line.entry.quote.subject_answers;
        let repeats = asked.last().is_some_and(|&(last, _)| {
            thread.lines[last..index].iter().all(|earlier| earlier.author() == line.author())
        });
        if !repeats && (is_opening || thread.form == Form::Chat) {
            asked.extend(question(line, is_opening, thread.form).map(|sentences| (index, sentences)));
        }
    }
    if asked.is_empty() && thread.form == Form::Chat && !thread.lines[0].entry.is_reply && opening < thread.lines.len()
    {
        asked.extend(thread.lines[0].sentences.iter().position(|it| complains(&it.tokens)).map(|at| (0, at..at + 1)));
    }
    let finding = |(index, sentences): (usize, Range<usize>)| {
        let line = &thread.lines[index];
        let mut finding = line.finding(Kind::Open, sentences.clone(), 0);
        finding.terms.extend(thread.subject.iter().map(|mention| mention.key));
        finding.terms.sort_unstable();
        finding.terms.dedup();
        finding.said.score =
            4 * u32::from(sentences.len() == 1) + 4 * u32::from(index < opening) + finding.terms.len().min(3) as u32;
        if let Some((score, answer, thanks)) =
            replies::answer(thread, index, &finding.terms, &line.sentences[sentences.end - 1])
        {
            finding.said.score += score;
            return Some(Finding { kind: Kind::Answered.into(), reply: Some(answer), sequel: thanks, ..finding });
        }
        let tokens = &line.sentences[sentences.end - 1].tokens;
        let is_clear = !finding.terms.is_empty()
            && line.sentences.len() <= OPEN_SENTENCES_MAX
            && (ASKS.occur(tokens) || ASKS_WITH_A_MARK.occur(tokens));
        let is_unheard = opening == thread.lines.len() && opening - index <= 3 && is_clear;
        let is_solved = thread.lines[index + 1..].iter().flat_map(|line| &line.sentences).any(|sentence| {
            sentence
                .tokens
                .iter()
                .any(|token| token.is_any(words!("nevermind" "nvm" "figured" "solved" "found" "mind")))
        });
        (is_unheard && !is_solved).then(|| Finding { identities: line.entry.quote.identities.clone(), ..finding })
    };
    asked.into_iter().filter_map(finding).collect()
}

/// The sentences that put a message's question.
fn question(line: &Line, is_opening: bool, form: Form) -> Option<Range<usize>> {
    let passage = |at: usize| {
        let sentence = &line.sentences[at];
        let tokens = &sentence.tokens[lead_in(&sentence.tokens)..];
        let is_plain = ASKS.occur(&sentence.tokens);
        let is_question = is_plain
            || (form == Form::Chat
                && if is_opening { inverts(&sentence.tokens) } else { stands_alone(&sentence.tokens, sentence.asks) })
            || (sentence.asks
                && (is_opening || (line.parent.is_none() || tokens.len() > 5) && ASKS_WITH_A_MARK.occur(tokens)));
        let is_unmarked = form == Form::Mail && !sentence.asks && !line.text()[sentence.range.clone()].ends_with('.');
        let is_in_brackets = line.text()[sentence.range.clone()].starts_with('(');
        let is_personal = ASKS_BACK.occur(tokens)
            || (!is_plain && form == Form::Chat && TO_THE_READER.occur(tokens))
            || (!is_plain && tokens.first().is_some_and(|first| first.is_any(words!("you" "your"))));
        if !is_question
            || is_unmarked
            || is_in_brackets
            || is_personal
            || (tokens.len() < 3 && !(is_opening && tokens.len() == 2 && tokens[0].is_any(words!("any"))))
            || tokens.len() > 60
            || (IDLE.occur(tokens) && !is_plain)
        {
            return None;
        }
        let leans_back =
            leans_back(tokens) || (!is_opening && tokens.iter().any(|token| token.is_any(words!("here" "so"))));
        let specific = sentence.content_words();
        if specific >= 3 || (specific >= 1 && !leans_back && form == Form::Chat && tokens.len() + specific > 4) {
            let is_aside = !is_opening
                && (leans_back
                    || specific < 2
                    || tokens.iter().any(|token| token.is_any(words!("you" "your"))) && !is_plain);
            return (!is_aside).then_some((2 + u32::from(is_plain) + u32::from(!leans_back), at..at + 1));
        }
        // "Any ideas?" needs the sentence before it.
        let before = at
            .checked_sub(1)
            .filter(|&before| is_opening && line.runs_on(before) && line.sentences[before].content_words() >= 2)?;
        (sentence.range.end - line.sentences[before].range.start <= PASSAGE_BYTES_MAX).then_some((1, before..at + 1))
    };
    (0..line.sentences.len())
        .filter_map(passage)
        .min_by_key(|(merit, _)| std::cmp::Reverse(*merit))
        .map(|(_, sentences)| sentences)
}
