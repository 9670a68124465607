//! How does a download become an attachment, without touching the disk in clear?

use std::io::{self, Read};

use annals_import::{Rejection, Stopped};
use annals_proto::{Attachment, Blob, Item};
use futures_util::StreamExt;
use tokio_util::io::{StreamReader, SyncIoBridge};

use crate::{Context, Error, Result, Sink, SinkError};

/// No service takes a larger file.
pub const ATTACHMENT_BYTES_MAX: u64 = 4 << 30;

impl Context {
    /// Streams a successful `response` into `attachment`, which after an error is as it was.
    pub async fn download(&self, attachment: &mut Attachment, response: reqwest::Response) -> Result<()> {
        let too_large = || Error::Refused(format!("the file is larger than {} GiB", ATTACHMENT_BYTES_MAX >> 30));
        if response.content_length().is_some_and(|length| length > ATTACHMENT_BYTES_MAX) {
            return Err(too_large());
        }
        let chunks = response.bytes_stream().map(|chunk| chunk.map_err(|error| io::Error::other(Error::from(error))));
        let mut bytes = SyncIoBridge::new(StreamReader::new(Box::pin(chunks))).take(ATTACHMENT_BYTES_MAX + 1);
        let mut filled = attachment.clone();
        let (filled, read) = self
            .with_staging(move |staging| {
                let read = annals_import::attachment::fill(&mut filled, &mut bytes, staging)?;
                Ok((filled, read))
            })
            .await?;
        read.map_err(|error| Error::unavailable(format!("the download broke off: {error}")))?;
        if filled.size > ATTACHMENT_BYTES_MAX {
            return Err(too_large());
        }
        *attachment = filled;
        Ok(())
    }

    /// Runs an importer's function on a blocking thread, with a sink that stages attachments and takes nothing else.
    pub(crate) async fn with_staging<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn annals_import::Sink) -> Result<T, Stopped> + Send + 'static,
    ) -> Result<T> {
        let sink = self.host.sink.clone();
        let done = tokio::task::spawn_blocking(move || {
            let mut staging = Staging { sink: &*sink, failure: SinkError("only attachments are staged".into()) };
            work(&mut staging).map_err(|Stopped| staging.failure.into())
        });
        done.await.map_err(|_| Error::Refused("reading an attachment failed unexpectedly".into()))?
    }
}

struct Staging<'a> {
    sink: &'a dyn Sink,
    /// What `Stopped` stands for.
    failure: SinkError,
}

impl annals_import::Sink for Staging<'_> {
    fn stage(&mut self, bytes: &mut dyn Read) -> Result<io::Result<(Blob, u64)>, Stopped> {
        self.sink.stage(bytes).map_err(|error| {
            self.failure = error;
            Stopped
        })
    }

    fn accept(&mut self, _: Item) -> Result<(), Stopped> {
        Err(Stopped)
    }

    fn reject(&mut self, _: Rejection) {}

    fn notice(&mut self, _: String) {}

    fn progress(&mut self, _: u64, _: u64) {}
}
