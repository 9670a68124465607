use annals_archive::{Refusal, words::Words};
use annals_ops::{
    Result, Selection,
    operations::forgetting::{Applied, Apply, Choose, Preview, Previewed, Step},
};
use annals_proto::MessageId;
use annals_retention::copies::Traces;
use clap::Args;
use serde::Serialize;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, message_line, number},
    selector::Selector,
    traces::{receipts, traces},
};

const LISTED_REFUSALS_MAX: usize = 10;

#[derive(Args)]
pub struct Change {
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// Show what would be done, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Serialize)]
struct DryRun<'a> {
    dry_run: bool,
    changed: u64,
    refused: usize,
    would_change: usize,
    ids: &'a [MessageId],
    refusals: &'a [Refusal],
    #[serde(flatten)]
    traces: &'a Option<Traces>,
}

impl Change {
    pub fn run(self, app: &mut App, step: Step) -> Result<Exit> {
        let (selection, reason) = (Selection::from(self.selector), self.reason.unwrap_or_default());
        let words: Vec<_> = selection.matching.iter().flat_map(|words| Words::of(words)).collect();
        let previewed = match self.dry_run || app.console.will_ask() {
            true => app.session.call(Preview { step, selection }),
            false => app.session.call(Choose(Preview { step, selection })),
        }?;
        let Previewed { ids, refusals, scope, traces, .. } = &previewed;
        if self.dry_run {
            let result = DryRun {
                dry_run: true,
                changed: 0,
                refused: refusals.len(),
                would_change: ids.len(),
                ids,
                refusals,
                traces,
            };
            app.console.print(&result, |_| format!("{}{}", preview(step, &previewed), refused(refusals)))?;
            return Ok(Exit::Done);
        }
        // What can be undone is asked about only if someone is there, and it takes more than one message.
        if !ids.is_empty() && (step == Step::Purge || (ids.len() > 1 && app.console.is_interactive())) {
            if app.console.will_ask() {
                tell(&format!("{}{}", preview(step, &previewed), refused(refusals)));
            }
            app.console.confirm(if step == Step::Purge {
                "Purge them? This cannot be undone."
            } else {
                "Go ahead?"
            })?;
        }
        let repeats_the_words =
            !words.is_empty() && words.iter().all(|word| Words::of(&reason).any(|other| other == *word));
        let mut applied = app.session.call(Apply { step, ids: ids.clone(), reason, scope: scope.clone() })?;
        applied.refusals.extend_from_slice(refusals);
        applied.refused = applied.refusals.len() as u64;
        if let Some(entry) = applied.entries.first().filter(|_| step == Step::Purge && repeats_the_words) {
            app.console.warn(&format!(
                "the reason repeats the words that were matched; `annals audit purge-reason {entry}` removes it"
            ));
        }
        app.console.print(&applied, |applied| outcome(step, applied))?;
        Ok(if applied.refused > 0 { Exit::Refused } else { Exit::Done })
    }
}

fn preview(step: Step, previewed: &Previewed) -> String {
    let (count, hidden) = (previewed.ids.len() as u64, previewed.tombstoned);
    let verb = match step {
        Step::Forget => "forget",
        Step::Restore => "restore",
        Step::Purge => "purge",
    };
    let of_them = if hidden > 0 && step != Step::Restore {
        format!(", {} of them already hidden", number(hidden))
    } else {
        String::new()
    };
    let sample: String = previewed.sample.iter().map(|message| format!("\n  {}", message_line(message, &[]))).collect();
    let unshown = count - previewed.sample.len() as u64;
    let more =
        if unshown > 0 && !sample.is_empty() { format!("\n  and {} more", number(unshown)) } else { String::new() };
    let left = match &previewed.traces {
        Some(found) => traces(found, "Their words stay, quoted or forwarded, in"),
        None if step == Step::Purge && count > 0 => "\nThey are too many to look for copies of.".into(),
        None => String::new(),
    };
    format!("This would {verb} {}{of_them}.{sample}{more}{left}", counted(count, "message"))
}

fn refused(refusals: &[Refusal]) -> String {
    if refusals.is_empty() {
        return String::new();
    }
    let listed: String = refusals
        .iter()
        .take(LISTED_REFUSALS_MAX)
        .map(|refusal| format!("\n  {}: {}", refusal.id, refusal.ground))
        .collect();
    let more = if refusals.len() > LISTED_REFUSALS_MAX { "\n  and more, which --json lists" } else { "" };
    format!("\nRefused for {}:{listed}{more}", counted(refusals.len() as u64, "message"))
}

fn outcome(step: Step, applied: &Applied) -> String {
    let messages = counted(applied.changed, "message");
    let done = match step {
        _ if applied.changed == 0 => "Nothing was changed.".into(),
        Step::Forget => format!("Forgot {messages}. `annals restore` undoes this."),
        Step::Restore => format!("Restored {messages}."),
        Step::Purge => format!("Purged {messages}.{}", receipts(&applied.entries)),
    };
    format!("{done}{}", refused(&applied.refusals))
}
