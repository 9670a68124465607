//! Which documents does a page or a feed make? A page is one, known by its address; a feed has one for each entry.

use std::collections::HashSet;

use annals_proto::{Conversation, Micros, Original, OriginalFormat, Person, Record, Version, Visibility};
use reqwest::Url;

use crate::{
    Fetched, MonitorError,
    feeds::{self, Entry},
    shown,
};

/// Later ones are left out. Feeds put the newest first.
const ENTRIES_MAX: usize = 1000;

pub struct Origin<'a> {
    pub monitor: &'a str,
    pub url: &'a Url,
    pub visibility: Visibility,
    /// The date of whatever states none.
    pub now: Micros,
}

impl Origin<'_> {
    pub fn conversation_key(monitor: &str) -> String {
        format!("monitor:{monitor}")
    }

    fn record(&self, id: &str, origin_id: String, version: Version) -> Record {
        let (key, name) = (Self::conversation_key(self.monitor), self.monitor.to_owned());
        Record {
            key: format!("{key}:{id}"),
            origin_id,
            conversation: Some(Conversation { key, name, visibility: self.visibility.into(), ..Default::default() }),
            sent_at: Some(self.now),
            delivered_at: Some(self.now),
            versions: vec![version],
            ..Record::default()
        }
    }
}

pub fn page(origin: &Origin<'_>, fetched: Fetched) -> Result<Record, MonitorError> {
    let Fetched { media_type, bytes } = fetched;
    let (found, address) = (annals_extract::read("", &media_type, &bytes), shown(origin.url));
    let (unread, (text, unshown)) = (found.unread(), found.into_parts());
    if text.is_empty() {
        return Err(MonitorError::NoText(unread));
    }
    let format = if str::from_utf8(&bytes).is_ok() { OriginalFormat::Text } else { OriginalFormat::Binary };
    // A page's comments often hold the time at which it was served, which would make each fetch a change.
    let other_text = if format == OriginalFormat::Binary { unshown } else { String::new() };
    let original = Some(Original { bytes, format: format.into(), cuts: Vec::new() });
    let version = Version {
        subject: origin.monitor.into(),
        text,
        other_text,
        original,
        unread: unread.into(),
        ..Version::default()
    };
    Ok(origin.record(&address, address.clone(), version))
}

/// Nothing that an entry links to is fetched.
pub fn feed(origin: &Origin<'_>, fetched: Fetched) -> Result<Vec<Record>, MonitorError> {
    let records = feeds::entries(fetched.bytes)?.into_iter().take(ENTRIES_MAX).filter_map(|found| entry(origin, found));
    let mut keys = HashSet::new();
    Ok(records.filter(|record| keys.insert(record.key.clone())).collect())
}

fn entry(origin: &Origin<'_>, entry: Entry) -> Option<Record> {
    let Entry { id, link, title, text, author, published } = entry;
    if title.is_empty() && text.is_empty() {
        return None;
    }
    let key =
        [&id, &link].into_iter().find(|key| !key.is_empty()).cloned().unwrap_or_else(|| format!("{title}\n{text}"));
    let address = Url::parse(&shown(origin.url)).and_then(|base| base.join(&link)).ok().filter(|_| !link.is_empty());
    let version = Version { subject: title, text, ..Version::default() };
    let record = origin.record(&key, address.map_or(id, Into::into), version);
    // Anyone can write any name in a feed, so it is nobody's outside this one.
    let person = |name| Person { key: format!("{}:{name}", origin.monitor), name, ..Person::default() };
    let author = Some(author).filter(|name| !name.is_empty()).map(person);
    Some(Record { author, sent_at: published.or(record.sent_at), ..record })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: impl Into<Vec<u8>>) -> Result<Vec<Record>, MonitorError> {
        let url = "https://news.example/feed?token=hunter2".parse().unwrap();
        let origin = Origin { monitor: "news", url: &url, visibility: Visibility::Open, now: 7 };
        feed(&origin, Fetched { media_type: String::new(), bytes: bytes.into() })
    }

    fn said(records: &[Record]) -> Vec<String> {
        records
            .iter()
            .map(|it| format!("{}|{}|{}", it.origin_id, it.versions[0].subject, it.versions[0].text))
            .collect()
    }

    #[test]
    fn rss_is_read_however_it_was_saved() {
        let rss = |encoding: &str| {
            format!(
                "<?xml version=\"1.0\" encoding=\"{encoding}\"?>\r\n<rss version=\"2.0\"><channel><item><title>Café</title>\
                <link>https://news.example/1</link><description>&lt;p&gt;Now &lt;b&gt;open&lt;/b&gt;&lt;/p&gt;</description>\
                <pubDate>Sat, 14 Mar 2026 21:05:07 GMT</pubDate></item></channel></rss>"
            )
        };
        let saved: [Vec<u8>; 4] = [
            rss("UTF-8").into(),
            format!("\u{feff}{}", rss("UTF-8")).into(),
            rss("ISO-8859-1").chars().map(|letter| letter as u8).collect(),
            format!("\u{feff}{}", rss("UTF-16")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        ];
        for bytes in saved {
            let records = read(bytes).unwrap();
            assert_eq!(said(&records), ["https://news.example/1|Café|Now open"]);
            assert_eq!(records[0].sent_at, Some(1_773_522_307_000_000));
        }
    }

    #[test]
    fn atom_is_read() {
        let atom = r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id><title>One</title><link href="/1"/>
            <author><name>Ada</name></author><summary>short</summary><content type="html">&lt;i&gt;long&lt;/i&gt;</content></entry></feed>"#;
        let records = read(atom).unwrap();
        assert_eq!(said(&records), ["https://news.example/1|One|long"]);
        assert_eq!((records[0].author.as_ref().unwrap().name.as_str(), records[0].sent_at), ("Ada", Some(7)));
    }

    #[test]
    fn an_entry_without_an_id_keeps_its_key_and_a_repeated_one_counts_once() {
        let rss = "<rss version=\"2.0\"><channel><item><title>A</title></item><item><title>B</title></item>\
            <item><guid>x</guid><title>new</title></item><item><guid>x</guid><title>old</title></item></channel></rss>";
        assert_eq!(said(&read(rss).unwrap()), ["|A|", "|B|", "x|new|"]);
        assert_eq!(read(rss).unwrap(), read(rss).unwrap());
    }

    #[test]
    fn what_is_no_feed_is_refused() {
        for bytes in ["", "<html><p>Sign in</p></html>", "{}", "plain words"] {
            assert!(matches!(read(bytes), Err(MonitorError::NotAFeed)), "{bytes}");
        }
    }
}
