//! Objects in an S3 bucket. Credentials are always given: nothing asks an instance's metadata service for them.

use std::time::Duration;

use object_store::{
    ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig,
    aws::{AmazonS3, AmazonS3Builder},
    path::Path,
};
use serde::{Deserialize, Serialize};
use tokio::runtime::Runtime;

use crate::{Error, Place, Result, Stored};

/// Enough for one part over a slow line.
const REQUEST_TIME_MAX: Duration = Duration::from_secs(300);
const RETRIES_MAX: usize = 5;

/// It has no `Debug`, since it holds a secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct S3Access {
    /// Amazon's, if absent.
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id: String,
    pub secret: String,
    pub session_token: Option<String>,
}

impl S3Access {
    /// From the variables that Amazon's own tools read. `None` unless they give a key and its secret.
    pub fn from_environment() -> Option<Self> {
        let first_of = |names: &[&str]| {
            let values = names.iter().filter_map(|name| std::env::var(name).ok());
            values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
        };
        Some(Self {
            endpoint: first_of(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]),
            region: first_of(&["AWS_REGION", "AWS_DEFAULT_REGION"]),
            key_id: first_of(&["AWS_ACCESS_KEY_ID"])?,
            secret: first_of(&["AWS_SECRET_ACCESS_KEY"])?,
            session_token: first_of(&["AWS_SESSION_TOKEN"]),
        })
    }

    /// The client would panic on what cannot go into an address or a header.
    fn check(&self) -> Result<()> {
        let is_address = |text: &String| {
            url::Url::parse(text).is_ok_and(|url| {
                let is_bare = url.username().is_empty() && url.password().is_none() && url.query().is_none();
                is_bare
                    && url.fragment().is_none()
                    && text.starts_with(&format!("{}://", url.scheme()))
                    && matches!(url.scheme(), "http" | "https")
                    && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-_~[]".contains(&byte))
            })
        };
        let mut in_headers = [&self.key_id].into_iter().chain(&self.session_token);
        let (variable, expected) = if !self.endpoint.iter().all(is_address) {
            ("AWS_ENDPOINT_URL", "an http or https address with no user or query")
        } else if !self.region.iter().all(|region| is_word(region)) {
            ("AWS_REGION", "the name of a region")
        } else if !in_headers.all(|text| text.bytes().all(|byte| byte.is_ascii_graphic())) {
            ("AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN", "one word of ASCII")
        } else {
            return Ok(());
        };
        Err(Error::Invalid { problem: format!("{variable} is not {expected}"), help: "correct it and try again" })
    }
}

fn is_word(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
}

pub struct S3 {
    store: AmazonS3,
    prefix: Path,
    name: String,
    runtime: Runtime,
}

impl S3 {
    pub const SCHEME: &str = "s3://";

    /// `address` is `s3://BUCKET` or `s3://BUCKET/PREFIX`. Nothing is sent yet.
    pub fn new(address: &str, access: &S3Access) -> Result<Self> {
        access.check()?;
        let rest = address.strip_prefix(Self::SCHEME).unwrap_or_default().trim_end_matches('/');
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let prefix = Path::parse(prefix).ok().filter(|_| is_word(bucket));
        let prefix = prefix.ok_or_else(|| Error::Invalid {
            problem: "that is no address in S3".into(),
            help: "give s3://BUCKET/PREFIX",
        })?;
        let name = format!("{}{rest}", Self::SCHEME);
        let failed = |cause: String| Error::Remote { action: "reach", place: name.clone(), cause };
        // Everything that is sent is sealed, and the secret itself is never sent.
        let is_plain = access.endpoint.as_ref().is_some_and(|endpoint| endpoint.starts_with("http://"));
        let mut builder = AmazonS3Builder::new()
            .with_client_options(ClientOptions::new().with_timeout(REQUEST_TIME_MAX).with_allow_http(is_plain))
            .with_retry(RetryConfig { max_retries: RETRIES_MAX, ..RetryConfig::default() })
            .with_bucket_name(bucket)
            .with_region(access.region.as_deref().unwrap_or("us-east-1"))
            .with_access_key_id(&access.key_id)
            .with_secret_access_key(&access.secret);
        if let Some(endpoint) = &access.endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        if let Some(token) = &access.session_token {
            builder = builder.with_token(token);
        }
        let store = builder.build().map_err(|error| failed(error.to_string()))?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        Ok(Self { store, prefix, runtime: runtime.map_err(|error| failed(error.to_string()))?, name })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    fn call<T>(&self, action: &'static str, request: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        let answer = self.runtime.block_on(request);
        answer.map_err(|error| Error::Remote { action, place: self.name.clone(), cause: in_brief(&error) })
    }
}

/// A refusal's body may quote the request, with its session token, so only its code is kept.
fn in_brief(error: &object_store::Error) -> String {
    let text = error.to_string();
    let code = text.split_once("<Code>").and_then(|(_, rest)| rest.split_once("</Code>"));
    let innermost = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    match code {
        Some((code, _)) => format!("the server answered {}", code.chars().take(80).collect::<String>()),
        None => innermost.map_or(text, ToString::to_string).chars().take_while(|&it| it != '<').take(300).collect(),
    }
}

impl Place for S3 {
    fn name(&self) -> &str {
        &self.name
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.call("read", async {
            match self.store.get(&self.path(name)).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => Ok(Some(found?.bytes().await?.into())),
            }
        })
    }

    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<Stored> {
        let stored = self.call("write to", self.store.put(&self.path(name), bytes.into()))?;
        // A bucket that once kept versions answers "null", and still has the old ones.
        Ok(if stored.version.is_some() { Stored::AsNewVersion } else { Stored::Replacing })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        let listed = self.call("list", self.store.list_with_delimiter(Some(&self.path(folder))))?;
        let paths = listed.objects.iter().map(|object| &object.location).chain(&listed.common_prefixes);
        // Consoles make an empty object to stand for a folder.
        let inside = paths.filter(|path| **path != self.path(folder));
        Ok(inside.filter_map(|path| path.filename().map(String::from)).collect())
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.call("delete from", self.store.delete(&self.path(name)))
    }

    fn sync(&self, _: &str) -> Result<()> {
        Ok(())
    }
}
