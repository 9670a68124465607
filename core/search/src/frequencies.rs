//! How many of the messages that a reader may see hold a word?

use annals_archive::{Access, Result};

use crate::{
    TextSearch,
    bits::Bits,
    failed,
    keys::Wanted,
    postings::Postings,
    schema::{BORROWED, OWN},
    sight::Sight,
};

pub struct Frequencies {
    pub messages: u64,
    /// For each word, in the order asked for.
    pub holding: Vec<u64>,
}

impl TextSearch {
    /// A word is given as the stems of its forms. What a message quotes counts too.
    pub fn frequencies(&self, words: &[&[String]], access: &Access) -> Result<Frequencies> {
        let sight = Sight::new(&self.snapshot().segments, access, None);
        let mut holding = vec![0; words.len()];
        for (stems, count) in words.iter().zip(&mut holding) {
            let wanted = Vec::from_iter(stems.iter().map(|stem| Wanted::Stem(stem)));
            for segment in sight.segments {
                let mut documents = Bits::none(segment.reader.max_doc());
                for field in [OWN, BORROWED] {
                    let postings = Postings::of(segment, field, &wanted).map_err(failed)?;
                    postings.add_documents_to(&mut documents).map_err(failed)?;
                }
                *count += sight.of(segment).among(&documents).len();
            }
        }
        Ok(Frequencies { messages: sight.tally().messages, holding })
    }
}
