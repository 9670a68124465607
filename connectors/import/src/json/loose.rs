//! What does a record hold, when its fields may be missing, null, repeated, of another type or in another letter case?

use std::{borrow::Cow, collections::BTreeMap};

use annals_proto::Micros;
use jiff::{Timestamp, civil::DateTime, tz::Offset};
use serde_json::{Value, value::RawValue};

use super::{Element, mended, repair};

/// A record that has been parsed, with its bytes as valid JSON.
pub struct Parsed<'a> {
    pub value: Value,
    pub bytes: Cow<'a, [u8]>,
}

impl<'a> Parsed<'a> {
    /// Mends what exporters are known to get wrong. The error is a reason fit for a rejection.
    pub fn of(element: &Element<'a>) -> Result<Self, String> {
        match element.parse() {
            Ok(value) => Ok(Self { value, bytes: element.bytes.into() }),
            Err(reason) => {
                let text = repair::repaired(&String::from_utf8_lossy(element.bytes));
                let bytes = mended(&text).unwrap_or(text).into_bytes();
                Ok(Self { value: serde_json::from_slice(&bytes).map_err(|_| reason)?, bytes: bytes.into() })
            }
        }
    }

    pub fn fields(&self) -> Loose<'_> {
        Loose(&self.value)
    }

    /// The bytes of each element of the list under `key`.
    pub fn elements(&self, key: &str) -> Vec<&[u8]> {
        let elements = self.member(key).and_then(|list| serde_json::from_slice::<Vec<&RawValue>>(list).ok());
        elements.into_iter().flatten().map(|element| element.get().as_bytes()).collect()
    }

    /// The bytes of the value under `key`.
    pub fn member(&self, key: &str) -> Option<&[u8]> {
        self.fields().get(key).present()?;
        let members: BTreeMap<String, &RawValue> = serde_json::from_slice(&self.bytes).ok()?;
        members.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value.get().as_bytes())
    }

    /// The record without the fields at `paths`, as [`super::original`] has them, passing over those that hold nothing.
    pub fn original(&self, paths: &[&str]) -> annals_proto::Original {
        let holds = |path: &&str| self.fields().get(path.split('.').next().unwrap_or(path)).has_content();
        super::original(&self.bytes, &paths.iter().copied().filter(holds).collect::<Vec<_>>())
    }
}

/// A value that answers every question, with nothing if need be.
#[derive(Clone, Copy)]
pub struct Loose<'a>(pub &'a Value);

impl<'a> Loose<'a> {
    pub fn get(self, key: &str) -> Self {
        let members = self.0.as_object();
        let found = members.and_then(|members| members.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)));
        Self(found.map_or(&Value::Null, |(_, value)| value))
    }

    pub fn at(self, keys: &[&str]) -> Self {
        keys.iter().fold(self, |value, key| value.get(key))
    }

    pub fn present(self) -> Option<Self> {
        Some(self).filter(|value| !value.0.is_null())
    }

    /// This value, or `other` if this one is null or empty.
    pub fn or(self, other: Self) -> Self {
        if self.has_content() { self } else { other }
    }

    pub fn has_content(self) -> bool {
        match self.0 {
            Value::Null => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(list) => !list.is_empty(),
            _ => true,
        }
    }

    /// Empty unless it is a string.
    pub fn text(self) -> &'a str {
        self.0.as_str().unwrap_or_default()
    }

    /// A string that is not empty, or a whole number as a string.
    pub fn id(self) -> Option<String> {
        match self.0 {
            Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
            _ => self.number().map(|number| number.to_string()),
        }
    }

    /// A whole number, also if written as a string or with ".0".
    pub fn number(self) -> Option<i64> {
        let whole = |number: f64| (number.fract() == 0.0 && number.abs() < 9e15).then_some(number as i64);
        self.0.as_i64().or_else(|| self.0.as_str()?.trim().parse().ok()).or_else(|| whole(self.0.as_f64()?))
    }

    pub fn is_true(self) -> bool {
        self.0.as_bool().unwrap_or_else(|| self.text().eq_ignore_ascii_case("true"))
    }

    /// A list's elements. PowerShell writes a list of one as the bare object, so that counts too.
    pub fn list(self) -> impl Iterator<Item = Self> + Clone {
        let elements = match self.0 {
            Value::Array(list) => list.as_slice(),
            Value::Object(_) => std::slice::from_ref(self.0),
            _ => &[],
        };
        elements.iter().map(Self)
    }

    /// The value itself, or the JSON inside it if it is a string, which is how Teams gives lists and cards.
    pub(crate) fn unwrapped(self) -> Value {
        serde_json::from_str(self.text()).unwrap_or_else(|_| self.0.clone())
    }

    /// A time from an API that works in UTC: RFC 3339, the same without a zone, or .NET's `/Date(milliseconds)/`.
    pub fn utc_time(self) -> Option<Micros> {
        let text = self.text().trim();
        let time = match text.strip_prefix("/Date(") {
            Some(rest) => Timestamp::from_millisecond(rest.split([')', '+', '-']).next()?.parse().ok()?).ok()?,
            None if !text.contains(':') => return None,
            None => text.parse().ok().or_else(|| Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok())?,
        };
        // .NET writes the year 1 for a time that is not set.
        Some(time.as_microsecond()).filter(|micros| *micros > 0)
    }

    /// The strings under any of `keys`, at any depth, in the order of `keys`. For cards, whose layouts are many.
    pub fn gather(self, keys: &[&str], found: &mut Vec<&'a str>) {
        match self.0 {
            Value::Array(list) => list.iter().for_each(|element| Self(element).gather(keys, found)),
            Value::Object(members) => {
                found.extend(keys.iter().map(|key| self.get(key).text().trim()).filter(|text| !text.is_empty()));
                // A heading comes before its body, and buttons after it.
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_key(|(name, _)| (*name != "header", matches!(name.as_str(), "actions" | "buttons")));
                members.into_iter().for_each(|(_, value)| Self(value).gather(keys, found));
            }
            _ => {}
        }
    }
}
