//! Word counts on a store and on Redis, beside memory and bare Redis commands.
//!
//! The `redis` workloads start their own `redis-server`, which must be on the path.

mod cache;
mod distributed;
#[allow(dead_code, reason = "only the tests restart a server")]
#[path = "../../../../../tests/redis/server.rs"]
mod server;
mod stored;
mod text;

use std::process::ExitCode;

fn main() -> ExitCode {
    cache::serve_as_child();
    let workloads = [
        stored::workloads(),
        cache::workloads(),
        distributed::workloads(),
    ];
    let workloads = workloads.into_iter().flatten().collect();
    rondel_peers::run("Stored and distributed topologies", workloads)
}
