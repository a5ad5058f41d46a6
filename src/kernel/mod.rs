//! Floor 1: every `unsafe` block of the crate, behind a safe interface.
//!
//! # Invariants
//!
//! Each `unsafe` block names the invariants that it rests on.
//!
//! - **Owned.** A task's memory has three owners, each a flag in its header: the table (until
//!   `DONE`), the run queue (`QUEUED`) and the join handle (`HANDLE`). Only an owner keeps a
//!   `RawTask`, and the last one frees it. A `RUNNING` task is never finished by anyone but the
//!   caller that set the flag.
//! - **Staged.** A task's stage holds the future until `DROPPED`, then the output while `OUTPUT`
//!   or a boxed panic while `PANIC`. Its exit field holds a `Wake` while `JOINER` or a `List` while
//!   `WATCHED`. Only the caller that set `RUNNING` touches the future.
//! - **Local.** Nothing here that holds a task or a node is `Send`. A waker is a number that is
//!   looked up, never a pointer that is followed, and a lookup succeeds only on the executor's thread.
//! - **Current.** The thread's current scheduler is null or the first field of a `Core` that a
//!   caller further up the stack borrows. Its current task is `None` or in that core's table.
//! - **Linked.** A node is in a list exactly while its state says so, and then its `home` points at
//!   the owner of that list. A node is linked only through `Pin` and unlinks when dropped. A list
//!   never moves while it has nodes, and detaches them when dropped. A node that waits on a latch
//!   is in no list: its `home` is a count of the latch's `Arc`.
//! - **Quiet.** No user code (a waker's clone, wake or drop, any destructor, `on_wake`) runs while
//!   the inside of an `UnsafeCell` is borrowed, or while a reference to another future's node is held.

#![allow(unsafe_code)]

pub mod budget;
mod cell;
mod clock;
mod core;
mod current;
mod driver;
mod ending;
mod exit;
mod failure;
mod finally;
mod gate;
mod header;
mod id;
mod inbox;
pub mod inspect;
mod join;
mod latch;
pub mod lend;
mod lifecycle;
mod mailbox;
mod node;
mod owner;
mod pin;
mod pool;
mod prefetch;
mod random;
#[cfg(feature = "net")]
mod readiness;
mod registry;
mod ring;
mod roster;
mod scheduler;
mod signal;
mod source;
mod spin;
mod table;
mod timer;
mod wake;
mod waker;
mod wheel;

/// The inbox takes its locks from here, so that the model checker can supply its own.
mod sync {
    pub use std::sync::atomic::{AtomicU8, Ordering};
    pub use std::sync::{Condvar, Mutex, MutexGuard};
}

pub use self::core::{Core, Options, try_with_core, with_core};
pub use cell::Name;
pub use clock::{Instant, nanos};
#[cfg(feature = "net")]
pub use driver::Driver;
pub use exit::{is_finished, poll_exit};
pub use failure::JoinError;
pub use gate::{Gate, Refusal, needs_sweep, sweep};
pub use id::TaskId;
#[cfg(feature = "net")]
pub use inbox::Hook;
pub use inbox::Parked;
pub use join::{Join, with_root};
pub use latch::Latch;
pub use lifecycle::{cancel, current_task, trim_cancels};
pub use mailbox::{Courier, Mailbox};
pub use node::Node;
pub use owner::{CoreRef, WeakCore};
pub use pin::{Drive, Nodes, Peek, Wait, split, wait};
#[cfg(feature = "net")]
pub use readiness::{Direction, Readiness};
pub use ring::Ring;
pub use roster::{Listing, Waiters};
pub use scheduler::pick;
pub use signal::{Signal, Slot};
pub use source::{Source, State};
pub use spin::spin_until;
pub use timer::{Deadline, Sleep};
pub use wake::Wakes;
pub use waker::wake_by_ref;
