//! A stand-in for a model's endpoint, on loopback, which answers as a test tells it to and keeps what it was sent.

use std::{
    collections::BTreeMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    /// Names are in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
}

impl Request {
    /// The last message's text.
    pub fn material(&self) -> &str {
        self.body["messages"].as_array().and_then(|all| all.last()?["content"].as_str()).unwrap_or_default()
    }
}

#[derive(Clone, Default)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: String,
    /// Before each byte of the body.
    pub drip: Duration,
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self { status, body: body.to_string(), ..Self::default() }
    }

    /// A chat completion that counts 100 tokens in and 10 out.
    pub fn saying(text: impl ToString) -> Self {
        let choice = json!({"finish_reason": "stop", "message": {"role": "assistant", "content": text.to_string()}});
        Self::json(200, &json!({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}))
    }
}

pub struct Double {
    address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Double {
    /// `answer` is also told how many requests came before. It may take its time: each has a thread.
    pub fn start(answer: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("loopback has a free port");
        let (address, requests) = (listener.local_addr().expect("it is bound"), Arc::<Mutex<Vec<_>>>::default());
        let (answer, log) = (Arc::new(answer), Arc::downgrade(&requests));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, Some(log)) = (answer.clone(), log.upgrade()) else { return };
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    let mut seen = log.lock().expect("no panic while it is held");
                    let before = seen.len();
                    seen.push(request.clone());
                    drop(seen);
                    drop(log);
                    write(&stream, &answer(&request, before))
                });
            }
        });
        Self { address, requests }
    }

    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().expect("no panic while it is held").clone()
    }
}

impl Drop for Double {
    /// Wakes the listener, which then finds that nobody keeps its log.
    fn drop(&mut self) {
        self.requests = Arc::default();
        let _ = TcpStream::connect(self.address);
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut stream = BufReader::new(stream);
    let head: Vec<_> = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?.into();
    let fields = head.iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<String, String> = fields.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
    let mut body = vec![0; headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    stream.read_exact(&mut body)?;
    Ok(Request { path, headers, body: serde_json::from_slice(&body)? })
}

fn write(mut stream: &TcpStream, reply: &Reply) -> io::Result<()> {
    let headers: String = reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let (status, length) = (reply.status, reply.body.len());
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n")?;
    for part in reply.body.as_bytes().chunks(if reply.drip.is_zero() { usize::MAX } else { 1 }) {
        std::thread::sleep(reply.drip);
        stream.write_all(part)?;
    }
    Ok(())
}
