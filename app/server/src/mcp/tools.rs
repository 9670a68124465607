//! Which tools does an agent get, and how are they described to it?

mod librarian;
mod memory;

use annals_compiler::librarian::Reply;
use annals_ops::{
    Failure, Operation, Result, Right, Selection, ShownMessage,
    operations::{
        asking::Ask,
        attachments::ReadAttachment,
        counting::Count,
        packs::PackContext,
        pages::{ReadPage, SearchPages},
        searching::{Search, SearchWithTotal},
        threads::ReadThread,
    },
};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Caller;

/// A long mail would fill an agent's context. `read_thread` gives the message that it is asked for whole.
const TEXT_BYTES_MAX: usize = 2000;

pub(super) struct Tool {
    pub name: &'static str,
    pub right: Right,
    description: &'static str,
    writes: bool,
    parameters: &'static [&'static [Parameter]],
    perform: fn(&mut Caller<'_>, &Arguments) -> Result<Value>,
}

/// Its name, its JSON type, whether it is required, and what it means.
struct Parameter(&'static str, &'static str, bool, &'static str);

const FILTERS: &[Parameter] = &[
    Parameter("conversation", "string", false, "Only this room, chat or list, by name or id."),
    Parameter("person", "string", false, "Only what this person wrote, by name, address or id."),
    Parameter("source", "string", false, "Only this source or channel, such as slack or email."),
    Parameter("matter", "string", false, "Only this legal matter, whose tags `where` can then give as tag:NAME."),
    Parameter("since", "string", false, "Only from this day on, as 2026-03-14."),
    Parameter("until", "string", false, "Only up to and including this day."),
    Parameter(
        "where",
        "string",
        false,
        "Only what meets this exact query: words, \"a phrase\", word*, a W/5 b, AND, OR, NOT, brackets, from:, to:, \
        subject:, in:, has:file, before:, after:.",
    ),
];

pub(super) const ALL: &[Tool] = &[
    Tool {
        name: "search",
        right: SearchWithTotal::RIGHT,
        description: "Find chat messages and mail, best first. Not every word need match, and a plain question works. \
            A query with AND, OR, NOT, a wildcard or a field is run exactly. \
            Otherwise messages that say the same come once, with their `duplicates`. \
            Long texts are cut; `read_thread` gives one whole, with what was said around it.",
        writes: false,
        parameters: &[
            &[
                Parameter(
                    "query",
                    "string",
                    true,
                    "Words or a question. Also \"a phrase\", -excluded, from:NAME, in:ROOM, has:file, before:DATE, after:DATE.",
                ),
                Parameter("limit", "integer", false, "How many messages: 10 by default, 100 at most."),
                Parameter("offset", "integer", false, "How many of the `total` results to skip, for the next page."),
            ],
            FILTERS,
        ],
        perform: search,
    },
    Tool {
        name: "count",
        right: Count::RIGHT,
        description: "Count messages exactly, without reading them. `unsearchable` says how many have a part whose \
            words could not be read, and so may match unseen.",
        writes: false,
        parameters: &[
            &[Parameter(
                "terms",
                "array",
                false,
                "Queries as for `where`. Each gets its `hits`, and those that are `unique` to it.",
            )],
            FILTERS,
        ],
        perform: |caller, given| {
            let count = Count { selection: given.selection()?, terms: given.optional("terms")?, hidden_reason: None };
            Ok(json!(caller.call(count)?))
        },
    },
    Tool {
        name: "read_thread",
        right: ReadThread::RIGHT,
        description: "Read one message whole, with its thread or, if it has none, the messages around it. Oldest first.",
        writes: false,
        parameters: &[&[
            Parameter("id", "string", true, "A message's id, such as m4821."),
            Parameter("limit", "integer", false, "How many messages: 50 by default, 1,000 at most."),
        ]],
        perform: read_thread,
    },
    Tool {
        name: "read_attachment",
        right: ReadAttachment::RIGHT,
        description: "Read the text of a message's attachment, or get its bytes in base64. If `next` is set there is more: \
            give it as `offset`. `unread` says why the text is missing or incomplete.",
        writes: false,
        parameters: &[&[
            Parameter("id", "string", true, "A message's id, such as m4821."),
            Parameter(
                "index",
                "integer",
                false,
                "Its place among the message's `attachments`, from 0. The first by default.",
            ),
            Parameter("bytes", "boolean", false, "The file itself, in place of its text."),
            Parameter("offset", "integer", false, "Where to begin, in bytes."),
            Parameter("limit", "integer", false, "How many bytes: 40,000 by default, 8 MiB at most."),
        ]],
        perform: |caller, given| {
            let (id, index) = (given.required("id")?, given.optional("index")?.unwrap_or(0));
            let (bytes, offset) = (given.optional("bytes")?.unwrap_or(false), given.optional("offset")?.unwrap_or(0));
            let limit = given.optional("limit")?.or(Some(40_000));
            Ok(json!(caller.call(ReadAttachment { id, index, bytes, offset, limit })?))
        },
    },
    Tool {
        name: "search_pages",
        right: SearchPages::RIGHT,
        description: "Find wiki pages on topics, people, decisions, tickets and threads. A page gathers many messages, \
            so start here for an overview. Pages can lag behind the newest messages.",
        writes: false,
        parameters: &[&[
            Parameter("query", "string", true, "Words to look for."),
            Parameter("wiki", "string", false, "Only this wiki. By default, all that you may read."),
            Parameter("limit", "integer", false, "How many pages: 5 by default, 100 at most."),
        ]],
        perform: |caller, given| {
            let (query, wiki) = (given.required("query")?, given.optional("wiki")?);
            let search = SearchPages { query, wiki, limit: given.optional("limit")?.unwrap_or(5) };
            Ok(json!({ "results": caller.call(search)? }))
        },
    },
    Tool {
        name: "read_page",
        right: ReadPage::RIGHT,
        description: "Read a wiki page as Markdown. Its claims cite messages by id. The page `index` lists the others.",
        writes: false,
        parameters: &[&[
            Parameter("page", "string", true, "Its path, such as topics/billing.md, or its title."),
            Parameter("wiki", "string", false, "`main` by default."),
        ]],
        perform: |caller, given| {
            Ok(json!(caller.call(ReadPage { page: given.required("page")?, wiki: given.optional("wiki")? })?))
        },
    },
    Tool {
        name: "ask",
        right: Ask::RIGHT,
        description: "Answer a question from the wiki and the messages, with the ids of the messages that the answer \
            rests on. `found` is false if the archive has no answer, and `missing` then has the words that were not \
            found. `notes` are agents' notes that answer it, and no evidence of what anyone said.",
        writes: false,
        parameters: &[
            &[Parameter("question", "string", true, "In plain words, of at most 1,000 characters.")],
            FILTERS,
        ],
        perform: |caller, given| {
            let ask = Ask { question: given.required("question")?, selection: given.selection()?, ..Ask::default() };
            Ok(json!(caller.call(ask)?))
        },
    },
    Tool {
        name: "context_pack",
        right: PackContext::RIGHT,
        description: "Get one text of what bears most on a task, with message ids, that fits a token budget. \
            Use it to brief yourself before you begin.",
        writes: false,
        parameters: &[
            &[
                Parameter("query", "string", true, "The task or subject, in plain words."),
                Parameter("budget_tokens", "integer", false, "2,000 by default; from 100 to 100,000."),
            ],
            FILTERS,
        ],
        perform: |caller, given| {
            let budget_tokens = given.optional("budget_tokens")?.unwrap_or(2000);
            let pack = PackContext { query: given.required("query")?, selection: given.selection()?, budget_tokens };
            Ok(json!(caller.call(pack)?))
        },
    },
    memory::RECOMMEND,
    memory::REMEMBER,
    memory::RECORD_OUTCOME,
    memory::LIST_NOTES,
    memory::COUNT_OUTCOMES,
    memory::LIST_FINDINGS,
    memory::RUN_MONITORS,
    librarian::NEXT_READING,
    librarian::SUBMIT_READING,
];

fn search(caller: &mut Caller<'_>, given: &Arguments) -> Result<Value> {
    let limit = given.optional("limit")?.unwrap_or(10);
    if limit > 100 {
        return Err(Failure::usage("the limit is over 100", "narrow the search instead"));
    }
    let (query, offset) = (given.required("query")?, given.optional("offset")?.unwrap_or(0));
    let search = Search { query, selection: given.selection()?, limit, offset, ..Search::default() };
    let mut found = caller.call(SearchWithTotal(search))?;
    found.results.iter_mut().for_each(cut);
    Ok(json!(found))
}

fn read_thread(caller: &mut Caller<'_>, given: &Arguments) -> Result<Value> {
    let id = given.required("id")?;
    let mut thread = caller.call(ReadThread { id, limit: given.optional("limit")? })?;
    thread.messages.iter_mut().filter(|message| message.id != id).for_each(cut);
    Ok(json!(thread))
}

fn cut(message: &mut ShownMessage) {
    for text in [&mut message.text, &mut message.other_text].into_iter().filter(|text| text.len() > TEXT_BYTES_MAX) {
        text.truncate(text.floor_char_boundary(TEXT_BYTES_MAX));
        text.push_str("… [cut]");
    }
}

impl Tool {
    fn parameters(&self) -> impl Iterator<Item = &'static Parameter> {
        self.parameters.iter().copied().flatten()
    }

    pub fn described(&self) -> model::Tool {
        let property = |Parameter(name, kind, _, meaning): &Parameter| {
            let mut property = if *kind == librarian::READING { Reply::schema(None) } else { json!({"type": kind}) };
            property["description"] = json!(meaning);
            if *kind == "array" {
                property["items"] = json!({"type": "string"});
            }
            (name.to_string(), property)
        };
        let schema = [
            ("type", json!("object")),
            ("properties", self.parameters().map(property).collect()),
            ("required", self.parameters().filter(|it| it.2).map(|it| it.0).collect()),
            ("additionalProperties", json!(false)),
        ];
        let schema = JsonObject::from_iter(schema.map(|(key, value)| (key.into(), value)));
        let hints = ToolAnnotations::new().read_only(!self.writes).destructive(false).open_world(false);
        model::Tool::new(self.name, self.description, schema).with_annotations(hints)
    }

    /// A misspelt filter must not pass for none.
    pub fn call(&self, caller: &mut Caller<'_>, arguments: JsonObject) -> Result<Value> {
        if let Some(unknown) = arguments.keys().find(|key| self.parameters().all(|known| known.0 != *key)) {
            let known: Vec<_> = self.parameters().map(|known| known.0).collect();
            return Err(Failure::usage(
                format!("there is no argument {unknown:.40}"),
                format!("use {}", known.join(", ")),
            ));
        }
        (self.perform)(caller, &Arguments(arguments))
    }
}

struct Arguments(JsonObject);

impl Arguments {
    /// Models often send null or "" for what they mean to leave out.
    fn optional<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let given = self.0.get(name).filter(|value| !value.is_null() && *value != "");
        // The parser's own message may quote the request.
        let wrong = |error: serde_path_to_error::Error<_>| {
            let within = if error.path().iter().len() > 0 {
                format!(" at {:.80}", error.path().to_string())
            } else {
                String::new()
            };
            Failure::usage(format!("`{name}` has the wrong form{within}"), "the tool's schema describes it")
        };
        given.map(|value| serde_path_to_error::deserialize(value).map_err(wrong)).transpose()
    }

    fn required<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| Failure::usage(format!("`{name}` is missing"), "the tool needs it"))
    }

    fn selection(&self) -> Result<Selection> {
        Ok(Selection {
            conversations: Vec::from_iter(self.optional("conversation")?),
            people: Vec::from_iter(self.optional("person")?),
            sources: Vec::from_iter(self.optional("source")?),
            since: self.optional("since")?,
            until: self.optional("until")?,
            query: self.optional("where")?,
            matter: self.optional("matter")?,
            ..Selection::default()
        })
    }
}
