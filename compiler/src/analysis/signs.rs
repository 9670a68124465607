//! How strongly do a sentence's words suggest that something has been decided?
//!
//! Few decisions say "we decided". Most show several weaker signs at once: a course of action, the talk that led to it,
//! the day from which it holds, what it replaces. Each sign counts once, and none counts after a hedge.

use std::sync::LazyLock;

use super::{
    cues::{Cues, begins_clause, cues},
    lexicon::Class,
    tokens::{Token, words},
};

/// The weight that makes a decision.
pub(super) const ENOUGH: i32 = 4;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sign {
    /// It says that there is a decision.
    Declared,
    /// The same, in words that only chat uses so.
    Called,
    /// The group takes, keeps or leaves a course.
    Course,
    /// The group will do something.
    Intent,
    /// Something is to happen or to be so, by nobody's hand.
    Outcome,
    Deliberation,
    Closure,
    TakesEffect,
    /// What the group will do is of the kind that gets decided.
    Plan,
    /// It holds for every case.
    Scope,
    /// It follows from a reason.
    Consequence,
    Contrast,
    Notice,
    Date,
    Doubt,
    Personal,
}

#[rustfmt::skip]
const SIGNS: [(Sign, i32, &[&str]); 16] = [
    (Sign::Declared, 4, &[
        "we|@group have|has|had? @adverb? @adverb? decided|agreed|voted|resolved|opted|elected @date|yesterday|earlier? to|that|on|against|for|not|we|the|in",
        "we|@group have|has? @adverb? settled|standardised|standardized|landed|aligned on",
        "we|@group have|has? @adverb? chose|chosen|picked|selected|adopted",
        "we|@group have|has? @adverb? approved|ratified|okayed|greenlit|green-lit|vetoed @determiner|your|@amount",
        "we|@group have|has? @adverb? ruled out|that|against|in", "@group have|has? @adverb? signed off",
        "came|come down .. favour|favor|side|against",
        "we .. .. and we? have? @adverb? decided|agreed|settled to|that|on|against",
        "it has|is|was @adverb? been? decided|agreed|settled|resolved that|to|then",
        "it|that is @adverb? settled|decided|agreed|official $", "that settles|decides it|that|the",
        "decision has|was|is been? made|taken|final|in $", "decision has|was been? made|taken to|that",
        "decision has|was|is to|that", "we|@group have|has? made|reached|taken the|a|our final? decision",
        "we have? come|came to a|an|the decision|agreement", "made up our mind|minds",
        "we are|will be? @adverb? going|sticking|staying with", "we will go|stick|stay with",
        "we are|will be? going|go ahead",
        "we are now|officially? reversing|switching|dropping|adopting|retiring|cancelling|canceling|postponing|discontinuing|deprecating|scrapping|freezing|abandoning|migrating",
        "we will no longer", "we will not be supporting|offering|renewing|using|shipping|hiring|holding",
        "^ from now|today|tomorrow|monday|next", "^ going forward .. will|must", "^ effective immediately|@date|from",
        "^ as of|from @date|next .. will|must", "^ change of plan|plans", "consensus .. is|was to",
        "^ final call|decision|verdict $", "outcome|result of the vote",
        "motion|proposal|application|request|budget|plan is|was|has? been? carried|carries|approved|rejected|accepted",
        "motion|proposal has? passed|passes", "we have|got the? green|go-ahead", "^ green light",
        "let us go|stick|stay with",
    ]),
    (Sign::Called, 4, &[
        "^ decision|verdict|outcome|ruling from|of|after|on|for|re|about .. * $",
        "^ the|our? @verdict made|time|reached? $", ", the|our|my|final|executive|official|team|group @verdict $",
        ", the|our|final decision|verdict|ruling .. is|was|stands", "^ going|moving forward !with|on",
        ", final answer|word|call|say", "is|are final $", ", new policy|rule|plan|process",
        ", policy|rule change|update", "^ decided|settled|opted|landed on|against|for",
        "^ decided|settled|approved then? $", "poll|vote|votes|voting 's|is|are|has closed|in $",
        "i have decided that|we|against", "made|making|make the|a|an executive|final? call|decision",
        ", my|our call is to|we", ", calling it $", "i am calling it|this", "locking it|this|that in|down",
        "^ locking in", "is|are locked in $", "lock it|this|that in", "done deal", "case closed",
        "end of discussion|debate|story", "enough debate|discussion|bikeshedding|talk|back", "that is that $",
        "not up for debate|discussion", "is|are a go|no-go $", "off the table", "pull|pulling|pulled the plug|trigger",
        "gave|given|got|have .. go-ahead|greenlight|sign-off|blessing", "gave|given|got .. green|thumbs light|up",
        "signed off on", "we ended|wound up going|choosing|picking|agreeing|deciding|settling", "we went with|for",
        "the winner is", "won|wins the vote|poll", "ayes have it", "that is what we are|will !@muse|@muse+ing",
        "that is the plan|decision|call", "from now|here on", "henceforth",
        "debate|discussion|bikeshedding is over|closed|settled", "we have a winner|decision|verdict",
        "that is a yes|no to|on|for", "consider .. @ruled|retired|closed|settled|decided|dropped",
        "@group|we have|has? said no|yes to", "we|@group have|has? @adverb? turned down",
        "we|@group have|has? @adverb? concluded|determined that|we", "we have|are @adverb? committed|committing to",
        "we have? opted|bowed|pulled out", "vote|poll was|went|came|ended", "we are all in on",
    ]),
    (Sign::Course, 4, &[
        "we are @adverb? not? @adverb? @change+ing", "we will @adverb? not? @adverb? @change",
        "we will not? be @change+ing", "we are not? @adverb? going|gonna to? @change",
        "we are not|no longer? going|doing with|ahead|forward|for|the|a", "we are no longer",
        "we are|will be? going? to|gonna? hold|holding off", "we are|will pass|passing on", "we are going for|back",
        "is|are|was|were|been|got|being|be @adverb? @ruled", "is|are officially|hereby",
        "approved|okayed|vetoed|greenlit|authorised|authorized the|our|a|an",
        ", going|sticking|staying with @determiner? *",
        "i am @adverb? axing|cancelling|canceling|shelving|scrapping|approving|postponing|vetoing|freezing",
    ]),
    (Sign::Intent, 2, &[
        "we will @adverb? not? !@muse|@adverb|not|probably|never *",
        "we are @adverb? not? !@muse+ing|using|going|running *ing", "we are not? going|gonna to? !to|@muse *",
        "we will be !@muse+ing *ing", ", we @change|@act !not|to", "we have @adverb? gone|@act+ed with|for|@determiner",
        "^ went with|for", "we are saying no|yes", "let us lock", ", let us just? not? @change|@act",
        "^ @change+ing @determiner|to|with|back", "let us call|name it",
        ", scrap|scratch|cancel|kill|ship|drop|cut|keep|shelve|postpone|skip @determiner", "plan is to",
        "^ not going to", "^ merging", "we are done with", ", we have @adverb? !migrated|moved|switched @change+ed",
        "^ vote|poll result|results $", "@group will !@muse *", "go ahead and|with", "i am @adverb? @change+ing",
    ]),
    (Sign::Outcome, 2, &[
        "is|are @adverb? being|getting @change+ed|@act+ed|cut|put",
        "will @adverb? not? be @change+ed|@act+ed|cut|put|held|frozen|owned|handled|done",
        "is|are @adverb? @change+ing|happening|going to|on|back|away|ahead|in",
        "is|are @adverb? frozen|deferred|delayed|paused|parked|retired|suspended|pushed|moved|capped|extended|mandatory|compulsory|forbidden|off-limits",
        "is|are now required|optional|the|our", "ends !up",
        "stays|stay|remains|moves|closes|wins|won|becomes|ships|launches|starts|leads|happens|goes",
        "gets @change+ed|cut", "is|are out|off|in $", "is|are on hold|ice",
        "will !do|go|take|make|give|use|run|put @change|@act|own|lead|now|no|expire", "will be called|named",
        "deadline|date|limit|default|policy|price is now", "answer .. is yes|no $",
        ", no * after|before|on|without|until", ", no more",
        "no longer get|gets|@act|@act+s|@change|allowed|required|need|needs", "will be in|on|at|held",
        "gets the job|contract|role|nod", "the name|date|venue is",
        "@change+s|@act+s on|at|from|until|between @date|the",
        ", all|every|any|everyone|nobody .. .. must|needs|need|gets|get|goes|go|requires|require|will|should|has|have",
        "is a no|yes $",
    ]),
    (Sign::Deliberation, 2, &[
        ", after|per|following|from|in|at .. .. @meeting|@meeting+s", "out of .. @meeting", ", had .. @meeting",
        ", after .. weighing|comparing|discussing|talking|reviewing|considering|thinking|sleeping|hearing|looking|consideration|thought|forth",
        ", talked|spoke|discussed|chatted|met|synced|checked|confirmed|cleared|aligned|huddled with|to|it|this|things",
        "we have? @adverb? talked|spoke|discussed|chatted|met|synced|debated|weighed|voted|compared|reviewed",
        "and i have? talked|spoke|discussed|chatted|met|synced|went", "as discussed|agreed|decided", "slept on it",
        "^ per *", "ran it|this by|past", "sign-off|approval received|from",
        "everyone|everybody|most preferred|wanted|liked|voted", "thought it|about over|it", "convinced|persuaded me|us",
        "heard back|everyone", "poll|vote|votes|voting|results 's|is|are|has closed|in|done|over",
        "conclusion|upshot|takeaway|recap from|of|after .. @meeting", "votes to|for|against", "unanimous|unanimously",
        "everyone|everybody|all|both .. .. board|agrees|agree|agreed|prefer|happy|fine|favour|favor",
        "no|nobody|without one? objections|objection|objected", "@group 's call|decision",
        "@group says|said|wants|confirmed",
    ]),
    (Sign::Closure, 2, &[
        "^ the|final|quick? @upshot $", "^ the? @upshot from|of|after|on|for",
        "^ confirmed|resolved|final|official|sold $", "official word|now|policy",
        "verdict|ruling|settled|finalised|finalized|unanimous|unanimously", "the|a|our decision|winner",
        "reached|have|got an? agreement|consensus", "the .. debate", "voted down|in|for|against|out",
        "for|of the? record", "so be it", "heard enough", "end of that|it $", "narrowed it down",
        "call is|'s|has|was been? made", "^ right|ok|okay|alright|fine then", "that is sorted|resolved|final $",
        "that is the one $", ", period $", "everyone|everybody|we is|are all? clear", "be done with it",
        ", we have? @adverb? decided|agreed|settled|opted to|that|on|against|we",
        ", decided|agreed|settled|opted to|on|against", ", decided that|we", "to confirm|recap|summarise|summarize $",
        "bottom line", "closing|close|wrapping|wrap this|the|it .. out|loop|up|thread", "no exceptions", "for good $",
        "after all $", "in the end", "once and for all", "officially", "moving on $", "full stop",
        "conclusion .. is|was",
    ]),
    (Sign::TakesEffect, 2, &[
        "starting|beginning|effective from|on|in|with? the? @date|next|this|now|immediately",
        "as of|from the? @date|next|this|now", "going|moving forward", "from @date|next|this .. on|onward|onwards",
        "from here $", "until further notice", "with immediate effect",
        ", from|starting|beginning|effective @date|next", "^ from|starting|beginning|effective the? * of? @date",
    ]),
    (Sign::Plan, 1, &[
        "we will @adverb? not? @act", "we will not? be @act+ing",
        "we are @adverb? not? !using|running|doing|going|building|setting @act+ing", "we are not? going|gonna to? @act",
        "^ sticking|staying|dropping|cancelling|canceling|postponing|scrapping|shelving|freezing|switching|merging|moving|killing|cutting to|with|the|our",
        "on hold|ice", "will not be @change+ed", "^ not going to @change|@act",
    ]),
    (Sign::Scope, 1, &[
        "for|to|on|across all|every|everyone|everybody", "all new|future",
        "company-wide|team-wide|org-wide|permanently|indefinitely", "across the board",
    ]),
    (Sign::Consequence, 1, &[
        "so we|that|the|our|no|let|it", "^ given|since|based|considering", "therefore", "which means we",
    ]),
    (Sign::Contrast, 1, &["instead", "rather than", "no longer", "anymore", "in favour|favor of", "for now", "then $"]),
    (Sign::Notice, 1, &[
        "^ ok|okay|alright|right|fine|fyi|psa|announcement|announcing|reminder|news", "^ heads up", "^ agreed|done $",
        "^ heads-up", "so you|everyone know|knows", "letting you|everyone", "^ team|all|everyone|folks $",
    ]),
    (Sign::Date, 1, &["@date|@date+s", "next|this @period", "end of", "for|to|until|till the? next"]),
    (Sign::Doubt, -3, &[
        "if|unless|whether|maybe|perhaps|probably|might|could|would|hopefully|suppose|seems|seem|apparently|presumably|likely|usually|sometimes|someday|eventually",
        "i think|guess|thought|believe|hope|assume|wonder", "not sure",
    ]),
    (Sign::Personal, -1, &["i|my|you|your"]),
];

static CUES: LazyLock<Cues> = LazyLock::new(|| Cues::new(&SIGNS.map(|(_, _, cues)| cues)));

cues! {
    /// They reach to the end of the sentence.
    SUPPOSES = [
        "if|unless|whether|suppose|assuming|maybe|perhaps|probably|might|hopefully|until|once|when|whenever",
        "not sure|yet", "i think|guess|thought|believe|hope|assume",
    ];
    /// They reach to the end of their clause.
    EMBEDS = [
        "not|never|no|said|says|say|told|telling|announced|what|how|which|why|where|would|because|since|before|like",
        "as !of|discussed|agreed|decided", "after .. has|have",
    ];
}

/// Whether what comes before a cue makes it less than a fact.
pub(super) fn is_hedged(before: &[Token]) -> bool {
    SUPPOSES.occur(before) || EMBEDS.occur(before)
}

#[derive(Clone, Copy, Default)]
pub(super) struct Signs(u32);

impl Signs {
    /// `tokens` are a sentence of `text`.
    pub fn of(text: &str, tokens: &[Token]) -> Self {
        let mut signs = Self::default();
        CUES.search(tokens, |list, start, _| {
            let (sign, weight, _) = SIGNS[list];
            if !signs.has(sign) && (weight < 2 || is_asserted(text, tokens, start)) {
                signs = signs.with(sign);
            }
            None::<()>
        });
        signs
    }

    pub fn has(self, sign: Sign) -> bool {
        self.0 & 1 << sign as u32 != 0
    }

    pub fn with(self, sign: Sign) -> Self {
        Self(self.0 | 1 << sign as u32)
    }

    /// With those of another sentence's signs that speak for the whole of a short message.
    pub fn beside(self, other: Self) -> Self {
        let shared =
            [Sign::Deliberation, Sign::Closure, Sign::TakesEffect, Sign::Notice, Sign::Contrast, Sign::Personal];
        shared.into_iter().filter(|&sign| other.has(sign)).fold(self, Self::with)
    }

    pub fn weight(self) -> i32 {
        let is_said = self.has(Sign::Declared) || self.has(Sign::Called);
        let weights = SIGNS.iter().filter(|(sign, ..)| self.has(*sign)).map(|(_, weight, _)| *weight);
        // "We are dropping it" is an intent too, and is one sign.
        let ways =
            [Sign::Course, Sign::Intent, Sign::Outcome].into_iter().filter(|&sign| self.has(sign)).count() as i32;
        let is_turn = self.has(Sign::Intent) && self.has(Sign::Contrast);
        let is_about_something = is_said || ways > 0 || self.has(Sign::Closure) || self.has(Sign::TakesEffect);
        let sum = weights.filter(|&weight| weight > 0 || !is_said).sum::<i32>();
        if is_about_something { sum - (ways - 1).max(0) + i32::from(is_turn) } else { 0 }
    }
}

/// Whether the words from `start` on are the author's own claim, and neither supposed, quoted nor an aside.
fn is_asserted(text: &str, tokens: &[Token], start: usize) -> bool {
    let clause = (0..=start).rfind(|&at| begins_clause(tokens, at)).unwrap_or(0);
    let opened = text[..tokens[0].start as usize].trim_end_matches(['"', '“', '(']).len();
    let before = &text[opened..tokens[start].start as usize];
    let is_quoted = before.matches(['"', '“', '”']).count() % 2 == 1 || before.rfind('(') > before.rfind(')');
    // "The plan that we agreed to" decides nothing now.
    let is_relative = start > clause + 1
        && tokens[start - 1].is_any(words!("that"))
        && !matches!(tokens[start - 2].class, Class::Grammar | Class::Verb);
    // Nor do "the patches we will ship", and what only the writer or the reader will do.
    let sets_the_scene = words!("after" "in" "at" "on" "per" "following" "during" "for" "from" "as" "given" "based" "with" "starting" "this" "last" "next");
    let follows = |words: &[u64]| start > 0 && tokens[start - 1].is_any(words);
    let is_reduced = start > clause + 1
        && tokens[start].is_any(words!("we"))
        && tokens[start - 2].is_any(words!("the" "a" "any" "all" "some"))
        && !tokens[clause].is_any(sets_the_scene);
    let is_own = tokens[start].is_any(words!("will")) && (start == 0 || follows(words!("i" "you")));
    !is_quoted
        && !is_relative
        && !is_reduced
        && !is_own
        && !SUPPOSES.occur(&tokens[..start])
        && !EMBEDS.occur(&tokens[clause..start])
}
