//! How many messages match, and how many of those does each of some terms hit?

use annals_archive::{Access, Result};
use annals_proto::MessageId;
use annals_select::Matcher;
use foldhash::HashMap;

use crate::{TextSearch, bits::Bits};

pub struct HitReport {
    pub messages: u64,
    /// Those that at least one term hits.
    pub any_term: u64,
    pub terms: Vec<TermHits>,
}

#[derive(Clone, Copy, Default)]
pub struct TermHits {
    pub hits: u64,
    /// Those that no other term hits.
    pub unique: u64,
}

/// Which terms have hit a message so far.
#[derive(Clone, Copy, Default)]
enum HitBy {
    #[default]
    None,
    Only(u32),
    Several,
}

impl HitReport {
    fn add(&mut self, term: u32, hit_by: &mut HitBy) {
        self.terms[term as usize].hits += 1;
        *hit_by = match *hit_by {
            HitBy::None => {
                self.any_term += 1;
                self.terms[term as usize].unique += 1;
                HitBy::Only(term)
            }
            HitBy::Only(other) => {
                self.terms[other as usize].unique -= 1;
                HitBy::Several
            }
            HitBy::Several => HitBy::Several,
        };
    }
}

impl TextSearch {
    /// Of the messages that `access` admits and `selection` accepts.
    pub fn hit_report(&self, selection: &Matcher, terms: &[Matcher], access: &Access) -> Result<HitReport> {
        let selected = self.matching(selection, &self.in_sight(access)?, access)?;
        let messages =
            selected.iter().map(Bits::len).sum::<u64>() + self.memos_matching(&[selection], access)?.len() as u64;
        let mut report = HitReport { messages, any_term: 0, terms: vec![TermHits::default(); terms.len()] };
        let mut documents = vec![Vec::<HitBy>::new(); selected.len()];
        let mut memos = HashMap::<MessageId, HitBy>::default();
        for (number, term) in (0..).zip(terms) {
            let segments = self.snapshot().segments.iter().zip(&mut documents);
            for ((segment, hit_by), hits) in segments.zip(self.matching(term, &selected, access)?) {
                hit_by.resize(segment.reader.max_doc() as usize, HitBy::None);
                hits.iter().for_each(|document| report.add(number, &mut hit_by[document as usize]));
            }
            for id in self.memos_matching(&[selection, term], access)? {
                report.add(number, memos.entry(id).or_default());
            }
        }
        Ok(report)
    }
}
