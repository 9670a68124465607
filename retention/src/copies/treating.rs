//! What is done to the copies? They are masked while their sources can still be read. To destroy them is then to redact
//! what the masks hide, which can be done at any time after.

use std::ops::Range;

use annals_archive::{Act, Archive, Message, Result, passage::Field};
use annals_proto::{MessageId, Position};

use super::{Found, find};
use crate::redaction::rewrite::{self, Censor};

/// Masks the copies of `sources` that were `found`, and gives them.
pub fn mask(archive: &Archive, act: &Act, sources: &[MessageId], found: &Found) -> Result<Vec<MessageId>> {
    let (mut changed, mut copies) = (archive.mask(act, &found.stretches, found.as_of)?, found.traces.copies.clone());
    while !changed.is_empty() {
        let again = find(archive, sources, &[])?;
        changed = archive.mask(act, &again.stretches, again.as_of)?;
        copies = again.traces.copies;
    }
    Ok(copies)
}

struct Masks<'a>(&'a dyn Fn(MessageId) -> bool);

impl Censor for Masks<'_> {
    fn find(&self, message: &Message, event: Position, field: Field, _: &str) -> Vec<Range<usize>> {
        let here = message.masks.iter().filter(|it| it.event == event && it.field == field.number());
        here.filter(|it| self.0(MessageId(it.source))).map(|it| it.start as usize..it.end as usize).collect()
    }

    fn takes_masked(&self) -> bool {
        true
    }
}

/// Redacts from `copies` what is masked for the sources that `is_wanted`. `subject` is the erasure request that this
/// serves, or zero. Gives the entry to settle, or zero.
pub fn destroy(
    archive: &Archive,
    act: &Act,
    subject: Position,
    copies: &[MessageId],
    is_wanted: &(dyn Fn(MessageId) -> bool + Sync),
) -> Result<Position> {
    let masked = archive.reader()?.map_messages(Some(copies), |message| {
        Ok(message.masks.iter().any(|stretch| is_wanted(MessageId(stretch.source))).then_some(message.id))
    })?;
    rewrite::replace(archive, act, subject, &masked, &Masks(is_wanted))
}
