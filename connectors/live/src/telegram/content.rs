//! What does a Bot API message say?
//!
//! It is put into an export's shape and worded by the importer, so that both routes give the same text.

use annals_import::{json::Loose, telegram::Words};
use annals_proto::{Attachment, MessageKind, Unread, Version};
use serde_json::{Value, json};

use super::unknown;
use crate::payload::lines;

/// An animation is sent as a `document` too, so it comes first.
const FILES: [&str; 8] = ["animation", "document", "video", "audio", "voice", "video_note", "sticker", "photo"];

/// Service fields, and what exports call them.
const ACTIONS: [(&str, &str); 13] = [
    ("new_chat_members", "invite_members"),
    ("left_chat_member", "remove_members"),
    ("new_chat_title", "edit_group_title"),
    ("new_chat_photo", "edit_group_photo"),
    ("delete_chat_photo", "delete_group_photo"),
    ("group_chat_created", "create_group"),
    ("supergroup_chat_created", "create_channel"),
    ("channel_chat_created", "create_channel"),
    ("pinned_message", "pin_message"),
    ("migrate_to_chat_id", "migrate_to_supergroup"),
    ("migrate_from_chat_id", "migrate_from_group"),
    ("forum_topic_created", "topic_created"),
    ("forum_topic_edited", "topic_edit"),
];

/// How the other service fields end. There are dozens, and new ones each year.
const ACTION_ENDINGS: &str = "added changed closed completed created deleted done ended hidden invited left payment \
    removed reopened scheduled shared started triggered unhidden website winners";

pub(super) struct Content {
    pub kind: MessageKind,
    /// Without its time and its original.
    pub version: Version,
    /// The users mentioned, by id.
    pub mentions: Vec<i64>,
    pub files: Vec<File>,
}

pub(super) struct File {
    pub attachment: Attachment,
    pub id: String,
    /// Cannot be used to download, so it may be shown.
    pub unique_id: String,
}

pub(super) fn read(message: Loose<'_>) -> Content {
    let (action, mut files) = (action(message), files(message));
    let (words, revision) = match action {
        Some((_, action)) => service_words(message, action),
        None => (Words::of(Loose(&as_exported(message))), Vec::new()),
    };
    let mut is_partial = words.is_partial || unknown::is_in(message, action.map(|(field, _)| field));
    let kind = match action {
        Some(_) => MessageKind::System,
        None if words.text.is_empty() && files.is_empty() => MessageKind::Unknown,
        None => MessageKind::Message,
    };
    let mut version = Version { text: words.text, spans: words.spans, revision, ..Version::default() };
    if quotes_another_chat(message) {
        let quoted = message.get("external_reply");
        let shared = Words::of(Loose(&as_exported(quoted)));
        let author = author(quoted.get("origin"));
        version.add_forward(&lines([&author, message.at(&["quote", "text"]).text(), &shared.text]));
        files.extend(self::files(quoted));
        is_partial |= shared.is_partial || unknown::is_in(quoted, None);
    }
    version.attachments = files.iter().map(|file| file.attachment.clone()).collect();
    if is_partial || kind == MessageKind::Unknown {
        version.set_unread(Unread::UnknownKind);
    }
    Content { kind, version, mentions: words.mentions, files }
}

/// The archive may have no other copy of what it quotes. A parent in the same chat is stored by itself.
pub(super) fn quotes_another_chat(message: Loose<'_>) -> bool {
    message.get("external_reply").has_content()
        || message.get("quote").has_content() && !message.get("reply_to_message").has_content()
}

fn author(origin: Loose<'_>) -> String {
    let peer = origin.get("sender_user").or(origin.get("sender_chat")).or(origin.get("chat"));
    origin.get("sender_user_name").id().unwrap_or_else(|| name(peer))
}

/// With its revision.
fn service_words(message: Loose<'_>, action: &str) -> (Words, Vec<u8>) {
    let mut exported = as_exported(message);
    let members: Vec<_> = message.get("new_chat_members").or(message.get("left_chat_member")).list().collect();
    exported["action"] = action.into();
    exported["members"] = members.iter().map(|&member| name(member)).collect();
    exported["title"] = message.get("new_chat_title").or(message.at(&["forum_topic_created", "name"])).0.clone();
    exported["new_title"] = message.at(&["forum_topic_edited", "name"]).0.clone();
    let mut words = Words::of_service(Loose(&exported));
    words.mentions.extend(members.iter().filter_map(|member| member.get("id").number()));
    // As the importer marks it, since an export names members from an address book.
    let revision = if members.is_empty() { Vec::new() } else { b"members".to_vec() };
    (words, revision)
}

/// Of a user or a chat.
pub(super) fn name(peer: Loose<'_>) -> String {
    let parts = ["title", "first_name", "last_name"].map(|key| peer.get(key).text());
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The field that makes it a service message, and what an export calls that.
fn action(message: Loose<'_>) -> Option<(&str, &str)> {
    let named = ACTIONS.iter().find(|(field, _)| message.get(field).has_content()).copied();
    let is_service = |field: &&str| {
        field.rsplit_once('_').is_some_and(|(_, ending)| ACTION_ENDINGS.split_whitespace().any(|it| it == ending))
    };
    let has_words = message.get("text").or(message.get("caption")).has_content();
    let other = || message.0.as_object()?.keys().map(String::as_str).find(is_service).filter(|_| !has_words);
    named.or_else(|| other().map(|field| (field, field)))
}

fn as_exported(message: Loose<'_>) -> Value {
    let at = |path: &[&str]| message.at(path).0;
    let text = message.get("text").or(message.get("caption")).text();
    let mut exported = json!({
        "text": text_pieces(text, message.get("entities").or(message.get("caption_entities"))),
        "rich_message": at(&["rich_message"]),
        "poll": { "question": at(&["poll", "question"]), "answers": at(&["poll", "options"]) },
        "todo_list": { "title": at(&["checklist", "title"]), "answers": at(&["checklist", "tasks"]) },
        "contact_information": at(&["contact"]),
        "invoice_information": at(&["invoice"]),
        "place_name": at(&["venue", "title"]),
        "address": at(&["venue", "address"]),
        "game_title": at(&["game", "title"]),
        "game_description": at(&["game", "description"]),
        "sticker_emoji": message.at(&["sticker", "emoji"]).or(message.at(&["dice", "emoji"])).0,
        "location_information": message.get("location").or(message.at(&["venue", "location"])).0,
    });
    if let Some(sent) = message.get("web_app_data").present() {
        exported["text"] = lines([sent.get("button_text").text(), sent.get("data").text()]).into();
    }
    if message.get("forward_origin").has_content() {
        exported["forwarded_from"] = Value::Null;
    }
    exported
}

/// Cuts `text` at the entities that add to its meaning. They count in UTF-16 units; of two that overlap, the first wins.
fn text_pieces(text: &str, entities: Loose<'_>) -> Vec<Value> {
    let units: Vec<u16> = text.encode_utf16().collect();
    // Out of range, or between the halves of a character.
    let is_boundary = |at: usize| at == units.len() || units.get(at).is_some_and(|it| !(0xDC00..0xE000).contains(it));
    let (mut pieces, mut done) = (Vec::new(), 0);
    for entity in entities.list() {
        let kind = match entity.get("type").text() {
            "text_link" => "text_link",
            "text_mention" => "mention_name",
            "blockquote" | "expandable_blockquote" => "blockquote",
            _ => continue,
        };
        let number = |key| entity.get(key).number().and_then(|number| usize::try_from(number).ok());
        let range = number("offset").and_then(|start| Some(start..start.checked_add(number("length")?)?));
        let Some(range) = range.filter(|it| it.start >= done && is_boundary(it.start) && is_boundary(it.end)) else {
            continue;
        };
        pieces.push(String::from_utf16_lossy(&units[done..range.start]).into());
        done = range.end;
        let (text, user_id) = (String::from_utf16_lossy(&units[range]), entity.at(&["user", "id"]).0);
        pieces.push(json!({ "type": kind, "text": text, "href": entity.get("url").0, "user_id": user_id }));
    }
    pieces.push(String::from_utf16_lossy(&units[done..]).into());
    pieces
}

pub(super) fn files(message: Loose<'_>) -> Vec<File> {
    [message].into_iter().chain(message.at(&["paid_media", "paid_media"]).list()).filter_map(file).collect()
}

fn file(holder: Loose<'_>) -> Option<File> {
    let field = FILES.into_iter().find(|field| holder.get(field).has_content())?;
    // A photo is a list of sizes.
    let file = holder.get(field).list().max_by_key(|size| size.get("width").number())?;
    let attachment = Attachment {
        name: file.get("file_name").text().into(),
        media_type: if field == "photo" { "image/jpeg" } else { file.get("mime_type").text() }.into(),
        size: file.get("file_size").number().and_then(|size| size.try_into().ok()).unwrap_or(0),
        ..Attachment::default()
    };
    Some(File {
        attachment,
        id: file.get("file_id").text().into(),
        unique_id: file.get("file_unique_id").text().into(),
    })
}
