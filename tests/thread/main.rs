//! Worker pools, cross-thread channels, remotes, task streams and shards, on real threads.

mod channel;
mod deadlock;
#[path = "../memory/heap.rs"]
mod heap;
mod memory;
mod model;
mod remote;
mod shards;
mod stream;
mod support;
mod unblock;
