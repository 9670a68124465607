//! How does a directory reach us? By SCIM 2.0 over HTTP (RFC 7644). `annals-access` says what its documents mean.

mod discovery;

use std::sync::Arc;

use annals_access::scim::{Change, Kind, PAGE_RESOURCES_MAX, Problem, select};
use annals_ops::{
    Actor, Context, Operation, Result,
    operations::provisioning::{ChangeResource, GetResource, ListResources},
};
use axum::{
    Extension,
    body::Bytes,
    extract::{Path, State},
    http::{Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use serde_json::{Map, Value, json};

use crate::{api::Api, problem::status_of};

const KINDS: [Kind; 2] = [Kind::User, Kind::Group];

type Answer = std::result::Result<(StatusCode, Value), Problem>;

pub async fn answer(
    State(api): State<Arc<Api>>,
    Extension(actor): Extension<Arc<Actor>>,
    Path(path): Path<String>,
    method: Method,
    uri: Uri,
    body: Bytes,
) -> Response {
    let serve = move |api: &Api| {
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let request = Request {
            context: Context::new(&api.engine, &actor),
            base: format!("{}/scim/v2", api.base_url),
            parameters: query.map(|(name, value)| (name.to_lowercase(), value.into())).collect(),
        };
        let answer = request
            .serve(&method, &path, &body)
            .unwrap_or_else(|failure| Err(problem(status_of(&failure), None, &format!("{failure}; {}", failure.help))));
        Ok(respond(answer))
    };
    api.blocking(serve).await.into_response()
}

fn problem(status: StatusCode, scim_type: Option<&str>, detail: &str) -> Problem {
    Problem { status: status.as_u16(), scim_type: scim_type.map(Into::into), detail: detail.into() }
}

fn respond(answer: Answer) -> Response {
    let (status, body) = answer.unwrap_or_else(|Problem { status, scim_type, detail }| {
        let schemas = ["urn:ietf:params:scim:api:messages:2.0:Error"];
        let mut error = json!({"schemas": schemas, "status": status.to_string(), "detail": detail});
        scim_type.into_iter().for_each(|kind| error["scimType"] = kind.into());
        (StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST), error)
    });
    if status == StatusCode::NO_CONTENT {
        return status.into_response();
    }
    let location = body["meta"]["location"].as_str().filter(|_| status == StatusCode::CREATED);
    let location = location.map(|url| [(header::LOCATION, url.to_owned())]);
    (status, location, [(header::CONTENT_TYPE, "application/scim+json")], body.to_string()).into_response()
}

fn list_response(total: usize, first: usize, resources: Vec<Value>) -> Value {
    json!({
        "schemas": ["urn:ietf:params:scim:api:messages:2.0:ListResponse"],
        "totalResults": total,
        "startIndex": first,
        "itemsPerPage": resources.len(),
        "Resources": resources,
    })
}

struct Request<'a> {
    context: Context<'a>,
    base: String,
    /// Of the query, or of a search's body, by their names in lower case.
    parameters: Map<String, Value>,
}

impl Request<'_> {
    fn serve(mut self, method: &Method, path: &str, body: &[u8]) -> Result<Answer> {
        self.context.actor.require(ChangeResource::RIGHT)?;
        let not_found = || Err(problem(StatusCode::NOT_FOUND, None, "there is no such endpoint"));
        let wrong_method =
            || Ok(Err(problem(StatusCode::METHOD_NOT_ALLOWED, None, "the endpoint takes another method")));
        let unreadable =
            || Ok(Err(problem(StatusCode::BAD_REQUEST, Some("invalidSyntax"), "the body is not JSON in UTF-8")));
        let (endpoint, id) = path.trim_end_matches('/').split_once('/').unwrap_or((path.trim_end_matches('/'), ""));
        let kind = KINDS.into_iter().find(|kind| endpoint.eq_ignore_ascii_case(&format!("{}s", kind.name())));
        let Some(body) = annals_extract::text::exactly(body).map(String::from) else { return unreadable() };
        if method == Method::POST && (endpoint == ".search" || (kind.is_some() && id == ".search")) {
            let Ok(search) = serde_json::from_str::<Map<_, _>>(&body) else { return unreadable() };
            self.parameters = search.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
            return self.list(kind.as_ref().map_or(&KINDS, std::slice::from_ref));
        }
        let Some(kind) = kind else {
            return match discovery::document(&self.base, endpoint, id) {
                Some(document) if method == Method::GET => Ok(Ok((StatusCode::OK, document))),
                Some(_) => wrong_method(),
                None => Ok(not_found()),
            };
        };
        let (id, is_one) = (id.to_owned(), !id.is_empty());
        let (status, change) = match (method.as_str(), is_one) {
            ("GET", false) => return self.list(&[kind]),
            ("GET", true) => {
                return Ok(self
                    .context
                    .perform(GetResource { kind, id })?
                    .map(|it| (StatusCode::OK, self.shown(kind, it))));
            }
            ("POST", false) => (StatusCode::CREATED, Change::Create { body }),
            ("PUT", true) => (StatusCode::OK, Change::Replace { id, body }),
            // A group of thousands changes one member at a time.
            ("PATCH", true) if kind == Kind::Group => (StatusCode::NO_CONTENT, Change::Patch { id, body }),
            ("PATCH", true) => (StatusCode::OK, Change::Patch { id, body }),
            ("DELETE", true) => (StatusCode::NO_CONTENT, Change::Delete { id }),
            _ => return wrong_method(),
        };
        Ok(self.context.perform(ChangeResource { kind, change })?.map(|it| (status, self.shown(kind, it))))
    }

    fn list(&self, kinds: &[Kind]) -> Result<Answer> {
        // A negative number counts as the least that is allowed.
        let number = |name| Some(self.text(name)?.parse::<i64>().ok()?.try_into().unwrap_or(0));
        let first = number("startindex").unwrap_or(1_usize).max(1);
        let count = number("count").unwrap_or(PAGE_RESOURCES_MAX).min(PAGE_RESOURCES_MAX);
        let (mut total, mut resources) = (0, Vec::new());
        for &kind in kinds {
            let (filter, skip) = (self.text("filter"), (first - 1).saturating_sub(total));
            match self.context.perform(ListResources { kind, filter, skip, count: count - resources.len() })? {
                Ok(page) => {
                    total += page.total;
                    resources.extend(page.resources.into_iter().map(|it| self.shown(kind, it)));
                }
                Err(problem) => return Ok(Err(problem)),
            }
        }
        Ok(Ok((StatusCode::OK, list_response(total, first, resources))))
    }

    /// A list comes with commas between, as in a query.
    fn text(&self, name: &str) -> Option<String> {
        let text = match self.parameters.get(name)? {
            Value::Null => return None,
            Value::String(text) => text.clone(),
            Value::Array(names) => Vec::from_iter(names.iter().filter_map(Value::as_str)).join(","),
            other => other.to_string(),
        };
        Some(text).filter(|text| !text.trim().is_empty())
    }

    fn shown(&self, kind: Kind, mut resource: Value) -> Value {
        if let Some(id) = resource["id"].as_str() {
            resource["meta"]["location"] = format!("{}/{}s/{id}", self.base, kind.name()).into();
        }
        if let Some(Value::Array(members)) = resource.get_mut("members") {
            for member in members {
                member["$ref"] = format!("{}/Users/{}", self.base, member["value"].as_str().unwrap_or_default()).into();
            }
        }
        for (name, are_wanted) in [("attributes", true), ("excludedattributes", false)] {
            self.text(name).iter().for_each(|paths| select(&mut resource, paths, are_wanted));
        }
        resource
    }
}
