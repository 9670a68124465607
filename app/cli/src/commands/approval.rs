use annals_ops::{Result, operations::approvals::Approve};

use crate::{
    App,
    console::{Exit, tell},
};

/// The `--approve` of `purge`, `erase` and `redact`. `shown` is that command's preview.
pub fn approve(app: &mut App, shown: &str, request: Approve) -> Result<Exit> {
    if app.console.will_ask() {
        tell(shown);
    }
    app.console.confirm("Approve it?")?;
    let approved = app.session.call(request)?;
    app.console.print(&approved, |_| "Approved. Someone else may now do it, within 30 days.".into())?;
    Ok(Exit::Done)
}
