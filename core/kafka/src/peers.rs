//! How does a write reach the writer? Over TLS, with a key on both sides that only the master key gives.
//!
//! A request is its staged attachments, each as a name and chunks, and then the bytes that the caller gave.

use std::{
    collections::HashMap,
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::JoinHandle,
    time::Duration,
};

use annals_disk::Access;
use parking_lot::Mutex;
use rustls::{
    ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned,
    pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer},
    server::WebPkiClientVerifier,
};

use crate::{Node, Route};

const NAME: &str = "annals-node";
/// What precedes an Ed25519 seed in PKCS #8 (RFC 8410).
const PKCS8_START: [u8; 16] = [0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20];
const CHUNK_BYTES: usize = 1 << 20;
const CONNECTIONS_MAX: usize = 2048;
const IDLE_KEPT_MAX: usize = 64;
const IDLE_TIME_MAX: Duration = Duration::from_secs(60);
/// How often a caller that waits asks whether the writer is still the writer.
const RECONSIDER_AFTER: Duration = Duration::from_millis(200);

type Outbound = StreamOwned<ClientConnection, Patient>;

pub struct Peers {
    node: Arc<Node>,
    client: Arc<ClientConfig>,
    server: Arc<ServerConfig>,
    idle: Mutex<Vec<Outbound>>,
}

/// Waits for as long as the other side is the writer, since an operation may take hours.
struct Patient {
    socket: TcpStream,
    node: Arc<Node>,
    route: Route,
}

impl Patient {
    fn retry<T>(&mut self, mut attempt: impl FnMut(&mut TcpStream) -> io::Result<T>) -> io::Result<T> {
        loop {
            match attempt(&mut self.socket) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
                    self.node.presence.check_in_touch().map_err(io::Error::other)?;
                    if self.node.route() != self.route {
                        return Err(io::Error::other("it is no longer the writer"));
                    }
                }
                other => return other,
            }
        }
    }
}

impl Read for Patient {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.retry(|socket| socket.read(bytes))
    }
}

impl Write for Patient {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.retry(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn send(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&[&u32::try_from(bytes.len()).map_err(io::Error::other)?.to_be_bytes()[..], bytes].concat())?;
    stream.flush()
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but is the one provider that we link")]
fn tls(seed: &[u8; 32]) -> Result<(ClientConfig, ServerConfig), Box<dyn std::error::Error>> {
    let key = PrivatePkcs8KeyDer::from([&PKCS8_START[..], seed].concat());
    let pair = rcgen::KeyPair::from_pkcs8_der_and_sign_algo(&key, &rcgen::PKCS_ED25519)?;
    let chain = vec![rcgen::CertificateParams::new([NAME.to_owned()])?.self_signed(&pair)?.der().clone()];
    let (provider, mut roots) = (Arc::new(rustls::crypto::ring::default_provider()), RootCertStore::empty());
    roots.add(chain[0].clone())?;
    let (roots, key, versions) = (Arc::new(roots), PrivateKeyDer::from(key), [&rustls::version::TLS13]);
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.clone(), provider.clone()).build()?;
    let client = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(&versions)?;
    let server = ServerConfig::builder_with_provider(provider).with_protocol_versions(&versions)?;
    Ok((
        client.with_root_certificates(roots).with_client_auth_cert(chain.clone(), key.clone_key())?,
        server.with_client_cert_verifier(verifier).with_single_cert(chain, key)?,
    ))
}

impl Peers {
    pub fn new(node: Arc<Node>) -> Self {
        let (client, server) = tls(node.keys.peer_seed()).expect("any 32 bytes are an Ed25519 key");
        Self { node, client: Arc::new(client), server: Arc::new(server), idle: Mutex::default() }
    }

    /// Gives the answer of the server at `route`, which finds the attachments named in `staged` in its own staging.
    /// After `Err` it may or may not have acted.
    pub fn call(&self, route: &Route, staged: &[String], request: &[u8]) -> io::Result<Vec<u8>> {
        let kept = {
            let mut idle = self.idle.lock();
            idle.retain(|stream| stream.sock.route == *route);
            idle.pop()
        };
        let mut stream = kept.map_or_else(|| self.connect(route), Ok)?;
        // The others have most likely been closed too.
        let answer = self.ask(&mut stream, staged, request).inspect_err(|_| self.idle.lock().clear())?;
        let mut idle = self.idle.lock();
        if idle.len() < IDLE_KEPT_MAX {
            idle.push(stream);
        }
        Ok(answer)
    }

    fn connect(&self, route: &Route) -> io::Result<Outbound> {
        let Route::Server { address, .. } = route else { return Err(ErrorKind::NotConnected.into()) };
        let mut socket = Err(ErrorKind::AddrNotAvailable.into());
        for address in address.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, self.node.config().beat() * 2));
        }
        let socket = socket?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(RECONSIDER_AFTER))?;
        socket.set_write_timeout(Some(RECONSIDER_AFTER))?;
        let tls = ClientConnection::new(self.client.clone(), NAME.try_into().expect("it is a host name"));
        Ok(StreamOwned::new(
            tls.map_err(io::Error::other)?,
            Patient { socket, node: self.node.clone(), route: route.clone() },
        ))
    }

    fn ask(&self, stream: &mut Outbound, staged: &[String], request: &[u8]) -> io::Result<Vec<u8>> {
        let (disk, staging) = (&self.node.options.disk, self.node.staging());
        for name in staged {
            // The writer says what is wrong with a name that leads nowhere.
            let Some(file) = staging.path(name).and_then(|path| disk.open(&path, Access::Read)).ok().flatten() else {
                continue;
            };
            send(stream, name.as_bytes())?;
            for offset in (0..file.size().map_err(io::Error::other)?).step_by(CHUNK_BYTES) {
                send(stream, &file.read_at(offset, CHUNK_BYTES).map_err(io::Error::other)?)?;
            }
            send(stream, &[])?;
        }
        send(stream, &[])?;
        send(stream, request)?;
        receive(stream)
    }

    pub fn listen(
        &self,
        listener: TcpListener,
        answer: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static,
    ) -> io::Result<PeerListener> {
        let (node, tls, stop) = (self.node.clone(), self.server.clone(), Arc::new(AtomicBool::new(false)));
        let (address, stopped) = (listener.local_addr()?, stop.clone());
        let thread = std::thread::spawn(move || {
            let open = Mutex::new(HashMap::<u64, Arc<TcpStream>>::new());
            std::thread::scope(|scope| {
                for (id, socket) in (0..).zip(listener.incoming()).take_while(|_| !stopped.load(SeqCst)) {
                    let Some(socket) = socket.ok().filter(|_| open.lock().len() < CONNECTIONS_MAX).map(Arc::new) else {
                        std::thread::sleep(RECONSIDER_AFTER);
                        continue;
                    };
                    open.lock().insert(id, socket.clone());
                    let (node, tls, answer, open) = (&node, tls.clone(), &answer, &open);
                    let serving = std::thread::Builder::new().spawn_scoped(scope, move || {
                        let _ = serve(node, tls, &socket, answer);
                        open.lock().remove(&id);
                    });
                    if serving.is_err() {
                        open.lock().remove(&id);
                    }
                }
                // What has been asked is answered.
                open.lock().values().for_each(|socket| drop(socket.shutdown(Shutdown::Read)));
            });
        });
        Ok(PeerListener { address, stop, thread: Some(thread) })
    }
}

fn serve(node: &Node, tls: Arc<ServerConfig>, socket: &TcpStream, answer: &dyn Fn(&[u8]) -> Vec<u8>) -> io::Result<()> {
    let mut stream = StreamOwned::new(ServerConnection::new(tls).map_err(io::Error::other)?, socket);
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(IDLE_TIME_MAX))?;
    socket.set_read_timeout(Some(node.config().takeover_after))?;
    stream.conn.complete_io(&mut stream.sock)?;
    socket.set_read_timeout(Some(IDLE_TIME_MAX))?;
    loop {
        let mut staged = Vec::new();
        let request = receive_staged(node, &mut stream, &mut staged).and_then(|()| receive(&mut stream));
        let answered = request.map(|request| answer(&request));
        staged.iter().for_each(|name| drop(node.staging().discard(name)));
        send(&mut stream, &answered?)?;
    }
}

fn receive_staged(node: &Node, stream: &mut impl Read, staged: &mut Vec<String>) -> io::Result<()> {
    let mut next = || receive(stream).map(|bytes| Some(bytes).filter(|bytes| !bytes.is_empty()));
    while let Some(name) = next()? {
        let name = String::from_utf8(name).map_err(io::Error::other)?;
        let (file, mut offset) = (node.staging().receive(&name).map_err(io::Error::other)?, 0);
        staged.push(name);
        while let Some(chunk) = next()? {
            file.write_at(offset, &chunk).map_err(io::Error::other)?;
            offset += chunk.len() as u64;
        }
        file.sync().map_err(io::Error::other)?;
    }
    Ok(())
}

/// Stops listening when dropped, after answering what has been asked.
pub struct PeerListener {
    address: SocketAddr,
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for PeerListener {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        // It takes a last caller to wake the listener.
        if TcpStream::connect_timeout(&self.address, IDLE_TIME_MAX).is_ok() {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}
