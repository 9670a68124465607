//! How many messages are there of each kind? Counting reads every row of the store, so the cores share it.

use std::{
    collections::HashMap,
    hash::Hash,
    ops::ControlFlow::{Break, Continue},
};

use annals_archive::{Access, Reader, parallel};
use annals_proto::{MessageId, MessageRow};

use crate::Result;

/// More than there are threads, since some stretches of ids hold fewer messages than others.
const STRETCHES: u64 = 8;

/// `add` counts one row. It is shown those that `access` admits, in no order.
pub(crate) fn tally<K: Eq + Hash + Send>(
    reader: &Reader,
    access: &Access,
    add: impl Fn(&MessageRow, &mut HashMap<K, u64>) + Sync,
) -> Result<HashMap<K, u64>> {
    // An id is a position, so none lies past the head.
    let width = reader.bookmark().position.div_ceil(STRETCHES);
    let firsts = Vec::from_iter((0..STRETCHES).map(|index| index * width));
    let stretches = parallel::map(&firsts, |&first| {
        let mut counts = HashMap::new();
        reader.each_row_from(MessageId(first), |id, row| {
            if id.0 >= first + width {
                return Ok(Break(()));
            }
            if access.admits(&row) {
                add(&row, &mut counts);
            }
            Ok(Continue(()))
        })?;
        Ok(counts)
    })?;
    let mut total = HashMap::<K, u64>::new();
    for (key, count) in stretches.into_iter().flatten() {
        *total.entry(key).or_default() += count;
    }
    Ok(total)
}
