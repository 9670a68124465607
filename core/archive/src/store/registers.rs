//! Which tables hold the registers, and how does an audit entry change them?
//!
//! An entry's writes follow from its clear fields and its `Detail`, which are never purged, and from nothing else: not
//! its terms, and not what the tables held before. So a replay gives the same tables whatever was purged since.

use std::{collections::BTreeMap, ops::ControlFlow::Continue};

use annals_proto::{
    Action, Audit, Detail, LabelRow, MessageId, Micros, Participation, PersonId, Position, SourceId, detail::About,
};
use annals_vault::{Fingerprint, Fingerprinter};
use prost::Message;

use super::{
    Rows,
    keys::{self, Key, last_number},
    rows::decode,
};
use crate::{
    Register, Result,
    registers::{self, removes_label},
};

/// The steps of an import.
const BEGUN: u8 = 0;
const FINISHED: u8 = 1;
const UNDONE: u8 = 2;

#[derive(Clone, Copy, Default)]
pub(crate) struct ImportRow {
    /// The entry that has its counts.
    pub finished: Option<Position>,
    pub undone: bool,
}

fn in_force_key(register: Register, name: &Fingerprint) -> Key {
    Key::new(keys::IN_FORCE).bytes(&[register as u8]).bytes(name)
}

fn import_key(id: u64, step: u8) -> Key {
    Key::new(keys::IMPORT).number(id).bytes(&[step])
}

fn listed_key(action: Action) -> Key {
    Key::new(keys::LISTED).number(action as u64)
}

fn label_key(label: &Fingerprint) -> Key {
    Key::new(keys::LABELLED).bytes(label)
}

pub(super) struct Entry<'a> {
    pub position: Position,
    pub recorded_at: Micros,
    pub audit: &'a Audit,
    pub detail: &'a Detail,
}

impl Entry<'_> {
    /// `None` deletes the key.
    pub fn writes(&self, fingerprinter: &Fingerprinter) -> Vec<(Key, Option<Vec<u8>>)> {
        let Self { position, audit, .. } = *self;
        let here = || Some(position.to_be_bytes().to_vec());
        let mut writes = match audit.action() {
            Action::Import | Action::SourceAdd => vec![(import_key(position, BEGUN), here())],
            Action::ImportFinished => vec![(import_key(audit.subject, FINISHED), here())],
            Action::ImportUndo => vec![(import_key(audit.subject, UNDONE), here())],
            Action::ImportRedo => vec![(import_key(audit.subject, UNDONE), None)],
            Action::Purge if let Some(About::Purge(intent)) = &self.detail.about => {
                let key = |it: &Participation| Key::new(keys::WROTE_IN).number(it.person).number(it.conversation);
                intent.participations.iter().map(|it| (key(it), Some(Vec::new()))).collect()
            }
            Action::HoldCovered | Action::HoldRelease | Action::RestrictLift => {
                audit.targets.iter().map(|&id| (Key::new(keys::RELEASED).number(id), here())).collect()
            }
            Action::AccountSet | Action::GroupSet => {
                let id = if audit.subject == 0 { position } else { audit.subject };
                let version = Key::new(keys::VERSIONS).number(id).number(position);
                vec![(listed_key(audit.action()).number(id), here()), (version, Some(Vec::new()))]
            }
            Action::GroupJoin | Action::GroupLeave => {
                let value = (audit.action() == Action::GroupJoin).then(Vec::new);
                let pairs = audit.targets.iter().flat_map(|&id| [(audit.subject, id), (id, audit.subject)]);
                pairs.map(|(one, other)| (Key::new(keys::GROUPED).number(one).number(other), value.clone())).collect()
            }
            _ => Vec::new(),
        };
        for &matter in &self.detail.matters {
            writes.push((
                Key::new(keys::IN_MATTER).number(matter).number(audit.action as u64).number(position),
                Some(Vec::new()),
            ));
        }
        if let Ok(request) = Fingerprint::try_from(&self.detail.request[..]) {
            writes.push((Key::new(keys::BY_REQUEST).bytes(&request).number(position), Some(Vec::new())));
        }
        let fingerprints = registers::fingerprints(audit.action(), self.detail, fingerprinter);
        let Some((register, name)) = Register::of(audit.action()).zip(fingerprints.first()) else {
            let claimed =
                |claim: &Fingerprint| (Key::new(keys::BY_NAME).bytes(claim).number(position), Some(Vec::new()));
            writes.extend(fingerprints.iter().map(claimed));
            return writes;
        };
        let standing = if registers::ends(audit.action()) { None } else { here() };
        writes.push((in_force_key(register, name), standing.clone()));
        writes.extend(fingerprints.get(1).map(|secret| (in_force_key(Register::Secrets, secret), standing.clone())));
        if standing.is_some() {
            writes.push((Key::new(keys::BY_NAME).bytes(name).number(position), Some(Vec::new())));
        }
        if register == Register::Tags {
            let tags = self.detail.matters.iter().map(|&matter| Key::new(keys::TAGS).number(matter).bytes(name));
            let tagged = audit.targets.iter().map(|&id| Key::new(keys::TAGGED).number(id).number(position));
            writes.extend(tags.chain(tagged).map(|key| (key, Some(Vec::new()))));
        }
        if matches!(register, Register::Labels | Register::Tags) {
            let row = match (removes_label(self.detail), register) {
                (true, _) => LabelRow { removed: position, ..LabelRow::default() },
                (_, Register::Tags) => {
                    LabelRow { given_in: position, given_by: audit.actor.clone(), ..LabelRow::default() }
                }
                _ => LabelRow { given_at: self.recorded_at, ..LabelRow::default() },
            };
            writes.extend(audit.targets.iter().map(|&id| (label_key(name).number(id), Some(row.encode_to_vec()))));
        }
        writes
    }
}

impl Rows {
    pub fn in_force_as(&self, register: Register, name: &Fingerprint) -> Result<Option<Position>> {
        let value = self.bytes(in_force_key(register, name))?;
        Ok((!value.is_empty()).then(|| last_number(&value)))
    }

    /// Each entry with the fingerprint of its name, oldest first.
    pub fn in_force(&self, register: Register) -> Result<Vec<(Position, Fingerprint)>> {
        let (table, mut found) = (Key::new(keys::IN_FORCE).bytes(&[register as u8]), Vec::new());
        self.scan(table, table, |key, value| {
            found.extend(key.last_chunk().map(|name| (last_number(value), *name)));
            Ok(Continue(()))
        })?;
        found.sort_unstable();
        Ok(found)
    }

    /// Oldest first, in force or not.
    pub fn ever_placed_as(&self, name: &Fingerprint) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::BY_NAME).bytes(name))
    }

    /// Oldest first.
    pub fn made_by(&self, request: &Fingerprint) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::BY_REQUEST).bytes(request))
    }

    /// The ids of the accounts, or of the groups, that entries of this action set.
    pub fn listed(&self, action: Action) -> Result<Vec<Position>> {
        self.numbers(listed_key(action))
    }

    pub fn latest_version(&self, action: Action, id: Position) -> Result<Option<Position>> {
        let value = self.bytes(listed_key(action).number(id))?;
        Ok((!value.is_empty()).then(|| last_number(&value)))
    }

    pub fn versions_of(&self, id: Position) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::VERSIONS).number(id))
    }

    /// A group's accounts, or an account's groups.
    pub fn grouped_with(&self, id: Position) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::GROUPED).number(id))
    }

    /// The chats in which their purged messages were, as far as a guard needed that noted.
    pub fn once_wrote_in(&self, person: PersonId) -> Result<Vec<u64>> {
        self.numbers(Key::new(keys::WROTE_IN).number(person.0))
    }

    /// Oldest first, or with no action, by action.
    pub fn entries_of_matter(&self, matter: Position, action: Option<Action>) -> Result<Vec<Position>> {
        let all = Key::new(keys::IN_MATTER).number(matter);
        self.numbers(action.map_or(all, |action| all.number(action as u64)))
    }

    pub fn tags_of_matter(&self, matter: Position) -> Result<Vec<Fingerprint>> {
        let (table, mut found) = (Key::new(keys::TAGS).number(matter), Vec::new());
        self.scan(table, table, |key, _| {
            found.extend(key.last_chunk().copied());
            Ok(Continue(()))
        })?;
        Ok(found)
    }

    pub fn tag_entries_of(&self, id: MessageId) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::TAGGED).number(id.0))
    }

    pub fn label(&self, label: &Fingerprint, id: MessageId) -> Result<Option<LabelRow>> {
        self.get(label_key(label).number(id.0))
    }

    /// Every message that was ever given it, in the order of ids.
    pub fn ever_labelled(&self, label: &Fingerprint) -> Result<Vec<(MessageId, LabelRow)>> {
        let mut found = Vec::new();
        self.scan(label_key(label), label_key(label), |key, value| {
            found.push((MessageId(last_number(key)), decode(value)?));
            Ok(Continue(()))
        })?;
        Ok(found)
    }

    /// In the order of ids.
    pub fn released(&self) -> Result<Vec<(MessageId, Position)>> {
        let (table, mut found) = (Key::new(keys::RELEASED), Vec::new());
        self.scan(table, table, |key, value| {
            found.push((MessageId(last_number(key)), last_number(value)));
            Ok(Continue(()))
        })?;
        Ok(found)
    }

    pub fn import(&self, id: SourceId) -> Result<Option<ImportRow>> {
        Ok(self.imports_under(Key::new(keys::IMPORT).number(id.0))?.remove(&id))
    }

    pub fn imports(&self) -> Result<BTreeMap<SourceId, ImportRow>> {
        self.imports_under(Key::new(keys::IMPORT))
    }

    fn imports_under(&self, prefix: Key) -> Result<BTreeMap<SourceId, ImportRow>> {
        let mut found = BTreeMap::<_, ImportRow>::new();
        self.scan(prefix, prefix, |key, value| {
            if let Some((&step, id)) = key.split_last() {
                let row = found.entry(SourceId(last_number(id))).or_default();
                match step {
                    FINISHED => row.finished = Some(last_number(value)),
                    UNDONE => row.undone = true,
                    _ => {}
                }
            }
            Ok(Continue(()))
        })?;
        Ok(found)
    }
}
