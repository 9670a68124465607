//! When has a purge left the whole cluster?
//!
//! Each node scrubs its own copy. The writer supersedes the records, has the brokers compact, and reads the topics
//! until it finds none. It looks at the nodes last: one that joins later can no longer be given what was purged.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use annals_archive::{Archive, AuditEntry};
use annals_disk::StorageError;
use annals_log::Positions;
use annals_proto::{ClusterScrubbed, Position};

use crate::{
    Member, Node, eraser,
    feed::GLANCE,
    records::Outgoing,
    topics::{Pace, Topic},
};

type Result<T> = annals_archive::Result<T>;

/// Longer than a segment stays open at [`Pace::Rolling`].
const ROLL_AFTER: Duration = Duration::from_millis(700);
/// Four times as long as a broker is told to keep a replaced segment.
const SEGMENTS_GO_AFTER: Duration = Duration::from_secs(2);
/// In case the brokers had not yet heard of the pace when the last roll was asked for.
const HURRY_AGAIN_AFTER: Duration = Duration::from_secs(20);
const SCAN_PAUSE_MAX: Duration = Duration::from_secs(600);

pub struct Awaited {
    /// Only the writer looks.
    pub is_in_topics: Option<bool>,
    /// Those that have yet to scrub.
    pub nodes: Vec<String>,
    scrubbed: ClusterScrubbed,
}

impl Node {
    /// For a purge that is unfinished.
    pub fn awaited(&self, purge: Position) -> Awaited {
        let (mut nodes, mut scrubbed) = (Vec::new(), ClusterScrubbed::default());
        for Member { beacon, .. } in self.presence.members() {
            match (beacon.scrubbed > purge, beacon.removed) {
                (true, _) => scrubbed.nodes.push(beacon.node),
                (false, true) => scrubbed.removed_nodes.push(beacon.node),
                (false, false) => nodes.push(beacon.node),
            }
        }
        Awaited { is_in_topics: self.is_writer().then(|| !self.left_topics.lock().contains(&purge)), nodes, scrubbed }
    }
}

pub(crate) struct Sweeper {
    node: Arc<Node>,
    stages: BTreeMap<Position, Stage>,
    scan_at: Instant,
    hurried_at: Option<Instant>,
    has_warned: bool,
}

#[derive(Clone, Copy)]
enum Stage {
    Marked(Instant),
    Gone(Instant),
}

impl Sweeper {
    pub fn new(node: Arc<Node>) -> Self {
        Self { node, stages: BTreeMap::new(), scan_at: Instant::now(), hurried_at: None, has_warned: false }
    }

    pub fn run(mut self, archive: &Archive, stop: &AtomicBool) {
        let mut trouble = None;
        loop {
            // A command stays to write the markers for what it purged. A server leaves that to the next writer.
            let is_last = stop.load(SeqCst);
            let is_command = self.node.presence.own().address.is_empty();
            let must_stop = || !is_command && stop.load(SeqCst);
            let swept = archive.finish_purges().and(self.sweep(archive, &must_stop));
            let before = std::mem::replace(&mut trouble, swept.err().map(|error| error.to_string()));
            if let Some(trouble) = trouble.as_ref().filter(|_| before.is_none() && !must_stop()) {
                self.node.notice(&format!("a purge cannot be finished yet: {trouble}"));
            }
            if is_last {
                return;
            }
            let began = Instant::now();
            while began.elapsed() < self.node.config().beat() && !stop.load(SeqCst) {
                std::thread::sleep(GLANCE);
            }
        }
    }

    fn sweep(&mut self, archive: &Archive, must_stop: &dyn Fn() -> bool) -> Result<()> {
        let is_ours = self.node.is_writer() && self.node.presence.check_in_touch().is_ok();
        let purges = if is_ours { archive.reader()?.unfinished_purges()? } else { Vec::new() };
        self.stages.retain(|position, _| purges.iter().any(|purge| purge.position == *position));
        let is_new = purges.iter().any(|purge| !self.stages.contains_key(&purge.position));
        let is_gone = |purge: &&AuditEntry| matches!(self.stages.get(&purge.position), Some(Stage::Gone(_)));
        let in_topics = Vec::from_iter(purges.iter().filter(|purge| !is_gone(purge)));
        if !in_topics.is_empty() && (is_new || Instant::now() >= self.scan_at) {
            self.scan(&in_topics, is_new, must_stop)?;
        }
        if !purges.is_empty() {
            self.node.presence.sync()?;
        }
        let has_left = |stage: &Stage| matches!(stage, Stage::Gone(at) if at.elapsed() > SEGMENTS_GO_AFTER);
        *self.node.left_topics.lock() = self.stages.iter().filter(|it| has_left(it.1)).map(|it| *it.0).collect();
        for purge in purges.iter().map(|purge| purge.position) {
            let Awaited { is_in_topics, nodes, scrubbed } = self.node.awaited(purge);
            if is_in_topics == Some(false) && nodes.is_empty() {
                archive.complete_shared_purge(purge, scrubbed)?;
            }
        }
        Ok(())
    }

    fn scan(&mut self, purges: &[&AuditEntry], is_new: bool, must_stop: &dyn Fn() -> bool) -> Result<()> {
        let (node, began) = (self.node.clone(), Instant::now());
        let doomed = Positions::from_iter(purges.iter().flat_map(|purge| &purge.audit.positions));
        let found = eraser::find(&node.kafka, [0, 0], &mut |position| match must_stop() {
            true => Err(StorageError::Unavailable("this node is stopping".into())),
            false => Ok(doomed.contains(position)),
        })?;
        let (left, took) = (Positions::from_iter(found.positions()), began.elapsed());
        let waited = self.stages.values().filter_map(|stage| match stage {
            Stage::Marked(at) => Some(at.elapsed()),
            Stage::Gone(_) => None,
        });
        let waited = waited.min().filter(|_| !is_new).unwrap_or_default();
        if left.is_empty() {
            self.set_pace(Pace::Resting);
        } else if is_new || self.hurried_at.is_none_or(|at| at.elapsed() > HURRY_AGAIN_AFTER.max(waited / 2)) {
            self.hurry(found.markers(node.config())?)?;
        }
        self.scan_at = Instant::now() + (waited / 4).min(SCAN_PAUSE_MAX).max(took * 2);
        for purge in purges {
            if purge.audit.positions.iter().any(|&position| left.contains(position)) {
                self.stages.entry(purge.position).or_insert(Stage::Marked(Instant::now()));
            } else {
                self.stages.insert(purge.position, Stage::Gone(Instant::now()));
            }
        }
        Ok(())
    }

    /// The cleaner never touches the open segment, and a segment is closed only by a later record.
    fn hurry(&mut self, markers: Outgoing) -> Result<()> {
        let node = self.node.clone();
        let send = |outgoing| node.transact(outgoing, |_, _, _| Ok(()), |_| Ok(()));
        send(markers)?;
        self.set_pace(Pace::Rolling);
        std::thread::sleep(ROLL_AFTER);
        let mut later = Outgoing::default();
        Topic::ERASABLE.into_iter().for_each(|topic| later.mark(topic, b"roll".into()));
        let rolled = send(later);
        self.set_pace(Pace::Cleaning);
        self.hurried_at = Some(Instant::now());
        Ok(rolled?)
    }

    fn set_pace(&mut self, pace: Pace) {
        if let Err(error) = self.node.kafka.set_pace(pace)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            self.node.notice(&format!("a purge may take a week to leave the topics: {error}"));
        }
    }
}
