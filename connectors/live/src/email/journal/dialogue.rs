//! What is said on one SMTP connection (RFC 5321 and 3207)?

use std::{io, sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    net::TcpStream,
    time::{Instant, timeout, timeout_at},
};

use super::{Listener, RETRIED_FOR};
use crate::Error;

const COMMAND_BYTES_MAX: u64 = 2048;
/// A longer line of a mail is read in pieces.
const PIECE_BYTES_MAX: u64 = 64 << 10;
const COMMAND_TIMEOUT: Duration = Duration::from_secs(300);
const MAIL_TIMEOUT: Duration = Duration::from_secs(1800);
/// Commands since the last mail that was stored.
const IDLE_COMMANDS_MAX: u32 = 200;
const REFUSALS_MAX: u32 = 10;

const DONE: &str = "250 2.0.0 OK";
const OUT_OF_ORDER: &str = "503 5.5.1 Commands are out of order";
const TOO_LARGE: &str = "552 5.3.4 The mail is larger than the limit";

pub(super) async fn hold(listener: Arc<Listener>, stream: TcpStream) {
    // A connection that fails was promised nothing, and its sender tries again.
    let _ = converse(&listener, stream).await;
}

async fn converse(listener: &Listener, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut clear = Dialogue::new(listener, stream, false);
    clear.say("220 annals ESMTP").await?;
    while clear.until_starttls().await? {
        match listener.tls() {
            Ok(Some(tls)) => {
                clear.say("220 2.0.0 Begin TLS").await?;
                // Whatever was sent ahead in clear is dropped with the buffer.
                let stream = timeout(COMMAND_TIMEOUT, tls.accept(clear.stream.into_inner())).await??;
                let mut secure = Dialogue::new(listener, stream, true);
                secure.until_starttls().await?;
                return timeout(COMMAND_TIMEOUT, secure.stream.shutdown()).await?;
            }
            Ok(None) => {}
            Err(error) => listener.context.monitor.error(&error),
        }
        clear.say("454 4.7.0 TLS is not available").await?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Connected,
    Greeted,
    HasSender,
    HasRecipient,
}

struct Dialogue<'a, S> {
    listener: &'a Listener,
    stream: BufReader<S>,
    is_secure: bool,
    stage: Stage,
    commands: u32,
    refusals: u32,
}

impl<'a, S: AsyncRead + AsyncWrite + Unpin> Dialogue<'a, S> {
    fn new(listener: &'a Listener, stream: S, is_secure: bool) -> Self {
        Self { listener, stream: BufReader::new(stream), is_secure, stage: Stage::Connected, commands: 0, refusals: 0 }
    }

    /// False if the dialogue ended instead.
    async fn until_starttls(&mut self) -> io::Result<bool> {
        let listener = self.listener;
        let farewell = loop {
            self.commands += 1;
            if self.commands > IDLE_COMMANDS_MAX || self.refusals >= REFUSALS_MAX {
                break "421 4.7.0 Too many commands without a mail";
            }
            let mut line = Vec::new();
            let mut limited = (&mut self.stream).take(COMMAND_BYTES_MAX);
            let reading = timeout(COMMAND_TIMEOUT, limited.read_until(b'\n', &mut line));
            match listener.context.unless_stopped(reading).await {
                Err(_) => break "421 4.3.2 Shutting down",
                Ok(Err(_)) => break "421 4.4.2 Idle for too long",
                Ok(Ok(read)) => read?,
            };
            if !line.ends_with(b"\n") {
                break "421 4.5.2 The line is too long or cut short";
            }
            let line = String::from_utf8_lossy(&line).trim().to_lowercase();
            let (verb, argument) = line.split_once(' ').unwrap_or((&line, ""));
            let offers;
            let answer = match verb {
                "ehlo" => {
                    (self.stage, offers) = (Stage::Greeted, self.offers());
                    &offers
                }
                "helo" => self.enter(Stage::Greeted, "250 annals"),
                "starttls" if self.is_secure => OUT_OF_ORDER,
                "starttls" => return Ok(true),
                "mail" => self.sender(argument),
                "rcpt" => self.recipient(argument),
                "data" if self.stage == Stage::HasRecipient => self.mail().await?,
                "data" => OUT_OF_ORDER,
                "rset" if self.stage > Stage::Greeted => self.enter(Stage::Greeted, DONE),
                "rset" | "noop" => DONE,
                "vrfy" => "252 2.1.5 Addresses are not disclosed",
                "quit" => break "221 2.0.0 Goodbye",
                _ => "502 5.5.1 No such command",
            };
            self.refusals += u32::from(!answer.starts_with('2'));
            self.say(answer).await?;
        };
        self.say(farewell).await.map(|()| false)
    }

    fn enter(&mut self, stage: Stage, answer: &'static str) -> &'static str {
        self.stage = stage;
        answer
    }

    fn offers(&self) -> String {
        let settings = &self.listener.settings;
        let tls = if settings.certificate.is_some() && !self.is_secure { "250-STARTTLS\r\n" } else { "" };
        let size = settings.mail_bytes_max;
        format!("250-annals\r\n{tls}250-SIZE {size}\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 ENHANCEDSTATUSCODES")
    }

    fn sender(&mut self, argument: &str) -> &'static str {
        let Listener { context, settings, .. } = self.listener;
        let Some((address, parameters)) = path(argument, "from:") else { return "501 5.5.4 Say MAIL FROM:<address>" };
        let size = parameters.split(' ').find_map(|parameter| parameter.strip_prefix("size=")?.parse::<usize>().ok());
        if self.stage != Stage::Greeted {
            OUT_OF_ORDER
        } else if settings.require_tls && !self.is_secure {
            context.monitor.refused("the sender did not use TLS");
            "530 5.7.0 Say STARTTLS first"
        } else if !self.listener.allows_sender(address) {
            context.monitor.refused("the sender is not allowed");
            "550 5.7.1 This sender is not allowed"
        } else if size.is_some_and(|size| size > settings.mail_bytes_max) {
            self.too_large()
        } else {
            self.enter(Stage::HasSender, DONE)
        }
    }

    fn recipient(&mut self, argument: &str) -> &'static str {
        match path(argument, "to:") {
            _ if self.stage < Stage::HasSender => OUT_OF_ORDER,
            None => "501 5.5.4 Say RCPT TO:<address>",
            Some((address, _)) if self.listener.is_for_us(address) => self.enter(Stage::HasRecipient, DONE),
            Some(_) => {
                self.listener.context.monitor.refused("the recipient is not the journal");
                "550 5.7.1 No such recipient, and no relaying"
            }
        }
    }

    /// The sender will not try again, so this is a loss to be shown.
    fn too_large(&self) -> &'static str {
        let cause = Error::Refused("it was larger than `journal.mail_bytes_max`, and was refused".into());
        self.listener.context.monitor.attachment_missing(&format!("mail offered at {}", Timestamp::now()), &cause);
        TOO_LARGE
    }

    async fn mail(&mut self) -> io::Result<&'static str> {
        let Listener { context, settings, memory, .. } = self.listener;
        self.stage = Stage::Greeted;
        self.say("354 End with a line that holds one full stop").await?;
        let deadline = Instant::now() + MAIL_TIMEOUT;
        let mut held = memory.try_acquire_many(0).map_err(io::Error::other)?;
        let (mut mail, mut piece, mut refusal) = (Vec::new(), Vec::new(), None);
        let mut last_two = *b"\r\n";
        loop {
            piece.clear();
            let mut limited = (&mut self.stream).take(PIECE_BYTES_MAX);
            let limit = deadline.min(Instant::now() + COMMAND_TIMEOUT);
            if timeout_at(limit, limited.read_until(b'\n', &mut piece)).await?? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            // Only CRLF begins a line, or a mail could end itself early and have its rest taken for commands.
            let begins_line = last_two == *b"\r\n";
            if begins_line && piece == b".\r\n" {
                break;
            }
            last_two = piece.last_chunk().copied().unwrap_or([last_two[1], piece[0]]);
            let bytes = piece.strip_prefix(b".").filter(|_| begins_line).unwrap_or(&piece);
            if refusal.is_some() {
                continue;
            }
            if mail.len() + bytes.len() > settings.mail_bytes_max {
                refusal = Some(self.too_large());
            } else if let Ok(more) = memory.try_acquire_many(bytes.len() as u32) {
                held.merge(more);
                mail.extend(bytes);
                continue;
            } else {
                refusal = Some("452 4.3.1 Too much mail at once; send it again");
            }
            mail = Vec::new();
            drop(held.split(held.num_permits()));
        }
        if let Some(refusal) = refusal {
            return Ok(refusal);
        }
        Ok(match self.listener.store(mail).await {
            Ok(_receipt) => {
                context.monitor.redelivered_for(RETRIED_FOR);
                (self.commands, self.refusals) = (0, 0);
                "250 2.0.0 Stored"
            }
            Err(error) => {
                context.monitor.error(&error);
                "451 4.3.0 Not stored; send it again"
            }
        })
    }

    async fn say(&mut self, answer: &str) -> io::Result<()> {
        let saying = async {
            self.stream.write_all(format!("{answer}\r\n").as_bytes()).await?;
            self.stream.flush().await
        };
        timeout(COMMAND_TIMEOUT, saying).await?
    }
}

/// The address and the parameters in `from:<address> parameters`.
fn path<'a>(argument: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    argument.trim_start().strip_prefix(keyword)?.trim_start().strip_prefix('<')?.split_once('>')
}
