//! How are identities declared one person, and parted again?

use annals_proto::{Action, Audit, PersonId, Position};

use super::{Act, Writer};
use crate::{Error, Reader, Result};

fn check_known(reader: &Reader, people: impl IntoIterator<Item = PersonId>) -> Result<()> {
    people.into_iter().try_for_each(|id| {
        let unknown = || Error::invalid(format!("there is no person {id}"), "`annals people` lists them");
        reader.rows().person(id)?.map(drop).ok_or_else(unknown)
    })
}

impl Writer {
    pub fn link(&mut self, act: &Act, person: PersonId, others: &[PersonId]) -> Result<Position> {
        check_known(&self.reader()?, others.iter().copied().chain([person]))?;
        if others.is_empty() || others.contains(&person) {
            return Err(Error::invalid("linking takes two or more different identities", "`annals people` lists them"));
        }
        let entry = self.log_pairs(act, Action::PeopleLink, person, others)?;
        self.hide_restricted(&act.without_note())?;
        Ok(entry)
    }

    /// Parts `person` from `from`, or from everyone. Guards that were placed while they were linked still cover both.
    pub fn unlink(&mut self, act: &Act, person: PersonId, from: Option<PersonId>) -> Result<Position> {
        let reader = self.reader()?;
        check_known(&reader, from.into_iter().chain([person]))?;
        let links = reader.links()?;
        let mut parted = links.neighbours(person)?;
        if let Some(from) = from {
            parted = &parted & &links.reach(vec![from], Some(person))?;
        }
        if parted.is_empty() {
            let whom = from.map_or("anyone".into(), |from| from.to_string());
            return Err(Error::invalid(format!("{person} is not linked to {whom}"), "`annals people` shows the links"));
        }
        self.log_pairs(act, Action::PeopleUnlink, person, &Vec::from_iter(parted))
    }

    fn log_pairs(&mut self, act: &Act, action: Action, person: PersonId, others: &[PersonId]) -> Result<Position> {
        let targets = [person].iter().chain(others).map(|id| id.0).collect();
        self.log(act, Audit { action: action.into(), targets, ..Audit::default() }, None)
    }
}
