//! How does someone get a session? Through the identity provider, with a token, or by the owner's link.

use std::{sync::Arc, time::Duration};

use annals_node::Node;
use annals_ops::{Code, Credential, Failure, Result, operations::sign_in::credential_of};
use axum::{
    body::to_bytes,
    extract::Request,
    http::{HeaderMap, Method, header::SET_COOKIE},
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
};

use super::{Console, cookies::Cookie, layout, sessions::SIGNED_OUT, visit::Fields};
use crate::{
    problem::status_of,
    provider::{Attempt, CALLBACK_PATH, Provider},
};

const BEGIN_PATH: &str = "/console/sign-in/provider";
const FORM_BYTES_MAX: usize = 4096;
const ATTEMPT_LASTS: Duration = Duration::from_mins(15);

pub async fn answer(console: Arc<Console>, request: Request) -> Result<Response> {
    // The provider sends the browser back to that host, so the attempt's cookie must be set there.
    let begin = console.provider.as_ref().map(|provider| format!("{}{BEGIN_PATH}", provider.base_url));
    let page = |failure| Html(layout::sign_in(begin.as_deref(), failure).into_string());
    Ok(match attend(&console, request).await {
        Ok(Some(response)) => response,
        Ok(None) => page(None).into_response(),
        Err(failure) => (status_of(&failure), page(Some(&failure))).into_response(),
    })
}

fn refused(problem: impl Into<String>, help: &str) -> Failure {
    Failure::new(Code::Unauthenticated, problem, help)
}

/// `None` if the request offers nothing to sign in by.
async fn attend(console: &Arc<Console>, request: Request) -> Result<Option<Response>> {
    let (head, body) = request.into_parts();
    let query = Fields::of(head.uri.query().unwrap_or_default().as_bytes());
    let credential = match (head.uri.path(), &console.provider) {
        (BEGIN_PATH, Some(provider)) => return begin(console, provider, &head.headers).await.map(Some),
        (CALLBACK_PATH, Some(provider)) => finish(console, provider, &head.headers, &query).await?,
        _ if head.method == Method::POST => {
            let body = tokio::time::timeout(console.patience, to_bytes(body, FORM_BYTES_MAX)).await;
            Credential::Token(
                Fields::of(&body.ok().and_then(|body| body.ok()).unwrap_or_default()).text("token").into(),
            )
        }
        _ => {
            let Some(code) = query.given("code") else { return Ok(None) };
            let used =
                || refused("that link has been used, or is over 15 minutes old", "`annals console` makes another");
            Node::of(&console.engine).sign_ins.redeem(&code).ok_or_else(used)?
        }
    };
    let session = console.blocking(move |console| {
        let actor = console.engine.authenticate(&credential)?;
        // A token's secret stays out of the cookie.
        let entry = actor.principal.id().filter(|_| matches!(credential, Credential::Token(_)));
        console.sessions.open(&console.engine.archive, &entry.map_or(credential, Credential::TokenEntry))
    });
    let ended = console.provider.as_ref().map(|_| (SET_COOKIE, attempt_cookie(console).plain("")));
    let cookies = AppendHeaders([(SET_COOKIE, session.await?)].into_iter().chain(ended));
    Ok(Some((cookies, Redirect::to("/console")).into_response()))
}

fn attempt_cookie(console: &Console) -> Cookie {
    Cookie { name: "annals_sign_in", lasts: ATTEMPT_LASTS, ..console.sessions.cookie }
}

async fn begin(console: &Arc<Console>, provider: &Provider, headers: &HeaderMap) -> Result<Response> {
    // Signing out here leaves the provider's session, which the next person at this browser must not get.
    let (url, attempt) = provider.begin(console.sessions.cookie.sent(headers) == SIGNED_OUT).await?;
    let cookie =
        console.blocking(move |console| attempt_cookie(console).signed(&console.engine.archive, &attempt)).await?;
    Ok(([(SET_COOKIE, cookie)], Redirect::to(url.as_str())).into_response())
}

async fn finish(
    console: &Arc<Console>,
    provider: &Provider,
    headers: &HeaderMap,
    query: &Fields,
) -> Result<Credential> {
    let sent = attempt_cookie(console).sent(headers).to_owned();
    let attempt =
        console.blocking(move |console| attempt_cookie(console).open::<Attempt>(&console.engine.archive, &sent));
    let Some(attempt) = attempt.await?.filter(|attempt| attempt.state == query.text("state")) else {
        return Err(refused("this sign-in did not begin in this browser, or took over 15 minutes", "begin again"));
    };
    if let Some(error) = query.given("error") {
        let help = "ask an admin whether you have been given access there";
        return Err(refused(format!("the identity provider refused the sign-in: {error:.40}"), help));
    }
    let login = provider.finish(&attempt, query.text("code")).await?;
    console.blocking(move |console| credential_of(&console.engine, login)).await
}
