use annals_ops::{
    Result,
    operations::backups::ResumeRetention,
    operations::retention::{ApplyPlan, ApprovePlan, ExplainRetention, PlanRetention, Planned, RecallPlan},
};
use annals_proto::MessageId;
use annals_retention::{
    copies::Traces,
    plan::{Applied, Explanation, Plan, Tally},
};
use clap::Subcommand;
use serde_json::json;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number, one_line, time},
    traces::{receipts, resumed, traces},
};

const LINES_SHOWN_MAX: usize = 40;

#[derive(Subcommand)]
pub enum Retention {
    /// Show exactly what a run would tombstone, purge and restore
    Plan {
        /// Look ahead to this date or time, supposing that runs take place until then
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        /// Name every message, and look for quotes of those that would be purged however many they are
        #[arg(long)]
        ids: bool,
        /// You have checked this machine's clock, although the last run seems long ago
        #[arg(long)]
        trust_clock: bool,
    },
    /// Carry out a plan that you have reviewed or, without one, make a plan and ask
    Apply {
        plan: Option<String>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        /// Show what would be done, and stop
        #[arg(long)]
        dry_run: bool,
        /// You have checked this machine's clock, although the last run seems long ago
        #[arg(long, conflicts_with = "plan")]
        trust_clock: bool,
    },
    /// As the second approver, acting by your own token, agree to a plan's purges
    Approve {
        plan: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Say which rules cover a message, which won, and its dates
    Explain { id: MessageId },
    /// End the pause that a recovery began, once any lost holds and rules are entered again
    Resume {
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Retention {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Plan { at, ids, trust_clock } => {
                app.console.print(&app.session.call(PlanRetention { at, trust_clock, with_ids: ids })?, planned)
            }
            Self::Apply { plan, reason, dry_run, trust_clock } => {
                return apply(app, plan, reason, dry_run, trust_clock);
            }
            Self::Approve { plan, reason } => {
                if app.console.is_interactive() {
                    tell(&described(&app.session.call(RecallPlan { plan: plan.clone() })?));
                    app.console.confirm("Approve it?")?;
                }
                let approved = app.session.call(ApprovePlan { plan: plan.clone(), reason })?;
                app.console.print(&approved, |approved| {
                    let purged = counted(approved.counts.purge, "message");
                    format!("Approved the purge of {purged}. Someone else may now run `annals retention apply {plan}`.")
                })
            }
            Self::Resume { reason } => app.console.print(&app.session.call(ResumeRetention { reason })?, |done| {
                "Retention may run again.".to_owned()
                    + &crate::traces::listed("Waived, of the lost holds and rules,", "audit record", &done.waived)
            }),
            Self::Explain { id } => app.console.print(&app.session.call(ExplainRetention { id })?, explained),
        }?;
        Ok(Exit::Done)
    }
}

fn apply(app: &mut App, id: Option<String>, reason: Option<String>, dry_run: bool, trust_clock: bool) -> Result<Exit> {
    let planned = match &id {
        Some(_) if !dry_run && !app.console.will_ask() => None,
        Some(id) => Some(Planned { plan: app.session.call(RecallPlan { plan: id.clone() })?, ids: None, traces: None }),
        None => Some(app.session.call(PlanRetention { trust_clock, ..PlanRetention::default() })?),
    };
    if let Some(whole @ Planned { plan, traces, .. }) = &planned {
        let shown = described(plan) + &copies_left(plan, traces.as_ref());
        if dry_run {
            let mut result = json!(whole);
            result["dry_run"] = true.into();
            app.console.print(&result, |_| shown.clone())?;
            return Ok(Exit::Done);
        }
        let Tally { tombstone, purge, restore, .. } = plan.counts;
        if app.console.will_ask() && (purge > 0 || (tombstone + restore > 0 && app.console.is_interactive())) {
            tell(&shown);
            app.console.confirm(if purge > 0 { "Go ahead? A purge cannot be undone." } else { "Go ahead?" })?;
        }
    }
    let plan = id.or(planned.and_then(|planned| planned.plan.id)).unwrap_or_default();
    let applied = app.session.call(ApplyPlan { plan, reason })?;
    applied.left.iter().for_each(|left| app.console.warn(left));
    app.console.print(&applied, outcome)?;
    Ok(if applied.refusals.is_empty() { Exit::Done } else { Exit::Refused })
}

fn described(plan: &Plan) -> String {
    let Tally { tombstone, purge, held, restore } = plan.counts;
    let when = if plan.id.is_some() { "A run now".into() } else { format!("Runs until {}", time(Some(plan.at))) };
    let mut lines = vec![format!(
        "{when} would tombstone {}, purge {} and restore {}, of {}.",
        number(tombstone),
        number(purge),
        number(restore),
        counted(plan.messages, "message")
    )];
    let waiting = [
        (plan.notes as u64, "agents' notes and outcomes rest on what is purged, and follow it"),
        (held, "expired, but held"),
        (plan.kept, "expired, but still kept by a rule"),
        (plan.in_grace, "then waiting for the grace to run"),
        (plan.undated, "with a missing or absurd date, and so no expiry"),
        (plan.postponed, "due for a purge that waits until the clock is checked"),
    ];
    lines.extend(
        waiting.iter().filter(|(count, _)| *count > 0).map(|(count, why)| format!("  {} {why}", number(*count))),
    );
    if !plan.lines.is_empty() {
        lines.push("\ntombstone      purge       held    restore  rule: conversation".into());
        let mut largest = Vec::from_iter(&plan.lines);
        largest.sort_by_key(|line| std::cmp::Reverse((line.counts.purge, line.counts.tombstone)));
        lines.extend(largest.iter().take(LINES_SHOWN_MAX).map(|line| {
            let Tally { tombstone, purge, held, restore } = line.counts;
            let cells = [tombstone, purge, held, restore].map(|count| format!("{:>9}", number(count))).join("  ");
            let (rule, name) = (line.rule.as_deref().unwrap_or("no rule"), one_line(&line.conversation_name));
            format!("{cells}  {rule}: {name} ({})", line.conversation)
        }));
        let unshown = plan.lines.len().saturating_sub(LINES_SHOWN_MAX);
        lines.extend((unshown > 0).then(|| format!("and {unshown} more lines, which --json gives")));
    }
    lines.extend(plan.clock_doubt.iter().map(|doubt| format!("\nTake care: {doubt}.")));
    lines.join("\n")
}

fn copies_left(plan: &Plan, left: Option<&Traces>) -> String {
    match left {
        Some(left) => traces(left, annals_proto::Treatment::Kept, false),
        None if plan.counts.purge > 0 => {
            "\n`annals retention plan --ids` also lists the quotes that a purge leaves.".into()
        }
        None => String::new(),
    }
}

fn planned(Planned { plan, ids, traces: left }: &Planned) -> String {
    let mut text = described(plan);
    if let Some(work) = ids {
        for (step, ids) in [("tombstone", &work.tombstone), ("purge", &work.purge), ("restore", &work.restore)] {
            text.extend(ids.iter().map(|id| format!("\n{step} {id}")));
        }
    }
    text += &copies_left(plan, left.as_ref());
    match &plan.id {
        Some(id) if plan.needs_approval => {
            format!(
                "{text}\n\nSomeone else must first run: annals retention approve {id}\nThen: annals retention apply {id}"
            )
        }
        Some(id) => format!("{text}\n\nTo do exactly this: annals retention apply {id}"),
        None => text,
    }
}

fn outcome(applied: &Applied) -> String {
    let [tombstone, purge, restore] = [applied.tombstone, applied.purge, applied.restore].map(number);
    let mut text = format!("Tombstoned {tombstone}, purged {purge} and restored {restore}.");
    if applied.held > 0 {
        text += &format!(" Holds keep {} from being purged.", counted(applied.held, "expired message"));
    }
    text.extend(
        applied.refusals.iter().take(10).map(|refusal| format!("\nRefused for {}: {}", refusal.id, refusal.ground)),
    );
    text + &receipts(&applied.purges) + &resumed(&applied.erased)
}

fn explained(found: &Explanation) -> String {
    let date = |at: Option<_>, otherwise: &str| if at.is_some() { time(at) } else { otherwise.into() };
    let mut lines = vec![
        format!("{} is {}.", found.id, json!(found.state).as_str().unwrap_or_default()),
        format!("  kept until    {}", date(found.keep_until, if found.kept_indefinitely { "no end" } else { "-" })),
        format!("  tombstone at  {}", date(found.tombstone_at, "-")),
        format!("  purge at      {}", date(found.purge_at, "-")),
    ];
    lines.extend((!found.labels.is_empty()).then(|| format!("  labels        {}", found.labels.join(", "))));
    lines.extend(found.rules.iter().map(|rule| {
        let won = |wins: bool| if wins { " (wins)" } else { "" };
        let parts = [
            rule.keep_until.map(|at| format!("keeps until {}{}", time(Some(at)), won(rule.wins_keep))),
            rule.delete_at.map(|at| format!("deletes at {}{}", time(Some(at)), won(rule.wins_delete))),
            (rule.keep_until.or(rule.delete_at).is_none()).then(|| "sets no date".into()),
            rule.locked.then(|| "locked".into()),
            rule.legal_basis.clone(),
            rule.formerly.then(|| "by a former name, link or wording".into()),
        ];
        format!("  rule {}: {}", rule.name, parts.into_iter().flatten().collect::<Vec<_>>().join("; "))
    }));
    lines.extend(found.reasons.iter().cloned());
    lines.join("\n")
}
