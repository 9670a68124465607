//! Which conversation does each saved `chatMessage` belong to, and which replies are nested in it?

use annals_proto::{Channel, Conversation, Reading};
use serde_json::Value;

use super::{directory::Directory, graph};
use crate::{
    File, Job, Outcome,
    json::{self, Element, Loose, Parsed},
};

const LIST_KEYS: [&str; 4] = ["value", "messages", "chats", "channels"];

/// Where a message is, if it does not say so itself.
#[derive(Clone, Default)]
struct Surroundings {
    place: Option<String>,
    /// What a script wrote beside the list.
    name: Option<String>,
    root: Option<String>,
}

struct Reader<'a, 'j> {
    file: &'a File,
    directory: &'a mut Directory,
    job: &'a mut Job<'j>,
}

pub fn read(file: &File, directory: &mut Directory, job: &mut Job<'_>) -> Outcome {
    let mut reader = Reader { file, directory, job };
    json::each_listed(file.text()?, &LIST_KEYS, &mut |element, around| {
        reader.message(element, &Surroundings::of(around))
    })
}

impl Surroundings {
    fn of(wrapper: &Value) -> Self {
        let wrapper = Loose(wrapper);
        let context = wrapper.get("@odata.context").text();
        let id = wrapper.get("chatId").or(wrapper.get("channelId")).or(wrapper.get("id")).id();
        let root = context.split_once("messages('").and_then(|(_, rest)| rest.split_once("')/replies"));
        Self {
            place: graph::place_in_path(context).or(id.filter(|id| id.starts_with("19:"))),
            name: wrapper.get("topic").or(wrapper.get("displayName")).id(),
            root: root.map(|(id, _)| id.to_owned()),
        }
    }
}

impl Reader<'_, '_> {
    fn message(&mut self, element: &Element<'_>, around: &Surroundings) -> Outcome {
        let message = match Parsed::of(element) {
            Ok(message) => message,
            Err(reason) => {
                self.job.reject(element.place(), reason);
                return Ok(());
            }
        };
        let fields = message.fields();
        let place = graph::place(fields).or_else(|| around.place.clone());
        let place = place.or_else(|| graph::place_in_path(fields.get("@odata.context").text()));
        let told_name = self.job.options.name.clone();
        let (conversation, reading) = match &place {
            Some(id) => {
                (self.directory.conversation(id, around.name.as_deref().or(told_name.as_deref())), Reading::Stated)
            }
            None => self.unplaced(told_name, around),
        };
        match graph::record(&message, conversation, around.root.as_deref()) {
            Ok(mut record) => {
                if place.is_none() {
                    // Finds it again under another name.
                    let author = record.author.as_ref().map_or("", |author| &author.key);
                    record.aliases.push(format!("unplaced/{}/{author}/{}", record.origin_id, record.sent_at()));
                }
                record.set_reading(reading);
                self.directory.note(&mut record, fields);
                self.job.record(Channel::Teams, record)?;
            }
            Err(reason) => self.job.reject(element.place(), reason),
        }

        if fields.get("replies@odata.nextLink").has_content() {
            self.job.notice(format!("{}: some threads have more replies than were saved", self.file.path()));
        }
        // A reply has no replies of its own, which also bounds this.
        let Some(replies) = message.member("replies").filter(|_| around.root.is_none()) else { return Ok(()) };
        let inside =
            Surroundings { place, name: around.name.clone(), root: Some(fields.get("id").id().unwrap_or_default()) };
        let lines_before = message.bytes[..replies.as_ptr().addr() - message.bytes.as_ptr().addr()]
            .iter()
            .filter(|byte| **byte == b'\n');
        let start = element.line + lines_before.count() as u64 - 1;
        json::each_listed(replies, &["value"], &mut |reply, _| {
            self.message(&Element { bytes: reply.bytes, line: start + reply.line }, &inside)
        })
    }

    /// Older Graph versions and trimmed files do not say where their messages were posted.
    fn unplaced(&mut self, told_name: Option<String>, around: &Surroundings) -> (Conversation, Reading) {
        let reading = if told_name.is_some() { Reading::Told } else { Reading::Assumed };
        let name = told_name.or_else(|| around.name.clone()).unwrap_or_else(|| {
            let (path, name) = (self.file.path(), self.file.name());
            self.job.notice(format!("{path} does not say which chat or channel it is, so that was named after the file; import again with --name to change it"));
            name.rsplit_once('.').map_or(name, |(stem, _)| stem).to_owned()
        });
        (Conversation { key: format!("named/{name}"), name, ..Conversation::default() }, reading)
    }
}
