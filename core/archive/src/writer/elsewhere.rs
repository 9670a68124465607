//! How do words go that are in no message? A reason or terms are purged whole. A profile is stored anew without them.
//!
//! One commit has the new profiles and the intent. A profile keeps its id and its identity, and the fingerprints of what
//! was cut, by which that is cut from whatever a source says of it later.

use std::{collections::BTreeSet, ops::Range};

use annals_proto::{Action, Audit, Cause, Person, Piece, Position, PurgeIntent, detail::About, payload::Body};

use super::{ARCHIVE_SIGNER, Act, Writer, entries::entry, terms::events_with_terms_of};
use crate::{
    Archive, Profile, Result,
    mailboxes::without_number,
    passage::{Letters, without},
};

/// The ranges of a text that are to go.
type Find<'a> = &'a dyn Fn(&str) -> Vec<Range<usize>>;

#[derive(Default)]
pub struct Elsewhere {
    /// The positions of audit entries.
    pub reasons: Vec<Position>,
    pub terms: Vec<Position>,
    pub profiles: Vec<Profile>,
}

/// What tells it from its namesakes stays.
pub(crate) fn cut_key(key: &str, cut: &mut dyn FnMut(&str) -> String) -> String {
    let (prefix, name) = (crate::own_prefix(key), without_number(key));
    [prefix, &cut(&name[prefix.len()..]), &key[name.len()..]].concat()
}

pub(super) fn cut_person(person: &mut Person, cut: &mut dyn FnMut(&str) -> String) {
    (person.key, person.name) = (cut_key(&person.key, cut), cut(&person.name));
    // What is left of an address would be shared with strangers.
    if cut(&person.address) != person.address {
        (person.address, person.address_verified) = Default::default();
    }
}

impl Archive {
    /// Takes those of `elsewhere` that nothing depends on, and gives the position of the purge if there are any.
    pub fn purge_elsewhere(
        &self,
        act: &Act,
        (cause, subject): (Cause, Position),
        mut elsewhere: Elsewhere,
        find: Find<'_>,
    ) -> Result<Option<Position>> {
        if elsewhere.reasons.is_empty() && elsewhere.terms.is_empty() && elsewhere.profiles.is_empty() {
            return Ok(None);
        }
        self.purging(|| {
            let asked = (std::mem::take(&mut elsewhere.terms), std::mem::take(&mut elsewhere.profiles));
            self.decide_and_commit(
                |reader, guards| {
                    let (mut free, mut chats) = (Elsewhere::default(), BTreeSet::new());
                    free.reasons.extend(elsewhere.reasons.iter().filter(|_| guards.lost_in_recovery().is_none()));
                    for placed in asked.0.iter().filter_map(|&position| reader.audit_entry(position).transpose()) {
                        let placed = placed?;
                        free.terms.extend(
                            guards.against_purging_terms(reader, &placed)?.is_none().then_some(placed.position),
                        );
                    }
                    for &profile in &asked.1 {
                        free.profiles
                            .extend(guards.against_cutting(reader, profile, self.now())?.is_none().then_some(profile));
                        chats.extend(if let Profile::Conversation(id) = profile { Some(id) } else { None });
                    }
                    Ok((free, chats))
                },
                |(_, chats), _, row| row.conversations().any(|id| chats.contains(&id)),
                |writer, (free, _)| writer.intend_elsewhere(act, cause, subject, &free, find),
            )
        })
    }
}

impl Writer {
    pub(super) fn intend_elsewhere(
        &mut self,
        act: &Act,
        cause: Cause,
        subject: Position,
        elsewhere: &Elsewhere,
        find: Find<'_>,
    ) -> Result<Option<Position>> {
        let (reader, mut transaction) = (self.reader()?, self.begin());
        let (mut positions, mut intent) = (BTreeSet::new(), PurgeIntent::default());
        for &position in &elsewhere.reasons {
            let note = reader.rows().clear_fields(position)?.unwrap_or_default().note;
            positions.extend(reader.note(note)?.map(|_| note));
        }
        for placed in elsewhere.terms.iter().filter_map(|&position| reader.audit_entry(position).transpose()) {
            positions.extend(events_with_terms_of(&reader, &placed?)?);
        }
        for &profile in &elsewhere.profiles {
            let (id, row) = match profile {
                Profile::Person(id) => (id.0, reader.rows().person(id)?.unwrap_or_default()),
                Profile::Conversation(id) => (id.0, reader.rows().conversation(id)?.unwrap_or_default()),
            };
            let mut pieces = Vec::<Piece>::new();
            let mut cut = |text: &str| {
                let ranges = find(text);
                for range in &ranges {
                    pieces.extend(Letters::of(&text[range.clone()]).pieces(&transaction.fingerprinter));
                }
                without(text, ranges)
            };
            // All of them, since their order counts.
            let mut bodies = Vec::from_iter(reader.events().open_many(&row.events)?.into_iter().flatten());
            for body in &mut bodies {
                match body {
                    Body::Person(it) => {
                        (it.id, it.erased) = (id, row.erased);
                        it.person.iter_mut().for_each(|person| cut_person(person, &mut cut));
                    }
                    Body::Conversation(it) => {
                        (it.id, it.key, it.name, it.topic) =
                            (id, cut_key(&it.key, &mut cut), cut(&it.name), cut(&it.topic));
                    }
                    _ => {}
                }
            }
            pieces.sort_unstable_by(|one, other| one.fingerprint.cmp(&other.fingerprint));
            pieces.dedup();
            match bodies.first_mut() {
                Some(Body::Person(first)) => first.cuts.extend(pieces),
                Some(Body::Conversation(first)) => first.cuts.extend(pieces),
                _ => continue,
            }
            bodies.into_iter().for_each(|body| _ = transaction.push(ARCHIVE_SIGNER, body));
            if matches!(profile, Profile::Person(_)) { &mut intent.cut_people } else { &mut intent.cut_conversations }
                .push(id);
            positions.extend(row.events);
        }
        if positions.is_empty() {
            return Ok(None);
        }
        intent.derived = reader.derived_from(&[], &intent.cut_people)?;
        positions.extend(&intent.derived);
        let (positions, rules_hash) = (positions.into_iter().collect(), self.guards(&reader)?.hash().into());
        let audit = Audit { cause: cause.into(), subject, positions, rules_hash, ..entry(Action::Purge) };
        let position = transaction.audit(act, audit, Some(About::Purge(intent)));
        self.profiles = Default::default();
        self.commit(transaction).map(|()| Some(position))
    }
}
