//! Is this still the program that was trusted, and what does it print?
//!
//! The bytes that were hashed are the bytes that run: they are copied to a private folder, so replacing the file
//! between the check and the start changes nothing. This is no sandbox.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::{Child, Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use annals_proto::Processor;
use sha2::{Digest, Sha256};

const PROGRAM_BYTES_MAX: u64 = 128 << 20;
/// Leaves room within what one derived item may hold.
const OUTPUT_BYTES_MAX: u64 = 512 << 10;
const POLL_EVERY: Duration = Duration::from_millis(2);
const START_ATTEMPTS_MAX: usize = 500;

/// None of these quotes the program's output, which may hold messages.
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("the program cannot be read: {0}")]
    Unreadable(io::Error),
    #[error("the program has changed since it was trusted, so it does not run")]
    Changed,
    #[error("the program is no longer trusted")]
    Withdrawn,
    #[error("the program cannot be started (a script needs a #! line): {0}")]
    NotStarted(io::Error),
    #[error("the program took more than {0} seconds")]
    TooSlow(u64),
    #[error("the program printed more than 512 KiB")]
    TooMuchOutput,
    #[error("the program failed ({0})")]
    Failed(ExitStatus),
    #[error("line {line} of the program's output {flaw}")]
    BadLine { line: usize, flaw: &'static str },
}

pub struct Program {
    bytes: Vec<u8>,
}

impl Program {
    pub fn read(path: &Path) -> Result<Self, ProgramError> {
        let read = || {
            let file = fs::metadata(path)?;
            if !file.is_file() || file.len() > PROGRAM_BYTES_MAX {
                return Err(io::Error::other("it is not a file of at most 128 MiB"));
            }
            fs::read(path)
        };
        read().map(|bytes| Self { bytes }).map_err(ProgramError::Unreadable)
    }

    pub fn pinned(processor: &Processor) -> Result<Self, ProgramError> {
        let program = Self::read(Path::new(&processor.path))?;
        if program.hash() == processor.hash { Ok(program) } else { Err(ProgramError::Changed) }
    }

    /// As `sha256sum` gives it.
    pub fn hash(&self) -> Vec<u8> {
        Sha256::digest(&self.bytes).to_vec()
    }

    pub(super) fn run(&self, input: Vec<u8>, scratch: &Path, patience: Duration) -> Result<Vec<u8>, ProgramError> {
        let folder = fs::create_dir_all(scratch).and_then(|()| tempfile::tempdir_in(scratch));
        let folder = folder.map_err(ProgramError::NotStarted)?;
        let mut child = self.start(folder.path()).map_err(ProgramError::NotStarted)?;
        let output = converse(&mut child, input, patience);
        // It has usually ended by now.
        let _ = child.kill().and_then(|()| child.wait());
        output
    }

    /// Our environment holds secrets, so it gets only the search path.
    fn start(&self, folder: &Path) -> io::Result<Child> {
        let folder = std::path::absolute(folder)?;
        let copy = folder.join("program");
        File::options().write(true).create_new(true).mode(0o500).open(&copy)?.write_all(&self.bytes)?;
        let mut command = Command::new(copy);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("LANG", "C.UTF-8");
        command.env("HOME", &folder).env("TMPDIR", &folder).current_dir(&folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        for _ in 1..START_ATTEMPTS_MAX {
            match command.spawn() {
                // Another thread's fork holds the copy open for writing until its own exec.
                Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => thread::sleep(POLL_EVERY),
                started => return started,
            }
        }
        command.spawn()
    }
}

/// The threads are not joined, since a child of the program may keep its pipes open.
fn converse(child: &mut Child, input: Vec<u8>, patience: Duration) -> Result<Vec<u8>, ProgramError> {
    let (began, too_slow) = (Instant::now(), || ProgramError::TooSlow(patience.as_secs()));
    let (mut stdin, stdout) = (child.stdin.take().expect("it is piped"), child.stdout.take().expect("it is piped"));
    let (sender, receiver) = mpsc::channel();
    // A program need not read all that it is given.
    thread::spawn(move || stdin.write_all(&input));
    thread::spawn(move || {
        let mut output = Vec::new();
        sender.send(stdout.take(OUTPUT_BYTES_MAX + 1).read_to_end(&mut output).map(|_| output))
    });
    let output = receiver.recv_timeout(patience).map_err(|_| too_slow())?.map_err(ProgramError::NotStarted)?;
    if output.len() as u64 > OUTPUT_BYTES_MAX {
        return Err(ProgramError::TooMuchOutput);
    }
    loop {
        match child.try_wait().map_err(ProgramError::NotStarted)? {
            Some(status) if status.success() => return Ok(output),
            Some(status) => return Err(ProgramError::Failed(status)),
            None if began.elapsed() > patience => return Err(too_slow()),
            None => thread::sleep(POLL_EVERY),
        }
    }
}
