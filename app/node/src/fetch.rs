//! How are the files that an export links to downloaded?

use std::{io, time::Duration};

use annals_import::Fetcher;
use annals_ops::{Code, Failure, Result};
use reqwest::{Url, blocking::Client, redirect::Policy};

const REDIRECTS_MAX: usize = 5;
/// For connecting, and for each read.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct HttpFetcher {
    client: Client,
    extra_origin: Option<String>,
}

/// The importer has checked the first address. An export must not be able to send us on to any other service.
fn may_follow(from: &Url, to: &Url) -> bool {
    let is_slack =
        |url: &Url| url.scheme() == "https" && url.domain().is_some_and(|domain| domain.ends_with(".slack.com"));
    from.origin() == to.origin() || (is_slack(from) && is_slack(to))
}

impl HttpFetcher {
    pub fn new(extra_origin: Option<String>) -> Result<Self> {
        let redirects = Policy::custom(|attempt| {
            let is_allowed =
                attempt.previous().len() <= REDIRECTS_MAX && may_follow(&attempt.previous()[0], attempt.url());
            if is_allowed { attempt.follow() } else { attempt.error("it redirects to another service, or too often") }
        });
        let client = Client::builder().redirect(redirects).referer(false).timeout(PATIENCE).build();
        let client = client.map_err(|error| {
            Failure::new(Code::Failed, format!("cannot download files: {error}"), "import without --fetch-files")
        })?;
        Ok(Self { client, extra_origin })
    }
}

impl Fetcher for HttpFetcher {
    fn fetch(&self, url: &str) -> io::Result<Box<dyn io::Read>> {
        let response = self.client.get(url).send().and_then(|response| response.error_for_status());
        // The address may hold a token.
        Ok(Box::new(response.map_err(|error| io::Error::other(error.without_url().to_string()))?))
    }

    fn extra_origin(&self) -> Option<&str> {
        self.extra_origin.as_deref()
    }
}
