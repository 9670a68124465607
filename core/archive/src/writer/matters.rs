//! How is a matter opened and widened, and what its reviewers decide put on record?

use annals_proto::{
    Action, Audit, DerivedId, DerivedKind, HoldPlaced, MaskedCopy, Masking, MatterTerms, MessageId, Position,
    SavedSearch, Tagging, detail::About,
};
use annals_select::{Predicate, names::fold};

use super::{Act, Derivation, TARGETS_PER_ENTRY_MAX, Writer, entries::entry, portions::PORTION_MESSAGES_MAX};
use crate::{Error, Matter, Register, Result, stored_query};

fn placed(name: &str, terms: MatterTerms, skips_unsearchable: bool) -> Result<HoldPlaced> {
    let theirs = terms.custodians.iter().map(|custodian| stored_query(&custodian.query, 0));
    let predicate =
        Predicate::all([Predicate::listed(theirs.collect::<Result<Vec<_>>>()?), stored_query(&terms.selector, 0)?]);
    Ok(HoldPlaced {
        name: name.into(),
        query: predicate.to_string(),
        selector: None,
        skips_unsearchable,
        matter: Some(terms),
    })
}

fn listing(action: Action, messages: impl IntoIterator<Item = u64>) -> Audit {
    let mut targets = Vec::from_iter(messages);
    targets.sort_unstable();
    Audit { targets, ..entry(action) }
}

impl Writer {
    /// Gives its id.
    pub fn open_matter(
        &mut self,
        act: &Act,
        name: &str,
        terms: MatterTerms,
        skips_unsearchable: bool,
    ) -> Result<Position> {
        self.place_new_hold(act, placed(name, terms, skips_unsearchable)?)
    }

    /// The caller has made `terms` cover all that `matter` does.
    pub fn widen_matter(&mut self, act: &Act, matter: &Matter, terms: MatterTerms) -> Result<Position> {
        let act = self.within(act, matter)?;
        if self.reader()?.in_force_as(Register::Holds, &matter.hold.name)? != Some(matter.hold.position) {
            return Err(Error::invalid("someone else has just widened the matter", "look at it, and try again"));
        }
        let terms = MatterTerms { opened: matter.id, opened_at: matter.hold.since.1, ..terms };
        let hold = placed(&matter.hold.name, terms, !matter.hold.keeps_unsearchable)?;
        self.log(&act, entry(Action::HoldAdd), Some(About::Hold(hold)))
    }

    /// Puts a tag on those of the messages that lack it, or takes it off those that bear it. Gives how many changed.
    pub fn tag(&mut self, act: &Act, matter: &Matter, tag: &str, removed: bool, messages: &[MessageId]) -> Result<u64> {
        let (act, reader, mut changed) = (self.within(act, matter)?, self.reader()?, Vec::new());
        for (id, row) in reader.rows_of(messages)? {
            changed.extend((!row.purged && reader.bears_tag(matter, tag, id)? == removed).then_some(id.0));
        }
        let about = About::Tagging(Tagging { name: matter.own(&fold(tag)), removed });
        for part in changed.chunks(TARGETS_PER_ENTRY_MAX) {
            self.log(&act, listing(Action::Tag, part.iter().copied()), Some(about.clone()))?;
        }
        Ok(changed.len() as u64)
    }

    /// `note` has one input. `None` if that has been purged since it was read.
    pub fn note_on_message(&mut self, act: &Act, matter: &Matter, note: Derivation) -> Result<Option<DerivedId>> {
        let (act, audit) =
            (self.within(act, matter)?, listing(Action::ReviewNote, note.inputs.messages().map(|id| id.0)));
        let Some(id) = self.derive(Derivation { kind: DerivedKind::ReviewNote, ..note })? else { return Ok(None) };
        self.log(&act, Audit { subject: id.0, ..audit }, None).map(|_| Some(id))
    }

    pub fn withdraw_note(&mut self, act: &Act, matter: &Matter, note: DerivedId) -> Result<()> {
        self.withdraw_derived(&self.within(act, matter)?, &[note]).map(drop)
    }

    /// Masks these stretches in the matter's productions or, with `clears`, lets them go as they are.
    pub fn decide_for_production(
        &mut self,
        act: &Act,
        matter: &Matter,
        copies: &[MaskedCopy],
        clears: bool,
    ) -> Result<()> {
        let (act, action) = (self.within(act, matter)?, if clears { Action::ReviewClear } else { Action::ReviewMask });
        for copies in copies.chunks(PORTION_MESSAGES_MAX) {
            let audit = listing(action, copies.iter().map(|copy| copy.message));
            self.log(&act, audit, Some(About::Masking(Masking { copies: copies.into() })))?;
        }
        Ok(())
    }

    /// Takes back the masks and clearances of these messages.
    pub fn undo_for_production(&mut self, act: &Act, matter: &Matter, messages: &[MessageId]) -> Result<()> {
        let act = self.within(act, matter)?;
        let log = |part: &[MessageId]| {
            self.log(&act, listing(Action::ReviewUndo, part.iter().map(|id| id.0)), None).map(drop)
        };
        messages.chunks(TARGETS_PER_ENTRY_MAX).try_for_each(log)
    }

    pub fn save_search(&mut self, act: &Act, matter: &Matter, name: &str, terms: Vec<String>) -> Result<Position> {
        let search = SavedSearch { name: matter.own(name), terms };
        self.log(&self.within(act, matter)?, entry(Action::SearchSave), Some(About::Search(search)))
    }

    /// `None` if it has no search of that name.
    pub fn remove_search(&mut self, act: &Act, matter: &Matter, name: &str) -> Result<Option<Position>> {
        self.end(&self.within(act, matter)?, Register::Searches, Action::SearchRemove, &matter.own(name))
    }

    /// The act as it stands in the matter's trail, unless that is closed.
    pub fn within(&self, act: &Act, matter: &Matter) -> Result<Act> {
        self.reader()?.check_open(matter)?;
        Ok(Act { matters: vec![matter.id], ..act.clone() })
    }
}
