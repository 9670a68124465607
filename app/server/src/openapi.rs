//! How is the API described to programs? As OpenAPI 3.1, made from the same list as the router.

use std::sync::LazyLock;

use annals_ops::{Failure, Right, Schema};
use serde_json::{Value, json};

use crate::api::{self, Input, Output, Route};

pub static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let mut paths = json!({});
    for route in api::routes() {
        let method = if matches!(route.input, Input::Query(_)) { "get" } else { "post" };
        paths[&route.path][method] = describe(&route);
    }
    for (path, summary) in [("livez", "The process answers"), ("readyz", "The archive is open")] {
        let responses = json!({"200": {"description": "Yes"}, "503": {"description": "Not yet"}});
        paths[format!("/{path}")]["get"] =
            json!({"operationId": path, "summary": summary, "security": [], "responses": responses});
    }
    let error = json!({"type": "object", "required": ["error"], "properties": {"error": Schema::of::<Failure>().json}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Annals", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"error": {"description": "Refused or failed", "content": {"application/json": {"schema": error}}}},
        },
        "paths": paths,
    })
});

fn describe(route: &Route) -> Value {
    let output = match route.output {
        Output::Json(schema) => json!({"application/json": {"schema": schema().json}}),
        Output::Other(media_type) => json!({media_type: {"schema": {"type": "string"}}}),
    };
    let mut described = json!({
        "operationId": route.name,
        "summary": route.summary,
        "responses": {
            "200": {"description": "Done", "content": output},
            "default": {"$ref": "#/components/responses/error"},
        },
    });
    if route.right != Right::Any {
        described["x-roles"] = json!(route.right.roles());
    }
    let body = |media_type: &str, schema| json!({"content": {media_type: {"schema": schema}}});
    match &route.input {
        Input::Json(schema) => described["requestBody"] = body("application/json", schema().json),
        Input::Lines => described["requestBody"] = body("application/x-ndjson", json!({"type": "string"})),
        Input::Query(names) => {
            let in_path = route.path.split('/').filter_map(|piece| piece.strip_prefix('{')?.strip_suffix('}'));
            let in_path =
                in_path.map(|name| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
            described["parameters"] = names.iter().map(parameter).chain(in_path).collect();
        }
    }
    described
}

fn parameter(&(name, repeats): &(&str, bool)) -> Value {
    let one = json!({"type": if matches!(name, "limit" | "offset") { "integer" } else { "string" }});
    let schema = if repeats { json!({"type": "array", "items": one}) } else { one };
    json!({"name": name, "in": "query", "required": name == "q", "schema": schema})
}
