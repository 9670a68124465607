use annals_ops::{
    ShownMessage,
    operations::{
        corrections::{Correct, ProposeCorrection},
        forgetting::{Apply, Step},
        reading::{Show, Showing},
        retention::ExplainRetention,
        threads::ReadThread,
    },
};
use annals_proto::{Channel, MessageId, State};
use annals_retention::plan::Explanation;

use super::prelude::*;
use crate::console::files;

/// Of the other messages in its thread.
const TEXT_BYTES_MAX: usize = 700;

pub fn show(visit: &Visit<'_>) -> Result<Reply> {
    render(visit, None)
}

pub fn reveal(visit: &Visit<'_>) -> Result<Reply> {
    render(visit, Some(visit.fields.text("reason").into()))
}

fn render(visit: &Visit<'_>, hidden_reason: Option<String>) -> Result<Reply> {
    let (id, is_audited) = (visit.fields.required("id")?, hidden_reason.is_some());
    let (message, state) = match visit.call(Show { id, hidden_reason })? {
        Showing::Message(message) => (Some(message.clone()), message.state),
        Showing::Hidden { state, .. } => (None, state),
    };
    // An agent's note is live too, but only an audited read shows it.
    let public = message.as_ref().filter(|it| state == State::Live && it.channel != Channel::Agent);
    let thread = public.map(|_| visit.call(ReadThread { id, limit: None })).transpose()?;
    let (explained, name) = (visit.call_if_allowed(ExplainRetention { id })?, id.to_string());
    let which = [("id", name.as_str())];
    let body = html! { div.beside {
        div {
            @if is_audited { p.notice.warn { "This read is in the audit trail." } }
            @match (&thread, &message) {
                (Some(thread), Some(message)) => {
                    p.muted {
                        (if thread.linked { "Its thread in " } else { "What was said around it in " })
                        bdi { (message.conversation.name) } " · " (channel(message.channel))
                    }
                    @if let Some(first) = thread.messages.first().filter(|_| thread.earlier > 0) { p { a href=(message_address(first.id)) { "Earlier messages" } } }
                    @for other in &thread.messages { @if other.id == id { (whole(message)) } @else { (brief(other)) } }
                    @if let Some(last) = thread.messages.last().filter(|_| thread.later > 0) { p { a href=(message_address(last.id)) { "Later messages" } } }
                },
                (None, Some(message)) => (whole(message)),
                _ if state == State::Purged => (empty("This message was purged.", html! { "Nothing of it is left but " a href=(address("audit/trail", &[("target", &name)])) { "its entries in the trail" } "." })),
                _ if state == State::Live => (empty("This is an agent's note.", html! { "You can read it if you give a reason." })),
                _ => (empty("This message is hidden.", html! { "You can read it if you give a reason, or restore it from " a href="/console/retention/bin" { "the bin" } "." })),
            }
        }
        aside aria-label="About this message" {
            @if let Some(message) = public {
                (card("In the wiki", html! {
                    @if message.pages.is_empty() { p.muted { "No page cites it." } }
                    ul { @for page in &message.pages { li { (page_link(&page.wiki, &page.path, &page.title)) } } }
                    details { summary { "Propose a correction" } (visit.form("message/correct", "stack", &which, html! {
                        label { "What is true instead?" textarea name="text" rows="3" maxlength="1000" required {} }
                        (checkbox("It is no decision, commitment or answer", "retract"))
                        button { "Propose" }
                    })) }
                }))
            }
            @if let Some(explained) = &explained { (card("Retention", html! {
                (retention(explained))
                @if state != State::Purged {
                    details open[message.is_none()] {
                        summary { (if public.is_some() { "Read earlier versions" } else { "Read it" }) }
                        (visit.form("message/reveal", "stack", &which, html! { (reason()) button { "Read, with a record" } }))
                    }
                }
                @if state == State::Live {
                    details { summary { "Forget it" } (visit.form("message/forget", "stack", &which, html! { (reason()) button { "Move to the bin" } })) }
                }
            })) }
            @if visit.may(Right::Audit) { (card("Evidence", html! { ul {
                li { a href=(address("audit/evidence/download", &[("proof", &name)])) { "Proof that it is in the log" } }
                li { a href=(address("audit/trail", &[("target", &name)])) { "Its audit entries" } }
            } })) }
        }
    } };
    Ok(Reply::Titled(format!("Message {id}"), body))
}

fn brief(message: &ShownMessage) -> Markup {
    let shown = &message.text[..message.text.floor_char_boundary(TEXT_BYTES_MAX)];
    html! { article.said id=(message.id) {
        (byline(message, false))
        p.text dir="auto" { (shown) @if shown.len() < message.text.len() { "… " a href=(message_address(message.id)) { "Read all" } } }
        @for file in &message.attachments { span.badge { bdi { (file.name) } } " " }
    } }
}

fn whole(message: &ShownMessage) -> Markup {
    html! { article.card.chosen id=(message.id) {
        (byline(message, false))
        @if !message.recipients.is_empty() { p.muted { "To " bdi { (joined(message.recipients.iter().map(|it| &it.name), ", ")) } } }
        @if !message.subject.is_empty() { p dir="auto" { strong { (message.subject) } } }
        p.text dir="auto" { (message.text) }
        @if let Some(it) = &message.correction { p.notice.warn { "Corrected by " (actor(&it.by)) " on " (day(it.at)) ": " (it.text) } }
        @for (index, file) in message.attachments.iter().enumerate() { p {
            @if file.stored && message.state == State::Live {
                a href={ "/console/message/attachment?id=" (message.id) "&index=" (index) } download { bdi { (file.name) } }
            } @else { bdi { (file.name) } }
            span.muted { " · " @if file.stored { (counted(file.size, "byte")) } @else { "only its name was captured" } }
            @if let Some(why) = file.unread.filter(|_| file.stored) { span.muted { " · unsearchable: it " (why.in_words()) } }
        } }
        @for it in &message.reactions { span.badge { (it.emoji) " " bdi { (it.person.name) } } " " }
        @for it in &message.sightings { p.muted { "Seen in " bdi { (it.conversation.name) } @if it.ended_at.is_some() { ", until " (day(it.ended_at)) } } }
        @for version in message.earlier_versions.iter().rev() {
            h2 { (if version.masked { "Before its redaction" } else { "Earlier version" }) ", " (time(version.edited_at.or(message.sent_at))) }
            blockquote.text dir="auto" { (version.text) }
        }
    } }
}

fn retention(explained: &Explanation) -> Markup {
    html! {
        dl.facts {
            dt { "Kept until" } dd { @if explained.kept_indefinitely { "No end" } @else { (day(explained.keep_until)) } }
            dt { "Tombstone date" } dd { (day(explained.tombstone_at)) }
            dt { "Purge date" } dd { (day(explained.purge_at)) }
            dt { "Holds" } dd { @if explained.holds.is_empty() { "None" } (explained.holds.join(", ")) }
            @if !explained.labels.is_empty() { dt { "Labels" } dd { (explained.labels.join(", ")) } }
        }
        @for reason in &explained.reasons { p.muted { (reason) } }
    }
}

pub fn attachment(visit: &Visit<'_>) -> Result<Reply> {
    let (id, index) = (visit.fields.required("id")?, visit.fields.required("index")?);
    files::download_file(visit, |out| annals_ops::operations::attachments::copy(&visit.context, id, index, out))
}

pub fn correct(visit: &Visit<'_>) -> Result<Reply> {
    let (id, text) = (visit.fields.required("id")?, visit.fields.text("text").into());
    visit.call(ProposeCorrection(Correct { id, text, retract: visit.fields.has("retract"), reason: None }))?;
    Reply::done("Your correction is waiting in the review queue.", format!("/console/message?id={id}"))
}

pub fn forget(visit: &Visit<'_>) -> Result<Reply> {
    let (id, reason): (MessageId, _) = (visit.fields.required("id")?, visit.fields.text("reason").into());
    let applied = visit.call(Apply { step: Step::Forget, ids: vec![id], reason, ..Apply::default() })?;
    Reply::done(
        format!("Forgot {id}. You can restore it here.{}", super::bin::copies_of(&applied)),
        "/console/retention/bin",
    )
}
