//! Which record does a Chat API `Message` become?

use annals_proto::{Attachment, Conversation, Person, Reaction, Record, Version, Visibility};

use crate::{
    deletion::mark_deleted,
    json::{Loose, Parsed},
};

/// Reactions, a copy of the quoted message, and links that carry a token.
const CUTS: [&str; 4] = [
    "emojiReactionSummaries",
    "quotedMessageMetadata.quotedMessageSnapshot",
    "attachment.downloadUri",
    "attachment.thumbnailUri",
];
const CARD_TEXTS: [&str; 8] = ["title", "subtitle", "header", "topLabel", "text", "content", "bottomLabel", "altText"];

/// The error is a reason fit for a rejection.
pub fn record(message: &Parsed<'_>) -> Result<Record, String> {
    let fields = message.fields();
    let name = fields.get("name").text();
    let (space, id) = name.split_once("/messages/").ok_or("the record is not a message")?;
    let mut record = Record {
        key: name.into(),
        origin_id: name.into(),
        conversation: Some(conversation(space, fields.get("space"))),
        author: person(fields.get("sender")),
        sent_at: Some(fields.get("createTime").utc_time().ok_or("the message has no readable createTime")?),
        mentions: fields.get("annotations").list().filter_map(|it| person(it.at(&["userMention", "user"]))).collect(),
        ..Record::default()
    };
    if let Some((thread, own)) = id.split_once('.') {
        set_keys(&mut record, space, thread, own);
    }
    // Only the two of them see it, so it must not be shown to the space.
    if let Some(viewer) = person(fields.get("privateMessageViewer")) {
        let (key, name) = (format!("{space}/private/{}", viewer.key), format!("{space} (private)"));
        record.conversation =
            Some(Conversation { key, name, visibility: Visibility::Direct.into(), ..Conversation::default() });
        record.recipients.push(viewer);
    }
    for summary in fields.get("emojiReactionSummaries").list() {
        let emoji = summary.at(&["emoji", "unicode"]).or(summary.at(&["emoji", "customEmoji", "emojiName"])).text();
        record.reactions.push(Reaction { emoji: emoji.into(), ..Reaction::default() });
    }

    let mut lines = Vec::from_iter(Some(fields.get("text").text()).filter(|text| !text.is_empty()));
    let mut cards = Vec::new();
    fields.get("cardsV2").or(fields.get("cards")).gather(&CARD_TEXTS, &mut cards);
    let cards: Vec<_> = cards.into_iter().map(annals_extract::html::to_text).collect();
    lines.extend(cards.iter().map(String::as_str));
    let version = Version {
        // Takeout has whole seconds, and the two must agree on a version.
        edited_at: fields.get("lastUpdateTime").utc_time().map(|time| time - time % 1_000_000),
        text: lines.join("\n"),
        attachments: fields.get("attachment").list().map(attachment).collect(),
        original: Some(message.original(&CUTS)),
        ..Version::default()
    };
    record.versions.push(version);
    if fields.get("deleteTime").has_content() || fields.get("deletionMetadata").has_content() {
        mark_deleted(&mut record, fields.get("deleteTime").utc_time());
    }
    Ok(record)
}

/// `space` is `spaces/S`. A thread's first message has the thread's id as its own.
pub(super) fn set_keys(record: &mut Record, space: &str, thread: &str, own: &str) {
    record.key = format!("{space}/messages/{thread}.{own}");
    if thread != own {
        record.parent = format!("{space}/messages/{thread}.{thread}");
    }
}

pub(super) fn drive_url(id: &str) -> String {
    format!("https://drive.google.com/open?id={id}")
}

fn conversation(key: &str, space: Loose<'_>) -> Conversation {
    let visibility = match (space.get("spaceType").text(), space.at(&["accessSettings", "accessState"]).text()) {
        ("DIRECT_MESSAGE", _) => Visibility::Direct,
        ("GROUP_CHAT", _) | (_, "PRIVATE") => Visibility::Private,
        (_, "DISCOVERABLE") => Visibility::Open,
        _ => Visibility::Unstated,
    };
    let name = space.get("displayName").id().unwrap_or_else(|| key.into());
    Conversation { key: key.into(), name, visibility: visibility.into(), ..Conversation::default() }
}

fn person(user: Loose<'_>) -> Option<Person> {
    let address = user.get("email").text().to_lowercase();
    Some(Person {
        key: user.get("name").id()?,
        name: user.get("displayName").text().into(),
        address_verified: !address.is_empty(),
        address,
        bot: user.get("type").text() == "BOT",
        ..Person::default()
    })
}

fn attachment(file: Loose<'_>) -> Attachment {
    Attachment {
        name: file.get("contentName").text().into(),
        media_type: file.get("contentType").text().into(),
        url: file.at(&["driveDataRef", "driveFileId"]).id().map(|id| drive_url(&id)).unwrap_or_default(),
        ..Attachment::default()
    }
}
