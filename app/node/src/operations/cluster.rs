//! Which nodes share the archive, and what its purges wait for.

use std::time::Duration;

use annals_ops::{Code, Context, Failure, Operation, Result, Right};
use annals_proto::Position;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Node, cluster::Cluster};

#[derive(Serialize, Deserialize)]
pub struct ShownNode {
    pub name: String,
    pub role: NodeRole,
    /// Where it takes forwarded writes.
    pub address: Option<String>,
    pub events: u64,
    /// By its own clock.
    pub last_heard_at: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeRole {
    Writer,
    Follower,
    /// A server that did not say that it was stopping.
    Silent,
    /// It has a copy, which only commands use.
    NoServer,
    Removed,
}

#[derive(Serialize, Deserialize)]
pub struct PendingPurge {
    pub purge: Position,
    /// Whether the topics may still hold it. Only the writer knows.
    pub in_topics: Option<bool>,
    /// Those that have not scrubbed.
    pub nodes: Vec<String>,
}

impl std::fmt::Display for PendingPurge {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let nodes = (!self.nodes.is_empty()).then(|| format!("{} to scrub", self.nodes.join(", ")));
        let topics = (self.in_topics != Some(false)).then(|| "the writer to find it gone from the topics".to_owned());
        let awaited = Vec::from_iter(nodes.into_iter().chain(topics)).join(", and for ");
        write!(out, "purge {} waits for {}", self.purge, if awaited.is_empty() { "its last entry" } else { &awaited })
    }
}

fn cluster<'a>(context: &Context<'a>) -> Result<&'a Cluster> {
    let on_files =
        || Failure::usage("this archive is on files, and has no nodes", "`annals migrate` moves it to Kafka");
    Node::of(context.engine).cluster.as_ref().ok_or_else(on_files)
}

fn pending(context: &Context<'_>) -> Result<Vec<PendingPurge>> {
    let (cluster, purges) = (cluster(context)?, context.archive().reader()?.unfinished_purges()?);
    Ok(purges.iter().map(|purge| cluster.pending(purge.position)).collect())
}

#[derive(Serialize, Deserialize)]
pub struct ClusterStatus {}

#[derive(Serialize, Deserialize)]
pub struct ShownCluster {
    /// The one that answers.
    pub node: String,
    pub nodes: Vec<ShownNode>,
    pub pending: Vec<PendingPurge>,
}

impl Operation for ClusterStatus {
    const NAME: &'static str = "cluster_status";
    const RIGHT: Right = Right::Audit;
    type Output = ShownCluster;

    fn run(self, context: &Context<'_>) -> Result<ShownCluster> {
        let cluster = cluster(context)?;
        Ok(ShownCluster { node: cluster.name(), nodes: cluster.nodes(), pending: pending(context)? })
    }
}

/// Sees to it that some node writes, since that is the one to finish purges. Gives those still pending a second later.
#[derive(Serialize, Deserialize)]
pub struct AwaitPurges {}

impl Operation for AwaitPurges {
    const NAME: &'static str = "await_purges";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<PendingPurge>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        if !pending(context)?.is_empty() {
            context.archive().check_writer()?;
            std::thread::sleep(Duration::from_secs(1));
        }
        pending(context)
    }
}

/// Gives a node up for lost. Purges stop waiting for it, and their receipts name it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RemoveNode {
    pub node: String,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct RemovedNode {
    pub node: String,
    /// `None` if it had been removed before.
    pub entry: Option<Position>,
}

impl Operation for RemoveNode {
    const NAME: &'static str = "remove_node";
    const RIGHT: Right = Right::Operate;
    type Output = RemovedNode;

    fn run(self, context: &Context<'_>) -> Result<RemovedNode> {
        let (cluster, Self { node, reason }) = (cluster(context)?, self);
        let act = context.actor.act(&reason, &format!("the node {node}"))?;
        let entry = match cluster.nodes().into_iter().find(|known| known.name == node).map(|known| known.role) {
            None => {
                return Err(Failure::new(
                    Code::NotFound,
                    "there is no such node",
                    "`annals cluster status` lists them",
                ));
            }
            Some(NodeRole::Removed) => None,
            Some(NodeRole::Silent | NodeRole::NoServer) if node != cluster.name() => {
                let entry = context.archive().write(|writer| writer.record_node_removal(&act))?;
                cluster.remove(&node).map(|()| Some(entry))?
            }
            Some(_) => return Err(Failure::usage(format!("{node} is running"), "stop it, and ask another node")),
        };
        Ok(RemovedNode { node, entry })
    }
}
