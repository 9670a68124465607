//! Where in a message's texts does a position of the index lie?
//!
//! Ranking wants a message's own words and those that it quotes in different fields, with a gap after each piece.
//! A pattern must lie within one text, and may run across a quotation in it. So a column lists each live message's
//! pieces, from which the texts are put together again. A message that is one plain text, as most are, lists none.

use annals_proto::Version;
use annals_select::{
    Field,
    languages::{Language, Languages},
    parts::{fields_of, parts_of},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Piece {
    /// `Anywhere` for a text that no other field names.
    pub field: Field,
    /// Not a quotation, a forwarded text or a signature.
    pub is_own: bool,
    /// It is of the same text as the piece before.
    pub continues: bool,
}

const FIELDS: [Field; 3] = [Field::Anywhere, Field::Subject, Field::FileName];

impl Piece {
    pub const PLAIN: Self = Self { field: Field::Anywhere, is_own: true, continues: false };

    /// For the column.
    pub fn packed(self, words: u32) -> u64 {
        let field = FIELDS.iter().position(|&known| known == self.field).expect("every field is listed") as u64;
        u64::from(words) << 4 | field << 2 | u64::from(self.is_own) << 1 | u64::from(self.continues)
    }

    /// With how many words it has.
    pub fn unpacked(bits: u64) -> (Self, u32) {
        let field = FIELDS[(bits >> 2 & 3) as usize % FIELDS.len()];
        (Self { field, is_own: bits & 2 != 0, continues: bits & 1 != 0 }, (bits >> 4) as u32)
    }
}

/// Each piece with the language of its whole text.
pub(crate) fn each_piece(version: &Version, mut visit: impl FnMut(Piece, &str, Language)) {
    // The parts are these texts, end to end.
    let (mut parts, languages) = (parts_of(version).into_iter(), Languages::around(&version.text));
    for (field, text) in fields_of(version) {
        let (mut done, language) = (0, languages.of(text));
        while done < text.len() {
            let part = parts.next().expect("every text is in some parts");
            visit(Piece { field, is_own: part.is_own, continues: done > 0 }, part.text, language);
            done += part.text.len();
        }
    }
}
