//! A mailbox with one mail in it, and a submission server that wants a password.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::SECRET;
use crate::server::services::Services;

fn listen(converse: impl Fn(TcpStream) -> io::Result<()> + Clone + Send + 'static) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for (socket, converse) in listener.incoming().flatten().zip(std::iter::repeat(converse)) {
            std::thread::spawn(move || converse(socket));
        }
    });
    port
}

pub fn mail(question: &str) -> String {
    let date = jiff::Timestamp::from_second(super::sent_at()).unwrap().strftime("%a, %d %b %Y %T +0000");
    format!(
        "From: ada@example.com\r\nTo: desk@example.com\r\nMessage-ID: <q@example.com>\r\nDate: {date}\r\nSubject: Hello\r\n\r\n{question}\r\n"
    )
}

/// The source's table. What is sent goes to `services.replies`.
pub fn settings(services: &Services, question: &str) -> String {
    holding(services, &mail(question))
}

pub fn holding(services: &Services, mail: &str) -> String {
    let now = jiff::Timestamp::now();
    let fetched = format!(
        "* 1 FETCH (UID 1 RFC822.SIZE {0} INTERNALDATE \"{1}\" BODY[] {{{0}}}\r\n{mail})\r\n",
        mail.len(),
        now.strftime("%d-%b-%Y %T +0000")
    );
    let imap = listen(move |mut socket| {
        socket.write_all(b"* OK ready\r\n")?;
        for line in BufReader::new(socket.try_clone()?).lines() {
            let line = line?;
            let words: Vec<_> = line.split(' ').collect();
            let said = match words[1] {
                "LIST" => "* LIST () \"/\" INBOX\r\n",
                "EXAMINE" => "* 1 EXISTS\r\n* OK [UIDVALIDITY 7] ok\r\n",
                "UID" => &fetched,
                _ => "",
            };
            write!(socket, "{said}{} OK done\r\n", words[0])?;
        }
        Ok(())
    });
    let replies = services.replies.clone();
    let smtp = listen(move |mut socket| {
        let (mut lines, mut is_known) = (BufReader::new(socket.try_clone()?).lines().map_while(Result::ok), false);
        socket.write_all(b"220 ready\r\n")?;
        while let Some(line) = lines.next() {
            is_known |= line == format!("AUTH PLAIN {}", STANDARD.encode(format!("\0desk@example.com\0{SECRET}")));
            let said = match &line[..4] {
                "EHLO" => "250-hello\r\n250 AUTH PLAIN",
                _ if !is_known => "535 who are you",
                "AUTH" => "235 welcome",
                "DATA" => {
                    socket.write_all(b"354 go on\r\n")?;
                    let mail: Vec<_> = lines.by_ref().take_while(|line| line != ".").collect();
                    replies.lock().unwrap().push(("smtp".into(), mail.join("\n").replace("=\n", "").into()));
                    "250 sent"
                }
                _ => "250 ok",
            };
            write!(socket, "{said}\r\n")?;
        }
        Ok(())
    });
    format!(
        "channel = 'email'\naddress = 'desk@example.com'\npassword.file = 'secret'\nanswer_questions = true\n\
         imap = {{ host = '127.0.0.1', port = {imap}, security = 'none' }}\n\
         smtp = {{ host = '127.0.0.1', port = {smtp}, security = 'none' }}\n"
    )
}
