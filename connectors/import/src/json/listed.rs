//! Which records did a script save?
//!
//! It may have kept an API's page as it came, only the list inside, one record, or many of these one after another.

use std::io::BufRead;

use serde_json::{Map, Value};

use super::{Element, Stream};
use crate::{
    Failure, Outcome,
    limits::{self, RECORD_BYTES_MAX},
};

/// Lists within lists that are walked without being held.
const DEPTH_MAX: usize = 8;

/// Receives a record, and the plain members of the objects around it that stand before their list.
pub type Visit<'v> = dyn FnMut(&Element<'_>, &Value) -> Outcome + 'v;

/// Visits each record. An object with a list under one of `list_keys` is a wrapper, and any other is a record.
pub fn each_listed(input: impl BufRead, list_keys: &[&str], visit: &mut Visit<'_>) -> Outcome {
    let mut json = Stream::new(input);
    while json.peek()?.is_some() {
        walk(&mut json, list_keys, &Value::Null, 0, visit)?;
    }
    Ok(())
}

fn walk<R: BufRead>(
    json: &mut Stream<R>,
    list_keys: &[&str],
    around: &Value,
    depth: usize,
    visit: &mut Visit<'_>,
) -> Outcome {
    if depth < DEPTH_MAX && json.enter_array()? {
        while json.has_element()? {
            walk(json, list_keys, around, depth + 1, visit)?;
        }
        return Ok(());
    }
    if depth == 0 && json.peek()? == Some(b'{') {
        return object(json, list_keys, around, depth, visit);
    }
    // Taken whole, so that a broken record costs no other.
    let element = json.value()?;
    if depth < DEPTH_MAX && is_wrapper(element.bytes, list_keys) {
        let mut inner = |found: &Element<'_>, around: &Value| {
            visit(&Element { bytes: found.bytes, line: found.line + element.line - 1 }, around)
        };
        return object(&mut Stream::new(element.bytes), list_keys, around, depth, &mut inner);
    }
    visit(&element, around)
}

fn is_wrapper(bytes: &[u8], list_keys: &[&str]) -> bool {
    let Some(members) = bytes.strip_prefix(b"{") else { return false };
    let mut json = Stream::new(members);
    let mut search = || -> std::io::Result<bool> {
        while let Some(key) = json.next_key()? {
            if is_among(&key, list_keys) && json.peek()? == Some(b'[') {
                return Ok(true);
            }
            json.skip()?;
        }
        Ok(false)
    };
    search().unwrap_or(false)
}

fn is_among(key: &str, keys: &[&str]) -> bool {
    keys.iter().any(|known| known.eq_ignore_ascii_case(key))
}

/// Streams the object's lists. If it turns out to have none, it is put together again and visited as a record.
fn object<R: BufRead>(
    json: &mut Stream<R>,
    list_keys: &[&str],
    around: &Value,
    depth: usize,
    visit: &mut Visit<'_>,
) -> Outcome {
    let line = json.line();
    json.enter_object()?;
    let mut plain: Map<_, _> = around.as_object().cloned().unwrap_or_default();
    let (mut members, mut has_list) = (b"{".to_vec(), false);
    while let Some(key) = json.next_key()? {
        if is_among(&key, list_keys) && json.peek()? == Some(b'[') {
            has_list = true;
            walk(json, list_keys, &Value::Object(plain.clone()), depth + 1, visit)?;
            continue;
        }
        let value = json.value()?;
        if members.len() > 1 {
            members.push(b',');
        }
        members.extend(Value::from(&*key).to_string().bytes().chain([b':']).chain(value.bytes.iter().copied()));
        if members.len() > RECORD_BYTES_MAX || value.bytes.is_empty() {
            return Err(Failure::malformed(limits::record_too_large()));
        }
        plain.extend(value.parse::<String>().ok().map(|text| (key, text.into())));
    }
    // An empty page is `{}`.
    if has_list || members.len() == 1 {
        return Ok(());
    }
    members.push(b'}');
    visit(&Element { bytes: &members, line }, around)
}
