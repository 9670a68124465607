//! What does each kind of page say? These functions only read; `build` stores what they give.

mod added;
mod claims;
mod context;
mod conversation;
mod digest;
mod facts;
mod filling;
mod index;
mod lists;
mod log;
mod opening;
mod page;
mod person;
mod prose;
mod thread;
mod ticket;
mod topic;
mod transcript;

use std::cmp::Reverse;

use annals_archive::Result;
pub(crate) use context::{Context, Sources};
pub(crate) use facts::{ChangedFacts, differing};
pub(crate) use filling::fill;
pub(crate) use index::{Row, index};
pub(crate) use page::Page;
pub(crate) use prose::excerpt_of;
pub(crate) use transcript::transcript;

use crate::{
    markdown::{count, number},
    period::{Month, Period, UNDATED},
};

type Draft<'a> = Box<dyn Fn(&Context) -> Result<(Page, Option<Row>)> + Sync + 'a>;

pub(crate) struct Job<'a> {
    pub path: String,
    /// A hash of all that the draft goes by besides its context. `None` has it drafted at every save.
    pub setting: Option<u64>,
    /// Gives the page, and its line in the index.
    pub draft: Draft<'a>,
}

fn job<'a>(path: String, setting: Option<u64>, draft: impl Fn(&Context) -> Result<(Page, Row)> + Sync + 'a) -> Job<'a> {
    Job { path, setting, draft: Box::new(move |context| draft(context).map(|(page, row)| (page, Some(row)))) }
}

/// The setting of a job that is given this.
fn setting_of(given: &impl prost::Message) -> Option<u64> {
    Some(crate::short_hash(given.encode_to_vec()))
}

/// The first few of some things, each with its number, and then how many others there are.
fn counted(weights: &[(u64, u64)], limit: usize, name: impl Fn(u64) -> String) -> Vec<String> {
    let first = heaviest(weights.iter().copied(), limit)
        .into_iter()
        .map(|(id, weight)| format!("{} ({})", name(id), number(weight)));
    first.chain(and_others(weights.len(), limit)).collect()
}

/// What ends a series that shows only the first `limit`, if it leaves any out.
fn and_others(total: usize, limit: usize) -> Option<String> {
    (total > limit).then(|| format!("and {}", count((total - limit) as u64, "other")))
}

/// Such as `12 messages by 3 people`.
fn messages_by(messages: u64, people: u64) -> String {
    format!("{} by {}", count(messages, "message"), count(people, "person"))
}

fn month_heading(month: Month) -> String {
    if month == UNDATED { "Undated".into() } else { Period::month(month).name() }
}

fn heaviest<K: Copy + Ord>(weights: impl IntoIterator<Item = (K, u64)>, limit: usize) -> Vec<(K, u64)> {
    best(weights, limit, |&(key, weight)| (Reverse(weight), key))
}

/// The first `limit` by `key`, which must leave no ties.
fn best<T, K: Ord>(items: impl IntoIterator<Item = T>, limit: usize, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > limit {
        items.select_nth_unstable_by_key(limit, &key);
        items.truncate(limit);
    }
    items.sort_unstable_by_key(key);
    items
}
