//! How do people reach the archive in a browser?
//!
//! Pages are rendered here, from the same operations that the API performs and as the same actors. This module decides
//! who is asking and whether the request is their own; `routes` says what each address does.

mod charts;
mod cookies;
mod files;
mod layout;
mod markdown;
mod pages;
mod routes;
mod sessions;
mod sign_in;
mod tasks;
mod visit;
mod widgets;
mod words;

use std::{net::IpAddr, sync::Arc, time::Duration};

use annals_ops::{Actor, Code, Context, Engine, Failure, Result, ServerSettings};
use axum::{
    body::to_bytes,
    extract::Request,
    http::{HeaderMap, HeaderValue, Method, Uri, header, request::Parts, uri::Authority},
    response::{Html, IntoResponse, Redirect, Response},
};
use routes::Kind;
use sessions::Sessions;
use visit::{Fields, Reply, Visit};

use self::sessions::SignedIn;
use crate::body::Bodies;
use crate::provider::Provider;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const ASSETS: [(&str, &str, &str); 3] = [
    ("/console/style.css", "text/css; charset=utf-8", include_str!("assets/style.css")),
    ("/console/script.js", "text/javascript; charset=utf-8", include_str!("assets/script.js")),
    ("/console/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub struct Console {
    engine: Arc<Engine>,
    provider: Option<Arc<Provider>>,
    sessions: Sessions,
    bodies: Bodies,
    patience: Duration,
    /// The host of `public_url`.
    public_host: Option<String>,
}

impl Console {
    pub fn new(engine: Arc<Engine>, settings: &ServerSettings, provider: Option<Arc<Provider>>) -> Self {
        let public = settings.public_url.as_deref().and_then(|url| url.parse::<Uri>().ok());
        let is_secure =
            settings.tls_key.is_some() || public.as_ref().is_some_and(|url| url.scheme_str() == Some("https"));
        Self {
            engine,
            provider,
            sessions: Sessions::new(is_secure),
            bodies: Bodies::new(settings),
            patience: Duration::from_secs(settings.client_timeout_seconds.get().into()),
            public_host: public.and_then(|url| Some(url.host()?.to_lowercase())),
        }
    }

    pub async fn answer(self: Arc<Self>, request: Request) -> Response {
        let mut response = self.route(request).await.unwrap_or_else(|failure| layout::refusal(&failure, None));
        let headers = response.headers_mut();
        headers.entry(header::CONTENT_SECURITY_POLICY).or_insert(HeaderValue::from_static(POLICY));
        headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
        response
    }

    async fn route(self: Arc<Self>, request: Request) -> Result<Response> {
        self.check_addressing(request.method(), request.headers())?;
        let path = request.uri().path();
        if let Some((_, kind, text)) = ASSETS.iter().find(|asset| asset.0 == path) {
            return Ok(([(header::CONTENT_TYPE, *kind)], *text).into_response());
        } else if path == "/console/sign-in" || path.starts_with("/console/sign-in/") {
            return sign_in::answer(self, request).await;
        } else if path == "/" || path == "/console/" {
            return Ok(Redirect::to("/console").into_response());
        }
        let cookie = self.sessions.cookie.sent(request.headers()).to_owned();
        let Some((signed_in, actor)) = self.blocking(move |console| console.visitor(&cookie)).await? else {
            return Ok(Redirect::to("/console/sign-in").into_response());
        };
        if request.method() == Method::POST && request.uri().path() == "/console/upload" {
            return pages::upload::receive(self, signed_in, actor, request).await;
        }
        let (request, _room) = match self.bodies.read(request).await {
            Ok(read) => read,
            Err(problem) => return Ok(problem.into_response()),
        };
        let (head, body) = request.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        self.blocking(move |console| {
            let is_post = head.method == Method::POST;
            let fields = Fields::of(if is_post { &body } else { head.uri.query().unwrap_or_default().as_bytes() });
            let context = Context::new(&console.engine, &actor);
            let visit = Visit { console, context, signed_in: &signed_in, fields, path: head.uri.path() };
            Ok(serve(&visit, &head).unwrap_or_else(|failure| layout::refusal(&failure, Some(&visit))))
        })
        .await
    }

    /// A name that someone else controls can be made to lead here, but an address cannot.
    fn check_addressing(&self, method: &Method, headers: &HeaderMap) -> Result<()> {
        let header = |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
        let authority = header(header::HOST).and_then(|host| host.parse::<Authority>().ok());
        let host = authority.as_ref().map(|authority| authority.host().to_lowercase()).unwrap_or_default();
        let is_address = host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
        if !(is_address || host == "localhost" || self.public_host.as_ref() == Some(&host)) {
            let help = "an admin can set `public_url` under [server] in annals.toml to the address that you use";
            return Err(Failure::new(Code::Forbidden, "the console is not served under this host name", help));
        }
        let is_ours = |origin: &str| {
            let origin = origin.parse::<Uri>().unwrap_or_default();
            origin.authority() == authority.as_ref()
                || origin.host().is_some_and(|it| Some(it) == self.public_host.as_deref())
        };
        if method == Method::POST && !header(header::ORIGIN).is_none_or(is_ours) {
            return Err(sessions::not_their_own());
        }
        Ok(())
    }

    /// Asked at every request, so that revoking a token or deactivating an account ends its sessions.
    fn visitor(&self, cookie: &str) -> Result<Option<(Arc<SignedIn>, Arc<Actor>)>> {
        let Some(signed_in) = self.sessions.find(&self.engine.archive, cookie)? else { return Ok(None) };
        match self.engine.authenticate(&signed_in.credential) {
            Err(Failure { code: Code::Unauthenticated, .. }) => Ok(None),
            actor => Ok(Some((signed_in, actor?.into()))),
        }
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let console = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&console)).await;
        done.map_err(|_| Failure::new(Code::Failed, "the page crashed", "this is a bug"))?
    }
}

fn serve(visit: &Visit<'_>, head: &Parts) -> Result<Response> {
    let is_post = head.method == Method::POST;
    let route = routes::find(visit.path, is_post).filter(|_| is_post || head.method == Method::GET);
    let route =
        route.ok_or_else(|| Failure::new(Code::NotFound, "there is no such page", "choose one from the menu"))?;
    visit.context.actor.require(route.right)?;
    if is_post {
        visit.signed_in.check(visit.fields.text("csrf"))?;
    }
    let hidden_until = visit.context.archive().reader().map_or(u64::MAX, |reader| reader.totals().hidden_until);
    visit.console.sessions.scrub(hidden_until);
    let part = visit.fields.text("part");
    let body = match route.kind {
        Kind::Slow if part.is_empty() => Reply::Page(widgets::deferred(&head.uri.to_string())),
        _ => (route.handler)(visit)?,
    };
    Ok(match body {
        Reply::Page(body) if part == "only" => Html(body.into_string()).into_response(),
        Reply::Page(body) => Html(layout::page(visit, route.title, body).into_string()).into_response(),
        Reply::Titled(title, body) => Html(layout::page(visit, &title, body).into_string()).into_response(),
        Reply::Done { notice, next } => {
            *visit.signed_in.notice.lock() = notice;
            Redirect::to(&next).into_response()
        }
        Reply::Raw(response) => response,
    })
}
