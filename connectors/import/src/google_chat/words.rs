//! How is a wording put together, and is there more in it than we read?

use annals_proto::{Unread, Version};

use crate::{json::Loose, lines};

/// Adds the text and files of `copy`, another message, after the author's own. If it has only files, their names stand
/// for it, so that it is still marked as a copy.
pub fn add_copy(version: &mut Version, copy: Version) {
    if copy.text.is_empty() {
        version.add_forward(&lines(copy.attachments.iter().map(|file| file.name.as_str())));
    } else {
        version.add_forward(&copy.text);
    }
    version.other_text = lines([&*version.other_text, &copy.other_text]);
    version.attachments.extend(copy.attachments);
    version.unread = version.unread.max(copy.unread);
}

/// Chat sends no empty message, so one that seems empty holds something that we did not find.
pub fn mark(version: &mut Version, is_understood: bool) {
    let is_empty = version.text.is_empty() && version.other_text.is_empty() && version.attachments.is_empty();
    if is_empty || !is_understood {
        version.set_unread(Unread::UnknownKind);
    }
}

pub fn is_text(value: Loose<'_>) -> bool {
    value.0.is_string() || value.0.is_null()
}
