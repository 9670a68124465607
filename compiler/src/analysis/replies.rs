//! Which reply answers a question?
//!
//! A reply that asks back, pleads ignorance or only chimes in is no answer. Of the rest, one that the asker thanks is
//! the likeliest. Who was talking already says as much as the words do.

use std::ops::Range;

use annals_proto::Micros;

use super::{
    cues::{cues, lead_in},
    lexicon::Class,
    questions::{self, PASSAGE_BYTES_MAX},
    sentences::Form,
    talk::{Line, Sentence, Thread},
    tokens::{Token, words},
};
use crate::{
    notes::Excerpt,
    period::{MINUTE, elapsed},
};

/// How many messages after a question may hold its answer.
const REPLIES_MAX: usize = 12;
const PROMPT_LINES_MAX: usize = 4;
const SIMPLE_SENTENCES_MAX: usize = 3;
const SOON: Micros = 15 * MINUTE;
const ANSWER_SCORE_MIN: u32 = 6;
const ANSWER_BYTES_WANTED: usize = 160;

cues! {
    /// A question that begins so goes on from what was said.
    FOLLOWS_ON = ["ah|oh|but|and|or|then|namely|wait|yeah|yes|right|like"];
    ASKS_FOR_AN_AMOUNT = ["when", "how many|much|long|often|big|far|soon", "what|which time|day|date"];
    AMOUNTS = ["@amount|@date|@date+s"];
    /// Said before an answer, or in place of one.
    PLEASANTRIES = ["^ welcome", "^ good|great question $", "^ no worries|problem $", "^ hmm|ah|oh|ha|haha|ugh|ooh $"];
    NO_ANSWER = [
        "not clear to me", "not really? an answer", "^ would|might|may know", "i do not $", "^ does not happen",
        "^ not for me", "unfortunately i", "i can not help|answer|reproduce|tell",
        "i do|did not really? know|understand|follow|remember|recall|get|use|have", "not sure|certain|familiar",
        "no idea|clue", "^ dunno|idk|same|thanks|thank|lol|haha|wow|interesting|congrats|welcome|sorry|nice|cool",
        "me too|neither", "wondering|wondered the|that|this|about", "^ following|bump|+1", "^ would love|like",
        "like to know", "beats|beyond me", "question for the|our", "^ oh and",
        "^ speaking of", "problem|issue i have|am", "^ you are right", "^ i am using|working|running|building",
        "ask|asking|post|posting .. .. mailing list", "i would|had never", "i do not actually|even know",
        "^ i realize|realise|see|mean", "hard for me", "^ but", "^ that is odd|weird|strange|interesting|surprising",
        "^ one sec|second|moment", "^ checking|looking $", "^ hang|hold on $", "same problem|issue|question|error|here",
        "^ good|great question", "i have? never",
        "i am also|curious|interested|wondering|looking|trying|having|getting", "i will|shall|wish|wonder", "let me",
        "^ can|could you", "^ please send|post|share|paste|show|provide", "i would like|love",
    ];
    /// The writer tells of their own affairs.
    NARRATES = [
        "^ i|we am|was|had|did|just|actually|tried|checked|thought|got|want|need|see|agree|like|love", "^ my", "^ wait",
    ];
    ADVISES = [
        "you can|could|should|need|must|want|might|may|cannot", "you have|will to|need|want|have",
        "you probably|just|would|do",
        "^ try|use|see|run|put|add|set|check|look|call|install|remove|make|go|open|pass|change|read|write|send|ask|click|type|delete|do|hold|press",
        "have|take a look", "^ because", "that|this|it is because", "^ it|that|this means|depends|happens",
        "^ there is|are", "^ it|they is|are in|on|under|at|called",
        "the reason|problem|issue|trick|answer|solution|fix|way|easiest|simplest|best",
        "i would|usually|recommend|suggest|use", "is what you|i", "should work|do",
    ];
    YES_OR_NO = [
        "^ yes|no|yep|yup|nope|yeah|sure|absolutely|definitely", "^ then no|yes",
        "^ not really|yet|currently|directly|that|while|unless", "^ i do not? think|believe so",
        "^ it|they|you|we|there @auxiliary not? $", "^ sadly|unfortunately|afraid yes|no|not",
        "^ only|always|never|correct|nah", "^ not necessary|anymore|at|by|without|until|if|since",
    ];
    THANKS = [
        "thanks|thank|thx|ty|cheers", "that|it|this works|worked|helps|helped|explains|fixed|solved",
        "that|this did it|the", "works now|great|perfectly", "^ perfect|awesome|brilliant|excellent", "got|found it",
        "exactly what", "makes sense", "^ gotcha|tysm|bingo|lifesaver|legend", "good to know",
        "appreciate|appreciated it?",
    ];
    UNHELPED = ["but|however|unfortunately|still|though|anyway|already|not|advance"];
}

/// Whether it begins as an answer does.
pub(super) fn responds(tokens: &[Token]) -> bool {
    YES_OR_NO.occur(tokens) || ADVISES.find(tokens).is_some_and(|(start, _)| start <= lead_in(tokens) + 2)
}

/// Whether it leaves a question for someone else to answer.
pub(super) fn passes(tokens: &[Token]) -> bool {
    NO_ANSWER.occur(tokens) || questions::asks_back(tokens)
}

/// How a question was put.
struct Asked {
    has_mark: bool,
    is_formed: bool,
    /// It needs no context.
    is_clear: bool,
    /// Its author came in to ask it. Someone who was already talking mostly asks about what was just said.
    is_fresh: bool,
    /// It is short, so there is little else that the first reply could be about.
    is_simple: bool,
    wants_yes_or_no: bool,
}

/// What speaks for a reply.
struct Reply {
    /// To the question, or after an aside such as "which version?" and its answer.
    is_direct: bool,
    /// Its author came in only to reply, or its source says that it is a reply.
    is_meant: bool,
    /// The first to say anything.
    is_first: bool,
    /// The first, or the first that is meant, soon after a simple question.
    is_prompt: bool,
    /// It comes in the midst of talk that was going on anyway.
    is_astray: bool,
    is_soon: bool,
    is_short: bool,
    breaks_silence: bool,
    is_thanked: bool,
    shared_terms: u32,
    advises: bool,
    /// It says yes or no, where that was asked for.
    decides: bool,
    /// It has code, a number or an address.
    points: bool,
    narrates: bool,
}

impl Asked {
    fn new(thread: &Thread, index: usize, question: &Sentence) -> Self {
        let (first, line) = (&thread.lines[0], &thread.lines[index]);
        let (is_formed, is_clear) = (questions::is_formed(question), questions::stands_alone(&question.tokens, true));
        let is_fresh = first.breaks_silence()
            && thread.lines[..index].iter().all(|earlier| earlier.author() == line.author())
            && (is_clear || !first.text().trim_start_matches('<').starts_with('@'))
            && !FOLLOWS_ON.occur(&question.tokens[..1]);
        let is_simple = thread.form == Form::Chat && line.sentences.len() <= SIMPLE_SENTENCES_MAX && is_formed;
        let wants_yes_or_no = question.tokens.get(lead_in(&question.tokens)).is_some_and(|first| {
            first.is_any(words!("is" "are" "can" "could" "does" "do" "should" "has" "will" "would"))
        });
        Self { has_mark: question.asks, is_formed, is_clear, is_fresh, is_simple, wants_yes_or_no }
    }
}

impl Reply {
    /// Whether it is about the question at all.
    fn bears_on(&self, asked: &Asked, form: Form) -> bool {
        let signs = self.shared_terms + u32::from(self.advises) + u32::from(self.is_thanked);
        let is_telling = self.decides || signs > 1;
        if form != Form::Chat {
            // Any mail on a subject shares a term with it.
            self.is_direct && asked.is_formed && is_telling
        } else if self.is_astray {
            false
        } else if !asked.is_formed {
            let offers_help = self.advises && self.is_soon && self.is_first && self.breaks_silence;
            self.is_thanked || (asked.is_fresh && (signs > 1 || (self.decides && asked.has_mark) || offers_help))
        } else if signs == 0 && !self.decides {
            let is_expected = asked.is_clear || (self.breaks_silence && !asked.wants_yes_or_no);
            self.is_prompt && self.is_soon && self.is_short && !self.narrates && is_expected
        } else if self.narrates && !self.advises && !self.points && !self.is_thanked {
            false
        } else if asked.is_fresh {
            self.is_prompt || self.is_first || self.is_thanked || is_telling
        } else {
            self.is_prompt || (is_telling && (asked.is_clear || self.is_thanked))
        }
    }

    fn score(&self) -> u32 {
        let merits = [
            (3, self.is_direct),
            (1, self.is_first || self.is_prompt),
            (1, self.is_meant),
            (2, self.is_prompt),
            (2, self.advises),
            (3, self.decides),
            (4, self.is_thanked),
        ];
        merits.into_iter().filter(|(_, has)| *has).map(|(merit, _)| merit).sum::<u32>() + self.shared_terms.min(2)
    }
}

/// Whether `reply` holds the amount or the name that `question` asks for.
fn is_of_the_kind(question: &[Token], reply: &[Token]) -> bool {
    let wants_a_name = question.iter().any(|token| token.is_any(words!("who" "whose")));
    (ASKS_FOR_AN_AMOUNT.occur(question) && AMOUNTS.occur(reply))
        || (wants_a_name && reply.iter().any(|token| token.class == Class::GivenName))
}

/// Of the question in the line at `index`: its answer's score, the answer, and the asker's thanks.
pub(super) fn answer(
    thread: &Thread,
    index: usize,
    terms: &[u64],
    question: &Sentence,
) -> Option<(u32, Excerpt, Option<Excerpt>)> {
    let (lines, asker, asked) = (&thread.lines, thread.lines[index].author(), Asked::new(thread, index, question));
    let is_in_the_midst = lines[..index].iter().any(|line| line.author() != asker);
    let (mut best, mut replies) = (None::<(u32, Excerpt, Option<Excerpt>)>, 0);
    let (mut is_first, mut was_meant, mut has_moved_on) = (true, false, false);
    for (at, line) in lines.iter().enumerate().skip(index + 1).take(REPLIES_MAX) {
        if line.author() == asker {
            // Once they ask something else or give thanks, later replies are about something else.
            has_moved_on |=
                replies > 0 && line.sentences.iter().any(|sentence| sentence.asks || THANKS.occur(&sentence.tokens));
            continue;
        }
        let is_near = at <= index + PROMPT_LINES_MAX;
        let is_direct = line.parent.is_some_and(|parent| {
            parent >= index
                && (lines[index..=parent].iter().all(|line| line.author() == asker)
                    || (is_first && !has_moved_on && is_near))
        });
        // Whoever gives thanks is answering someone else.
        let is_grateful = |it: &Sentence| it.tokens.first().is_some_and(|first| first.is_any(words!("thanks" "thank")));
        if line.entry.by_bot
            || (has_moved_on && !is_direct)
            || (thread.form == Form::Chat && line.sentences.iter().any(is_grateful))
        {
            continue;
        }
        replies += 1;
        let Some(sentences) = gist(line, terms, thread.form) else { continue };
        let said = &line.sentences[sentences.clone()];
        let decides = asked.wants_yes_or_no && YES_OR_NO.occur(&said[0].tokens) && (is_direct || replies <= 2);
        let points = said
            .iter()
            .flat_map(|it| &it.tokens)
            .any(|token| token.is_code || token.class == Class::Number || line.text()[token.range()].contains("://"));
        let is_exact = points || is_of_the_kind(&question.tokens, &said[0].tokens);
        let substance: usize = said.iter().map(Sentence::content_words).sum();
        // "No" answers some other question than "which?".
        let is_misplaced = question.tokens[0].is_any(words!("what" "which" "where" "who" "why"))
            && said[0].tokens.first().is_some_and(|first| first.is_any(words!("yes" "no" "nope" "yep")))
            && said[0].tokens.get(1).is_none_or(|next| next.is_parted);
        if (substance == 0 && !decides && !is_exact) || is_misplaced {
            continue;
        }
        let is_shared = |key: &&u64| said.iter().flat_map(|it| &it.mentions).any(|mention| mention.key == **key);
        let shared_terms = terms.iter().filter(is_shared).count() as u32;
        let (thanks, is_stated, breaks_silence) =
            (thanks(thread, at, asker), line.entry.is_reply, line.breaks_silence());
        let is_meant = line.parent == Some(index) && ((is_stated && index == 0) || (asked.is_clear && breaks_silence));
        let is_tied =
            asked.is_fresh || is_meant || (thanks.is_some() && (at == index + 1 || (asked.is_clear && is_direct)));
        let gap = elapsed(lines[index].entry.quote.sent_at, line.entry.quote.sent_at);
        let is_soon = is_stated || gap.is_none_or(|gap| gap < SOON);
        // With no term in common, only its place ties it to the question, or that its author asked back.
        let asked_back = |it: &Line| it.author() == line.author() && it.sentences.iter().any(|said| said.asks);
        let is_placed = at == index + 1 || (is_soon && (at == index + 2 || lines[index..at].iter().any(asked_back)));
        let reply = Reply {
            is_direct,
            is_meant,
            is_first,
            is_prompt: asked.is_simple && is_near && ((asked.is_fresh && is_first) || (is_meant && !was_meant)),
            is_astray: !(is_stated || (is_tied && ((is_direct && is_placed) || shared_terms > 0))),
            is_soon,
            is_short: line.sentences.len() <= SIMPLE_SENTENCES_MAX,
            breaks_silence,
            is_thanked: thanks.is_some(),
            shared_terms,
            advises: said.iter().any(|sentence| ADVISES.occur(&sentence.tokens)),
            decides,
            points,
            narrates: NARRATES.occur(&said[0].tokens),
        };
        (is_first, was_meant) = (false, was_meant || is_meant);
        let score = reply.score() + u32::from(is_exact) + u32::from(substance >= 3);
        // A question in the midst of talk is more often an aside, and what follows it something else.
        let is_enough = score >= ANSWER_SCORE_MIN + u32::from(is_in_the_midst && !reply.is_prompt);
        if is_enough && reply.bears_on(&asked, thread.form) && best.as_ref().is_none_or(|(known, ..)| *known < score) {
            best = Some((score, line.passage(sentences), thanks));
        }
    }
    best
}

/// The sentences of a reply that carry its answer. `None` if it is no answer.
fn gist(line: &Line, terms: &[u64], form: Form) -> Option<Range<usize>> {
    let is_greeting = |sentence: &Sentence| {
        let is_polite = |token: &Token| {
            matches!(token.class, Class::GivenName) || token.is_any(words!("hi" "hello" "hey" "dear" "all"))
        };
        sentence.tokens.iter().all(is_polite) && line.sentences.len() > 1
            || PLEASANTRIES.occur(&sentence.tokens) && sentence.tokens.len() <= 3
            || sentence.tokens[0].is_any(words!("hi" "hey" "hello" "dear")) && sentence.tokens.len() <= 4
    };
    let declines = |sentence: &Sentence| {
        let words = &line.text()[sentence.range.clone()];
        let is_aside = words.starts_with('(') && words.contains(' ') && words.trim_end_matches('.').ends_with(')');
        is_aside || sentence.asks || NO_ANSWER.occur(&sentence.tokens) || questions::asks_plainly(&sentence.tokens)
    };
    let first = line.sentences.iter().position(|sentence| !is_greeting(sentence))?;
    let merit = |at: &usize| {
        let sentence = &line.sentences[*at];
        let shared = sentence.mentions.iter().any(|mention| terms.contains(&mention.key));
        let is_first = *at == first && (form == Form::Chat || YES_OR_NO.occur(&sentence.tokens));
        std::cmp::Reverse(
            u32::from(is_first) * 4
                + u32::from(ADVISES.occur(&sentence.tokens)) * 2
                + u32::from(shared)
                + u32::from(*at == first),
        )
    };
    let start =
        (first..line.sentences.len().min(first + 8)).filter(|&at| !declines(&line.sentences[at])).min_by_key(merit)?;
    if declines(&line.sentences[first]) && !ADVISES.occur(&line.sentences[start].tokens) {
        return None;
    }
    let length = |end: usize| line.sentences[end].range.end - line.sentences[start].range.start;
    let mut last = start;
    while length(last) < ANSWER_BYTES_WANTED
        && line.runs_on(last)
        && length(last + 1) <= PASSAGE_BYTES_MAX
        && !line.sentences[last + 1].asks
    {
        last += 1;
    }
    Some(start..last + 1)
}

/// If the asker's next message thanks the reply at `at`.
fn thanks(thread: &Thread, at: usize, asker: u64) -> Option<Excerpt> {
    let helper = thread.lines[at].author();
    let (next, line) = thread.lines.iter().enumerate().skip(at + 1).take(4).find(|(_, line)| line.author() == asker)?;
    let is_for_helper = line.parent.map_or(next == at + 1, |parent| thread.lines[parent].author() == helper)
        || thread.lines[at..next].iter().all(|line| line.author() == helper);
    let opening = &line.sentences[..line.sentences.len().min(3)];
    let thanks = opening.iter().position(|sentence| THANKS.occur(&sentence.tokens))?;
    let is_helped = !opening.iter().any(|sentence| sentence.asks || UNHELPED.occur(&sentence.tokens));
    (is_for_helper && is_helped).then(|| line.passage(thanks..thanks + 1))
}
