//! What programs and agents are written against.

use serde_json::{Value, json};

use super::{
    mcp::post,
    running::{Reply, Server, configured, token},
};
use crate::snapshot::assert_snapshot;

const VALUE_BYTES_MAX: usize = 400;

/// Indented only down to what is short, so that the file is small and a change still touches few lines.
fn folded(value: &Value, indent: &str) -> String {
    let (flat, inner) = (value.to_string(), format!("{indent} "));
    let (open, close, parts): (_, _, Vec<_>) = match value {
        _ if flat.len() <= VALUE_BYTES_MAX => return flat,
        Value::Array(items) => ('[', ']', items.iter().map(|item| folded(item, &inner)).collect()),
        Value::Object(fields) => {
            ('{', '}', fields.iter().map(|(key, field)| format!("{}: {}", json!(key), folded(field, &inner))).collect())
        }
        _ => return flat,
    };
    format!("{open}\n{inner}{}\n{indent}{close}", parts.join(&format!(",\n{inner}")))
}

fn printed(mut value: Value) -> String {
    value.sort_all_objects();
    folded(&value, "") + "\n"
}

#[test]
fn the_openapi_document_and_the_tools_match_their_snapshots() {
    let annals = configured("");
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    let mut document = admin.get("/api/v1/openapi.json").ok();
    assert_eq!(document["info"]["version"].take(), env!("CARGO_PKG_VERSION"));
    assert_snapshot("openapi.json", &printed(document));
    assert_snapshot("mcp-tools.json", &printed(Reply::to(post(&admin, "tools/list", json!({}))).ok()["result"].take()));
}
