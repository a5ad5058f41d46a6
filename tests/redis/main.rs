//! Distributed topologies, on real servers and in real processes. `redis-server` must be on the path.
#![cfg(all(feature = "redis", unix))]

mod errors;
mod faults;
mod format;
#[path = "../store/process.rs"]
mod process;
mod proxy;
mod server;
mod topologies;
