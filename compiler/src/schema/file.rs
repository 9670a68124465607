//! What does this schema file say, and on which lines is it wrong?
//!
//! A misspelt key or an empty list is a mistake, since ignoring either would widen a wiki.

use std::{collections::BTreeMap, fmt};

use serde::Deserialize;
use toml::Spanned;

use super::{PageType, Schema, plain};

pub const FILE_BYTES_MAX: usize = 256 << 10;
const NAME_BYTES_MAX: usize = 40;
const PHRASE_CHARS_MAX: usize = 100;
const DESCRIPTION_CHARS_MAX: usize = 1000;
const LIST_ITEMS_MAX: usize = 1000;
const MISTAKES_MAX: usize = 50;

type Text = Spanned<String>;
type List = Spanned<Vec<Text>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    name: Text,
    title: Option<Text>,
    description: Option<Text>,
    focus: Option<Text>,
    pages: Option<Vec<PageType>>,
    ignore: Option<List>,
    files: Option<bool>,
    #[serde(default)]
    scope: WrittenScope,
    #[serde(default)]
    thresholds: BTreeMap<Text, Spanned<toml::Value>>,
    #[serde(default)]
    tags: BTreeMap<Text, List>,
    #[serde(default)]
    aliases: BTreeMap<Text, List>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct WrittenScope {
    conversations: Option<List>,
    sources: Option<List>,
    people: Option<List>,
    #[serde(rename = "where")]
    query: Option<Text>,
    private: bool,
    direct: bool,
}

/// A file with no mistake of form. Its names have yet to be looked up in an archive.
pub struct SchemaFile {
    /// With nothing of what follows.
    pub schema: Schema,
    pub conversations: Vec<OnLine>,
    pub sources: Vec<OnLine>,
    pub people: Vec<OnLine>,
    pub query: Option<OnLine>,
}

/// A name, or a mistake, and the line that it is on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OnLine {
    /// From 1.
    pub line: usize,
    pub text: String,
}

impl fmt::Display for OnLine {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "line {}: {}", self.line, self.text)
    }
}

/// It must be fit for a folder on every system, whatever the case.
pub fn is_wiki_name(name: &str) -> bool {
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let is_device = matches!(name, "con" | "prn" | "aux" | "nul") || (matches!(stem, "com" | "lpt") && name.len() == 4);
    name.len() <= NAME_BYTES_MAX
        && name.starts_with(|letter: char| letter.is_ascii_alphanumeric())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && !is_device
}

/// Obsidian's rule, in lower case only, since it takes `Ops` and `ops` for one tag.
fn is_tag(tag: &str) -> bool {
    let is_allowed = |letter: char| (letter.is_alphanumeric() && !letter.is_uppercase()) || matches!(letter, '-' | '_');
    tag.contains(char::is_alphabetic) && tag.split('/').all(|part| !part.is_empty() && part.chars().all(is_allowed))
}

struct Reading<'a> {
    text: &'a str,
    mistakes: Vec<OnLine>,
}

impl SchemaFile {
    /// The mistakes are in the order of their lines, and never none.
    pub fn parse(text: &str) -> Result<Self, Vec<OnLine>> {
        let mut reading = Reading { text, mistakes: Vec::new() };
        if text.len() > FILE_BYTES_MAX {
            return Err(vec![reading.at(0, "a schema may be 256 KiB at most")]);
        }
        let written = toml::from_str(reading.text).map_err(|error| {
            let problem = error.message().trim().replace("unknown field", "there is no key");
            let problem = problem.replace("unknown variant", "there is no page type");
            let problem =
                problem.replace("missing field `name`", "a schema begins with a name, such as name = \"main\"");
            vec![
                reading
                    .at(error.span().map_or(0, |span| span.start), problem.replace("a sequence", "a list in brackets")),
            ]
        })?;
        let file = reading.file(written);
        reading.mistakes.sort_by_key(|mistake| mistake.line);
        if reading.mistakes.is_empty() { Ok(file) } else { Err(reading.mistakes) }
    }
}

impl Reading<'_> {
    fn at(&self, offset: usize, text: impl Into<String>) -> OnLine {
        let before = &self.text.as_bytes()[..offset.min(self.text.len())];
        OnLine { line: before.split(|&byte| byte == b'\n').count(), text: text.into() }
    }

    fn wrong<T>(&mut self, place: &Spanned<T>, problem: impl Into<String>) {
        if self.mistakes.len() < MISTAKES_MAX {
            self.mistakes.push(self.at(place.span().start, problem));
        }
    }

    fn file(&mut self, written: Written) -> SchemaFile {
        let Written { name, title, description, focus, pages, ignore, files, scope, thresholds, tags, aliases } =
            written;
        if !is_wiki_name(name.get_ref()) {
            self.wrong(
                &name,
                "`name` names a folder: use up to 40 of a-z, 0-9 and -, and no name that Windows reserves",
            );
        }
        let mut schema =
            Schema { private: scope.private, direct: scope.direct, files, ..Schema::named(name.get_ref()) };
        schema.title = title.map(|title| self.line_of(&title, PHRASE_CHARS_MAX)).unwrap_or_default();
        schema.description = description.map(|text| self.line_of(&text, DESCRIPTION_CHARS_MAX)).unwrap_or_default();
        schema.focus = focus.map(|text| self.line_of(&text, DESCRIPTION_CHARS_MAX)).unwrap_or_default();
        schema.pages = pages.map_or(schema.pages, |pages| pages.into_iter().collect());
        schema.ignore = ignore.map(|list| self.phrases(&list)).unwrap_or_default();
        for (key, value) in &thresholds {
            self.threshold(&mut schema, key, value);
        }
        for (tag, phrases) in &tags {
            if !is_tag(tag.get_ref()) || tag.get_ref().chars().count() > PHRASE_CHARS_MAX {
                self.wrong(tag, "a tag is lower-case letters, digits, -, _ and /, with at least one letter");
            }
            schema.tags.insert(tag.get_ref().clone(), self.phrases(phrases));
        }
        self.aliases(&mut schema, &aliases);
        SchemaFile {
            schema,
            conversations: self.names("conversations", scope.conversations),
            sources: self.names("sources", scope.sources),
            people: self.names("people", scope.people),
            query: scope.query.map(|query| self.at(query.span().start, query.get_ref())),
        }
    }

    fn threshold(&mut self, schema: &mut Schema, key: &Text, value: &Spanned<toml::Value>) {
        let keys = schema.thresholds.named().map(|(known, _)| known).join(", ");
        let number =
            value.get_ref().as_integer().and_then(|number| u32::try_from(number).ok()).filter(|&number| number > 0);
        match schema.thresholds.named_mut().into_iter().find(|(known, _)| known == key.get_ref()) {
            None => {
                self.wrong(key, format!("there is no threshold `{}`; they are {keys}", key.get_ref().escape_debug()))
            }
            Some((known, _)) if number.is_none() => {
                self.wrong(value, format!("`{known}` takes a whole number from 1, without quotes"))
            }
            Some((_, threshold)) => *threshold = number,
        }
    }

    fn aliases(&mut self, schema: &mut Schema, aliases: &BTreeMap<Text, List>) {
        let mut meanings: BTreeMap<_, _> = schema.ignore.iter().map(|name| (plain(name), None)).collect();
        for (subject, others) in aliases {
            let name = self.phrase(subject);
            for written in [subject].into_iter().chain(others.get_ref()) {
                let shown = written.get_ref().escape_debug();
                match meanings.insert(plain(written.get_ref()), Some(name.clone())) {
                    Some(None) => self.wrong(written, format!("\"{shown}\" is both ignored and given as a name")),
                    Some(Some(other)) if other != name => {
                        self.wrong(written, format!("\"{shown}\" cannot stand for both {other} and {name}"));
                    }
                    _ => {}
                }
            }
            schema.aliases.insert(name, self.phrases(others));
        }
    }

    /// A text that was written over several lines is joined.
    fn line_of(&mut self, text: &Text, chars_max: usize) -> String {
        let line = text.get_ref().split_whitespace().collect::<Vec<_>>().join(" ");
        if line.chars().count() > chars_max || line.contains(char::is_control) {
            self.wrong(text, format!("this takes up to {chars_max} characters, and no control character"));
        }
        line
    }

    fn phrase(&mut self, text: &Text) -> String {
        if plain(text.get_ref()).is_empty() {
            self.wrong(text, "this has no letter or digit, so it can match nothing");
        }
        self.line_of(text, PHRASE_CHARS_MAX)
    }

    fn items<'l>(&mut self, list: &'l List) -> &'l [Text] {
        if list.get_ref().len() > LIST_ITEMS_MAX {
            self.wrong(list, "a list may have 1,000 items at most");
            return &[];
        }
        list.get_ref()
    }

    fn phrases(&mut self, list: &List) -> Vec<String> {
        self.items(list).iter().map(|text| self.phrase(text)).collect()
    }

    fn names(&mut self, key: &str, list: Option<List>) -> Vec<OnLine> {
        let Some(list) = list else { return Vec::new() };
        if list.get_ref().is_empty() {
            self.wrong(&list, format!("`{key}` is empty; to cover all of them, leave it out"));
        }
        self.items(&list).iter().map(|name| self.at(name.span().start, name.get_ref().trim())).collect()
    }
}
