//! How does a server become the archive's holder, and the only server?

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    sync::Arc,
    time::Duration,
};

use annals_live::CancellationToken;
use annals_node::Session;
use annals_ops::{Code, Engine, Failure, Result, folder, operations::tokens::ListTokens};

const RETRY_AFTER: Duration = Duration::from_millis(50);

/// A lock that only servers take, by which one tells another from a command that will soon exit.
pub struct Claim(File);

impl Claim {
    pub fn make(session: &mut Session) -> Result<Self> {
        if !folder::has_archive(session.layout()) {
            // It says what to do.
            session.connect()?;
        }
        let (state, root) = (session.layout().state(), session.layout().root());
        let path = state.join("server");
        let failed = |error| {
            Failure::new(Code::Failed, format!("cannot lock {}: {error}", path.display()), "check its permissions")
        };
        fs::create_dir_all(&state).map_err(failed)?;
        let file = File::options().create(true).append(true).open(&path).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => file.set_len(0).map(|()| Self(file)).map_err(failed),
            Err(TryLockError::Error(error)) => Err(failed(error)),
            Err(TryLockError::WouldBlock) => Err(Failure::new(
                Code::Failed,
                format!("another server holds {}{}", root.display(), fs::read_to_string(&path).unwrap_or_default()),
                "use that one, or stop it first; other commands work beside it",
            )),
        }
    }

    /// For the message that the next server is refused with.
    pub fn announce(&self, url: &str) {
        let _ = write!(&self.0, ", at {url}, as process {}", std::process::id());
    }
}

/// Waits for any command that holds the archive to exit. `None` if the server is stopped first.
pub fn take_archive(session: &mut Session, stop: &CancellationToken) -> Result<Option<Arc<Engine>>> {
    // Serving is for admins, which matters when ANNALS_TOKEN is set.
    session.call(ListTokens {})?;
    if session.engine().is_none() {
        tracing::info!("waiting for the command that holds the archive to finish");
    }
    while session.engine().is_none() && !stop.is_cancelled() {
        session.close()?;
        std::thread::sleep(RETRY_AFTER);
        session.connect()?;
    }
    Ok(session.engine().filter(|_| !stop.is_cancelled()).cloned())
}
