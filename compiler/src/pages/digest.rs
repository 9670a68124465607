//! What happened in one week, from Monday to Sunday?

use super::{Context, Job, Page, Row, index::Section, job};
use crate::{
    folder::DIGESTS,
    markdown::count,
    notes::Kind,
    period::{Day, day_name, start_of},
    schema::PageType,
    survey::Week,
};

const WEEKS_MAX: usize = 520;

pub(super) fn path(monday: Day) -> String {
    format!("{DIGESTS}/{}.md", day_name(Some(monday)))
}

/// The latest weeks in which there is something to tell, oldest first.
pub(super) fn weeks<'a>(context: &Context<'a>) -> Vec<(Day, &'a Week)> {
    let is_eventful = |week: &Week| {
        week.dossier.threads.total > 0
            || [Kind::Decision, Kind::Commitment].iter().any(|&kind| week.dossier.findings(kind).total > 0)
    };
    let weeks = context
        .survey
        .weeks
        .iter()
        .filter(|(_, week)| context.names.scope.schema.has(PageType::Digest) && is_eventful(week));
    let mut weeks: Vec<_> = weeks.rev().take(WEEKS_MAX).map(|(&monday, week)| (monday, week)).collect();
    weeks.reverse();
    weeks
}

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    let weeks = weeks(context);
    let job = |(at, &(monday, week)): (usize, &(Day, &'a Week))| {
        let beside = [weeks[..at].last(), weeks.get(at + 1)].map(|other| other.map(|(monday, _)| *monday));
        job(move || Ok(page(context, monday, week, beside)))
    };
    weeks.iter().enumerate().map(job).collect()
}

fn page(context: &Context, monday: Day, Week { messages, dossier }: &Week, beside: [Option<Day>; 2]) -> (Page, Row) {
    let title = format!("Week of {}", day_name(Some(monday)));
    let mut page = Page::new(path(monday), "digest", &title);
    for (label, other) in ["Earlier", "Later"].into_iter().zip(beside) {
        other.into_iter().for_each(|other| page.lead_to(&page.link(label, &path(other))));
    }
    let messages = count(*messages, "message");
    page.block(&format!("{messages} from {} to {}.", day_name(Some(monday)), day_name(Some(monday + 6))));
    page.series("Topics", context.topic_links(&page, dossier, 8));
    page.series("Conversations", context.conversation_links(&page, dossier, 6));
    page.series("People", context.people_links(&page, dossier, 6));
    page.series("Tickets", context.ticket_links(&page, dossier, 8));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10);
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 8);
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 5);
    context.findings(&mut page, "Open questions", dossier, Kind::Open, 5);
    context.threads(&mut page, "Main threads", dossier, 6);
    let time = start_of(monday);
    let row = Row { time: Some(time), ..Row::new(Section::Digests, &page, &title, messages, time.abs_diff(i64::MIN)) };
    (page, row)
}
