//! What is kept of a message that its platform reports as deleted?

use annals_proto::{Deletion, Micros, Record};

/// A last version that the platform has emptied is no edit: it goes, and its original stands for the deletion.
pub(crate) fn mark_deleted(record: &mut Record, at: Option<Micros>) {
    let emptied = record.versions.pop_if(|version| version.text.is_empty() && version.attachments.is_empty());
    record.deletion = Some(Deletion { at, undone: false, original: emptied.and_then(|version| version.original) });
}
