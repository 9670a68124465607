//! How do copies, withheld items and receipts read on a terminal? Each part begins with its own line break.

use std::fmt::Display;

use annals_proto::{MessageId, Position, Treatment};
use annals_retention::{
    aside::Aside,
    copies::Traces,
    erasure::{Resumed, Withholding},
    people::Identity,
};

use crate::render::{counted, number, one_line};

const LISTED_IDS_MAX: usize = 10;

pub fn ids(ids: &[impl Display]) -> String {
    let shown: Vec<_> = ids.iter().take(LISTED_IDS_MAX).map(ToString::to_string).collect();
    let more = (ids.len() - shown.len()) as u64;
    shown.join(", ") + &if more > 0 { format!(" and {} more, which --json lists", number(more)) } else { String::new() }
}

/// Such as "Mentioned in 2 messages: m4, m9", or nothing if there are none.
pub fn listed(lead: &str, noun: &str, all: &[impl Display]) -> String {
    if all.is_empty() { String::new() } else { format!("\n{lead} {}: {}", counted(all.len() as u64, noun), ids(all)) }
}

pub fn copies(copies: &[MessageId], treatment: Treatment, is_done: bool) -> String {
    listed(treatment.in_words(is_done), "other message", copies)
}

/// Of messages that are about to go, or have gone.
pub fn traces(traces: &Traces, treatment: Treatment, is_done: bool) -> String {
    copies(&traces.copies, treatment, is_done)
        + &listed("The name or address stays in", "other message", &traces.mentions)
}

/// Where a purge's words or a redaction's passage stand outside the messages. `lead` says what becomes of them there.
pub fn aside(aside: &Aside, lead: &str) -> String {
    let kept =
        aside.kept.iter().take(LISTED_IDS_MAX).map(|it| format!("\nKept in {}: {}.", it.place, one_line(&it.ground)));
    listed(&format!("{lead} the name or topic of"), "conversation", &aside.conversations)
        + &listed(&format!("{lead} the name or address in"), "profile", &aside.people)
        + &listed(&format!("{lead} the whole of"), "derived item", &aside.derived)
        + &listed(&format!("{lead} the reason given with"), "audit record", &aside.reasons)
        + &listed(&format!("{lead} the terms of"), "audit record", &aside.terms)
        + &kept.collect::<String>()
        + if aside.kept.len() > LISTED_IDS_MAX { "\nKept in more, which --json lists." } else { "" }
        + &listed("Nothing can take it out of", "audit record", &aside.permanent_terms)
}

pub fn kept_out(count: Option<u64>) -> Option<String> {
    let count = count.filter(|&count| count > 0)?;
    Some(format!(
        "Not counted, being hidden, masked or an erased person's: {}. --include-hidden includes those.",
        number(count)
    ))
}

pub fn withheld(all: &[Withholding]) -> String {
    let ground = |it: &Withholding| {
        // A ground that has an end states it.
        let lead = match it.unsure {
            true => "Hidden, and kept only because a part could not be read; `annals erase release` lets them go",
            false => "Hidden, and purged when this ends",
        };
        format!("\n{lead} ({}):", it.ground)
            + &listed(" ", "message", &it.messages)
            + &listed("  parts of", "message", &it.parts)
            + &listed(" ", "profile", &it.profiles)
            + &listed("  the name of", "conversation", &it.conversations)
    };
    all.iter().map(ground).collect()
}

pub fn unsearchable(count: u64) -> String {
    match count {
        0 => String::new(),
        _ => format!(
            "\nWords cannot be found in all of {}. `--where is:unsearchable` selects those.",
            counted(count, "message")
        ),
    }
}

pub fn in_originals(left_out: &[MessageId]) -> String {
    let found = listed("Left out: the words are only in the headers or technical fields of", "message", left_out);
    if found.is_empty() { found } else { found + ". `--where original:WORD` selects those too." }
}

pub fn identities(lead: &str, all: &[Identity]) -> String {
    let line = |it: &Identity| {
        let addresses: String =
            it.addresses.iter().filter(|address| **address != it.name).map(|it| format!(" <{it}>")).collect();
        let name = one_line(&format!("{}{addresses}", it.name));
        format!("\n  {lead}{} {} {name}, {}", it.id, it.channel, counted(it.messages, "message"))
    };
    all.iter().map(line).collect()
}

pub fn receipts(positions: &[Position]) -> String {
    positions.iter().map(|position| format!("\nReceipt: annals receipt show {position}")).collect()
}

pub fn resumed(resumed: &Resumed) -> String {
    if resumed.receipts.is_empty() {
        return String::new();
    }
    format!(
        "\nPurged what erasures and redactions had withheld: {}, parts of {}, {}.{}",
        counted(resumed.messages, "message"),
        number(resumed.parts),
        counted(resumed.profiles, "profile"),
        receipts(&resumed.receipts)
    )
}
