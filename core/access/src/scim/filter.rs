//! Which resources does a filter mean, and which attribute a path?
//!
//! This reads what directories send: comparisons joined by `and` and `or`, and paths such as
//! `emails[type eq "work"].value`. Round brackets, `not` and ordering are refused.

use serde_json::Value;

use super::{
    ENTERPRISE, Kind, Resource, Stop,
    json::{each, field, main_value},
    refused,
};

/// Any of these lists of comparisons must hold in full.
pub(super) struct Filter(Vec<Vec<Comparison>>);

struct Comparison {
    path: Path,
    /// `pr` if only a path was given.
    operator: String,
    value: Value,
}

pub(super) struct Path {
    /// The URN of the schema, unless it is the resource's own.
    pub extension: Option<String>,
    pub attribute: String,
    pub filter: Option<Filter>,
    pub part: Option<String>,
}

struct Parser<'a> {
    rest: &'a str,
    is_in_brackets: bool,
}

impl<'a> Parser<'a> {
    fn word(&mut self) -> &'a str {
        let rest = self.rest.trim_start();
        let end = rest.find(|it: char| !it.is_ascii_alphanumeric() && !"_-$:.".contains(it)).unwrap_or(rest.len());
        self.rest = &rest[end..];
        &rest[..end]
    }

    fn takes(&mut self, mark: char) -> bool {
        self.rest.trim_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// The next word, if it is one of these.
    fn keyword(&mut self, wanted: &[&str]) -> Option<String> {
        let before = self.rest;
        let word = self.word().to_ascii_lowercase();
        if !wanted.contains(&&word[..]) {
            self.rest = before;
            return None;
        }
        Some(word)
    }

    fn path(&mut self) -> Option<Path> {
        let word = self.word();
        let (schema, name) =
            word.rsplit_once(':').filter(|_| !word.eq_ignore_ascii_case(ENTERPRISE)).unwrap_or(("", word));
        let is_own =
            schema.is_empty() || [Kind::User, Kind::Group].iter().any(|it| it.schema().eq_ignore_ascii_case(schema));
        let (attribute, mut part) =
            name.split_once('.').filter(|_| !name.contains(':')).map_or((name, None), |(it, part)| (it, Some(part)));
        let mut filter = None;
        if !self.is_in_brackets && part.is_none() && self.takes('[') {
            self.is_in_brackets = true;
            filter = Some(self.filter().filter(|_| self.takes(']'))?);
            self.is_in_brackets = false;
            part = self.takes('.').then(|| self.word());
        }
        let extension = (!is_own).then(|| schema.into());
        (!attribute.is_empty() && part != Some("")).then(|| Path {
            extension,
            attribute: attribute.into(),
            filter,
            part: part.map(Into::into),
        })
    }

    fn comparison(&mut self) -> Option<Comparison> {
        let path = self.path()?;
        let operator =
            self.keyword(&["eq", "ne", "co", "sw", "ew", "pr"]).or(path.filter.as_ref().map(|_| "pr".into()))?;
        let value = match self.rest.trim_start() {
            _ if operator == "pr" => Value::Null,
            rest if rest.starts_with('"') => {
                let mut values = serde_json::Deserializer::from_str(rest).into_iter();
                let value = values.next()?.ok()?;
                self.rest = &rest[values.byte_offset()..];
                value
            }
            _ => self.word().to_ascii_lowercase().parse().ok()?,
        };
        Some(Comparison { path, operator, value })
    }

    fn filter(&mut self) -> Option<Filter> {
        let mut any = vec![vec![self.comparison()?]];
        while let Some(joint) = self.keyword(&["and", "or"]) {
            any.extend((joint == "or").then(Vec::new));
            any.last_mut()?.push(self.comparison()?);
        }
        Some(Filter(any))
    }

    fn whole<T>(text: &'a str, kind: &str, read: fn(&mut Self) -> Option<T>) -> Result<T, Stop> {
        let mut parser = Self { rest: text, is_in_brackets: false };
        read(&mut parser).filter(|_| parser.rest.trim().is_empty()).ok_or_else(|| {
            let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
            refused(400, kind, format!("it cannot be read at column {column}; use eq, ne, co, sw, ew, pr, and, or"))
        })
    }
}

impl Path {
    pub fn parse(text: &str) -> Result<Self, Stop> {
        Parser::whole(text, "invalidPath", Parser::path)
    }

    /// The keys that lead to it.
    pub fn names(&self) -> Vec<&str> {
        self.extension.iter().chain([&self.attribute]).chain(&self.part).map(String::as_str).collect()
    }

    fn values<'a>(&self, resource: &'a Value) -> Vec<&'a Value> {
        let within = |value: &'a Value, name: &str| field(value.as_object()?, name);
        let home = self.extension.as_ref().map_or(Some(resource), |schema| within(resource, schema));
        let all = home.and_then(|home| within(home, &self.attribute)).into_iter().flat_map(each);
        let chosen = all.filter(|value| self.filter.as_ref().is_none_or(|filter| filter.matches(value)));
        chosen
            .filter_map(|value| self.part.as_ref().map_or(Some(main_value(value)), |part| within(value, part)))
            .collect()
    }
}

impl Comparison {
    fn holds(&self, resource: &Value) -> bool {
        let has_case = ["id", "externalId"].iter().any(|name| name.eq_ignore_ascii_case(&self.path.attribute));
        let text = |value: &Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), Into::into);
            if has_case { text } else { text.to_lowercase() }
        };
        let (wanted, mut found) = (text(&self.value), self.path.values(resource).into_iter().map(text));
        match &self.operator[..] {
            "eq" => found.any(|it| it == wanted),
            "ne" => found.all(|it| it != wanted),
            "co" => found.any(|it| it.contains(&wanted)),
            "sw" => found.any(|it| it.starts_with(&wanted)),
            "ew" => found.any(|it| it.ends_with(&wanted)),
            _ => found.any(|it| !it.is_empty()),
        }
    }
}

impl Filter {
    pub fn parse(text: &str) -> Result<Self, Stop> {
        Parser::whole(text, "invalidFilter", Parser::filter)
    }

    pub fn matches(&self, resource: &Value) -> bool {
        self.0.iter().any(|all| all.iter().all(|comparison| comparison.holds(resource)))
    }

    fn equalities(&self) -> impl Iterator<Item = (&String, &Value)> {
        let all = self.0.iter().filter(|_| self.0.len() == 1).flatten();
        all.filter(|it| it.operator == "eq" && it.path.names().len() == 1).map(|it| (&it.path.attribute, &it.value))
    }

    /// What this attribute equals in every match.
    pub fn required(&self, attribute: &str) -> Option<&str> {
        self.equalities().find(|(name, _)| name.eq_ignore_ascii_case(attribute))?.1.as_str()
    }

    /// The least that a match has.
    pub fn example(&self) -> Resource {
        self.equalities().map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}
