//! Who goes by this name? The names are held in memory only, and read again when any person changes.

use std::sync::OnceLock;

use annals_archive::{Reader, Result};
use annals_select::words::Words;
use foldhash::HashMap;

#[derive(Default)]
pub(crate) struct Directory(OnceLock<Names>);

/// By plain words with a space between.
#[derive(Default)]
pub(crate) struct Names {
    /// Names, addresses, keys and ids.
    whole: HashMap<String, Vec<u64>>,
    /// Each word of a longer name. Bots are left out, since "Deploy Bot" is not meant by "deploy".
    partial: HashMap<String, Vec<u64>>,
}

pub(crate) fn plain(name: &str) -> String {
    let words = Words::of(name).collect::<Vec<_>>().join(" ");
    if words.is_empty() { name.into() } else { words }
}

impl Directory {
    pub fn names(&self, reader: &Reader) -> Result<&Names> {
        if let Some(names) = self.0.get() {
            return Ok(names);
        }
        let mut names = Names::default();
        for person in reader.people()?.into_iter().filter(|person| person.channel != annals_proto::Channel::Agent) {
            let id = person.id.to_string();
            for name in person.names.iter().chain(&person.addresses).chain([&person.key, &id]) {
                names.whole.entry(plain(name)).or_default().push(person.id.0);
            }
            let words =
                person.names.iter().filter(|name| !person.bot && !name.contains('@')).flat_map(|name| Words::of(name));
            for word in words.filter(|word| word.chars().count() > 1 && word.starts_with(char::is_alphabetic)) {
                names.partial.entry(word).or_default().push(person.id.0);
            }
        }
        Ok(self.0.get_or_init(|| names))
    }
}

impl Names {
    /// Those whose whole name it is, and those who have it as a first or last name.
    pub fn fitting(&self, plain: &str) -> [&[u64]; 2] {
        [&self.whole, &self.partial].map(|names| names.get(plain).map_or(&[][..], Vec::as_slice))
    }
}
