//! Worker pools, cross-thread channels, remotes, task streams and shards, on real threads.

mod channel;
mod deadlock;
mod memory;
mod model;
mod remote;
mod shards;
mod stream;
mod support;
mod unblock;
