//! What was made from messages, and may it still be read?
//!
//! A derived item has no tombstone of its own to keep in step. Its state is read off its inputs' rows, so whatever
//! hides or restores one of them does the same to it, in the same commit. A purge names it beside them.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{
    DerivedEvent, DerivedId, DerivedInput, DerivedKind, DerivedRow, MessageId, Micros, PersonId, Position, State,
    payload::Body,
};
use serde::{Deserialize, Serialize};

use crate::{Access, Message, Reader, Result, Touched, message::same_wording};

/// What an author was shown. Add to it when the content is read, and not afterwards from what was cited.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// With the position of each one's wording.
    pub(crate) messages: BTreeMap<MessageId, Position>,
    pub(crate) people: BTreeSet<PersonId>,
    /// Those of `messages` that were shown only to explain the others.
    context: BTreeSet<MessageId>,
}

impl Inputs {
    pub fn of<'a>(messages: impl IntoIterator<Item = &'a Message>) -> Self {
        let mut inputs = Self::default();
        messages.into_iter().for_each(|message| inputs.add(message));
        inputs
    }

    /// For what is about one message, and does not give its author's name.
    pub fn of_wording(message: &Message) -> Self {
        Self { people: BTreeSet::new(), ..Self::of([message]) }
    }

    /// Its current wording, and its author's name. The first wording that was shown is the one that counts.
    pub fn add(&mut self, message: &Message) {
        self.messages.entry(message.id).or_insert(message.versions.last().map_or(0, |stored| stored.position));
        self.people.extend(message.row.author());
    }

    /// As `add`, for a message that the item is not about. Add those that it is about first.
    pub fn add_context(&mut self, message: &Message) {
        self.context.extend((!self.messages.contains_key(&message.id)).then_some(message.id));
        self.add(message);
    }

    /// The messages that are not context.
    pub fn about(&self) -> impl Iterator<Item = MessageId> + '_ {
        self.messages().filter(|id| !self.context.contains(id))
    }

    /// Someone whose name was shown, other than as an author.
    pub fn add_person(&mut self, person: PersonId) {
        self.people.insert(person);
    }

    pub fn messages(&self) -> impl Iterator<Item = MessageId> + '_ {
        self.messages.keys().copied()
    }

    fn stored(row: &DerivedRow) -> Self {
        Self {
            messages: row.inputs.iter().map(|input| (MessageId(input.message), input.version)).collect(),
            people: row.people.iter().copied().map(PersonId).collect(),
            context: row.inputs.iter().filter(|input| input.is_context).map(|input| MessageId(input.message)).collect(),
        }
    }

    pub(crate) fn to_stored(&self) -> (Vec<DerivedInput>, Vec<u64>) {
        let inputs = self.messages.iter().map(|(id, &version)| DerivedInput {
            message: id.0,
            version,
            is_context: self.context.contains(id),
        });
        (inputs.collect(), self.people.iter().map(|id| id.0).collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Published,
    /// It waits for approval.
    Pending,
    /// Rejected or taken back. Approving it publishes it again.
    Withdrawn,
}

impl Standing {
    pub(crate) fn of(row: &DerivedRow) -> Self {
        match row {
            DerivedRow { withdrawn: true, .. } => Self::Withdrawn,
            DerivedRow { pending: true, .. } => Self::Pending,
            _ => Self::Published,
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Derived {
    pub id: DerivedId,
    pub kind: DerivedKind,
    pub author: String,
    pub subject: String,
    pub body: Vec<u8>,
    pub inputs: Inputs,
    pub recorded_at: Micros,
    pub standing: Standing,
    /// Live or tombstoned, as its inputs are.
    pub state: State,
}

impl Reader {
    /// The published items of a kind whose every input the gate admits, oldest first.
    pub fn derived(&self, kind: DerivedKind, access: &Access) -> Result<Vec<Derived>> {
        let mut items = self.derived_in_any_standing(kind, access)?;
        items.retain(|item| item.standing == Standing::Published);
        Ok(items)
    }

    /// As `derived`, in any standing.
    pub fn derived_in_any_standing(&self, kind: DerivedKind, access: &Access) -> Result<Vec<Derived>> {
        let ids = self.rows().derived_of_kind(kind, usize::MAX)?;
        ids.into_iter().filter_map(|id| self.derived_item(id, access).transpose()).collect()
    }

    /// As `derived_in_any_standing`, of every kind.
    pub fn all_derived(&self, access: &Access) -> Result<Vec<Derived>> {
        self.derived_after(None, None, access, usize::MAX)
    }

    /// Up to `limit` items of any kind, oldest first.
    pub fn derived_after(
        &self,
        after: Option<DerivedId>,
        standing: Option<Standing>,
        access: &Access,
        limit: usize,
    ) -> Result<Vec<Derived>> {
        let rows = self.rows().derived_rows(|row| standing.is_none_or(|wanted| Standing::of(row) == wanted))?;
        let later = rows.iter().filter(|(id, _)| Some(*id) > after);
        later.filter_map(|(id, row)| self.open_derived(*id, row, access).transpose()).take(limit).collect()
    }

    /// The items of a kind, in any state, that are about any of these messages.
    pub fn derived_about(
        &self,
        kind: DerivedKind,
        messages: impl IntoIterator<Item = MessageId>,
    ) -> Result<BTreeSet<DerivedId>> {
        let mut ids = BTreeSet::new();
        if self.has_derived(kind)? {
            for message in messages {
                let made = self.rows().derived_with_input(kind, message)?;
                ids.extend(made.into_iter().filter(|(_, is_context)| !is_context).map(|(id, _)| id));
            }
        }
        Ok(ids)
    }

    /// The messages that those items of a kind are about which `touched` may have added, hidden or brought back.
    pub fn about_touched_derived(&self, kind: DerivedKind, touched: &Touched) -> Result<BTreeSet<MessageId>> {
        if !self.has_derived(kind)? {
            return Ok(BTreeSet::new());
        }
        let (mut ids, mut erased) = (touched.derived.clone(), Vec::new());
        for &message in &touched.messages {
            ids.extend(self.rows().derived_with_input(kind, message)?.into_iter().map(|(id, _)| id));
        }
        for &person in touched.people.iter().filter(|_| self.totals().erasures > 0) {
            erased.extend(self.rows().person(person)?.and_then(|row| row.erased).map(|_| person.0));
        }
        if !erased.is_empty() {
            ids.extend(self.derived_from(&[], &erased)?.into_iter().map(DerivedId));
        }
        let mut about = BTreeSet::new();
        for id in ids {
            if let Some(row) = self.rows().derived(id)?.filter(|row| row.kind() == kind) {
                about.extend(Inputs::stored(&row).about());
            }
        }
        Ok(about)
    }

    fn has_derived(&self, kind: DerivedKind) -> Result<bool> {
        Ok(!self.rows().derived_of_kind(kind, 1)?.is_empty())
    }

    /// In any standing.
    pub fn derived_item(&self, id: DerivedId, access: &Access) -> Result<Option<Derived>> {
        self.rows().derived(id)?.map_or(Ok(None), |row| self.open_derived(id, &row, access))
    }

    /// Whether every input is live, and still says what it said. `since` is a position no later than when they were
    /// read, or an item's id.
    pub fn is_current(&self, inputs: &Inputs, since: Position) -> Result<bool> {
        if self.state_of(inputs, since, &Access::LIVE)?.is_none() {
            return Ok(false);
        }
        for (&id, &version) in &inputs.messages {
            let row = self.row(id)?.unwrap_or_default();
            if row.events.len() == 1 {
                continue;
            }
            let Some(message) = self.open(vec![(id, row)], &Access::LIVE)?.pop() else { return Ok(false) };
            let shown = message.versions.iter().chain(message.standing()).find(|stored| stored.position == version);
            if !shown.zip(message.current()).is_some_and(|(shown, now)| same_wording(&shown.version, now)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The items that were made from any of these events, in rising order, or that name any of these people.
    pub(crate) fn derived_from(&self, positions: &[Position], people: &[u64]) -> Result<Vec<u64>> {
        let rows = self.rows().derived_rows(|row| {
            row.inputs.iter().any(|input| positions.binary_search(&input.version).is_ok())
                || row.people.iter().any(|person| people.contains(person))
        })?;
        Ok(rows.into_iter().map(|(id, _)| id.0).collect())
    }

    /// The live items of a kind that have just these inputs, oldest first.
    pub(crate) fn derived_with_inputs(&self, kind: DerivedKind, inputs: &Inputs) -> Result<Vec<Derived>> {
        let ids = match inputs.about().next() {
            Some(first) => Vec::from_iter(self.derived_about(kind, [first])?),
            None => self.rows().derived_of_kind(kind, usize::MAX)?,
        };
        let mut items = Vec::new();
        for id in ids {
            if let Some(row) = self.rows().derived(id)?.filter(|row| Inputs::stored(row).messages == inputs.messages) {
                items.extend(self.open_derived(id, &row, &Access::LIVE)?);
            }
        }
        Ok(items)
    }

    fn open_derived(&self, id: DerivedId, row: &DerivedRow, access: &Access) -> Result<Option<Derived>> {
        let inputs = Inputs::stored(row);
        let Some(state) = self.state_of(&inputs, id.0, access)? else { return Ok(None) };
        let Some(Body::Derived(DerivedEvent { author, subject, body, .. })) = self.events().open(id.0)? else {
            return match self.rows().refreshed()?.derived(id)? {
                None => Ok(None),
                Some(_) => Err(annals_disk::Fault::at(id.0, "its key is gone, and no purge names it").into()),
            };
        };
        let (kind, recorded_at, standing) = (row.kind(), row.recorded_at, Standing::of(row));
        Ok(Some(Derived { id, kind, author, subject, body, inputs, recorded_at, standing, state }))
    }

    /// The gate for derived content: `None` if it may not be read. What rests on no message is in nobody's scope.
    pub(crate) fn state_of(&self, inputs: &Inputs, since: Position, access: &Access) -> Result<Option<State>> {
        let mut is_hidden = false;
        for (&id, &version) in &inputs.messages {
            let Some(row) = self.row(id)?.filter(|row| access.admits(row)) else { return Ok(None) };
            let Some(shown) = row.events.iter().find(|event| event.position == version) else { return Ok(None) };
            is_hidden |= row.state() != State::Live || shown.replaced || shown.withdrawn;
            is_hidden |= row.masks.last().is_some_and(|mask| mask.entry >= since);
        }
        for &person in inputs.people.iter().filter(|_| self.totals().erasures > 0) {
            let Some(row) = self.rows().person(person)? else { continue };
            is_hidden |= row.erased.is_some_and(|erased| erased.request >= since);
        }
        let is_in_scope = access.scope.is_none() || !inputs.messages.is_empty();
        let state = if is_hidden { State::Tombstoned } else { State::Live };
        Ok((is_in_scope && (access.hidden || !is_hidden)).then_some(state))
    }
}
