//! How is a witness or a time-stamping authority asked? By one POST, with bounds on the wait and on the reply.

use std::{io::Read, time::Duration};

use reqwest::{
    blocking::{Client, RequestBuilder},
    redirect::Policy,
};

use crate::{Code, Failure, Result};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn client() -> Result<Client> {
    let client = Client::builder().redirect(Policy::none()).timeout(PATIENCE).build();
    client.map_err(|error| Failure::new(Code::Failed, error.to_string(), "check the system's TLS roots"))
}

/// Gives the status and the start of the body, or else the innermost cause.
pub(super) fn send(request: RequestBuilder, bytes_max: u64) -> std::result::Result<(u16, Vec<u8>), String> {
    let reply = request.send().map_err(|error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |cause| cause.source());
        causes.last().expect("there is the first").to_string()
    })?;
    let (status, mut body) = (reply.status().as_u16(), Vec::new());
    reply.take(bytes_max).read_to_end(&mut body).map_err(|error| error.to_string())?;
    Ok((status, body))
}
