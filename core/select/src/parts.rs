//! Which texts does a wording have, and what else can be asked of it?

use annals_proto::Version;

use crate::{Feature, Field};

/// Everything in a version that can be searched or matched.
pub fn texts_of(version: &Version) -> impl Iterator<Item = &str> {
    fields_of(version).map(|(_, text)| text)
}

/// The same, each with the field that names it, or `Anywhere`.
pub fn fields_of(version: &Version) -> impl Iterator<Item = (Field, &str)> {
    let own =
        [(Field::Subject, &version.subject), (Field::Anywhere, &version.text), (Field::Anywhere, &version.other_text)];
    let files =
        version.attachments.iter().flat_map(|file| [(Field::FileName, &file.name), (Field::Anywhere, &file.text)]);
    own.into_iter().chain(files).map(|(field, text)| (field, text.as_str())).filter(|(_, text)| !text.is_empty())
}

/// The original of a record in which we found no words. It may hold some all the same, and whoever purges or holds
/// by a word must reach it.
pub fn unread_original(version: &Version) -> Option<&str> {
    let original = version.original.as_ref().filter(|_| texts_of(version).next().is_none())?;
    str::from_utf8(&original.bytes).ok()
}

pub struct Part<'a> {
    pub text: &'a str,
    /// Not a quotation, a forwarded text, a signature or what is not shown.
    pub is_own: bool,
}

/// The subject, the pieces of the text, and the attachments. None is empty.
pub fn parts_of<'a>(version: &'a Version) -> Vec<Part<'a>> {
    let mut parts = Vec::new();
    let mut add = |is_own, text: &'a str| {
        if !text.is_empty() {
            parts.push(Part { text, is_own });
        }
    };
    add(true, &version.subject);
    let (text, mut done) = (&version.text, 0);
    // A span that began or ended inside a word would hide that word from the index.
    let is_between_words = |at: usize| {
        text.split_at_checked(at).is_some_and(|(before, after)| {
            before.is_empty()
                || after.is_empty()
                || before.ends_with(char::is_whitespace)
                || after.starts_with(char::is_whitespace)
        })
    };
    for (start, end) in version.spans.iter().map(|span| (span.start as usize, span.end as usize)) {
        if done <= start && start < end && is_between_words(start) && is_between_words(end) {
            add(true, &text[done..start]);
            add(false, &text[start..end]);
            done = end;
        }
    }
    add(true, &text[done..]);
    add(false, &version.other_text);
    for file in &version.attachments {
        add(true, &file.name);
        add(true, &file.text);
    }
    parts
}

/// Whether the wording has it. A reaction belongs to the message, and to no wording.
pub fn has(version: &Version, feature: Feature) -> bool {
    let in_own_text = |test: fn(&str) -> bool| parts_of(version).iter().any(|part| part.is_own && test(part.text));
    match feature {
        Feature::Link => in_own_text(has_link),
        Feature::Code => in_own_text(has_code),
        Feature::File => !version.attachments.is_empty(),
        Feature::Image => version.attachments.iter().any(|file| is_image(&file.name, &file.media_type)),
        Feature::Reaction => false,
    }
}

pub fn has_link(text: &str) -> bool {
    text.contains("://") || text.contains("www.")
}

pub fn has_code(text: &str) -> bool {
    memchr::memchr(b'`', text.as_bytes()).is_some()
}

fn is_image(name: &str, media_type: &str) -> bool {
    let is_image_ending = |ending: &str| {
        ["png", "jpg", "jpeg", "gif", "webp", "heic"].iter().any(|known| ending.eq_ignore_ascii_case(known))
    };
    media_type.starts_with("image/") || name.rsplit_once('.').is_some_and(|(_, ending)| is_image_ending(ending))
}
