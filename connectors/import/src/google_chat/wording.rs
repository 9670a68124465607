//! What does one wording of a Takeout's message say?

use annals_proto::{Attachment, Version};

use super::{api, group, words};
use crate::json::Loose;

pub const EARLIER: &str = "previous_message_versions";
pub const QUOTED: &str = "quoted_message_metadata";
/// Those that we read, or that only describe what we read.
const FIELDS: &str = "annotations attached_files created_date creator deleted_date deletion_metadata \
    forwarded_metadata message_id message_labels message_state previous_message_versions quote_type \
    quoted_message_metadata reactions text topic_id updated_date";
const ANNOTATION_FIELDS: &str = "custom_emoji_metadata drive_metadata format_metadata gsuite_integration_metadata \
    interaction_data length slash_command_metadata start_index url_metadata user_mention_metadata \
    video_call_metadata youtube_metadata";
const INTEGRATIONS: &str = "calendar_event_data call_data tasks_data";

/// A message or one of its earlier versions.
pub struct Wording<'a> {
    pub fields: Loose<'a>,
    /// Its copy of a quoted message is kept.
    pub keeps_copy: bool,
}

impl<'a> Wording<'a> {
    pub fn cuts(&self) -> &'static [&'static str] {
        if self.keeps_copy { &["reactions", EARLIER] } else { &["reactions", QUOTED, EARLIER] }
    }

    /// The `export_name` of each file, by its index among the attachments.
    pub fn files(&self) -> Vec<(usize, &'a str)> {
        let names = |part: Loose<'a>| part.get("attached_files").list().map(|file| file.get("export_name").text());
        let mut files: Vec<_> = names(self.fields).enumerate().collect();
        if self.keeps_copy {
            files.extend((attachments(self.fields).len()..).zip(names(self.fields.get(QUOTED))));
        }
        files
    }

    /// Also whether the platform wrote it.
    pub fn read(&self) -> (Version, bool) {
        let (mut own, is_system) = version(self.fields);
        let quoted = self.fields.get(QUOTED);
        if self.keeps_copy {
            words::add_copy(&mut own, version(quoted).0);
        }
        words::mark(&mut own, is_understood(self.fields) && (!self.keeps_copy || is_understood(quoted)));
        (own, is_system)
    }
}

/// Who said what, by which a copy is matched to its message.
pub fn fingerprint(creator: Loose<'_>, wording: Loose<'_>) -> blake3::Hash {
    let author = group::person(creator).map(|author| author.key);
    let files: Vec<_> = attachments(wording).into_iter().map(|file| file.name).collect();
    blake3::hash(format!("{author:?} {files:?} {}", wording.get("text").text().trim()).as_bytes())
}

/// A call, task or event that has no text, only an annotation, is the platform's.
fn version(wording: Loose<'_>) -> (Version, bool) {
    let (mut notes, mut previews) = (Vec::new(), Vec::new());
    for annotation in wording.get("annotations").list() {
        for integration in ["video_call_metadata", "gsuite_integration_metadata"] {
            annotation.get(integration).gather(&["title", "description", "call_status", "meeting_url"], &mut notes);
        }
        annotation.get("url_metadata").gather(&["title", "snippet"], &mut previews);
    }
    let mut text = wording.get("text").text().to_owned();
    let is_system = text.is_empty() && !notes.is_empty();
    if is_system {
        text = crate::lines(notes.drain(..));
    }
    let other_text = crate::lines(notes.into_iter().chain(previews));
    (Version { text, other_text, attachments: attachments(wording), ..Version::default() }, is_system)
}

fn attachments(wording: Loose<'_>) -> Vec<Attachment> {
    let file = |file: Loose<'_>| Attachment {
        name: file.get("original_name").or(file.get("export_name")).text().into(),
        ..Attachment::default()
    };
    let link = |annotation: Loose<'_>| {
        let drive = annotation.get("drive_metadata");
        let url = api::drive_url(&drive.get("id").id()?);
        Some(Attachment { name: drive.get("title").text().into(), url, ..Attachment::default() })
    };
    let links = wording.get("annotations").list().filter_map(link);
    wording.get("attached_files").list().map(file).chain(links).collect()
}

fn is_understood(wording: Loose<'_>) -> bool {
    let is_known = |annotation: Loose<'_>| {
        !annotation.has_unknown_content(&[ANNOTATION_FIELDS])
            && !annotation.get("gsuite_integration_metadata").has_unknown_content(&[INTEGRATIONS])
    };
    !wording.has_unknown_content(&[FIELDS])
        && words::is_text(wording.get("text"))
        && wording.get("annotations").list().all(is_known)
}
