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
        annals_server::serve(app.session.layout().clone(), crate::credential(), self.listen, |url| {
            // The server is of use even if nobody reads this.
            let _ = app.console.print(&json!({ "url": url }), |_| format!("Listening at {url}"));
            let _ = app.console.flush();
        })?;
        Ok(Exit::Done)
    }
}
