//! How is one request posted, and when is it tried again?

use std::{
    io::{ErrorKind, Read},
    net::IpAddr,
    num::NonZeroU32,
    time::{Duration, Instant},
};

use reqwest::{
    Url,
    blocking::{Client, Response},
    header::{HeaderMap, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};
use serde_json::Value;

use crate::{Error, Result};

const CONNECT_PATIENCE: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE_MAX: Duration = Duration::from_secs(60);
const ERROR_BYTES_MAX: u64 = 64 << 10;

pub(crate) struct Endpoint {
    client: Client,
    url: Url,
    timeout: Duration,
    retries: u8,
}

/// An error, with what the endpoint said of how to go on.
pub(crate) struct Setback {
    pub error: Error,
    pub retry_after: Option<Duration>,
    /// The field of the request that it objects to.
    pub parameter: Option<String>,
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self { error, retry_after: None, parameter: None }
    }
}

fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// A name such as `rate_limit_error`, which can hold nothing of a prompt's.
fn identifier(value: &Value) -> Option<String> {
    let is_name = |text: &&str| text.len() <= 48 && text.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    value.as_str().filter(is_name).filter(|text| text.contains('_')).map(Into::into)
}

impl Endpoint {
    pub fn new(url: Url, headers: &[(&'static str, String)], timeout_seconds: NonZeroU32, retries: u8) -> Result<Self> {
        let mut always = HeaderMap::new();
        for (name, value) in headers {
            let mut value = HeaderValue::from_str(value)
                .map_err(|_| Error::Settings("the model's key has a character that no header may hold".into()))?;
            value.set_sensitive(true);
            always.insert(*name, value);
        }
        // A redirect would send the prompt somewhere that the settings do not name.
        let client = Client::builder().default_headers(always).redirect(Policy::none());
        let client = client.connect_timeout(CONNECT_PATIENCE).tls_built_in_root_certs(url.scheme() == "https");
        let client = if is_loopback(&url) { client.no_proxy() } else { client }.build();
        let client = client.map_err(|error| Error::Settings(format!("cannot set up the model's client: {error}")))?;
        Ok(Self { client, url, timeout: Duration::from_secs(timeout_seconds.get().into()), retries })
    }

    /// Repeats `attempt` while it fails in a way that may pass, with a pause that doubles.
    pub fn retrying<T>(&self, mut attempt: impl FnMut() -> std::result::Result<T, Setback>) -> Result<T> {
        let (mut left, mut pause) = (self.retries, FIRST_PAUSE);
        loop {
            match attempt() {
                Err(Setback { error, retry_after, .. })
                    if left > 0 && error.is_passing() && retry_after.is_none_or(|wait| wait <= PAUSE_MAX) =>
                {
                    std::thread::sleep(retry_after.unwrap_or(pause));
                    (left, pause) = (left - 1, PAUSE_MAX.min(pause * 2));
                }
                outcome => return outcome.map_err(|setback| setback.error),
            }
        }
    }

    pub fn post(&self, request: &Value, bytes_max: u64) -> std::result::Result<Value, Setback> {
        let began = Instant::now();
        let sent = self.client.post(self.url.clone()).timeout(self.timeout).json(request).send();
        let response = sent.map_err(|error| self.failed(&error, error.is_timeout() && !error.is_connect()))?;
        if !response.status().is_success() {
            return Err(refusal(response));
        }
        let mut bytes = Vec::new();
        if let Err(error) = response.take(bytes_max + 1).read_to_end(&mut bytes) {
            return Err(self
                .failed(&error, error.kind() == ErrorKind::TimedOut || began.elapsed() >= self.timeout)
                .into());
        }
        if bytes.len() as u64 > bytes_max {
            return Err(Error::ReplyTooLong { bytes_max }.into());
        }
        Ok(serde_json::from_slice(&bytes).map_err(|_| Error::Malformed("the endpoint did not answer in JSON"))?)
    }

    fn failed(&self, error: &(dyn std::error::Error + 'static), timed_out: bool) -> Error {
        if timed_out {
            return Error::TimedOut { seconds: self.timeout.as_secs() };
        }
        let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Error::Unreachable(format!("{}: {cause}", self.url))
    }
}

fn refusal(response: Response) -> Setback {
    let status = response.status().as_u16();
    let seconds = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.trim().parse().ok());
    let body: Value = serde_json::from_reader(response.take(ERROR_BYTES_MAX)).unwrap_or_default();
    let kind = identifier(&body["error"]["code"]).or_else(|| identifier(&body["error"]["type"]));
    Setback {
        error: Error::Status { status, kind },
        retry_after: seconds.map(Duration::from_secs),
        parameter: identifier(&body["error"]["param"]),
    }
}
