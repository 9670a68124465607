//! Which record does a Graph `chatMessage` become? Its keys may be in camelCase or, in the admin export, PascalCase.

use annals_proto::{Affiliation, Conversation, MessageKind, Person, Reaction, Record, Version, Visibility};

use super::{
    attachments,
    body::{Body, reaction_emoji},
    original,
};
use crate::{
    deletion::mark_deleted,
    json::{Loose, Parsed},
};

/// The values of `userIdentityType` for people who have no account in the tenant.
const OUTSIDERS: [&str; 6] =
    ["federatedUser", "anonymousGuest", "personalMicrosoftAccountUser", "skypeUser", "phoneUser", "emailUser"];

const CUTS: [&str; 4] = ["reactions", "messageHistory", "replies", "replies@odata.nextLink"];
/// Graph's, and at the end those that its libraries add.
const FIELDS: &str = "attachments body channelIdentity chatId createdDateTime deleted deletedDateTime etag eventDetail \
    from hostedContents id importance lastEditedDateTime lastModifiedDateTime locale mentions messageHistory \
    messageType onBehalfOf policyViolation reactions replies replyToId subject summary webUrl \
    additionalData additionalProperties backingStore odataType";
const EVENT_TEXTS: [&str; 6] = [
    "chatDisplayName",
    "channelDisplayName",
    "channelDescription",
    "teamDisplayName",
    "teamDescription",
    "teamsAppDisplayName",
];

/// A message's key. `root` is the post that a reply in a channel stands under: ids are unique only there.
pub fn key(conversation: &str, root: Option<&str>, id: &str) -> String {
    match root.filter(|root| *root != id) {
        Some(root) => format!("{conversation}/{root}/{id}"),
        None => format!("{conversation}/{id}"),
    }
}

/// The id of the chat or channel that a message says it is in.
pub fn place(message: Loose<'_>) -> Option<String> {
    let stated = message.at(&["channelIdentity", "channelId"]).or(message.get("chatId")).id();
    stated
        .or_else(|| Some(percent_decoded(message.get("webUrl").text().split_once("/l/message/")?.1.split_once('/')?.0)))
}

/// The same from a resource path or `@odata.context`, such as `teams('T')/channels('C')/messages`.
pub fn place_in_path(path: &str) -> Option<String> {
    let (_, rest) = path.split_once("channels('").or_else(|| path.split_once("chats('"))?;
    Some(percent_decoded(rest.split_once("')")?.0))
}

/// Conversation ids hold only these two characters that need escaping.
pub fn percent_decoded(id: &str) -> String {
    id.replace("%3A", ":").replace("%3a", ":").replace("%40", "@")
}

/// What a conversation's id alone tells. The id stands in for its name until a list gives one.
pub fn conversation(id: &str) -> Conversation {
    let visibility = match id.rsplit_once('@') {
        Some((_, "unq.gbl.spaces")) => Visibility::Direct,
        Some((_, "thread.v2")) => Visibility::Private,
        _ => Visibility::Unstated,
    };
    Conversation { key: id.into(), name: id.into(), visibility: visibility.into(), ..Conversation::default() }
}

/// `root` serves a reply that does not state its post. The error is a reason fit for a rejection.
pub fn record(message: &Parsed<'_>, conversation: Conversation, root: Option<&str>) -> Result<Record, String> {
    let fields = message.fields();
    let id = fields.get("id").id().ok_or("the message has no id")?;
    let sent_at = fields.get("createdDateTime").utc_time().ok_or("the message has no readable createdDateTime")?;
    let root = fields.get("replyToId").id().or(root.map(str::to_owned)).filter(|root| *root != id);
    let content = fields.at(&["body", "content"]).text();
    let event = fields.get("eventDetail");
    let kind = match fields.get("messageType").text().to_ascii_lowercase().as_str() {
        _ if event.has_content() || content.starts_with("<systemEventMessage") => MessageKind::System,
        "systemeventmessage" | "chatevent" => MessageKind::System,
        "message" | "" | "0" => MessageKind::Message,
        _ => MessageKind::Unknown,
    };

    // Some serialisers write the enumeration's number.
    let content_type = fields.at(&["body", "contentType"]);
    let is_html = content_type.text().eq_ignore_ascii_case("html") || content_type.number() == Some(1);
    let mut body = if is_html {
        Body::from_html(content)
    } else {
        let is_text = ["", "text", "0"].contains(&&*content_type.id().unwrap_or_default().to_ascii_lowercase());
        let placeholders = content.matches("<attachment id=").count();
        Body { text: without_attachment_tags(content), placeholders, is_partly_read: !is_text, ..Body::default() }
    };
    let mut cuts = CUTS.to_vec();
    cuts.extend(body.answers.is_some().then_some("body.content"));
    body.add(&event_text(event), None);
    let attachments = attachments::read(fields, &mut body, &mut cuts);
    let subject = fields.get("subject").text();
    body.aside(fields.get("summary").text());
    body.aside(fields.at(&["policyViolation", "justificationText"]).text());
    let is_empty = body.text.is_empty() && subject.is_empty() && attachments.is_empty();
    let is_told_by_attachment = body.placeholders > 0 && !body.other_text.is_empty();
    body.is_partly_read |= kind == MessageKind::Unknown
        || kind == MessageKind::Message && is_empty && !is_told_by_attachment
        || fields.has_unknown_content(&[FIELDS]);
    let version = Version {
        edited_at: fields.get("lastEditedDateTime").utc_time(),
        subject: subject.into(),
        // An event's wording depends on the route by which it came.
        revision: if kind == MessageKind::System { b"event".to_vec() } else { Vec::new() },
        unread: body.unread().into(),
        original: Some(original::keep(message, &cuts, body.is_partly_read)),
        text: body.text,
        spans: body.spans,
        other_text: body.other_text,
        attachments,
        ..Version::default()
    };

    let parent = match (&root, &body.answers) {
        (Some(post), _) | (None, Some(post)) => key(&conversation.key, None, post),
        (None, None) => String::new(),
    };
    let mut record = Record {
        key: key(&conversation.key, root.as_deref(), &id),
        origin_id: id,
        conversation: Some(conversation),
        author: person(fields.get("from").or(event.get("initiator"))),
        sent_at: Some(sent_at),
        kind: kind.into(),
        parent,
        files_are_forwarded: !body.forwarded.is_empty() && version.attachments.len() == body.forwarded_media,
        forwarded: body.forwarded,
        mentions: fields
            .get("mentions")
            .list()
            .filter_map(|mention| person(mention.get("mentioned")))
            .map(unnamed)
            .collect(),
        reactions: fields.get("reactions").list().map(reaction).collect(),
        versions: vec![version],
        ..Record::default()
    };
    record.mentions.dedup();
    let deleted_at = fields.get("deletedDateTime").utc_time();
    if deleted_at.is_some() || fields.get("deleted").is_true() {
        mark_deleted(&mut record, deleted_at);
    }
    Ok(record)
}

/// From an identity set: a user, or else an application.
pub(super) fn person(identities: Loose<'_>) -> Option<Person> {
    let (who, bot) =
        identities.get("user").present().map_or((identities.get("application"), true), |user| (user, false));
    let is_outsider = OUTSIDERS.iter().any(|kind| kind.eq_ignore_ascii_case(who.get("userIdentityType").text()));
    let affiliation = if is_outsider { Affiliation::Guest } else { Affiliation::Unstated }.into();
    Some(Person {
        key: who.get("id").id()?,
        name: who.get("displayName").text().into(),
        bot,
        affiliation,
        ..Person::default()
    })
}

/// A mention's name is whatever the author left of it, often just a first name.
fn unnamed(person: Person) -> Person {
    Person { key: person.key, ..Person::default() }
}

fn reaction(reaction: Loose<'_>) -> Reaction {
    let emoji = match reaction.get("reactionType").text() {
        "custom" => reaction.get("displayName").text(),
        kind => reaction_emoji(kind),
    };
    Reaction {
        person: person(reaction.get("user")),
        emoji: emoji.into(),
        at: reaction.get("createdDateTime").utc_time(),
        removed: false,
    }
}

/// Even a plain body marks where its attachments stand.
fn without_attachment_tags(text: &str) -> String {
    let mut parts = text.split("<attachment id=");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once("</attachment>").map_or(part, |(_, after)| after));
    [first].into_iter().chain(rest).collect::<String>().trim().to_owned()
}

/// Such as "chat renamed: Launch", from `#microsoft.graph.chatRenamedEventMessageDetail` or the admin export's one
/// member that is not null.
fn event_text(event: Loose<'_>) -> String {
    let typed =
        event.get("@odata.type").text().rsplit('.').next().and_then(|name| name.strip_suffix("EventMessageDetail"));
    let members = event.0.as_object().into_iter().flatten();
    let set = members.filter(|(name, value)| value.is_object() && !name.eq_ignore_ascii_case("initiator"));
    let name = typed.or(set.map(|(name, _)| name.as_str()).next()).unwrap_or_default();
    let spaced: String = name
        .chars()
        .flat_map(|letter| letter.is_uppercase().then_some(' ').into_iter().chain(letter.to_lowercase()))
        .collect();
    let mut details = Vec::new();
    event.gather(&EVENT_TEXTS, &mut details);
    event.get("members").gather(&["displayName"], &mut details);
    match (spaced.trim(), details.join(", ")) {
        (name, details) if name.is_empty() || details.is_empty() => format!("{name}{details}"),
        (name, details) => format!("{name}: {details}"),
    }
}
