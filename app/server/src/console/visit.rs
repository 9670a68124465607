//! What is a page given, and what may it give back?

use std::str::FromStr;

use annals_ops::{Context, Failure, Operation, Result, Right, Selection};
use axum::response::Response;
use maud::{Markup, html};

use super::{Console, sessions::SignedIn};

pub struct Visit<'a> {
    pub console: &'a Console,
    pub context: Context<'a>,
    pub signed_in: &'a SignedIn,
    /// The query of a GET, or the form of a POST.
    pub fields: Fields,
    pub path: &'a str,
}

pub enum Reply {
    Page(Markup),
    /// Under another title than its route's.
    Titled(String, Markup),
    Done {
        notice: String,
        next: String,
    },
    Raw(Response),
}

impl Reply {
    pub fn done(notice: impl Into<String>, next: impl Into<String>) -> Result<Self> {
        Ok(Self::Done { notice: notice.into(), next: next.into() })
    }
}

impl Visit<'_> {
    pub fn call<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.context.perform(operation)
    }

    pub fn may(&self, right: Right) -> bool {
        self.context.actor.may(right)
    }

    /// `None`, without a call, if the actor may not.
    pub fn call_if_allowed<O: Operation>(&self, operation: O) -> Result<Option<O::Output>> {
        self.may(O::RIGHT).then(|| self.call(operation)).transpose()
    }

    /// For a form that ends in `point_of_no_return`.
    pub fn require_understanding(&self) -> Result<()> {
        self.require_understanding_if(|| Ok(true))
    }

    /// `is_irreversible` may be slow, so it is asked only when the box is not ticked.
    pub fn require_understanding_if(&self, is_irreversible: impl FnOnce() -> Result<bool>) -> Result<()> {
        if !self.fields.has("understood") && is_irreversible()? {
            return Err(Failure::usage(
                "this cannot be undone, and you did not confirm it",
                "go back and tick the box",
            ));
        }
        Ok(())
    }

    /// The only way to write a form that changes something.
    pub fn form(&self, action: &str, class: &str, hidden: &[(&str, &str)], inside: Markup) -> Markup {
        html! {
            form method="post" action={ "/console/" (action) } class=(class) {
                input type="hidden" name="csrf" value=(self.signed_in.csrf);
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (inside)
            }
        }
    }
}

pub struct Fields(Vec<(String, String)>);

impl Fields {
    pub fn of(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// Even if it is blank.
    pub fn sent(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.sent(name).unwrap_or_default()
    }

    pub fn given(&self, name: &str) -> Option<String> {
        Some(self.text(name).trim().to_owned()).filter(|value| !value.is_empty())
    }

    pub fn has(&self, name: &str) -> bool {
        self.given(name).is_some()
    }

    pub fn optional<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.given(name).map(|value| value.parse().map_err(|_| malformed(name))).transpose()
    }

    pub fn required<T: FromStr>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| malformed(name))
    }

    /// Parted by spaces or commas.
    pub fn list<T: FromStr>(&self, name: &str) -> Result<Vec<T>> {
        let words = self.text(name).split([' ', ',']).filter(|word| !word.is_empty());
        words.map(|word| word.parse().map_err(|_| malformed(name))).collect()
    }

    /// Parted by commas, since a name can have spaces.
    pub fn names(&self, name: &str) -> Vec<String> {
        self.text(name).split(',').map(str::trim).filter(|name| !name.is_empty()).map(Into::into).collect()
    }

    /// An enumeration, as JSON spells it.
    pub fn choice<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.given(name).map(|word| serde_json::from_value(word.into()).map_err(|_| malformed(name))).transpose()
    }

    pub fn selection(&self) -> Result<Selection> {
        let one = |name| Vec::from_iter(self.given(name));
        Ok(Selection {
            ids: self.list("ids")?,
            sources: one("source"),
            conversations: one("conversation"),
            people: one("person"),
            involving: one("involving"),
            since: self.given("since"),
            until: self.given("until"),
            matching: self.given("matching"),
            query: self.given("where"),
            matter: self.given("matter"),
            ..Selection::default()
        })
    }

    /// The same query, with one field changed.
    pub fn with<'a>(&'a self, name: &'a str, value: &'a str) -> Vec<(&'a str, &'a str)> {
        let others = self.0.iter().filter(|(key, _)| key != name && key != "part");
        others.map(|(key, value)| (key.as_str(), value.as_str())).chain([(name, value)]).collect()
    }
}

fn malformed(name: &str) -> Failure {
    Failure::usage(format!("the field “{name}” is missing or malformed"), "go back and correct it")
}

/// The address of a page. Empty fields are left out.
pub fn address(path: &str, fields: &[(&str, &str)]) -> String {
    let given = fields.iter().filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    format!("/console/{path}{}{query}", if query.is_empty() { "" } else { "?" })
}
