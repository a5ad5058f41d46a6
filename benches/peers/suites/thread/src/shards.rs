//! The same independent jobs on one shard and on two, from their start to the end of their shutdown.

use rondel::channel::bounded;
use rondel::thread::{Shard, Shards};
use rondel_peers::{Floor, Sample, Workload};

use crate::sum_below;

const JOBS: u64 = 200;
const STEPS: u64 = 50_000;

pub fn workloads() -> Vec<Workload> {
    vec![
        workload(
            "shards-compute",
            "Job of 50,000 steps of arithmetic",
            compute,
            scramble(STEPS),
        ),
        workload(
            "shards-messages",
            "Job of 50,000 local messages",
            converse,
            sum_below(STEPS),
        ),
    ]
}

fn workload(name: &str, title: &str, job: impl Job, result: u64) -> Workload {
    Workload::new(name, title, JOBS, JOBS * result)
        .floor(Floor::Against("one shard", 1.8))
        .rondel("on two shards", move || Sample::time(|| run(2, job)))
        .reference("one shard", move || Sample::time(|| run(1, job)))
}

trait Job: AsyncFn(u64) -> u64 + Copy + Send + 'static {}

impl<F: AsyncFn(u64) -> u64 + Copy + Send + 'static> Job for F {}

fn run(count: usize, job: impl Job) -> u64 {
    let shards = Shards::new(count, 1024, async move |mut shard: Shard<u64>| {
        let mut sum = 0;
        while let Some(steps) = shard.inbox.recv().await {
            sum += job(steps).await;
        }
        sum
    })
    .expect("threads");
    for _ in 0..JOBS {
        shards
            .in_turn()
            .blocking_send(STEPS)
            .expect("an open inbox");
    }
    shards.blocking_shutdown().expect("no failure").iter().sum()
}

async fn compute(steps: u64) -> u64 {
    scramble(steps)
}

fn scramble(steps: u64) -> u64 {
    let mix = |state: u64, step| (state ^ state >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ step;
    (0..steps).fold(1, mix) >> 32
}

/// Spawns, wakes and passes values, so that anything that executors shared would show.
async fn converse(messages: u64) -> u64 {
    let (sender, receiver) = bounded(16);
    rondel::spawn(async move {
        for value in 0..messages {
            sender.send(value).await.expect("the receiver is there");
        }
    });
    let mut sum = 0;
    while let Some(value) = receiver.recv().await {
        sum += value;
    }
    sum
}
