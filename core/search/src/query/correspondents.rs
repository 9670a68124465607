//! Whose messages does a query ask for, if it is a name, an address or a domain?
//!
//! The index holds no names, so that an erased one is in no segment. They are looked up in the directory, and the
//! people's messages are found by the columns of authors and recipients.

use std::collections::BTreeSet;

use annals_archive::{People, Result};
use annals_proto::PersonId;
use annals_select::names::{domains_of, fold};

use super::{Concept, Known};
use crate::{bits::Bits, columns::Segment};

/// A name is also a word, and a message that has the word comes first.
const NAME_WEIGHT: f32 = 0.25;
/// An address has several words, each of which counts in a message that merely has it.
const ADDRESS_WEIGHT: f32 = 3.0;
const NAME_WORDS_MAX: usize = 4;
/// Shorter parts of a domain, such as `co` and `com`, name no organisation.
const ORGANISATION_LETTERS_MIN: usize = 4;

/// One for the whole query if it is a name, and otherwise one for each of its pieces that is an address or a domain.
pub(super) fn concepts(pieces: &[&str], known: &Known<'_>) -> Result<Vec<Concept>> {
    let is_address = |piece: &&str| piece.trim_end_matches('.').contains(['@', '.']) || piece.starts_with('+');
    let whole = Some(pieces.join(" ")).filter(|_| (1..=NAME_WORDS_MAX).contains(&pieces.len()));
    let mut asked = BTreeSet::from_iter(pieces.iter().copied().filter(is_address));
    asked.extend(whole.as_deref());
    let (directory, mut concepts) = (known.reader.directory(), Vec::new());
    for name in asked {
        let people = bearers(directory.people()?, name, known.names.hidden);
        if !people.is_empty() {
            let each = known.sight.segments.iter().map(|segment| correspondence(segment, &people, known));
            let weight = if is_address(&name) { ADDRESS_WEIGHT } else { NAME_WEIGHT };
            concepts.push(Concept { correspondence: each.collect::<Result<_>>()?, weight, ..Concept::default() });
        }
    }
    Ok(concepts)
}

fn bearers(people: &People, name: &str, with_withheld: bool) -> BTreeSet<u64> {
    let (name, folded) = (name.trim_matches(['<', '>', ',']), fold(name));
    let mut found = BTreeSet::from_iter(people.names.bearers(name).map(|(id, _)| id));
    if folded.len() >= ORGANISATION_LETTERS_MIN && folded != "mail" && !folded.contains([' ', '.', '@']) {
        let is_at = |address: &String| domains_of(address).any(|domain| domain.split('.').next() == Some(&folded));
        found.extend(people.all.values().filter(|person| person.addresses.iter().any(is_at)).map(|person| person.id.0));
    }
    found.retain(|&id| with_withheld || people.all.get(&PersonId(id)).is_some_and(|person| !person.withheld));
    found
}

fn correspondence(segment: &Segment, people: &BTreeSet<u64>, known: &Known<'_>) -> Result<Bits> {
    let seen = known.sight.of(segment).among(segment.undeleted());
    let mut found = seen.filtered(|document| people.contains(&segment.author(document)));
    let received =
        seen.without(&found).filtered(|document| segment.correspondents.of(document).any(|id| people.contains(&id)));
    for document in received.iter() {
        // Not every reader of a mail may learn who got a blind copy.
        let is_shown = known.names.scope.is_none() || {
            let id = segment.id(document);
            let row = known.reader.row(id)?.unwrap_or_default();
            known.reader.recipients(id, &row, known.names)?.iter().any(|person| people.contains(&person.0))
        };
        if is_shown {
            found.insert(document);
        }
    }
    Ok(found)
}
