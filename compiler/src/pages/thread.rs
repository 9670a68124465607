//! What does one thread or document come to?

use annals_proto::MessageId;

use super::{Context, Job, Page, Row, Sources, index::Section, job, messages_by};
use crate::{ledger::ThreadPage, survey::Subject, tables::damaged};
use crate::{
    markdown::inline,
    notes::{Kind, Summary, ThreadNote},
    period::day_name,
};

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let job = |(&id, known): (&u64, &'a ThreadPage)| {
        job(known.path.clone(), Some(known.note), move |context| {
            // Its own note is all that it takes from there, and that is in its setting.
            let notes = sources.dossier(Subject::Summaries(known.month))?.thread_notes()?;
            let note = notes.iter().rfind(|note| note.brief.headline.thread == id).ok_or_else(damaged)?;
            Ok(page(context, &known.path, note, note.details.summary.as_ref().ok_or_else(damaged)?))
        })
    };
    sources.ledger.subjects.thread_pages.iter().map(job).collect()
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
    let topics = thread.terms.iter().filter_map(|&key| context.topic(key));
    page.series("Topics", topics.map(|topic| page.link(&inline(&topic.title), &topic.path)).collect());

    page.section("In short", |page| {
        summary.prose.iter().for_each(|prose| context.by_model(page, prose, "", &[]));
        summary.sentences.iter().for_each(|sentence| context.claim(page, 0, "", sentence, &[]));
    });
    let kinds = [
        (Kind::Decision, "Decisions"),
        (Kind::Answered, "Answered questions"),
        (Kind::Commitment, "Commitments"),
        (Kind::Open, "Open questions"),
    ];
    for (kind, heading) in kinds {
        let findings = thread.details.findings.iter().filter(|finding| finding.kind() == kind);
        page.section(heading, |page| findings.for_each(|finding| context.finding(page, finding)));
    }
    context.quotations(&mut page, "Tickets", &thread.details.references);
    let note = if summary.is_document { day } else { format!("{day}, {size}") };
    let row = Row { time: headline.sent_at, ..Row::new(section, &page, &title, note, headline.score.into()) };
    (page, row)
}
