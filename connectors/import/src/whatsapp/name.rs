//! What is the chat called? An export has no id for it, so its name is all that ties two exports together.

use unicode_normalization::UnicodeNormalization;

use super::body::without_marks;

/// What stands before and after the chat's name in an export's file name.
const AFFIXES: [(&str, &str); 25] = [
    ("whatsapp chat - ", ""),
    ("whatsapp chat with ", ""),
    ("whatsapp chat mit ", ""),
    ("whatsapp-chat mit ", ""),
    ("whatsapp-chat met ", ""),
    ("whatsapp-chat med ", ""),
    ("whatsapp-chatt med ", ""),
    ("chat de whatsapp con ", ""),
    ("chat whatsapp con ", ""),
    ("chat whatsapp dengan ", ""),
    ("discussion whatsapp avec ", ""),
    ("conversa do whatsapp com ", ""),
    ("conversa no whatsapp com ", ""),
    ("czat whatsapp z ", ""),
    ("чат whatsapp с контактом ", ""),
    ("чат whatsapp с ", ""),
    ("دردشة في واتساب مع ", ""),
    ("צ'אט whatsapp עם ", ""),
    ("与", "的 whatsapp 聊天"),
    ("與", "的 whatsapp 對話"),
    ("", " ile whatsapp sohbeti"),
    ("", "とのwhatsappチャット"),
    ("", "님과의 whatsapp 대화"),
    ("whatsapp-keskustelu: ", ""),
    ("whatsapp chat ", ""),
];
const EXTENSIONS: [&str; 5] = [".gz", ".tgz", ".tar", ".zip", ".txt"];

/// The name that WhatsApp itself put in the file's name, or in that of the zip or folder around it.
pub fn exported(path: &str) -> Option<String> {
    let mut parts = path.rsplit('/');
    let file = parts.next()?;
    // A file that someone has named is not called after the folder that it happens to lie in.
    let around = parts.take(if is_nameless(&stem(file)) { 3 } else { 0 });
    [file].into_iter().chain(around).find_map(|part| without_affixes(&stem(part)))
}

/// The name that someone gave the file, or its zip. A mere folder does not count: it may be "Downloads".
pub fn given(path: &str) -> Option<String> {
    let mut parts = path.rsplit('/');
    let file = parts.next();
    let zips = parts.take(3).filter(|part| part.to_ascii_lowercase().ends_with(".zip"));
    file.into_iter().chain(zips).map(stem).find(|stem| !is_nameless(stem))
}

/// The same for every spelling of one name.
pub fn key(name: &str) -> String {
    without_marks(name)
        .nfc()
        .collect::<String>()
        .to_lowercase()
        .replace('_', " ")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

/// iOS calls every chat `_chat.txt`, and a second one in a folder becomes `_chat 2.txt`.
fn is_nameless(stem: &str) -> bool {
    matches!(stem.trim_end_matches(|last: char| last.is_ascii_digit() || last == ' ' || last == '-'), "_chat")
        || stem.is_empty()
}

/// Without extensions, and without the " (2)" of a second download.
fn stem(name: &str) -> String {
    let mut name = without_marks(name);
    for extension in EXTENSIONS {
        if name.to_ascii_lowercase().ends_with(extension) {
            name.truncate(name.len() - extension.len());
        }
    }
    let copy = name.strip_suffix(')').and_then(|open| open.rsplit_once('('));
    let copy = copy.filter(|(_, number)| number.len() <= 2 && number.parse::<u8>().is_ok());
    copy.map_or(&*name, |(first, _)| first.trim_end_matches('_')).trim().to_owned()
}

fn without_affixes(stem: &str) -> Option<String> {
    let spaced = if stem.contains(' ') { stem.to_owned() } else { stem.replace('_', " ") };
    AFFIXES.iter().find_map(|(prefix, suffix)| {
        let (start, rest) = spaced.split_at_checked(prefix.len())?;
        let (name, end) = rest.split_at_checked(rest.len().checked_sub(suffix.len())?)?;
        let fits = start.to_lowercase() == *prefix && end.to_lowercase() == *suffix && !name.trim().is_empty();
        fits.then(|| name.trim().to_owned())
    })
}
