//! Which record does a Chat API `Message` become?

use annals_proto::{Attachment, Conversation, Forward, Person, Reaction, Record, Unread, Version, Visibility};

use super::{cards, words};
use crate::{
    deletion::mark_deleted,
    json::{Loose, Parsed},
};

/// Reactions, and links that carry a token.
const CUTS: [&str; 3] = ["emojiReactionSummaries", "attachment.downloadUri", "attachment.thumbnailUri"];
/// A copy of a message of the same space, which a purge of that one would not reach.
const REPLY_CUTS: [&str; 1] = ["quotedMessageMetadata.quotedMessageSnapshot"];
const FORWARD_CUTS: [&str; 2] = [
    "quotedMessageMetadata.quotedMessageSnapshot.attachments.downloadUri",
    "quotedMessageMetadata.quotedMessageSnapshot.attachments.thumbnailUri",
];
/// Those that we read, or that only repeat or describe what we read.
const FIELDS: &str = "accessoryWidgets actionResponse annotations argumentText attachment cards cardsV2 \
    clientAssignedMessageId createTime deleteTime deletionMetadata elements emojiReactionSummaries fallbackText \
    formattedText lastUpdateTime markupSyntax matchedUrl messageHistoryState name privateMessageViewer \
    quotedMessageMetadata retentionSettings sender slashCommand space text thread";
const QUOTE_FIELDS: &str = "forwardedMetadata lastUpdateTime name quoteType quotedMessageSnapshot";
const SNAPSHOT_FIELDS: &str = "annotations attachments formattedText sender text";
const ANNOTATION_FIELDS: &str = "customEmojiMetadata length richLinkMetadata slashCommand startIndex type userMention";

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
        record.aside_in = space.into();
    }
    for summary in fields.get("emojiReactionSummaries").list() {
        let emoji = summary.at(&["emoji", "unicode"]).or(summary.at(&["emoji", "customEmoji", "emojiName"])).text();
        record.reactions.push(Reaction { emoji: emoji.into(), ..Reaction::default() });
    }

    if is_forward(fields) {
        let key = fields.at(&["quotedMessageMetadata", "name"]).text().into();
        record.forwarded.push(Forward { key, ..Forward::default() });
        record.files_are_forwarded = !fields.get("attachment").has_content();
    }
    let quote_cuts = if is_forward(fields) { &FORWARD_CUTS[..] } else { &REPLY_CUTS };
    let version = Version {
        edited_at: fields.get("lastUpdateTime").utc_time(),
        original: Some(message.original(&[&CUTS[..], quote_cuts].concat())),
        ..wording(fields)
    };
    record.versions.push(version);
    if fields.get("deleteTime").has_content() || fields.get("deletionMetadata").has_content() {
        mark_deleted(&mut record, fields.get("deleteTime").utc_time());
    }
    Ok(record)
}

/// Whether it carries a message from elsewhere, of which the archive may have no other copy.
pub fn is_forward(message: Loose<'_>) -> bool {
    let quote = message.get("quotedMessageMetadata");
    let space_of = |it: Loose<'_>| it.get("name").text().split_once("/messages/").map(|(space, _)| space.to_owned());
    let is_from_elsewhere = space_of(quote).is_some_and(|space| Some(space) != space_of(message));
    let is_reply = matches!(quote.get("quoteType").text(), "" | "REPLY" | "QUOTE_TYPE_UNSPECIFIED");
    !is_reply || is_from_elsewhere || quote.get("forwardedMetadata").has_content()
}

/// What Chat says of each of the record's attachments, in their order.
pub fn files(message: Loose<'_>) -> impl Iterator<Item = Loose<'_>> {
    let forwarded = message.at(&["quotedMessageMetadata", "quotedMessageSnapshot", "attachments"]);
    message.get("attachment").list().chain(is_forward(message).then(|| forwarded.list()).into_iter().flatten())
}

fn wording(message: Loose<'_>) -> Version {
    let mut version = plain_wording(message, FIELDS);
    version.attachments = message.get("attachment").list().map(attachment).collect();

    let (mut shown, mut beside) = (message.get("cardsV2"), message.get("cards"));
    if !shown.has_content() {
        std::mem::swap(&mut shown, &mut beside);
    }
    let own = Some(version.text).filter(|text| !text.is_empty());
    version.text = own.into_iter().chain(cards::texts(shown)).collect::<Vec<_>>().join("\n");
    let mut others = vec![version.other_text, message.get("fallbackText").text().to_owned()];
    others.extend(cards::labels(shown));
    let extras = [beside, message.get("accessoryWidgets"), message.get("elements")];
    others.extend(extras.into_iter().flat_map(|part| [cards::texts(part), cards::labels(part)].concat()));
    version.other_text = crate::lines(others.iter().map(String::as_str));
    let mut is_understood = cards::is_understood(shown) && extras.into_iter().all(cards::is_understood);

    let quote = message.get("quotedMessageMetadata");
    is_understood &= !quote.has_unknown_content(&[QUOTE_FIELDS]);
    if is_forward(message) {
        let snapshot = quote.get("quotedMessageSnapshot");
        is_understood &= snapshot.get("text").or(snapshot.get("attachments")).has_content();
        let attachments = snapshot.get("attachments").list().map(attachment).collect();
        words::add_copy(&mut version, Version { attachments, ..plain_wording(snapshot, SNAPSHOT_FIELDS) });
        version.other_text = crate::lines([&*version.other_text, snapshot.get("sender").text()]);
    }
    words::mark(&mut version, is_understood);
    version
}

/// The text and annotations of a message or of a copy. A link's chip and a custom emoji need not show in the text.
fn plain_wording(message: Loose<'_>, known: &str) -> Version {
    let (text, annotations) = (message.get("text"), message.get("annotations"));
    let mut others = Vec::new();
    annotations.gather(&["uri", "emojiName"], &mut others);
    others.retain(|other| !text.text().contains(other));
    let mut version = Version { text: text.text().into(), other_text: crate::lines(others), ..Version::default() };
    let knows_annotations = annotations.list().all(|it| !it.has_unknown_content(&[ANNOTATION_FIELDS]));
    if message.has_unknown_content(&[known]) || !words::is_text(text) || !knows_annotations {
        version.set_unread(Unread::UnknownKind);
    }
    version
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
