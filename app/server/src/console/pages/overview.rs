use std::collections::{BTreeMap, BTreeSet};

use annals_node::operations::health::{ArchiveStatus, Status};
use annals_ops::operations::{
    activity::{CountActivity, DayCount},
    retention::PlanRetention,
};
use axum::{
    http::header::SET_COOKIE,
    response::{IntoResponse, Redirect},
};
use jiff::{SignedDuration, Timestamp, ToSpan, civil::Date};

use super::{admin::sources::health, prelude::*};
use crate::console::charts::{Bar, stacked};

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    let status = visit.call_if_allowed(Status {})?;
    Ok(Reply::Page(html! {
        @if let Some(ArchiveStatus { messages, holds, warnings, .. }) = &status {
            @for warning in warnings { p.notice.warn { (advice(warning)) } }
            (figures(&[("Live messages", messages.live), ("In the bin", messages.tombstoned), ("Purged", messages.purged), ("Holds", *holds)]))
        }
        @if visit.may(Right::Read) {
            (card("Messages over time", deferred("/console/overview/activity")))
        } @else if visit.may(Right::Ingest) {
            (empty("Your token can add messages, and read none.", html! { a href="/console/upload" { "Import an export" } "." }))
        } @else if status.is_none() {
            (empty("Your token is for a directory, and reads no message.", html! { "Give it to the directory that sends your staff." }))
        }
        @if let Some(status) = &status {
            div.columns {
                @if visit.may(Right::Govern) { (card("About to expire", deferred("/console/overview/expiring"))) }
                (card("Evidence and safety", safety(status)))
            }
            (card("Sources", health(visit, &status.sources)))
        }
    }))
}

fn safety(status: &ArchiveStatus) -> Markup {
    html! { dl.facts {
        dt { "Last verified" }
        dd {
            @match &status.last_verification {
                Some(last) => { (time(last.at)) " " span.badge.good[last.ok].bad[!last.ok] { (if last.ok { "intact" } else { "faults found" }) } },
                None => "Never",
            }
            " · " a href="/console/audit/evidence" { "Verify now" }
        }
        dt { "Last backup" }
        dd { @match status.backups.iter().filter_map(|backup| backup.completed_at).max() {
            Some(at) => (time(at)),
            None => { "Never. " code { "annals backup create" } " makes one." },
        } }
        dt { "Events in the log" }
        dd { (number(status.events)) }
    } }
}

pub fn activity(visit: &Visit<'_>) -> Result<Reply> {
    let days = visit.call(CountActivity {})?;
    let channels = Vec::from_iter(BTreeSet::from_iter(days.iter().map(|day| day.channel)));
    if days.is_empty() {
        let next = html! { @if visit.may(Right::Ingest) {
            a href="/console/upload" { "Import an export" } " from Slack, Teams, WhatsApp, Telegram, Google Chat or mail."
        } @else { "Ask an admin to connect a source, or to widen what you may read." } };
        return Ok(Reply::Page(empty("No messages yet.", next)));
    }
    let dated = Vec::from_iter(days.iter().filter_map(|count| Some((count.day.parse::<Date>().ok()?, count))));
    let series = Vec::from_iter(channels.iter().map(|&it| channel(it)));
    let slot = |count: &DayCount| channels.binary_search(&count.channel).unwrap_or_default();
    let (Some(&(first, _)), Some(&(last, _))) = (dated.first(), dated.last()) else { return Ok(Reply::Page(html! {})) };
    let (start_of, step, format): (fn(Date) -> Date, _, _) = match first.duration_until(last).as_hours() / 24 {
        ..=92 => (|day| day, 1.day(), "%-d %b"),
        93..=3650 => (Date::first_of_month, 1.month(), "%b %Y"),
        _ => (Date::first_of_year, 1.year(), "%Y"),
    };
    // A few absurd dates must not stretch the chart over centuries.
    let periods = start_of(first).series(step).take_while(|start| *start <= last);
    let periods = periods.filter(|_| last.year() - first.year() <= 60);
    let mut counts = BTreeMap::from_iter(periods.map(|start| (start, vec![0; channels.len()])));
    for (day, count) in dated {
        counts.entry(start_of(day)).or_insert_with(|| vec![0; channels.len()])[slot(count)] += count.messages;
    }
    let bars = counts.into_iter().map(|(start, counts)| Bar { label: start.strftime(format).to_string(), counts });
    Ok(Reply::Page(stacked("Messages by channel over time", &series, &Vec::from_iter(bars), 0)))
}

pub fn expiring(visit: &Visit<'_>) -> Result<Reply> {
    let at = Some((Timestamp::now() + SignedDuration::from_hours(30 * 24)).to_string());
    let counts = visit.call(PlanRetention { at, ..PlanRetention::default() })?.plan.counts;
    Ok(Reply::Page(html! {
        @if counts.tombstone + counts.purge + counts.held == 0 {
            p { "Nothing falls due in the next 30 days. " a href="/console/retention/policy" { "See the policy" } "." }
        } @else {
            dl.facts {
                dt { "To be tombstoned" } dd { (messages(counts.tombstone)) }
                dt { "To be purged" } dd { (messages(counts.purge)) }
                dt { "Expired, but held" } dd { (messages(counts.held)) }
            }
            p.muted { "Within 30 days, if retention is run. " a href="/console/retention/plan" { "Review today's plan" } "." }
        }
    }))
}

pub fn sign_out(visit: &Visit<'_>) -> Result<Reply> {
    let cookie = visit.console.sessions.close(&visit.context, visit.signed_in)?;
    Ok(Reply::Raw(([(SET_COOKIE, cookie)], Redirect::to("/console/sign-in")).into_response()))
}
