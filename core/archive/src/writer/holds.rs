//! How is a hold placed and released? It is a standing condition, so it covers what arrives later too.

use annals_proto::{Action, Audit, HoldPlaced, Position, detail::About};
use annals_select::Predicate;

use super::{Act, Writer};
use crate::{Error, Register, Result};

impl Writer {
    pub fn add_hold(&mut self, act: &Act, name: &str, predicate: &Predicate) -> Result<Position> {
        if self.reader()?.in_force_as(Register::Holds, name)?.is_some() {
            return Err(Error::invalid(
                format!("there already is a hold named {name}"),
                "choose another name; holds may overlap",
            ));
        }
        let hold = HoldPlaced { name: name.into(), query: predicate.to_string(), selector: None };
        self.log(act, Audit { action: Action::HoldAdd.into(), ..Audit::default() }, Some(About::Hold(hold)))
    }

    pub fn release_hold(&mut self, act: &Act, name: &str) -> Result<Position> {
        let hold = self.reader()?.holds()?.into_iter().find(|hold| hold.name == name);
        let hold = hold.ok_or_else(|| {
            Error::invalid(format!("there is no hold named {name}"), "`annals hold list` shows those in force")
        })?;
        let audit = Audit { action: Action::HoldRelease.into(), subject: hold.position, ..Audit::default() };
        self.log(act, audit, Some(About::Hold(HoldPlaced { name: hold.name, ..HoldPlaced::default() })))
    }
}
