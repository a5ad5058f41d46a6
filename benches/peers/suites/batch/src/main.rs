//! Batched calls: each round spawns one task per call, and joins them all.
//!
//! Every call has a key of its own, and its answer is twice the key.

mod ours;
mod rivals;

use std::collections::HashMap;
use std::fmt::Debug;
use std::process::ExitCode;
use std::time::Instant;

use rondel_peers::{Floor, Sample, Workload};

#[derive(Clone, Copy)]
struct Rounds {
    calls: u64,
    batch: usize,
}

impl Rounds {
    fn workload(self, name: &str, title: &str) -> Workload {
        Workload::new(name, title, self.calls, self.calls * (self.calls - 1))
    }

    /// `call` spawns the task that asks for one key.
    async fn time<H: Future<Output = Result<u64, impl Debug>>>(
        self,
        call: impl Fn(u64) -> H,
    ) -> Sample {
        let (mut tasks, mut sum) = (Vec::with_capacity(self.batch), 0);
        let start = Instant::now();
        for first in (0..self.calls).step_by(self.batch) {
            tasks.extend((first..first + self.batch as u64).map(&call));
            for task in tasks.drain(..) {
                sum += task.await.expect("no task panics");
            }
        }
        Sample::new(start.elapsed(), sum)
    }
}

fn doubled(values: Vec<u64>) -> Vec<u64> {
    values.into_iter().map(|value| 2 * value).collect()
}

fn fetched(keys: &[u64]) -> HashMap<u64, u64> {
    keys.iter().map(|&key| (key, 2 * key)).collect()
}

fn main() -> ExitCode {
    let mut workloads = Vec::new();
    let sizes = [1, 30, 1000].map(|batch| Rounds {
        calls: 30_000,
        batch,
    });
    for rounds @ Rounds { batch, .. } in sizes {
        let title = format!("Batched call, {batch} new tasks per batch");
        let workload = rounds.workload(&format!("call-{batch}"), &title);
        workloads.push(
            workload
                .floor(Floor::Fastest(5.0))
                .rondel("", move || ours::dispatcher(rounds))
                .peer("tokio", move || rivals::by_hand(rounds)),
        );
    }
    // Every loader is told the size of the batch, which spares the peers their timers.
    for rounds @ Rounds { batch, .. } in sizes {
        let (title, size) = (
            format!("Keyed load, {batch} new tasks per batch"),
            Some(batch),
        );
        let workload = rounds.workload(&format!("load-{batch}"), &title);
        workloads.push(
            workload
                .floor(Floor::Fastest(5.0))
                .rondel("told the size", move || ours::loader(rounds, size))
                .rondel("by default", move || ours::loader(rounds, None))
                .peer("dataloader", move || rivals::dataloader(rounds, size))
                .peer("ultra-batch", move || rivals::ultra_batch(rounds, size))
                .peer("async-graphql", move || rivals::async_graphql(rounds, size)),
        );
    }
    let lone = Rounds {
        calls: 50,
        batch: 1,
    };
    workloads.push(
        lone.workload("lone", "Latency of a lone load, with default settings")
            .rondel("", move || ours::loader(lone, None))
            .peer("dataloader", move || rivals::dataloader(lone, None))
            .peer("ultra-batch", move || rivals::ultra_batch(lone, None))
            .peer("async-graphql", move || rivals::async_graphql(lone, None)),
    );
    rondel_peers::run("Batching", workloads)
}
