//! How does a commit get from the topics into a node's copy?
//!
//! No reader sees a transaction at one instant across topics. So the log leads, and each event's key and payload are
//! awaited. One that compaction has taken is passed over only once a purge further on in the log names it.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::{Duration, Instant},
};

use annals_archive::{Storage, storage::Commit};
use annals_disk::{Fault, StorageError};
use annals_log::{Entry, Positions, SignedCommit};
use annals_proto::{Action, CarriedPayload, NodeProgress, Position};
use annals_vault::{EventKey, SharingKeys, hex, random};
use prost::Message;

use crate::{
    Node, Result, attachments,
    client::Kafka,
    feed::{Feed, GLANCE, Isolation},
    records::{COMMIT, Whole, position_in},
    topics::Topic,
};

/// Readers see what was copied only at the end of a round.
const ROUND: Duration = Duration::from_millis(200);

pub(crate) struct Copier {
    kafka: Arc<Kafka>,
    log: Feed,
    /// Opened when first needed, which for most commands is never.
    vault: Option<[Feed; 2]>,
    /// How far the topics have been read, which the copy may be ahead of.
    progress: NodeProgress,
    scout: Option<Scout>,
}

/// Reads ahead in the log for purges.
struct Scout {
    log: Feed,
    purged: Positions,
    size: Position,
}

/// The commit in a record of the log topic.
pub(crate) fn commit_in<'a>(keys: &SharingKeys, whole: &'a Whole, first: Position) -> Result<(&'a [u8], Vec<Entry>)> {
    let bytes = keys.untagged(COMMIT, &whole.value);
    let bytes = bytes.ok_or_else(|| Fault::at(first, "the log in Kafka has a record that no node wrote"))?;
    let entries = Entry::all_in(bytes).filter(|entries| entries[0].header.position == first);
    Ok((bytes, entries.ok_or_else(|| Fault::at(first, "the log in Kafka does not go on from here"))?))
}

pub(crate) fn diverged(position: Position) -> StorageError {
    Fault::at(position, "this node's log is not the one in Kafka, or Kafka has lost its end").into()
}

impl Copier {
    pub fn open(kafka: &Arc<Kafka>, mut progress: NodeProgress) -> Result<Self> {
        // The topics were made anew, or cut short. Reading them from the start tells which.
        if progress.log_offset > kafka.end(Topic::Log)? {
            progress = NodeProgress::default();
        }
        let log = Feed::open(kafka, Topic::Log, progress.log_offset, Isolation::Committed)?;
        Ok(Self { kafka: kafka.clone(), log, vault: None, progress, scout: None })
    }

    pub fn has_commit(&mut self) -> Result<bool> {
        Ok(self.log.peek(GLANCE)?.is_some())
    }

    /// Whether the copy has all that lies before the offset `end`, which is where the log topic ended a moment ago.
    pub fn has_reached(&self, node: &Node, end: i64) -> Result<bool> {
        match self.log.has_reached(end) {
            true if self.progress.size < node.copy.head().size() => Err(diverged(self.progress.size)),
            reached => Ok(reached),
        }
    }

    /// Ends only where the copy has the purge for every key that it lacks, since views could not be built otherwise.
    pub fn copy_some(&mut self, node: &Node) -> Result<()> {
        let began = Instant::now();
        loop {
            let owes_a_purge = self.progress.size < node.explained_at.load(SeqCst);
            if !owes_a_purge && began.elapsed() > ROUND {
                return Ok(());
            }
            match if owes_a_purge { self.log.take_before(i64::MAX)? } else { self.log.take(Duration::ZERO)? } {
                Some(whole) => self.copy(node, &whole)?,
                None => return Ok(()),
            }
        }
    }

    fn copy(&mut self, node: &Node, whole: &Whole) -> Result<()> {
        let (first, head) = (self.progress.size, node.copy.head());
        let (bytes, entries) = commit_in(&node.keys, whole, first)?;
        let size = first + entries.len() as u64;
        if first == head.size() {
            let log = SignedCommit::following(head, bytes, &entries).ok_or_else(|| diverged(first))?;
            let mut commit = Commit { log, keys: Vec::new(), payloads: Vec::new(), attachments: Vec::new() };
            let filled = entries.iter().try_for_each(|entry| self.add(node, entry, whole, &mut commit));
            let copied = filled.and_then(|()| node.copy.commit(&commit));
            commit.attachments.iter().for_each(|(.., staged)| drop(node.staging().discard(staged)));
            copied?;
        } else if size > head.size() || (size == head.size() && entries[entries.len() - 1].hash != head.last_header) {
            return Err(diverged(first));
        }
        (self.progress.size, self.progress.log_offset) = (size, whole.offsets.1);
        if let Some([keys, payloads]) = &self.vault {
            (self.progress.keys_offset, self.progress.payloads_offset) = (keys.resume_at(), payloads.resume_at());
        }
        let mut noted = node.progress.lock();
        *noted = NodeProgress { scrubbed: noted.scrubbed, ..self.progress };
        Ok(())
    }

    fn add(&mut self, node: &Node, entry: &Entry, within: &Whole, commit: &mut Commit) -> Result<()> {
        let (position, attachments) = (entry.header.position, commit.attachments.len());
        let (key, payload) = match self.fetch(node, entry, commit)? {
            Some(found) => found,
            None => {
                commit.attachments.drain(attachments..).for_each(|(.., staged)| drop(node.staging().discard(&staged)));
                self.explain(node, position, within.offsets.0)?;
                (EventKey::destroyed(), Vec::new())
            }
        };
        commit.keys.push(key);
        commit.payloads.push(payload);
        Ok(())
    }

    /// `None` if any part of the event is gone.
    fn fetch(&mut self, node: &Node, entry: &Entry, commit: &mut Commit) -> Result<Option<(EventKey, Vec<u8>)>> {
        let open = |topic, from| Feed::open(&self.kafka, topic, from, Isolation::Committed);
        let NodeProgress { keys_offset, payloads_offset, .. } = self.progress;
        let [keys, payloads] = match &mut self.vault {
            Some(feeds) => feeds,
            none => none.insert([open(Topic::Keys, keys_offset)?, open(Topic::Payloads, payloads_offset)?]),
        };
        let (Some(key), Some(payload)) = (find(&self.kafka, keys, entry)?, find(&self.kafka, payloads, entry)?) else {
            return Ok(None);
        };
        let position = entry.header.position;
        let key = node.keys.unwrap(&key.value).ok_or_else(|| Fault::at(position, "its key in Kafka is damaged"))?;
        let carried = CarriedPayload::decode(&payload.value[..]).ok();
        let carried = carried.filter(|carried| annals_log::hash(&carried.sealed)[..] == entry.header.payload_hash);
        let carried = carried.ok_or_else(|| Fault::at(position, "its payload in Kafka does not match its header"))?;
        for attachment in &carried.attachments {
            let staged = format!("{}-{}", node.options.clock.now().max(0), hex(&random::<8>()));
            let file = node.staging().receive(&staged)?;
            commit.attachments.push((position, attachment.index as usize, staged));
            if !attachments::receive(&self.kafka.config, &payload.name, attachment, &*file)? {
                return Ok(None);
            }
        }
        Ok(Some((key, carried.sealed)))
    }

    /// `from` is the offset of the commit that holds `position`.
    fn explain(&mut self, node: &Node, position: Position, from: i64) -> Result<()> {
        let scout = match &mut self.scout {
            Some(scout) => scout,
            none => none.insert(Scout {
                log: Feed::open(&self.kafka, Topic::Log, from, Isolation::Committed)?,
                purged: Positions::new(),
                size: self.progress.size,
            }),
        };
        let end = if scout.purged.contains(position) { 0 } else { self.kafka.end(Topic::Log)? };
        while !scout.purged.contains(position) {
            let whole = scout.log.take_before(end)?.ok_or_else(|| {
                StorageError::Unavailable(format!(
                    "the key, payload or an attachment of event {position} is missing, and no purge names it"
                ))
            })?;
            let (_, entries) = commit_in(&node.keys, &whole, scout.size)?;
            scout.size += entries.len() as u64;
            let purges = entries.into_iter().filter_map(|entry| entry.audit).filter(|it| it.action() == Action::Purge);
            scout.purged.extend(purges.flat_map(|purge| purge.positions));
        }
        node.explained_at.fetch_max(scout.size, SeqCst);
        Ok(())
    }
}

/// Committed events lie in order, so `None` once a later one has come instead.
fn find(kafka: &Kafka, feed: &mut Feed, entry: &Entry) -> Result<Option<Whole>> {
    let (position, mut heard_at) = (entry.header.position, None);
    loop {
        match feed.peek(GLANCE)?.map(|whole| position_in(&whole.name)) {
            Some(found) if found > Some(position) => return Ok(None),
            Some(found) => {
                let whole = feed.take(Duration::ZERO)?.filter(|it| it.name.ends_with(&entry.header.payload_hash));
                if found == Some(position) && whole.is_some() {
                    return Ok(whole);
                }
                heard_at = None;
            }
            None if heard_at.get_or_insert_with(Instant::now).elapsed() > kafka.config.patience() => {
                return Err(
                    kafka.failed(&format!("find the key and payload of event {position}"), "they have not come")
                );
            }
            None => {}
        }
    }
}
