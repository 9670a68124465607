//! Gathering what bears on a task into one text that fits a model's budget.

use std::collections::BTreeSet;

use annals_proto::MessageId;
use serde::{Deserialize, Serialize};

use super::{pages::SearchPages, searching::Search, threads::ReadThread};
use crate::{Code, Context, Failure, Operation, Result, Right, Selection, ShownMessage};

const BUDGETS: std::ops::RangeInclusive<usize> = 100..=100_000;
const PAGES_MAX: usize = 3;
const HITS_MAX: usize = 100;
/// The hit, and one message on either side.
const PASSAGE_MESSAGES: usize = 3;
const HIT_TOKENS_MAX: usize = 400;
const NEIGHBOUR_TOKENS_MAX: usize = 120;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackContext {
    pub query: String,
    #[serde(default)]
    pub selection: Selection,
    pub budget_tokens: usize,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Pack {
    /// Lines of wiki pages, in up to a quarter of the budget, and then passages, best first. Each message is one line that begins with its id.
    pub text: String,
    /// An estimate that errs on the high side.
    pub tokens: usize,
    pub messages: Vec<MessageId>,
    /// Whether more was found than fits.
    pub more: bool,
}

impl Operation for PackContext {
    const NAME: &'static str = "pack_context";
    const RIGHT: Right = Right::Consult;
    type Output = Pack;

    fn run(self, context: &Context<'_>) -> Result<Pack> {
        let Self { query, selection, budget_tokens: budget } = self;
        if !BUDGETS.contains(&budget) {
            return Err(Failure::usage("the budget is out of range", "give 100 to 100,000 tokens"));
        }
        let (mut pack, mut given, mut cited) = (Pack::default(), BTreeSet::new(), Vec::new());
        // A page cannot be narrowed by a filter.
        if selection == Selection::default() {
            for found in context.perform(SearchPages { query: query.clone(), wiki: None, limit: PAGES_MAX })? {
                let lines = found.passages.iter().map(|line| format!("- {}\n", shortened(line, NEIGHBOUR_TOKENS_MAX)));
                let text =
                    format!("## Page {} of wiki {}\n{}\n", found.page.path, found.page.wiki, lines.collect::<String>());
                if pack.tokens + tokens(&text) <= budget / 4 {
                    cited.extend(found.citations);
                    pack.tokens += tokens(&text);
                    pack.text += &text;
                }
            }
        }
        for hit in context.perform(Search { query, selection, limit: HITS_MAX, as_text: true, ..Search::default() })? {
            if given.contains(&hit.id) {
                continue;
            }
            let mut around = match context.perform(ReadThread { id: hit.id, limit: Some(PASSAGE_MESSAGES) }) {
                Err(Failure { code: Code::NotFound, .. }) => continue,
                thread => thread?.messages,
            };
            around.retain(|message| !given.contains(&message.id));
            let choices = [&around[..], std::slice::from_ref(&hit)];
            let mut choices = choices.into_iter().map(|messages| (messages, passage(&hit, messages, budget)));
            let Some((messages, text)) = choices.find(|(_, text)| pack.tokens + tokens(text) <= budget) else {
                pack.more = true;
                break;
            };
            pack.tokens += tokens(&text);
            pack.text += &text;
            pack.messages.extend(messages.iter().map(|message| message.id).filter(|&id| given.insert(id)));
        }
        context.showed_only(&context.archive().reader()?, pack.messages.iter().copied().chain(cited))?;
        Ok(pack)
    }
}

fn passage(hit: &ShownMessage, messages: &[ShownMessage], budget: usize) -> String {
    let place = [&hit.conversation.name[..], &hit.subject].map(|name| shortened(name, 12)).join(" ");
    let lines = messages.iter().map(|message| {
        let room = if message.id == hit.id { HIT_TOKENS_MAX } else { NEIGHBOUR_TOKENS_MAX }.min(budget / 3);
        let date = message.sent_at.map_or("undated".into(), |at| at.strftime("%F").to_string());
        format!("[{}] {date} {}: {}\n", message.id, shortened(&message.author.name, 10), shortened(&message.text, room))
    });
    format!("## {}\n{}\n", place.trim_end(), lines.collect::<String>())
}

/// On one line, so that no message can pose as another.
fn shortened(text: &str, tokens_max: usize) -> String {
    let (mut line, mut room) = (String::new(), tokens_max);
    for word in text.split_whitespace() {
        line.push_str(if line.is_empty() { "" } else { " " });
        let Some(left) = room.checked_sub(tokens(word)) else {
            // Some scripts have no spaces to cut at.
            line.push_str(&word[..word.floor_char_boundary(room)]);
            return line + "…";
        };
        line.push_str(word);
        room = left;
    }
    line
}

/// One for every four ASCII letters of a word, and one for each other byte but a space.
fn tokens(text: &str) -> usize {
    let runs = text.as_bytes().chunk_by(|one, next| one.is_ascii_alphabetic() && next.is_ascii_alphabetic());
    runs.filter(|run| *run != b" ").map(|run| run.len().div_ceil(4)).sum()
}
