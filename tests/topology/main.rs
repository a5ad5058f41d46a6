//! Keyed topologies, through the public API.
#![cfg(feature = "topology")]

mod bus;
mod channels;
#[cfg(feature = "net")]
mod chat;
mod expiry;
mod failures;
#[path = "../memory/heap.rs"]
mod heap;
mod memory;
mod model;
mod operators;
mod queued;
mod sharded;
mod support;
mod timed_model;
mod word_count;
