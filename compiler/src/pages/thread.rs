//! What does one thread or document come to?

use annals_proto::MessageId;

use super::{Context, Job, Page, Row, index::Section, job, messages_by};
use crate::{
    markdown::inline,
    notes::{Kind, Summary, ThreadNote},
    period::day_name,
};

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    let summarised = context
        .survey
        .threads
        .values()
        .filter_map(|(path, thread)| Some((path, thread, thread.details.summary.as_ref()?)));
    summarised.map(|(path, thread, summary)| job(move || Ok(page(context, path, thread, summary)))).collect()
}

fn page(context: &Context, path: &str, thread: &ThreadNote, summary: &Summary) -> (Page, Row) {
    let (headline, id) = (&thread.brief.headline, MessageId(thread.brief.headline.thread));
    let (kind, section) =
        if summary.is_document { ("document", Section::Documents) } else { ("thread", Section::Threads) };
    let title = if summary.title.is_empty() { id.to_string() } else { summary.title.clone() };
    let mut page = Page::new(path.into(), kind, &title);
    page.id = id.to_string();
    page.lead_to(&context.conversation_link(&page, headline.conversation));

    let day = day_name(headline.day());
    let size = messages_by(thread.brief.messages.into(), thread.brief.people.into());
    page.block(&match (summary.is_document, summary.is_inferred) {
        (true, _) => format!("A document, dated {day}. `annals show {id}` has all of it."),
        (false, false) => format!("{size}, from {day}."),
        (false, true) => format!("{size}, from {day}. Which messages belong to this thread is inferred."),
    });
    page.series(
        "People",
        thread.voices.iter().filter(|id| **id != 0).map(|&id| context.person_link(&page, id)).collect(),
    );
    let topics = thread.terms.iter().filter_map(|&key| context.survey.topic(key));
    page.series("Topics", topics.map(|topic| page.link(&inline(&topic.title), &topic.path)).collect());

    page.section("In short", |page| {
        summary.sentences.iter().for_each(|sentence| context.claim(page, 0, "", sentence, &[]))
    });
    let kinds =
        [(Kind::Decision, "Decisions"), (Kind::Answered, "Answered questions"), (Kind::Commitment, "Commitments")];
    for (kind, heading) in kinds {
        let findings = thread.details.findings.iter().filter(|finding| finding.kind() == kind);
        page.section(heading, |page| findings.for_each(|finding| context.finding(page, finding)));
    }
    context.quotations(&mut page, "Tickets", &thread.details.references);
    let note = if summary.is_document { day } else { format!("{day}, {size}") };
    let row = Row { time: headline.sent_at, ..Row::new(section, &page, &title, note, headline.score.into()) };
    (page, row)
}
