//! What happened, month by month?
//!
//! It goes by when messages were sent, and not by when they were imported, compiled or forgotten. That is the audit
//! trail's story, and telling it here would leave a trace of what was forgotten.

use std::collections::BTreeMap;

use annals_archive::Result;

use super::{Context, Job, Page, Sources, and_others, counted, digest, heaviest, month_heading};
use crate::{
    markdown::count,
    notes::{Brief, Finding, Kind},
    paths::LOG,
    period::{Day, Month, day_name, month_of, start_of},
    survey::{List, Subject},
};

const MONTHS_MAX: usize = 120;
const NAMES_MAX: usize = 5;
const CLAIMS_MAX: usize = 2;

#[derive(Default)]
struct Happenings {
    /// Their numbers of messages.
    conversations: Vec<(u64, u64)>,
    newcomers: Vec<(u64, u64)>,
    weeks: Vec<Day>,
}

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    vec![Job { path: LOG.into(), setting: None, draft: Box::new(|context| Ok((log(context, sources)?, None))) }]
}

fn log(context: &Context, sources: &Sources) -> Result<Page> {
    let month_with = |day: Option<Day>| month_of(day.map(start_of));
    let mut months = BTreeMap::<Month, Happenings>::new();
    for (id, ..) in sources.conversations() {
        for (&month, days) in &sources.ledger.volumes[&id].months {
            months.entry(month).or_default().conversations.push((id, days.total()));
        }
    }
    for (&id, author) in &sources.ledger.subjects.authors {
        months.entry(month_with(author.first)).or_default().newcomers.push((id, author.messages));
    }
    for &monday in digest::weeks(sources) {
        let month =
            [monday, monday + 6].into_iter().map(|day| month_with(Some(day))).find(|month| months.contains_key(month));
        month.and_then(|month| months.get_mut(&month)).into_iter().for_each(|month| month.weeks.push(monday));
    }

    let mut page = Page::new(LOG.into(), "log", "Log");
    page.block("What was said, the latest month first.");
    let earlier = months.len().saturating_sub(MONTHS_MAX) as u64;
    for (month, happenings) in months.into_iter().rev().take(MONTHS_MAX) {
        page.block(&format!("## {}", month_heading(month)));
        tell(context, &mut page, month, happenings)?;
    }
    if earlier > 0 {
        page.block(&format!(
            "This page leaves out {}, which the conversations' pages have.",
            count(earlier, "earlier month")
        ));
    }
    Ok(page)
}

fn tell(
    context: &Context,
    page: &mut Page,
    month: Month,
    Happenings { conversations, newcomers, weeks }: Happenings,
) -> Result<()> {
    let places = match conversations[..] {
        [(only, _)] => vec![context.conversation_link(page, only)],
        _ => counted(&conversations, NAMES_MAX, |id| context.conversation_link(page, id)),
    };
    let mut summary = format!(
        "{} in {}.",
        count(conversations.iter().map(|(_, messages)| messages).sum(), "message"),
        places.join(", ")
    );
    let dossier = context.dossier(Subject::Month(month))?;
    let first_heard =
        heaviest(newcomers.iter().copied(), NAMES_MAX).into_iter().map(|(id, _)| context.person_link(page, id));
    let series = [
        ("Topics", context.topic_links(page, &dossier, NAMES_MAX)),
        ("First heard from", first_heard.chain(and_others(newcomers.len(), NAMES_MAX)).collect()),
        ("Weeks", weeks.into_iter().map(|monday| page.link(&day_name(Some(monday)), &digest::path(monday))).collect()),
    ];
    for (label, items) in series.into_iter().filter(|(_, items)| !items.is_empty()) {
        summary += &format!(" {label}: {}.", items.join(", "));
    }
    page.block(&summary);
    let decisions: Vec<Finding> = dossier.findings(Kind::Decision).latest_first(CLAIMS_MAX)?;
    let threads: Vec<Brief> = dossier.list(List::Threads).first(CLAIMS_MAX)?;
    if decisions.len() + threads.len() > 0 {
        page.line("");
    }
    decisions.iter().for_each(|decision| context.decision(page, "Decided", decision));
    threads.iter().for_each(|thread| context.thread(page, thread));
    Ok(())
}
