//! In which form does this file hold mail, if it does?

use annals_extract::mail::headers::begins_with_headers;

use super::mbox;
use crate::File;

const PST_MAGIC: &[u8] = b"!BDN";
const COMPOUND_FILE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Mbox,
    /// One mail as it was sent: an `.eml`, or a file of a Maildir or loose tree.
    Single,
    /// Apple Mail's: a count of bytes, the mail, and a property list.
    Emlx,
    Pst,
    Msg,
}

/// `bytes` are the file's first bytes, and `text` the same in an encoding that includes ASCII.
pub(super) fn by_content(file: &File, bytes: &[u8], text: &[u8]) -> Option<Form> {
    if bytes.starts_with(PST_MAGIC) {
        return Some(Form::Pst);
    }
    if bytes.starts_with(COMPOUND_FILE_MAGIC) {
        // Old Word and Excel files begin the same way.
        return file.open().is_ok_and(annals_extract::mail::outlook::msg::is_message).then_some(Form::Msg);
    }
    let text = text.trim_ascii_start();
    let (first_line, rest) = text.split_at(memchr::memchr(b'\n', text).map_or(0, |end| end + 1));
    let is_count = !first_line.is_empty() && first_line.trim_ascii().iter().all(u8::is_ascii_digit);
    if mbox::begins_message(text) {
        Some(Form::Mbox)
    } else if is_count && begins_with_headers(rest) {
        Some(Form::Emlx)
    } else {
        begins_with_headers(text).then_some(Form::Single)
    }
}

/// What the file should be. If it is not, that is a fault to report and no reason to pass it over.
pub(super) fn by_name(file: &File) -> Option<Form> {
    let in_maildir = matches!(file.folder_name(), "cur" | "new") && has_maildir_name(file);
    let extensions = [("mbox", Form::Mbox), ("eml", Form::Single), ("emlx", Form::Emlx), ("pst", Form::Pst)];
    let named = extensions.iter().find(|(extension, _)| file.has_extension(extension));
    named.map(|&(_, form)| form).or(in_maildir.then_some(Form::Single))
}

/// Such as `1773522307.M1P2.host:2,S`.
pub(super) fn has_maildir_name(file: &File) -> bool {
    file.name().split_once('.').is_some_and(|(time, _)| time.len() >= 9 && time.bytes().all(|it| it.is_ascii_digit()))
}
