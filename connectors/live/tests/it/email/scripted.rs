//! An IMAP server with the faults that Dovecot cannot be made to have.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

#[derive(Default)]
pub struct Mailbox {
    /// Their UIDs count from 1.
    pub inbox: Vec<String>,
    /// The mails up to this UID are listed, but not handed over.
    pub withheld_up_to: usize,
    /// They are not even listed, and only a search shows them.
    pub withholds_sizes: bool,
    /// Opening it ends the connection.
    pub has_fatal_folder: bool,
    /// Those of each mail, if the server is Gmail.
    pub labels: Vec<&'static str>,
}

pub struct Scripted(pub Arc<Mutex<Mailbox>>, u16);

impl Scripted {
    pub async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self(Arc::default(), socket.local_addr().unwrap().port());
        let mailbox = server.0.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = socket.accept().await {
                tokio::spawn(converse(stream, mailbox.clone()));
            }
        });
        server
    }

    pub fn settings(&self) -> String {
        format!(
            "channel = 'email'\naddress = 'desk@example.com'\npassword.file = 'password'\n\
             imap = {{ host = '127.0.0.1', port = {}, security = 'none', poll_seconds = 1 }}",
            self.1
        )
    }
}

async fn converse(stream: TcpStream, mailbox: Arc<Mutex<Mailbox>>) -> io::Result<()> {
    let (mut stream, mut line) = (BufReader::new(stream), String::new());
    stream.write_all(b"* OK ready\r\n").await?;
    while stream.read_line(&mut line).await? > 0 {
        let words: Vec<_> = line.split_whitespace().collect();
        let Some((said, status)) = mailbox.lock().answer(&words[1..]) else { break };
        stream.write_all(format!("{said}{} {status} done\r\n", words[0]).as_bytes()).await?;
        line.clear();
    }
    Ok(())
}

impl Mailbox {
    fn answer(&self, command: &[&str]) -> Option<(String, &'static str)> {
        let said = match *command {
            ["CAPABILITY"] if !self.labels.is_empty() => "* CAPABILITY IMAP4rev1 X-GM-EXT-1\r\n".into(),
            ["UID", "SEARCH", "UID", set] => {
                format!("* SEARCH {}\r\n", Vec::from_iter(self.uids(set).iter().map(usize::to_string)).join(" "))
            }
            ["UID", _, set, ..] if self.withholds_sizes && self.withholds_any(set) => {
                return Some((String::new(), "NO"));
            }
            ["UID", _, _, .., "X-GM-LABELS", _] if self.labels.is_empty() => return Some((String::new(), "BAD")),
            ["UID", _, set, .., "X-GM-LABELS", _] => self.fetched(set, |mail, at| {
                format!("FLAGS (\\Seen) X-GM-LABELS ({}) RFC822.SIZE {}", self.labels[at], mail.len())
            }),
            ["LIST", ..] => {
                let names = ["INBOX"].into_iter().chain(self.has_fatal_folder.then_some("Fatal"));
                names.map(|name| format!("* LIST () \"/\" {name}\r\n")).collect::<Vec<_>>().concat()
            }
            ["EXAMINE", "\"Fatal\""] => return None,
            ["EXAMINE", _] => format!("* {} EXISTS\r\n* OK [UIDVALIDITY 7] ok\r\n", self.inbox.len()),
            ["UID", _, set, .., "RFC822.SIZE)"] => self.fetched(set, |mail, _| format!("RFC822.SIZE {}", mail.len())),
            ["UID", _, set, ..] if self.withholds_any(set) => return Some((String::new(), "NO")),
            ["UID", _, set, ..] => {
                let now = jiff::Timestamp::now().strftime("%d-%b-%Y %T +0000").to_string();
                self.fetched(set, |mail, _| format!("INTERNALDATE \"{now}\" BODY[] {{{}}}\r\n{mail}", mail.len()))
            }
            _ => String::new(),
        };
        Some((said, "OK"))
    }

    fn withholds_any(&self, set: &str) -> bool {
        self.uids(set).iter().any(|&uid| uid <= self.withheld_up_to)
    }

    fn uids(&self, set: &str) -> Vec<usize> {
        let range = |part: &str| match part.strip_suffix(":*") {
            Some(first) => self.inbox.len().min(first.parse().unwrap())..=self.inbox.len(),
            None => part.parse().unwrap()..=part.parse().unwrap(),
        };
        set.split(',').flat_map(range).collect()
    }

    fn fetched(&self, set: &str, items: impl Fn(&str, usize) -> String) -> String {
        let line = |uid: usize| format!("* {uid} FETCH (UID {uid} {})\r\n", items(&self.inbox[uid - 1], uid - 1));
        self.uids(set).into_iter().map(line).collect()
    }
}
