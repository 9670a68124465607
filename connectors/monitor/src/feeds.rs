//! What are this feed's entries, whether it is RSS or Atom?

use annals_extract::{contain, html, text};
use annals_proto::Micros;
use atom_syndication::{Text, TextType};

use crate::MonitorError;

/// As plain text. Any of it may be empty.
pub(crate) struct Entry {
    pub id: String,
    pub link: String,
    pub title: String,
    pub text: String,
    pub author: String,
    pub published: Option<Micros>,
}

pub(crate) fn entries(bytes: Vec<u8>) -> Result<Vec<Entry>, MonitorError> {
    let bytes = as_the_parsers_read(bytes)?;
    let read = || match rss::Channel::read_from(&bytes[..]) {
        Ok(channel) => Some(channel.items.into_iter().map(from_rss).collect()),
        Err(_) => {
            Some(atom_syndication::Feed::read_from(&bytes[..]).ok()?.entries.into_iter().map(from_atom).collect())
        }
    };
    contain(read).flatten().ok_or(MonitorError::NotAFeed)
}

/// They know the encodings that a feed can declare in ASCII, which leaves out UTF-16.
fn as_the_parsers_read(bytes: Vec<u8>) -> Result<Vec<u8>, MonitorError> {
    if !bytes.starts_with(b"\xff\xfe") && !bytes.starts_with(b"\xfe\xff") {
        return Ok(bytes);
    }
    let text = text::exactly(&bytes).ok_or(MonitorError::NotAFeed)?;
    let declared = text.split_once("?>").filter(|_| text.starts_with("<?xml"));
    Ok(declared.map_or(&text[..], |(_, rest)| rest).into())
}

fn words(text: &str, is_markup: bool) -> String {
    if is_markup { html::to_text(text).trim().into() } else { text.trim().into() }
}

fn from_rss(item: rss::Item) -> Entry {
    let core = item.dublin_core_ext.unwrap_or_default();
    let date = item.pub_date.as_ref().or(core.dates.first());
    Entry {
        published: date.and_then(|date| diligent_date_parser::parse_date(date.trim())).map(|at| at.timestamp_micros()),
        id: item.guid.map(|guid| guid.value).unwrap_or_default(),
        link: item.link.unwrap_or_default(),
        title: words(&item.title.unwrap_or_default(), false),
        text: words(&item.content.or(item.description).unwrap_or_default(), true),
        author: core.creators.into_iter().next().or(item.author).unwrap_or_default(),
    }
}

fn from_atom(entry: atom_syndication::Entry) -> Entry {
    let plain = |text: &Text| words(&text.value, text.r#type != TextType::Text);
    let content = entry.content.and_then(|content| {
        Some(words(&content.value?, content.content_type.is_some_and(|kind| kind.contains("html"))))
    });
    Entry {
        // The parser gives 1970 for a missing date.
        published: Some(entry.published.unwrap_or(entry.updated).timestamp_micros()).filter(|&at| at != 0),
        id: entry.id,
        link: entry.links.into_iter().find(|link| link.rel == "alternate").map(|link| link.href).unwrap_or_default(),
        title: plain(&entry.title),
        text: content.filter(|text| !text.is_empty()).or(entry.summary.as_ref().map(plain)).unwrap_or_default(),
        author: entry.authors.into_iter().next().map(|author| author.name).unwrap_or_default(),
    }
}
