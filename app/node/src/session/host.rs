//! How does the holder of an archive serve other processes, and let go?

use std::{
    fs::{self, File},
    io::{self, BufReader},
    net::Shutdown,
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    sync::Arc,
    thread::JoinHandle,
};

use annals_archive::Layout;
use annals_ops::{Actor, Context, Credential, Engine, Failure, Notify, Result};
use serde_json::value::RawValue;

use super::wire::{self, Reply, Request};
use crate::{Node, operations};

pub(super) struct Host {
    engine: Arc<Engine>,
    listening: Option<Listening>,
    layout: Layout,
    /// Dropped last, so that the next holder finds the views closed.
    lock: File,
}

struct Listening {
    /// The listener's own socket, by which it can be stopped even if its file was deleted.
    handle: UnixStream,
    thread: JoinHandle<()>,
}

impl Host {
    pub fn start(engine: Arc<Engine>, lock: File, layout: &Layout, notify: &Notify) -> Self {
        Node::of(&engine).cluster.iter().for_each(|cluster| cluster.start(&engine));
        let listening = listen(engine.clone(), layout);
        let listening = listening.inspect_err(|error| {
            notify(&format!("other commands will wait for this one, since it cannot serve a socket: {error}"))
        });
        Self { engine, listening: listening.ok(), layout: layout.clone(), lock }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    pub fn close(self) -> Result<()> {
        let Self { engine, listening, layout, lock } = self;
        if let Some(Listening { handle, thread }) = listening {
            // Linux wakes `accept` on a shutdown. Elsewhere it takes a last caller.
            let _ = handle.set_nonblocking(true);
            let _ = handle.shutdown(Shutdown::Both);
            let _ = wire::at_socket(&layout, UnixStream::connect);
            let _ = fs::remove_file(wire::socket_path(&layout));
            drop(handle);
            let _ = thread.join();
        }
        Node::of(&engine).cluster.iter().for_each(crate::cluster::Cluster::stop);
        let saved = engine.archive.save();
        drop(engine);
        drop(lock);
        Ok(saved?)
    }
}

fn listen(engine: Arc<Engine>, layout: &Layout) -> io::Result<Listening> {
    // Whoever reaches the socket acts as the owner.
    fs::create_dir_all(layout.state())?;
    fs::set_permissions(layout.state(), fs::Permissions::from_mode(0o700))?;
    let _ = fs::remove_file(wire::socket_path(layout));
    let listener = wire::at_socket(layout, UnixListener::bind)?;
    let handle = UnixStream::from(std::os::fd::OwnedFd::from(listener.try_clone()?));
    let thread = std::thread::spawn(move || {
        let mut guests = Vec::<(Arc<UnixStream>, JoinHandle<()>)>::new();
        loop {
            let socket = match listener.accept() {
                Ok((socket, _)) => Arc::new(socket),
                Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::WouldBlock) => break,
                // Out of file descriptors, most likely, which passes.
                Err(_) => {
                    std::thread::sleep(super::RETRY_AFTER);
                    continue;
                }
            };
            guests.retain(|(_, thread)| !thread.is_finished());
            let (engine, served) = (engine.clone(), socket.clone());
            guests.push((socket, std::thread::spawn(move || serve(&engine, &served))));
        }
        drop(listener);
        // What has been asked is answered. A guest's next request fails, and it takes over.
        for (socket, _) in &guests {
            let _ = socket.shutdown(Shutdown::Read);
        }
        for (_, thread) in guests {
            let _ = thread.join();
        }
    });
    Ok(Listening { handle, thread })
}

fn serve(engine: &Engine, socket: &UnixStream) {
    let mut requests = BufReader::with_capacity(1 << 16, socket);
    // A command sees whatever any node had acknowledged when it began.
    let mut has_caught_up = false;
    while let Some(line) = wire::receive(&mut requests) {
        let progress = |done, total| drop(wire::send(socket, &<Reply>::Progress(done, total)));
        let answered =
            if has_caught_up { Ok(()) } else { Node::of(engine).catch_up().inspect(|()| has_caught_up = true) };
        let answered = answered.and_then(|()| answer(engine, &line, &progress));
        if wire::send(socket, &answered.map_or_else(Reply::Failed, Reply::Done)).is_err() {
            break;
        }
    }
    let _ = socket.shutdown(Shutdown::Both);
}

fn answer(engine: &Engine, line: &str, progress: &dyn Fn(u64, u64)) -> Result<Box<RawValue>> {
    let request = serde_json::from_str::<Request<Credential, &RawValue>>(line);
    let request = request
        .map_err(|_| Failure::usage("the request is unreadable", "use the same release of annals for every command"))?;
    let actor = Actor { request: request.id, ..engine.authenticate(&request.credential)? };
    operations::perform(
        operations::all(),
        &Context::new(engine, &actor).with_progress(progress),
        &request.operation,
        request.request.get(),
    )
}
