//! Does this text name that person?

use std::collections::BTreeSet;
use std::ops::Range;

use annals_archive::{ConversationInfo, Message, Reader, Result, Way};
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
    /// See `ErasureSearched.names`.
    pub fingerprints: BTreeSet<[u8; 16]>,
}

fn hashes(text: &str) -> Vec<u64> {
    Words::of(text).map(|word| hash(word.as_str())).collect()
}

impl Names {
    pub fn of(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<Self> {
        let (mut by_first_word, mut keys) = (HashMap::<_, Vec<_>>::default(), Vec::new());
        let mut fingerprints = BTreeSet::new();
        for person in people.iter().filter_map(|&id| reader.person(id).transpose()) {
            let person = person?;
            keys.extend(Some(hashes(&person.key)).filter(|key| !key.is_empty()));
            // List archives spell out the sign.
            let spelled_out = person.addresses.iter().map(|address| address.replace('@', " at "));
            let names = person.names.iter().chain(&person.addresses).chain([&person.name]).cloned().chain(spelled_out);
            for name in names.filter(|name| name.len() >= NAME_BYTES_MIN) {
                let words = hashes(&name);
                fingerprints.insert(reader.fingerprint_of_name(&name));
                if let Some(&first) = words.first() {
                    by_first_word.entry(first).or_default().push(words);
                }
            }
        }
        Ok(Self { people: people.clone(), by_first_word, keys, fingerprints })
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
            self.runs(&words, |word| *word).next().is_some()
                || self.keys.iter().any(|key| words.windows(key.len()).any(|run| run == key))
        })
    }

    pub(super) fn occur_in(&self, tokens: &[Token]) -> bool {
        self.runs(tokens, |token| token.hash).next().is_some()
    }

    /// The conversations that are named for them. One word may be anybody's name, or no name at all, so it counts only in
    /// the name of one that they took part in. So does a whole name that someone else has too.
    pub fn conversations(&self, reader: &Reader) -> Result<Vec<ConversationId>> {
        let (directory, mut found) = (reader.directory(), Vec::new());
        let all = if self.by_first_word.is_empty() { Vec::new() } else { reader.conversations()? };
        for it in all {
            let mut places = Vec::new();
            for (text, is_topic) in it
                .names
                .iter()
                .chain([&it.key])
                .map(|name| (name, false))
                .chain(it.topics.iter().map(|topic| (topic, true)))
            {
                let whole = self.places_in(text).into_iter().map(|place| &text[place]);
                places
                    .extend(whole.map(|name| (name, Words::of(name).nth(1).is_some())).filter(|it| it.1 || !is_topic));
            }
            let mut is_theirs = false;
            for &(name, is_whole) in &places {
                let mut bearers = directory.people()?.names.bearers(name).filter(|(_, way)| *way < Way::Part);
                is_theirs |= is_whole && bearers.all(|(id, _)| self.people.contains(&PersonId(id)));
            }
            found.extend((is_theirs || (!places.is_empty() && self.took_part_in(reader, &it)?)).then_some(it.id));
        }
        Ok(found)
    }

    fn took_part_in(&self, reader: &Reader, conversation: &ConversationInfo) -> Result<bool> {
        let written = reader.in_conversation(conversation.id, None, None)?.into_iter().map(|(_, id)| id);
        let rows = reader.rows_of(&Vec::from_iter(BTreeSet::from_iter(written)))?;
        let named = rows.iter().flat_map(|(_, row)| row.facts().recipients.iter().copied().chain([row.facts().author]));
        let members = conversation.members.iter().chain(&conversation.former_members).copied();
        Ok(members.chain(named.map(PersonId)).any(|person| self.people.contains(&person)))
    }

    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let (mut all, mut word, mut words) = (Words::of(text), String::new(), Vec::new());
        while let Some(place) = all.next_into(&mut word) {
            words.push((hash(word.as_str()), place));
        }
        self.runs(&words, |word| word.0).map(|run| words[run.start].1.start..words[run.end - 1].1.end).collect()
    }

    fn runs<'a, W>(&'a self, words: &'a [W], hash_of: fn(&W) -> u64) -> impl Iterator<Item = Range<usize>> + 'a {
        (0..words.len()).flat_map(move |at| {
            let names = self.by_first_word.get(&hash_of(&words[at])).into_iter().flatten();
            let runs = names.map(move |name| (name, at..at + name.len()));
            runs.filter(move |(name, run)| {
                words.get(run.clone()).is_some_and(|run| run.iter().map(hash_of).eq(name.iter().copied()))
            })
            .map(|(_, run)| run)
        })
    }
}
