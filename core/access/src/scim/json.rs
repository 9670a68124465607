//! How is a SCIM document read? Its names have no case, and vendors send one value or a list, a flag or its name.

use serde_json::Value;

use super::{Resource, filter::Path};

fn key_of(object: &Resource, name: &str) -> Option<String> {
    object.keys().find(|key| key.eq_ignore_ascii_case(name)).cloned()
}

pub(super) fn field<'a>(object: &'a Resource, name: &str) -> Option<&'a Value> {
    object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
}

/// Null if it was absent.
pub(super) fn slot<'a>(object: &'a mut Resource, name: &str) -> &'a mut Value {
    object.entry(key_of(object, name).unwrap_or(name.into())).or_insert(Value::Null)
}

/// In every spelling, or a second `Password` would be kept.
pub(super) fn take(object: &mut Resource, name: &str) -> Option<Value> {
    std::iter::from_fn(|| object.remove(&key_of(object, name)?)).last()
}

pub(super) fn each(value: &Value) -> &[Value] {
    match value {
        Value::Array(values) => values,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// Of one member, address or the like.
pub(super) fn main_value(value: &Value) -> &Value {
    value.as_object().and_then(|object| field(object, "value")).unwrap_or(value)
}

/// Entra sends `"False"`.
pub(super) fn truth(value: &Value) -> Option<bool> {
    value.as_bool().or_else(|| value.as_str()?.to_lowercase().parse().ok())
}

/// Keeps only the attributes that `paths` name, with commas between, or with `are_wanted` false all but those.
pub fn select(resource: &mut Value, paths: &str, are_wanted: bool) {
    let paths = Vec::from_iter(paths.split(',').filter_map(|path| Path::parse(path.trim()).ok()));
    let mut paths = Vec::from_iter(paths.iter().map(Path::names));
    let always = [vec!["id"], vec!["schemas"]];
    paths.retain(|path| !always.contains(path));
    paths.extend(always.into_iter().filter(|_| are_wanted));
    narrow(resource, &Vec::from_iter(paths.iter().map(Vec::as_slice)), are_wanted);
}

fn narrow(value: &mut Value, paths: &[&[&str]], are_wanted: bool) {
    match value {
        Value::Array(values) => values.iter_mut().for_each(|value| narrow(value, paths, are_wanted)),
        Value::Object(fields) => fields.retain(|key, value| {
            let rests =
                paths.iter().filter_map(|path| path.split_first()).filter(|(name, _)| name.eq_ignore_ascii_case(key));
            let rests = Vec::from_iter(rests.map(|(_, rest)| rest));
            if rests.is_empty() || rests.iter().any(|rest| rest.is_empty()) {
                return rests.is_empty() != are_wanted;
            }
            narrow(value, &rests, are_wanted);
            true
        }),
        _ => {}
    }
}
