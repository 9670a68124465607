//! What is at this address? Only the host that the admin listed is ever asked.

use std::{
    io::Read,
    time::{Duration, Instant},
};

use reqwest::{
    Url,
    blocking::{Client, Response},
    header::{CONTENT_TYPE, LOCATION},
    redirect::Policy,
};

use crate::MonitorError;

const REDIRECTS_MAX: usize = 5;

#[derive(Clone, Copy)]
pub struct Limits {
    /// Counted as the body arrives, since a header can lie.
    pub bytes_max: u64,
    /// For the whole fetch, redirects included.
    pub patience: Duration,
}

pub struct Fetched {
    pub media_type: String,
    pub bytes: Vec<u8>,
}

pub fn is_fetchable(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
}

/// Without the query, which may hold a token.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// Another port is another service. The one step allowed is from http to https on their usual ports.
fn may_follow(from: &Url, to: &Url) -> bool {
    let is_upgrade = (from.scheme(), from.port(), to.scheme(), to.port()) == ("http", None, "https", None);
    is_fetchable(to) && (from.origin() == to.origin() || (is_upgrade && from.host() == to.host()))
}

pub fn fetch(url: &Url, limits: Limits) -> Result<Fetched, MonitorError> {
    let deadline = Instant::now() + limits.patience;
    let failed = |error: &(dyn std::error::Error + 'static)| match Instant::now() >= deadline {
        true => MonitorError::TooSlow(limits.patience.as_secs()),
        false => {
            let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
            MonitorError::Unreachable(cause.to_string())
        }
    };
    let client = Client::builder().redirect(Policy::none()).user_agent(concat!("annals/", env!("CARGO_PKG_VERSION")));
    let (client, mut url) = (client.build().map_err(|error| failed(&error))?, url.clone());
    for _ in 0..=REDIRECTS_MAX {
        let request = client.get(url.clone()).timeout(deadline.saturating_duration_since(Instant::now()));
        let response = request.send().map_err(|error| failed(&error.without_url()))?;
        let header = |name| response.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
        if let Some(next) = header(LOCATION).filter(|_| response.status().is_redirection()) {
            url = url.join(&next).ok().filter(|next| may_follow(&url, next)).ok_or(MonitorError::LeavesHost)?;
        } else if response.status().is_success() {
            let media_type = header(CONTENT_TYPE).unwrap_or_default().into_owned();
            let bytes = body(response, limits.bytes_max).map_err(|error| failed(&error))?;
            return bytes.map(|bytes| Fetched { media_type, bytes }).ok_or(MonitorError::TooLarge(limits.bytes_max));
        } else {
            return Err(MonitorError::Status(response.status()));
        }
    }
    Err(MonitorError::TooManyRedirects)
}

/// `None` if it is too large.
fn body(response: Response, bytes_max: u64) -> std::io::Result<Option<Vec<u8>>> {
    if response.content_length().is_some_and(|length| length > bytes_max) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    response.take(bytes_max + 1).read_to_end(&mut bytes)?;
    Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= bytes_max))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_keeps_to_its_host_and_never_drops_tls() {
        let follows = |from: &str, to: &str| may_follow(&from.parse().unwrap(), &to.parse().unwrap());
        assert!(follows("https://a.example/x", "https://A.example:443/y"));
        assert!(follows("http://a.example/x", "https://a.example/x"));
        for to in [
            "http://a.example/x",
            "https://b.example/x",
            "https://www.a.example/x",
            "https://a.example:8443/x",
            "https://a.example@b.example/x",
            "file:///x",
        ] {
            assert!(!follows("https://a.example/x", to), "{to}");
        }
    }
}
