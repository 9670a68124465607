//! How is a scheduled job kept going? Each waits for itself alone, and a failure is logged and counted.

use std::sync::atomic::Ordering::Relaxed;
use std::{sync::Arc, time::Instant};

use annals_live::CancellationToken;
use annals_node::schedules::Job;
use annals_ops::Engine;

use crate::metrics::Metrics;

pub async fn repeat(job: Job, engine: Arc<Engine>, metrics: Arc<Metrics>, stop: CancellationToken) {
    let mut wait = job.first_wait(&engine);
    while stop.run_until_cancelled(tokio::time::sleep(wait)).await.is_some() {
        let (began, theirs) = (Instant::now(), engine.clone());
        let mut running = tokio::task::spawn_blocking(move || job.run(&theirs));
        let ran = match stop.run_until_cancelled(&mut running).await {
            Some(ran) => ran,
            None => {
                engine.is_stopping.store(true, Relaxed);
                running.await
            }
        };
        let outcome = ran.map_or_else(|_| Err("it crashed".into()), |ran| ran.map_err(|failure| failure.message));
        let (name, ms) = (job.name, began.elapsed().as_millis() as u64);
        let word = match &outcome {
            Ok(left) if left.is_empty() => {
                tracing::debug!(job = name, ms, "a scheduled job ran");
                "done"
            }
            Ok(left) => {
                tracing::warn!(job = name, ms, left = left.join("; "), "a scheduled job left work for a person");
                "incomplete"
            }
            Err(cause) => {
                tracing::error!(job = name, ms, cause, "a scheduled job failed");
                "failed"
            }
        };
        metrics.note_job(name, word);
        wait = job.next_wait(outcome.is_ok());
    }
}
