//! Which schemas are in force, and how does one get into the log?

use std::collections::BTreeMap;

use annals_archive::{Act, Reader, Register, Registered, Result, Writer};
use annals_proto::{ConversationId, Micros, PersonId, Phrases, Position, WikiSchema};
use annals_select::Predicate;

use super::{MAIN, PageType, Schema, Thresholds};

#[derive(Clone, Debug, Default)]
pub struct InForce {
    pub schema: Schema,
    /// `None` for the main wiki until someone sets its schema.
    pub set: Option<Setting>,
}

#[derive(Clone, Debug)]
pub struct Setting {
    pub position: Position,
    pub at: Micros,
    pub actor: String,
}

/// By name. Removing the main wiki only gives it the default schema again.
pub fn in_force(reader: &Reader) -> Result<BTreeMap<String, InForce>> {
    let mut wikis = BTreeMap::new();
    for Registered { position, at, actor, terms } in reader.wiki_schemas()? {
        wikis.insert(terms.name.clone(), InForce { schema: terms.into(), set: Some(Setting { position, at, actor }) });
    }
    wikis.entry(MAIN.into()).or_default();
    Ok(wikis)
}

/// Known even once the schema's terms are purged, so that a node which was away still takes the wiki's pages.
pub(crate) fn was_ever_set(reader: &Reader, name: &str) -> Result<bool> {
    Ok(!reader.ever_placed_as(Register::Wikis, name)?.is_empty())
}

/// `None` if that schema is in force already.
pub fn set(writer: &mut Writer, act: &Act, schema: &Schema) -> Result<Option<Position>> {
    if in_force(&writer.reader()?)?.get(&schema.name).is_some_and(|known| known.schema == *schema) {
        return Ok(None);
    }
    writer.set_wiki_schema(act, schema.into()).map(Some)
}

/// `None` if no schema of that name was set.
pub fn remove(writer: &mut Writer, act: &Act, name: &str) -> Result<Option<Position>> {
    writer.remove_wiki_schema(act, name)
}

impl From<&Schema> for WikiSchema {
    fn from(schema: &Schema) -> Self {
        let listed = |map: &BTreeMap<String, Vec<String>>| {
            map.iter().map(|(name, phrases)| Phrases { name: name.clone(), phrases: phrases.clone() }).collect()
        };
        let Thresholds { topic_threads, topic_people, topics, person_messages, thread_messages } = schema.thresholds;
        let off = PageType::ALL.into_iter().filter(|&pages| !schema.has(pages));
        Self {
            name: schema.name.clone(),
            title: schema.title.clone(),
            description: schema.description.clone(),
            focus: schema.focus.clone(),
            conversations: schema.conversations.iter().map(|id| id.0).collect(),
            sources: schema.sources.iter().cloned().collect(),
            people: schema.people.iter().map(|id| id.0).collect(),
            query: if schema.query.is_everything() { String::new() } else { schema.query.to_string() },
            private: schema.private,
            direct: schema.direct,
            files: schema.files,
            pages_off: off.map(|pages| pages.name().into()).collect(),
            topic_threads,
            topic_people,
            topics,
            person_messages,
            thread_messages,
            tags: listed(&schema.tags),
            aliases: listed(&schema.aliases),
            ignore: schema.ignore.clone(),
        }
    }
}

impl From<WikiSchema> for Schema {
    fn from(logged: WikiSchema) -> Self {
        let mapped = |list: Vec<Phrases>| list.into_iter().map(|entry| (entry.name, entry.phrases)).collect();
        let WikiSchema { topic_threads, topic_people, topics, person_messages, thread_messages, .. } = logged;
        let is_on = |pages: &PageType| !logged.pages_off.iter().any(|off| off == pages.name());
        Self {
            pages: PageType::ALL.into_iter().filter(is_on).collect(),
            name: logged.name,
            title: logged.title,
            description: logged.description,
            focus: logged.focus,
            conversations: logged.conversations.into_iter().map(ConversationId).collect(),
            sources: logged.sources.into_iter().collect(),
            people: logged.people.into_iter().map(PersonId).collect(),
            // One that cannot be read must not widen the wiki.
            query: match &logged.query[..] {
                "" => Predicate::EVERYTHING,
                query => Predicate::parse_stored(query).unwrap_or(Predicate::EVERYTHING.negated()),
            },
            private: logged.private,
            direct: logged.direct,
            files: logged.files,
            thresholds: Thresholds { topic_threads, topic_people, topics, person_messages, thread_messages },
            tags: mapped(logged.tags),
            aliases: mapped(logged.aliases),
            ignore: logged.ignore,
        }
    }
}
