//! How is a file read so that a crash or a hang costs only that file?
//!
//! The program starts itself again as a child, and sends it one file at a time through a socket. The child has limits
//! on memory and time, no environment, and nowhere to print. If it dies or is too slow, it is killed, the file is
//! unread, and the next file gets a new child. None is started until a file needs it.

use std::{
    io::{self, Read, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{net::UnixStream, process::CommandExt},
    },
    process::{self, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use annals_proto::Unread;
use parking_lot::{Condvar, Mutex};
use prost::Message;
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};

use crate::{Extracted, Extractor, contain, format1};

const CHILD_ARGUMENT: &str = "--read-documents";
const TIME_MAX: Duration = Duration::from_secs(60);
/// Recognition takes seconds for each page.
const RECOGNITION_TIME_MAX: Duration = Duration::from_secs(30 * 60);
const MEMORY_BYTES_MAX: u64 = 2 << 30;
/// Far above any file or text that is sent.
const FRAME_BYTES_MAX: u64 = 256 << 20;
/// What tesseract needs.
const INHERITED: [&str; 2] = ["PATH", "TESSDATA_PREFIX"];

static IS_IN_USE: AtomicBool = AtomicBool::new(false);
static POOL: LazyLock<Pool> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Pool { idle: Mutex::new((0..cores).map(|_| None).collect()), returned: Condvar::new() }
});

struct Pool {
    /// One for each core, less those that are at work. `None` is a child that has yet to be started.
    idle: Mutex<Vec<Option<Child>>>,
    returned: Condvar,
}

struct Child {
    process: process::Child,
    socket: UnixStream,
}

/// The file's bytes follow it.
#[derive(Message)]
#[prost(skip_debug)]
struct Request {
    /// Absent to read as format 1 did, with `is_pdf`.
    #[prost(message, optional, tag = "1")]
    extractor: Option<Extractor>,
    #[prost(string, tag = "2")]
    name: String,
    #[prost(string, tag = "3")]
    media_type: String,
    #[prost(bool, tag = "4")]
    is_pdf: bool,
}

#[derive(Message)]
#[prost(skip_debug)]
struct Answer {
    #[prost(message, required, tag = "1")]
    extractor: Extractor,
    #[prost(message, required, tag = "2")]
    found: Extracted,
}

/// A program calls this first. In a child it does not return.
pub fn start() {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == CHILD_ARGUMENT) {
        process::exit(i32::from(serve().is_err()));
    }
    IS_IN_USE.store(true, Relaxed);
}

pub(crate) fn is_in_use() -> bool {
    IS_IN_USE.load(Relaxed)
}

pub(crate) fn read(extractor: &mut Extractor, name: &str, media_type: &str, bytes: &[u8]) -> Extracted {
    let request =
        Request { extractor: Some(extractor.clone()), name: name.into(), media_type: media_type.into(), is_pdf: false };
    ask(&request, bytes).map_or_else(Extracted::nothing, |answer| {
        *extractor = answer.extractor;
        answer.found
    })
}

pub(crate) fn read_as_format_1(is_pdf: bool, bytes: &[u8]) -> Option<String> {
    ask(&Request { is_pdf, ..Request::default() }, bytes).ok().map(|answer| answer.found.text)
}

fn ask(request: &Request, bytes: &[u8]) -> Result<Answer, Unread> {
    let pool = &*POOL;
    let mut idle = pool.idle.lock();
    pool.returned.wait_while(&mut idle, |idle| idle.is_empty());
    let mut child = idle.pop().flatten();
    drop(idle);
    let mut answer = Child::ask(&mut child, request, bytes);
    // It may have been killed for no fault of this file's, so a new child has one more try.
    if answer.as_ref().is_err_and(|error| !is_timeout(error)) {
        answer = Child::ask(&mut child, request, bytes);
    }
    pool.idle.lock().push(child);
    pool.returned.notify_one();
    answer.map_err(|error| if is_timeout(&error) { Unread::TooLarge } else { Unread::Damaged })
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

impl Request {
    fn time_max(&self) -> Duration {
        let recognises = self.extractor.as_ref().is_some_and(|extractor| !extractor.languages.is_empty());
        if recognises { RECOGNITION_TIME_MAX } else { TIME_MAX }
    }
}

impl Child {
    fn start() -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        // On Linux this is still the running program after an upgrade has replaced its file.
        let program = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(program);
        command.arg0("annals").arg(CHILD_ARGUMENT).env_clear().envs(inherited).process_group(0);
        let process = command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { process, socket })
    }

    /// Starts one if `place` is empty, and after an error leaves it empty.
    fn ask(place: &mut Option<Self>, request: &Request, bytes: &[u8]) -> io::Result<Answer> {
        let mut child = place.take().map_or_else(Self::start, Ok)?;
        child.socket.set_write_timeout(Some(TIME_MAX))?;
        child.socket.set_read_timeout(Some(request.time_max()))?;
        send(&mut child.socket, &request.encode_to_vec())?;
        send(&mut child.socket, bytes)?;
        let answer = Answer::decode(&receive(&mut child.socket)?[..])?;
        *place = Some(child);
        Ok(answer)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        // Its group, so that tesseract goes too. It has not been waited for, so the id is still its own.
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}

fn send(socket: &mut UnixStream, frame: &[u8]) -> io::Result<()> {
    socket.write_all(&(frame.len() as u64).to_le_bytes())?;
    socket.write_all(frame)
}

fn receive(socket: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    let length = Some(u64::from_le_bytes(length)).filter(|&length| length <= FRAME_BYTES_MAX);
    let mut frame = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    socket.read_exact(&mut frame).map(|()| frame)
}

fn limit(resource: Resource, to: u64) -> io::Result<()> {
    let maximum = getrlimit(resource).maximum;
    Ok(setrlimit(resource, Rlimit { current: Some(to.min(maximum.unwrap_or(to))), maximum })?)
}

/// Ends when the parent closes the socket.
fn serve() -> io::Result<()> {
    // A core dump would put the file on the disk in clear.
    limit(Resource::Core, 0)?;
    #[cfg(target_os = "linux")]
    {
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        limit(Resource::Data, MEMORY_BYTES_MAX)?;
    }
    let mut socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut busy = Duration::ZERO;
    loop {
        let request = Request::decode(&receive(&mut socket)?[..])?;
        let (bytes, start) = (receive(&mut socket)?, Instant::now());
        // Ends a loop that the parent is no longer there to end.
        limit(Resource::Cpu, 2 * (busy + request.time_max()).as_secs())?;
        let answer = match request.extractor {
            Some(mut extractor) => {
                Answer { found: extractor.read(&request.name, &request.media_type, &bytes), extractor }
            }
            None => {
                let text = contain(|| format1::packed_text(request.is_pdf, &bytes)).flatten();
                Answer { found: Extracted::of(text.unwrap_or_default()), ..Answer::default() }
            }
        };
        send(&mut socket, &answer.encode_to_vec())?;
        busy += start.elapsed();
    }
}
