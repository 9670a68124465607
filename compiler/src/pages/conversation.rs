//! What is a conversation about, who is in it, what has come of it, and where are its messages?

use annals_archive::Result;
use annals_proto::ConversationId;

use super::{Context, Job, Page, Row, Sources, counted, index::Section, job, messages_by, page::span, setting_of};
use crate::{
    ledger::{Activity, Volume},
    markdown::{count, number},
    names::Label,
    notes::Kind,
    period::Period,
    survey::{Subject, Tie},
};

const VOICES_MAX: usize = 12;

pub(super) fn jobs<'a>(sources: &'a Sources) -> Vec<Job<'a>> {
    let job = |(id, label, _): (u64, &'a Label, _)| {
        let volume = &sources.ledger.volumes[&id];
        job(label.path(), setting_of(volume), move |context| page(context, id, label, volume))
    };
    sources.conversations().map(job).collect()
}

fn page(context: &Context, id: u64, label: &Label, volume: &Volume) -> Result<(Page, Row)> {
    let (chapters, dossier) = (&volume.chapters, &context.dossier(Subject::Conversation(id))?);
    let activity: Activity = chapters.iter().map(|chapter| chapter.activity).sum();
    let people = Vec::from_iter(dossier.ties(Tie::People));
    let mut page = Page::new(label.path(), "conversation", &label.name);
    page.id = ConversationId(id).to_string();
    page.fields = vec![format!("channel: {}", label.channel), format!("messages: {}", activity.messages)];
    if !label.topic.is_empty() {
        page.block(&format!("Topic: {}", label.topic));
    }
    let platform = label.platform().map_or(String::new(), |platform| format!("{platform}: "));
    let size = messages_by(activity.messages, people.len() as u64) + &span(activity);
    page.block(&format!("{platform}{size}."));
    let elsewhere = volume.elsewhere;
    if elsewhere > 0 {
        page.block(&format!(
            "Filed under other conversations that have them too: {}.",
            count(elsewhere, "more message")
        ));
    }
    page.series("Topics", context.topic_links(&page, dossier, 20));
    page.series("People", counted(&people, VOICES_MAX, |id| context.person_link(&page, id)));
    page.series("Tickets", context.ticket_links(&page, dossier, 10));
    context.findings(&mut page, "Decisions", dossier, Kind::Decision, 8)?;
    context.findings(&mut page, "Commitments", dossier, Kind::Commitment, 5)?;
    context.findings(&mut page, "Answered questions", dossier, Kind::Answered, 5)?;
    context.findings(&mut page, "Open questions", dossier, Kind::Open, 5)?;
    context.threads(&mut page, "Main threads", dossier, 10)?;

    page.block("## Transcripts\n\n| Period | Messages | Quoted | People |\n|---|--:|--:|--:|");
    for chapter in chapters.iter().rev() {
        let name = if chapter.period == Period::WHOLE { "All".into() } else { chapter.period.name() };
        let [messages, quoted, people] = [chapter.activity.messages, chapter.quoted, chapter.people].map(number);
        page.line(&format!(
            "| {} | {messages} | {quoted} | {people} |",
            page.link(&name, &label.transcript_path(chapter.period))
        ));
    }
    let row = Row::new(Section::Conversations, &page, &label.name, size, activity.messages);
    Ok((page, row))
}
