//! Where is a message's row? In a page with its neighbours', since RocksDB's cost goes by keys more than by bytes.
//!
//! A page is its rows in the order of their ids: each an offset in the page, a length and the encoded row.

use annals_proto::{MessageId, MessageRow};
use prost::Message;

use super::{
    failed,
    keys::{self, Key, last_number},
};
use crate::Result;

/// Bounds the value that a single change rewrites.
pub(super) const IDS_PER_PAGE: u64 = 32;

pub(super) fn first_id_beside(id: u64) -> u64 {
    id - id % IDS_PER_PAGE
}

pub(super) fn key_of(id: u64) -> Key {
    Key::new(keys::MESSAGE).number(first_id_beside(id))
}

/// Each row's id and its encoding.
pub(super) fn rows<'a>(
    key: &[u8],
    mut page: &'a [u8],
) -> impl Iterator<Item = Result<(MessageId, &'a [u8])>> + use<'a> {
    let first = last_number(key);
    std::iter::from_fn(move || {
        let (&offset, mut rest) = std::mem::take(&mut page).split_first()?;
        let row = prost::decode_length_delimiter(&mut rest).ok().and_then(|length| rest.split_at_checked(length));
        let Some((row, rest)) = row else { return Some(Err(failed("a page of rows is damaged"))) };
        page = rest;
        Some(Ok((MessageId(first + u64::from(offset)), row)))
    })
}

pub(super) fn find(page: &[u8], id: MessageId) -> Result<Option<MessageRow>> {
    for row in rows(key_of(id.0).as_ref(), page) {
        match row? {
            (found, row) if found == id => return MessageRow::decode(row).map(Some).map_err(failed),
            _ => {}
        }
    }
    Ok(None)
}

/// Appends to `out` the page that `old` becomes. `changed` are in the order of their ids, and all of this page.
pub(super) fn apply(old: &[u8], changed: &[(MessageId, &MessageRow)], out: &mut Vec<u8>) -> Result<()> {
    let offset = |id: MessageId| (id.0 % IDS_PER_PAGE) as u8;
    let keep = |out: &mut Vec<u8>, (id, row): (MessageId, &[u8])| {
        out.push(offset(id));
        prost::encode_length_delimiter(row.len(), out).expect("a Vec grows");
        out.extend(row);
    };
    let old: Vec<_> = rows(key_of(changed[0].0.0).as_ref(), old).collect::<Result<_>>()?;
    let mut old = old.into_iter().peekable();
    for &(id, row) in changed {
        while let Some(earlier) = old.next_if(|(other, _)| *other <= id) {
            if earlier.0 < id {
                keep(out, earlier);
            }
        }
        out.push(offset(id));
        row.encode_length_delimited(out).expect("a Vec grows");
    }
    old.for_each(|later| keep(out, later));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn a_page_holds_the_last_row_of_each_id_however_they_came() {
        let (mut random, mut page, mut model) = (fastrand::Rng::with_seed(1), Vec::new(), BTreeMap::new());
        for restored in 1..100 {
            let row = MessageRow { restored, ..MessageRow::default() };
            let changed = Vec::from_iter((64..96).filter(|id| *id == 80 || random.u8(..) < 20).map(MessageId));
            model.extend(changed.iter().map(|&id| (id, row.clone())));
            apply(&std::mem::take(&mut page), &Vec::from_iter(changed.iter().map(|&id| (id, &row))), &mut page)
                .unwrap();
            assert!((64..96).map(MessageId).all(|id| find(&page, id).unwrap().as_ref() == model.get(&id)));
        }
        assert!(find(&page[..page.len() - 1], MessageId(95)).is_err());
    }
}
