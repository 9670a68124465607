//! What did Mailman's pipermail do to these mails, and which list are they from?

use std::collections::{BTreeMap, HashMap};

use annals_extract::{contain, format1::Subject, mail::PARSER};
use annals_proto::{Conversation, Person};

use super::{
    headers::{self, Headers},
    mbox::{self, Entry},
};
use crate::File;

/// What stands for `@`, in the languages that Mailman speaks.
const AT_WORDS: [&str; 8] = [" at ", " en ", " em ", " a ", " su ", " op ", " på ", " @ "];
const PEOPLE_REMEMBERED_MAX: usize = 200_000;

/// The list that `entries`, the first of a file, were sent to, if the file is a pipermail archive.
pub(super) fn list_of(file: &File, entries: &[Entry]) -> Option<Conversation> {
    let (mut tags, mut disguised) = (BTreeMap::new(), false);
    for entry in entries {
        let raw = entry.message.as_ref()?;
        let message = contain(|| PARSER.parse_headers(raw))??;
        if ["To", "Received", "Content-Type"].iter().any(|name| Headers(&message).raw(name).is_some()) {
            return None;
        }
        disguised |= mbox::split_separator(&entry.separator).is_some_and(|(sender, _)| is_disguised(sender));
        if let Some(tag) = Subject::of(&Headers(&message).text("Subject")).tag {
            *tags.entry(tag.trim().to_owned()).or_insert(0) += 1;
        }
    }
    let is_period = file.has_extension("txt") && file.name().bytes().take(4).all(|byte| byte.is_ascii_digit());
    if entries.is_empty() || !(disguised || is_period) {
        return None;
    }
    let is_name = |tag: &str| !tag.is_empty() && !["PATCH", "RFC", "ANN"].iter().any(|word| tag.starts_with(word));
    let tag = tags.into_iter().find(|(tag, count)| count * 2 > entries.len() && is_name(tag)).map(|(tag, _)| tag);
    let folder = file.folder().rsplit('/').find(|part| !part.is_empty() && super::without_packing(part) == *part);
    let name = tag.unwrap_or_else(|| folder.unwrap_or("Mailing list").to_owned());
    Some(Conversation { key: format!("list:{}", name.to_lowercase()), name, ..Conversation::default() })
}

/// A user, a word or two for `@`, and a host.
fn is_disguised(sender: &str) -> bool {
    let words: Vec<_> = sender.split(' ').collect();
    matches!(words[..], [_, _, .., host] if host.contains(['.', '@'])) && !sender.contains(['<', '"'])
}

/// Reads `ada at example.com (Ada Park)`. If `in_archive`, also an address that is scrambled beyond repair.
pub(super) fn sender(from: &str, in_archive: bool) -> Option<Person> {
    let (address, name) = from.split_once('(').unwrap_or((from, ""));
    let (address, name) = (address.trim(), name.trim_end());
    if !address.contains(' ') || address.contains(['<', '"']) {
        return None;
    }
    let name = || headers::decode_words(name.strip_suffix(')').unwrap_or(name));
    let plain = AT_WORDS.iter().find_map(|word| address.split_once(word)).filter(|(user, host)| {
        !user.contains([' ', '@']) && !host.contains([' ', '@']) && (in_archive || host.contains('.'))
    });
    match plain {
        Some((user, host)) => {
            let address = format!("{user}@{host}");
            // Where there was no name, the disguised address stands for it.
            let name = Some(name()).filter(|name| !(name.starts_with(user) && name.ends_with(host)));
            Some(headers::person(&name.unwrap_or_default(), &address))
        }
        None if in_archive => {
            let (user, host) = (address.split(' ').next()?, address.rsplit(' ').next()?);
            let key = scrambled(&format!("{user}@{host}"));
            let name = Some(name()).filter(|name| !name.is_empty()).unwrap_or_else(|| address.to_owned());
            Some(Person { key, name, ..Person::default() })
        }
        None => None,
    }
}

/// What is left of an address under every scrambling that we know.
fn scrambled(address: &str) -> String {
    address.to_lowercase().replace(['a', 's', '.'], "@").replace(['i', 'l', 'f'], "|")
}

/// Sites began to scramble in later years, so the earlier files of an archive often tell who is meant.
#[derive(Default)]
pub(super) struct Senders(HashMap<(String, String), String>);

impl Senders {
    pub fn recognise(&mut self, sender: &mut Person) {
        let likeness = (scrambled(&sender.key), sender.name.clone());
        if !sender.address.is_empty() {
            if self.0.len() < PEOPLE_REMEMBERED_MAX {
                self.0.entry(likeness).or_insert_with(|| sender.address.clone());
            }
        } else if let Some(address) = self.0.get(&likeness) {
            (sender.key, sender.address) = (address.clone(), address.clone());
        }
    }
}
