//! What does the first page of an answer to an access request say? Each thing that article 15 of the GDPR lists: what
//! Annals knows of it, or else that the organisation must add it.

use std::collections::BTreeSet;

use annals_proto::{Micros, RetentionRule};

use super::{
    Format, Items, Preview,
    holdings::{Disclosure, Holdings},
    table::joined,
};
use crate::policy::period::{in_words, timestamp};

const RIGHTS: &str = "You may ask for your data to be corrected or erased, ask for its use to be restricted, and object to \
    its use. You may complain to a supervisory authority, such as that of the country in which you live or work.";
const DECISIONS: &str = "The archive makes no automated decision about you. It deletes messages by the rules above, and \
    may summarise who said what for those who are allowed to read the messages.";
const TO_ADD: &str = "[The archive does not record this. The organisation must add it before sending.]";

fn day(at: Micros) -> String {
    timestamp(at).map_or("an unknown date".into(), |at| at.strftime("%-d %B %Y").to_string())
}

/// No name can begin a line of its own.
fn item(text: String) -> String {
    format!("- {}", text.replace(char::is_control, " "))
}

fn rule_in_words(rule: &RetentionRule) -> Option<String> {
    let periods = [("kept for", rule.keep_for), ("deleted after", rule.delete_after)];
    let periods =
        Vec::from_iter(periods.into_iter().filter_map(|(lead, period)| Some(format!("{lead} {}", in_words(period?)))));
    let basis = if rule.legal_basis.is_empty() { String::new() } else { format!(" ({})", rule.legal_basis) };
    (!periods.is_empty()).then(|| item(format!("Some messages are {}{basis}.", periods.join(", and "))))
}

pub(super) fn page<'a>(
    holdings: &Holdings<'_>,
    items: &Items<'_>,
    Preview { counts, look_alikes, .. }: &Preview,
    sources: &BTreeSet<String>,
    disclosures: impl Iterator<Item = &'a Disclosure>,
) -> String {
    let (subject, request) = (holdings.subject, items.contents.request);
    let counted = |all: &[(&str, u64)]| {
        Vec::from_iter(all.iter().filter(|it| it.1 > 0).map(|(what, count)| item(format!("{what}: {count}"))))
    };
    let mut held = counted(&[
        ("Messages that you wrote", holdings.written),
        ("Messages that were addressed to you", holdings.received),
        ("Other messages that name you, or are in your mailbox or your conversations", holdings.others),
        ("Their attachments", counts.attachments),
        ("Your reactions", holdings.reactions.len() as u64),
        ("Your profiles, with names and addresses", subject.identities.len() as u64),
    ]);
    held.extend(holdings.dates.map(|(first, last)| format!("The messages date from {} to {}.", day(first), day(last))));
    held.push(
        "A copy is in this folder. person.json has your profiles and reactions, and manifest.json lists every file."
            .into(),
    );
    held.extend(
        (!subject.called.is_empty()).then(|| item(format!("Looked for as: {}", joined(&subject.called)))[2..].into()),
    );
    let mut left_out = counted(&[
        ("Messages in which passages or other people's details are masked", counts.masked + counts.masked_for_export),
        ("Addresses and mailboxes that are named like you, and were not taken for yours", look_alikes.len() as u64),
        ("Messages that are withheld as privileged", counts.withheld),
        ("Messages that are deleted or hidden, and still stored", counts.hidden_left_out),
        ("Messages with a part that could not be searched for your name", counts.unsearchable),
    ]);
    left_out.extend(left_out.is_empty().then(|| "Nothing that was found is left out.".into()));
    let mut recipients = vec![
        "Colleagues can read what they could read at its source, and appointed officers can read all of it.".into(),
    ];
    recipients.extend(disclosures.map(|it| {
        item(format!(
            "On {}, some of it was exported for {}.",
            day(it.at),
            it.recipient.as_deref().unwrap_or("a recipient who was not recorded")
        ))
    }));
    let mut kept = Vec::from_iter(BTreeSet::from_iter(items.rules.policy().rules.iter().filter_map(rule_in_words)));
    kept.push("A message that no rule deletes is kept until someone does. One that is needed for a legal claim is kept until that ends.".into());
    kept.extend(
        matches!(request.format, Format::Jsonl | Format::Csv).then(|| "Each message gives its own dates.".into()),
    );
    let sections = [
        ("What is held about you", held),
        ("What this copy leaves out", left_out),
        ("Where it came from", sources.iter().cloned().map(item).collect()),
        ("Why it is held", vec![TO_ADD.into()]),
        ("Who has had it", recipients),
        ("Transfers to other countries, and their safeguards", vec![TO_ADD.into()]),
        ("How long it is kept", kept),
        ("Automated decisions", vec![DECISIONS.into()]),
        ("Your rights", vec![RIGHTS.into()]),
    ];
    let name = subject.name.replace(char::is_control, " ");
    let head = format!("Your personal data\n\nFor {name}, under article 15 of the GDPR, as of {}.\n", day(items.now));
    let sections =
        sections.map(|(title, lines)| format!("\n{title}\n{}\n{}\n", "-".repeat(title.len()), lines.join("\n")));
    head + &sections.concat()
}
