//! What does this person talk about and with whom, and what have they decided, promised and answered?

use annals_archive::Result;
use annals_proto::PersonId;

use super::{Context, Job, Page, Row, Sources, counted, index::Section, job, page::span};
use crate::{
    ledger::Author,
    markdown::count,
    notes::Kind,
    survey::{List, Subject, Tie},
};

const CONVERSATIONS_MAX: usize = 10;
const REMARKS_MAX: usize = 5;

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let paged = sources.ledger.subjects.authors.iter().filter(|(_, author)| author.has_page);
    paged
        .map(|(&id, author)| job(author.path.clone(), Some(author.label), move |context| page(context, id, author)))
        .collect()
}

fn page(context: &Context, id: u64, author: &Author) -> Result<(Page, Row)> {
    let dossier = &context.dossier(Subject::Person(id))?;

    let activity = dossier.activity();
    let mut page = Page::new(author.path.clone(), "person", &author.name);
    page.id = PersonId(id).to_string();
    page.fields = vec![format!("channel: {}", author.channel()), format!("messages: {}", activity.messages)];

    context.opening(&mut page, dossier, "Who they are", &[Kind::Decision, Kind::Commitment])?;
    let (who, messages) = (if author.is_bot { "This bot wrote" } else { "Wrote" }, count(activity.messages, "message"));
    page.block(&format!("{who} {messages}{}. `annals list --person {}` shows them.", span(activity), page.id));
    let places = Vec::from_iter(dossier.ties(Tie::Conversations));
    page.series("Writes in", counted(&places, CONVERSATIONS_MAX, |id| context.conversation_link(&page, id)));
    page.series("Topics", context.topic_links(&page, dossier, 10));
    page.series("Talks with", context.people_links(&page, dossier, 6));
    page.series("See also", context.added_links(&page));
    context.summary(&mut page)?;

    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 6)?;
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 6)?;
    context.findings(&mut page, "Questions they answered", dossier, Kind::Answered, 5)?;
    context.findings(&mut page, "Their open questions", dossier, Kind::Open, 3)?;
    context.threads(&mut page, "Main threads they began", dossier, 5)?;
    context.quotations(&mut page, "Recent remarks", &dossier.list(List::Quotations).latest_first(REMARKS_MAX)?);
    let row = Row::new(Section::People, &page, &author.name, messages + &span(activity), activity.messages);
    Ok((page, row))
}
