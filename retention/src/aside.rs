//! Where do some words stand, aside from the messages? People type corrections, questions, reasons and rules too.

use std::collections::BTreeSet;

use annals_archive::{Access, Act, Archive, Reader, Result};
use annals_proto::{DerivedId, MessageId, Position};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::policy::{self, PolicyError};

const ENTRIES_AT_ONCE: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aside {
    /// Corrections, saved answers, prose, replies and findings.
    pub derived: Vec<DerivedId>,
    /// Audit entries, whose reasons can be purged.
    pub reasons: Vec<Position>,
    /// Versions of the policy. Their entries are among the next two.
    pub policies: Vec<usize>,
    /// Audit entries whose terms can be purged once nothing depends on them: holds, labels, tokens and the like.
    pub terms: Vec<Position>,
    /// The same in format 1, where nothing purges them.
    pub permanent_terms: Vec<Position>,
}

/// Whether a text has the words.
type Holds<'a> = &'a dyn Fn(&str) -> bool;

impl Aside {
    /// Leaves out what was made from any of `going`, since that goes with them.
    pub(crate) fn find(reader: &Reader, holds: Holds<'_>, going: &BTreeSet<MessageId>) -> Result<Self> {
        let mut aside = Self::default();
        aside.search_trail(reader, holds)?;
        for item in reader.all_derived(&Access::EVERYTHING)? {
            let stays = !item.inputs.messages().any(|id| going.contains(&id));
            aside.derived.extend((stays && is_in_json(&item.body, holds)).then_some(item.id));
        }
        let versions = policy::versions(reader)?.into_iter();
        aside.policies = versions.filter(|version| holds(&version.policy.text)).map(|version| version.number).collect();
        Ok(aside)
    }

    fn search_trail(&mut self, reader: &Reader, holds: Holds<'_>) -> Result<()> {
        let mut from = 0;
        loop {
            let entries = reader.audit_trail(from, ENTRIES_AT_ONCE)?;
            let Some(last) = entries.last() else { return Ok(()) };
            from = last.position + 1;
            for entry in entries {
                let note = if entry.audit.note == 0 { None } else { reader.note(entry.audit.note)? };
                if note.is_some_and(|note| holds(&note.reason) || holds(&note.scope)) {
                    self.reasons.push(entry.position);
                }
                if entry.words().into_iter().any(holds) {
                    let found = if entry.audit.terms == 0 { &mut self.permanent_terms } else { &mut self.terms };
                    found.push(entry.position);
                }
            }
        }
    }
}

/// Purges the terms of the entry at `entry`, unless something depends on them. Gives the position of the purge.
pub fn purge_terms(archive: &Archive, act: &Act, entry: Position) -> std::result::Result<Position, PolicyError> {
    let approval = |reader: &Reader| {
        let why = "that version of the policy asks for a second approver until a week after it was replaced";
        Ok((policy::approval_in_force(reader, archive.now())? == Some(entry)).then(|| why.into()))
    };
    archive.purge_terms(act, entry, approval)?.map_err(|why| {
        PolicyError::refused(format!("the terms of entry {entry} are still needed: {why}"), "nothing was purged")
    })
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
