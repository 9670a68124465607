//! Where does any of many passages stand in a text? As in `annals_archive::passage`, case, spacing and quote marks do not count.

use std::{collections::BTreeSet, ops::Range};

use aho_corasick::AhoCorasick;
use annals_archive::{
    Error, Result,
    passage::{Letters, outline},
};

use annals_proto::Original;

/// What an original says further on is in its message's texts.
const ORIGINAL_BYTES_MAX: usize = 256 << 10;
const NAME_BYTES_MAX: usize = 255;
const JOINERS: [char; 4] = ['_', '-', '.', '+'];

#[derive(Default)]
pub(crate) struct Passages {
    /// Each with the message that it is from, or zero.
    passages: Vec<(String, u64)>,
    /// Rules most of them out in one pass.
    outlines: Option<AhoCorasick>,
}

impl Passages {
    pub fn new(passages: impl IntoIterator<Item = (String, u64)>) -> Result<Self> {
        let distinct = BTreeSet::from_iter(passages).into_iter();
        let passages = Vec::from_iter(distinct.filter(|(text, _)| text.contains(char::is_alphanumeric)));
        let outlines = (!passages.is_empty()).then(|| AhoCorasick::new(passages.iter().map(|(text, _)| outline(text))));
        let too_many = |_| Error::invalid("there are too many passages to look for", "split the matter into several");
        Ok(Self { outlines: outlines.transpose().map_err(too_many)?, passages })
    }

    pub fn is_empty(&self) -> bool {
        self.passages.is_empty()
    }

    /// The messages that those passages are from which stand in an original's headers or markup.
    pub fn find_in_original(&self, original: &Original) -> Vec<u64> {
        if self.is_empty() {
            return Vec::new();
        }
        let start = String::from_utf8_lossy(&original.bytes[..original.bytes.len().min(ORIGINAL_BYTES_MAX)]);
        self.find(&start).into_iter().map(|(_, source)| source).collect()
    }

    /// Each place, with the message that the passage is from.
    pub fn find(&self, text: &str) -> Vec<(Range<usize>, u64)> {
        let mut found = self.find_as_spelt(text);
        // A file's name has these for spaces.
        if text.len() <= NAME_BYTES_MAX && text.contains(JOINERS) {
            found.extend(self.find_as_spelt(&text.replace(JOINERS, " ")));
        }
        found
    }

    fn find_as_spelt(&self, text: &str) -> Vec<(Range<usize>, u64)> {
        let Some(outlines) = &self.outlines else { return Vec::new() };
        let suspects =
            BTreeSet::from_iter(outlines.find_overlapping_iter(&outline(text)).map(|it| it.pattern().as_usize()));
        let Some(letters) = suspects.first().map(|_| Letters::of(text)) else { return Vec::new() };
        let places = suspects.into_iter().map(|number| &self.passages[number]).flat_map(|(passage, source)| {
            letters.find(&Letters::of(passage)).into_iter().map(|range| (range, *source))
        });
        places.collect()
    }
}
