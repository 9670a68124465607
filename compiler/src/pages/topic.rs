//! What does the group know about this subject, and who knows it?

use annals_archive::Result;

use super::{
    Context, Job, Page, Row, Sources,
    index::Section,
    job,
    page::{span, yaml_list},
    setting_of,
};
use crate::{
    ledger::Topic,
    markdown::count,
    notes::Kind,
    schema::Schema,
    survey::{List, Subject, Tie},
};

const DEFINITIONS_MAX: usize = 3;
const STATEMENTS_MAX: usize = 8;

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let topics = sources.ledger.subjects.topics.iter().filter(|topic| topic.has_page);
    let schema = &sources.names.scope.schema;
    topics
        .map(|topic| job(topic.path.clone(), setting_of(topic), move |context| page(context, topic, schema)))
        .collect()
}

fn page(context: &Context, topic: &Topic, schema: &Schema) -> Result<(Page, Row)> {
    let dossier = &context.dossier(Subject::Topic(topic.count.key))?;
    let (mut page, activity) = (Page::new(topic.path.clone(), "topic", &topic.title), dossier.activity());
    page.fields.push(format!("kind: {}", if topic.is_entity() { "entity" } else { "subject" }));
    let aliases = schema.aliases.get(&topic.title).into_iter().flatten();
    page.fields.extend(yaml_list("aliases", aliases.map(String::as_str)));

    let is_described = context.opening(&mut page, dossier, "What it is", &[Kind::Decision])?;
    let threads = count(u64::from(topic.count.threads).max(activity.messages), "thread");
    let places = context.conversation_links(&page, dossier, 3).join(", ");
    let places = match dossier.ties(Tie::Conversations).count() {
        0 => String::new(),
        1..=3 => format!(", in {places}"),
        _ => format!(", most of all in {places}"),
    };
    page.block(&format!("Comes up in at least {threads}{}{places}.", span(activity)));
    page.series("People", context.people_links(&page, dossier, 5));
    page.series("Related", context.topic_links(&page, dossier, 8));
    page.series("Tickets", context.ticket_links(&page, dossier, 8));
    page.series("See also", context.added_links(&page));
    context.summary(&mut page)?;

    if !is_described {
        context.quotations(&mut page, "What it is", &dossier.list(List::Definitions).first(DEFINITIONS_MAX)?);
    }
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 10)?;
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 8)?;
    context.quotations(&mut page, "What people say", &dossier.list(List::Quotations).latest_first(STATEMENTS_MAX)?);
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 5)?;
    context.findings(&mut page, "Open questions", dossier, Kind::Open, 4)?;
    context.threads(&mut page, "Main threads", dossier, 6)?;
    let row = Row::new(Section::Topics, &page, &topic.title, threads, topic.weight);
    Ok((page, row))
}
