//! What does the group know about this subject, and who knows it?

use annals_archive::Result;

use super::{
    Context, Job, Page, Row, added,
    index::Section,
    job,
    page::{span, yaml_list},
};
use crate::{markdown::count, notes::Kind, survey::Topic};

const DEFINITIONS_MAX: usize = 3;
const STATEMENTS_MAX: usize = 8;

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    let topics = context.survey.topics.iter().enumerate();
    topics.map(|(rank, topic)| job(move || page(context, topic, rank))).collect()
}

fn page(context: &Context, topic: &Topic, rank: usize) -> Result<(Page, Row)> {
    let (mut page, dossier) = (Page::new(topic.path.clone(), "topic", &topic.title), &topic.dossier);
    page.fields.push(format!("kind: {}", if topic.is_entity() { "entity" } else { "subject" }));
    let aliases = context.names.scope.schema.aliases.get(&topic.title).into_iter().flatten();
    page.fields.extend(yaml_list("aliases", aliases.map(String::as_str)));

    let threads = count(u64::from(topic.count.threads).max(dossier.activity.messages), "thread");
    let places = context.conversation_links(&page, dossier, 3).join(", ");
    let places = match dossier.conversations.len() {
        0 => String::new(),
        1..=3 => format!(", in {places}"),
        _ => format!(", most of all in {places}"),
    };
    page.block(&format!("Comes up in at least {threads}{}{places}.", span(dossier.activity)));
    page.series("People", context.people_links(&page, dossier, 5));
    page.series("Related", context.topic_links(&page, dossier, 8));
    page.series("Tickets", context.ticket_links(&page, dossier, 8));
    page.series("See also", added::links_to(context, &page));
    context.summary(&mut page)?;

    context.quotations(&mut page, "What it is", topic.definitions.items.iter().take(DEFINITIONS_MAX));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10);
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 8);
    let figures = dossier.findings(Kind::Figure).latest_first(4).into_iter().map(|figure| &figure.said);
    let mut statements: Vec<_> = dossier.quotations.latest_first(STATEMENTS_MAX).into_iter().chain(figures).collect();
    statements.sort_by_key(|statement| std::cmp::Reverse(statement.order()));
    context.quotations(&mut page, "What people say", statements);
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 5);
    context.findings(&mut page, "Open questions", dossier, Kind::Open, 4);
    context.threads(&mut page, "Main threads", dossier, 6);
    let row = Row::new(Section::Topics, &page, &topic.title, threads, u64::MAX - rank as u64);
    Ok((page, row))
}
