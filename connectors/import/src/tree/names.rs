//! What is a file called in the tree?

use unicode_normalization::UnicodeNormalization;

/// macOS stores names decomposed, while the exports that refer to them are composed.
pub(super) fn composed(name: &str) -> String {
    if name.is_ascii() { name.to_owned() } else { name.nfc().collect() }
}

/// What operating systems and version control leave among users' files.
pub(super) fn is_litter(name: &str) -> bool {
    name.starts_with("._") || matches!(name, "__MACOSX" | ".DS_Store" | "Thumbs.db" | "desktop.ini" | ".git")
}

pub(super) fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "."))
}

/// The path of an entry, always below its container whatever its name says. `None` for litter and folders.
pub(super) fn entry_path(container: &str, name: &str) -> Option<String> {
    let kept: Vec<_> = parts(name).filter(|part| *part != "..").collect();
    let wanted = !kept.is_empty() && !name.ends_with(['/', '\\']) && !kept.iter().any(|part| is_litter(part));
    wanted.then(|| format!("{container}/{}", composed(&kept.join("/"))))
}
