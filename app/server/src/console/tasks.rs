//! How is long work watched? It runs beside the request that began it, and a page asks how far it has got.

use std::sync::Arc;

use annals_ops::{Code, Context, Failure, Result};
use maud::{Markup, html};
use parking_lot::Mutex;

use super::{
    layout,
    visit::{Reply, Visit},
};

const RUNNING_MAX: usize = 3;

/// One session's. A result is kept until the session ends, so it must hold no message's words.
#[derive(Default)]
pub struct Tasks(Mutex<Vec<Arc<Task>>>);

struct Task {
    title: &'static str,
    progress: Mutex<(u64, u64)>,
    outcome: Mutex<Option<Markup>>,
}

impl Tasks {
    /// Gives the address of its page. The server waits for it before it stops.
    pub fn start(
        &self,
        title: &'static str,
        work: impl FnOnce(&dyn Fn(u64, u64)) -> Result<Markup> + Send + 'static,
    ) -> Result<String> {
        let mut all = self.0.lock();
        if all.iter().filter(|task| task.outcome.lock().is_none()).count() >= RUNNING_MAX {
            return Err(Failure::new(Code::Refused, "three of your tasks are still running", "wait for one to finish"));
        }
        let task = Arc::new(Task { title, progress: Mutex::default(), outcome: Mutex::default() });
        all.push(task.clone());
        tokio::task::spawn_blocking(move || {
            let run = std::panic::AssertUnwindSafe(|| work(&|done, total| *task.progress.lock() = (done, total)));
            let crashed = |_| Err(Failure::new(Code::Failed, "the task crashed", "this is a bug"));
            let outcome = std::panic::catch_unwind(run).unwrap_or_else(crashed);
            *task.outcome.lock() = Some(outcome.unwrap_or_else(|failure| layout::problem(&failure)));
        });
        Ok(format!("/console/task?id={}", all.len() - 1))
    }
}

/// As the visitor.
pub fn start(
    visit: &Visit<'_>,
    title: &'static str,
    work: impl FnOnce(&Context<'_>) -> Result<Markup> + Send + 'static,
) -> Result<Reply> {
    let (engine, actor) = (visit.console.engine.clone(), visit.context.actor.clone());
    let work = move |progress: &dyn Fn(u64, u64)| work(&Context { engine: &engine, actor: &actor, progress });
    Reply::done("", visit.signed_in.tasks.start(title, work)?)
}

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let id: usize = visit.fields.required("id")?;
    let task = visit.signed_in.tasks.0.lock().get(id).cloned();
    let task = task.ok_or_else(|| Failure::new(Code::NotFound, "this session began no such task", "start it again"))?;
    let (done, total) = *task.progress.lock();
    let body = task.outcome.lock().clone().unwrap_or_else(|| {
        html! { div.card data-load={ "/console/task?id=" (id) "&part=only" } data-after="500" {
            progress aria-label=(task.title) max=(total.max(1)) value=[(total > 0).then_some(done)] {}
            p.muted { "It goes on if you leave this page. " a href={ "/console/task?id=" (id) } { "Look again" } }
        } }
    });
    Ok(if visit.fields.has("part") { Reply::Page(body) } else { Reply::Titled(task.title.into(), body) })
}
