//! Does an RSMF event say what a payload says?
//!
//! Each is reduced to the fields that a proof covers, and those are hashed. So the checker keeps 32 bytes for an event
//! until it comes to its file. Reactions, the state and people's names are other events, and are not among the fields.

use std::fmt::Display;

use annals_log::{Hash, hash};
use annals_proto::{ConversationId, MessageId, PersonId};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Part, payload::Opened};
use crate::{
    export::rsmf::{SOURCE_ID, SUBJECT, custom, earlier_texts, list},
    policy::period::timestamp,
};

/// The custom field for a chat message's original, which its key opens and so must be produced.
const SOURCE_RECORD: &str = "Source record";

#[derive(Serialize)]
struct Covered<'a> {
    kind: &'a Value,
    body: &'a Value,
    timestamp: &'a Value,
    participant: &'a Value,
    conversation: &'a Value,
    subject: Vec<&'a Value>,
    source_id: Vec<&'a Value>,
    original: Vec<Hash>,
    /// The index, name and digest of each that has bytes.
    attachments: Vec<(usize, &'a Value, Hash)>,
}

impl Covered<'_> {
    fn digest(&self) -> Hash {
        hash(&serde_json::to_vec(self).expect("it has no map"))
    }
}

fn named(number: u64, id: impl Display) -> Value {
    if number == 0 { "unknown".into() } else { id.to_string().into() }
}

pub(super) fn digest_of_payload(opened: &Opened) -> Hash {
    let Opened { envelope, version, .. } = opened;
    let filled = |text: &str| (!text.is_empty()).then(|| Value::from(text));
    let (subject, source_id) = (filled(&version.subject), filled(&envelope.origin_id));
    let names = Vec::from_iter(version.attachments.iter().map(|file| Value::from(&file.name[..])));
    let attachments = names.iter().enumerate();
    let attachments = attachments.filter_map(|(at, name)| Some((at, name, opened.digest(Part::Attachment(at))?)));
    let covered = Covered {
        kind: &"message".into(),
        body: &version.text[..].into(),
        timestamp: &json!(envelope.sent_at.and_then(timestamp)),
        participant: &named(envelope.author, PersonId(envelope.author)),
        conversation: &named(envelope.conversation, ConversationId(envelope.conversation)),
        subject: subject.iter().collect(),
        source_id: source_id.iter().collect(),
        original: opened.digest(Part::Original).into_iter().collect(),
        attachments: attachments.collect(),
    };
    covered.digest()
}

/// `file_digest` is given the name of a file in the zip, and the part that the event says it is. `None` if it fails.
pub(super) fn digest_of_event(
    id: MessageId,
    event: &Value,
    mut file_digest: impl FnMut(&str, Part) -> Option<Hash>,
) -> Option<Hash> {
    let records = custom(event, SOURCE_RECORD).map(|record| Some(hash(record.as_str()?.as_bytes())));
    let (mut original, mut attachments) = (records.collect::<Option<Vec<_>>>()?, Vec::new());
    for file in list(&event["attachments"]) {
        let Some(part) = part_of(id, file) else { continue };
        let digest = file_digest(file["id"].as_str()?, part)?;
        match part {
            Part::Attachment(index) => attachments.push((index, &file["display"], digest)),
            _ => original.push(digest),
        }
    }
    let covered = Covered {
        kind: &event["type"],
        body: &event["body"],
        timestamp: &event["timestamp"],
        participant: &event["participant"],
        conversation: &event["conversation"],
        subject: custom(event, SUBJECT).collect(),
        source_id: custom(event, SOURCE_ID).collect(),
        original,
        attachments,
    };
    Some(covered.digest())
}

/// `m12-0-NAME` is the original, and `m12-1-NAME` the first attachment. `None` for a file of another wording.
fn part_of(id: MessageId, file: &Value) -> Option<Part> {
    let (number, _) = file["id"].as_str()?.strip_prefix(&format!("{id}-"))?.split_once('-')?;
    Some(number.parse::<usize>().ok()?.checked_sub(1).map_or(Part::Original, Part::Attachment))
}

/// As a document's is.
pub(super) fn has_original_attached(id: MessageId, event: &Value) -> bool {
    list(&event["attachments"]).iter().any(|file| part_of(id, file) == Some(Part::Original))
}

pub(super) fn has_earlier_versions(id: MessageId, event: &Value) -> bool {
    earlier_texts(event).next().is_some() || list(&event["attachments"]).iter().any(|file| part_of(id, file).is_none())
}

pub(super) fn add_record(event: &mut Value, record: &str) {
    let field = json!({ "name": SOURCE_RECORD, "value": record });
    event["custom"] = list(&event["custom"]).iter().cloned().chain([field]).collect();
}
