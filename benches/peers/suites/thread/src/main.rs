//! Messages and work between threads, in wall-clock time. It needs two free cores.
//!
//! From `benches/peers`: `cargo run --release -p thread-suite`.

mod jobs;
mod messages;
mod shards;

use std::process::ExitCode;

fn main() -> ExitCode {
    let workloads = [
        messages::workloads(),
        jobs::workloads(),
        shards::workloads(),
    ];
    rondel_peers::run("Threads", workloads.into_iter().flatten().collect())
}

fn on_tokio<T>(future: impl Future<Output = T>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.expect("a runtime").block_on(future)
}

/// The sum of `0..count`.
fn sum_below(count: u64) -> u64 {
    count * (count - 1) / 2
}
