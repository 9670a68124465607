//! What does SCHEMA.md tell a wiki's readers?
//!
//! It gives ids and counts in place of names, since forgetting does not change a schema.

use super::{PageType, Schema};
use crate::markdown::{count, inline};

pub const PAGE_PATH: &str = "SCHEMA.md";

/// The whole file.
pub fn page(schema: &Schema) -> String {
    let mut blocks = vec!["---\ntype: schema\ntitle: \"Schema\"\n---\n\n# Schema\n\n[Index](index.md)".to_owned()];
    blocks.extend((!schema.description.is_empty()).then(|| inline(&schema.description)));
    blocks.push(format!(
        "This wiki, `{}`, is compiled from messages, and an edit to a page lasts only until the next compile. To put \
         something right, edit the message at its source, or run `annals correct ID TEXT`.",
        schema.name
    ));
    for (heading, lines) in [("Scope", scope(schema)), ("Pages", pages(schema))] {
        blocks.push(format!("## {heading}\n\n- {}", lines.join("\n- ")));
    }
    blocks
        .push(format!("`annals wiki show {}` prints the schema, and `annals wiki set FILE` changes it.", schema.name));
    blocks.join("\n\n") + "\n"
}

fn listed(items: impl IntoIterator<Item = String>, if_none: &str) -> String {
    Some(Vec::from_iter(items).join(", ")).filter(|list| !list.is_empty()).unwrap_or_else(|| if_none.into())
}

fn scope(schema: &Schema) -> Vec<String> {
    let kind = |name: &str, key: &str, is_in: bool| match is_in {
        true => format!("{name} conversations are included."),
        false => format!("{name} conversations are left out. `{key} = true` in the schema includes them."),
    };
    vec![
        format!("Conversations: {}.", listed(schema.conversations.iter().map(|id| format!("`{id}`")), "any")),
        format!("Sources: {}.", listed(schema.sources.iter().map(|name| inline(name)), "any")),
        format!("Authors: {}.", listed(schema.people.iter().map(|id| format!("`{id}`")), "anyone")),
        format!("Messages: {}.", if schema.query.is_everything() { "any" } else { "those that meet its query" }),
        kind("Private", "private", schema.private),
        kind("Direct", "direct", schema.direct),
        "Annals shows this wiki only to those who may read every conversation that it is made from.".into(),
    ]
}

fn pages(schema: &Schema) -> Vec<String> {
    let types = PageType::ALL.into_iter().filter(|&pages| schema.has(pages)).map(|pages| pages.name().to_owned());
    let thresholds =
        schema.thresholds.named().into_iter().filter_map(|(key, value)| Some(format!("`{key} = {}`", value?)));
    vec![
        format!("Types besides conversations: {}.", listed(types, "none")),
        format!("Thresholds: {}.", listed(thresholds, "the defaults")),
        format!("Tags: {}.", listed(schema.tags.keys().map(|tag| format!("`{tag}`")), "none")),
        format!(
            "Aliases: for {}. Ignored: {}.",
            count(schema.aliases.len() as u64, "subject"),
            count(schema.ignore.len() as u64, "name")
        ),
    ]
}
