//! What does one Slack record say, and of which message?

use annals_proto::{Conversation, Deletion, MessageKind, Micros, Original, Reaction, Record, Unread, Version};
use serde_json::{Value, value::RawValue};

use super::{Directory, blocks, directory::reference, files, forwards, list, markup, string, unknown};
use crate::json;

/// Where an event has the message as it now is, and then as it was.
const NESTED: [&str; 4] = ["message", "previous", "original", "previous_message"];
/// Secrets, reactions and copies of messages that are stored by themselves.
const CUTS: [&str; 14] = [
    "token",
    "response_url",
    "reactions",
    "root",
    "item",
    "previous",
    "original",
    "previous_message",
    "message",
    "files.permalink_public",
    "file.permalink_public",
    "attachments.files.permalink_public",
    "attachments.attachments.files.permalink_public",
    "attachments.message_blocks.message.files.permalink_public",
];
const CUTS_OF_COPIES: [&str; 5] = [
    "attachments.text",
    "attachments.fallback",
    "attachments.message_blocks",
    "attachments.blocks",
    "attachments.files",
];

/// Names a message by every route. The team is left out, since a shared channel has several.
pub fn key(conversation_id: &str, sent_at: Micros) -> String {
    format!("{conversation_id}/{}", ts(sent_at))
}

/// Reads an export's record, a message from `conversations.history`, or the `event` of a message event.
/// The error is a reason fit for a rejection.
pub fn record(raw: &[u8], conversation: &Conversation, directory: &Directory) -> Result<Record, String> {
    read(&super::parse(raw)?, raw, conversation, directory)
}

pub(super) fn read(
    value: &Value,
    raw: &[u8],
    conversation: &Conversation,
    directory: &Directory,
) -> Result<Record, String> {
    // Nested parts are cut out of these bytes, so they must parse.
    let is_nesting = NESTED.iter().any(|key| value[key].is_object());
    let mended = is_nesting.then(|| json::mended(&String::from_utf8_lossy(raw))).flatten();
    let outer = Part { value, raw: mended.as_ref().map_or(raw, String::as_bytes) };
    let written_at = time(&value["ts"]);
    // The live shape nests the message as it now is. Both shapes of export nest only what it was.
    let nested = outer.child(NESTED[0]);
    let earlier = NESTED[1..].iter().find_map(|key| outer.child(key));
    let current = nested.unwrap_or(outer);
    let subtype = string(value, "subtype");
    let is_change = matches!(subtype, "message_changed" | "message_deleted" | "message_replied");
    let is_deletion = subtype == "message_deleted" || current.value["subtype"] == "tombstone";

    let sent_at = if is_change {
        let stated = [nested, earlier].into_iter().flatten().map(|part| &part.value["ts"]);
        // In an export `deleted_ts` may be only the time of deletion, so it comes last.
        let mut targets = [&value["original_ts"]].into_iter().chain(stated).chain([&value["deleted_ts"]]);
        targets.find_map(time).ok_or("the edit or deletion does not say which message it concerns")?
    } else {
        written_at.ok_or("ts is missing or is not a time")?
    };
    let earlier = earlier.filter(|part| is_change && part.value["subtype"] != "tombstone");
    let described = [earlier, Some(current).filter(|part| part.value["subtype"] != "tombstone")];
    let described = || described.iter().flatten().map(|part| part.value);

    let mut record = Record {
        key: key(&conversation.key, sent_at),
        origin_id: ts(sent_at),
        conversation: Some(conversation.clone()),
        author: described().find_map(|message| directory.author(message)),
        sent_at: Some(sent_at),
        kind: described().map(kind).max().unwrap_or_default().into(),
        reactions: reactions(current.value),
        ..Record::default()
    };
    if let Some(root) = described().find_map(|message| time(&message["thread_ts"])).filter(|&root| root != sent_at) {
        record.parent = key(&conversation.key, root);
    }
    if let Some(earlier) = earlier {
        earlier.add_version(&mut record, earlier.edited_at(), directory);
    }
    if is_deletion {
        let at = written_at.filter(|&at| at > sent_at);
        record.deletion = Some(Deletion { at, undone: false, original: Some(outer.original()) });
        if earlier.is_none() && subtype == "message_deleted" && !string(value, "text").is_empty() {
            outer.add_version(&mut record, None, directory);
        }
        return Ok(record);
    }

    // The same event also announces previews and reply counts, which are no edits.
    let is_reworded = match earlier {
        Some(earlier) => blocks::wording(earlier.value) != blocks::wording(current.value),
        None => subtype == "message_changed" && nested.is_none(),
    };
    let fresh_edit = current.edited_at().filter(|&at| earlier.is_none_or(|earlier| earlier.edited_at() != Some(at)));
    let edited_at = match fresh_edit {
        None if is_reworded => written_at,
        None => earlier.and_then(|earlier| earlier.edited_at()),
        stated => stated,
    };
    current.add_version(&mut record, edited_at, directory);
    if let [before, after] = &mut record.versions[..] {
        if nested.is_none() && value["files"].is_null() && after.attachments.len() <= before.attachments.len() {
            after.attachments = before.attachments.clone();
        }
        if before.edited_at == after.edited_at && (before.text == after.text || after.adds_forwards_to(before)) {
            record.versions.remove(0);
        }
    }
    Ok(record)
}

/// A message, or one nested in a record.
#[derive(Clone, Copy)]
struct Part<'a> {
    value: &'a Value,
    raw: &'a [u8],
}

impl Part<'_> {
    fn child(self, key: &str) -> Option<Self> {
        let value = self.value.get(key).filter(|value| value.is_object())?;
        let members: Option<std::collections::HashMap<String, &RawValue>> = serde_json::from_slice(self.raw).ok();
        Some(Self { value, raw: members.and_then(|members| Some(members.get(key)?.get().as_bytes())).unwrap_or(b"{}") })
    }

    fn edited_at(self) -> Option<Micros> {
        time(&self.value["edited"]["ts"])
    }

    fn add_version(self, record: &mut Record, edited_at: Option<Micros>, directory: &Directory) {
        const REVISION_BYTES: usize = 12;
        let wording = files::without_tokens(&blocks::wording(self.value)).into_owned();
        let markup::Rendered { text, mentions, uses_names } = markup::render(&wording, directory);
        record.mentions.extend(mentions.iter().map(|id| reference(id)));
        record.mentions.sort_by(|a, b| a.key.cmp(&b.key));
        record.mentions.dedup();
        let mut version = Version {
            edited_at,
            spans: markup::quotes(&text),
            text,
            other_text: plain(&blocks::rich_text_beyond(&wording, self.value), directory),
            attachments: files::of(self.value).into_iter().map(files::attachment).collect(),
            original: Some(self.original()),
            ..Version::default()
        };
        record.forwarded = forwards::of(self.value).map(forwards::shown).collect();
        record.files_are_forwarded =
            !record.forwarded.is_empty() && list(self.value, "files").is_empty() && self.value["file"].is_null();
        for forward in forwards::of(self.value) {
            version.add_forward(&plain(&forwards::wording(forward), directory));
        }
        // A forward follows the edits of the message that it shows, which are not this one's.
        if uses_names || version.forwards().next().is_some() {
            version.revision = blake3::hash(wording.as_bytes()).as_bytes()[..REVISION_BYTES].to_vec();
        }
        let has_parts = ["blocks", "attachments"].iter().any(|key| !list(self.value, key).is_empty());
        let is_empty = version.text.is_empty() && version.attachments.is_empty();
        if unknown::is_in(self.value) || is_empty && has_parts && record.kind() == MessageKind::Message {
            version.set_unread(Unread::UnknownKind);
        }
        record.versions.push(version);
    }

    fn original(self) -> Original {
        let has_copy = forwards::repeats_a_neighbour(self.value)
            && list(self.value, "attachments").iter().any(|it| blocks::is_copy(it, self.value));
        let is_present = |path: &&str| self.value.get(path.split('.').next().unwrap_or(path)).is_some();
        let cuts = CUTS.into_iter().filter(is_present).chain(CUTS_OF_COPIES.into_iter().filter(|_| has_copy));
        let text = String::from_utf8_lossy(self.raw);
        let cuts: Vec<_> = cuts.collect();
        // Cutting needs JSON that parses.
        let text = if cuts.is_empty() { text } else { json::mended(&text).map_or(text, Into::into) };
        let clean = files::without_tokens(&text);
        let mut original = json::original(clean.as_bytes(), &cuts);
        if clean.len() != text.len() {
            original.cuts.push("tokens in URLs".into());
        }
        original
    }
}

/// For markup whose mentions are not the message's own.
fn plain(markup: &str, directory: &Directory) -> String {
    markup::render(&files::without_tokens(markup), directory).text
}

fn kind(message: &Value) -> MessageKind {
    const SPOKEN: &str = "bot_message me_message thread_broadcast reply_broadcast file_share file_comment file_mention \
        slackbot_response assistant_app_thread document_comment_root message_changed message_deleted message_replied";
    const SYSTEM: [&str; 12] = [
        "channel_",
        "group_",
        "bot_",
        "pinned_",
        "unpinned_",
        "huddle_",
        "sh_room_",
        "reminder_",
        "app_conversation_",
        "joiner_",
        "tabbed_canvas_",
        "ekm_",
    ];
    match (string(message, "type"), string(message, "subtype")) {
        (kind, _) if !matches!(kind, "" | "message" | "app_mention") => MessageKind::Unknown,
        (_, subtype) if subtype.is_empty() || SPOKEN.split(' ').any(|it| it == subtype) => MessageKind::Message,
        (_, subtype) if SYSTEM.iter().any(|prefix| subtype.starts_with(prefix)) => MessageKind::System,
        _ => MessageKind::Unknown,
    }
}

fn reactions(message: &Value) -> Vec<Reaction> {
    /// Slack names only the first people who reacted; `count` may be anything.
    const UNNAMED_MAX: u64 = 1000;
    let mut all = Vec::new();
    let mut unnamed_left = UNNAMED_MAX;
    for reaction in list(message, "reactions") {
        let named: Vec<_> = list(reaction, "users").iter().filter_map(Value::as_str).map(reference).collect();
        let unnamed = reaction["count"].as_u64().unwrap_or(0).saturating_sub(named.len() as u64).min(unnamed_left);
        unnamed_left -= unnamed;
        let people = named.into_iter().map(Some).chain((0..unnamed).map(|_| None));
        all.extend(people.map(|person| Reaction {
            person,
            emoji: string(reaction, "name").into(),
            ..Reaction::default()
        }));
    }
    all
}

/// `seconds.micros`, read digit by digit. Slack writes zero for "never".
pub fn time(value: &Value) -> Option<Micros> {
    let text = match value {
        Value::String(text) => text.trim(),
        // A double holds every microsecond until the year 2242.
        Value::Number(number) => &format!("{:.6}", number.as_f64()?),
        _ => return None,
    };
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    if seconds.len() > 10 || fraction.len() > 6 || !seconds.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit())
    {
        return None;
    }
    let micros = seconds.parse::<i64>().ok()? * 1_000_000 + format!("{fraction:0<6}").parse::<i64>().ok()?;
    (micros > 0).then_some(micros)
}

pub fn ts(at: Micros) -> String {
    format!("{}.{:06}", at / 1_000_000, at % 1_000_000)
}
