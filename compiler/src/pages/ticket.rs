//! What has been said of this ticket, and where?

use annals_archive::Result;

use super::{Context, Job, Page, Row, Sources, index::Section, job, page::span, setting_of};
use crate::{
    ledger::Ticket,
    markdown::count,
    notes::Kind,
    short_hash,
    survey::{List, Subject},
};

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let tickets = sources.ledger.subjects.tickets.iter();
    tickets.map(|ticket| job(ticket.path.clone(), setting_of(ticket), move |context| page(context, ticket))).collect()
}

fn page(context: &Context, ticket: &Ticket) -> Result<(Page, Row)> {
    let dossier = &context.dossier(Subject::Ticket(short_hash(&ticket.name)))?;
    let mut page = Page::new(ticket.path.clone(), "ticket", &ticket.name);
    let messages = count(ticket.messages.into(), "message");
    page.block(&format!("Named in {messages}{}.", span(dossier.activity())));
    page.series("Conversations", context.conversation_links(&page, dossier, 10));
    page.series("People", context.people_links(&page, dossier, 8));
    page.series("Topics", context.topic_links(&page, dossier, 6));
    page.series("Named with", context.ticket_links(&page, dossier, 8));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10)?;
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 10)?;
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 5)?;
    context.quotations(&mut page, "Mentions", &dossier.list(List::Quotations).latest_first(usize::MAX)?);
    context.threads(&mut page, "Threads", dossier, 10)?;
    let row = Row::new(Section::Tickets, &page, &ticket.name, messages, ticket.messages.into());
    Ok((page, row))
}
