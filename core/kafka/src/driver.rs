//! What does a node do from one moment to the next? It follows the topics, or takes over, or writes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use annals_archive::{Archive, Storage};
use annals_disk::StorageError;

use crate::{
    Node,
    copier::Copier,
    eraser,
    feed::GLANCE,
    node::Pen,
    presence::Moment,
    records::Outgoing,
    sender::Sender,
    shared_files::{ArrivingFiles, SentFiles},
    sweeper::Sweeper,
    topics::Topic,
};

type Result<T> = annals_archive::Result<T>;

/// Keeps a node going. Where a method takes no archive, the node has none open on it yet.
pub struct Driver {
    node: Arc<Node>,
    copier: Option<Copier>,
    files: Option<ArrivingFiles>,
    target: Option<Target>,
    /// The views have not been told of all that was copied.
    is_unshown: bool,
    chores_at: Instant,
}

/// Where the topics ended at one moment.
#[derive(Clone, Copy)]
struct Target {
    at: Moment,
    log: i64,
    state: i64,
}

/// Stops the node when dropped, and hands over if it was writing.
pub struct Running {
    stop: Arc<AtomicBool>,
    sweeper: Option<JoinHandle<()>>,
    stop_driver: Arc<AtomicBool>,
    driver: Option<JoinHandle<()>>,
}

impl Driver {
    pub(crate) fn new(node: Arc<Node>, files: ArrivingFiles) -> Self {
        Self { node, copier: None, files: Some(files), target: None, is_unshown: false, chores_at: Instant::now() }
    }

    pub fn node(&self) -> &Arc<Node> {
        &self.node
    }

    /// Returns once the node is the writer.
    pub fn lead(&mut self) -> Result<()> {
        self.node.wants_pen.store(true, SeqCst);
        self.step_until(Node::is_writer)
    }

    /// Returns once the copy has all that was committed before the call.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        let began = Instant::now();
        self.step_until(|node| node.currency.lock().as_of.is_some_and(|at| at.0 >= began))
    }

    pub fn run(mut self, archive: Arc<dyn AsRef<Archive> + Send + Sync>) -> Running {
        let (stop, stop_driver) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
        let (sweeper, swept, stopped) = (Sweeper::new(self.node.clone()), archive.clone(), stop.clone());
        let sweeper = std::thread::spawn(move || sweeper.run((*swept).as_ref(), &stopped));
        let stopped = stop_driver.clone();
        let driver = std::thread::spawn(move || {
            while !stopped.load(SeqCst) {
                let (archive, began) = ((*archive).as_ref(), Instant::now());
                let failure = self.step(Some(archive)).err();
                // No reader would come upon the damage, since a node that is behind gives none.
                if failure.as_ref().is_some_and(annals_archive::Error::is_in_view) {
                    let _ = archive.mend_views(began);
                }
                let trouble = failure.map(|error| error.to_string());
                let before = std::mem::replace(&mut self.node.currency.lock().trouble, trouble.clone());
                if let Some(trouble) = trouble {
                    if before.is_none() {
                        self.node.notice(&format!("this node cannot keep up with Kafka: {trouble}"));
                    }
                    std::thread::sleep(self.node.config().beat());
                }
            }
        });
        Running { stop, sweeper: Some(sweeper), stop_driver, driver: Some(driver) }
    }

    fn step_until(&mut self, is_there: impl Fn(&Node) -> bool) -> Result<()> {
        let (mut moved, mut noticed_at) = ((Instant::now(), 0), Instant::now());
        while !is_there(&self.node) {
            self.step(None)?;
            let size = self.node.progress.lock().size;
            if size != moved.1 {
                moved = (Instant::now(), size);
            } else if moved.0.elapsed() > self.node.config().patience() * 3 {
                return Err(self.node.kafka.failed("catch up", "nothing more comes").into());
            }
            if noticed_at.elapsed() > Duration::from_secs(10) {
                self.node.notice(&format!("catching up from Kafka: {size} events so far"));
                noticed_at = Instant::now();
            }
        }
        Ok(())
    }

    fn step(&mut self, archive: Option<&Archive>) -> Result<()> {
        let node = self.node.clone();
        let (is_server, are_chores_due) =
            (!node.presence.own().address.is_empty(), self.chores_at.elapsed() > node.config().beat());
        let may_lead = is_server || (node.wants_pen.load(SeqCst) && !node.presence.hears_a_server());
        if are_chores_due {
            self.chores_at = Instant::now();
            node.save_progress()?;
        }
        if node.has_pen.load(SeqCst) {
            if !may_lead || !node.presence.leads() {
                node.lay_down(&mut node.pen.lock());
                if is_server {
                    node.notice("another node has taken over as the writer");
                }
            } else if are_chores_due {
                self.share_files()?;
            }
            std::thread::sleep(GLANCE);
            return Ok(());
        }
        let stepped = if node.presence.leads() {
            self.take_over(archive).inspect_err(|_| node.lay_down(&mut None))
        } else {
            self.follow(archive).map(|is_idle| {
                if is_idle && may_lead {
                    node.presence.claim_if_vacant();
                }
            })
        };
        // What they have read and not passed on is read again.
        stepped.inspect_err(|_| (self.copier, self.files, self.target) = (None, None, None))
    }

    /// Fence first, then read the end, then write.
    fn take_over(&mut self, archive: Option<&Archive>) -> Result<()> {
        let node = self.node.clone();
        let sender = Sender::fence(&node.kafka)?;
        (self.target, self.is_unshown) = (Some(self.look()?), true);
        let mut idle_since = Instant::now();
        while self.target.is_some() {
            if !self.follow(archive)? {
                idle_since = Instant::now();
            } else if idle_since.elapsed() > node.config().patience() {
                return Err(node.kafka.failed("read the end of the log", "nothing more comes").into());
            }
        }
        let progress = *node.progress.lock();
        let from = [progress.keys_offset, progress.payloads_offset];
        let aborted = eraser::find(&node.kafka, from, &mut |position| Ok(position >= progress.size))?;
        sender.commit(&aborted.markers(node.config())?)?;
        node.presence.sync()?;
        if !node.presence.leads() {
            return Err(StorageError::Unavailable("another node took over first".into()).into());
        }
        (self.copier, self.files) = (None, None);
        *node.pen.lock() = Some(Pen { sender, sent_files: SentFiles::default() });
        node.has_pen.store(true, SeqCst);
        node.advanced.notify_all();
        Ok(())
    }

    fn look(&self) -> Result<Target> {
        let kafka = &self.node.kafka;
        Ok(Target { at: Moment::now(), log: kafka.end(Topic::Log)?, state: kafka.end(Topic::State)? })
    }

    /// True if there was nothing to copy.
    fn follow(&mut self, archive: Option<&Archive>) -> Result<bool> {
        let node = self.node.clone();
        if self.target.is_none() {
            let mut currency = node.currency.lock();
            let is_due = currency.as_of.is_none_or(|at| at.age() > node.config().beat());
            if std::mem::take(&mut currency.is_asked_for) || is_due {
                drop(currency);
                self.target = Some(self.look()?);
            }
        }
        let progress = *node.progress.lock();
        let copier = match &mut self.copier {
            Some(copier) => copier,
            none => none.insert(Copier::open(&node.kafka, progress)?),
        };
        let files = match &mut self.files {
            Some(files) => files,
            none => none.insert(ArrivingFiles::open(&node.kafka)?),
        };
        let has_commit = copier.has_commit()?;
        // Short of a target, older versions of a file may be all that has come.
        let has_files = files.receive(&node.keys, self.target.map_or(i64::MAX, |target| target.state))?;
        if has_commit || self.is_unshown || (has_files && files.are_waiting()) {
            self.is_unshown = true;
            let mut copy = || {
                copier.copy_some(&node)?;
                if has_files {
                    files.write(&node.options)?;
                }
                Ok(())
            };
            match archive {
                Some(archive) => archive.follow(copy)?,
                None => copy()?,
            }
            self.is_unshown = false;
        }
        let reached = match self.target {
            Some(target) if has_files && copier.has_reached(&node, target.log)? => self.target.take(),
            // Only a new writer can settle the transaction that a dead one left open.
            Some(target) if !has_commit && target.at.age() > node.config().takeover_after => {
                node.wants_pen.store(true, SeqCst);
                None
            }
            _ => None,
        };
        let mut currency = node.currency.lock();
        currency.as_of = reached.map(|target| target.at).or(currency.as_of);
        currency.shown = node.copy.head().size();
        node.advanced.notify_all();
        Ok(!has_commit)
    }

    fn share_files(&self) -> Result<()> {
        Ok(self.node.transact(Outgoing::default(), SentFiles::add_all, |_| Ok(()))?)
    }
}

impl Drop for Driver {
    /// If any of this fails, the others notice the silence instead.
    fn drop(&mut self) {
        let node = &self.node;
        let is_in_touch = node.presence.check_in_touch().is_ok() && node.currency.lock().trouble.is_none();
        if is_in_touch && node.is_writer() {
            let _ = self.share_files();
        }
        let _ = node.save_progress();
        node.presence.update(|own| own.address.clear());
        node.lay_down(&mut node.pen.lock());
        if is_in_touch {
            let _ = node.presence.sync();
        }
        node.presence.leave();
    }
}

impl Drop for Running {
    /// The sweeper first, since its last round needs the pen.
    fn drop(&mut self) {
        for (stop, thread) in [(&self.stop, self.sweeper.take()), (&self.stop_driver, self.driver.take())] {
            stop.store(true, SeqCst);
            let _ = thread.map(JoinHandle::join);
        }
    }
}
