//! Distributed topologies, on real servers and in real processes. `redis-server` must be on the path.
#![cfg(all(feature = "redis", unix))]

mod errors;
mod faults;
#[path = "../store/process.rs"]
mod process;
mod server;
mod topologies;
