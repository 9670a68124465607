//! How is an agent's note or outcome stored, and how does it follow what it rests on into a purge?

use annals_proto::{
    Cause, Channel, Conversation, DerivedInput, Item, Memo, MessageId, Micros, Person, Position, Record, SourceId,
    Version, Visibility, item::Subject,
};
use serde::{Deserialize, Serialize};

use super::{Act, Writer, key_fingerprint, purge::Intent};
use crate::{Agent, Archive, Error, Inputs, Message, Reader, Result, memos::Sight};

const CONVERSATION: &str = "agents' memory";

#[derive(Default)]
pub struct MemoDraft {
    /// A draft with the same identity, for the same readers, is a repeat. Only a keyed fingerprint of it is kept.
    pub identity: String,
    pub subject: String,
    pub text: String,
    pub shared: bool,
    /// Messages for a note; notes for an outcome.
    pub rests_on: Vec<MessageId>,
    pub supersedes: Option<MessageId>,
    /// Makes it an outcome.
    pub succeeded: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Added,
    /// It was there already.
    Duplicate,
    /// It was there, and has been forgotten or purged. Saying it again does not bring it back.
    Suppressed,
    /// A rule says never to record it.
    Excluded,
}

impl Archive {
    /// Returns once it is durable, with its id if the agent can read it.
    pub fn store_memo(&self, source: SourceId, agent: &Agent, draft: MemoDraft) -> Result<(Kept, Option<MessageId>)> {
        self.lock_to_change()?.store_memo(source, agent, draft)
    }

    /// Purges the memos that a guard kept when what they rest on was purged, and that none keeps as of `believed`.
    /// Gives the purge's position and how many it took, and logs nothing if there are none.
    pub fn purge_orphaned_memos(&self, act: &Act, believed: Option<Micros>) -> Result<Option<(Position, u64)>> {
        let draw_up = |reader: Reader| {
            let (guards, now) = (self.guards(&reader)?, believed.unwrap_or(Micros::MIN).min(self.now()));
            let mut intent = Intent::new(Cause::Manual, 0, &guards);
            let withheld = intent.memos(&reader, &guards, &reader.orphaned_memos()?, now)?;
            Result::Ok((intent, withheld))
        };
        // Looks first, since a purge waits for running jobs and holds up new ones.
        if self.reader()?.orphaned_memos()?.is_empty() || draw_up(self.reader()?)?.0.messages() == 0 {
            return Ok(None);
        }
        self.destroy(|writer| {
            let (intent, withheld) = draw_up(writer.reader()?)?;
            let count = intent.messages();
            Ok(intent.commit(writer, act, withheld)?.map(|position| (position, count)))
        })
    }
}

/// The same words for what is hidden and for what never was, so that no id can be probed.
fn all_found(wanted: &[MessageId], found: Vec<Message>, what: &str, help: &str) -> Result<Vec<Message>> {
    match wanted.iter().find(|&&id| found.iter().all(|message| message.id != id)) {
        Some(id) => Err(Error::invalid(format!("there is no {what} {id}"), help)),
        None => Ok(found),
    }
}

fn notes(sight: &mut Sight<'_>, ids: &[MessageId]) -> Result<Vec<Message>> {
    let mut found = sight.open(ids)?;
    found.retain(|message| message.row.facts().memo.as_ref().is_some_and(|memo| memo.succeeded.is_none()));
    all_found(ids, found, "note", "nothing was stored; `recommend` and `notes` show ids")
}

fn inputs(reader: &Reader, sight: &mut Sight<'_>, agent: &Agent, draft: &MemoDraft) -> Result<Vec<DerivedInput>> {
    let ids = &draft.rests_on;
    let found = if draft.succeeded.is_some() {
        notes(sight, ids)?
    } else {
        let help = "nothing was stored; a note rests on messages that you can read, and never on another note";
        all_found(ids, reader.messages(ids, &agent.access())?, "message", help)?
    };
    Ok(Inputs::of(&found).to_stored().0)
}

impl Writer {
    fn store_memo(&mut self, source: SourceId, agent: &Agent, draft: MemoDraft) -> Result<(Kept, Option<MessageId>)> {
        let reader = self.reader()?;
        let mut sight = Sight::new(&reader, agent);
        let rests_on = inputs(&reader, &mut sight, agent, &draft)?;
        notes(&mut sight, draft.supersedes.as_slice())?;
        let MemoDraft { identity, subject, text, shared, supersedes, succeeded, .. } = draft;
        let scope = agent.stored_scope();
        // Whether a draft is a repeat must say nothing of memos that this agent cannot read.
        let readers = if shared { format!("shared {scope:?}") } else { format!("private {:?}", agent.key) };
        let likeness = format!("{readers}\n{identity}");
        let key = supersedes.map_or_else(|| likeness.clone(), |earlier| format!("after {earlier} {likeness}"));
        let fingerprint = key_fingerprint(self.core.secrets.fingerprinter(), Channel::Agent, &key);
        if let Some(id) = reader.identified_by(&fingerprint)? {
            let is_seen = !sight.open(&[id])?.is_empty();
            return Ok(if is_seen { (Kept::Duplicate, Some(id)) } else { (Kept::Suppressed, None) });
        }
        let memo = Memo { rests_on, shared, scope, supersedes: supersedes.map_or(0, |id| id.0), succeeded };
        let (name, visibility) = (CONVERSATION.to_owned(), Visibility::Private.into());
        let record = Record {
            likeness: if supersedes.is_some() { likeness } else { String::new() },
            key,
            conversation: Some(Conversation { key: name.clone(), name, visibility, ..Conversation::default() }),
            author: Some(Person { key: agent.key.clone(), name: agent.name.clone(), bot: true, ..Person::default() }),
            sent_at: Some(self.now()),
            versions: vec![Version { subject, text, memo: Some(Box::new(memo)), ..Version::default() }],
            ..Record::default()
        };
        let items =
            vec![Item { channel: Channel::Agent.into(), subject: Some(Subject::Record(record)), posted: false }];
        let counts = self
            .ingest_checked(&reader, vec![super::Call { source, items, request: None }], vec![Ok(())])?
            .remove(0)?
            .counts;
        Ok(match self.reader()?.identified_by(&fingerprint)? {
            Some(id) => (Kept::Added, Some(id)),
            None if counts.excluded > 0 => (Kept::Excluded, None),
            None => (Kept::Suppressed, None),
        })
    }
}
