//! The scheduler's workloads, written once for any runtime, so that all do the same work.
//!
//! Each workload runs in a spawned task of a fresh runtime, because several runtimes poll the
//! future given to `block_on` on a slower path. Making and dropping the runtime is not timed.

mod latch;
pub mod messages;
mod runtime;
pub mod tasks;
pub mod timers;

use rondel_peers::{Floor, Workload};
pub use runtime::{Channel, Runtime, Timers};

/// The part of a contender's name that marks the single-producer, single-consumer channel.
pub const SPSC: &str = "unsync::spsc";

/// Every workload with its floors, waiting for contenders.
pub struct Workloads {
    pub yields: Workload,
    pub spawn: Workload,
    pub join: Workload,
    pub ping_pong: Workload,
    pub stream: Workload,
    pub select: Workload,
    pub cancel: Workload,
    pub heap: Workload,
    pub fire: Workload,
}

impl Default for Workloads {
    fn default() -> Self {
        // Operations are numbered from 0, and each adds its number to the result.
        let summing = |name, title, count| Workload::new(name, title, count, sum_below(count));
        let (yields, spawns) = (tasks::YIELDS, tasks::SPAWNS);
        Self {
            yields: summing("yield", "Yield", yields).floor(Floor::Fastest(2.0)),
            spawn: summing("spawn", "Spawn and finish", spawns).floor(Floor::Fastest(2.0)),
            join: summing("join", "Spawn and join", spawns).floor(Floor::Fastest(1.0)),
            ping_pong: summing("ping-pong", "Ping-pong", messages::PINGS_AND_PONGS)
                .floor(Floor::Fastest(2.0))
                .floor(Floor::Against(SPSC, 1.3)),
            stream: summing("stream", "Stream through a channel", messages::STREAMED)
                .floor(Floor::Fastest(1.5)),
            select: summing(
                "select",
                "Wait on 3 channels and a timeout",
                messages::SELECTS,
            )
            .floor(Floor::Fastest(2.5)),
            cancel: summing("timer-cancel", "Arm and cancel a timer", timers::CANCELLED)
                .floor(Floor::Fastest(1.5)),
            heap: summing("heap", "Heap per live task", tasks::PARKED)
                .in_bytes()
                .once()
                .floor(Floor::AtMost(96.0)),
            fire: summing("timer-fire", "Fire a million timers", timers::FIRED)
                .once()
                .floor(Floor::Fastest(1.0)),
        }
    }
}

impl Workloads {
    /// The workloads in running order. Those that churn the allocator most come last.
    pub fn into_vec(self) -> Vec<Workload> {
        vec![
            self.yields,
            self.spawn,
            self.join,
            self.ping_pong,
            self.stream,
            self.select,
            self.cancel,
            self.heap,
            self.fire,
        ]
    }
}

fn sum_below(count: u64) -> u64 {
    count * (count - 1) / 2
}
