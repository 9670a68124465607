//! What is on each page, for those who would otherwise read them all? The page index: a card for each, which is stored
//! and removed with its page.

mod card;
mod stems;

pub(crate) use card::Card;
pub(crate) use stems::{StemKey, each_word, stem};
