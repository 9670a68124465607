//! How many signed Slack events does a server make durable in a second, and how long does each wait?
//!
//! ```sh
//! cargo build --release --bin annals --example webhook-benchmark
//! target/release/examples/webhook-benchmark target/release/annals [SECONDS] [FOLDER]
//! ```
//!
//! The archive is made under FOLDER, so choose the disk to be measured. Each connection sends its next event when
//! the last is acknowledged. At the end the server is killed, and the archive must hold what was acknowledged.

use std::{
    error::Error,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use ring::hmac;
use serde_json::{Value, json};

const CONNECTIONS: u64 = 64;
const PEOPLE: u64 = 200;
const CHANNELS: u64 = 20;
const WARM_UP: Duration = Duration::from_secs(1);
const SECRET: &str = "not-a-real-secret";

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Killed when dropped.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let binary = arguments.next().ok_or("usage: webhook-benchmark ANNALS_BINARY [SECONDS] [FOLDER]")?;
    let length = Duration::from_secs(arguments.next().map_or(Ok(10), |seconds| seconds.parse())?);
    let folder = tempfile::tempdir_in(arguments.next().map_or_else(std::env::temp_dir, Into::into))?;
    let annals = |arguments: &[&str]| {
        let mut command = Command::new(&binary);
        command.arg("--data").arg(folder.path()).arg("--json").args(arguments).env_remove("ANNALS_TOKEN");
        command
    };
    let (api, secret) = (slack_api()?, "{ file = 'secret' }");
    let source = format!("channel = 'slack'\nbot_token = {secret}\nsigning_secret = {secret}\napi_url = '{api}'");
    fs::write(
        folder.path().join("annals.toml"),
        format!("[sources.slack]\n{source}\nfile_urls = []\nsocket_urls = []"),
    )?;
    fs::write(folder.path().join("secret"), SECRET)?;
    let syncs = time_syncs(&folder.path().join("probe"))?;

    let mut server = Server(annals(&["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn()?);
    let ready = BufReader::new(server.0.stdout.take().ok_or("no output")?).lines().next().ok_or("the server exited")?;
    let ready: Value = serde_json::from_str(&ready?)?;
    let address = ready["url"].as_str().unwrap_or_default().trim_start_matches("http://");
    let from = Instant::now() + WARM_UP;
    let runs = std::thread::scope(|scope| {
        let senders: Vec<_> =
            (0..CONNECTIONS).map(|number| scope.spawn(move || send(address, number, from, from + length))).collect();
        senders.into_iter().map(|sender| sender.join().expect("sending does not panic")).collect::<Result<Vec<_>>>()
    })?;
    let took = from.elapsed();
    drop(server);

    let acknowledged: u64 = runs.iter().map(|(count, _)| count).sum();
    let status: Value = serde_json::from_slice(&annals(&["status"]).output()?.stdout)?;
    if status["messages"]["live"] != acknowledged {
        return Err(format!("{acknowledged} were acknowledged, and {} are stored", status["messages"]["live"]).into());
    }
    let waits: Vec<_> = runs.into_iter().flat_map(|(_, waits)| waits).collect();
    let figures = json!({
        "connections": CONNECTIONS,
        "stored": acknowledged,
        "per_second": (waits.len() as f64 / took.as_secs_f64()).round(),
        "webhook_ms": percentiles(waits),
        "disk_sync_ms": percentiles(syncs),
    });
    println!("{figures}");
    Ok(())
}

/// How many events were acknowledged, and the wait of each that was sent after `from`.
fn send(address: &str, connection: u64, from: Instant, until: Instant) -> Result<(u64, Vec<Duration>)> {
    let mut socket = BufReader::new(TcpStream::connect(address)?);
    socket.get_ref().set_nodelay(true)?;
    let (key, mut count, mut waits) = (hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), 0, Vec::new());
    while Instant::now() < until {
        let (body, time) = (event(count * CONNECTIONS + connection), jiff::Timestamp::now().as_second());
        let tag = hmac::sign(&key, format!("v0:{time}:{body}").as_bytes());
        let signature: String = tag.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
        let request = format!(
            "POST /hooks/slack HTTP/1.1\r\nHost: {address}\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\
             X-Slack-Request-Timestamp: {time}\r\nX-Slack-Signature: v0={signature}\r\n\r\n{body}",
            body.len()
        );
        let sent = Instant::now();
        socket.get_mut().write_all(request.as_bytes())?;
        let status = read_message(&mut socket)?;
        if !status.starts_with("HTTP/1.1 200") {
            return Err(format!("the server answered {status:?}").into());
        }
        waits.extend((sent >= from).then(|| sent.elapsed()));
        count += 1;
    }
    Ok((count, waits))
}

/// In the shape that Slack sends: an envelope, and the text once more as blocks.
fn event(number: u64) -> String {
    let word = |index: u64| format!("word{} ", (number + index).wrapping_mul(2_654_435_761 + index) % 20_000);
    let (text, user, channel) = ((0..14).map(word).collect::<String>(), number % PEOPLE, number % CHANNELS);
    let ts = format!("{}.{:06}", 1_772_366_400 + number / 1000, number % 1000);
    format!(
        r#"{{"token":"unused","team_id":"T1","api_app_id":"A1","type":"event_callback","event_id":"Ev{number}","event_time":1772366400,"authorizations":[{{"team_id":"T1","user_id":"UBOT","is_bot":true}}],"event":{{"type":"message","user":"U{user}","channel":"C{channel}","channel_type":"channel","team":"T1","ts":"{ts}","event_ts":"{ts}","client_msg_id":"{number:036}","text":"{text}","blocks":[{{"type":"rich_text","block_id":"b1","elements":[{{"type":"rich_text_section","elements":[{{"type":"text","text":"{text}"}}]}}]}}]}}}}"#
    )
}

/// Reads a request or a reply, and gives its first line.
fn read_message(socket: &mut impl BufRead) -> io::Result<String> {
    let head: Vec<_> = socket.lines().map_while(io::Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    io::copy(&mut socket.take(length.unwrap_or(0)), &mut io::sink())?;
    Ok(head.into_iter().next().unwrap_or_default())
}

/// Stands in for Slack's Web API, which the source asks for names and history.
fn slack_api() -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("http://{}", listener.local_addr()?);
    let person = |number| json!({"id": format!("U{number}"), "name": format!("person{number}")});
    let people: Vec<_> = (0..PEOPLE).map(person).collect();
    let answer = json!({
        "ok": true, "url": "https://example.com/", "team": "Example", "team_id": "T1", "user_id": "UBOT", "members": people,
    });
    let reply = format!("HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{answer}");
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = read_message(&mut BufReader::new(&socket)).and_then(|_| socket.write_all(reply.as_bytes()));
        }
    });
    Ok(url)
}

/// Appends 4 KiB and syncs, as a commit does, while the machine is otherwise idle.
fn time_syncs(path: &Path) -> io::Result<Vec<Duration>> {
    let mut file = File::create(path)?;
    let time_one = |_| {
        let began = Instant::now();
        file.write_all(&[1; 4096]).and_then(|()| file.sync_data()).map(|()| began.elapsed())
    };
    (0..500).map(time_one).collect()
}

fn percentiles(mut times: Vec<Duration>) -> Value {
    times.sort_unstable();
    let at = |percent: usize| {
        times.get(times.len().saturating_sub(1) * percent / 100).map(|time| time.as_micros() as f64 / 1e3)
    };
    json!({"p50": at(50), "p99": at(99), "max": at(100)})
}
