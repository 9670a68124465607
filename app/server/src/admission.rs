//! Who is calling the API? Decided before any of the body is read.

use std::{sync::Arc, time::Instant};

use annals_ops::Actor;
use axum::{
    extract::{MatchedPath, Request, State},
    http::{HeaderMap, StatusCode, header::AUTHORIZATION},
    middleware::Next,
    response::{IntoResponse, Response},
};

use crate::{api::Api, problem::Problem};

/// Travels back with the response, for the log.
#[derive(Clone)]
pub struct Admitted {
    pub route: MatchedPath,
    pub actor: Option<Arc<Actor>>,
}

pub async fn admit(State(api): State<Arc<Api>>, route: MatchedPath, request: Request, next: Next) -> Response {
    let (actor, mut response) = match identify(&api, request.headers()).await {
        Ok(actor) => (Some(actor.clone()), proceed(&api, actor, request, next).await.into_response()),
        Err(problem) => (None, problem.into_response()),
    };
    response.extensions_mut().insert(Admitted { route, actor });
    response
}

async fn identify(api: &Arc<Api>, headers: &HeaderMap) -> Result<Arc<Actor>, Problem> {
    let refuse = |message| {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            message,
            "send `Authorization: Bearer TOKEN`, from `annals token create`",
        )
    };
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let secret = bearer.ok_or_else(|| refuse("the request has no token"))?.1.to_owned();
    let actor = api.blocking(move |api| api.tokens.authenticate(&api.engine.archive, &secret)).await?;
    actor.ok_or_else(|| refuse("the token is unknown or was revoked"))
}

async fn proceed(api: &Api, actor: Arc<Actor>, request: Request, next: Next) -> Result<Response, Problem> {
    if !api.rates.admits(actor.token.unwrap_or_default(), Instant::now()) {
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "this token is over its rate", "wait a second"));
    }
    let (mut request, _room) = api.bodies.read(request).await?;
    request.extensions_mut().insert(actor);
    Ok(next.run(request).await)
}
