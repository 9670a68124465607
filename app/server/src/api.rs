//! Which routes are there? One for each operation, and a few plain ones for the commonest needs.

use std::{fmt::Display, str::FromStr, sync::Arc};

use annals_node::operations::health::Status;
use annals_ops::intake::TakeLines;
use annals_ops::{
    Actor, Context, Engine, Failure, Operation, Result, Right, Schema,
    intake::{AddedLines, add_lines},
    operations::{
        Registered,
        attachments::{self, AttachmentPage, ReadAttachment},
        counting::{Count, Counted},
        feed::{ChangePage, ListChanges, ListMessages, MessagePage},
        reading::Show,
        searching::{Found, Search, SearchWithTotal},
    },
};
use axum::http::{HeaderMap, header::AUTHORIZATION};
use axum::{
    Extension, Json, Router,
    body::Bytes,
    extract::{DefaultBodyLimit, State},
    http::{StatusCode, Uri, header::CONTENT_TYPE},
    middleware,
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};

use crate::front::Front;
use crate::provider::Provider;
use crate::{
    admission,
    body::Bodies,
    metrics::Metrics,
    openapi,
    problem::Problem,
    query::{Parameters, SELECTORS},
    rate::Rates,
};

const SEARCH_RESULTS_DEFAULT: usize = 10;

pub struct Api {
    pub engine: Arc<Engine>,
    pub base_url: String,
    pub provider: Option<Arc<Provider>>,
    pub rates: Rates,
    /// Apart from the webhooks', so that strangers cannot use up the room of those with tokens.
    pub bodies: Bodies,
    metrics: Arc<Metrics>,
}

impl Api {
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> std::result::Result<T, Problem> {
        let api = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&api)).await;
        Ok(done
            .map_err(|_| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "the operation crashed", "this is a bug"))??)
    }
}

/// A request that has been admitted.
struct Call<'a> {
    api: &'a Api,
    context: Context<'a>,
    uri: Uri,
    body: Bytes,
}

/// The router and the OpenAPI document are both made from these.
#[derive(Clone)]
pub struct Route {
    pub path: String,
    pub name: String,
    pub summary: &'static str,
    pub right: Right,
    pub input: Input,
    pub output: Output,
    answer: Answer,
}

#[derive(Clone)]
pub enum Input {
    /// A GET with these parameters, and whether each may be repeated.
    Query(Vec<(&'static str, bool)>),
    Json(fn() -> Schema),
    Lines,
}

#[derive(Clone, Copy)]
pub enum Output {
    Json(fn() -> Schema),
    /// Of this media type.
    Other(&'static str),
}

#[derive(Clone, Copy)]
enum Answer {
    Plain(fn(Call<'_>) -> Result<Response>),
    Operation(&'static Registered),
}

pub fn routes() -> Vec<Route> {
    let plain = |path: &str, name: &str, summary, right, input, output, answer| Route {
        path: path.into(),
        name: name.into(),
        summary,
        right,
        input,
        output,
        answer: Answer::Plain(answer),
    };
    let query = |names: &[&'static str], more: &[_]| {
        Input::Query(names.iter().map(|&name| (name, false)).chain(more.iter().copied()).collect())
    };
    let any = Output::Json(Schema::of::<serde_json::Value>);
    let mut routes = vec![
        plain(
            "/api/v1/search",
            "get_search",
            "Find messages, best first",
            SearchWithTotal::RIGHT,
            query(&["q", "limit", "offset", "as_of", "words_only"], &SELECTORS),
            Output::Json(Schema::of::<Found>),
            search,
        ),
        plain(
            "/api/v1/count",
            "get_count",
            "Count live messages, and the hits of each term",
            Count::RIGHT,
            query(&[], &[&[("term", true)], &SELECTORS[..]].concat()),
            Output::Json(Schema::of::<Counted>),
            count,
        ),
        plain(
            "/api/v1/messages",
            "get_messages",
            "List live messages in the order of their arrival",
            ListMessages::RIGHT,
            query(&["after", "limit"], &SELECTORS),
            Output::Json(Schema::of::<MessagePage>),
            list,
        ),
        plain(
            "/api/v1/messages",
            "post_messages",
            "Store JSON Lines. The reply comes once they are durable",
            TakeLines::RIGHT,
            Input::Lines,
            Output::Json(Schema::of::<AddedLines>),
            add,
        ),
        plain("/api/v1/messages/{id}", "get_message", "Show one message", Show::RIGHT, query(&[], &[]), any, show),
        plain(
            "/api/v1/messages/{id}/attachments/{index}",
            "get_attachment",
            "Download an attachment, by its place from 0",
            ReadAttachment::RIGHT,
            query(&[], &[]),
            Output::Other("application/octet-stream"),
            download,
        ),
        plain(
            "/api/v1/messages/{id}/attachments/{index}/text",
            "get_attachment_text",
            "All the text that was read of an attachment",
            ReadAttachment::RIGHT,
            query(&[], &[]),
            Output::Json(Schema::of::<AttachmentPage>),
            attachment_text,
        ),
        plain(
            "/api/v1/changes",
            "get_changes",
            "Follow what changes, tombstones included",
            ListChanges::RIGHT,
            query(&["cursor", "limit"], &[]),
            Output::Json(Schema::of::<ChangePage>),
            changes,
        ),
        plain("/api/v1/openapi.json", "get_openapi", "This document", Right::Any, query(&[], &[]), any, describe),
        plain(
            "/metrics",
            "get_metrics",
            "Metrics for Prometheus",
            Status::RIGHT,
            query(&[], &[]),
            Output::Other("text/plain"),
            metrics,
        ),
    ];
    routes.extend(annals_node::operations::all().filter(|operation| operation.may_cross_a_network()).map(
        |operation| Route {
            path: format!("/api/v1/operations/{}", operation.name),
            name: operation.name.into(),
            summary: operation.name,
            right: operation.right,
            input: Input::Json(operation.request),
            output: Output::Json(operation.output),
            answer: Answer::Operation(operation),
        },
    ));
    routes
}

pub fn router(engine: Arc<Engine>, front: &Front) -> Router {
    let Front { settings, metrics, base_url, provider, .. } = front;
    let (rates, bodies) = (Rates::new(settings.requests_per_second), Bodies::new(settings));
    let api = Arc::new(Api {
        engine,
        base_url: base_url.clone(),
        provider: provider.clone(),
        rates,
        bodies,
        metrics: metrics.clone(),
    });
    let mut router = Router::new();
    for Route { path, right, input, answer, .. } in routes() {
        let handler = move |State(api): State<Arc<Api>>,
                            Extension(actor): Extension<Arc<Actor>>,
                            uri: Uri,
                            headers: HeaderMap,
                            body: Bytes| async move {
            let perform = move |api: &Api| {
                actor.require(right)?;
                // The id outlasts a purge. With the token's secret in it, which we never store, it confirms no guess at the body.
                let keyed = headers.get(AUTHORIZATION).zip(headers.get("idempotency-key")).map(|(token, key)| {
                    actor.asking_under(&[token.as_bytes(), key.as_bytes(), uri.path().as_bytes(), &body])
                });
                let context = Context::new(&api.engine, keyed.as_ref().unwrap_or(&actor));
                match answer {
                    Answer::Plain(answer) => answer(Call { api, context, uri, body }),
                    Answer::Operation(operation) => operate(operation, Call { api, context, uri, body }),
                }
            };
            api.blocking(perform).await
        };
        let method = if matches!(input, Input::Query(_)) { MethodFilter::GET } else { MethodFilter::POST };
        router = router.route(&path, on(method, handler));
    }
    let wrong_method = async || {
        Problem::new(StatusCode::METHOD_NOT_ALLOWED, "the route takes another method", "the Allow header says which")
    };
    router
        .route_service("/mcp", crate::mcp::over_http(api.engine.clone()))
        .route("/scim/v2/{*rest}", axum::routing::any(crate::scim::answer))
        .method_not_allowed_fallback(wrong_method)
        .route_layer(middleware::from_fn_with_state(api.clone(), admission::admit))
        // Admission has applied the limit from the settings.
        .layer(DefaultBodyLimit::disable())
        .fallback(async || Problem::no_route())
        .with_state(api)
}

fn operate(operation: &Registered, call: Call<'_>) -> Result<Response> {
    // Or `?dry_run=true` would be passed over.
    Parameters::of(&call.uri)?.finish()?;
    let request = annals_extract::text::exactly(&call.body)
        .ok_or_else(|| Failure::usage("the body is not UTF-8", "send JSON"))?;
    let request = Some(&*request).filter(|request| !request.trim().is_empty());
    let output: Box<str> = (operation.perform)(&call.context, request.unwrap_or("{}"))?.into();
    Ok(([(CONTENT_TYPE, "application/json")], output.into_string()).into_response())
}

fn search(call: Call<'_>) -> Result<Response> {
    let mut asked = Parameters::of(&call.uri)?;
    let search = Search {
        query: asked.required("q")?,
        limit: asked.optional("limit")?.unwrap_or(SEARCH_RESULTS_DEFAULT),
        selection: asked.selection()?,
        offset: asked.optional("offset")?.unwrap_or(0),
        as_of: asked.optional("as_of")?,
        words_only: asked.optional("words_only")?.unwrap_or(false),
        ..Search::default()
    };
    asked.finish()?;
    Ok(Json(call.context.perform(SearchWithTotal(search))?).into_response())
}

fn count(call: Call<'_>) -> Result<Response> {
    let mut asked = Parameters::of(&call.uri)?;
    let terms = Some(asked.all("term")?).filter(|terms| !terms.is_empty());
    let count = Count { selection: asked.selection()?, terms, hidden_reason: None };
    asked.finish()?;
    Ok(Json(call.context.perform(count)?).into_response())
}

fn list(call: Call<'_>) -> Result<Response> {
    let mut asked = Parameters::of(&call.uri)?;
    let (after, limit, selection) = (asked.optional("after")?, asked.optional("limit")?, asked.selection()?);
    asked.finish()?;
    Ok(Json(call.context.perform(ListMessages { selection, after, limit })?).into_response())
}

/// The piece of the path that follows `name`. Such a route takes no parameters.
fn in_path<T: FromStr<Err: Display>>(call: &Call<'_>, name: &str) -> Result<T> {
    Parameters::of(&call.uri)?.finish()?;
    let piece = call.uri.path().split('/').skip_while(|piece| *piece != name).nth(1).unwrap_or_default();
    piece.parse().map_err(|error| Failure::usage(format!("{error}"), "searching and listing show ids"))
}

fn show(call: Call<'_>) -> Result<Response> {
    Ok(Json(call.context.perform(Show { id: in_path(&call, "messages")?, hidden_reason: None })?).into_response())
}

fn download(call: Call<'_>) -> Result<Response> {
    let (id, index) = (in_path(&call, "messages")?, in_path(&call, "attachments")?);
    crate::downloads::of_file(&call.api.engine, |out| attachments::copy(&call.context, id, index, out))
}

fn attachment_text(call: Call<'_>) -> Result<Response> {
    let (id, index) = (in_path(&call, "messages")?, in_path(&call, "attachments")?);
    Ok(Json(call.context.perform(ReadAttachment { id, index, bytes: false, offset: 0, limit: None })?).into_response())
}

fn changes(call: Call<'_>) -> Result<Response> {
    let mut asked = Parameters::of(&call.uri)?;
    let changes = ListChanges { cursor: asked.optional("cursor")?, limit: asked.optional("limit")? };
    asked.finish()?;
    Ok(Json(call.context.perform(changes)?).into_response())
}

fn add(call: Call<'_>) -> Result<Response> {
    Parameters::of(&call.uri)?.finish()?;
    let added = add_lines(&call.context, &call.body)?;
    let Some(first) = added.rejections.first().filter(|_| added.accepted() == 0) else {
        return Ok(Json(added).into_response());
    };
    let mut reply = serde_json::json!(added);
    let problem = format!("no line could be read; line {}: {}", first.line, first.reason);
    reply["error"] = serde_json::json!(Failure::usage(problem, "send one JSON object a line"));
    Ok((StatusCode::BAD_REQUEST, Json(reply)).into_response())
}

fn describe(_: Call<'_>) -> Result<Response> {
    Ok(Json(&*openapi::DOCUMENT).into_response())
}

fn metrics(call: Call<'_>) -> Result<Response> {
    let text = call.api.metrics.render(&call.api.engine)?;
    Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text).into_response())
}
