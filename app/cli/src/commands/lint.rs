use annals_compiler::lint::{Finding, Linted};
use annals_node::operations::health;
use annals_ops::Result;
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{counted, number},
};

/// Of one check in one wiki. JSON has more.
const SHOWN_MAX: usize = 10;

#[derive(Args)]
pub struct Lint {
    /// Only this wiki
    #[arg(long, value_name = "NAME")]
    wiki: Option<String>,
    /// Check every page and build the wiki again, instead of only what has changed since it was last found clean
    #[arg(long)]
    all: bool,
    /// With --all, leave out the checks that build the wiki again
    #[arg(long)]
    quick: bool,
}

impl Lint {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let linted = app.session.call(health::Lint { wiki: self.wiki, all: self.all, quick: self.quick })?;
        app.console.print(&linted, report)?;
        Ok(if linted.ok { Exit::Done } else { Exit::FaultsFound })
    }
}

fn line(Finding { wiki, page, line, problem, .. }: &Finding) -> String {
    if wiki.is_empty() {
        return format!("  {problem}");
    }
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("  wiki/{wiki}/{}{line}: {problem}", page.as_deref().unwrap_or_default())
}

fn report(linted: &Linted) -> String {
    let mut lines = Vec::new();
    for total in &linted.totals {
        lines.push(format!("{}[{}]: {} found", total.severity, total.check, number(total.count)));
        lines.extend(linted.findings.iter().filter(|finding| finding.check == total.check).take(SHOWN_MAX).map(line));
        lines.extend(
            total
                .count
                .checked_sub(SHOWN_MAX as u64)
                .filter(|&more| more > 0)
                .map(|more| format!("  and {} more", number(more))),
        );
        lines.push(format!("  help: {}\n", total.help));
    }
    lines.push(format!(
        "Checked {} and {} in {}: {}, {} of advice.",
        match linted.checked == linted.pages {
            true => counted(linted.pages, "page"),
            false =>
                format!("{} of {}, which are new or changed,", number(linted.checked), counted(linted.pages, "page")),
        },
        counted(linted.citations, "citation"),
        counted(linted.wikis.len() as u64, "wiki"),
        counted(linted.faults, "fault"),
        counted(linted.advice, "piece"),
    ));
    lines.join("\n")
}
