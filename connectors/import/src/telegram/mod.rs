//! What does a Telegram Desktop export say?
//!
//! Its result.json is streamed twice: for an `outline` of its chats, and then a `message` at a time.

pub mod ids;
mod message;
mod outline;
mod walk;
mod words;

use annals_proto::{Channel, Conversation};
use message::Chat;
use outline::Outline;
use walk::Found;
pub use words::{Words, rich_text};

use crate::{File, Format, ImportError, Importer, Job, Outcome, Probe, Tree};

/// Where the exporter puts media, beside result.json.
const MEDIA_FOLDERS: [&str; 10] = [
    "chats",
    "photos",
    "files",
    "video_files",
    "voice_messages",
    "round_video_messages",
    "stickers",
    "contacts",
    "profile_pictures",
    "stories",
];
const CHAT_TYPES: [&str; 8] = [
    "personal_chat",
    "bot_chat",
    "saved_messages",
    "private_group",
    "private_supergroup",
    "public_supergroup",
    "private_channel",
    "public_channel",
];

pub(crate) struct Telegram;

impl Importer for Telegram {
    fn format(&self) -> Format {
        Format::Telegram
    }

    fn recognises(&self, probe: &Probe<'_>) -> bool {
        let has = |key| probe.has_json_key(key);
        let has_chat_type = || CHAT_TYPES.iter().any(|kind| probe.text.contains(&format!("\"{kind}\"")));
        // An account's contacts can fill the whole probe.
        let is_account = has("personal_information") || has("about") && has("list") && probe.text.contains("Telegram");
        is_account || has("messages") && (has("date_unixtime") || has("from_id") && has("date") || has_chat_type())
    }

    fn advice(&self, probe: &Probe<'_>) -> Option<String> {
        let is_page = probe.text.contains("<title>Exported Data</title>")
            || probe.text.contains("class=\"message default clearfix");
        is_page.then(|| {
            "this is Telegram's HTML export, which has no chat or user ids, and times that can be an hour wrong; in Telegram \
             Desktop, export again with the format set to JSON (\"Machine-readable JSON\"), and import result.json or its folder"
                .into()
        })
    }

    fn side_files(&self, file: &File, tree: &Tree) -> Vec<String> {
        // Under another name it has been moved, and a folder called "files" beside it is somebody else's.
        let in_place = file.name().eq_ignore_ascii_case("result.json");
        let folders = MEDIA_FOLDERS.iter().filter(|_| in_place).map(|folder| format!("{}{folder}/", file.folder()));
        folders.filter(|folder| !tree.under(folder).is_empty()).collect()
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        job.each(files, read_file)
    }
}

fn read_file(file: &File, job: &mut Job<'_>) -> Outcome {
    let outline = Outline::of(file)?;
    let fallback_name = job.options.name.clone().unwrap_or_else(|| "Telegram chat".into());
    let mut current: Option<(usize, Chat)> = None;
    let mut missing_files = 0;
    let outcome = walk::walk(file.text()?, &mut |found| {
        let Found::Message { object, message } = found else { return Ok(()) };
        let chat = match &mut current {
            Some((known, chat)) if *known == object => chat,
            current => {
                let mut identity = outline.identify(object, &fallback_name);
                let members = std::mem::take(&mut identity.members);
                job.conversation(Channel::Telegram, Conversation { members, ..identity.conversation.clone() })?;
                &mut current.insert((object, Chat::new(identity))).1
            }
        };
        chat.add(&message, file, job)?;
        missing_files += std::mem::take(&mut chat.missing_files);
        Ok(())
    });
    if missing_files > 0 {
        job.notice(format!(
            "{}: {missing_files} attached file(s) are not in the export; their names were kept",
            file.path()
        ));
    }
    outcome
}
