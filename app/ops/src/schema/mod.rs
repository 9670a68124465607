//! What JSON does a type take?
//!
//! The schema is found by questioning the type's own `Deserialize`, so it cannot drift from what is accepted, and an
//! operation needs no annotation. Untagged enumerations and flattened structs cannot be questioned, and are left open.

mod probe;

use std::collections::BTreeSet;

use probe::{Answer, Step};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

/// Ends the walk through a type that contains itself.
const STEPS_MAX: usize = 12;

/// Texts to try on a string, and the keyword that describes the first that it accepts.
const SAMPLES: [(&str, &str, &str); 7] = [
    ("", "type", "string"),
    ("m1", "pattern", "^m[0-9]+$"),
    ("p1", "pattern", "^p[0-9]+$"),
    ("c1", "pattern", "^c[0-9]+$"),
    ("i1", "pattern", "^i[0-9]+$"),
    ("d1", "pattern", "^d[0-9]+$"),
    ("2026-03-14T21:05:07Z", "format", "date-time"),
];

pub struct Schema {
    /// JSON Schema 2020-12.
    pub json: Value,
    /// Whether it has a `PathBuf` anywhere.
    pub names_a_path: bool,
}

impl Schema {
    pub fn of<T: DeserializeOwned>() -> Self {
        let mut walk = Walk { shape: probe::shape::<T>, offer: probe::offer::<T>, names_a_path: false };
        Self { json: walk.describe(&[]).0, names_a_path: walk.names_a_path }
    }
}

struct Walk {
    shape: fn(&[Step]) -> Answer,
    offer: fn(&[Step], &Value) -> Answer,
    names_a_path: bool,
}

impl Walk {
    /// The schema at `path`, and a value that is likely to be accepted there.
    fn describe(&mut self, path: &[Step]) -> (Value, Value) {
        let inside = [path, &[Step::Inside]].concat();
        match if path.len() < STEPS_MAX { (self.shape)(path) } else { Answer::Unknown } {
            Answer::Plain("string") => self.string(path),
            Answer::Plain(kind) => {
                let samples = [json!(false), json!(1), json!({})];
                let sample = samples.into_iter().find(|sample| self.accepts(path, sample));
                (json!({ "type": kind }), sample.unwrap_or_default())
            }
            Answer::Unsigned => (json!({"type": "integer", "minimum": 0}), json!(1)),
            Answer::Path => {
                self.names_a_path = true;
                (json!({"type": "string"}), json!(""))
            }
            Answer::Optional => (json!({"anyOf": [self.describe(&inside).0, {"type": "null"}]}), Value::Null),
            Answer::Newtype => self.describe(&inside),
            Answer::List => (json!({"type": "array", "items": self.describe(&inside).0}), json!([])),
            Answer::Struct(fields) => self.object(path, fields),
            Answer::Enum(variants) => self.choice(path, variants),
            Answer::Unknown | Answer::Accepted | Answer::Refused(_) => (json!({}), Value::Null),
        }
    }

    fn accepts(&self, path: &[Step], value: &Value) -> bool {
        (self.offer)(path, value) == Answer::Accepted
    }

    fn string(&self, path: &[Step]) -> (Value, Value) {
        let accepted = SAMPLES.into_iter().find(|(sample, ..)| self.accepts(path, &json!(sample)));
        let (sample, keyword, value) = accepted.unwrap_or(SAMPLES[0]);
        (json!({"type": "string", keyword: value}), json!(sample))
    }

    fn choice(&self, path: &[Step], variants: &[&str]) -> (Value, Value) {
        let (words, with_data): (Vec<&str>, Vec<&str>) =
            variants.iter().partition(|variant| self.accepts(path, &json!(variant)));
        let plain = json!({"type": "string", "enum": words});
        let mut choices: Vec<_> = with_data.iter().map(|name| json!({"type": "object", "required": [name]})).collect();
        choices.extend((!words.is_empty()).then(|| plain.clone()));
        (if with_data.is_empty() { plain } else { json!({ "anyOf": choices }) }, json!(words.first()))
    }

    fn object(&mut self, path: &[Step], fields: &[&'static str]) -> (Value, Value) {
        let (mut properties, mut samples) = (Map::new(), Map::new());
        for &field in fields {
            let (schema, sample) = self.describe(&[path, &[Step::Field(field)]].concat());
            properties.insert(field.into(), schema);
            samples.insert(field.into(), sample);
        }
        // It names one missing field at a time.
        let mut least = Map::new();
        while let Answer::Refused(why) = (self.offer)(path, &Value::Object(least.clone())) {
            let missing = why.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
            let Some((field, sample)) = missing.and_then(|field| samples.remove_entry(field)) else { break };
            least.insert(field, sample);
        }
        let mut schema = json!({"type": "object", "properties": properties});
        if !least.is_empty() {
            schema["required"] = json!(BTreeSet::from_iter(least.keys()));
        }
        if matches!((self.offer)(path, &json!({"?": 0})), Answer::Refused(why) if why.starts_with("unknown field")) {
            schema["additionalProperties"] = false.into();
        }
        (schema, least.into())
    }
}

#[cfg(test)]
#[allow(dead_code, reason = "the types are only questioned")]
mod tests {
    use std::path::PathBuf;

    use annals_proto::{MessageId, Role};
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Request {
        id: MessageId,
        #[serde(default)]
        dry_run: bool,
        role: Role,
        at: Option<jiff::Timestamp>,
        counts: Vec<u32>,
    }

    #[derive(Deserialize)]
    struct Tree {
        children: Vec<Tree>,
        files: Option<Vec<PathBuf>>,
    }

    #[test]
    fn a_schema_says_what_is_accepted() {
        let schema = Schema::of::<Request>();
        let expected = json!({
            "type": "object",
            "additionalProperties": false,
            "required": ["counts", "id", "role"],
            "properties": {
                "id": {"type": "string", "pattern": "^m[0-9]+$"},
                "dry_run": {"type": "boolean"},
                "role": {"type": "string", "enum": ["reader", "agent", "ingest", "auditor", "compliance", "admin", "provisioner", "librarian", "reviewer"]},
                "at": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "null"}]},
                "counts": {"type": "array", "items": {"type": "integer", "minimum": 0}},
            },
        });
        assert_eq!((schema.json, schema.names_a_path), (expected, false));
    }

    #[test]
    fn a_path_is_found_even_in_a_type_that_contains_itself() {
        assert!(Schema::of::<Tree>().names_a_path);
    }
}
