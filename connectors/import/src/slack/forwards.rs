//! Which other messages does a message show?
//!
//! A share, and a link to a message that Slack has unfolded, come as attachments. The message that they show may be in
//! a conversation that the archive never sees, so its words and files are kept.

use crate::lines;
use annals_proto::Forward;
use serde_json::Value;

use super::{blocks, files, list, markup::escaped, message, string, time};

/// A pin or a broadcast repeats a message of the same conversation, which is stored by itself.
pub(super) fn repeats_a_neighbour(message: &Value) -> bool {
    matches!(string(message, "subtype"), "pinned_item" | "reply_broadcast")
}

pub(super) fn of(message: &Value) -> impl Iterator<Item = &Value> {
    list(message, "attachments").iter().filter(|it| blocks::is_copy(it, message) && !repeats_a_neighbour(message))
}

/// The forward, and what Slack sends along of the message itself. Each has the shape of a message.
pub(super) fn parts(forward: &Value) -> impl Iterator<Item = &Value> {
    [forward].into_iter().chain(list(forward, "message_blocks").iter().map(|it| &it["message"]))
}

/// The channel's id may have changed since that message was stored.
pub(super) fn shown(forward: &Value) -> Forward {
    let inner = list(forward, "message_blocks").iter().map(|it| (string(it, "channel"), &it["ts"]));
    let mut places = [(string(forward, "channel_id"), &forward["ts"])].into_iter().chain(inner);
    let place = places.find_map(|(channel, ts)| Some((channel, time(ts).filter(|_| !channel.is_empty())?)));
    let mut authors = parts(forward).flat_map(|part| ["author_id", "user"].map(|field| string(part, field)));
    Forward {
        key: place.map(|(channel, at)| message::key(channel, at)).unwrap_or_default(),
        author: authors.find(|id| !id.is_empty()).unwrap_or_default().into(),
        number: place.map(|(_, at)| at).or(time(&forward["ts"])).map(message::ts).unwrap_or_default(),
    }
}

/// In Slack's markup: who wrote it, and what. Failing both, its files' names, so that it is still marked as a forward.
pub(super) fn wording(forward: &Value) -> String {
    let said = lines([escaped(string(forward, "author_name")), words(forward)]);
    let names = parts(forward).flat_map(files::of).map(|file| escaped(&files::attachment(file).name));
    if said.is_empty() { lines(names) } else { said }
}

pub(super) fn words(forward: &Value) -> String {
    let mut found = vec![string(forward, "pretext").into(), string(forward, "title").into(), blocks::wording(forward)];
    for inner in parts(forward).skip(1) {
        // Its rich text is the twin of the forward's own text.
        let words = blocks::wording_beside(string(forward, "text"), inner);
        found.extend(Some(words).filter(|words| !found.contains(words)));
    }
    found.extend(parts(forward).flat_map(of).map(wording));
    let words = lines(found);
    if words.is_empty() { string(forward, "fallback").into() } else { words }
}
