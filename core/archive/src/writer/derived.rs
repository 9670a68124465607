//! How is derived content stored, approved, withdrawn, and purged by itself?

use annals_proto::{
    Action, Audit, DerivedEvent, DerivedId, DerivedKind, Position, PurgeIntent, detail::About, payload::Body,
};

use super::{ARCHIVE_SIGNER, Act, Writer};
use crate::{Access, Archive, Error, Inputs, Reader, Refusal, Result, Standing, lasting_name};

const BODY_BYTES_MAX: usize = 1 << 20;
const SUBJECT_BYTES_MAX: usize = 4096;
const INPUTS_MAX: usize = 10_000;

pub struct Derivation {
    pub kind: DerivedKind,
    pub author: String,
    pub subject: String,
    pub body: Vec<u8>,
    pub inputs: Inputs,
    /// The position of the reader from which the first input was read.
    pub read_at: Position,
    pub needs_approval: bool,
}

fn unknown(id: DerivedId) -> Error {
    Error::invalid(format!("there is no derived item {id}, or it was purged"), "`annals derived list` shows them")
}

fn standing(reader: &Reader, id: DerivedId) -> Result<Standing> {
    Ok(Standing::of(&reader.rows().derived(id)?.ok_or_else(|| unknown(id))?))
}

impl Writer {
    /// `None`, with nothing stored, if an input has been forgotten, redacted or edited since it was read. A repeat of
    /// the newest item with its subject and inputs that is not withdrawn stores nothing, and gives that item's id.
    pub fn derive(&mut self, derivation: Derivation) -> Result<Option<DerivedId>> {
        let Derivation { kind, author, subject, body, inputs, read_at, needs_approval } = derivation;
        // An account's name must go with the account, and wikis print this.
        let author = lasting_name(&author).into_owned();
        if body.len() > BODY_BYTES_MAX || subject.len() > SUBJECT_BYTES_MAX || inputs.messages.len() > INPUTS_MAX {
            let problem = "derived content has at most 1 MiB, a subject of 4,096 bytes and 10,000 inputs";
            return Err(Error::invalid(problem, "nothing was stored"));
        }
        let reader = self.reader()?;
        // A reviewer may be reading what is hidden, and a note is then hidden with it.
        let is_current = match kind {
            DerivedKind::ReviewNote => reader.state_of(&inputs, read_at, &Access::EVERYTHING)?.is_some(),
            _ => reader.is_current(&inputs, read_at)?,
        };
        if !is_current {
            return Ok(None);
        }
        let alike = reader.derived_with_inputs(kind, &inputs)?;
        let (inputs, people) = inputs.to_stored();
        let newest = alike.iter().rfind(|item| item.subject == subject && item.standing != Standing::Withdrawn);
        if let Some(same) = newest.filter(|item| item.author == author && item.body == body) {
            return Ok(Some(same.id));
        }
        let event = DerivedEvent { kind: kind.into(), author, subject, body, inputs, people, needs_approval };
        let mut transaction = self.begin();
        let position = transaction.push(ARCHIVE_SIGNER, Body::Derived(event));
        self.commit(transaction)?;
        Ok(Some(DerivedId(position)))
    }

    /// Publishes those that are pending or withdrawn, and gives them.
    pub fn approve_derived(&mut self, act: &Act, ids: &[DerivedId]) -> Result<Vec<DerivedId>> {
        self.set_standing(act, ids, Action::DerivedApprove, Standing::Published)
    }

    /// Takes them out of use without destroying them, and gives those that were not already.
    pub fn withdraw_derived(&mut self, act: &Act, ids: &[DerivedId]) -> Result<Vec<DerivedId>> {
        self.set_standing(act, ids, Action::DerivedWithdraw, Standing::Withdrawn)
    }

    fn set_standing(&mut self, act: &Act, ids: &[DerivedId], action: Action, to: Standing) -> Result<Vec<DerivedId>> {
        let (reader, mut changed) = (self.reader()?, Vec::new());
        for &id in std::collections::BTreeSet::from_iter(ids) {
            changed.extend((standing(&reader, id)? != to).then_some(id));
        }
        if !changed.is_empty() {
            let targets = changed.iter().map(|id| id.0).collect();
            self.log(act, Audit { action: action.into(), targets, ..Audit::default() }, None)?;
        }
        Ok(changed)
    }
}

impl Archive {
    /// Purges an item and leaves its inputs. Gives the purge's position, or else the input whose hold or legal duty
    /// keeps the item.
    pub fn purge_derived(&self, act: &Act, id: DerivedId) -> Result<std::result::Result<Position, Refusal>> {
        self.destroy(|writer| {
            let reader = writer.reader()?;
            let item = reader.derived_item(id, &Access::EVERYTHING)?.ok_or_else(|| unknown(id))?;
            let guards = writer.guards(&reader)?;
            for message in reader.messages(&Vec::from_iter(item.inputs.messages()), &Access::EVERYTHING)? {
                if let Some(ground) = guards.against_erasure(&message, writer.now())? {
                    return Ok(Err(Refusal { id: message.id, ground: ground.ground }));
                }
            }
            let (action, rules_hash) = (Action::Purge.into(), guards.hash().into());
            let audit = Audit { action, rules_hash, positions: vec![id.0], ..Audit::default() };
            let intent = PurgeIntent { derived: vec![id.0], ..PurgeIntent::default() };
            writer.log(act, audit, Some(About::Purge(intent))).map(Ok)
        })
    }
}
