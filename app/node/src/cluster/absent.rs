//! What does a build without Kafka do with an archive that is there? It refuses to open it.

use std::sync::Arc;

use annals_archive::{Archive, Layout, Options};
use annals_ops::{
    Code, Engine, Failure, Result,
    settings::{KafkaPlace, KafkaSettings},
};
use annals_proto::Position;

use super::{AnswerWebhook, Forwarded, Migrated};
use crate::{
    Session,
    operations::cluster::{PendingPurge, ShownNode},
};

pub enum Cluster {}
pub enum Serving {}

fn absent<T>() -> Result<T> {
    Err(Failure::new(Code::Settings, "this build of annals has no Kafka", "build it with the feature `kafka`"))
}

pub fn init(session: &Session, place: Option<KafkaPlace>) -> Result<()> {
    let layout: &Layout = session.layout();
    if place.is_some() { absent() } else { annals_ops::folder::create_archive(layout) }
}

pub fn migrate(_: &Session, _: Option<KafkaPlace>, _: &dyn Fn(u64, u64)) -> Result<Migrated> {
    absent()
}

impl Cluster {
    pub(crate) fn open(_: &KafkaSettings, _: Options) -> Result<(Archive, Self)> {
        absent()
    }

    pub(crate) fn start(&self, _: &Arc<Engine>) {}

    pub(crate) fn stop(&self) {}

    pub fn serve(&self, _: &Arc<Engine>, _: Box<AnswerWebhook>) -> Result<Serving> {
        match *self {}
    }

    pub fn is_writer(&self) -> bool {
        match *self {}
    }

    pub fn name(&self) -> String {
        match *self {}
    }

    pub fn nodes(&self) -> Vec<ShownNode> {
        match *self {}
    }

    pub(crate) fn catch_up(&self) -> Result<()> {
        match *self {}
    }

    pub(crate) fn pending(&self, _: Position) -> PendingPurge {
        match *self {}
    }

    pub(crate) fn remove(&self, _: &str) -> Result<()> {
        match *self {}
    }

    pub(super) fn become_writer(&self) -> Result<()> {
        match *self {}
    }

    pub(super) fn forward<T>(&self, _: &Forwarded, _: &[String]) -> Result<Option<T>> {
        match *self {}
    }
}
