//! Does this title hold an erased person's name? Others may go on writing of them, but no file is to be named for them.

use annals_proto::{Action, detail::About};
use annals_select::words::Words;
use annals_vault::{Fingerprint, Fingerprinter};
use foldhash::HashSet;

use crate::{Reader, Result};

const NAME_WORDS_MAX: usize = 6;

pub struct ErasedNames {
    fingerprinter: Fingerprinter,
    known: HashSet<Fingerprint>,
}

fn fingerprint(fingerprinter: &Fingerprinter, words: &[impl std::borrow::Borrow<str>]) -> Fingerprint {
    fingerprinter.of(*b"n\0", words[..words.len().min(NAME_WORDS_MAX)].join(" ").as_bytes())
}

impl Reader {
    /// See `ErasureSearched.names`.
    pub fn fingerprint_of_name(&self, name: &str) -> Fingerprint {
        fingerprint(&self.events().fingerprinter, &Vec::from_iter(Words::of(name)))
    }

    pub fn erased_names(&self) -> Result<ErasedNames> {
        let mut known = HashSet::default();
        for entry in self.audit_entries_of(Action::EraseSearched)? {
            if let Some(About::ErasureSearched(searched)) = entry.detail.about {
                known.extend(searched.names.as_chunks().0);
            }
        }
        Ok(ErasedNames { fingerprinter: self.events().fingerprinter.clone(), known })
    }
}

impl ErasedNames {
    /// Takes them out of plain words that each end in a hyphen.
    pub fn cut_from(&self, slug: &mut String) {
        while !self.known.is_empty() {
            let mut words = Vec::from_iter(slug.split_terminator('-'));
            let runs =
                (0..words.len()).flat_map(|at| (at + 1..=words.len().min(at + NAME_WORDS_MAX)).map(move |end| at..end));
            let names = runs.filter(|run| self.known.contains(&fingerprint(&self.fingerprinter, &words[run.clone()])));
            let Some(name) = names.max_by_key(ExactSizeIterator::len) else { return };
            words.drain(name);
            *slug = words.into_iter().flat_map(|word| [word, "-"]).collect();
        }
    }
}
