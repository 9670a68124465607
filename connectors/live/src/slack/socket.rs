//! How are events received without a public address?
//!
//! slack-morphism's listener hands over typed events and drops the rest, so the frames are read here.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt, stream::FuturesUnordered};
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::{connect_async, tungstenite::Message};

use super::Slack;
use crate::{Error, Result, Secret, http::is_among, payload};

/// Slack pings more often than this.
const SILENCE_MAX: Duration = Duration::from_secs(30);
/// Events that are being stored at once, and so can share a commit.
const IN_FLIGHT_MAX: usize = 256;
/// Even a socket that is closed as soon as it opens is not replaced faster.
const LIFE_MIN: Duration = Duration::from_secs(1);

impl Slack {
    pub(super) async fn listen(&self, app_token: &Secret) -> Result<()> {
        loop {
            let began = Instant::now();
            self.one_socket(app_token).await?;
            self.context.sleep(LIFE_MIN.saturating_sub(began.elapsed())).await?;
        }
    }

    /// Until Slack asks for a new one.
    async fn one_socket(&self, app_token: &Secret) -> Result<()> {
        let url = self.api.socket_url(app_token).await?;
        if !is_among(&url, &self.settings.socket_urls) {
            let origin = url.origin().ascii_serialization();
            return Err(Error::Refused(format!("{origin} is not among socket_urls, so it was not called")));
        }
        let broken = |error| Error::unavailable(format!("the socket to Slack failed: {error}"));
        let silent = || Error::unavailable("the socket to Slack fell silent");
        let (mut socket, _) =
            timeout(SILENCE_MAX, connect_async(url.as_str())).await.map_err(|_| silent())?.map_err(broken)?;

        let mut in_flight = FuturesUnordered::new();
        let (mut heard_at, mut ending) = (Instant::now(), None);
        loop {
            if in_flight.is_empty()
                && let Some(ending) = ending
            {
                let _ = timeout(LIFE_MIN, socket.close(None)).await;
                return ending;
            }
            let is_reading = ending.is_none() && in_flight.len() < IN_FLIGHT_MAX;
            tokio::select! {
                biased;
                Some(taken) = in_flight.next() => match taken {
                    Ok(id) => socket.send(Message::text(json!({ "envelope_id": id }).to_string())).await.map_err(broken)?,
                    // Not acknowledged, so it comes again.
                    Err(error) => self.context.monitor.error(&error),
                },
                frame = self.context.unless_stopped(socket.next()), if is_reading => {
                    heard_at = Instant::now();
                    match frame {
                        Ok(Some(Ok(Message::Text(text)))) => match Frame::of(text.as_bytes()) {
                            Frame::Hello => self.on_hello(),
                            Frame::Disconnect => ending = Some(Ok(())),
                            Frame::Envelope { id, event } => in_flight.push(self.take_envelope(id, event)),
                            Frame::Other => {}
                        },
                        Ok(Some(Ok(Message::Close(_))) | None) => ending = Some(Err(Error::unavailable("Slack closed the socket"))),
                        Ok(Some(Ok(_))) => {}
                        Ok(Some(Err(error))) => ending = Some(Err(broken(error))),
                        Err(stopped) => ending = Some(Err(stopped)),
                    }
                }
                () = sleep_until(heard_at + SILENCE_MAX), if is_reading => ending = Some(Err(silent())),
            }
        }
    }

    fn on_hello(&self) {
        let failing_since = self.context.monitor.health().failing_since;
        self.context.monitor.working();
        // Slack's own retries cover a shorter break.
        if failing_since.is_some_and(|since| jiff::Timestamp::now().duration_since(since).as_mins() > 0) {
            self.scans.add(None);
        }
    }

    /// Gives back the id to acknowledge.
    async fn take_envelope(&self, id: String, event: Option<Vec<u8>>) -> Result<String> {
        if let Some(raw) = event {
            self.take(&raw, payload::parse(&raw).ok()).await?;
        }
        Ok(id)
    }
}

enum Frame {
    Hello,
    Disconnect,
    /// Commands and buttons come in envelopes too, but hold no event.
    Envelope {
        id: String,
        event: Option<Vec<u8>>,
    },
    Other,
}

impl Frame {
    fn of(raw: &[u8]) -> Self {
        let Ok(frame) = payload::parse(raw) else { return Self::Other };
        match (frame.fields().get("type").text(), frame.fields().get("envelope_id").id()) {
            ("hello", _) => Self::Hello,
            ("disconnect", _) => Self::Disconnect,
            ("slash_commands" | "interactive", Some(id)) => Self::Envelope { id, event: None },
            (_, Some(id)) => Self::Envelope { id, event: frame.member("payload").map(Into::into) },
            _ => Self::Other,
        }
    }
}
