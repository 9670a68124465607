//! What is kept of a JSON record's own bytes?

use std::fmt;

use annals_proto::{Original, OriginalFormat};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

/// The record `raw` without the fields at `paths`, such as `reactions` or `attachments.text`. A path passes through
/// arrays, and ignores letter case. Those that were present are noted; all other values keep their bytes and order.
pub fn original(raw: &[u8], paths: &[&str]) -> Original {
    let mut original = Original { bytes: raw.to_vec(), format: OriginalFormat::Json.into(), cuts: Vec::new() };
    if paths.is_empty() {
        return original;
    }
    let mut text = String::from_utf8_lossy(raw);
    for path in paths {
        if let Some(rest) = without(&text, path, 0) {
            text = rest.into();
            original.cuts.push((*path).to_owned());
        }
    }
    if !original.cuts.is_empty() {
        original.bytes = text.into_owned().into_bytes();
    }
    original
}

/// `None` if there is nothing to cut.
fn without(value: &str, path: &str, array_depth: usize) -> Option<String> {
    const ARRAY_DEPTH_MAX: usize = 16;
    let mut changed = false;
    let mut descend = |value: &RawValue, path, depth| {
        without(value.get(), path, depth).inspect(|_| changed = true).unwrap_or_else(|| value.get().to_owned())
    };
    if value.trim_start().starts_with('[') && array_depth < ARRAY_DEPTH_MAX {
        let elements: Vec<&RawValue> = serde_json::from_str(value).ok()?;
        let kept: Vec<_> = elements.iter().map(|element| descend(element, path, array_depth + 1)).collect();
        return changed.then(|| format!("[{}]", kept.join(",")));
    }
    let (name, rest) = path.split_once('.').map_or((path, None), |(name, rest)| (name, Some(rest)));
    let Members(members) = serde_json::from_str(value).ok()?;
    if !members.iter().any(|(key, _)| key.eq_ignore_ascii_case(name)) {
        return None;
    }
    let mut kept = Vec::new();
    for (key, value) in &members {
        let value = match (key.eq_ignore_ascii_case(name), rest) {
            (false, _) => value.get().to_owned(),
            (true, Some(rest)) => descend(value, rest, 0),
            (true, None) => continue,
        };
        kept.push(format!("{}:{value}", serde_json::to_string(key).ok()?));
    }
    (changed || rest.is_none()).then(|| format!("{{{}}}", kept.join(",")))
}

/// An object's members in their own order.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
