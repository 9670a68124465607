//! Who is this person, across channels?

mod coverage;

use std::collections::BTreeSet;

use annals_archive::{Reader, Result};
use annals_proto::PersonId;
pub use coverage::{AlikeMailbox, Coverage, Identity};

/// `person` and every identity that is linked to them now: for reading, exporting and deleting.
pub fn linked(reader: &Reader, person: PersonId) -> Result<BTreeSet<PersonId>> {
    reader.links()?.group_of(person)
}
