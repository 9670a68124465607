//! Who has written, what are they called, and which of them get a page?

use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::Result;

use super::{coarse, sums::Recount};
use crate::{
    analysis::{key_of, name_words},
    ledger::Author,
    names::Names,
    schema::PageType,
    tables::damaged,
};

const PEOPLE_MAX: usize = 2000;
/// With more authors than this, one who wrote once or twice gets no page.
const PEOPLE_ALL_PAGED_MAX: usize = 255;
const PERSON_MESSAGES_MIN: u32 = 3;

fn name(author: &mut Author, id: u64, names: &Names) -> Result<()> {
    let label = names.person(id)?;
    let words = label.as_ref().filter(|label| !label.bot).map_or(Vec::new(), |label| name_words(&label.name));
    let keys = words.iter().map(|word| key_of(word)).chain([key_of(&words.concat())]);
    author.name_keys = keys.filter(|&key| !names.vocabulary.names(key)).collect();
    (author.name, author.channel, author.is_bot) =
        label.as_ref().map(|it| (it.name.clone(), it.channel.into(), it.bot)).unwrap_or_default();
    (author.label, author.shown, author.path) =
        label.map(|it| (it.hash(), it.shown.clone(), it.path())).unwrap_or_default();
    Ok(())
}

pub(super) fn update(
    authors: &mut BTreeMap<u64, Author>,
    recount: &mut Recount,
    renamed: &[u64],
    names: &Names,
) -> Result<()> {
    let mut changes = std::mem::take(&mut recount.authors);
    changes.retain(|_, by| *by != 0);
    renamed.iter().for_each(|&id| _ = changes.entry(id).or_default());
    for (id, by) in changes {
        let mut author = authors.remove(&id).unwrap_or_default();
        let needs_name = author.messages == 0 || renamed.binary_search(&id).is_ok();
        author.messages = author.messages.checked_add_signed(by).ok_or_else(damaged)?;
        recount.add_name(&author.name_keys, -1);
        if author.messages > 0 {
            if needs_name {
                name(&mut author, id, names)?;
            }
            recount.add_name(&author.name_keys, 1);
            authors.insert(id, author);
        }
    }
    let schema = &names.scope.schema;
    let least = if authors.len() > PEOPLE_ALL_PAGED_MAX { PERSON_MESSAGES_MIN } else { 1 };
    let least = u64::from(schema.thresholds.person_messages.unwrap_or(least));
    authors.values_mut().for_each(|author| author.has_page = false);
    let is_fit = |author: &&mut Author| schema.has(PageType::Person) && author.messages >= least && author.label != 0;
    let mut chosen = Vec::from_iter(authors.values_mut().filter(is_fit));
    chosen.sort_by_key(|author| Reverse(coarse(author.messages as u32)));
    chosen.into_iter().take(PEOPLE_MAX).for_each(|author| author.has_page = true);
    Ok(())
}
