//! What does one delivery hold?
//!
//! A message's key is its `wamid`. A conversation's key is the business number's id and the other party: a user
//! id, a phone number where none is given, or a group.

use annals_import::json::{Loose, Parsed};
use annals_proto::{
    Channel, Conversation, Deletion, Item, MessageKind, Micros, Original, Person, Reaction, Record, Version,
    Visibility, item::Subject,
};
use jiff::Timestamp;
use serde_json::Value;

use super::{
    content,
    people::{Numbers, party, user_key},
};
use crate::{
    Question, ReplyTo,
    payload::{self, day_of, unix_time},
    unreadable,
};

pub(super) const GROUP: &str = "group/";
const COMMAND: &str = "/ask ";

#[derive(Default)]
pub(super) struct Delivery {
    pub items: Vec<Item>,
    pub questions: Vec<Question>,
    pub media: Vec<Media>,
    /// What Meta says went wrong, by its code.
    pub errors: Vec<(&'static str, i64)>,
    /// Why the last placeholder among the items could not be read.
    pub unreadable: Option<String>,
}

/// A record whose one version has one attachment, yet to be fetched.
pub(super) struct Media {
    pub id: String,
    pub record: Record,
}

/// What the messages of one change share.
struct Scene<'a> {
    field: &'a str,
    value: Loose<'a>,
    number_id: String,
    business: Option<String>,
    numbers: Numbers,
}

impl Delivery {
    pub fn read(body: &[u8]) -> Self {
        let mut delivery = Self::default();
        if let Err(reason) = delivery.entries(body) {
            delivery.keep(body, reason);
        }
        delivery
    }

    fn entries(&mut self, body: &[u8]) -> Result<(), String> {
        let body = payload::parse(body)?;
        for entry in list(&body, "entry")? {
            for change in list(&payload::parse(entry)?, "changes")? {
                if let Err(reason) = self.change(&payload::parse(change)?) {
                    self.keep(&envelope(change), reason);
                }
            }
        }
        Ok(())
    }

    fn change(&mut self, change: &Parsed<'_>) -> Result<(), String> {
        let value = payload::parse(change.member("value").ok_or("a change has no value")?)?;
        let metadata = value.fields().get("metadata");
        let scene = Scene {
            field: change.fields().get("field").text(),
            value: value.fields(),
            number_id: metadata.get("phone_number_id").id().ok_or("a change names no business number")?,
            business: metadata.get("display_phone_number").id().map(|number| user_key(&number)),
            numbers: Numbers::of(value.fields()),
        };
        const KNOWN: [&str; 7] =
            ["messages", "message_echoes", "history", "groups", "state_sync", "statuses", "errors"];
        if !KNOWN.iter().any(|key| scene.value.get(key).0.is_array()) {
            return Err("a change is of an unknown kind".into());
        }
        let first = self.items.len();
        for raw in value.elements("messages").into_iter().chain(value.elements("message_echoes")) {
            self.message_or_keep(&scene, raw, None);
        }
        for chunk in value.elements("history") {
            for thread in payload::parse(chunk)?.elements("threads") {
                let thread = payload::parse(thread)?;
                let peer = thread.fields().get("id").id().map(|id| user_key(&id));
                let peer = peer.or_else(|| party(thread.fields().get("context"), "wa_id", "user_id"));
                thread.elements("messages").into_iter().for_each(|raw| self.message_or_keep(&scene, raw, peer.clone()));
            }
        }
        for raw in value.elements("groups") {
            if let Err(reason) = payload::parse(raw).and_then(|event| self.group_event(&scene, &event)) {
                self.keep_alone(&scene, "groups", raw, reason);
            }
        }
        for entry in scene.value.get("state_sync").list() {
            let (contact, at) = (entry.get("contact"), unix_time(entry.at(&["metadata", "timestamp"])));
            let known = party(contact, "phone_number", "user_id").map(|key| scene.numbers.person(&key));
            let name = contact.get("full_name").text().into();
            let named = known.map(|known| Person { name, as_of: at.unwrap_or(0), ..known });
            self.items.extend(named.map(|person| item(Subject::Person(person))));
        }
        let chats = self.items[first..].iter().filter_map(|item| match &item.subject {
            Some(Subject::Record(record)) => Some(record.conversation.as_ref()?.key.clone()),
            _ => None,
        });
        let ties = scene.numbers.ties(scene.value, &scene.number_id, chats.collect());
        self.items.splice(first..first, ties.into_iter().map(item));
        let failed = scene.value.get("statuses").list().filter(|status| status.get("status").text() == "failed");
        let troubles = failed.map(|status| ("a message from us was not delivered", status));
        let troubles = troubles.chain(scene.value.get("history").list().map(|chunk| ("history was not sent", chunk)));
        for (what, holder) in troubles.chain([("WhatsApp reports a fault", scene.value)]) {
            let codes = holder.get("errors").list().filter_map(|error| error.get("code").number());
            self.errors.extend(codes.map(|code| (what, code)));
        }
        Ok(())
    }

    fn message_or_keep(&mut self, scene: &Scene<'_>, raw: &[u8], peer: Option<String>) {
        if let Err(reason) = payload::parse(raw).and_then(|message| self.message(scene, &message, peer)) {
            self.keep_alone(scene, "messages", raw, reason);
        }
    }

    /// So that the placeholder holds no copy of its neighbours.
    fn keep_alone(&mut self, scene: &Scene<'_>, list: &str, raw: &[u8], reason: String) {
        let change = format!(
            r#"{{"field":{},"value":{{"metadata":{},"{list}":[{}]}}}}"#,
            Value::from(scene.field),
            scene.value.get("metadata").0,
            String::from_utf8_lossy(raw)
        );
        self.keep(&envelope(change.as_bytes()), reason);
    }

    fn message(&mut self, scene: &Scene<'_>, parsed: &Parsed<'_>, peer: Option<String>) -> Result<(), String> {
        let message = parsed.fields();
        let at = unix_time(message.get("timestamp"));
        let sender = party(message, "from", "from_user_id").map(|key| scene.person(&key, at));
        let is_ours = sender.as_ref().is_some_and(|sender| scene.is_business(&sender.key));
        let peer = message.get("group_id").id().map(|id| format!("{GROUP}{id}")).or(peer);
        let peer = peer.or_else(|| party(message, "to", "to_user_id").filter(|to| !scene.is_business(to)));
        let peer = peer.or_else(|| Some(sender.as_ref()?.key.clone())).ok_or("a message names no sender")?;
        let conversation = Some(scene.conversation(&peer, at));
        let about = |id: Loose<'_>| {
            let id = id.id().ok_or("a message has no id, or does not say which one it concerns")?;
            Ok::<_, String>(Record { key: id.clone(), origin_id: id, conversation, ..Record::default() })
        };
        let original = Some(parsed.original(&content::cuts(message).iter().map(String::as_str).collect::<Vec<_>>()));

        let kind = message.get("type").text();
        let body = message.get(kind);
        let (mut record, worded, edited_at) = match kind {
            "reaction" => {
                let reactions = reactions(sender, body.get("emoji").text(), at);
                self.items.push(item(Subject::Record(Record { reactions, ..about(body.get("message_id"))? })));
                return Ok(());
            }
            "revoke" => {
                let deletion = Some(Deletion { at, undone: false, original });
                let record = Record { deletion, author: sender, ..about(body.get("original_message_id"))? };
                self.items.push(item(Subject::Record(record)));
                return Ok(());
            }
            "edit" => (about(body.get("original_message_id"))?, body.get("message"), at),
            _ => (Record { sent_at: at, ..about(message.get("id"))? }, message, None),
        };
        let content::Content { kind, version, media_id } = content::read(worded);
        let is_fresh = scene.field == "messages" && !is_ours && edited_at.is_none() && media_id.is_none();
        let asked = version.text.strip_prefix(COMMAND).filter(|_| is_fresh).map(str::to_owned);
        record.author = sender;
        record.kind = kind.into();

        record.parent = worded.at(&["context", "id"]).id().unwrap_or_default();
        record.recipients.extend((is_ours && !peer.starts_with(GROUP)).then(|| scene.numbers.person(&peer)));
        record.versions.push(Version { edited_at, original, ..version });
        self.media.extend(media_id.filter(|id| !id.is_empty()).map(|id| Media { id, record: record.clone() }));
        // Never private, since the business's staff can see its chats.
        self.questions.extend(asked.map(|text| Question::of(&record, &text, false)));
        self.items.push(item(Subject::Record(record)));
        Ok(())
    }

    /// A group was made, changed, joined or left.
    fn group_event(&mut self, scene: &Scene<'_>, parsed: &Parsed<'_>) -> Result<(), String> {
        let event = parsed.fields();
        let peer = format!("{GROUP}{}", event.get("group_id").id().ok_or("a group event names no group")?);
        let (at, subject) = (unix_time(event.get("timestamp")), event.get("subject").text());
        let people = ["added_participants", "removed_participants"].into_iter().flat_map(|key| event.get(key).list());
        let people = people.filter_map(|it| it.get("user_id").or(it.get("wa_id")).or(it.get("input")).id());
        let conversation =
            Conversation { name: subject.into(), as_of: at.unwrap_or(0), ..scene.conversation(&peer, at) };
        let text = payload::lines([&event.get("type").text().replace('_', " ")[..], subject]);
        self.items.push(item(Subject::Record(Record {
            key: format!("{peer}/{}", payload::digest(event)),
            conversation: Some(conversation),
            sent_at: at,
            kind: MessageKind::System.into(),
            mentions: people.map(|id| scene.numbers.person(&user_key(&id))).collect(),
            versions: vec![Version { text, original: Some(parsed.original(&["invite_link"])), ..Version::default() }],
            ..Record::default()
        })));
        Ok(())
    }

    fn keep(&mut self, body: &[u8], reason: String) {
        self.items.push(unreadable::keep(Channel::Whatsapp, payload::without(body, &content::delivery_cuts())));
        self.unreadable = Some(reason);
    }
}

impl Scene<'_> {
    fn is_business(&self, key: &str) -> bool {
        Some(self.numbers.person(key).address) == self.business
    }

    fn person(&self, key: &str, at: Option<Micros>) -> Person {
        let known = self.numbers.person(key);
        let is_theirs =
            |it: &Loose<'_>| party(*it, "wa_id", "user_id").is_some_and(|id| id == known.key || id == known.address);
        let contact = self.value.get("contacts").list().find(is_theirs);
        let name = contact.map(|it| it.at(&["profile", "name"]).or(it.at(&["profile", "username"])).text());
        Person { name: name.unwrap_or_default().into(), as_of: name.map_or(0, |_| day_of(at)), ..known }
    }

    fn conversation(&self, peer: &str, at: Option<Micros>) -> Conversation {
        let key = |peer: &str| format!("{}/{peer}", self.number_id);
        if peer.starts_with(GROUP) {
            return Conversation { key: key(peer), visibility: Visibility::Private.into(), ..Conversation::default() };
        }
        let other = self.person(peer, at);
        let members = [peer].into_iter().chain(self.business.as_deref()).map(|it| self.numbers.person(it)).collect();
        let name = [&other.name, &other.address].into_iter().find(|it| !it.is_empty()).unwrap_or(&other.key).clone();
        let (key, as_of) = (key(&other.key), other.as_of);
        Conversation { key, name, as_of, members, visibility: Visibility::Direct.into(), ..Conversation::default() }
    }
}

/// The business number's id and the other party, from a conversation's key.
pub(super) fn parties(conversation: &str) -> Option<(&str, &str)> {
    conversation.split_once('/').filter(|(number_id, _)| number_id.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The number from which a message to the business came, if it shows one.
pub(super) fn sender_number(to: &ReplyTo) -> Option<String> {
    let message = payload::parse(&to.original).ok()?;
    let from = message.fields().get("from").id().filter(|_| !message.fields().get("to").has_content())?;
    Some(user_key(&from)).filter(|key| key.starts_with('+'))
}

/// A reply of ours, which the API will not report.
pub(super) fn sent(number_id: &str, to: &ReplyTo, id: &str, text: &str, request: &Value) -> Record {
    let original = Original { bytes: request.to_string().into(), ..Original::default() };
    Record {
        key: id.into(),
        origin_id: id.into(),
        conversation: Some(Conversation { key: to.conversation.clone(), ..Conversation::default() }),
        author: Some(Person { key: format!("bot/{number_id}"), name: "Annals".into(), bot: true, ..Person::default() }),
        sent_at: Some(Timestamp::now().as_microsecond()),
        parent: to.origin_id.clone(),
        versions: vec![Version { text: text.into(), original: Some(original), ..Version::default() }],
        ..Record::default()
    }
}

/// A person has one reaction to a message, so each withdraws their earlier ones, which it does not name.
fn reactions(person: Option<Person>, emoji: &str, at: Option<Micros>) -> Vec<Reaction> {
    let withdrawal = Reaction { person: person.clone(), emoji: String::new(), at, removed: true };
    let new = (!emoji.is_empty()).then(|| Reaction { person, emoji: emoji.into(), at, removed: false });
    [withdrawal].into_iter().chain(new).collect()
}

fn item(subject: Subject) -> Item {
    Item { channel: Channel::Whatsapp.into(), subject: Some(subject), posted: false }
}

fn list<'a>(parsed: &'a Parsed<'_>, key: &str) -> Result<Vec<&'a [u8]>, String> {
    parsed.fields().get(key).0.is_array().then(|| parsed.elements(key)).ok_or_else(|| format!("{key} is not a list"))
}

fn envelope(change: &[u8]) -> Vec<u8> {
    [br#"{"entry":[{"changes":["#, change, b"]}]}"].concat()
}
