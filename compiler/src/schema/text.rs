//! How does a logged schema read as a file again? Setting the result changes nothing.

use annals_archive::{Reader, Result};

use super::Schema;
use crate::markdown::one_line;

const COMMENT_CHARS_MAX: usize = 80;

fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", Vec::from_iter(items.into_iter().map(|item| quoted(item.as_ref()))).join(", "))
}

/// Ids, one a line, each with the name that it has now.
fn commented(key: &str, ids: Vec<(String, Option<String>)>) -> Option<String> {
    let line = |(id, name): &(String, Option<String>)| {
        format!("    \"{id}\", # {}\n", one_line(name.as_deref().unwrap_or("erased"), COMMENT_CHARS_MAX))
    };
    (!ids.is_empty()).then(|| format!("{key} = [\n{}]", ids.iter().map(line).collect::<String>()))
}

impl Schema {
    pub fn to_toml(&self, reader: &Reader) -> Result<String> {
        let mut lines = vec![format!("name = {}", quoted(&self.name))];
        for (key, text) in [("title", &self.title), ("description", &self.description), ("focus", &self.focus)] {
            lines.extend((!text.is_empty()).then(|| format!("{key} = {}", quoted(text))));
        }
        lines.extend(self.files.map(|files| format!("files = {files}")));
        lines.push(format!("pages = {}", list(self.pages.iter().map(|pages| pages.name()))));
        lines.push(format!("ignore = {}\n\n[scope]", list(&self.ignore)));
        let (mut conversations, mut people) = (Vec::new(), Vec::new());
        for &id in &self.conversations {
            conversations.push((id.to_string(), reader.conversation(id)?.map(|info| info.name)));
        }
        for &id in &self.people {
            people.push((id.to_string(), reader.person(id)?.filter(|info| !info.withheld).map(|info| info.name)));
        }
        lines.extend(commented("conversations", conversations));
        lines.extend((!self.sources.is_empty()).then(|| format!("sources = {}", list(&self.sources))));
        lines.extend(commented("people", people));
        if !self.query.is_everything() {
            lines.push(format!("where = {}", toml::Value::from(self.query.to_string())));
        }
        lines.push(format!("private = {}\ndirect = {}\n\n[thresholds]", self.private, self.direct));
        lines
            .extend(self.thresholds.named().into_iter().filter_map(|(key, value)| Some(format!("{key} = {}", value?))));
        for (table, entries) in [("tags", &self.tags), ("aliases", &self.aliases)] {
            lines.push(format!("\n[{table}]"));
            lines.extend(entries.iter().map(|(name, phrases)| format!("{} = {}", key(name), list(phrases))));
        }
        Ok(lines.join("\n") + "\n")
    }
}

/// A value may be set in triple quotes, which a key may not. Names hold no control character.
fn key(name: &str) -> String {
    format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
}
