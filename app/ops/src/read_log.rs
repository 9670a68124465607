//! Which reads go on record, and what does the entry say?
//!
//! While an operation runs, it notes what it searched and what it will show. The notes of the operations that it calls
//! join its own. If any of that lies beyond the actor's own view, one audit entry is committed before the answer is
//! handed back, and if that fails, so does the read. An operation that reads and notes nothing is taken to have read
//! all that its actor may, so that a new one cannot slip past.

use std::collections::BTreeSet;

use annals_archive::{Access, Act, Reader};
use annals_compiler::reading::Shelf;
use annals_proto::{ConversationId, MessageId, Position};
use annals_select::{Condition, Predicate, Role};
use serde::{Deserialize, Serialize};

use crate::{Actor, Code, Context, Failure, Operation, Result, Right, Selection};

/// Of the queries of one read. A list of terms is one text.
const TEXTS_MAX: usize = 20;
const TEXT_BYTES_MAX: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Notes {
    is_noted: bool,
    is_beyond: bool,
    /// For a read of what is hidden, which is recorded whoever makes it.
    reason: Option<String>,
    /// Without any of the query's words.
    scopes: BTreeSet<String>,
    texts: Vec<String>,
    shown: BTreeSet<MessageId>,
    matters: BTreeSet<Position>,
}

impl Context<'_> {
    /// Runs a read, and commits its entry if it needs one. Within another read it only adds to that one's notes.
    pub(crate) fn on_record<T>(&self, name: &str, right: Right, read: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.notes.borrow().is_some() {
            return read();
        }
        self.notes.replace(Some(Notes::default()));
        let outcome = read();
        let mut notes = self.notes.take().unwrap_or_default();
        notes.is_beyond |= right.is_for_reading() && !notes.is_noted && outcome.is_ok() && self.actor.reaches_further;
        if notes.is_beyond && self.actor.access().hidden {
            notes.reason.get_or_insert_with(|| "the matter's reviewers read what is hidden".into());
        }
        // It is about to be run again at the writer, whole.
        let is_passed_on = outcome.as_ref().is_err_and(|failure| failure.code == Code::NotWriter);
        if (notes.is_beyond || notes.reason.is_some()) && !is_passed_on {
            self.record(name, notes).map_err(|failure| Failure {
                message: format!("this read must go on record, and cannot: {failure}"),
                ..failure
            })?;
        }
        outcome
    }

    fn record(&self, name: &str, notes: Notes) -> Result<()> {
        let Notes { reason, scopes, texts, shown, mut matters, .. } = notes;
        let is_sole = self.actor.scope.as_ref().is_some_and(|scope| scope.sole_matter().is_some());
        let read =
            self.actor.matters().iter().filter(|it| is_sole || shown.iter().any(|id| it.members.ids.contains(id.0)));
        matters.extend(read.map(|matter| matter.id));
        let scope = Vec::from_iter([name.trim_end_matches("_with_total").replace('_', " ")].into_iter().chain(scopes));
        let entry = RecordRead {
            reason: reason.unwrap_or_default(),
            matters: matters.into_iter().collect(),
            scope: scope.join("; "),
            // The owner looks for a passage before redacting it.
            texts: if self.actor.is_owner() { Vec::new() } else { texts },
            shown: shown.into_iter().map(|id| id.0).collect(),
        };
        // A follower sends the actor along, and the writer has no use for their scope.
        let actor = Actor::reading_nothing(self.actor.name.clone(), self.actor.role, self.actor.principal);
        Context::new(self.engine, &actor).perform(entry)
    }

    fn note(&self, change: impl FnOnce(&mut Notes)) {
        let mut notes = self.notes.borrow_mut();
        let notes = notes.as_mut().expect("operations are run through `perform`");
        notes.is_noted = true;
        change(notes);
    }

    /// `None` if they may read nothing else.
    fn own_view(&self) -> Option<Access> {
        Some(Access { scope: Some(self.actor.unrecorded.clone()?), ..Access::LIVE })
    }

    /// The answer depends on every message that `predicate` could select.
    pub(crate) fn searched(&self, reader: &Reader, predicate: &Predicate) -> Result<()> {
        let own = self.own_view().filter(|_| self.actor.reaches_further);
        let is_beyond = own.map_or(Ok(false), |own| is_confined(reader, predicate, &own).map(|it| !it))?;
        self.note(|notes| {
            notes.is_beyond |= is_beyond;
            notes.scopes.extend((!predicate.is_everything()).then(|| Selection::describe(predicate)));
        });
        Ok(())
    }

    /// The answer says which of the searched messages meet `predicate`.
    pub(crate) fn pried(&self, predicate: &Predicate) {
        let is_beyond = self.own_view().is_some_and(|own| self.actor.reaches_further && pries(predicate, &own));
        self.note(|notes| notes.is_beyond |= is_beyond);
    }

    /// What the reader typed. Never call it with the words of a purge or a redaction.
    pub(crate) fn asked(&self, text: &str) {
        let text = &text[..text.floor_char_boundary(TEXT_BYTES_MAX)];
        let mut notes = self.notes.borrow_mut();
        let texts = notes.as_mut().map(|notes| &mut notes.texts).filter(|texts| texts.len() < TEXTS_MAX);
        if let Some(texts) = texts.filter(|texts| !text.trim().is_empty() && !texts.iter().any(|it| it == text)) {
            texts.push(text.into());
        }
    }

    /// As `searched`, with the words of the selection that `predicate` was made from.
    pub(crate) fn selected(&self, reader: &Reader, selection: &Selection, predicate: &Predicate) -> Result<()> {
        selection.matching.iter().chain(&selection.query).for_each(|text| self.asked(text));
        if let Some(matter) =
            selection.matter.as_deref().map(|name| reader.matter_named(name.trim())).transpose()?.flatten()
        {
            self.note(|notes| _ = notes.matters.insert(matter.id));
        }
        self.searched(reader, predicate)
    }

    /// These messages are in the answer, whole or in part.
    pub(crate) fn showed(&self, reader: &Reader, ids: impl IntoIterator<Item = MessageId>) -> Result<()> {
        let (ids, mut is_beyond) = (Vec::from_iter(ids), false);
        if let Some(own) = self.own_view() {
            let all = self.actor.access();
            // With a wider scope, a message of their own may show a blind copy, or another's mailbox.
            let shows_more =
                |row| !own.sees_all_of(row) && (all.sees_all_of(row) || all.places_of(row).any(|id| !own.covers(id)));
            is_beyond = reader.rows_of(&ids)?.iter().any(|(_, row)| !own.includes(row) || shows_more(row));
        }
        self.note(|notes| {
            notes.is_beyond |= is_beyond;
            notes.shown.extend(ids);
        });
        Ok(())
    }

    /// For an operation whose answer has only some of what the operations that it called gave it.
    pub(crate) fn showed_only(&self, reader: &Reader, ids: impl IntoIterator<Item = MessageId>) -> Result<()> {
        self.note(|notes| notes.shown.clear());
        self.showed(reader, ids)
    }

    /// The answer has nothing of any message.
    pub(crate) fn showed_nothing(&self) {
        self.note(|_| {});
    }

    /// The answer draws on the wikis of this shelf that are `among` those named, or on all of them.
    pub(crate) fn consulted(&self, shelf: &Shelf, among: Option<&[&str]>) {
        let beyond = self.own_view().map(|own| shelf.beyond(&own)).unwrap_or_default();
        let is_beyond = beyond.iter().any(|wiki| among.is_none_or(|among| among.contains(&wiki.as_str())));
        self.note(|notes| notes.is_beyond |= is_beyond);
    }

    /// It tells of messages in any state, which is beyond anyone's view. Its words are not recorded.
    pub(crate) fn previewed(&self, scope: &str, ids: impl IntoIterator<Item = MessageId>) {
        self.note(|notes| {
            if !self.actor.is_owner() {
                notes.is_beyond = true;
                notes.scopes.extend((!scope.is_empty()).then(|| scope.into()));
                notes.shown.extend(ids);
            }
        });
    }

    /// The answer has hidden messages or earlier versions, or would if there were any.
    pub(crate) fn read_hidden(&self, reason: &str) {
        self.note(|notes| notes.reason = Some(reason.into()));
    }
}

/// Whether it asks about places or recipients that `own` may not be shown.
fn pries(predicate: &Predicate, own: &Access) -> bool {
    predicate.conditions().into_iter().any(|(condition, _)| match condition {
        Condition::In(name) => !name.parse::<ConversationId>().is_ok_and(|id| own.covers(id)),
        Condition::Mailbox(_) | Condition::Person(Role::Bcc | Role::Involving, _) => true,
        _ => false,
    })
}

/// Whether `own` is enough to say what it selects.
fn is_confined(reader: &Reader, predicate: &Predicate, own: &Access) -> Result<bool> {
    if pries(predicate, own) {
        return Ok(false);
    }
    for part in predicate.conjuncts() {
        let mut confines = true;
        for alternative in part.alternatives() {
            confines &= match alternative {
                Predicate::Is(Condition::In(_)) => true,
                Predicate::Is(Condition::Ids(ids)) => {
                    reader.rows_of(&Vec::from_iter(ids.iter().copied()))?.iter().all(|(_, row)| own.includes(row))
                }
                _ => false,
            };
        }
        if confines {
            return Ok(true);
        }
    }
    Ok(false)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordRead {
    reason: String,
    scope: String,
    texts: Vec<String>,
    shown: Vec<u64>,
    matters: Vec<Position>,
}

impl Operation for RecordRead {
    const NAME: &'static str = "record_read";
    const RIGHT: Right = Right::Any;
    type Output = ();

    fn run(self, context: &Context<'_>) -> Result<()> {
        let act = Act { reason: self.reason, scope: self.scope, matters: self.matters, ..context.actor.plain_act() };
        Ok(context.archive().write(|writer| writer.record_read(&act, &self.shown, self.texts))?)
    }
}
