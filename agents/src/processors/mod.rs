//! Which programs may read the messages, and which messages has each still to see?
//!
//! What a program says of a batch is one derived item, which rests on every message in the batch. Those items are also
//! the only record of progress, so a batch that lost a message to an edit or a purge is simply due again.

mod findings;
mod program;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow::Continue,
    path::Path,
    time::Duration,
};

use annals_archive::{Access, Archive, Derivation, Derived, Inputs, Reader, Result};
use annals_proto::{ConversationId, DerivedKind, MessageId, MessageKind, Processor, Visibility, wording::hex};
pub use findings::{Finding, findings};
pub use program::{Program, ProgramError};
use serde::{Deserialize, Serialize};

const BATCH_MESSAGES_MAX: usize = 100;
/// The rest waits for the next run, so that none keeps a server from stopping for long.
const RUN_BATCHES_MAX: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Processed {
    pub name: String,
    pub messages: u64,
    pub findings: u64,
    /// Messages that are still due.
    pub left: u64,
    /// Why it stopped, or did not start.
    pub error: Option<String>,
}

/// In the order of their names.
pub fn trusted(reader: &Reader) -> Result<Vec<Processor>> {
    let mut trusted = Vec::from_iter(reader.processors()?.into_iter().map(|it| it.terms));
    trusted.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(trusted)
}

/// What one version of a program said is never taken for another's.
fn subject(processor: &Processor) -> String {
    format!("{} sha256:{}", processor.name, hex(&processor.hash))
}

/// Its items, in any standing, whose messages still say what it was shown. Oldest first.
fn current_items(reader: &Reader, processor: &Processor, access: &Access) -> Result<Vec<Derived>> {
    let (subject, mut items) = (subject(processor), Vec::new());
    for item in reader.derived_in_any_standing(DerivedKind::Findings, access)? {
        if item.subject == subject && reader.is_current(&item.inputs, item.id.0)? {
            items.push(item);
        }
    }
    Ok(items)
}

fn access(reader: &Reader, processor: &Processor) -> Result<Access> {
    let mut conversations: BTreeSet<_> = processor.conversations.iter().copied().map(ConversationId).collect();
    if conversations.is_empty() {
        let open = reader.conversations()?.into_iter().filter(|found| found.visibility == Visibility::Open);
        conversations.extend(open.map(|found| found.id));
    }
    Ok(Access::to(conversations))
}

/// A batch keeps to one conversation, so that whoever may read that may read the findings.
fn due(reader: &Reader, processor: &Processor, access: &Access) -> Result<BTreeMap<ConversationId, Vec<MessageId>>> {
    let items = current_items(reader, processor, &Access::LIVE)?;
    let done: foldhash::HashSet<_> = items.iter().flat_map(|item| item.inputs.messages()).collect();
    let mut due = BTreeMap::<_, Vec<_>>::new();
    reader.each_row(|id, row| {
        if access.admits(&row)
            && row.facts().kind() == MessageKind::Message
            && !done.contains(&id)
            && let Some(place) = row.conversations().find(|&place| access.covers(place))
        {
            due.entry(place).or_default().push(id);
        }
        Ok(Continue(()))
    })?;
    Ok(due)
}

/// Shows the program what it has not seen. `scratch` is a folder for the copy of it that runs.
pub fn run(archive: &Archive, processor: &Processor, scratch: &Path) -> Result<Processed> {
    let reader = archive.reader()?;
    let (access, name) = (access(&reader, processor)?, processor.name.clone());
    let due = due(&reader, processor, &access)?;
    let mut done = Processed { name, left: due.values().map(|ids| ids.len() as u64).sum(), ..Processed::default() };
    let program = match Program::pinned(processor) {
        Ok(program) => program,
        Err(error) => return Ok(Processed { error: Some(error.to_string()), ..done }),
    };
    for ids in due.values().flat_map(|ids| ids.chunks(BATCH_MESSAGES_MAX)).take(RUN_BATCHES_MAX) {
        let batch = Batch { archive, processor, access: &access, ids };
        if let Err(error) = archive.without_purges(|| batch.process(&program, scratch, &mut done))? {
            done.error = Some(format!("on {} to {}, {error}", ids[0], ids[ids.len() - 1]));
            break;
        }
    }
    Ok(done)
}

struct Batch<'a> {
    archive: &'a Archive,
    processor: &'a Processor,
    access: &'a Access,
    ids: &'a [MessageId],
}

impl Batch<'_> {
    /// The inner error is the program's.
    fn process(
        &self,
        program: &Program,
        scratch: &Path,
        done: &mut Processed,
    ) -> Result<std::result::Result<(), ProgramError>> {
        let reader = self.archive.reader()?;
        if !trusted(&reader)?.contains(self.processor) {
            return Ok(Err(ProgramError::Withdrawn));
        }
        let messages = reader.messages(self.ids, self.access)?;
        done.left -= (self.ids.len() - messages.len()) as u64;
        if messages.is_empty() {
            return Ok(Ok(()));
        }
        let patience = Duration::from_secs(self.processor.timeout_seconds.into());
        let output = program.run(findings::input(&reader, &messages, self.access)?, scratch, patience);
        let found = match output.and_then(|output| findings::read(&output, &messages)) {
            Ok(found) => found,
            Err(error) => return Ok(Err(error)),
        };
        let derivation = Derivation {
            kind: DerivedKind::Findings,
            author: format!("processor:{}", self.processor.name),
            subject: subject(self.processor),
            body: findings::body(&found),
            inputs: Inputs::of(&messages),
            read_at: reader.bookmark().position,
            needs_approval: false,
        };
        if self.archive.write(|writer| writer.derive(derivation))?.is_some() {
            done.left -= messages.len() as u64;
            done.messages += messages.len() as u64;
            done.findings += found.len() as u64;
        }
        Ok(Ok(()))
    }
}
