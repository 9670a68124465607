//! What does a query string ask for? A name that nothing takes is refused, so that a misspelt filter is not ignored.

use std::str::FromStr;

use annals_ops::{Failure, Result, Selection};
use axum::{extract::Query, http::Uri};

/// The parameters that make a selection, and whether each may be repeated.
pub const SELECTORS: [(&str, bool); 10] = [
    ("source", true),
    ("import", true),
    ("conversation", true),
    ("person", true),
    ("involving", true),
    ("since", false),
    ("until", false),
    ("matching", false),
    ("where", false),
    ("matter", false),
];

pub struct Parameters(Vec<(String, String)>);

fn refuse(problem: String) -> Failure {
    Failure::usage(problem, "GET /api/v1/openapi.json lists each route's parameters")
}

impl Parameters {
    pub fn of(uri: &Uri) -> Result<Self> {
        Query::try_from_uri(uri).map(|Query(pairs)| Self(pairs)).map_err(|_| refuse("the query is malformed".into()))
    }

    pub fn all<T: FromStr>(&mut self, name: &str) -> Result<Vec<T>> {
        let values = self.0.extract_if(.., |(key, _)| key == name);
        values.map(|(_, value)| value.parse().map_err(|_| refuse(format!("{name} is malformed")))).collect()
    }

    pub fn optional<T: FromStr>(&mut self, name: &str) -> Result<Option<T>> {
        let mut values = self.all(name)?;
        if values.len() > 1 { Err(refuse(format!("{name} is given twice"))) } else { Ok(values.pop()) }
    }

    pub fn required<T: FromStr>(&mut self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| refuse(format!("{name} is missing")))
    }

    pub fn selection(&mut self) -> Result<Selection> {
        Ok(Selection {
            sources: self.all("source")?,
            imports: self.all("import")?,
            conversations: self.all("conversation")?,
            people: self.all("person")?,
            involving: self.all("involving")?,
            since: self.optional("since")?,
            until: self.optional("until")?,
            matching: self.optional("matching")?,
            query: self.optional("where")?,
            matter: self.optional("matter")?,
            ..Selection::default()
        })
    }

    pub fn finish(self) -> Result<()> {
        self.0.first().map_or(Ok(()), |(name, _)| Err(refuse(format!("this route has no parameter {name:?}"))))
    }
}
