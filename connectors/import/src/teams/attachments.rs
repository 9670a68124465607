//! What do a Graph message's attachments add to it?
//!
//! Files become attachments. Cards and forwarded messages become text, and a quoted message only a reference. Teams
//! keeps snippets, voice messages and pictures behind links, which become attachments without names.

use annals_proto::{Attachment, Forward, SpanKind};
use serde_json::Value;

use super::body::{Body, without_token};
use crate::json::Loose;

const CARD_TEXTS: [&str; 7] = ["title", "subtitle", "activityTitle", "label", "name", "text", "value"];
/// These go to `other_text`, as does any other string of several words.
const CARD_ASIDES: [&str; 12] = [
    "activitySubtitle",
    "activityText",
    "altText",
    "codeSnippet",
    "key",
    "placeholder",
    "price",
    "quantity",
    "speak",
    "summary",
    "tax",
    "total",
];
/// Cards whose words are all in their JSON.
const PLAIN_CARDS: [&str; 9] =
    ["adaptive", "announcement", "hero", "list", "o365connector", "oauth", "receipt", "signin", "thumbnail"];
/// Besides `Action.*` and `Input.*`.
const ADAPTIVE_ELEMENTS: [&str; 22] = [
    "ActionSet",
    "AdaptiveCard",
    "Badge",
    "Carousel",
    "CarouselPage",
    "CodeBlock",
    "Column",
    "ColumnSet",
    "CompoundButton",
    "Container",
    "Fact",
    "FactSet",
    "Icon",
    "Image",
    "ImageSet",
    "Rating",
    "RichTextBlock",
    "Table",
    "TableCell",
    "TableRow",
    "TextBlock",
    "TextRun",
];
/// Where an adaptive card lists its elements.
const ADAPTIVE_LISTS: [&str; 9] = ["actions", "body", "card", "cells", "columns", "inlines", "items", "pages", "rows"];

pub(super) fn read(message: Loose<'_>, body: &mut Body, cuts: &mut Vec<&str>) -> Vec<Attachment> {
    let unnamed = |media_type: &str, url: &str| Attachment {
        media_type: media_type.into(),
        url: without_token(url).into(),
        ..Attachment::default()
    };
    let mut files: Vec<_> = body.images.iter().map(|url| unnamed("image/*", url)).collect();
    for attachment in message.get("attachments").list() {
        let url = attachment.get("contentUrl").text();
        let content = attachment.get("content").unwrapped();
        let content = Loose(&content);
        match attachment.get("contentType").text() {
            "messageReference" => {
                body.answers = content.get("messageId").or(attachment.get("id")).id();
                cuts.push("attachments.content");
            }
            "forwardedMessageReference" => forward(content, body),
            kind if !url.is_empty() => {
                cuts.extend(url.contains('?').then_some("attachments.contentUrl"));
                let media_type = if kind.contains('/') { kind } else { "" };
                files.push(Attachment { name: attachment.get("name").text().into(), ..unnamed(media_type, url) });
            }
            "meetingReference" | "tabReference" => body.aside(attachment.get("name").text()),
            kind => card(kind, content, body),
        }
        cuts.extend(attachment.get("thumbnailUrl").text().contains('?').then_some("attachments.thumbnailUrl"));
    }
    for (media_type, url) in &body.media {
        if !files.iter().any(|file| file.url == without_token(url)) {
            files.push(unnamed(media_type, url));
        }
    }
    body.is_partly_read |= body.placeholders > message.get("attachments").list().count();
    files
}

fn forward(content: Loose<'_>, body: &mut Body) {
    let forwarded = Body::from_html(content.get("originalMessageContent").text());
    let is_empty = forwarded.text.is_empty() && forwarded.images.is_empty() && forwarded.media.is_empty();
    body.is_partly_read |= forwarded.is_partly_read || forwarded.answers.is_some() || is_empty;
    body.placeholders += forwarded.placeholders;
    body.aside(content.at(&["originalMessageSender", "user", "displayName"]).text());
    body.add(&forwarded.text, Some(SpanKind::Forward));
    let id = content.get("originalMessageId").id().unwrap_or_default();
    let key = super::graph::key(content.get("originalConversationId").text(), None, &id);
    let author = super::graph::person(content.get("originalMessageSender")).unwrap_or_default().key;
    body.forwarded.push(Forward { key, author, number: id });
    body.forwarded_media += forwarded.images.len() + forwarded.media.len();
    body.media.extend(forwarded.images.into_iter().map(|url| ("image/*", url)));
    body.media.extend(forwarded.media);
}

fn card(content_type: &str, card: Loose<'_>, body: &mut Body) {
    let mut lines = Vec::new();
    card.gather(&CARD_TEXTS, &mut lines);
    body.add(&lines.join("\n"), None);

    let content_type = content_type.to_ascii_lowercase();
    let kind = ["application/vnd.microsoft.card.", "application/vnd.microsoft.teams.card."]
        .iter()
        .find_map(|prefix| content_type.strip_prefix(prefix))
        .unwrap_or_default();
    let played = || card.get("media").list().filter_map(|it| it.get("url").id()).collect();
    let (media_type, links): (_, Vec<_>) = match kind {
        "codesnippet" => ("text/plain", card.get("codeSnippetUrl").id().into_iter().collect()),
        "audio" => ("audio/*", played()),
        "video" | "animation" => ("video/*", played()),
        _ => ("", Vec::new()),
    };
    let is_plain = PLAIN_CARDS.contains(&kind) && card.0.is_object() && (kind != "adaptive" || is_known_element(card));
    body.is_partly_read |= links.is_empty() && !is_plain;
    body.media.extend(links.into_iter().map(|link| (media_type, link)));

    each_string("", card.0, &mut |key, string| {
        let is_among = |keys: &[&str]| keys.iter().any(|it| it.eq_ignore_ascii_case(key));
        if string.starts_with("http") && string.contains("/hostedContents/") {
            body.media.push((if is_plain { "image/*" } else { "" }, string.into()));
        } else if is_among(&CARD_ASIDES) || string.trim().contains(' ') && !is_among(&CARD_TEXTS) {
            body.aside(string);
        }
    });
}

/// With all that is inside it.
fn is_known_element(element: Loose<'_>) -> bool {
    let kind = element.get("type").text();
    let is_known = kind.is_empty()
        || kind.starts_with("Action.")
        || kind.starts_with("Input.")
        || ADAPTIVE_ELEMENTS.iter().any(|known| known.eq_ignore_ascii_case(kind));
    is_known && ADAPTIVE_LISTS.iter().flat_map(|list| element.get(list).list()).all(is_known_element)
}

/// At any depth, each with the key that it stands under.
fn each_string(key: &str, value: &Value, visit: &mut impl FnMut(&str, &str)) {
    match value {
        Value::String(string) => visit(key, string),
        Value::Array(list) => list.iter().for_each(|element| each_string(key, element, visit)),
        Value::Object(members) => members.iter().for_each(|(key, member)| each_string(key, member, visit)),
        _ => {}
    }
}
