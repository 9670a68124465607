//! Where do some words stand, aside from the messages? People type corrections, questions, reasons and rules too.

use std::collections::BTreeSet;

use annals_archive::{Access, Reader, Result};
use annals_proto::{DerivedId, MessageId, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy;

const ENTRIES_AT_ONCE: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aside {
    /// Corrections, saved answers, prose, replies and findings.
    pub derived: Vec<DerivedId>,
    /// Audit entries, whose reasons can be purged.
    pub reasons: Vec<Position>,
    /// Versions of the policy, which nothing purges.
    pub policies: Vec<usize>,
}

/// Whether a text has the words.
type Holds<'a> = &'a dyn Fn(&str) -> bool;

impl Aside {
    /// Leaves out what was made from any of `going`, since that goes with them.
    pub(crate) fn find(reader: &Reader, holds: Holds<'_>, going: &BTreeSet<MessageId>) -> Result<Self> {
        let mut aside = Self { reasons: reasons(reader, holds)?, ..Self::default() };
        for item in reader.all_derived(&Access::EVERYTHING)? {
            let stays = !item.inputs.messages().any(|id| going.contains(&id));
            aside.derived.extend((stays && is_in_json(&item.body, holds)).then_some(item.id));
        }
        for number in 1.. {
            let Some(version) = policy::version(reader, Some(number))? else { break };
            aside.policies.extend(holds(&version.policy.text).then_some(number));
        }
        Ok(aside)
    }
}

/// In its strings as they read, or in the bytes themselves if they are no JSON.
pub(crate) fn is_in_json(bytes: &[u8], holds: Holds<'_>) -> bool {
    serde_json::from_slice(bytes)
        .map_or_else(|_| holds(&String::from_utf8_lossy(bytes)), |json| is_in_value(&json, holds))
}

fn is_in_value(json: &Value, holds: Holds<'_>) -> bool {
    match json {
        Value::String(text) => holds(text),
        Value::Array(values) => values.iter().any(|value| is_in_value(value, holds)),
        Value::Object(fields) => fields.values().any(|value| is_in_value(value, holds)),
        _ => false,
    }
}

fn reasons(reader: &Reader, holds: Holds<'_>) -> Result<Vec<Position>> {
    let (mut found, mut from) = (Vec::new(), 0);
    loop {
        let entries = reader.audit_trail(from, ENTRIES_AT_ONCE)?;
        let Some(last) = entries.last() else { return Ok(found) };
        from = last.position + 1;
        for entry in entries.iter().filter(|entry| entry.audit.note != 0) {
            let note = reader.note(entry.audit.note)?;
            found.extend(note.filter(|note| holds(&note.reason) || holds(&note.scope)).map(|_| entry.position));
        }
    }
}
