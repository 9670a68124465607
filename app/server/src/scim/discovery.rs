//! What do we tell a directory of ourselves? Attributes that are not listed here are kept and returned all the same.

use annals_access::scim::{ENTERPRISE, Kind, PAGE_RESOURCES_MAX};
use serde_json::{Value, json};

use super::{KINDS, list_response};

/// With an empty `id`, all that the endpoint has.
pub(super) fn document(base: &str, endpoint: &str, id: &str) -> Option<Value> {
    let described = |kind: &str, mut document: Value| {
        let id = document["id"].as_str().map(|id| format!("/{id}")).unwrap_or_default();
        document["schemas"] = json!([format!("urn:ietf:params:scim:schemas:core:2.0:{kind}")]);
        document["meta"] = json!({"resourceType": kind, "location": format!("{base}/{endpoint}{id}")});
        document
    };
    let all = match endpoint {
        "ServiceProviderConfig" if id.is_empty() => return Some(described(endpoint, configuration())),
        "ResourceTypes" => Vec::from(KINDS.map(|kind| described("ResourceType", resource_type(kind)))),
        "Schemas" => Vec::from(schemas().map(|schema| described("Schema", schema))),
        _ => return None,
    };
    if id.is_empty() { Some(list_response(all.len(), 1, all)) } else { all.into_iter().find(|it| it["id"] == id) }
}

fn configuration() -> Value {
    json!({
        "patch": {"supported": true},
        "filter": {"supported": true, "maxResults": PAGE_RESOURCES_MAX},
        "bulk": {"supported": false, "maxOperations": 0, "maxPayloadSize": 0},
        "changePassword": {"supported": false},
        "sort": {"supported": false},
        "etag": {"supported": false},
        "authenticationSchemes": [
            {"type": "oauthbearertoken", "name": "Bearer token", "description": "A token with the provisioner role"},
        ],
    })
}

fn resource_type(kind: Kind) -> Value {
    let name = kind.name();
    let extensions = Vec::from_iter((kind == Kind::User).then(|| json!({"schema": ENTERPRISE, "required": false})));
    json!({"id": name, "name": name, "endpoint": format!("/{name}s"), "schema": kind.schema(), "schemaExtensions": extensions})
}

/// `differences` are from a single, optional text that can be read and written.
fn attribute(name: &str, differences: Value) -> Value {
    let mut attribute = json!({
        "name": name,
        "type": "string",
        "multiValued": false,
        "required": false,
        "caseExact": false,
        "mutability": "readWrite",
        "returned": "default",
        "uniqueness": "none",
    });
    for (key, value) in differences.as_object().into_iter().flatten() {
        attribute[key] = value.clone();
    }
    attribute
}

fn schemas() -> [Value; 3] {
    let text = |name| attribute(name, json!({}));
    let flag = |name| attribute(name, json!({"type": "boolean"}));
    let unique = |name| attribute(name, json!({"required": true, "uniqueness": "server"}));
    let complex = |name, is_list: bool, parts: &[Value]| {
        attribute(name, json!({"type": "complex", "multiValued": is_list, "subAttributes": parts}))
    };
    let contacts = |name| complex(name, true, &[text("value"), text("type"), flag("primary")]);
    let user = [
        unique("userName"),
        complex("name", false, &["formatted", "givenName", "familyName"].map(text)),
        text("displayName"),
        text("title"),
        text("userType"),
        flag("active"),
        contacts("emails"),
        contacts("phoneNumbers"),
    ];
    let reference = attribute("$ref", json!({"type": "reference", "referenceTypes": ["User"]}));
    let group = [unique("displayName"), complex("members", true, &[text("value"), reference])];
    [
        json!({"id": Kind::User.schema(), "name": "User", "attributes": user}),
        json!({"id": Kind::Group.schema(), "name": "Group", "attributes": group}),
        json!({"id": ENTERPRISE, "name": "EnterpriseUser", "attributes": (["employeeNumber", "department"].map(text))}),
    ]
}
