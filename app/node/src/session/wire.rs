//! What crosses the local socket? A line of JSON asks; lines of JSON report progress, and one answers.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Write},
    os::{fd::AsRawFd, unix::net::UnixStream},
    path::PathBuf,
};

use annals_archive::{Layout, RequestId};
use annals_ops::{Code, Credential, Failure, Operation, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A socket's address has room for about a hundred bytes.
const SOCKET_PATH_BYTES_MAX: usize = 100;
const SOCKET_NAME: &str = "socket";

#[derive(Serialize, Deserialize)]
pub(super) struct Request<C, T> {
    pub operation: String,
    pub credential: C,
    /// The same for every try.
    #[serde(default)]
    pub id: Option<RequestId>,
    pub request: T,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply<T = Box<RawValue>> {
    Progress(u64, u64),
    Done(T),
    Failed(Failure),
}

pub(super) fn socket_path(layout: &Layout) -> PathBuf {
    layout.state().join(SOCKET_NAME)
}

/// Calls `act` with a path to the socket that is short enough, however deep the data folder lies.
pub(super) fn at_socket<T>(layout: &Layout, act: impl FnOnce(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let path = socket_path(layout);
    if path.as_os_str().len() <= SOCKET_PATH_BYTES_MAX {
        return act(path);
    }
    let folder = File::open(layout.state())?;
    act(format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd()).into())
}

pub(super) fn send(mut socket: &UnixStream, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    socket.write_all(&line)
}

/// `None` once the other side has gone, even in the middle of a line.
pub(super) fn receive(socket: &mut impl BufRead) -> Option<String> {
    let mut line = String::new();
    socket.read_line(&mut line).ok()?;
    line.ends_with('\n').then_some(line)
}

/// `None` if the holder went away before it answered.
pub(super) fn ask<O: Operation>(
    socket: &mut BufReader<UnixStream>,
    credential: &Credential,
    id: RequestId,
    request: &O,
    progress: &dyn Fn(u64, u64),
) -> Option<Result<O::Output>> {
    send(socket.get_ref(), &Request { operation: O::NAME.into(), credential, id: Some(id), request }).ok()?;
    loop {
        match serde_json::from_str(&receive(socket)?) {
            Ok(Reply::Progress(done, total)) => progress(done, total),
            Ok(Reply::Done(output)) => return Some(Ok(output)),
            Ok(Reply::Failed(failure)) => return Some(Err(failure)),
            Err(_) => {
                return Some(Err(Failure::new(
                    Code::Failed,
                    "the process that holds the archive gave an unreadable answer",
                    "restart it with this release",
                )));
            }
        }
    }
}
