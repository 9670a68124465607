use annals_ops::operations::policies::{CheckPolicy, SetPolicy, ShowPolicy};
use annals_retention::policy::{self, Forecast, Mistake, PolicyError, Review};

use super::prelude::*;
use crate::console::{
    charts::{Bar, stacked},
    layout::problem,
};

const STARTER: &str = "# From tombstone to purge. Leave it out, and no rule ever purges.\ngrace = \"30 days\"\n\n\
    [[rule]]\nname = \"everything\"\nkeep_for = \"3 years\"\ndelete_after = \"3 years\"\n";

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let shown = visit.call(ShowPolicy { version: None })?;
    Ok(Reply::Page(html! {
        @if shown.version == 0 {
            p.notice { "No policy is set, so nothing expires. Here is one to start from." }
        } @else {
            p.muted { "Version " (shown.version) ", set by " (actor(shown.actor.as_deref().unwrap_or_default())) " on " (day(shown.at)) "." }
        }
        (editor(visit, if shown.version == 0 { STARTER } else { &shown.text }, &[]))
    }))
}

/// Each mistake stands under its line.
fn editor(visit: &Visit<'_>, text: &str, mistakes: &[Mistake]) -> Markup {
    let lines: Vec<_> = text.lines().collect();
    visit.form("retention/policy", "stack", &[], html! {
        @if !mistakes.is_empty() { div.notice.bad #mistakes role="alert" {
            p { strong { "The policy has " (counted(mistakes.len() as u64, "mistake")) ". Nothing was changed." } }
            @for it in mistakes {
                pre { a href="#policy" data-line=(it.line) { "Line " (it.line) } "  " (lines.get(it.line.wrapping_sub(1)).unwrap_or(&"")) }
                p { (advice(&it.problem)) }
            }
        } }
        label { "The policy, in TOML"
            // A browser drops the first line break of a text area.
            textarea.code #policy name="text" rows=((lines.len() + 2).clamp(10, 30)) spellcheck="false" wrap="off"
                aria-invalid=[(!mistakes.is_empty()).then_some("true")] { "\n" (text) }
        }
        details { summary { "What a rule can say" } dl.facts {
            dt { "Which messages" } dd { code { "conversations, people, involving, sources, labels, matching" } }
            dt { "For how long" } dd { code { "keep_for, delete_after" } ", such as " code { "\"7 years\"" } }
            dt { "On what ground" } dd { code { "legal_basis, locked" } }
        } }
        div { button.primary { "Show its effect" } }
    })
}

fn text_of(visit: &Visit<'_>) -> String {
    visit.fields.text("text").replace("\r\n", "\n")
}

pub fn check(visit: &Visit<'_>) -> Result<Reply> {
    let text = text_of(visit);
    if let Err(PolicyError::File(mistakes)) = policy::parse(&text) {
        return Ok(Reply::Page(editor(visit, &text, &mistakes)));
    }
    let outcome = visit.call(CheckPolicy { text: text.clone() }).map(|review| effect(visit, &text, &review));
    Ok(Reply::Page(
        html! { (outcome.unwrap_or_else(|failure| problem(&failure))) h2 { "Change it" } (editor(visit, &text, &[])) },
    ))
}

fn effect(visit: &Visit<'_>, text: &str, review: &Review) -> Markup {
    let (now, series) = (&review.effect, ["Purged", "Tombstoned, not yet purged"].map(String::from));
    let top = review.forecast.last().map_or(0, |last| last.expired.max(last.expired_before));
    let chart = |title: &str, counts: fn(&Forecast) -> Vec<u64>| {
        let label =
            |years: usize, it: &Forecast| if years == 0 { "Now".into() } else { it.at.strftime("%Y").to_string() };
        let bars =
            review.forecast.iter().enumerate().map(|(years, it)| Bar { label: label(years, it), counts: counts(it) });
        card(title, stacked(title, &series, &Vec::from_iter(bars), top))
    };
    let locked: u64 =
        review.rules.iter().filter(|rule| review.locks.contains(&rule.name)).map(|rule| rule.messages).sum();
    html! {
        p.notice { "This is not saved yet. The counts are exact for today's messages and holds." }
        @for it in &review.warnings { p.notice.warn { "Line " (it.line) ": " (advice(&it.problem)) } }
        (figures(&[
            ("Next run tombstones", now.tombstone), ("Next run purges", now.purge), ("Next run restores", now.restore),
            ("Kept longer", now.kept_longer), ("Kept less long", now.kept_shorter),
        ]))
        div.columns {
            (chart("Under this policy", |it| vec![it.purged, it.expired - it.purged]))
            @if review.replaces > 0 { (chart("Under the one in force", |it| vec![it.purged_before, it.expired_before - it.purged_before])) }
        }
        (table("Rules", &["Rule", "Change", "#Messages"], html! {
            @for rule in &review.rules { tr { td { (rule.name) } td { (rule.change) } td.number { (number(rule.messages)) } } }
            @for name in &review.removed_rules { tr { td { (name) } td { "removed" } td {} } }
        }))
        (visit.form("retention/policy/save", "card stack", &[("text", text), ("replacing", &review.replaces.to_string())], html! {
            (reason())
            @if review.locks.is_empty() {
                div { button.primary { "Save this policy" } " " span.muted { "Saving changes no message. A plan does that." } }
            } @else {
                (point_of_no_return(&format!("It locks {} for good, over {} and any that come.", review.locks.join(", "), messages(locked)), "Save and lock"))
            }
        }))
    }
}

pub fn save(visit: &Visit<'_>) -> Result<Reply> {
    let (reason, replacing) = (visit.fields.given("reason"), Some(visit.fields.required("replacing")?));
    visit.require_understanding_if(|| Ok(!visit.call(CheckPolicy { text: text_of(visit) })?.locks.is_empty()))?;
    let saved = visit.call(SetPolicy { text: text_of(visit), reason, replacing })?;
    Reply::done(
        format!("Version {} is in force. This is what a run would do now.", saved.version),
        "/console/retention/plan",
    )
}
