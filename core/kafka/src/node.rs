//! What is storage on Kafka, seen from one node? Its own copy for reading, and Kafka first for every commit.

use std::{
    io::Read,
    ops::Range,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use annals_archive::{
    Options, Storage,
    storage::{Commit, FileStorage, Pinned, Sealed, Sharing},
};
use annals_disk::{Access, Fault, StorageError};
use annals_log::{Entry, Head};
use annals_proto::{Blob, CarriedAttachment, CarriedPayload, NodeProgress, Position};
use annals_vault::{EventKey, SharingKeys, Staging};
use parking_lot::{Condvar, Mutex};
use prost::Message;

use crate::{
    Config, Member, Result, attachments,
    client::Kafka,
    presence::{Moment, Presence},
    records::{COMMIT, Outgoing, event_name},
    sender::Sender,
    shared_files::{Origin, SentFiles},
    topics::Topic,
};

pub struct Node {
    pub(crate) kafka: Arc<Kafka>,
    pub(crate) keys: Arc<SharingKeys>,
    pub(crate) options: Options,
    pub(crate) copy: FileStorage,
    pub(crate) presence: Arc<Presence>,
    /// Held from a commit's first record until the copy has it.
    pub(crate) pen: Mutex<Option<Pen>>,
    pub(crate) has_pen: AtomicBool,
    /// A command writes only when it must, and only if no server does.
    pub(crate) wants_pen: AtomicBool,
    pub(crate) progress: Mutex<NodeProgress>,
    /// Once the copy is this long, it has a purge for every key that it lacks.
    pub(crate) explained_at: AtomicU64,
    pub(crate) currency: Mutex<Currency>,
    pub(crate) advanced: Condvar,
    /// The unfinished purges that the writer no longer finds in the topics.
    pub(crate) left_topics: Mutex<Vec<Position>>,
}

/// What only the writer has.
pub(crate) struct Pen {
    pub sender: Sender,
    pub sent_files: SentFiles,
}

#[derive(Default)]
pub(crate) struct Currency {
    /// Readers see everything that was committed before then.
    pub as_of: Option<Moment>,
    /// And this many events.
    pub shown: Position,
    pub is_asked_for: bool,
    /// Why following last failed, until it works again.
    pub trouble: Option<String>,
}

/// Where a write must go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Route {
    Here,
    Server {
        node: String,
        address: String,
    },
    /// Nowhere yet, for this reason.
    Wait(String),
}

pub(crate) fn progress_path(options: &Options) -> PathBuf {
    options.layout.state().join("kafka")
}

pub(crate) fn put_event(
    outgoing: &mut Outgoing,
    keys: &SharingKeys,
    name: &[u8],
    (key, sealed): (&EventKey, Vec<u8>),
    attachments: Vec<CarriedAttachment>,
) {
    let has_objects = attachments.iter().any(|attachment| attachment.objects > 0);
    outgoing.put(Topic::Keys, name, &keys.wrap(key), false);
    outgoing.put(Topic::Payloads, name, &CarriedPayload { sealed, attachments }.encode_to_vec(), has_objects);
}

impl Node {
    pub fn config(&self) -> &Config {
        &self.kafka.config
    }

    pub fn name(&self) -> String {
        self.presence.own().node
    }

    /// Makes this node a server, which takes its turn at writing and takes forwarded writes at `address`.
    pub fn serve_at(&self, address: &str) {
        self.presence.announce(|own| own.address = address.into());
    }

    pub fn is_writer(&self) -> bool {
        self.has_pen.load(SeqCst) && self.presence.leads()
    }

    /// Asking makes a command stand for writer, if no server does.
    pub fn route(&self) -> Route {
        self.wants_pen.store(true, SeqCst);
        match self.presence.leader() {
            _ if self.is_writer() => Route::Here,
            Some(leader) if leader.node == self.name() => Route::Wait("this node is still taking over".into()),
            Some(leader) if leader.address.is_empty() => {
                Route::Wait(format!("a command on {} is writing", leader.node))
            }
            Some(leader) => Route::Server { node: leader.node, address: leader.address },
            None => Route::Wait(self.currency.lock().trouble.clone().unwrap_or_else(|| "no node is writing".into())),
        }
    }

    /// Every node that was ever heard of, and the name of the one that writes.
    pub fn members(&self) -> (Vec<Member>, Option<String>) {
        (self.presence.members(), self.presence.leader().map(|leader| leader.node))
    }

    /// Purges no longer wait for it.
    pub fn remove(&self, member: Member) -> Result<()> {
        self.presence.remove(member)
    }

    pub fn check_in_touch(&self) -> Result<()> {
        self.presence.check_in_touch()
    }

    /// Returns once readers see everything that was acknowledged, by any node, before the call.
    pub fn catch_up(&self) -> Result<()> {
        let began = Instant::now();
        if self.is_writer() && self.presence.sync().map(|()| self.is_writer())? {
            return Ok(());
        }
        self.currency.lock().is_asked_for = true;
        self.wait_until(|currency| self.is_writer() || currency.as_of.is_some_and(|at| at.0 >= began))
    }

    /// Returns once readers see this many events.
    pub fn catch_up_to(&self, size: Position) -> Result<()> {
        self.wait_until(|currency| self.is_writer() || currency.shown >= size)
    }

    /// For as long as the node advances, and a while longer.
    fn wait_until(&self, is_there: impl Fn(&Currency) -> bool) -> Result<()> {
        let (mut currency, mut moved) = (self.currency.lock(), (Instant::now(), self.copy.head().size()));
        while !is_there(&currency) {
            self.advanced.wait_for(&mut currency, Duration::from_millis(100));
            match self.copy.head().size() {
                size if size > moved.1 => moved = (Instant::now(), size),
                _ if moved.0.elapsed() > self.config().stale_after => return Err(behind(&currency)),
                _ => {}
            }
        }
        Ok(())
    }

    /// Sends what `fill` adds, as the writer, and then runs `after`. If either fails, this node is the writer no more.
    pub(crate) fn transact(
        &self,
        mut outgoing: Outgoing,
        fill: impl FnOnce(&mut SentFiles, &Origin<'_>, &mut Outgoing) -> Result<()>,
        after: impl FnOnce(&Sender) -> Result<()>,
    ) -> Result<()> {
        let mut held = self.pen.lock();
        let pen = held.as_mut().filter(|_| self.presence.leads()).ok_or(StorageError::NotWriter)?;
        let origin = Origin { options: &self.options, keys: &self.keys, archive: self.copy.head().archive };
        let sent = fill(&mut pen.sent_files, &origin, &mut outgoing).and_then(|()| pen.sender.commit(&outgoing));
        sent.and_then(|()| after(&pen.sender)).inspect_err(|error| {
            self.notice(&format!("this node has stopped writing: {error}"));
            self.lay_down(&mut held);
        })
    }

    pub(crate) fn lay_down(&self, pen: &mut Option<Pen>) {
        if self.has_pen.load(SeqCst) {
            // A writer is up to date for as long as it knows that it is the writer.
            self.currency.lock().as_of = self.presence.led_until();
        }
        self.has_pen.store(false, SeqCst);
        self.presence.announce(|own| own.claims = false);
        *pen = None;
    }

    pub(crate) fn save_progress(&self) -> Result<()> {
        let (progress, path) = (self.progress.lock(), progress_path(&self.options));
        self.presence.update(|own| (own.position, own.scrubbed) = (self.copy.head().size(), progress.scrubbed));
        if self.options.disk.read(&path)?.unwrap_or_default() != progress.encode_to_vec() {
            self.options.disk.replace(&path, &progress.encode_to_vec())?;
        }
        Ok(())
    }

    pub(crate) fn staging(&self) -> Staging {
        Staging::new(self.options.disk.clone(), &self.options.layout.payloads())
    }

    pub(crate) fn notice(&self, text: &str) {
        (self.options.on_notice)(text);
    }

    fn outgoing(&self, commit: &Commit) -> Result<Outgoing> {
        let (mut outgoing, mut staged) = (Outgoing::default(), commit.attachments.iter().peekable());
        for ((position, key), sealed) in (commit.log.first..).zip(&commit.keys).zip(&commit.payloads) {
            let (name, mut carried) = (event_name(position, &annals_log::hash(sealed)), Vec::new());
            while let Some((_, index, staged)) = staged.next_if(|(owner, ..)| *owner == position) {
                let file = self.options.disk.open(&self.staging().path(staged)?, Access::Read)?;
                let file = file.ok_or_else(|| Fault::at(position, "its staged attachment has gone"))?;
                carried.push(attachments::send(self.config(), &name, *index, &*file)?);
            }
            put_event(&mut outgoing, &self.keys, &name, (key, sealed.clone()), carried);
        }
        outgoing.put(Topic::Log, &commit.log.first.to_be_bytes(), &self.keys.tagged(COMMIT, &commit.log.bytes), false);
        Ok(outgoing)
    }
}

fn behind(currency: &Currency) -> StorageError {
    let why = currency.trouble.as_ref().map(|trouble| format!(": {trouble}")).unwrap_or_default();
    StorageError::Unavailable(format!("this node is behind the others{why}"))
}

impl Sharing for Node {
    fn check_current(&self) -> Result<()> {
        self.presence.check_in_touch()?;
        let (currency, is_recent) = (self.currency.lock(), |at: Moment| at.age() <= self.config().stale_after);
        let as_writer = self.has_pen.load(SeqCst) && self.presence.led_until().is_some_and(is_recent);
        if as_writer || currency.as_of.is_some_and(is_recent) { Ok(()) } else { Err(behind(&currency)) }
    }

    fn check_writer(&self) -> Result<()> {
        if self.is_writer() { self.presence.check_in_touch() } else { Err(StorageError::NotWriter) }
    }

    fn scrubbed(&self) -> Position {
        self.progress.lock().scrubbed
    }

    fn note_scrubbed(&self, position: Position) -> Result<()> {
        self.progress.lock().scrubbed = position;
        self.save_progress().map(|()| self.presence.announce(|_| {}))
    }
}

impl Storage for Node {
    fn head(&self) -> Head {
        self.copy.head()
    }

    fn commit(&self, commit: &Commit) -> Result<()> {
        self.check_writer()?;
        // A signing key travels with the entry that introduces it.
        self.transact(self.outgoing(commit)?, SentFiles::add_secrets, |sender| {
            self.copy.commit(commit)?;
            sender.note_progress(commit.log.head.size(), &mut self.progress.lock());
            Ok(())
        })
    }

    fn entries(&self, from: Position) -> Result<Vec<Entry>> {
        self.copy.entries(from)
    }

    fn sealed(&self, positions: Range<Position>, bytes_max: usize) -> Result<Vec<Sealed>> {
        self.copy.sealed(positions, bytes_max)
    }

    fn attachment(&self, position: Position, index: usize, blob: &Blob) -> Result<Box<dyn Read + Send>> {
        self.copy.attachment(position, index, blob)
    }

    fn destroy_keys(&self, positions: &[Position]) -> Result<()> {
        self.copy.destroy_keys(positions)
    }

    fn renew_keys(&self) -> Result<()> {
        self.copy.renew_keys()
    }

    fn drop_payloads(&self, positions: &[Position]) -> Result<()> {
        self.copy.drop_payloads(positions)
    }

    fn pin(&self) -> Result<Pinned> {
        self.copy.pin()
    }

    fn checkpoint(&self) -> Result<Option<String>> {
        self.copy.checkpoint()
    }

    fn publish(&self, note: &str) -> Result<()> {
        self.copy.publish(note)
    }

    fn damage(&self) -> Option<&Fault> {
        self.copy.damage()
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }
}
