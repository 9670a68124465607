//! What is an operation? A request that can cross a socket, the right that it takes, and a result.

use std::cell::RefCell;
use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Instant,
};

use annals_archive::{Archive, Writer};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::{RawValue, to_raw_value};

use crate::operations::backups::last_news;
use crate::read_log::Notes;
use crate::{Actor, Code, Engine, Failure, Result, Right, Schema};

pub struct Context<'a> {
    pub engine: &'a Engine,
    pub actor: &'a Actor,
    /// Work done, of a total, in any unit.
    pub progress: &'a dyn Fn(u64, u64),
    /// For the read log, while an operation runs.
    pub(crate) notes: RefCell<Option<Notes>>,
}

/// An operation may be run again, so repeating it must do no harm, and give the first result: see `retry`.
/// Anything long to read comes in pages, so that a slow reader keeps no process waiting.
pub trait Operation: Serialize + DeserializeOwned {
    const NAME: &'static str;
    const RIGHT: Right;
    /// For one that reads or writes where its caller says. A request that has a `PathBuf` need not say so.
    const LOCAL_ONLY: bool = false;
    /// For one whose answer says that something is purged.
    const PURGES: bool = false;
    type Output: Serialize + DeserializeOwned;

    /// Call it through [`Context::perform`], which checks the right.
    fn run(self, context: &Context<'_>) -> Result<Self::Output>;

    /// The staged attachments that it names, which must go with it to another node.
    fn staged(&self) -> Vec<String> {
        Vec::new()
    }
}

impl<'a> Context<'a> {
    pub fn new(engine: &'a Engine, actor: &'a Actor) -> Self {
        Self { engine, actor, progress: &|_, _| {}, notes: RefCell::default() }
    }

    pub fn with_progress(self, progress: &'a dyn Fn(u64, u64)) -> Self {
        Self { progress, ..self }
    }

    pub fn archive(&self) -> &Archive {
        &self.engine.archive
    }

    /// As `Archive::write`, for work that can fail in other ways than the archive does.
    pub(crate) fn writing<T>(&self, work: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.archive().write(|writer| Ok(work(writer)))?
    }

    pub fn perform<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.actor.require(O::RIGHT)?;
        self.run_anywhere(operation)
    }

    /// An operation runs where it is asked. One that turns out to need the writer is run again there, whole.
    fn run_anywhere<O: Operation>(&self, operation: O) -> Result<O::Output> {
        if self.actor.request.is_none() && !O::RIGHT.is_for_reading() && self.notes.borrow().is_none() {
            let actor = Actor { request: Some(annals_vault::random()), ..self.actor.clone() };
            return Context::new(self.engine, &actor).with_progress(self.progress).run_anywhere(operation);
        }
        let host = &self.engine.host;
        if host.is_writer() {
            return self.run_here(operation);
        }
        let unsendable = |_| Failure::usage("the request cannot be sent to the writer", "use paths in UTF-8");
        let (request, staged) = (to_raw_value(&operation).map_err(unsendable)?, operation.staged());
        match self.run_here(operation) {
            Err(failure) if failure.code == Code::NotWriter => {}
            outcome => return outcome,
        }
        let garbled =
            |_| Failure::new(Code::Failed, "the request changed on the way", "run the same release on every node");
        if O::LOCAL_ONLY || Schema::of::<O>().names_a_path {
            host.become_writer()?;
        } else if let Some(output) = host.forward(self.actor, O::NAME, &request, &staged)? {
            return serde_json::from_str(output.get()).map_err(garbled);
        }
        self.run_here(serde_json::from_str::<O>(request.get()).map_err(garbled)?)
    }

    fn run_here<O: Operation>(&self, operation: O) -> Result<O::Output> {
        let news = || self.archive().reader().ok().and_then(|reader| last_news(&reader).ok());
        let before = matches!(O::RIGHT, Right::Govern | Right::Operate).then(news);
        let output = self.on_record(O::NAME, O::RIGHT, || self.run_mending(operation));
        // What is done is done, whatever a backup makes of it.
        if before.is_some_and(|before| before != news()) && self.engine.host.is_writer() {
            let _ = self.engine.tails.send(self.archive());
        }
        let output = output?;
        if O::PURGES {
            self.check_purged()?;
        }
        Ok(output)
    }

    /// If a view turns out to be damaged, has it rebuilt and runs the operation once more.
    fn run_mending<O: Operation>(&self, operation: O) -> Result<O::Output> {
        // An ingest is too large to keep a copy of, and the archive mends what it needs for the next.
        let Some(copy) = (O::RIGHT != Right::Ingest).then(|| serde_json::to_string(&operation).ok()).flatten() else {
            return operation.run(self);
        };
        let began = Instant::now();
        let first = catch_unwind(AssertUnwindSafe(|| operation.run(self)));
        let may_be_view = match &first {
            Ok(outcome) => outcome.as_ref().is_err_and(|it| matches!(it.code, Code::ViewFailed | Code::DiskFull)),
            // Tantivy may panic on a damaged file.
            Err(_) => true,
        };
        if may_be_view
            && self.archive().mend_views(began).unwrap_or(false)
            && let Ok(again) = serde_json::from_str::<O>(&copy)
        {
            return again.run(self);
        }
        first.unwrap_or_else(|panic| resume_unwind(panic))
    }

    pub(crate) fn perform_json<O: Operation>(&self, request: &str) -> Result<Box<RawValue>> {
        self.actor.require(O::RIGHT)?;
        let operation: O = serde_json::from_str(request).map_err(|error| {
            // The parser's own message may quote the request.
            Failure::usage(
                format!("the {} request is malformed at column {}", O::NAME, error.column()),
                "check its fields' names and types",
            )
        })?;
        to_raw_value(&self.run_anywhere(operation)?)
            .map_err(|error| Failure::new(Code::Failed, error.to_string(), "this is a bug"))
    }
}
