//! Stands in for the services' own APIs, as far as the sources need them to run. The connectors' own tests have fuller doubles.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Services {
    pub url: String,
    /// Telegram's, until a poll confirms them.
    pub updates: Arc<Mutex<Vec<Value>>>,
    /// Answers by the path's last segment, where the usual ones will not do.
    pub answers: Arc<Mutex<Value>>,
}

impl Services {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let services = Self { url, updates: Arc::default(), answers: Arc::default() };
        let shared = services.clone();
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let services = shared.clone();
                std::thread::spawn(move || services.converse(socket));
            }
        });
        services
    }

    fn converse(&self, mut socket: TcpStream) -> io::Result<()> {
        let mut input = BufReader::new(socket.try_clone()?);
        let head: Vec<_> = input.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        input.read_exact(&mut body)?;
        let path = head.first().and_then(|line| line.split([' ', '?']).nth(1)).unwrap_or_default();
        let request = serde_json::from_slice(&body).unwrap_or_default();
        let answer = self.answer(path.rsplit('/').next().unwrap_or_default(), &request).to_string();
        let head = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nConnection: close";
        socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{answer}", answer.len()).as_bytes())
    }

    fn answer(&self, method: &str, request: &Value) -> Value {
        if let Some(answer) = self.answers.lock().unwrap().get(method) {
            return answer.clone();
        }
        let telegram = |result| json!({"ok": true, "result": result});
        let general =
            json!({"id": "C1", "name": "general", "is_channel": true, "is_member": true, "is_private": false});
        match &method.to_lowercase()[..] {
            "auth.test" => {
                json!({"ok": true, "url": "https://example.com/", "team": "Example", "team_id": "T1", "user": "annals", "user_id": "UBOT"})
            }
            "users.list" => json!({"ok": true, "members": [{"id": "U1", "name": "ada", "real_name": "Ada"}]}),
            "conversations.list" => json!({"ok": true, "channels": [general]}),
            "conversations.info" => json!({"ok": true, "channel": general}),
            "conversations.members" => json!({"ok": true, "members": ["U1"]}),
            "conversations.history" => json!({"ok": true, "messages": []}),
            "keys" => super::channels::tokens::published_keys(),
            "subscribed_apps" => json!({"data": [{"id": "1"}]}),
            "getme" => telegram(json!({"id": 7, "is_bot": true, "first_name": "Annals", "username": "annals_bot"})),
            "getwebhookinfo" => telegram(json!({"url": "", "pending_update_count": 0})),
            "getupdates" => {
                std::thread::sleep(Duration::from_millis(10));
                let mut updates = self.updates.lock().unwrap();
                updates.retain(|update| update["update_id"].as_u64() >= request["offset"].as_u64());
                telegram(json!(updates.clone()))
            }
            _ => telegram(json!(true)),
        }
    }
}
