use annals_node::{Session, sign_ins::MakeSignInLink};
use annals_ops::Result;
use clap::Args;
use serde_json::json;

use crate::{App, console::Exit};

#[derive(Args)]
pub struct Serve {
    /// HOST:PORT, instead of `listen` in annals.toml, or 127.0.0.1:7480. Port 0 takes any that is free
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Serve {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        annals_server::serve(app.session.layout().clone(), crate::credential(), self.listen, |url, console| {
            // The server is of use even if nobody reads this.
            let _ = app.console.print(&json!({"url": url, "console": console}), |_| {
                format!("Listening at {url}\n{}", signing_in(console))
            });
            let _ = app.console.flush();
        })?;
        Ok(Exit::Done)
    }
}

pub fn mcp(app: &mut App) -> Result<Exit> {
    annals_server::serve_mcp(Session::new(app.session.layout().clone(), crate::credential(), app.console.notifier()))?;
    Ok(Exit::Done)
}

pub fn console(app: &mut App) -> Result<Exit> {
    app.console.print(&app.session.call(MakeSignInLink {})?, |link| signing_in(&link.console))?;
    Ok(Exit::Done)
}

fn signing_in(link: &str) -> String {
    let note = if link.contains('?') {
        "It works once, for 15 minutes; `annals console` makes another."
    } else {
        "Sign in with your token."
    };
    format!("Console: {link}\n{note}")
}
