//! How are accounts and groups changed, and sessions ended? `annals-access` decides what a new version says.

use std::collections::BTreeSet;

use annals_proto::{Account, Action, Audit, Position, Provisioned, detail::About};

use super::{Act, TARGETS_PER_ENTRY_MAX, Writer, entries::entry};
use crate::Result;

impl Writer {
    /// With no `id` it begins one. Gives its id. In the same commit it leaves the groups `left`.
    pub fn set_account(
        &mut self,
        act: &Act,
        id: Option<Position>,
        account: Account,
        left: &[Position],
    ) -> Result<Position> {
        let (mut transaction, audit) = (self.begin(), Audit { subject: id.unwrap_or(0), ..entry(Action::AccountSet) });
        let position = transaction.audit(act, audit, Some(About::Account(account)));
        let id = id.unwrap_or(position);
        for &group in left {
            transaction.audit(act, Audit { subject: group, targets: vec![id], ..entry(Action::GroupLeave) }, None);
        }
        self.commit(transaction).map(|()| id)
    }

    /// With no `id` it begins one. Logs only what differs, in one commit, and gives its id.
    pub fn set_group(
        &mut self,
        act: &Act,
        id: Option<Position>,
        group: Provisioned,
        members: &BTreeSet<Position>,
    ) -> Result<Position> {
        let (reader, mut transaction) = (self.reader()?, self.begin());
        let known = id.map_or(Ok(None), |id| reader.group(id))?;
        let id = match known.filter(|known| known.terms == group) {
            Some(same) => same.id,
            None => {
                let audit = Audit { subject: id.unwrap_or(0), ..entry(Action::GroupSet) };
                let position = transaction.audit(act, audit, Some(About::Group(group)));
                id.unwrap_or(position)
            }
        };
        let before = BTreeSet::from_iter(reader.members_of_group(id)?);
        for (action, accounts) in [(Action::GroupLeave, &before - members), (Action::GroupJoin, members - &before)] {
            for part in Vec::from_iter(accounts).chunks(TARGETS_PER_ENTRY_MAX) {
                transaction.audit(act, Audit { subject: id, targets: part.into(), ..entry(action) }, None);
            }
        }
        self.commit(transaction).map(|()| id)
    }

    pub fn end_session(&mut self, act: &Act, session: String) -> Result<Position> {
        self.log(act, entry(Action::SignOut), Some(About::Session(session)))
    }
}
