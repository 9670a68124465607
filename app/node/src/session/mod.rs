//! Which process runs an operation?
//!
//! Whichever holds the data folder's lock, and it serves a local socket. Others attach to that, and take over when
//! it exits. So nobody meets a lock error.

mod host;
mod verifying;
mod wire;

use std::{
    io::BufReader,
    os::unix::net::UnixStream,
    sync::Arc,
    time::{Duration, Instant},
};

use annals_archive::Layout;
use annals_ops::{Actor, Code, Context, Credential, Engine, Failure, Notify, Operation, Result, folder};
use host::Host;

use crate::Node;

const RETRY_AFTER: Duration = Duration::from_millis(5);
const MENTION_WAITING_AFTER: Duration = Duration::from_secs(3);
/// Each holder that exits before answering costs one.
const ATTEMPTS_MAX: usize = 1000;

pub struct Session {
    layout: Layout,
    credential: Credential,
    notify: Notify,
    is_server: bool,
    link: Option<Link>,
}

enum Link {
    Host(Host),
    Guest(BufReader<UnixStream>),
}

impl Session {
    /// Touches nothing until the first call.
    pub fn new(layout: Layout, credential: Credential, notify: Notify) -> Self {
        Self { layout, credential, notify, is_server: false, link: None }
    }

    /// It takes messages as soon as the log is open, and leaves the views to its schedules.
    pub fn for_server(mut self) -> Self {
        self.is_server = true;
        self
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub(crate) fn credential(&self) -> &Credential {
        &self.credential
    }

    pub fn call<O: Operation>(&mut self, operation: O) -> Result<O::Output> {
        self.call_with_progress(operation, &|_, _| {})
    }

    pub fn call_with_progress<O: Operation>(&mut self, operation: O, progress: &dyn Fn(u64, u64)) -> Result<O::Output> {
        // The same for every try, so that a later one finds what an earlier one did.
        let id = annals_vault::random();
        for _ in 0..ATTEMPTS_MAX {
            self.connect()?;
            match self.link.as_mut().expect("just connected") {
                Link::Host(host) => {
                    let engine = host.engine();
                    let actor = Actor { request: Some(id), ..engine.authenticate(&self.credential)? };
                    return Context::new(engine, &actor).with_progress(progress).perform(operation);
                }
                Link::Guest(socket) => match wire::ask(socket, &self.credential, id, &operation, progress) {
                    Some(answer) => return answer,
                    None => self.link = None,
                },
            }
        }
        Err(Failure::new(
            Code::Failed,
            "the processes that held the archive kept exiting before they answered",
            "try again",
        ))
    }

    /// Holds the archive, or attaches to the process that does.
    pub fn connect(&mut self) -> Result<()> {
        if self.link.is_some() {
            return Ok(());
        }
        let root = self.layout.root();
        folder::refuse_half_recovered(&self.layout)?;
        if !folder::has_archive(&self.layout) {
            let help = "`annals import PATH` or `annals init` makes one; --data or ANNALS_DATA names another folder";
            return Err(Failure::new(Code::NoArchive, format!("there is no archive in {}", root.display()), help));
        }
        let mut mention_at = Some(Instant::now() + MENTION_WAITING_AFTER);
        let lock = loop {
            if let Some(lock) = folder::try_lock(root)? {
                break lock;
            }
            if let Ok(socket) = wire::at_socket(&self.layout, UnixStream::connect) {
                self.link = Some(Link::Guest(BufReader::new(socket)));
                return Ok(());
            }
            if mention_at.take_if(|at| *at < Instant::now()).is_some() {
                (self.notify)("waiting for another annals process that is opening or closing the archive");
            }
            std::thread::sleep(RETRY_AFTER);
        };
        let founder = if let Credential::Owner(name) = &self.credential { name.as_str() } else { "" };
        let engine = Node::open(&self.layout, founder, self.notify.clone(), !self.is_server)?;
        self.link = Some(Link::Host(Host::start(Arc::new(engine), lock, &self.layout, &self.notify)));
        Ok(())
    }

    /// The engine, if this process holds the archive. After `connect`, `None` means that another does.
    pub fn engine(&self) -> Option<&Arc<Engine>> {
        match &self.link {
            Some(Link::Host(host)) => Some(host.engine()),
            _ => None,
        }
    }

    /// Lets go of the archive, after finishing what attached processes have asked and saving the views.
    pub fn close(&mut self) -> Result<()> {
        match self.link.take() {
            Some(Link::Host(host)) => host.close(),
            _ => Ok(()),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
