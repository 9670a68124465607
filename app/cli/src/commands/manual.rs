use std::path::Path;

use annals_ops::{Code, Failure, Result};
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::{App, Arguments, console::Exit};

pub fn completions(app: &mut App, shell: Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "annals", &mut script);
    let script = String::from_utf8_lossy(&script);
    app.console.print(&json!({ "script": script }), |_| script.trim_end().into())?;
    Ok(Exit::Done)
}

pub fn pages(folder: &Path) -> Result<Exit> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(Arguments::command(), folder));
    written.map(|()| Exit::Done).map_err(|error| {
        Failure::new(Code::Failed, format!("cannot write to {}: {error}", folder.display()), "choose another folder")
    })
}
