//! The same independent jobs on one shard and on two, from their start to the end of their shutdown.

use rondel::channel::bounded;
use rondel::thread::{Shard, Shards};
use rondel_peers::{Floor, Sample, Workload};

use crate::sum_below;

const JOBS: u64 = 400;
const MESSAGES: u64 = 50_000;

pub fn workloads() -> Vec<Workload> {
    let title = "Independent job of 50,000 local messages";
    let workload = Workload::new("shards", title, JOBS, JOBS * sum_below(MESSAGES))
        .floor(Floor::Against("one shard", 1.8))
        .rondel("on two shards", || Sample::time(|| run(2)))
        .reference("one shard", || Sample::time(|| run(1)));
    vec![workload]
}

fn run(count: usize) -> u64 {
    let shards = Shards::new(count, 1024, async |mut shard: Shard<u64>| {
        let mut sum = 0;
        while let Some(messages) = shard.inbox.recv().await {
            sum += job(messages).await;
        }
        sum
    })
    .expect("threads");
    for _ in 0..JOBS {
        shards
            .in_turn()
            .blocking_send(MESSAGES)
            .expect("an open inbox");
    }
    shards.blocking_shutdown().expect("no failure").iter().sum()
}

/// Spawns, wakes and passes values, so that anything that executors shared would show.
async fn job(messages: u64) -> u64 {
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
