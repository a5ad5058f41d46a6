//! Has loom try every interleaving of the handshakes in the kernel's inbox: `cargo test`, from here.
//!
//! The inbox is the real file. `executor` repeats the calls that the kernel makes to it. A lost wake
//! shows as a deadlock, which loom reports.

#![cfg(test)]

#[path = "../../../src/kernel/inbox.rs"]
mod inbox;

mod sync {
    pub use loom::sync::atomic::{AtomicU8, Ordering};
    pub use loom::sync::{Condvar, Mutex, MutexGuard};
}

mod closing;
mod executor;
mod hosting;
mod parking;
