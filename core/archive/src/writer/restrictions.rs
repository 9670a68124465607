//! How is processing restricted? A restriction is a hold that also hides what it covers, later arrivals included.

use std::ops::ControlFlow::Continue;

use annals_proto::{Action, Audit, Cause, HoldPlaced, MessageId, detail::About};
use annals_select::{Matcher, Predicate, Reach};

use super::{Act, Outcome, Writer};
use crate::{Access, Error, Reader, Register, Result};

/// What each restriction hides. As a guard it keeps more: whatever it could have meant.
pub(super) fn restriction_matchers(reader: &Reader) -> Result<Vec<Matcher>> {
    let directory = reader.directory();
    reader.restrictions()?.iter().map(|restriction| directory.hold_matcher(restriction, Reach::Certain)).collect()
}

fn restricted(reader: &Reader) -> Result<Vec<MessageId>> {
    let mut ids = Vec::new();
    for matcher in restriction_matchers(reader)? {
        ids.extend(reader.select(&matcher, &Access::EVERYTHING, None)?);
    }
    ids.sort_unstable();
    Ok(ids)
}

impl Writer {
    /// The outcome's first entry is the restriction's own.
    pub fn restrict(&mut self, act: &Act, name: &str, predicate: &Predicate) -> Result<Outcome> {
        if self.reader()?.in_force_as(Register::Restrictions, name)?.is_some() {
            // This may repeat a call that a crash cut short.
            self.hide_restricted(&act.without_note())?;
            let problem = format!("there already is a restriction named {name}");
            return Err(Error::invalid(problem, "choose another name; restrictions may overlap"));
        }
        let placed =
            About::Hold(HoldPlaced { name: name.into(), query: predicate.to_string(), ..HoldPlaced::default() });
        let entry = self.log(act, Audit { action: Action::Restrict.into(), ..Audit::default() }, Some(placed))?;
        let mut outcome = self.hide_restricted(&act.without_note())?;
        outcome.entries.insert(0, entry);
        Ok(outcome)
    }

    /// Shows again what no other restriction covers.
    pub fn lift_restriction(&mut self, act: &Act, name: &str) -> Result<Outcome> {
        let Some(restriction) = self.reader()?.hold_named(Register::Restrictions, name)? else {
            // This may repeat a call that a crash cut short.
            self.show_unrestricted(&act.without_note())?;
            let problem = format!("there is no restriction named {name}");
            return Err(Error::invalid(problem, "`annals restrict list` shows those in force"));
        };
        let entry = self.end_hold(act, Action::RestrictLift, restriction, None)?;
        let mut outcome = self.show_unrestricted(&act.without_note())?;
        outcome.entries.insert(0, entry);
        Ok(outcome)
    }

    /// Hides whatever a restriction covers by now, as after a link.
    pub(super) fn hide_restricted(&mut self, act: &Act) -> Result<Outcome> {
        let ids = restricted(&self.reader()?)?;
        if ids.is_empty() { Ok(Outcome::default()) } else { self.forget(act, &ids, Cause::Restriction) }
    }

    fn show_unrestricted(&mut self, act: &Act) -> Result<Outcome> {
        let reader = self.reader()?;
        let (still, mut freed) = (restricted(&reader)?, Vec::new());
        reader.each_row(|id, row| {
            if row.is_hidden_by(Cause::Restriction) && still.binary_search(&id).is_err() {
                freed.push(id);
            }
            Ok(Continue(()))
        })?;
        self.restore(act, &freed, Cause::Restriction)
    }
}
