//! Checking, setting, showing and removing the schemas of wikis.

use annals_archive::Reader;
use annals_compiler::schema::{self, InForce, MAIN, OnLine, Schema, SchemaFile, Scope};
use annals_proto::{Action, PersonId, Position, Visibility};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::audit::Logged;
use crate::{Actor, Code, Context, Failure, Operation, Purpose, Result, Right, Selection, timestamp};

/// Forgetting waits for each of them.
const WIKIS_MAX: usize = 50;

fn mistaken(mistakes: Vec<OnLine>) -> Failure {
    let lines: Vec<_> = mistakes.iter().map(OnLine::to_string).collect();
    Failure::usage(lines.join("\n"), "nothing was changed; docs/wiki-schemas.md lists the keys")
}

pub fn no_such_wiki() -> Failure {
    Failure::new(Code::NotFound, "there is no wiki of that name that you may read", "`annals wiki list` shows them")
}

/// The schema that a file means in this archive.
fn resolve(text: &str, reader: &Reader, actor: &Actor) -> Result<Schema> {
    let SchemaFile { mut schema, conversations, sources, people, query } = SchemaFile::parse(text).map_err(mistaken)?;
    let mut mistakes = Vec::new();
    let mut note = |name: &OnLine, looked_up: Result<()>| match looked_up {
        Err(Failure { code: Code::Usage, message, help }) => {
            mistakes.push(OnLine { line: name.line, text: format!("{message}; {help}") });
            Ok(())
        }
        other => other,
    };
    conversations.iter().try_for_each(|name| note(name, add_conversation(&mut schema, &name.text, reader, actor)))?;
    people.iter().try_for_each(|name| note(name, add_person(&mut schema, &name.text, reader, actor)))?;
    for name in &sources {
        let selection = Selection { sources: vec![name.text.clone()], ..Selection::default() };
        note(name, selection.resolve(reader, actor, Purpose::Read).map(drop))?;
        schema.sources.insert(name.text.clone());
    }
    if let Some(query) = &query {
        let selection = Selection { query: Some(query.text.clone()), ..Selection::default() };
        note(query, selection.resolve_to_keep(reader, actor, Purpose::Change).map(|resolved| schema.query = resolved))?;
    }
    mistakes.sort_by_key(|mistake| mistake.line);
    if mistakes.is_empty() { Ok(schema) } else { Err(mistaken(mistakes)) }
}

fn add_conversation(schema: &mut Schema, name: &str, reader: &Reader, actor: &Actor) -> Result<()> {
    for found in Selection::conversations_named(&[name.into()], reader, actor, Purpose::Change)? {
        let is_direct = found.visibility == Visibility::Direct;
        if found.visibility != Visibility::Open && !(if is_direct { schema.direct } else { schema.private }) {
            let kind = found.visibility;
            return Err(Failure::usage(
                format!("{name} is {kind}"),
                format!("to include it, put `{kind} = true` under [scope]"),
            ));
        }
        schema.conversations.insert(found.id);
    }
    Ok(())
}

fn add_person(schema: &mut Schema, name: &str, reader: &Reader, actor: &Actor) -> Result<()> {
    // Someone who was erased has no name to be found by, and a schema that lists their id must still be settable.
    let is_listed = |id: &PersonId| {
        Result::Ok(schema::in_force(reader)?.get(&schema.name).is_some_and(|known| known.schema.people.contains(id)))
    };
    match name.parse() {
        Ok(id) if is_listed(&id)? => schema.people.extend([id]),
        _ => schema.people.extend(
            Selection::people_named(&[name.into()], reader, actor, Purpose::Change)?.iter().map(|found| found.id),
        ),
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckSchema {
    /// In TOML.
    pub text: String,
}

#[derive(Serialize, Deserialize)]
pub struct SchemaReview {
    pub name: String,
    /// No wiki has that name yet.
    pub new: bool,
    /// It differs from the schema in force.
    pub changed: bool,
    /// Those that it covers now, and how many of them are private or direct.
    pub conversations: u64,
    pub private_conversations: u64,
    /// Of the audit entry, once it is set.
    pub position: Option<Position>,
}

fn review(reader: &Reader, schema: &Schema) -> Result<SchemaReview> {
    let (wikis, scope) = (schema::in_force(reader)?, Scope::new(reader, schema.clone())?);
    let known = wikis.get(&schema.name);
    if known.is_none() && wikis.len() >= WIKIS_MAX {
        return Err(Failure::usage("an archive may have 50 wikis at most", "`annals wiki remove NAME` removes one"));
    }
    let mut covered = reader.conversations()?;
    covered.retain(|conversation| scope.covers(conversation));
    Ok(SchemaReview {
        name: schema.name.clone(),
        new: known.is_none(),
        changed: known.is_none_or(|known| known.schema != *schema),
        conversations: covered.len() as u64,
        private_conversations: covered.iter().filter(|covered| covered.visibility != Visibility::Open).count() as u64,
        position: None,
    })
}

impl Operation for CheckSchema {
    const NAME: &'static str = "check_schema";
    const RIGHT: Right = Right::Operate;
    type Output = SchemaReview;

    fn run(self, context: &Context<'_>) -> Result<SchemaReview> {
        let reader = context.archive().reader()?;
        review(&reader, &resolve(&self.text, &reader, context.actor)?)
    }
}

/// Makes a wiki, or replaces its schema. Wikis that have been compiled follow before this returns.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetSchema {
    /// In TOML.
    pub text: String,
    pub reason: Option<String>,
}

impl Operation for SetSchema {
    const NAME: &'static str = "set_schema";
    const RIGHT: Right = Right::Operate;
    type Output = SchemaReview;

    fn run(self, context: &Context<'_>) -> Result<SchemaReview> {
        let (reader, act) = (context.archive().reader()?, context.actor.act_with(self.reason.as_deref())?);
        let schema = resolve(&self.text, &reader, context.actor)?;
        let review = review(&reader, &schema)?;
        let position = context.archive().write(|writer| schema::set(writer, &act, &schema))?;
        Ok(SchemaReview { position: position.or(context.first_logged(Action::WikiSet)?), ..review })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowSchema {
    /// The main wiki if absent.
    pub wiki: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct ShownSchema {
    pub name: String,
    /// These three are absent for the default schema.
    pub position: Option<Position>,
    pub at: Option<Timestamp>,
    pub actor: Option<String>,
    /// In TOML, fit to be edited and set.
    pub text: String,
}

impl Operation for ShowSchema {
    const NAME: &'static str = "show_schema";
    const RIGHT: Right = Right::Operate;
    type Output = ShownSchema;

    fn run(self, context: &Context<'_>) -> Result<ShownSchema> {
        let reader = context.archive().reader()?;
        let found = schema::in_force(&reader)?.remove(self.wiki.as_deref().unwrap_or(MAIN));
        let InForce { schema, set } = found.ok_or_else(no_such_wiki)?;
        Ok(ShownSchema {
            text: schema.to_toml(&reader)?,
            name: schema.name,
            position: set.as_ref().map(|set| set.position),
            at: set.as_ref().and_then(|set| timestamp(set.at)),
            actor: set.map(|set| set.actor),
        })
    }
}

/// Its pages go before this returns. The main wiki stays, and gets the default schema again.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveWiki {
    pub wiki: String,
    pub reason: Option<String>,
}

impl Operation for RemoveWiki {
    const NAME: &'static str = "remove_wiki";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act_with(self.reason.as_deref())?;
        match context
            .archive()
            .write(|writer| schema::remove(writer, &act, &self.wiki))?
            .or(context.first_logged(Action::WikiRemove)?)
        {
            Some(position) => Ok(Logged { position }),
            None if self.wiki == MAIN => Err(Failure::usage(
                "the main wiki cannot be removed, and has the default schema already",
                "`annals wiki set FILE` can narrow it",
            )),
            None => Err(no_such_wiki()),
        }
    }
}
