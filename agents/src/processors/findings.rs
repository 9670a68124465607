//! What is a program told, and which of its answers are taken?

use std::collections::{BTreeSet, HashMap};

use annals_archive::{Access, Message, Reader, Result, Standing};
use annals_proto::{MessageId, Processor};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{ProgramError, current_items};

/// Of one message. A document's first pages are enough to label it.
const TEXT_BYTES_MAX: usize = 64 << 10;
const LABEL_BYTES_MAX: usize = 200;

/// A label, or a claim with the words that it rests on.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Finding {
    pub id: MessageId,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claim: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
struct Body {
    findings: Vec<Finding>,
}

pub(super) fn input(reader: &Reader, messages: &[Message], access: &Access) -> Result<Vec<u8>> {
    let (mut lines, mut authors) = (Vec::new(), HashMap::new());
    let place = messages.first().and_then(|first| first.row.conversations().find(|&place| access.covers(place)));
    let conversation = place.map(|id| reader.conversation(id)).transpose()?.flatten().map(|found| found.name);
    for message in messages {
        let author = message.row.author();
        if let Some(id) = author.filter(|id| !authors.contains_key(id)) {
            authors.insert(id, reader.person(id)?.filter(|person| !person.withheld).map(|person| person.name));
        }
        let line = json!({
            "id": message.id,
            "conversation": conversation,
            "author": author.and_then(|id| authors[&id].as_ref()),
            "sent_at": message.row.sent_at().and_then(|at| Timestamp::from_microsecond(at).ok()),
            "subject": message.current().map(|version| &version.subject),
            "text": message.text()[..message.text().floor_char_boundary(TEXT_BYTES_MAX)],
        });
        lines.extend(format!("{line}\n").bytes());
    }
    Ok(lines)
}

/// One bad line refuses the batch, since a program that is half right cannot be told from one that is wrong.
pub(super) fn read(output: &[u8], shown: &[Message]) -> std::result::Result<Vec<Finding>, ProgramError> {
    let lines = annals_extract::text::without_mark(output).split(|&byte| byte == b'\n');
    let lines = (1..).zip(lines).filter(|(_, text)| !text.trim_ascii().is_empty());
    lines.map(|(line, text)| finding(text, shown).map_err(|flaw| ProgramError::BadLine { line, flaw })).collect()
}

fn finding(line: &[u8], shown: &[Message]) -> std::result::Result<Finding, &'static str> {
    const SHAPE: &str = "is not an object with `id` and either `label`, or `claim` and `quote`";
    let finding: Finding = serde_json::from_slice(line).map_err(|_| SHAPE)?;
    let message =
        shown.iter().find(|message| message.id == finding.id).ok_or("names a message that it was not shown")?;
    let is_blank = |text: &String| text.trim().is_empty();
    match (&finding.label, &finding.claim, &finding.quote) {
        (Some(label), None, None) if is_blank(label) || label.len() > LABEL_BYTES_MAX => {
            Err("has a label that is empty or over 200 bytes")
        }
        (None, Some(claim), Some(quote)) if is_blank(claim) || is_blank(quote) => Err("has an empty claim or quote"),
        (None, Some(_), Some(quote))
            if !message.current().is_some_and(|it| it.text.contains(quote) || it.subject.contains(quote)) =>
        {
            Err("has a quote that is not in the message")
        }
        (Some(_), None, None) | (None, Some(_), Some(_)) => Ok(finding),
        _ => Err(SHAPE),
    }
}

pub(super) fn body(findings: &[Finding]) -> Vec<u8> {
    // The text is what a listing of derived items shows.
    let text = format!("findings: {}; `annals processor findings` lists them", findings.len());
    json!({ "text": text, "findings": findings }).to_string().into_bytes()
}

/// What the trusted version of a program says of the messages as they now stand, in the order of their ids.
pub fn findings(reader: &Reader, processor: &Processor, access: &Access) -> Result<Vec<Finding>> {
    let (mut found, mut covered) = (Vec::new(), BTreeSet::new());
    // Two items share a message if one was hidden for a while. The newer counts.
    for item in current_items(reader, processor, access)?.into_iter().rev() {
        if item.standing == Standing::Published {
            let body: Body = serde_json::from_slice(&item.body).unwrap_or_default();
            found.extend(body.findings.into_iter().filter(|finding| !covered.contains(&finding.id)));
        }
        covered.extend(item.inputs.messages());
    }
    found.sort_by_key(|finding| finding.id);
    Ok(found)
}
