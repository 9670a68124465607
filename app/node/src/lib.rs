//! What runs beside the operations?
//!
//! One process at a time holds a data folder. A [`Session`] either becomes that process or attaches to its socket. The
//! holder is a [`Node`]: it follows or leads a cluster, and under a server it runs sources, bots, monitors and
//! schedules. It calls operations. They know it only as a [`Host`](annals_ops::Host) that can reach the writer.

mod bots;
pub mod cluster;
mod fetch;
pub mod importing;
pub mod monitors;
pub mod operations;
mod recovery;
pub mod schedules;
mod session;
pub mod sign_ins;
pub mod sources;
pub mod witness;

use std::any::Any;

use annals_archive::{Archive, Layout, Options};
use annals_ops::{Engine, Notify, Result, Settings, folder, operations::processors, scratch};
pub use fetch::HttpFetcher;
pub use recovery::Recover;
pub use session::Session;

pub struct Node {
    /// `None` on files.
    pub cluster: Option<cluster::Cluster>,
    pub sign_ins: sign_ins::SignIns,
    sources: sources::Sources,
}

impl Node {
    pub fn of(engine: &Engine) -> &Self {
        let host: &dyn Any = &*engine.host;
        host.downcast_ref().expect("only `Node::open` makes engines")
    }

    /// The caller holds the data folder's lock.
    fn open(layout: &Layout, founder: &str, notify: Notify, waits_for_views_on_open: bool) -> Result<Engine> {
        folder::refuse_half_recovered(layout)?;
        let settings = Settings::load(layout)?;
        // It is there only after a crash.
        let _ = std::fs::remove_dir_all(processors::scratch(layout));
        scratch::clear(layout)?;
        let options = Options {
            founder: founder.into(),
            on_notice: notify,
            waits_for_views_on_open,
            ..Engine::options(layout, &settings)
        };
        let (archive, cluster) = match &settings.kafka {
            Some(kafka) => cluster::Cluster::open(kafka, options).map(|(archive, it)| (archive, Some(it)))?,
            None => (Archive::open(options)?, None),
        };
        let node = Self { cluster, sign_ins: Default::default(), sources: Default::default() };
        Ok(Engine::new(archive, settings, Box::new(node)))
    }
}
