//! Which chats does the file hold, and whose account is it?
//!
//! This first pass parses only a few messages of each chat. It lets a chat's name stand after its messages.

use std::{collections::HashMap, io};

use annals_proto::{Conversation, Micros, Person, Visibility};

use super::{
    ids::{self, Peer},
    walk::{Found, walk},
};
use crate::{
    File,
    json::{Element, Parsed},
};

#[derive(Default)]
pub struct Outline {
    chats: HashMap<usize, Heading>,
    owner: Option<i64>,
    /// The newest time in the file, which is when its names held.
    pub as_of: Micros,
}

#[derive(Default)]
struct Heading {
    name: String,
    kind: String,
    id: Option<i64>,
    /// Its senders' ids are numbers. Unknown until a message has a sender.
    is_old: Option<bool>,
    /// The first two users who write.
    writers: Vec<i64>,
}

/// A chat, as records refer to it.
pub struct Identity {
    pub peer: Option<Peer>,
    pub conversation: Conversation,
    pub members: Vec<Person>,
    /// What its messages' keys begin with.
    pub scope: String,
}

impl Outline {
    /// A fault further on in the file is left for the second pass to report.
    pub fn of(file: &File) -> io::Result<Self> {
        let mut outline = Self::default();
        let mut last = (0, Vec::new());
        let _ = walk(file.text()?, &mut |found| {
            match found {
                Found::Field { object, key, value } => outline.add_field(object, key, &value),
                Found::Message { object, message } => {
                    if std::mem::replace(&mut last.0, object) != object {
                        outline.note_time(&last.1);
                    }
                    message.bytes.clone_into(&mut last.1);
                    outline.chats.entry(object).or_default().add_message(&message);
                }
            }
            Ok(())
        });
        outline.note_time(&last.1);
        Ok(outline)
    }

    fn add_field(&mut self, object: usize, key: &str, value: &Element<'_>) {
        let Ok(value) = Parsed::of(value) else { return };
        let (value, heading) = (value.fields(), self.chats.entry(object).or_default());
        match key {
            "name" => heading.name = value.text().to_owned(),
            "type" => heading.kind = value.text().to_owned(),
            "id" => heading.id = value.number(),
            _ => self.owner = value.get("user_id").number(),
        }
    }

    fn note_time(&mut self, message: &[u8]) {
        let Ok(message) = Parsed::of(&Element { bytes: message, line: 0 }) else { return };
        let stated = message.fields().get("date_unixtime").number().and_then(super::message::from_seconds);
        self.as_of = self.as_of.max(stated.or(message.fields().get("date").utc_time()).unwrap_or(0));
    }

    /// `fallback_name` serves a chat that has neither a name nor an id.
    pub fn identify(&self, object: usize, fallback_name: &str) -> Identity {
        let unknown = Heading::default();
        let heading = self.chats.get(&object).unwrap_or(&unknown);
        let peer = heading.id.map(|id| Peer::chat(&heading.kind, id, heading.is_old == Some(true)));
        let name = match (heading.name.as_str(), heading.kind.as_str(), peer) {
            ("", "saved_messages", _) => "Saved Messages".to_owned(),
            ("", "replies", _) => "Replies".to_owned(),
            ("", "verification_codes", _) => "Verification Codes".to_owned(),
            ("", _, Some(peer)) => format!("Chat {}", peer.bot_api_id()),
            ("", _, None) => fallback_name.to_owned(),
            (name, ..) => name.to_owned(),
        };
        let scope = peer.map_or_else(|| format!("named/{name}"), |peer| peer.bot_api_id().to_string());
        let (mut key, mut members) = (scope.clone(), Vec::new());
        if let Some(Peer::User(other)) = peer {
            // Two colleagues' chats with one customer are two conversations.
            let owner = self.owner.or_else(|| heading.writers.iter().copied().find(|writer| *writer != other));
            key = owner.map_or(key, |owner| ids::direct_key(owner, other));
            let ids = owner.filter(|owner| *owner != other).into_iter().chain([other]);
            members = ids.map(|id| Person { key: id.to_string(), ..Person::default() }).collect();
        }
        let visibility = match heading.kind.split_once('_') {
            Some(("public", _)) => Visibility::Open,
            Some(("private", _)) => Visibility::Private,
            _ if heading.kind.is_empty() => Visibility::Unstated,
            _ => Visibility::Direct,
        };
        let conversation =
            Conversation { key, name, visibility: visibility.into(), as_of: self.as_of, ..Conversation::default() };
        Identity { peer, conversation, members, scope }
    }
}

impl Heading {
    fn add_message(&mut self, message: &Element<'_>) {
        let may_be_personal = matches!(self.kind.as_str(), "" | "personal_chat" | "bot_chat");
        if self.is_old.is_some() && (self.writers.len() == 2 || !may_be_personal) {
            return;
        }
        let Ok(message) = Parsed::of(message) else { return };
        let fields = message.fields();
        let Some(sender) = fields.get("from_id").or(fields.get("actor_id")).present() else { return };
        self.is_old.get_or_insert(sender.number().is_some() && !fields.get("date_unixtime").has_content());
        if let Some(Peer::User(id)) = Peer::of(sender)
            && !self.writers.contains(&id)
        {
            self.writers.push(id);
        }
    }
}
