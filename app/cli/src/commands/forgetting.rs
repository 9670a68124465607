use std::collections::BTreeSet;

use annals_archive::{Refusal, Sightings};
use annals_ops::{
    Result,
    operations::{
        approvals::Approve,
        forgetting::{Applied, Apply, Choose, Preview, Previewed, Step},
        masks,
    },
};
use annals_proto::{MessageId, Treatment};
use annals_retention::{approval::Deed, aside::Aside, copies::Traces};
use annals_select::words::Words;
use clap::Args;
use serde::Serialize;

use super::{approval::approve, mask::Copies};
use crate::{
    App,
    console::{Exit, tell},
    render::{counted, message_line, number, one_line},
    selector::Selector,
    traces::{aside, copies, in_originals, listed, receipts, traces, unsearchable, withheld},
};

const LISTED_REFUSALS_MAX: usize = 10;
const LISTED_CONVERSATIONS_MAX: usize = 10;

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

#[derive(Args)]
pub struct Removal {
    /// As the second approver, acting by your own token: agree to it, and leave it for someone else to do
    #[arg(long, conflicts_with = "dry_run")]
    approve: bool,
    #[command(flatten)]
    copies: Copies,
    #[command(flatten)]
    change: Change,
}

impl Removal {
    pub fn run(self, app: &mut App, step: Step) -> Result<Exit> {
        let treatment = masks::treatment(self.copies.with_copies, self.copies.keep_copies)?;
        if !self.approve {
            return self.change.run(app, step, self.copies);
        }
        let previewed = app.session.call(Preview { step, selection: self.change.selector.announced()? })?;
        let shown = preview(step, &previewed, treatment) + &refused(&previewed.refusals);
        let (sightings, redacted) =
            (previewed.sightings.iter().map(|it| it.id).collect(), previewed.redacted(treatment));
        let ids = if step == Step::Purge { previewed.ids } else { Vec::new() };
        approve(
            app,
            &shown,
            Approve { sightings, redacted, ..Approve::of_messages(Deed::Purge, ids, self.change.reason) },
        )
    }
}

#[derive(Serialize)]
struct DryRun<'a> {
    dry_run: bool,
    changed: u64,
    refused: usize,
    would_change: usize,
    unsearchable: u64,
    in_originals: &'a [MessageId],
    ids: &'a [MessageId],
    sightings: &'a [Sightings],
    kept_in: &'a BTreeSet<String>,
    refusals: &'a [Refusal],
    #[serde(flatten)]
    traces: &'a Option<Traces>,
    #[serde(skip_serializing_if = "Option::is_none")]
    copies_are: Option<Treatment>,
    #[serde(skip_serializing_if = "Option::is_none")]
    aside: &'a Option<Aside>,
}

#[derive(Serialize)]
struct Done<'a> {
    #[serde(flatten)]
    applied: &'a Applied,
    unsearchable: u64,
    in_originals: &'a [MessageId],
}

impl Change {
    pub fn run(self, app: &mut App, step: Step, Copies { with_copies, keep_copies }: Copies) -> Result<Exit> {
        let treatment = masks::treatment(with_copies, keep_copies)?;
        let (selection, reason) = (self.selector.announced()?, self.reason.unwrap_or_default());
        let has_words = selection.as_typed()?.has_words();
        let words: Vec<_> = selection.as_typed()?.words_sought().map(str::to_owned).collect();
        let matching = selection.words_alone().filter(|_| step == Step::Purge).map(String::from);
        let previewed = match self.dry_run || app.console.will_ask() {
            true => app.session.call(Preview { step, selection }),
            false => app.session.call(Choose(Preview { step, selection })),
        }?;
        let Previewed { ids, sightings, kept_in, refusals, scope, traces, .. } = &previewed;
        previewed.warning.iter().for_each(|warning| app.console.warn(warning));
        let unread = if has_words { unsearchable(previewed.unsearchable) } else { String::new() };
        let cut = if matching.is_some() { &previewed.in_originals[..] } else { &[] };
        let unread = if matching.is_some() { unread } else { unread + &in_originals(&previewed.in_originals) };
        if self.dry_run {
            let result = DryRun {
                dry_run: true,
                changed: 0,
                refused: refusals.len(),
                would_change: ids.len(),
                unsearchable: previewed.unsearchable,
                in_originals: &previewed.in_originals,
                ids,
                sightings,
                kept_in,
                refusals,
                traces,
                copies_are: (step != Step::Restore).then_some(treatment),
                aside: &previewed.aside,
            };
            app.console
                .print(&result, |_| format!("{}{}{unread}", preview(step, &previewed, treatment), refused(refusals)))?;
            return Ok(Exit::Done);
        }
        // What can be undone is asked about only if someone is there, and it takes more than one message.
        let is_for_good = step == Step::Purge || treatment == Treatment::Destroyed;
        if (ids.len() + sightings.len() + cut.len() > 0 || previewed.aside.as_ref().is_some_and(Aside::takes_anything))
            && (is_for_good || (ids.len() > 1 && app.console.is_interactive()))
        {
            if app.console.will_ask() {
                tell(&format!("{}{}{unread}", preview(step, &previewed, treatment), refused(refusals)));
            }
            app.console.confirm(match step {
                Step::Purge => "Purge them? This cannot be undone.",
                _ if is_for_good => "Forget them, and destroy the copies? That cannot be undone.",
                _ => "Go ahead?",
            })?;
        }
        let repeats_the_words = matching.is_none()
            && !words.is_empty()
            && words.iter().all(|word| Words::of(&reason).any(|other| other == *word));
        let mut applied = app.session.call(Apply {
            step,
            ids: ids.clone(),
            sightings: sightings.clone(),
            reason,
            scope: scope.clone(),
            unsearchable: Some(previewed.unsearchable),
            with_copies,
            keep_copies,
            matching,
            in_originals: cut.into(),
        })?;
        applied.refusals.extend_from_slice(refusals);
        applied.refused = applied.refusals.len() as u64;
        if let Some(entry) = applied.entries.first().filter(|_| step == Step::Purge && repeats_the_words) {
            app.console.warn(&format!(
                "the reason repeats the words that were matched; `annals audit purge-reason {entry}` removes it"
            ));
        }
        if let Some(problem) = &applied.warning {
            app.console.warn(&format!("{problem}; until that is mended, a wiki's Markdown folder may be out of date"));
        }
        let done =
            Done { applied: &applied, unsearchable: previewed.unsearchable, in_originals: &previewed.in_originals };
        app.console.print(&done, |_| outcome(step, &applied, cut) + &unread)?;
        Ok(if applied.refused > 0 { Exit::Refused } else { Exit::Done })
    }
}

fn preview(step: Step, previewed: &Previewed, treatment: Treatment) -> String {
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
    let sample: String = previewed.sample.iter().map(|message| format!("\n  {}", message_line(message))).collect();
    let unshown = count - previewed.sample.len() as u64;
    let more =
        if unshown > 0 && !sample.is_empty() { format!("\n  and {} more", number(unshown)) } else { String::new() };
    let left: String = previewed.traces.iter().map(|it| traces(it, treatment, false)).collect();
    let left = left
        + &previewed
            .aside
            .as_ref()
            .map_or(String::new(), |it| beyond("It would also take", &previewed.in_originals, it));
    let notes = match previewed.notes.len() as u64 {
        0 => String::new(),
        notes => format!("\nAgents' notes and outcomes that rest on them, and follow them: {}.", number(notes)),
    };
    format!("This would {verb} {}{of_them}.{sample}{more}{}{notes}{left}", counted(count, "message"), shared(previewed))
}

fn beyond(lead: &str, cut: &[MessageId], elsewhere: &Aside) -> String {
    listed(&format!("{lead} the words out of the headers or technical fields of"), "message", cut)
        + &aside(elsewhere, lead)
}

fn shared(Previewed { sightings, kept_in, .. }: &Previewed) -> String {
    if sightings.is_empty() {
        return String::new();
    }
    let names: Vec<_> = kept_in.iter().take(LISTED_CONVERSATIONS_MAX).map(|name| one_line(name)).collect();
    let more = if kept_in.len() > names.len() { ", and more, which --json lists" } else { "" };
    format!(
        "\nIt would end the selected sightings of {} that another mailbox also has. What is shared stays in: {}{more}.",
        counted(sightings.len() as u64, "mail"),
        names.join(", ")
    )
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

fn outcome(step: Step, applied: &Applied, cut: &[MessageId]) -> String {
    let messages = counted(applied.changed, "message");
    let done = match step {
        Step::Purge if applied.sightings_ended > 0 => format!(
            "Purged {messages}, and ended the selected sightings of {} that another mailbox keeps.",
            counted(applied.sightings_ended, "mail")
        ),
        Step::Purge if !applied.entries.is_empty() => format!("Purged {messages}."),
        _ if applied.changed == 0 && applied.refusals.is_empty() => {
            let state = match step {
                Step::Forget => "live",
                Step::Restore => "forgotten",
                Step::Purge => "live or forgotten",
            };
            format!("Nothing was changed: no {state} message matches.")
        }
        _ if applied.changed == 0 => "Nothing was changed.".into(),
        Step::Forget => format!("Forgot {messages}. `annals restore` undoes this."),
        Step::Restore => format!("Restored {messages}."),
        Step::Purge => format!("Purged {messages}."),
    };
    let copies = match applied.copies_are {
        Some(treatment) => copies(&applied.copy_ids, treatment, true),
        None => listed("Lifted their masks from", "other message", &applied.copy_ids),
    };
    let elsewhere = applied.aside.as_ref().map_or(String::new(), |it| beyond("It also took", cut, it));
    let purges = if step == Step::Purge { receipts(&applied.entries) } else { String::new() };
    format!("{done}{copies}{}{elsewhere}{}{purges}", withheld(&applied.withheld), refused(&applied.refusals))
}
