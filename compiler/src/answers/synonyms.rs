//! In which other everyday words might an answer put a word of the question?

use std::sync::LazyLock;

use annals_select::stems::{family, stem};
use foldhash::HashMap;

static BY_STEM: LazyLock<HashMap<String, Vec<&str>>> = LazyLock::new(|| {
    let mut lines = HashMap::<_, Vec<_>>::default();
    for line in include_str!("synonyms.txt").lines().filter(|line| !line.starts_with('#')) {
        line.split(' ').for_each(|word| lines.entry(stem(word)).or_default().push(line));
    }
    lines
});

/// Adds to a word's stems those of its synonyms.
pub(super) fn add_to(stems: &mut Vec<String>) {
    let lines = Vec::from_iter(stems.iter().filter_map(|stem| BY_STEM.get(stem)).flatten());
    stems.extend(lines.into_iter().flat_map(|line| line.split(' ')).flat_map(|word| family(word, word)));
    stems.sort_unstable();
    stems.dedup();
}
