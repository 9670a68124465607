//! Google's token service and directory, and as much of Gmail's IMAP as reading All Mail takes.

use std::{collections::BTreeMap, io, sync::Arc};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use base64::{Engine, engine::general_purpose::STANDARD};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use super::{Dice, mail};
use crate::{
    graph_check::Exchanges,
    signer::{OTHER, form},
    support::{Bench, serve},
};

pub const DIRECTORY_SCOPE: &str = "https://www.googleapis.com/auth/admin.directory.user.readonly";
const IMAP_SCOPE: &str = "https://www.googleapis.com/auth/gmail.imap_admin";
const PAGE: usize = 7;

#[derive(Default)]
pub struct Domain {
    pub url: String,
    pub imap_port: u16,
    /// By id.
    pub users: BTreeMap<String, User>,
    /// Tokens from before a change of this have expired.
    pub token_age: u32,
    pub lacks_mail_scope: bool,
    /// If set, it now and then drops a connection, fails, and lets tokens expire.
    pub dice: Option<Dice>,
    /// Of mails that were listed, and of those that were handed over.
    pub listed: usize,
    pub fetched: usize,
}

#[derive(Default)]
pub struct User {
    pub address: String,
    pub aliases: Vec<String>,
    /// By UID. Every user's UIDVALIDITY is the same, as it may be in Gmail.
    pub mails: BTreeMap<u32, String>,
    pub lacks_mailbox: bool,
    pub is_suspended: bool,
}

impl User {
    /// Its text is its id.
    pub fn deliver(&mut self, id: &str) {
        self.mails.insert(self.mails.keys().next_back().unwrap_or(&0) + 1, mail(id, id));
    }
}

#[derive(Clone)]
pub struct Gmail(pub Arc<Mutex<Domain>>);

impl Gmail {
    pub async fn start(exchanges: Option<&Exchanges>) -> (Self, Bench) {
        let double = Self(Arc::default());
        let router = Router::new().fallback(answer).with_state(double.clone());
        let address = serve(exchanges.map_or(router.clone(), |exchanges| exchanges.record(router))).await;
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        double.0.lock().url = format!("http://{address}");
        double.0.lock().imap_port = socket.local_addr().unwrap().port();
        let served = double.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(converse(stream, served.clone()));
            }
        });
        let key = json!({"client_email": "annals@project.example.com", "private_key": OTHER.pem});
        (double, Bench::new(&[("key", &key.to_string())]))
    }

    pub fn settings(&self) -> String {
        let Domain { url, imap_port, .. } = &*self.0.lock();
        format!(
            "channel = 'email'\nmailboxes.poll_seconds = 1\nmailboxes.directory_seconds = 1\n\
             google_workspace = {{ service_account_key.file = 'key', admin = 'admin@example.com', \
             token_url = '{url}/token', directory_url = '{url}/directory', imap_host = '127.0.0.1', \
             imap_port = {imap_port}, imap_security = 'none' }}\n"
        )
    }

    pub fn hire(&self, id: &str, address: &str) {
        self.0.lock().users.insert(id.into(), User { address: address.into(), ..User::default() });
    }

    pub fn user(&self, id: &str, change: impl FnOnce(&mut User)) {
        change(self.0.lock().users.get_mut(id).unwrap());
    }
}

fn error(code: u16, status: &str) -> Response {
    (StatusCode::from_u16(code).unwrap(), Json(json!({"error": {"code": code, "status": status}}))).into_response()
}

async fn answer(State(double): State<Gmail>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let mut domain = double.0.lock();
    if domain.falters() {
        return error(503, "UNAVAILABLE");
    }
    let is_admin = headers.get("authorization").is_some_and(|it| *it == format!("Bearer admin.{}", domain.token_age));
    match Vec::from_iter(uri.path().split('/').skip(1))[..] {
        ["token"] => domain.token(&OTHER.claims(&form(&body)["assertion"]).unwrap()),
        // For Dovecot.
        ["introspect"] => match domain.bearer(&form(&body)["token"]) {
            Some(id) => Json(json!({"email": domain.users[&id].address})).into_response(),
            None => error(401, "UNAUTHENTICATED"),
        },
        _ if !is_admin => error(401, "UNAUTHENTICATED"),
        ["directory", "users", id] => match domain.users.get(id) {
            Some(user) => Json(json!({"primaryEmail": user.address})).into_response(),
            None => error(404, "NOT_FOUND"),
        },
        _ => {
            let skipped = form(uri.query().unwrap()).get("pageToken").map_or(0, |token| token.parse().unwrap());
            let entry = |(id, user): (&String, &User)| {
                json!({"id": id, "primaryEmail": user.address, "aliases": user.aliases,
                    "suspended": user.is_suspended, "isMailboxSetup": !user.lacks_mailbox})
            };
            let mut page = json!({"users": Vec::from_iter(domain.users.iter().skip(skipped).take(PAGE).map(entry))});
            if domain.users.len() > skipped + PAGE {
                page["nextPageToken"] = (skipped + PAGE).to_string().into();
            }
            Json(page).into_response()
        }
    }
}

async fn converse(stream: TcpStream, double: Gmail) -> io::Result<()> {
    let mut lines = BufReader::new(stream).lines();
    let mut user = None;
    lines.get_mut().write_all(b"* OK ready\r\n").await?;
    while let Some(line) = lines.next_line().await? {
        let words = Vec::from_iter(line.split_whitespace());
        let said = if words[1] == "AUTHENTICATE" {
            lines.get_mut().write_all(b"+ \r\n").await?;
            let proof = STANDARD.decode(lines.next_line().await?.unwrap_or_default()).unwrap();
            user = double.0.lock().sign_in(&String::from_utf8(proof).unwrap());
            user.as_ref().map(|_| String::new())
        } else {
            let mut domain = double.0.lock();
            if domain.falters() {
                break;
            }
            user.as_ref().and_then(|id| domain.command(id, &words[1..]))
        };
        let status = if said.is_some() { "OK" } else { "NO" };
        lines
            .get_mut()
            .write_all(format!("{}{} {status} done\r\n", said.unwrap_or_default(), words[0]).as_bytes())
            .await?;
    }
    Ok(())
}

impl Domain {
    fn falters(&mut self) -> bool {
        let roll = self.dice.as_mut().map_or(u64::MAX, |dice| dice.roll(1000));
        self.token_age += u32::from(roll < 3);
        roll < 20
    }

    fn token(&self, claims: &Value) -> Response {
        let user = self.users.iter().find(|(_, user)| claims["sub"] == *user.address && !user.is_suspended);
        let bearer = match (claims["scope"].as_str().unwrap(), user) {
            (DIRECTORY_SCOPE, _) if claims["sub"] == "admin@example.com" => "admin",
            (IMAP_SCOPE, Some((id, _))) if !self.lacks_mail_scope => id,
            _ => return (StatusCode::UNAUTHORIZED, Json(json!({"error": "unauthorized_client"}))).into_response(),
        };
        Json(json!({"access_token": format!("{bearer}.{}", self.token_age), "expires_in": 3599})).into_response()
    }

    /// The id of the user whose token it is.
    fn bearer(&self, token: &str) -> Option<String> {
        let id = token.strip_suffix(&format!(".{}", self.token_age))?;
        self.users.contains_key(id).then(|| id.to_owned())
    }

    fn sign_in(&self, proof: &str) -> Option<String> {
        let (address, token) = proof.strip_prefix("user=")?.strip_suffix("\x01\x01")?.split_once("\x01auth=Bearer ")?;
        self.bearer(token).filter(|id| self.users[id].address == address)
    }

    fn command(&mut self, id: &str, words: &[&str]) -> Option<String> {
        let mails = &self.users.get(id)?.mails;
        Some(match *words {
            ["LIST", ..] => "* LIST () \"/\" INBOX\r\n* LIST (\\All) \"/\" \"[Gmail]/All Mail\"\r\n".into(),
            ["EXAMINE", ..] => format!("* {} EXISTS\r\n* OK [UIDVALIDITY 11] ok\r\n", mails.len()),
            ["UID", "SEARCH", "UID", "1:*"] => {
                format!("* SEARCH {}\r\n", Vec::from_iter(mails.keys().map(u32::to_string)).join(" "))
            }
            ["UID", "FETCH", set, .., last] => {
                let number = |text: &str| text.parse().unwrap_or_else(|_| *mails.keys().next_back().unwrap());
                let mut said = String::new();
                for part in set.split(',') {
                    let (from, to) = part.split_once(':').unwrap_or((part, part));
                    let (from, to): (u32, u32) = (number(from), number(to));
                    for (uid, mail) in mails.range(from.min(to)..=from.max(to)) {
                        let item = if last == "RFC822.SIZE)" {
                            self.listed += 1;
                            format!("RFC822.SIZE {}", mail.len())
                        } else {
                            self.fetched += 1;
                            format!("BODY[] {{{}}}\r\n{mail}", mail.len())
                        };
                        said += &format!("* {uid} FETCH (UID {uid} {item})\r\n");
                    }
                }
                said
            }
            _ => String::new(),
        })
    }
}
