//! What has been said of this ticket, and where?

use super::{Context, Job, Page, Row, index::Section, job, page::span};
use crate::{markdown::count, notes::Kind, survey::Ticket};

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    context.survey.tickets.iter().map(|ticket| job(move || Ok(page(context, ticket)))).collect()
}

fn page(context: &Context, ticket: &Ticket) -> (Page, Row) {
    let (mut page, dossier) = (Page::new(ticket.path.clone(), "ticket", &ticket.name), &ticket.dossier);
    let messages = count(ticket.messages.into(), "message");
    page.block(&format!("Named in {messages}{}.", span(dossier.activity)));
    page.series("Conversations", context.conversation_links(&page, dossier, 10));
    page.series("People", context.people_links(&page, dossier, 8));
    page.series("Topics", context.topic_links(&page, dossier, 6));
    page.series("Named with", context.ticket_links(&page, dossier, 8));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10);
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 10);
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 5);
    context.quotations(&mut page, "Mentions", dossier.quotations.latest_first(usize::MAX));
    context.threads(&mut page, "Threads", dossier, 10);
    let row = Row::new(Section::Tickets, &page, &ticket.name, messages, ticket.messages.into());
    (page, row)
}
