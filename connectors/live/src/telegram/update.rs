//! Which records does one update become?
//!
//! Supergroups and channels number their messages for everybody, so their keys are an export's. Elsewhere the numbers
//! are one account's own, and the key names that account: the bot, or a business connection.

use annals_import::{
    json::{Loose, Parsed},
    telegram::ids,
};
use annals_proto::{
    Conversation, Deletion, Forward, Listing, MessageKind, Micros, Original, Person, Reaction, Record, Version,
    Visibility,
};

use super::{
    content::{self, File},
    ephemeral,
};
use crate::payload::{self, day_of, unix_time};

/// Who received the update.
#[derive(Clone, Copy)]
pub(super) struct Receiver {
    pub bot_id: i64,
    /// The account behind the update's business connection, if it has one that is known.
    pub owner: Option<i64>,
}

#[derive(Default)]
pub(super) struct Update {
    pub records: Vec<Record>,
    /// The attachments of the first record's version, in order.
    pub files: Vec<File>,
}

/// The one field beside `update_id`, and its name.
pub(super) fn subject(update: Loose<'_>) -> Option<(&str, Loose<'_>)> {
    update.0.as_object()?.iter().find(|(key, _)| *key != "update_id").map(|(key, value)| (key.as_str(), Loose(value)))
}

pub(super) fn read(update: &Parsed<'_>, receiver: Receiver) -> Result<Update, String> {
    let (kind, _) = subject(update.fields()).ok_or("the update is empty")?;
    let body = payload::parse(update.member(kind).ok_or("the update is empty")?)?;
    let chat = || Chat::of(kind, body.fields(), receiver);
    let records = match kind.strip_prefix("edited_").unwrap_or(kind) {
        "message" | "channel_post" | "business_message" | "guest_message" => {
            return chat()?.message(&body, receiver.bot_id);
        }
        "message_reaction" | "message_reaction_count" => chat()?.reactions(body.fields())?.into_iter().collect(),
        "deleted_business_messages" => chat()?.deletions(body.fields()),
        "chat_member" | "my_chat_member" => vec![chat()?.membership(&body, kind == "my_chat_member")],
        "business_connection" => Vec::new(),
        _ => return Err("the update is of an unknown kind".into()),
    };
    Ok(Update { records, files: Vec::new() })
}

/// From a message's original, which does not say which bot received it.
pub(crate) fn reread(message: &Parsed<'_>) -> Option<Record> {
    let chat = Chat::of("message", message.fields(), Receiver { bot_id: 0, owner: None }).ok()?;
    chat.message(message, 0).ok()?.records.pop()
}

/// What is kept of an unreadable update: itself, and which bot received it.
pub(super) fn wrapped(raw: &[u8], bot_id: i64) -> Original {
    let mut paths = Vec::new();
    if let Ok(update) = payload::parse(raw)
        && let Some((kind, body)) = subject(update.fields())
    {
        find_cuts(body, &format!("update.{kind}."), &mut paths);
    }
    let wrapped = [format!(r#"{{"bot_id":{bot_id},"update":"#).as_bytes(), raw, b"}"].concat();
    payload::without(&wrapped, &paths)
}

fn original(body: &Parsed<'_>) -> Option<Original> {
    let mut paths = Vec::new();
    find_cuts(body.fields(), "", &mut paths);
    Some(payload::without(&body.bytes, &paths))
}

/// Links that let anyone in, and copies of the chat's other messages. Those are embedded in many places, so they are
/// known by their shape, which a forward's origin has too.
fn find_cuts(value: Loose<'_>, prefix: &str, paths: &mut Vec<String>) {
    for (key, member) in value.0.as_object().into_iter().flatten() {
        let member = Loose(member);
        let is_message =
            ["message_id", "chat", "date"].iter().all(|it| member.get(it).has_content()) && !key.ends_with("origin");
        if is_message || key == "invite_link" || key == "quote" && !content::quotes_another_chat(value) {
            paths.push(format!("{prefix}{key}"));
        } else if member.0.is_object() {
            find_cuts(member, &format!("{prefix}{key}."), paths);
        }
    }
}

struct Chat {
    id: i64,
    /// Whose numbering its messages have. `None` where it is everybody's.
    scope: Option<String>,
    /// Set where the numbering is that of a business account, and so of its export.
    is_business: bool,
    conversation: Conversation,
}

impl Chat {
    fn of(kind: &str, body: Loose<'_>, receiver: Receiver) -> Result<Self, String> {
        let chat = body.get("chat");
        let id = chat.get("id").number().ok_or("the update names no chat")?;
        let (is_shared, is_business) =
            (matches!(chat.get("type").text(), "supergroup" | "channel"), kind.contains("business"));
        let own_id = if is_business { receiver.owner } else { Some(receiver.bot_id) };
        let scope = match body.get("guest_query_id").id() {
            _ if is_business => Some(format!("business/{}", body.get("business_connection_id").text())),
            _ if is_shared => None,
            Some(query) => Some(format!("guest/{query}")),
            None => Some(format!("bot/{}", receiver.bot_id)),
        };
        let (key, visibility, members) = match (chat.get("type").text(), own_id) {
            ("private", _) if kind == "guest_message" => (format!("guest/{id}"), Visibility::Direct, vec![id]),
            ("private", Some(own_id)) => (ids::direct_key(own_id, id), Visibility::Direct, vec![own_id, id]),
            ("private", None) => (format!("{}/{id}", scope.as_deref().unwrap_or("")), Visibility::Direct, vec![id]),
            _ if chat.get("username").has_content() => (id.to_string(), Visibility::Open, Vec::new()),
            _ => (id.to_string(), Visibility::Private, Vec::new()),
        };
        let conversation = Conversation {
            key,
            name: content::name(chat),
            visibility: visibility.into(),
            members: members.iter().map(reference).collect(),
            as_of: day_of(unix_time(body.get("edit_date").or(body.get("date")))),
            ..Conversation::default()
        };
        Ok(Self { id, scope, is_business, conversation })
    }

    fn key(&self, message_id: i64) -> String {
        match &self.scope {
            Some(scope) => format!("{scope}/{}/{message_id}", self.id),
            None => ids::shared_key(self.id, message_id),
        }
    }

    fn record(&self, message_id: i64) -> Record {
        // A business account keeps its numbering when it connects the bot anew.
        let lasting = self.is_business.then(|| format!("account/{}/{message_id}", self.lasting_name()));
        Record {
            key: self.key(message_id),
            aliases: lasting.into_iter().collect(),
            origin_id: message_id.to_string(),
            conversation: Some(self.conversation.clone()),
            ..Record::default()
        }
    }

    /// Differs between the two ends of one chat, as their numbering does.
    fn lasting_name(&self) -> String {
        format!("{}/{}", self.conversation.key, self.id)
    }

    fn message(&self, body: &Parsed<'_>, bot_id: i64) -> Result<Update, String> {
        let message = body.fields();
        let id = message.get("message_id").number().ok_or("the message has no id")?;
        let (sent_at, edited_at) = (unix_time(message.get("date")), unix_time(message.get("edit_date")));
        let content::Content { kind, version, mentions, files } = content::read(message);
        let mut record = self.record(id);
        if id == 0 {
            // Telegram has not numbered it yet.
            (record.key, record.aliases) = (format!("{}/{}", record.key, payload::digest(message)), Vec::new());
        } else if let Some(sent_at) = sent_at.filter(|_| self.is_business) {
            record.aliases.push(ids::account_key(self.id, id, sent_at / 1_000_000));
        }
        let topic = message.get("message_thread_id").number().filter(|_| message.get("is_topic_message").is_true());
        // In a topic, a message that answers nothing is said to answer the topic's first.
        let parent = message
            .at(&["reply_to_message", "message_id"])
            .number()
            .filter(|&parent| parent != 0 && Some(parent) != topic);
        record.parent = parent.map(|parent| self.key(parent)).unwrap_or_default();
        record.thread = topic.filter(|&topic| topic != id).map(|topic| self.key(topic)).unwrap_or_default();
        if let Some(conversation) = ephemeral::conversation(message, &self.conversation, bot_id) {
            if let Some(key) = ephemeral::key(message, &conversation) {
                // Format 1 stored it under that one.
                let unnumbered = std::mem::replace(&mut record.key, key);
                record.aliases.extend((id == 0).then_some(unnumbered));
            }
            record.parent = ephemeral::key(message.get("reply_to_message"), &conversation).unwrap_or(record.parent);
            record.conversation = Some(conversation);
            record.aside_in.clone_from(&self.conversation.key);
        }
        // Beside either of the first two, `from` is a stand-in.
        let author = message.get("sender_business_bot").or(message.get("sender_chat")).or(message.get("from"));
        record.author = person(author.or(message.get("chat")), edited_at.or(sent_at));
        record.mentions = mentions.iter().map(reference).collect();
        let origins = [message.get("forward_origin"), message.get("external_reply")];
        record.forwarded = origins.into_iter().filter_map(Loose::present).map(forward).collect();
        record.files_are_forwarded =
            origins[0].has_content() || origins[1].has_content() && content::files(message).is_empty();
        (record.sent_at, record.kind) = (sent_at, kind.into());
        record.versions.push(Version { edited_at, original: original(body), ..version });
        Ok(Update { records: vec![record], files })
    }

    /// One person's, before and after, or all that were given anonymously.
    fn reactions(&self, body: Loose<'_>) -> Result<Option<Record>, String> {
        let id = body.get("message_id").number().ok_or("the reaction names no message")?;
        let at = unix_time(body.get("date"));
        let person = person(body.get("user").or(body.get("actor_chat")), at);
        let emoji = |kind: Loose<'_>| kind.get("emoji").or(kind.get("type")).text().to_owned();
        let (before, after): (Vec<_>, Vec<_>) = match body.get("reactions").present() {
            // The empty one withdraws all that came earlier.
            Some(counts) => (vec![String::new()], counts.list().map(|count| emoji(count.get("type"))).collect()),
            None => (
                body.get("old_reaction").list().map(emoji).collect(),
                body.get("new_reaction").list().map(emoji).collect(),
            ),
        };
        let changes =
            [(&before, &after, true), (&after, &before, false)].into_iter().flat_map(|(these, those, removed)| {
                these.iter().filter(|emoji| !those.contains(emoji)).map(move |emoji| (emoji.clone(), removed))
            });
        let reactions: Vec<_> =
            changes.map(|(emoji, removed)| Reaction { person: person.clone(), emoji, at, removed }).collect();
        Ok((!reactions.is_empty()).then(|| Record { reactions, ..self.record(id) }))
    }

    fn deletions(&self, body: Loose<'_>) -> Vec<Record> {
        let ids = body.get("message_ids").list().filter_map(Loose::number);
        ids.map(|id| Record { deletion: Some(Deletion::default()), ..self.record(id) }).collect()
    }

    /// Large groups announce no joins, so these are the only trace of them.
    fn membership(&self, body: &Parsed<'_>, is_the_bots: bool) -> Record {
        let change = body.fields();
        let (member, at) = (change.at(&["new_chat_member", "user"]), unix_time(change.get("date")));
        let [before, after] = ["old_chat_member", "new_chat_member"].map(|key| change.at(&[key, "status"]).text());
        let is_in = matches!(after, "creator" | "administrator" | "member")
            || change.at(&["new_chat_member", "is_member"]).is_true();
        let (listing, members) = match (is_in, member.get("id").number()) {
            // Telegram tells only an administrator who leaves.
            _ if is_the_bots && before == "administrator" && after != before => (Listing::Refused, None),
            (true, id) => (Listing::Joined, id),
            (false, id) => (Listing::Left, id),
        };
        let text = format!("membership of {}: {before} to {after}", content::name(member));
        Record {
            key: format!("{}/member/{}", self.conversation.key, payload::digest(change)),
            conversation: Some(Conversation {
                members: members.iter().map(reference).collect(),
                listing: listing.into(),
                as_of: at.unwrap_or_default(),
                ..self.conversation.clone()
            }),
            author: person(change.get("from"), at),
            sent_at: at,
            kind: MessageKind::System.into(),
            mentions: person(member, at).into_iter().collect(),
            versions: vec![Version { text, original: original(body), ..Version::default() }],
            ..Record::default()
        }
    }
}

/// Telegram gives the message's id only if it is in a channel or a supergroup, and its author unless they hide.
fn forward(shown: Loose<'_>) -> Forward {
    let place = shown.at(&["chat", "id"]).number().zip(shown.get("message_id").number());
    let origin = shown.get("origin").or(shown);
    Forward {
        key: place.map(|(chat, id)| ids::shared_key(chat, id)).unwrap_or_default(),
        author: origin.get("sender_user").or(origin.get("sender_chat")).get("id").id().unwrap_or_default(),
        number: origin.get("date").id().unwrap_or_default(),
    }
}

fn reference(id: &i64) -> Person {
    Person { key: id.to_string(), ..Person::default() }
}

fn person(peer: Loose<'_>, at: Option<Micros>) -> Option<Person> {
    let known = reference(&peer.get("id").number()?);
    Some(Person { name: content::name(peer), bot: peer.get("is_bot").is_true(), as_of: day_of(at), ..known })
}
