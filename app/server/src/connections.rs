//! How many clients are served at once, for how long, and how are they let go at shutdown?

use std::{convert::Infallible, net::SocketAddr, pin::pin, sync::Arc, time::Duration};

use annals_live::CancellationToken;
use annals_ops::ServerSettings;
use axum::{body::Body, extract::ConnectInfo, response::Response};
use hyper::{Request, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_rustls::TlsAcceptor;

use crate::{front::Front, stall::Impatient};

/// For requests in hand at shutdown. One that is cut short was not acknowledged.
const GRACE: Duration = Duration::from_secs(15);
const HEAD_BYTES_MAX: usize = 64 << 10;
const ACCEPT_RETRY_AFTER: Duration = Duration::from_millis(100);

/// What stands behind a listener.
pub trait Service: Send + Sync + 'static {
    fn settings(&self) -> &ServerSettings;

    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response> + Send;

    fn patience(&self) -> Duration {
        Duration::from_secs(self.settings().client_timeout_seconds.get().into())
    }
}

impl Service for Front {
    fn settings(&self) -> &ServerSettings {
        &self.settings
    }

    fn answer(&self, request: Request<Body>) -> impl Future<Output = Response> + Send {
        Front::answer(self, request)
    }
}

/// Returns after `stop`, once the requests in hand are answered.
pub async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    front: Arc<impl Service>,
    stop: CancellationToken,
) {
    let mut clients = JoinSet::new();
    loop {
        // At the limit, newcomers wait in the kernel's queue.
        let has_room = clients.len() < front.settings().connections_max.get() as usize;
        tokio::select! {
            () = stop.cancelled() => break,
            Some(_) = clients.join_next() => {}
            accepted = listener.accept(), if has_room => match accepted {
                Ok((socket, peer)) => drop(clients.spawn(greet(socket, peer, tls.clone(), front.clone(), stop.clone()))),
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_RETRY_AFTER).await;
                }
            }
        }
    }
    drop(listener);
    let _ = timeout(GRACE, async { while clients.join_next().await.is_some() {} }).await;
}

async fn greet(
    socket: TcpStream,
    peer: SocketAddr,
    tls: Option<TlsAcceptor>,
    front: Arc<impl Service>,
    stop: CancellationToken,
) {
    // Otherwise a reply's last segment waits for the acknowledgement of the one before.
    let _ = socket.set_nodelay(true);
    let socket = Impatient::new(socket, front.patience());
    let Some(tls) = tls else { return converse(socket, peer, front, stop).await };
    if let Some(Ok(Ok(socket))) = stop.run_until_cancelled(timeout(front.patience(), tls.accept(socket))).await {
        converse(socket, peer, front, stop).await;
    }
}

async fn converse(
    socket: impl AsyncRead + AsyncWrite + Unpin,
    peer: SocketAddr,
    front: Arc<impl Service>,
    stop: CancellationToken,
) {
    let patience = front.patience();
    let answer = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        let front = front.clone();
        async move { Ok::<_, Infallible>(front.answer(request.map(Body::new)).await) }
    });
    let mut http = http1::Builder::new();
    // The wait for a head also ends a connection that is idle.
    http.timer(TokioTimer::new()).header_read_timeout(patience).max_buf_size(HEAD_BYTES_MAX);
    let mut conversation = pin!(http.serve_connection(TokioIo::new(socket), answer));
    if stop.run_until_cancelled(conversation.as_mut()).await.is_none() {
        conversation.as_mut().graceful_shutdown();
        let _ = conversation.await;
    }
}
