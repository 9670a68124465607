//! How is Slack's Web API called?
//!
//! Messages stay raw: slack-morphism's models would drop the fields that they do not know.

use annals_import::json::Parsed;
use reqwest::{RequestBuilder, Response};
use serde::Serialize;
use serde_json::Value;
use slack_morphism::api::SlackApiAuthTestResponse;
use url::Url;

use super::Settings;
use crate::{Context, Error, Http, Result, Secret, payload};

/// Slack gives fewer where it has to.
pub(super) const PAGE_SIZE: &str = "200";

pub(super) struct Api {
    http: Http,
    base: Url,
    token: Secret,
}

pub(super) struct Answer(pub Parsed<'static>);

impl Answer {
    /// A short page is not the last; only a missing cursor says so.
    pub fn next_cursor(&self) -> Option<String> {
        self.0.fields().at(&["response_metadata", "next_cursor"]).id()
    }
}

impl Api {
    pub fn new(settings: &Settings, context: &Context) -> Result<Self> {
        Ok(Self {
            http: Http::new(context, [&settings.api_url].into_iter().chain(&settings.file_urls))?,
            base: settings.api_url.clone(),
            token: context.secret(&settings.bot_token)?,
        })
    }

    /// Parameters with an empty value are left out.
    pub async fn get(&self, method: &str, query: &[(&str, &str)]) -> Result<Answer> {
        let query: Vec<_> = query.iter().filter(|(_, value)| !value.is_empty()).collect();
        let request = self.http.get(Http::join(&self.base, [method]))?.query(&query);
        answer(method, self.send(request, &self.token).await?).await
    }

    pub async fn post(&self, method: &str, body: &impl Serialize) -> Result<Answer> {
        let request = self.http.post(Http::join(&self.base, [method]))?.json(body);
        answer(method, self.send(request, &self.token).await?).await
    }

    /// The list under `key`, from every page.
    pub async fn list(&self, method: &str, query: &[(&str, &str)], key: &str) -> Result<Vec<Value>> {
        let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(at) = cursor {
            let mut page = self.get(method, &[query, &[("limit", PAGE_SIZE), ("cursor", &at)]].concat()).await?;
            cursor = page.next_cursor();
            all.extend(page.0.value[key].as_array_mut().map(std::mem::take).unwrap_or_default());
        }
        Ok(all)
    }

    /// Whose the token is, and its scopes, if Slack says.
    pub async fn identity(&self) -> Result<(SlackApiAuthTestResponse, Option<String>)> {
        let response = self.send(self.http.post(Http::join(&self.base, ["auth.test"]))?, &self.token).await?;
        let scopes = response.headers().get("x-oauth-scopes").and_then(|it| it.to_str().ok()).map(Into::into);
        Ok((Http::parse(&answer("auth.test", response).await?.0.bytes)?, scopes))
    }

    pub async fn socket_url(&self, app_token: &Secret) -> Result<Url> {
        const METHOD: &str = "apps.connections.open";
        let response = self.send(self.http.post(Http::join(&self.base, [METHOD]))?, app_token).await?;
        let url = answer(METHOD, response).await?.0.fields().get("url").text().parse();
        url.map_err(|_| Error::unavailable("Slack gave no address for the socket"))
    }

    pub async fn file(&self, url: &str) -> Result<Response> {
        self.send(self.http.get(url)?, &self.token).await
    }

    async fn send(&self, request: RequestBuilder, token: &Secret) -> Result<Response> {
        self.http.success(request.bearer_auth(token.expose())).await
    }
}

/// Most errors come with status 200.
async fn answer(method: &str, response: Response) -> Result<Answer> {
    const TRANSIENT: [&str; 7] = [
        "fatal_error",
        "internal_error",
        "invalid_cursor",
        "org_login_required",
        "ratelimited",
        "request_timeout",
        "service_unavailable",
    ];
    let body = Http::body(response).await?;
    let parsed =
        payload::parse(&body).map_err(|reason| Error::unavailable(format!("cannot read {method}: {reason}")))?;
    if parsed.fields().get("ok").is_true() {
        return Ok(Answer(Parsed { bytes: parsed.bytes.into_owned().into(), value: parsed.value }));
    }
    let [code, needed] = ["error", "needed"].map(|key| parsed.fields().get(key).text());
    let cause = format!("Slack refused {method}: {code} {needed}").trim_end().to_owned();
    Err(if TRANSIENT.contains(&code) { Error::unavailable(cause) } else { Error::Refused(cause) })
}
