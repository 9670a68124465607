//! What of a message is shown to a model, or given as an answer?

use annals_archive::{Access, Message, Reader, Result};
use annals_proto::MessageId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::terms::{Terms, best_stretch, terms};
use crate::{markdown::one_line, quote::own_words};

const TEXT_BYTES_MAX: usize = 900;
const LABEL_CHARS_MAX: usize = 150;
/// The rest of a very long text is not searched for its best stretch.
const SEARCHED_BYTES_MAX: usize = 256 << 10;

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Source {
    pub id: MessageId,
    pub author: String,
    pub conversation: String,
    pub sent_at: Option<Timestamp>,
    pub subject: String,
    /// The author's own words, or the stretch of them that bears most on the matter.
    pub text: String,
    /// The attachment that `text` is from, if it is.
    pub file: Option<String>,
    /// `text` is someone else's words, which the author quoted or forwarded.
    pub quoted: bool,
    /// As the wiki has it.
    pub superseded_by: Option<MessageId>,
}

impl Source {
    /// `access` is that under which the message was read.
    pub(crate) fn of(reader: &Reader, access: &Access, message: &Message, wanted: &Terms) -> Result<Self> {
        let stretch = |text: &str| {
            best_stretch(&text[..text.floor_char_boundary(SEARCHED_BYTES_MAX)], wanted, TEXT_BYTES_MAX).to_owned()
        };
        let own = (stretch(&message.current().map(own_words).unwrap_or_default().0), None);
        let files = message.current().into_iter().flat_map(|version| &version.attachments);
        let files = files.map(|file| (stretch(&file.text), Some(Self::label(&file.name))));
        let worth = |(text, _): &(String, _)| (terms(text).intersection(wanted).count(), !text.is_empty());
        let (text, file) = files.chain([own]).max_by_key(worth).unwrap_or_default();
        Ok(Self { text, file, ..Self::without_text(reader, access, message)? })
    }

    pub(crate) fn without_text(reader: &Reader, access: &Access, message: &Message) -> Result<Self> {
        let author = message.row.author().map(|id| reader.person(id)).transpose()?.flatten();
        let place = message.row.conversations().find(|&id| access.covers(id));
        let place = place.map(|id| reader.conversation(id)).transpose()?.flatten();
        let label = |name: Option<String>| Self::label(&name.unwrap_or_default());
        Ok(Self {
            id: message.id,
            author: label(author.map(|author| author.name)),
            conversation: label(place.map(|place| place.name)),
            sent_at: message.row.sent_at().and_then(|at| Timestamp::from_microsecond(at).ok()),
            subject: label(message.current().map(|version| version.subject.clone())),
            text: String::new(),
            file: None,
            quoted: false,
            superseded_by: None,
        })
    }

    pub(crate) fn label(name: &str) -> String {
        one_line(name, LABEL_CHARS_MAX)
    }

    /// Such as `2026-03-14`.
    pub fn date(&self) -> String {
        self.sent_at.map_or("undated".into(), |at| at.strftime("%F").to_string())
    }

    /// Who said it, where, when and under what subject, in each way that a question or a claim might put that.
    pub(crate) fn setting(&self) -> String {
        let date = self.sent_at.map(|at| at.strftime("%F %A %B %b %-d %-m").to_string()).unwrap_or_default();
        let file = self.file.as_deref().unwrap_or_default();
        format!("{} {} {} {file} {date}", self.author, self.conversation, self.subject)
    }

    /// One line of JSON, so that no text can pass for another message.
    pub(crate) fn for_model(&self) -> String {
        let fields = [("author", &self.author), ("date", &self.date()), ("in", &self.conversation)];
        let newer = self.superseded_by.map(|id| id.to_string()).unwrap_or_default();
        let text = (if self.quoted { "quoted_from_someone_else" } else { "text" }, &self.text);
        let fields = fields.into_iter().chain([("superseded_by", &newer), ("subject", &self.subject), text]);
        let fields = fields.filter(|(_, value)| !value.is_empty());
        let fields: String = fields.map(|(name, value)| format!(",\"{name}\":{}", serde_json::json!(value))).collect();
        format!("{{\"id\":\"{}\"{fields}}}\n", self.id)
    }
}
