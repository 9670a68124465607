//! How does a draft become a page? Each mark gives way to its quotation.
//!
//! A mark says which words it stands for, by their hash too. So one that the page had before is copied from there, and
//! only the messages of new marks are opened, through the gate.

use std::collections::BTreeSet;

use annals_archive::Result;
use foldhash::HashMap;
use prost::Message;

use super::page::{MARK, quotation};
use crate::{
    names::Names,
    quote::Quote,
    short_hash,
    tables::{Editor, Table},
};

/// Where a stored page has its quotations.
#[derive(Message)]
struct Quotations {
    /// Hashes of their marks.
    #[prost(fixed64, repeated, tag = 1)]
    marks: Vec<u64>,
    /// The first byte and the length of each.
    #[prost(uint64, repeated, tag = 2)]
    places: Vec<u64>,
}

impl Quotations {
    fn within<'a>(&self, text: &'a [u8]) -> HashMap<u64, &'a str> {
        let words =
            |&[start, length]: &[u64; 2]| str::from_utf8(text.get(start as usize..)?.get(..length as usize)?).ok();
        let places = self.places.as_chunks().0.iter();
        self.marks.iter().zip(places).filter_map(|(&mark, place)| Some((mark, words(place)?))).collect()
    }
}

/// The message, and the range of its words.
fn parse(mark: &str) -> Option<(u64, std::ops::Range<usize>)> {
    let mut numbers = mark.split(' ').map(|number| number.parse::<u64>().ok());
    Some((numbers.next()??, numbers.next()?? as usize..numbers.next()?? as usize))
}

/// The caller stores the text at `path`.
pub(crate) fn fill(editor: &Editor, path: &str, draft: &str, names: &Names) -> Result<String> {
    let stored = editor.flushed.get::<Quotations>(Table::Quotations, path)?;
    let former = if stored.is_some() { editor.flushed.bytes(Table::Texts, path)? } else { None };
    let known = stored.zip(former.as_ref()).map(|(stored, text)| stored.within(text)).unwrap_or_default();
    let pieces = Vec::from_iter(draft.split(MARK));
    let marks = Vec::from_iter(pieces.iter().skip(1).step_by(2).map(|&mark| (short_hash(mark), mark)));
    let new = marks.iter().filter(|(hash, _)| !known.contains_key(hash)).filter_map(|(_, mark)| Some(parse(mark)?.0));
    let opened = HashMap::from_iter(Quote::read(names, BTreeSet::from_iter(new))?.into_iter().map(|it| (it.id.0, it)));
    let read = |mark| parse(mark).and_then(|(id, range)| opened.get(&id)?.excerpt(range).map(quotation));

    let (mut text, mut quotations) = (String::with_capacity(draft.len() * 2), Quotations::default());
    text.push_str(pieces[0]);
    for (&(hash, mark), after) in marks.iter().zip(pieces.iter().skip(2).step_by(2)) {
        match known.get(&hash).map(|&words| words.to_owned()).or_else(|| read(mark)) {
            Some(words) => {
                quotations.marks.push(hash);
                quotations.places.extend([text.len() as u64, words.len() as u64]);
                text.push_str(&words);
            }
            // Only a purge under way takes a message from the reader, and that has the page written again.
            None => text.push('…'),
        }
        text.push_str(after);
    }
    editor.set(Table::Quotations, path, &quotations).map(|()| text)
}
