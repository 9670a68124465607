//! What does this person talk about and with whom, and what have they decided, promised and answered?

use std::cmp::Reverse;

use annals_archive::Result;
use annals_proto::PersonId;

use super::{Context, Job, Page, Row, added, and_others, best, index::Section, job, page::span};
use crate::{
    markdown::{count, number},
    notes::Kind,
    survey::Dossier,
};

const CONVERSATIONS_MAX: usize = 10;
const REMARKS_MAX: usize = 5;

pub(super) fn jobs<'a>(context: &'a Context) -> Vec<Job<'a>> {
    context.survey.people.iter().map(|(&id, dossier)| job(move || page(context, id, dossier))).collect()
}

fn page(context: &Context, id: u64, dossier: &Dossier) -> Result<(Page, Row)> {
    let label = context.names.person(id)?.expect("only someone with a name is given a page");
    let (activity, shares) = (context.survey.authors[&id], &context.shares[&id]);
    let mut page = Page::new(label.path(), "person", &label.name);
    page.id = PersonId(id).to_string();
    page.fields = vec![format!("channel: {}", label.channel), format!("messages: {}", activity.messages)];

    let (who, messages) = (if label.bot { "This bot wrote" } else { "Wrote" }, count(activity.messages, "message"));
    page.block(&format!("{who} {messages}{}. `annals list --person {}` shows them.", span(activity), page.id));
    let busiest =
        best(shares, CONVERSATIONS_MAX, |(conversation, activity)| (Reverse(activity.messages), *conversation));
    let place = |(conversation, activity): &(u64, crate::ledger::Activity)| {
        format!("{} ({})", context.conversation_link(&page, *conversation), number(activity.messages))
    };
    let places = busiest.into_iter().map(place).chain(and_others(shares.len(), CONVERSATIONS_MAX));
    page.series("Writes in", places.collect());
    page.series("Topics", context.topic_links(&page, dossier, 10));
    page.series("Talks with", context.people_links(&page, dossier, 6));
    page.series("See also", added::links_to(context, &page));
    context.summary(&mut page)?;

    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 6);
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 6);
    context.findings(&mut page, "Questions they answered", dossier, Kind::Answered, 5);
    context.findings(&mut page, "Their open questions", dossier, Kind::Open, 3);
    context.threads(&mut page, "Main threads they began", dossier, 5);
    context.quotations(&mut page, "Recent remarks", dossier.quotations.latest_first(REMARKS_MAX));
    let row = Row::new(Section::People, &page, &label.name, messages + &span(activity), activity.messages);
    Ok((page, row))
}
