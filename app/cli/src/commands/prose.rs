use annals_compiler::Usage;
use annals_compiler::prose::Outcome;
use annals_ops::{
    Result,
    operations::prose::{ProseRun, WriteProse},
};
use clap::Args;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number, one_line},
};

#[derive(Args)]
pub struct Prose {
    /// Topics or people, by path or title. By default, all whose messages have changed
    #[arg(value_name = "PAGE")]
    pages: Vec<String>,
    /// Write a page that compares two subjects
    #[arg(long, num_args = 2, value_names = ["ONE", "OTHER"])]
    compare: Vec<String>,
    /// Another wiki than the main one
    #[arg(long, value_name = "NAME")]
    wiki: Option<String>,
    /// The most tokens to use, in place of run_tokens_max
    #[arg(long, value_name = "TOKENS")]
    budget: Option<u64>,
    /// Also write what is up to date
    #[arg(long)]
    again: bool,
    /// Show what would be sent and what it might cost, and stop
    #[arg(long)]
    dry_run: bool,
}

fn count(run: &ProseRun, outcome: Outcome) -> u64 {
    run.report.pages.iter().filter(|page| page.outcome == outcome).count() as u64
}

pub(super) fn spent(usage: Usage, cost: Option<f64>) -> String {
    let cost = cost.map(|cost| format!(", costing {cost:.4}")).unwrap_or_default();
    format!("{} tokens in and {} out{cost}", number(usage.input_tokens), number(usage.output_tokens))
}

fn rest(run: &ProseRun) -> String {
    let (current, thin) = (number(run.report.up_to_date), number(run.report.too_few_sources));
    let stopped = run.report.stopped.as_ref();
    let left =
        stopped.map(|why| format!("\n{} left for another run: {why}.", counted(count(run, Outcome::Left), "page")));
    format!("Up to date: {current}. Too few messages to write from: {thin}.{}", left.unwrap_or_default())
}

fn preview(run: &ProseRun) -> String {
    let planned = run.report.pages.iter().filter(|page| page.outcome == Outcome::Planned);
    let messages = counted(planned.map(|page| page.messages).sum(), "message");
    let (pages, budget) = (counted(count(run, Outcome::Planned), "page"), number(run.tokens_max));
    let first = format!("To write: {pages}, sending {messages} to the model {}.", run.model);
    format!(
        "{first}\nAt most about {}, before retries. The budget is {budget} tokens.\n{}",
        spent(run.report.usage, run.cost),
        rest(run)
    )
}

fn result(run: &ProseRun) -> String {
    let problem = |page: &annals_compiler::prose::PageReport| {
        Some(format!("{} stays as it was: {}\n", one_line(&page.title), page.problem.as_ref()?))
    };
    let mut text: String = run.report.pages.iter().filter_map(problem).collect();
    let [published, pending, empty, failed] =
        [Outcome::Published, Outcome::Pending, Outcome::Empty, Outcome::Failed].map(|outcome| count(run, outcome));
    text += &format!("Published: {published}. Nothing to say: {empty}. Failed: {failed}. {}\n", rest(run));
    if pending > 0 {
        text += &format!("Waiting for approval: {pending}. `annals derived list --pending` shows them.\n");
    }
    text + &format!("Used {}, in {}.", spent(run.report.usage, run.cost), counted(run.report.usage.calls, "call"))
}

impl Prose {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { pages, compare, wiki, budget: tokens_max, again, dry_run } = self;
        let request = WriteProse { wiki, pages, compare, again, tokens_max, preview: false };
        if dry_run || app.console.will_ask() {
            let planned = app.session.call(WriteProse { preview: true, ..request.clone() })?;
            if dry_run || count(&planned, Outcome::Planned) == 0 {
                return app.console.print(&planned, preview).map(|()| Exit::Done);
            }
            tell(&preview(&planned));
            app.console.confirm("Go ahead?")?;
        }
        let bar = app.console.progress_bar("Writing");
        let run = app.session.call_with_progress(request, &|done, total| bar.set(done, total))?;
        drop(bar);
        app.console.print(&run, result)?;
        Ok(if count(&run, Outcome::Failed) > 0 { Exit::SomeRejected } else { Exit::Done })
    }
}
