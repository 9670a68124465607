//! How is long work watched? It runs beside the request that began it, and a page asks how far it has got.

use std::sync::Arc;

use annals_ops::{Code, Context, Failure, Result};
use annals_proto::Position;
use maud::{Markup, html};
use parking_lot::Mutex;

use super::{
    layout,
    visit::{Reply, Visit},
};

const RUNNING_MAX: usize = 3;

/// One session's.
#[derive(Default)]
pub struct Tasks(Mutex<Vec<Arc<Task>>>);

struct Task {
    title: &'static str,
    progress: Mutex<(u64, u64)>,
    outcome: Mutex<Option<Outcome>>,
}

/// It is kept until the session ends, so it must hold no message's words.
pub struct Outcome {
    pub page: Markup,
    /// For a page that names files: the log's size by then, and what takes its place once anything is forgotten later.
    pub until_forgetting: Option<(Position, Markup)>,
}

impl From<Result<Markup>> for Outcome {
    fn from(result: Result<Markup>) -> Self {
        Self { page: result.unwrap_or_else(|failure| layout::problem(&failure)), until_forgetting: None }
    }
}

impl Tasks {
    /// Gives the address of its page. The server waits for it before it stops.
    pub fn start(
        &self,
        title: &'static str,
        work: impl FnOnce(&dyn Fn(u64, u64)) -> Outcome + Send + 'static,
    ) -> Result<String> {
        let mut all = self.0.lock();
        if all.iter().filter(|task| task.outcome.lock().is_none()).count() >= RUNNING_MAX {
            return Err(Failure::new(Code::Refused, "three of your tasks are still running", "wait for one to finish"));
        }
        let task = Arc::new(Task { title, progress: Mutex::default(), outcome: Mutex::default() });
        all.push(task.clone());
        tokio::task::spawn_blocking(move || {
            let run = std::panic::AssertUnwindSafe(|| work(&|done, total| *task.progress.lock() = (done, total)));
            let crashed = |_| Err(Failure::new(Code::Failed, "the task crashed", "this is a bug")).into();
            *task.outcome.lock() = Some(std::panic::catch_unwind(run).unwrap_or_else(crashed));
        });
        Ok(format!("/console/task?id={}", all.len() - 1))
    }

    /// Drops the names in any outcome that is older than the last forgetting.
    pub fn scrub(&self, hidden_until: Position) {
        for task in self.0.lock().iter() {
            if let Some(Outcome { page, until_forgetting }) = &mut *task.outcome.lock()
                && let Some((_, lasting)) = until_forgetting.take_if(|(size, _)| *size < hidden_until)
            {
                *page = lasting;
            }
        }
    }
}

/// As the visitor.
pub fn start(
    visit: &Visit<'_>,
    title: &'static str,
    work: impl FnOnce(&Context<'_>) -> Result<Markup> + Send + 'static,
) -> Result<Reply> {
    let (engine, actor) = (visit.console.engine.clone(), visit.context.actor.clone());
    let work = move |progress: &dyn Fn(u64, u64)| work(&Context::new(&engine, &actor).with_progress(progress)).into();
    Reply::done("", visit.signed_in.tasks.start(title, work)?)
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let id: usize = visit.fields.required("id")?;
    let task = visit.signed_in.tasks.0.lock().get(id).cloned();
    let task = task.ok_or_else(|| Failure::new(Code::NotFound, "this session began no such task", "start it again"))?;
    let (done, total) = *task.progress.lock();
    let body = task.outcome.lock().as_ref().map(|outcome| outcome.page.clone()).unwrap_or_else(|| {
        html! { div.card data-load={ "/console/task?id=" (id) "&part=only" } data-after="500" {
            progress aria-label=(task.title) max=(total.max(1)) value=[(total > 0).then_some(done)] {}
            p.muted { "It goes on if you leave this page. " a href={ "/console/task?id=" (id) } { "Look again" } }
        } }
    });
    Ok(if visit.fields.has("part") { Reply::Page(body) } else { Reply::Titled(task.title.into(), body) })
}
