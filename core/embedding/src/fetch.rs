//! How does a model get here? Whole or not at all: its files gather beside their folder, which then takes its name.

use std::{
    error::Error as _,
    fs::{self, File},
    io::{self, Read},
    path::Path,
    time::Duration,
};

use annals_inference::{Error, Result};
use reqwest::{StatusCode, blocking::Client};

use crate::{CONFIG, POOLING, TOKENIZER, WEIGHTS};

const FILE_BYTES_MAX: u64 = 2 << 30;
/// For each read, not for the whole file.
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn all(base: &str, folder: &Path) -> Result<()> {
    let unwritable = |error: io::Error| Error::Settings(format!("cannot write {}: {error}", folder.display()));
    let parent = folder.parent().unwrap_or(folder);
    fs::create_dir_all(parent).map_err(unwritable)?;
    let gathering = tempfile::tempdir_in(parent).map_err(unwritable)?;
    for name in [CONFIG, TOKENIZER, POOLING, WEIGHTS] {
        let url = format!("{base}/{name}");
        one(&url, &gathering.path().join(name), name == POOLING)
            .map_err(|cause| Error::Unreachable(format!("{url} could not be fetched: {cause}")))?;
    }
    fs::rename(gathering.path(), folder).map_err(unwritable)
}

fn one(url: &str, path: &Path, is_optional: bool) -> io::Result<()> {
    let root_cause = |error: reqwest::Error| {
        let causes = std::iter::successors(error.source(), |&cause| cause.source());
        io::Error::other(causes.last().map_or_else(|| error.to_string(), ToString::to_string))
    };
    let client = Client::builder().timeout(PATIENCE).connect_timeout(Duration::from_secs(20)).build();
    let response = client.and_then(|client| client.get(url).send()).map_err(root_cause)?;
    match response.status() {
        StatusCode::OK => {}
        StatusCode::NOT_FOUND if is_optional => return Ok(()),
        status => return Err(io::Error::other(format!("the hub answered {status}"))),
    }
    let too_large = || io::Error::other("it is larger than 2 GiB");
    if response.content_length() > Some(FILE_BYTES_MAX) {
        return Err(too_large());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut file = File::create(path)?;
    if io::copy(&mut response.take(FILE_BYTES_MAX + 1), &mut file)? > FILE_BYTES_MAX {
        return Err(too_large());
    }
    file.sync_all()
}
