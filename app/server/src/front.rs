//! Where does a request go, and what is noted of it?
//!
//! Health checks are answered here, and a webhook goes to its source, which authenticates it. Nothing else is served
//! without a token. A route is noted by its pattern, since paths and queries can hold words and secrets.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use annals_live::Source;
use annals_ops::{Engine, ServerSettings};
use axum::{
    Router,
    extract::Request,
    http::{HeaderValue, Method, header},
    response::{IntoResponse, Response},
};
use parking_lot::RwLock;
use tower::ServiceExt;

use crate::{admission::Admitted, api, body::Bodies, metrics::Metrics, problem::Problem};

pub struct Front {
    pub settings: ServerSettings,
    pub metrics: Arc<Metrics>,
    bodies: Bodies,
    /// Set once the archive is open.
    open: OnceLock<(Arc<Engine>, Router)>,
    hooks: RwLock<HashMap<String, Router>>,
}

impl Front {
    pub fn new(settings: ServerSettings) -> Self {
        let (bodies, open) = (Bodies::new(&settings), OnceLock::new());
        Self { settings, metrics: Arc::default(), bodies, open, hooks: RwLock::default() }
    }

    pub fn patience(&self) -> Duration {
        Duration::from_secs(self.settings.client_timeout_seconds.get().into())
    }

    pub fn open(&self, engine: Arc<Engine>) {
        let _ = self.open.set((engine.clone(), api::router(engine, &self.settings, self.metrics.clone())));
    }

    pub fn mount(&self, source: &Source) {
        self.hooks.write().insert(source.name().into(), source.router());
    }

    pub async fn answer(&self, request: Request) -> Response {
        let (began, method) = (Instant::now(), request.method().clone());
        let (route, mut response) = self.route(request).await;
        let admitted = response.extensions_mut().remove::<Admitted>();
        let route = admitted.as_ref().map_or(&route[..], |admitted| admitted.route.as_str());
        let actor = admitted.as_ref().and_then(|admitted| admitted.actor.as_ref()).map(|actor| &actor.name);
        let (status, took) = (response.status().as_u16(), began.elapsed());
        self.metrics.note_request(route, status, took);
        let (method, ms) = (known(&method), took.as_micros() as f64 / 1000.0);
        if status < 400 {
            tracing::debug!(method, route, status, ms, actor, "request");
        } else {
            tracing::info!(method, route, status, ms, actor, "request");
        }
        response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        response
    }

    async fn route(&self, request: Request) -> (String, Response) {
        const OTHER: &str = "other";
        let path = request.uri().path();
        let Some((engine, api)) = self.open.get().filter(|_| path != "/livez") else {
            return match path {
                "/livez" => (path.into(), "live\n".into_response()),
                _ => (OTHER.into(), Problem::unavailable("the archive is not open yet").into_response()),
            };
        };
        if path == "/readyz" {
            return (path.into(), "ready\n".into_response());
        }
        let source = path.strip_prefix("/hooks/").and_then(|rest| rest.split('/').next());
        let Some(source) = source.filter(|&source| engine.settings.sources.contains_key(source)) else {
            let Ok(response) = api.clone().oneshot(request).await;
            return (OTHER.into(), response);
        };
        let (route, hooks) = (annals_live::webhook::path(source), self.hooks.read().get(source).cloned());
        (route, self.deliver(hooks, request).await.into_response())
    }

    async fn deliver(&self, hooks: Option<Router>, request: Request) -> Result<Response, Problem> {
        let (request, _room) = self.bodies.read(request).await?;
        let Ok(response) =
            hooks.ok_or_else(|| Problem::unavailable("the source is not running"))?.oneshot(request).await;
        Ok(response)
    }
}

/// A method is any word that the client likes.
fn known(method: &Method) -> &str {
    Some(method.as_str()).filter(|name| ["GET", "HEAD", "POST"].contains(name)).unwrap_or("other")
}
