//! How are numbers, times and names put into words?

use std::fmt::Display;

use annals_access::ActorName;
use annals_proto::Channel;
pub use annals_proto::wording::{counted, number};
use jiff::Timestamp;
use maud::{Markup, html};

pub fn messages(count: u64) -> String {
    counted(count, "message")
}

fn at(time: Option<Timestamp>, format: &str) -> Markup {
    html! {
        @match time {
            Some(time) => time datetime=(time) { (time.strftime(format)) },
            None => span.muted { "—" },
        }
    }
}

pub fn time(time: impl Into<Option<Timestamp>>) -> Markup {
    at(time.into(), "%-d %b %Y, %H:%M")
}

pub fn day(time: impl Into<Option<Timestamp>>) -> Markup {
    at(time.into(), "%-d %b %Y")
}

pub fn time_left(until: Timestamp) -> String {
    match until.duration_since(Timestamp::now()).as_secs() {
        ..=0 => "due now".into(),
        seconds => format!("{} left", counted((seconds as u64).div_ceil(24 * 3600), "day")),
    }
}

/// Errors are written to follow "error: ".
pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).chain((!text.ends_with(['.', '?'])).then_some('.')).collect()
}

/// One of our own errors or warnings, whose commands stand in backticks.
pub fn advice(text: &str) -> Markup {
    html! { @for (index, part) in sentence(text).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// With what it is, so that nobody passes for the owner. An address needs no such word.
pub fn actor(name: &str) -> String {
    match ActorName::of(name) {
        ActorName { kind: Some("user"), name } if name.contains('@') => name.into(),
        ActorName { kind: Some(kind), name } => format!("{name} ({kind})"),
        ActorName { kind: None, name } => name.into(),
    }
}

pub fn channel(channel: Channel) -> String {
    match channel {
        Channel::Whatsapp => "WhatsApp".into(),
        Channel::GoogleChat => "Google Chat".into(),
        other => sentence(&other.to_string()).trim_end_matches('.').into(),
    }
}

/// An enumeration's name in JSON, with spaces.
pub fn spelled(value: &impl serde::Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().replace('_', " ")
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}
