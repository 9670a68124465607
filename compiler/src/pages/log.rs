//! What happened, month by month?
//!
//! It goes by when messages were sent, and not by when they were imported, compiled or forgotten. That is the audit
//! trail's story, and telling it here would leave a trace of what was forgotten.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Context, Page, and_others, counted, digest, heaviest, month_heading};
use crate::{
    folder::LOG,
    markdown::count,
    notes::Kind,
    period::{Day, Month, day_name, month_of, start_of},
};

const MONTHS_MAX: usize = 120;
const NAMES_MAX: usize = 5;
const CLAIMS_MAX: usize = 2;

#[derive(Default)]
struct Happenings {
    /// Their numbers of messages.
    conversations: HashMap<u64, u64>,
    newcomers: HashMap<u64, u64>,
    weeks: Vec<Day>,
}

pub(super) fn log(context: &Context) -> Page {
    let month_with = |day: Option<Day>| month_of(day.map(start_of));
    let mut months = BTreeMap::<Month, Happenings>::new();
    for (id, ..) in context.conversations() {
        for (&month, tally) in context.ledger.volumes[&id].months.iter().filter(|(_, tally)| tally.messages > 0) {
            months.entry(month).or_default().conversations.insert(id, tally.messages);
        }
    }
    for (&id, activity) in &context.survey.authors {
        months.entry(month_with(activity.first)).or_default().newcomers.insert(id, activity.messages);
    }
    for (monday, _) in digest::weeks(context) {
        let month =
            [monday, monday + 6].into_iter().map(|day| month_with(Some(day))).find(|month| months.contains_key(month));
        month.and_then(|month| months.get_mut(&month)).into_iter().for_each(|month| month.weeks.push(monday));
    }

    let mut page = Page::new(LOG.into(), "log", "Log");
    page.block("What was said, the latest month first.");
    let earlier = months.len().saturating_sub(MONTHS_MAX) as u64;
    for (month, happenings) in months.into_iter().rev().take(MONTHS_MAX) {
        page.block(&format!("## {}", month_heading(month)));
        tell(context, &mut page, month, happenings);
    }
    if earlier > 0 {
        page.block(&format!(
            "This page leaves out {}, which the conversations' pages have.",
            count(earlier, "earlier month")
        ));
    }
    page
}

fn tell(context: &Context, page: &mut Page, month: Month, Happenings { conversations, newcomers, weeks }: Happenings) {
    let places = match conversations.keys().next() {
        Some(&only) if conversations.len() == 1 => vec![context.conversation_link(page, only)],
        _ => counted(&conversations, NAMES_MAX, |id| context.conversation_link(page, id)),
    };
    let mut summary = format!("{} in {}.", count(conversations.values().sum(), "message"), places.join(", "));
    let dossier = context.survey.months.get(&month);
    let first_heard = heaviest(&newcomers, NAMES_MAX).into_iter().map(|(id, _)| context.person_link(page, id));
    let series = [
        ("Topics", dossier.map_or(Vec::new(), |dossier| context.topic_links(page, dossier, NAMES_MAX))),
        ("First heard from", first_heard.chain(and_others(newcomers.len(), NAMES_MAX)).collect()),
        ("Weeks", weeks.into_iter().map(|monday| page.link(&day_name(Some(monday)), &digest::path(monday))).collect()),
    ];
    for (label, items) in series.into_iter().filter(|(_, items)| !items.is_empty()) {
        summary += &format!(" {label}: {}.", items.join(", "));
    }
    page.block(&summary);
    let Some(dossier) = dossier.filter(|it| it.threads.total + it.findings(Kind::Decision).total > 0) else { return };
    page.line("");
    for decision in dossier.findings(Kind::Decision).latest_first(CLAIMS_MAX) {
        context.claim(page, 0, "Decided", &decision.said, &[]);
    }
    dossier.threads.items.iter().take(CLAIMS_MAX).for_each(|thread| context.thread(page, thread));
}
