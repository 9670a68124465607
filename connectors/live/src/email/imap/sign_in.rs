//! How is a connection to an IMAP server made, secured and signed in?

use std::io;

use async_imap::{Authenticator, Client, error::Error as ImapError};
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;

use super::session::{Stream, broken, failure};
use crate::{
    Error, Result,
    email::{
        account::{Account, Credential},
        settings::{Imap, Security},
    },
};

pub(super) async fn sign_in(settings: &Imap, account: &Account) -> Result<async_imap::Session<Box<dyn Stream>>> {
    let (host, security) = (settings.host.as_str(), settings.security);
    let unreachable = |error: io::Error| Error::unavailable(format!("cannot reach {host}: {error}"));
    let credential = account.credential().await?;
    let port = settings.port.unwrap_or(if security == Security::Tls { 993 } else { 143 });
    let socket = TcpStream::connect((host, port)).await.map_err(unreachable)?;
    // A command is written in pieces, and each would wait for the one before to be acknowledged.
    socket.set_nodelay(true).map_err(unreachable)?;
    let mut stream: Box<dyn Stream> = Box::new(socket);
    if security == Security::Starttls {
        let mut client = Client::new(stream);
        client.read_response().await.map_err(broken)?;
        let begun = client.run_command_and_check_ok("STARTTLS", None).await;
        begun.map_err(|_| Error::Refused(format!("{host} does not offer STARTTLS, so no credentials were sent")))?;
        stream = client.into_inner();
    }
    if security != Security::None {
        let name = ServerName::try_from(host.to_owned());
        let name = name.map_err(|_| Error::Settings("`imap.host` is not a host's name".into()))?;
        stream = Box::new(account.tls()?.connect(name, stream).await.map_err(unreachable)?);
    }
    let mut client = Client::new(stream);
    if security != Security::Starttls {
        client.read_response().await.map_err(broken)?;
    }
    let user = &account.user;
    let signed_in = match credential.ok_or_else(|| Error::Settings("`imap` needs `password` or `oauth`".into()))? {
        Credential::Token(token) => {
            let proof = format!("user={user}\x01auth=Bearer {}\x01\x01", token.expose());
            client.authenticate("XOAUTH2", Once(proof)).await
        }
        Credential::Password(password) if password.expose().is_ascii() && user.is_ascii() => {
            client.login(user, password.expose()).await
        }
        // LOGIN's quoted strings hold only ASCII.
        Credential::Password(password) => {
            client.authenticate("PLAIN", Once(format!("\0{user}\0{}", password.expose()))).await
        }
    };
    match signed_in.map_err(|(error, _)| error) {
        Err(ImapError::No(_) | ImapError::Bad(_)) => {
            account.was_refused().await;
            Err(Error::Refused(format!("{host} refused the sign-in; check the user and the password or token")))
        }
        other => other.map_err(failure),
    }
}

/// A second challenge carries the reason for a refusal, and must be answered with an empty line.
struct Once(String);

impl Authenticator for Once {
    type Response = String;

    fn process(&mut self, _challenge: &[u8]) -> String {
        std::mem::take(&mut self.0)
    }
}
