//! Must this record be dropped before it is sealed? It has no ids yet, so rules meet it by its keys and names.

use annals_archive::{Arrival, Reader, Result};
use annals_proto::{Channel, Item, MessageKind, Named, Person, Policy, SourceId, Version, item::Subject};
use annals_select::{
    parts::{texts_of, unread_original},
    words::Words,
};
use foldhash::HashSet;

use super::{
    locks::name_other_conversations,
    names::{Directory, Fits, linked},
    plain,
};

/// The `never_record` rules.
#[derive(Clone)]
pub(super) struct Exclusions(Vec<Exclusion>);

/// `None` where the rule does not ask.
#[derive(Clone)]
struct Exclusion {
    sources: Option<(Vec<Channel>, Vec<SourceId>)>,
    conversations: Option<Wanted>,
    /// Those of locked rules that name other conversations, and so were never meant to meet this one.
    locked: Vec<Wanted>,
    /// Of the conversations that bore this rule's names when it was set.
    pinned: HashSet<(Channel, String)>,
    people: Option<Wanted>,
    involving: Option<Wanted>,
    /// Any one entry, all of its phrases, each with its words side by side.
    matching: Vec<Vec<Vec<String>>>,
}

#[derive(Clone)]
struct Wanted {
    names: HashSet<String>,
    /// Of those that the archive knows by one of the names, since a record need not repeat it.
    keys: HashSet<(Channel, String)>,
}

impl Wanted {
    fn new(names: &[Named], fits: Fits, directory: &Directory) -> Option<Self> {
        let keys = fits.keys().flat_map(|&id| directory.keys_of(id)).cloned().collect();
        (!names.is_empty()).then(|| Self { names: names.iter().map(|named| plain(&named.name)).collect(), keys })
    }

    fn has(&self, channel: Channel, key: &str, names: &[&str]) -> bool {
        self.keys.contains(&(channel, key.into()))
            || names.iter().chain([&key]).any(|name| self.names.contains(&plain(name)))
    }

    fn has_person(&self, channel: Channel, person: &Person) -> bool {
        self.has(channel, &person.key, &[&person.name, &person.address])
    }
}

impl Exclusions {
    pub fn new(reader: &Reader, policy: &Policy, conversations: &Directory, people: &Directory) -> Result<Self> {
        let mut exclusions = Vec::new();
        for rule in policy.rules.iter().filter(|rule| rule.never_record) {
            let mut sources = None;
            if !rule.sources.is_empty() {
                let is_named =
                    |source: &str| rule.sources.iter().any(|name| name.to_lowercase() == source.to_lowercase());
                let named = reader.imports()?.into_iter().filter(|import| is_named(&import.source));
                let channels = rule.sources.iter().filter_map(|name| Channel::named(name));
                sources = Some((channels.collect(), named.map(|import| import.id).collect()));
            }
            let phrases = |words: &String| words.split_whitespace().map(|word| Words::of(word).collect()).collect();
            let places = |names: &[Named]| Wanted::new(names, conversations.fits(names), conversations);
            let locked = policy.rules.iter().filter(|other| other.locked && name_other_conversations(other, rule));
            let pinned = rule.conversations.iter().flat_map(|named| &named.ids);
            exclusions.push(Exclusion {
                sources,
                conversations: places(&rule.conversations),
                locked: locked.filter_map(|other| places(&other.conversations)).collect(),
                pinned: pinned.flat_map(|&id| conversations.keys_of(id)).cloned().collect(),
                people: Wanted::new(&rule.people, linked(reader, people.fits(&rule.people), false)?, people),
                involving: Wanted::new(&rule.involving, linked(reader, people.fits(&rule.involving), false)?, people),
                matching: rule.matching.iter().map(phrases).collect(),
            });
        }
        Ok(Self(exclusions))
    }

    /// Also by the keys that `items` put to a wanted name. `None` if they add nothing.
    pub fn with_keys_from(&self, items: &[Item]) -> Option<Self> {
        let mut wider: Option<Self> = None;
        for (index, exclusion) in self.0.iter().enumerate() {
            for item in items {
                let (conversation, person, others) = match &item.subject {
                    Some(Subject::Record(it)) => (it.conversation.as_ref(), it.author.as_ref(), &it.recipients[..]),
                    Some(Subject::Conversation(it)) => (Some(it), None, &it.members[..]),
                    Some(Subject::Person(it)) => (None, Some(it), &[][..]),
                    _ => continue,
                };
                let channel = item.channel();
                let is_new = |wanted: &Option<Wanted>, key: &str, names: &[&str]| {
                    wanted.as_ref().is_some_and(|it| it.has(channel, key, names) && !it.has(channel, key, &[]))
                };
                let mut add = |list: fn(&mut Exclusion) -> &mut Option<Wanted>, key: &str| {
                    let wanted = list(&mut wider.get_or_insert_with(|| self.clone()).0[index]);
                    wanted.iter_mut().for_each(|wanted| wanted.keys.extend([(channel, key.to_owned())]));
                };
                if let Some(place) = conversation.filter(|it| is_new(&exclusion.conversations, &it.key, &[&it.name])) {
                    add(|it| &mut it.conversations, &place.key);
                }
                for Person { key, name, address, .. } in person.into_iter().chain(others) {
                    if is_new(&exclusion.people, key, &[name, address]) {
                        add(|it| &mut it.people, key);
                    }
                    if is_new(&exclusion.involving, key, &[name, address]) {
                        add(|it| &mut it.involving, key);
                    }
                }
            }
        }
        wider
    }

    pub fn cover(&self, arrival: &Arrival<'_>) -> bool {
        self.0.iter().any(|exclusion| exclusion.covers(arrival))
    }
}

impl Exclusion {
    fn covers(&self, arrival: &Arrival<'_>) -> bool {
        let (channel, record) = (arrival.channel, arrival.record);
        let is_among = |wanted: &Wanted, others: &[Person]| {
            record.author.iter().chain(others).any(|person| wanted.has_person(channel, person))
        };
        self.sources.as_ref().is_none_or(|(channels, ids)| channels.contains(&channel) || ids.contains(&arrival.source))
            && self.conversations.as_ref().is_none_or(|wanted| {
                record.conversation.as_ref().is_some_and(|place| {
                    let is_in = |wanted: &Wanted| wanted.has(channel, &place.key, &[&place.name]);
                    // Otherwise, renaming a conversation would end what a locked rule keeps of it.
                    is_in(wanted)
                        && (!self.locked.iter().any(is_in) || self.pinned.contains(&(channel, place.key.clone())))
                })
            })
            && self.people.as_ref().is_none_or(|wanted| is_among(wanted, &[]))
            && self.involving.as_ref().is_none_or(|wanted| is_among(wanted, &record.recipients))
            && (self.matching.is_empty()
                || record.versions.iter().any(|version| self.has_words(version, record.kind())))
    }

    fn has_words(&self, version: &Version, kind: MessageKind) -> bool {
        let unread = unread_original(version).filter(|_| kind == MessageKind::Unknown);
        let texts: Vec<Vec<String>> = texts_of(version).chain(unread).map(|text| Words::of(text).collect()).collect();
        let occurs = |phrase: &Vec<String>| {
            !phrase.is_empty() && texts.iter().any(|words| words.windows(phrase.len()).any(|run| run == phrase))
        };
        self.matching.iter().any(|phrases| phrases.iter().all(occurs))
    }
}
