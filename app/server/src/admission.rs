//! Who is calling the API? Decided before any of the body is read.

use std::{sync::Arc, time::Instant};

use annals_ops::operations::sign_in::credential_of;
use annals_ops::{Actor, Code, Credential, Failure};
use axum::http::header::WWW_AUTHENTICATE;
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
        Err(problem) => (None, with_challenge(&api, &route, problem.into_response())),
    };
    response.extensions_mut().insert(Admitted { route, actor });
    response
}

async fn identify(api: &Arc<Api>, headers: &HeaderMap) -> Result<Arc<Actor>, Problem> {
    let credentials = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, secret)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        let help = "send `Authorization: Bearer TOKEN`, from `annals token create` or your identity provider";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, "the request has no token", help));
    };
    // Our own tokens have no dot.
    let Some(provider) = api.provider.as_ref().filter(|_| secret.contains('.')) else {
        let credential = Credential::Token(secret.into());
        return api.blocking(move |api| api.engine.authenticate(&credential).map(Arc::new)).await;
    };
    let login = provider.bearer(secret.trim()).await?.ok_or_else(|| {
        Failure::new(
            Code::Forbidden,
            "the token has neither the scope nor a role for this server",
            "ask the provider for one that has",
        )
    })?;
    api.blocking(move |api| api.engine.authenticate(&credential_of(&api.engine, login)?).map(Arc::new)).await
}

/// Tells a client that was not let in where to get a token.
fn with_challenge(api: &Api, route: &MatchedPath, mut response: Response) -> Response {
    let error = match response.status() {
        StatusCode::UNAUTHORIZED => "",
        StatusCode::FORBIDDEN => r#", error="insufficient_scope""#,
        _ => return response,
    };
    let resource = if route.as_str() == "/mcp" { "/mcp" } else { "" };
    if let Some(Ok(challenge)) = api.provider.as_ref().map(|provider| (provider.challenge(resource) + error).parse()) {
        response.headers_mut().insert(WWW_AUTHENTICATE, challenge);
    }
    response
}

async fn proceed(api: &Api, actor: Arc<Actor>, request: Request, next: Next) -> Result<Response, Problem> {
    if !api.rates.admits(actor.principal.id().unwrap_or_default(), Instant::now()) {
        return Err(Problem::new(StatusCode::TOO_MANY_REQUESTS, "this token is over its rate", "wait a second"));
    }
    let (mut request, _room) = api.bodies.read(request).await?;
    request.extensions_mut().insert(actor);
    Ok(next.run(request).await)
}
