//! How do results read on a terminal?

use std::borrow::Cow;

use annals_ops::ShownMessage;
use annals_proto::State;
pub use annals_proto::wording::{counted, number};
use jiff::Timestamp;

const EXCERPT_LETTERS: usize = 200;

/// Text from messages must not move the cursor, recolour the terminal or reverse what follows it.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |letter: char| {
        (letter.is_control() && !matches!(letter, '\n' | '\t'))
            || matches!(letter, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
    };
    if text.contains(is_unsafe) {
        text.replace("\r\n", "\n").replace(is_unsafe, "\u{FFFD}").into()
    } else {
        text.into()
    }
}

/// To the minute, in UTC.
pub fn time(at: Option<Timestamp>) -> String {
    at.map_or_else(|| "no date         ".into(), |at| at.strftime("%Y-%m-%d %H:%M").to_string())
}

pub fn last_use(at: Option<Timestamp>) -> String {
    if at.is_some() { format!("last used {}", time(at)) } else { "never used".into() }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of a text, on one line.
pub fn excerpt(text: &str, letters_max: usize) -> String {
    let line = one_line(text);
    let shown: String = line.chars().take(letters_max).collect();
    format!("{shown}{}", if shown.len() < line.len() { "…" } else { "" })
}

/// One message on one line.
pub fn message_line(message: &ShownMessage) -> String {
    let said = one_line(&format!("{}{}", excerpt(&message.text, EXCERPT_LETTERS), files(message)));
    format!("{}{said}", line_head(message, true)).trim_end().into()
}

/// A search result on one line, in parts, each with whether it matched.
pub fn hit_line(message: &ShownMessage) -> Vec<(String, bool)> {
    let snippet: String = message.snippet.iter().map(|part| part.text.as_str()).collect();
    let parts = message.snippet.iter().map(|part| (part.text.clone(), part.matched));
    let head = line_head(message, snippet != one_line(&message.subject));
    let tail = if one_line(&files(message)) == format!("[{snippet}]") { String::new() } else { files(message) };
    let duplicates = message.duplicates.as_ref().map(|it| (format!(" (+{})", counted(it.count, "duplicate")), false));
    [(head, false)].into_iter().chain(parts).chain([(tail, false)]).chain(duplicates).collect()
}

/// What comes before a message's text.
fn line_head(message: &ShownMessage, with_subject: bool) -> String {
    let ShownMessage { id, conversation, author, subject, .. } = message;
    let state = if message.state == State::Live { "" } else { "[hidden] " };
    let subject = if subject.is_empty() || !with_subject { String::new() } else { format!("{subject} |") };
    let who = one_line(&format!("{}: {state}{subject}", author.name));
    format!("{:<8} {}  {}  {who} ", id.to_string(), time(message.sent_at), one_line(&conversation.name))
}

fn files(message: &ShownMessage) -> String {
    message.attachments.iter().map(|file| format!(" [{}]", one_line(&file.name))).collect()
}

pub fn message_in_full(message: &ShownMessage) -> String {
    let person = |person: &annals_ops::ShownPerson| {
        let id = person.id.map(|id| format!(" ({id})")).unwrap_or_default();
        let address =
            person.address.as_ref().filter(|address| **address != person.name).map(|address| format!(" <{address}>"));
        format!("{}{}{id}", person.name, address.unwrap_or_default())
    };
    let joined = |parts: Vec<String>| parts.join(", ");
    let conversation = &message.conversation;
    let files = message.attachments.iter().map(|file| {
        format!(
            "{} ({}{})",
            file.name,
            if file.stored { indicatif::HumanBytes(file.size).to_string() } else { "not in the export".into() },
            file.unread
                .filter(|_| file.stored)
                .map(|why| format!("; unsearchable: it {}", why.in_words()))
                .unwrap_or_default()
        )
    });
    let sightings = message.sightings.iter().map(|it| match it.ended_at {
        Some(at) => format!("{} (left by {})", it.conversation.name, time(Some(at))),
        None => it.conversation.name.clone(),
    });
    let fields = [
        ("id", format!("{}{}", message.id, if message.state == State::Live { "" } else { " (hidden)" })),
        ("origin", format!("{} {}", message.channel, message.origin_id)),
        ("in", format!("{} ({})", conversation.name, conversation.visibility)),
        ("seen in", joined(sightings.collect())),
        ("from", person(&message.author)),
        ("to", joined(message.recipients.iter().map(person).collect())),
        ("sent", message.sent_at.map_or_else(|| "no date".into(), |at| at.to_string())),
        ("edited", message.edited_at.map(|at| at.to_string()).unwrap_or_default()),
        ("reply to", message.reply_to.map(|id| id.to_string()).unwrap_or_default()),
        ("subject", message.subject.clone()),
        ("tags", message.tags.join(", ")),
        ("labels", message.labels.join(", ")),
        ("unread", message.unread.map(|why| format!("it {}", why.in_words())).unwrap_or_default()),
        ("files", joined(files.collect())),
        (
            "reactions",
            joined(
                message
                    .reactions
                    .iter()
                    .map(|reaction| format!("{} {}", reaction.emoji, reaction.person.name))
                    .collect(),
            ),
        ),
    ];
    let head: String = fields
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("{name:<10}{}\n", one_line(value)))
        .collect();
    let earlier = message
        .earlier_versions
        .iter()
        .map(|version| format!("\n\n--- earlier, {}\n{}", time(version.edited_at.or(message.sent_at)), version.text));
    let other = if message.other_text.is_empty() { "" } else { "\n\n--- it also says\n" };
    format!("{head}\n{}{other}{}{}", message.text, message.other_text, earlier.collect::<String>())
}
