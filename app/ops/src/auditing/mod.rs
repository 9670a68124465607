//! What does an auditor get, and how is it checked away from the archive?

pub(crate) mod bundle;
mod checking;
mod cosigning;
mod http;
mod stamping;
pub(crate) mod trail;

pub(crate) use checking::check;
pub use checking::{check_export, keys};
pub use cosigning::{Answer, WitnessReply};
pub(crate) use cosigning::{WitnessSettings, ask_witnesses, cosigned_checkpoints};
pub(crate) use stamping::{StampSettings, stamp_head};

pub(crate) fn log_files(archive: &annals_archive::Archive) -> annals_log::LogFiles {
    archive.options().log_files()
}
pub(crate) use checking::stamp_roots;
