//! How is an archive verified, whether or not it opens?

use annals_archive::verify::Verification;
use annals_ops::{Code, Result, operations::evidence::Verify};

use super::Session;

impl Session {
    /// An auditor's copy, or a damaged archive, is checked as it lies.
    pub fn verify(&mut self, request: Verify, progress: &dyn Fn(u64, u64)) -> Result<Verification> {
        request.trust()?;
        if self.layout.log().is_dir() && !self.layout.keys().is_dir() {
            return request.run_on(self.layout.root());
        }
        match self.connect() {
            Ok(()) => self.call_with_progress(request, progress),
            Err(failure) if matches!(failure.code, Code::NoArchive | Code::Settings) => Err(failure),
            Err(failure) => {
                let mut report = request.run_closed(&self.layout, progress)?;
                if report.ok && failure.code == Code::Damaged {
                    report.faults.push(annals_disk::Fault::new(failure.message));
                    report.ok = false;
                }
                Ok(report)
            }
        }
    }
}
