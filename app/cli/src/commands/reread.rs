use annals_ops::{Result, operations::rereading};
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{counted, number},
    selector::Selector,
};

#[derive(Args)]
pub struct Reread {
    #[command(flatten)]
    selector: Selector,
}

impl Reread {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (selection, progress) = (self.selector.announced()?, app.console.progress_bar("reading"));
        let done = app
            .session
            .call_with_progress(rereading::Reread { selection }, &|done, total| progress.set(done, total))?;
        drop(progress);
        app.console.print(&done, |done| {
            let (read, improved) = (counted(done.read, "message"), number(done.improved));
            format!("Read {read} again, and improved {improved}. Still unsearchable: {}.", number(done.unsearchable))
        })?;
        Ok(Exit::Done)
    }
}
