//! How hard is a file tried for, when it must not hold up its conversation?

use std::time::Duration;

use annals_proto::Attachment;
use reqwest::Response;

use crate::{Context, Error, Result};

const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

impl Context {
    /// Fills `file` from what `request` gives, or lists it as missing under `id`. Fails only for reasons of our own.
    pub(crate) async fn try_for_file<F: Future<Output = Result<Response>>>(
        &self,
        id: &str,
        file: &mut Attachment,
        request: impl Fn() -> F,
    ) -> Result<()> {
        let mut pauses = PAUSES.into_iter();
        loop {
            let error = match async { self.download(file, request().await?).await }.await {
                Ok(()) => {
                    self.monitor.attachment_fetched(id);
                    return Ok(());
                }
                Err(error @ (Error::Stopped | Error::Sink(_))) => return Err(error),
                Err(error) => error,
            };
            let Some(pause) = pauses.next().filter(|_| error.is_transient()) else {
                self.monitor.attachment_missing(id, &error);
                return Ok(());
            };
            self.sleep(pause).await?;
        }
    }
}
