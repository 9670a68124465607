//! Does this text name that person?

use std::collections::BTreeSet;

use annals_archive::{Message, Reader, Result};
use annals_proto::{ConversationId, PersonId};
use annals_select::{parts::unread_original, words::Words};
use foldhash::HashMap;

use super::tokens::{Token, hash};

/// Initials alone would be found everywhere.
const NAME_BYTES_MIN: usize = 3;

/// Every name and address that some people have had, as words, by their first word.
pub(crate) struct Names {
    people: BTreeSet<PersonId>,
    by_first_word: HashMap<u64, Vec<Vec<u64>>>,
    /// Their account ids.
    keys: Vec<Vec<u64>>,
}

fn hashes(text: &str) -> Vec<u64> {
    Words::of(text).map(|word| hash(word.as_str())).collect()
}

impl Names {
    pub fn of(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<Self> {
        let (mut by_first_word, mut keys) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        for person in people.iter().filter_map(|&id| reader.person(id).transpose()) {
            let person = person?;
            keys.extend(Some(hashes(&person.key)).filter(|key| !key.is_empty()));
            // List archives spell out the sign.
            let spelled_out = person.addresses.iter().map(|address| address.replace('@', " at "));
            let names = person.names.iter().chain(&person.addresses).chain([&person.name]).cloned().chain(spelled_out);
            for words in names.filter(|name| name.len() >= NAME_BYTES_MIN).map(|name| hashes(&name)) {
                if let Some(&first) = words.first() {
                    by_first_word.entry(first).or_default().push(words);
                }
            }
        }
        Ok(Self { people: people.clone(), by_first_word, keys })
    }

    /// By the platform's own mention, or as a recipient.
    pub fn are_referred_to(&self, message: &Message) -> bool {
        let recipients = message.row.facts().recipients.iter().copied().map(PersonId);
        message.mentions.iter().copied().chain(recipients).any(|person| self.people.contains(&person))
    }

    /// A payload that could not be read has no author, and may still be theirs.
    pub fn occur_in_unread(&self, message: &Message) -> bool {
        let unread = message.current().filter(|_| message.is_unrecognised()).and_then(unread_original);
        unread.map(hashes).is_some_and(|words| {
            self.occur_among(&words) || self.keys.iter().any(|key| words.windows(key.len()).any(|run| run == key))
        })
    }

    pub(super) fn occur_in(&self, tokens: &[Token]) -> bool {
        !self.by_first_word.is_empty() && self.occur_among(&tokens.iter().map(|token| token.hash).collect::<Vec<_>>())
    }

    pub fn conversations(&self, reader: &Reader) -> Result<Vec<ConversationId>> {
        let all = if self.by_first_word.is_empty() { Vec::new() } else { reader.conversations()? };
        let named = all.iter().filter(|it| it.names.iter().chain([&it.topic]).any(|text| self.occur_in_text(text)));
        Ok(named.map(|conversation| conversation.id).collect())
    }

    pub fn occur_in_text(&self, text: &str) -> bool {
        self.occur_among(&hashes(text))
    }

    fn occur_among(&self, words: &[u64]) -> bool {
        let names_from = |at: usize| self.by_first_word.get(&words[at]).into_iter().flatten();
        (0..words.len()).any(|at| names_from(at).any(|name| words[at..].starts_with(name)))
    }
}
