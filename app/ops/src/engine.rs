//! Which parts make up a running archive?

use std::sync::Arc;

use annals_archive::{Archive, Layout, Options, Reader};
use annals_compiler::WikiKind;
use annals_retention::{
    PolicyGuard,
    policy::{self, InForce},
};
use annals_search::TextIndexKind;

use crate::{Result, Settings, embeddings::Embeddings, sources::Sources};

/// Is told of what happens unasked, such as a view being rebuilt.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

pub struct Engine {
    pub archive: Archive,
    pub settings: Settings,
    pub sources: Sources,
    pub sign_ins: crate::sign_ins::SignIns,
    pub(crate) embeddings: Embeddings,
    /// For searches, so that they do not read the policy each time.
    rules: PolicyGuard,
    /// `None` on files.
    pub cluster: Option<crate::cluster::Cluster>,
}

impl Engine {
    /// The caller holds the data folder's lock.
    pub(crate) fn open(layout: &Layout, founder: &str, notify: Notify) -> Result<Self> {
        crate::folder::refuse_half_recovered(layout)?;
        let settings = Settings::load(layout)?;
        // It is there only after a crash.
        let _ = std::fs::remove_dir_all(crate::operations::processors::scratch(layout));
        crate::Scratch::clear(layout)?;
        let options = Options { founder: founder.into(), on_notice: notify, ..Self::options(layout, &settings) };
        let (archive, cluster) = match &settings.kafka {
            Some(kafka) => crate::cluster::Cluster::open(kafka, options).map(|(archive, it)| (archive, Some(it)))?,
            None => (Archive::open(options)?, None),
        };
        Ok(Self {
            archive,
            cluster,
            settings,
            sources: Sources::default(),
            sign_ins: Default::default(),
            embeddings: Embeddings::default(),
            rules: PolicyGuard::default(),
        })
    }

    /// The rules in force, if any of them fades anything.
    pub(crate) fn fading(&self, reader: &Reader) -> Result<Option<Arc<InForce>>> {
        let policy = policy::version(reader, None)?.map(|version| version.policy).unwrap_or_default();
        let fades = policy.rules.iter().any(|rule| rule.fade_after.is_some());
        Ok(fades.then(|| self.rules.in_force(reader)).transpose()?)
    }

    pub(crate) fn options(layout: &Layout, settings: &Settings) -> Options {
        let mut options = Options {
            master_key: settings.master_key(layout),
            views: vec![Arc::new(TextIndexKind), Arc::new(WikiKind::new(layout.wiki()))],
            guard: Some(Arc::new(PolicyGuard::default())),
            ..Options::new(layout.clone())
        };
        // Without the view, opening the archive removes its folder.
        options.views.extend(settings.embeddings.as_ref().map(|embeddings| embeddings.view()));
        options
    }
}
