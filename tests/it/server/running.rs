//! Starts a server, and calls it.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::PathBuf,
    process::{Child, Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicU32, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use annals_archive::Layout;
use annals_node::Session;
use annals_ops::Credential;
use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
};
use serde_json::Value;

use crate::support::{Annals, text};

/// Killed when dropped.
pub struct Process(pub Child);

impl Process {
    /// `command` runs the binary, with no arguments yet.
    pub fn serve(mut command: Command, log: impl Into<Stdio>) -> Self {
        command.args(["--json", "serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(log);
        Self(command.spawn().unwrap())
    }

    /// Waits until it is ready. `None` if it exited instead.
    pub fn url(&mut self) -> Option<String> {
        let line = BufReader::new(self.0.stdout.take().unwrap()).lines().next()?.unwrap();
        Some(text(&serde_json::from_str::<Value>(&line).unwrap()["url"]))
    }

    pub fn terminate(&self) {
        assert!(Command::new("sh").args(["-c", &format!("kill {}", self.0.id())]).status().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Server {
    pub process: Process,
    pub url: String,
    log: PathBuf,
    client: Client,
}

impl Server {
    pub fn start(annals: &Annals) -> Self {
        let log = PathBuf::from(annals.path("server.log"));
        let mut process = Process::serve(annals.alone().command(&[]), File::create(&log).unwrap());
        let url = process.url().unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap()));
        Self { process, url, log, client: client().build().unwrap() }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("//").unwrap().1
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    /// Gracefully. Gives the log.
    pub fn stop(mut self) -> String {
        self.process.terminate();
        assert!(self.process.0.wait().unwrap().success(), "{}", self.log());
        self.log()
    }

    /// With no Authorization header if `token` is empty.
    pub fn caller(&self, token: &str) -> Caller {
        Caller { url: self.url.clone(), token: token.into(), client: self.client.clone() }
    }
}

pub fn client() -> reqwest::blocking::ClientBuilder {
    Client::builder().no_proxy().tls_built_in_root_certs(false).timeout(Duration::from_secs(120))
}

#[derive(Clone)]
pub struct Caller {
    url: String,
    token: String,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub text: String,
}

impl Caller {
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.client.request(method, format!("{}{path}", self.url));
        if self.token.is_empty() { request } else { request.bearer_auth(&self.token) }
    }

    pub fn get(&self, path: &str) -> Reply {
        Reply::to(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        Reply::to(self.request(Method::POST, path).body(body.into()))
    }

    pub fn operate(&self, operation: &str, request: Value) -> Reply {
        self.post(&format!("/api/v1/operations/{operation}"), request.to_string())
    }

    pub fn add(&self, records: &[Value]) -> Value {
        self.post("/api/v1/messages", records.iter().map(|record| format!("{record}\n")).collect::<String>()).ok()
    }

    pub fn search(&self, query: &str) -> Vec<String> {
        each(&self.get(&format!("/api/v1/search?q={query}")).ok()["results"], "text")
    }

    /// The texts on every page of a listing.
    pub fn walk(&self, query: &str) -> Vec<String> {
        let (mut texts, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.get(&format!("/api/v1/messages?{query}{after}")).ok();
            texts.extend(each(&page["results"], "text"));
            let Some(next) = page["next"].as_str() else { return texts };
            after = format!("&after={next}");
        }
    }
}

impl Reply {
    pub fn to(request: RequestBuilder) -> Self {
        let response = request.send().unwrap();
        Self { status: response.status().as_u16(), text: response.text().unwrap() }
    }

    #[track_caller]
    pub fn ok(self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn fails(self, status: u16, saying: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        let error = &serde_json::from_str::<Value>(&self.text).unwrap()["error"];
        assert!(text(&error["message"]).contains(saying) && error["help"].is_string(), "{error}");
    }
}

pub fn each(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|one| text(&one[field])).collect()
}

pub fn token(annals: &Annals, role: &str, scope: &[&str]) -> String {
    let name = format!("{role}{}", scope.concat());
    text(&annals.one(&[&["token", "create", &name, "--role", role], scope].concat())["token"])
}

/// An empty archive with these settings.
pub fn configured(settings: &str) -> Annals {
    let annals = Annals::new();
    annals.alone().one(&["init"]);
    fs::write(annals.data.join("annals.toml"), settings).unwrap();
    annals
}

/// Holds the archive in this process, as a command would, until it is dropped.
pub fn hold(annals: &Annals) -> Session {
    let mut session =
        Session::new(Layout::new(&annals.alone().data), Credential::Owner("tester".into()), Arc::new(|_| {}));
    session.connect().unwrap();
    session
}

pub fn add_settings(annals: &Annals, settings: &str) {
    let mut file = File::options().append(true).open(annals.data.join("annals.toml")).unwrap();
    file.write_all(settings.as_bytes()).unwrap();
}

/// For a listener that binds later, or comes and goes. It is below those that the kernel hands to other tests.
pub fn spare_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    // Two runs on one machine begin apart.
    let first = 20_000 + std::process::id() % 120 * 100;
    let ports = std::iter::repeat_with(|| first + TRIED.fetch_add(1, SeqCst)).take_while(|&port| port < 32_768);
    let mut ports = ports.map(|port| port as u16);
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a port is free")
}

/// The deadline only ends a test that would hang.
#[track_caller]
pub fn until(what: &str, mut is_so: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
