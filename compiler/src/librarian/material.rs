//! What is the Librarian shown for one reading? Only messages of the wiki's scope, each through the gate.

use annals_archive::{Inputs, Message, Result};
use annals_inference::Prompt;
use annals_proto::{MessageId, MessageKind, Position};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Reply,
    known::{Known, keys_in},
    queue::{Batch, Room},
    reply,
};
use crate::{grounding::Source, names::Names, quote::Quote};

/// Enough to show the same again. It holds no word, so it can be kept in clear.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub batch: Batch,
    /// Each a message, and bytes of its words.
    pub known: Vec<(MessageId, u32, u32)>,
    pub room: Room,
    pub read_at: Position,
}

/// A message, or a quotation from one.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shown {
    pub id: MessageId,
    pub author: String,
    pub date: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    /// The author's own words.
    pub text: String,
    /// The start of what it quotes or forwards, unless that is shown anyway.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub quoted: String,
}

/// What there is to read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Material {
    pub instructions: String,
    pub conversation: String,
    pub known_subjects: Vec<String>,
    pub known: Vec<Shown>,
    pub context: Vec<Shown>,
    pub messages: Vec<Shown>,
}

/// A plan, opened.
pub(super) struct Assignment {
    pub plan: Plan,
    pub material: Material,
    pub inputs: Inputs,
    /// Of every message that is shown.
    pub quotes: Vec<Quote>,
}

impl Assignment {
    /// `None` if its messages are gone.
    pub fn new(names: &Names, batch: Batch, room: Room, known: &Known) -> Result<Option<Self>> {
        let plan = Plan { batch, known: Vec::new(), room, read_at: names.reader.bookmark().position };
        let Some(Self { mut plan, material, .. }) = Self::open(names, plan)? else { return Ok(None) };
        let text = String::from_iter(material.messages.iter().flat_map(|it| [&it.subject, "\n", &it.text, "\n"]));
        let is_shown = |id: MessageId| plan.batch.messages.contains(&id) || plan.batch.context.contains(&id);
        let (excerpts, subjects) = known.about(&keys_in(&text, &names.vocabulary), |it| is_shown(MessageId(it.id)));
        plan.known = excerpts.iter().map(|it| (MessageId(it.id), it.start, it.end)).collect();
        let mut assignment = Self::open(names, plan)?;
        assignment.iter_mut().for_each(|it| it.material.known_subjects = subjects.clone());
        Ok(assignment)
    }

    /// `None` unless all is as it was when the plan was made. Context that the wiki may not show is left out of a new plan.
    pub fn open(names: &Names, mut plan: Plan) -> Result<Option<Self>> {
        let (reader, room, is_new) = (names.reader, plan.room, plan.read_at == names.reader.bookmark().position);
        let read = |ids: &[MessageId]| -> Result<Vec<Message>> {
            let mut messages = reader.messages(ids, &names.access)?;
            messages.retain(|it| names.scope.has(it) && it.row.facts().kind() == MessageKind::Message);
            Ok(messages)
        };
        let (messages, context) = (read(&plan.batch.messages)?, read(&plan.batch.context)?);
        if is_new {
            plan.batch.context = context.iter().map(|message| message.id).collect();
        }
        let known = read(&Vec::from_iter(plan.known.iter().map(|known| known.0)))?;
        let mut inputs = Inputs::of(&messages);
        context.iter().chain(&known).for_each(|message| inputs.add_context(message));
        let all = || messages.iter().chain(&context).chain(&known);
        let quotes = Vec::from_iter(all().filter_map(Quote::of));
        let is_edited = |message: &Message| message.versions.iter().any(|stored| stored.position >= plan.read_at);
        if quotes.len() != plan.batch.messages.len() + plan.batch.context.len() + plan.known.len()
            || all().any(is_edited)
            || !reader.is_current(&inputs, plan.read_at)?
        {
            return Ok(None);
        }

        let home = messages[0].row.conversations().find_map(|id| names.conversation(id.0));
        let mut material = Material {
            instructions: reply::instructions(&names.scope.schema),
            conversation: home.map(|label| label.name.clone()).unwrap_or_default(),
            ..Material::default()
        };
        let (own, others) = quotes.split_at(messages.len());
        for (message, quote) in messages.iter().zip(own) {
            let mut shown = Shown::of(names, quote, quote.within(room.for_text()))?;
            let parent = reader.identified_by(&message.row.facts().parent)?;
            if !parent.is_some_and(|parent| quotes.iter().any(|other| other.id == parent)) {
                shown.quoted = borrowed(message, room.for_quoted());
            }
            material.messages.push(shown);
        }
        for quote in &others[..context.len()] {
            material.context.push(Shown::of(names, quote, quote.within(room.for_context()))?);
        }
        for (quote, &(_, start, end)) in others[context.len()..].iter().zip(&plan.known) {
            let words = quote.excerpt(start as usize..end as usize).unwrap_or_default();
            material.known.push(Shown::of(names, quote, &words[..words.floor_char_boundary(room.for_context())])?);
        }
        Ok(Some(Self { plan, material, inputs, quotes }))
    }

    pub fn quote(&self, id: MessageId) -> Option<&Quote> {
        self.quotes.iter().find(|quote| quote.id == id)
    }

    /// What a finding may cite.
    pub fn citable(&self) -> impl Iterator<Item = &Shown> {
        self.material.messages.iter().chain(&self.material.context)
    }

    pub fn sources(&self) -> Vec<Source> {
        let source = |shown: &Shown| Source {
            id: shown.id,
            author: shown.author.clone(),
            conversation: self.material.conversation.clone(),
            sent_at: self.quote(shown.id).and_then(sent_at),
            subject: shown.subject.clone(),
            text: shown.text.clone(),
            file: None,
            quoted: false,
            superseded_by: None,
        };
        self.citable().map(source).collect()
    }

    /// Each message is one line of JSON, so that no text can pass for another message.
    pub fn prompt(&self) -> Prompt {
        let Material { instructions, conversation, known_subjects, known, context, messages } = &self.material;
        let mut material =
            format!("{}\n", serde_json::json!({"conversation": conversation, "known_subjects": known_subjects}));
        for (heading, all) in [("known", known), ("context", context), ("messages", messages)] {
            material.extend(["\n", heading, ":\n"]);
            material.extend(all.iter().map(|shown| serde_json::to_string(shown).expect("it is plain data") + "\n"));
        }
        let schema = Reply::schema(Some(self.citable().map(|shown| shown.id).collect()));
        Prompt { instructions: instructions.clone(), material, schema }
    }
}

impl Shown {
    fn of(names: &Names, quote: &Quote, text: &str) -> Result<Self> {
        Ok(Self {
            id: quote.id,
            author: names.person(quote.author)?.map(|label| label.name.clone()).unwrap_or_default(),
            date: sent_at(quote).map_or("undated".into(), |at| at.strftime("%F %A").to_string()),
            subject: quote.subject.clone(),
            text: text.into(),
            quoted: String::new(),
        })
    }
}

fn sent_at(quote: &Quote) -> Option<Timestamp> {
    quote.sent_at.and_then(|at| Timestamp::from_microsecond(at).ok())
}

/// The start of the text that is not its author's own. "Approved" means nothing without it.
fn borrowed(message: &Message, bytes_max: usize) -> String {
    let Some(version) = message.current() else { return String::new() };
    let spans = version.spans.iter().filter_map(|span| version.text.get(span.start as usize..span.end as usize));
    let mut text = String::new();
    for word in spans.flat_map(str::split_whitespace).filter(|word| word.contains(char::is_alphanumeric)) {
        if text.len() + word.len() >= bytes_max {
            break;
        }
        text.extend([word, " "]);
    }
    text.trim_end().into()
}
