//! What happened in one week, from Monday to Sunday?

use annals_archive::Result;

use super::{Context, Job, Page, Row, Sources, index::Section, job};
use crate::{
    markdown::count,
    notes::Kind,
    paths::DIGESTS,
    period::{Day, day_name, start_of},
    schema::PageType,
    short_hash,
    survey::Subject,
};

const WEEKS_MAX: usize = 520;

pub(super) fn path(monday: Day) -> String {
    format!("{DIGESTS}/{}.md", day_name(Some(monday)))
}

/// The latest weeks in which there is something to tell, oldest first.
pub(super) fn weeks<'a>(sources: &Sources<'a>) -> &'a [Day] {
    let weeks = &sources.ledger.subjects.weeks;
    if sources.names.scope.schema.has(PageType::Digest) { &weeks[weeks.len().saturating_sub(WEEKS_MAX)..] } else { &[] }
}

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let weeks = weeks(sources);
    let job = |(at, &monday): (usize, &Day)| {
        let beside = [weeks[..at].last(), weeks.get(at + 1)].map(Option::<&Day>::copied);
        job(path(monday), Some(short_hash(format!("{beside:?}"))), move |context| page(context, monday, beside))
    };
    weeks.iter().enumerate().map(job).collect()
}

fn page(context: &Context, monday: Day, beside: [Option<Day>; 2]) -> Result<(Page, Row)> {
    let dossier = &context.dossier(Subject::Week(monday))?;
    let title = format!("Week of {}", day_name(Some(monday)));
    let mut page = Page::new(path(monday), "digest", &title);
    for (label, other) in ["Earlier", "Later"].into_iter().zip(beside) {
        other.into_iter().for_each(|other| page.lead_to(&page.link(label, &path(other))));
    }
    let messages = count(dossier.activity().messages, "message");
    page.block(&format!("{messages} from {} to {}.", day_name(Some(monday)), day_name(Some(monday + 6))));
    page.series("Topics", context.topic_links(&page, dossier, 8));
    page.series("Conversations", context.conversation_links(&page, dossier, 6));
    page.series("People", context.people_links(&page, dossier, 6));
    page.series("Tickets", context.ticket_links(&page, dossier, 8));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10)?;
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 8)?;
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 5)?;
    context.findings(&mut page, "Open questions", dossier, Kind::Open, 5)?;
    context.threads(&mut page, "Main threads", dossier, 6)?;
    let time = start_of(monday);
    let row = Row { time: Some(time), ..Row::new(Section::Digests, &page, &title, messages, time.abs_diff(i64::MIN)) };
    Ok((page, row))
}
