use std::time::{Duration, Instant};

use annals_node::{
    cluster,
    operations::cluster::{AwaitPurges, ClusterStatus, NodeRole, PendingPurge, RemoveNode, ShownCluster},
};
use annals_ops::{Result, Settings, settings::KafkaPlace};
use clap::{Args, Subcommand};
use serde_json::json;

use crate::{
    App,
    console::Exit,
    render::{counted, time},
};

#[derive(Args)]
pub struct InKafka {
    /// Kafka's brokers, as HOST:PORT with commas between. For TLS or SASL, write [kafka] in annals.toml instead
    #[arg(long, value_name = "BROKERS", requires = "archive")]
    kafka: Option<String>,
    /// The archive's name in Kafka, which begins the names of its topics
    #[arg(long, value_name = "NAME", requires = "kafka")]
    archive: Option<String>,
}

impl InKafka {
    pub fn place(self) -> Option<KafkaPlace> {
        self.kafka.zip(self.archive).map(|(brokers, archive)| KafkaPlace { brokers, archive })
    }

    pub fn migrate(self, app: &mut App) -> Result<Exit> {
        let progress = app.console.progress_bar("migrating");
        let migrated = cluster::migrate(&app.session, self.place(), &|done, total| progress.set(done, total))?;
        drop(progress);
        // Opening it makes this folder known as a node, which every purge then waits for.
        app.session.connect()?;
        app.console.print(&migrated, |it| {
            let (events, before, after) = (counted(it.events, "event"), &it.root_before, &it.root_after);
            format!("Moved {events} to Kafka. This folder is now one node's.\nroot on files  {before}\nroot in Kafka  {after}")
        })?;
        Ok(Exit::Done)
    }
}

#[derive(Subcommand)]
pub enum Cluster {
    /// List the nodes, and what each pending purge waits for
    Status,
    /// Wait until every purge has left all nodes and topics. Exits 1 if one has not
    Finish {
        /// How long to wait
        #[arg(long, default_value_t = 120)]
        seconds: u32,
    },
    /// Give a node up for lost, so that purges stop waiting for it. Their receipts name it
    Remove {
        node: String,
        #[arg(long)]
        reason: String,
    },
}

impl Cluster {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Status => app.console.print(&app.session.call(ClusterStatus {})?, describe)?,
            Self::Finish { seconds } => return finish(app, Duration::from_secs(seconds.into())),
            Self::Remove { node, reason } => {
                app.console.print(&app.session.call(RemoveNode { node, reason })?, |removed| {
                    format!("Purges no longer wait for {}. Wipe its disk, which holds a copy.", removed.node)
                })?;
            }
        }
        Ok(Exit::Done)
    }
}

fn finish(app: &mut App, patience: Duration) -> Result<Exit> {
    let (began, mut pending) = (Instant::now(), app.session.call(AwaitPurges {})?);
    while !pending.is_empty() && began.elapsed() < patience {
        pending = app.session.call(AwaitPurges {})?;
    }
    app.console.print(&json!({ "pending": pending }), |_| waiting(&pending))?;
    Ok(if pending.is_empty() { Exit::Done } else { Exit::Failed })
}

/// After a command that may have purged, whose own words speak only of this node.
pub fn mention_pending(app: &mut App) {
    let is_shared = Settings::load(app.session.layout()).is_ok_and(|settings| settings.kafka.is_some());
    if is_shared && app.session.call(ClusterStatus {}).is_ok_and(|shown| !shown.pending.is_empty()) {
        app.console
            .warn("a receipt is pending until its purge has left every node and topic; `annals cluster finish` waits");
    }
}

fn waiting(pending: &[PendingPurge]) -> String {
    match pending {
        [] => "No purge is pending.".into(),
        _ => Vec::from_iter(pending.iter().map(|purge| format!("Pending: {purge}."))).join("\n"),
    }
}

fn describe(shown: &ShownCluster) -> String {
    let width = shown.nodes.iter().map(|node| node.name.len()).max().unwrap_or(0);
    let nodes = shown.nodes.iter().map(|node| {
        let role = match node.role {
            NodeRole::Writer => "writer",
            NodeRole::Follower => "follower",
            NodeRole::Silent => "SILENT",
            NodeRole::NoServer => "no server",
            NodeRole::Removed => "removed",
        };
        let (mark, events) = (if node.name == shown.node { '*' } else { ' ' }, counted(node.events, "event"));
        let address = node.address.as_ref().map(|address| format!(", at {address}")).unwrap_or_default();
        format!("{mark} {:<width$}  {role:<9}  {events}, heard {}{address}\n", node.name, time(node.last_heard_at))
    });
    nodes.collect::<String>() + &waiting(&shown.pending)
}
