//! What does a PATCH do to a resource? All its operations apply, or none.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{
    Resource, Stop,
    filter::Path,
    json::{each, field, main_value, slot, take},
    refused,
};

const OPERATIONS_MAX: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Add,
    Replace,
    Remove,
}

pub(super) fn apply(resource: &mut Resource, request: &Resource) -> Result<(), Stop> {
    let malformed = |detail: &str| refused(400, "invalidSyntax", detail);
    let operations = field(request, "Operations").and_then(Value::as_array).filter(|all| all.len() <= OPERATIONS_MAX);
    for operation in operations.ok_or_else(|| malformed("Operations must be a list of at most 1,000"))? {
        let part = |name| operation.as_object().and_then(|it| field(it, name)).unwrap_or(&Value::Null);
        let verb = match &part("op").as_str().unwrap_or_default().to_lowercase()[..] {
            "add" => Verb::Add,
            "replace" => Verb::Replace,
            "remove" => Verb::Remove,
            _ => return Err(malformed("op must be add, replace or remove")),
        };
        match (part("path").as_str().filter(|path| !path.is_empty()), part("value")) {
            (Some(path), value) => change(resource, verb, &Path::parse(path)?, value),
            (None, _) if verb == Verb::Remove => return Err(refused(400, "noTarget", "a removal needs a path")),
            // Entra's keys here are paths.
            (None, Value::Object(fields)) => {
                for (path, value) in fields {
                    change(resource, verb, &Path::parse(path)?, value);
                }
            }
            (None, _) => return Err(refused(400, "invalidValue", "with no path, the value must be an object")),
        }
    }
    Ok(())
}

fn object(value: &mut Value) -> &mut Resource {
    if !value.is_object() {
        *value = json!({});
    }
    value.as_object_mut().expect("it was just made one")
}

fn change(resource: &mut Resource, verb: Verb, path: &Path, value: &Value) {
    let home = match &path.extension {
        Some(schema) => object(slot(resource, schema)),
        None => resource,
    };
    let target = slot(home, &path.attribute);
    let change_one = |one: &mut Value| match &path.part {
        Some(part) if verb == Verb::Remove => drop(take(object(one), part)),
        Some(part) => set(slot(object(one), part), verb, value),
        None => set(one, verb, value),
    };
    match (&path.filter, &mut *target) {
        (Some(filter), _) => {
            let mut all = each(target).to_vec();
            // Entra replaces the work address of someone who has none.
            if verb != Verb::Remove && !all.iter().any(|one| filter.matches(one)) {
                all.push(filter.example().into());
            }
            all.iter_mut().filter(|one| filter.matches(one)).for_each(change_one);
            *target = all.into_iter().filter(|one| !one.is_null()).collect();
        }
        (None, Value::Array(all)) if path.part.is_some() => all.iter_mut().for_each(change_one),
        (None, whole) => change_one(whole),
    }
    if target.is_null() || *target == json!([]) || *target == json!({}) {
        take(home, &path.attribute);
    }
}

fn set(target: &mut Value, verb: Verb, value: &Value) {
    match (verb, &mut *target, value) {
        // Entra names the members to remove in the value. Ignoring that would empty the group.
        (Verb::Remove, Value::Array(all), named) if !named.is_null() => {
            let named = HashSet::<_>::from_iter(each(named).iter().map(main_value));
            all.retain(|one| !named.contains(main_value(one)));
        }
        (Verb::Remove, ..) => *target = Value::Null,
        (Verb::Add, Value::Array(all), _) => {
            let known = HashSet::<_>::from_iter(all.clone());
            all.extend(each(value).iter().filter(|one| !known.contains(one)).cloned());
        }
        (_, Value::Object(known), Value::Object(fields)) => {
            fields.iter().for_each(|(name, value)| *slot(known, name) = value.clone());
        }
        _ => *target = value.clone(),
    }
}
