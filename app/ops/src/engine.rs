//! Which parts make up a running archive?

use std::sync::Arc;

use annals_archive::{Archive, Layout, Options};
use annals_compiler::WikiKind;
use annals_retention::PolicyGuard;
use annals_search::TextIndexKind;

use crate::{Result, Settings, sources::Sources};

/// Is told of what happens unasked, such as a view being rebuilt.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Engine {
    pub archive: Archive,
    pub settings: Settings,
    pub sources: Sources,
}

impl Engine {
    /// The caller holds the data folder's lock.
    pub(crate) fn open(layout: &Layout, founder: &str, notify: Notify) -> Result<Self> {
        let settings = Settings::load(layout)?;
        let options = Options { founder: founder.into(), on_notice: notify, ..Self::options(layout, &settings) };
        Ok(Self { archive: Archive::open(options)?, settings, sources: Sources::default() })
    }

    pub(crate) fn options(layout: &Layout, settings: &Settings) -> Options {
        Options {
            master_key: settings.master_key(layout),
            views: vec![Arc::new(TextIndexKind), Arc::new(WikiKind::new(layout.wiki()))],
            guard: Some(Arc::new(PolicyGuard::default())),
            ..Options::new(layout.clone())
        }
    }
}
