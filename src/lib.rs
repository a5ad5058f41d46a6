//! A single-threaded async runtime: fast, in a guaranteed order, with cancelling that loses nothing,
//! and able to say why it is stuck.
//!
//! ```
//! use std::time::Duration;
//! use rondel::{channel, select, sleep, spawn};
//!
//! rondel::block_on(async {
//!     let (tx, rx) = channel::bounded(8);
//!     spawn(async move { tx.send("hello").await });
//!     select! {
//!         Some(text) = rx.recv() => assert_eq!(text, "hello"),
//!         () = sleep(Duration::from_secs(1)) => unreachable!("the sender is ready"),
//!     }
//! });
//! ```
//!
//! | To | Use |
//! |---|---|
//! | run coroutines | [`block_on`], [`spawn`], [`Executor`], [`Group`], [`task`] |
//! | pass values | [`channel`] |
//! | coordinate | [`Event`], [`sync`] |
//! | wait for time | [`sleep`], [`timeout`], [`time`] |
//! | wait on several things | [`select!`], [`join!`], [`wait_any`], [`wait_all`] |
//! | live in a game or event loop | [`Executor::frame`], [`Executor::tick`], [`next_frame`], [`lend`] |
//! | see why nothing moves | [`Executor::dump`], [`Deadlock`] |
//! | chain and batch work | [`promise`], [`batch`], [`stage`] |
//! | use other cores | [`thread`] |
//! | use sockets, or keep state for each key | `net` and `topology`, behind [features](#features) |
//!
//! Nothing is `Send` unless it says so: coroutines and their values stay on one thread.
//!
//! ```compile_fail,E0277
//! let (tx, _rx) = rondel::channel::unbounded::<u8>();
//! std::thread::spawn(move || tx.try_send(1));
//! ```
//!
//! ```compile_fail,E0277
//! let executor = rondel::Executor::new();
//! std::thread::spawn(move || executor.tick());
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `futures` | `Stream` and `Sink` for channels, intervals and promise streams |
//! | `tracing` | a span for each coroutine, entered for each poll |
//! | `net` | TCP, UDP, Unix sockets and any file descriptor |
//! | `topology` | keyed topologies |
//! | `store` | entity state that survives restarts |
//! | `redis` | topologies over several machines |
//! | `full` | all of these but `redis` |

#![cfg_attr(docsrs, feature(doc_cfg))]

mod kernel;

pub mod channel;
pub mod sync;
pub mod task;
pub mod time;
pub mod watch;

pub mod executor;

pub mod promise;
pub mod thread;

pub mod batch;
#[cfg(all(feature = "net", unix))]
pub mod net;
pub mod stage;
#[cfg(feature = "topology")]
pub mod topology;

pub use executor::{Builder, Clock, Deadlock, Dump, Executor, Next, Remote, Tick, block_on};
pub use sync::Event;
pub use task::{
    Group, JoinError, JoinHandle, Spawner, Task, TaskId, WithError, idle, lend, lend_ref,
    next_frame, random_u64, spawn, spawn_named, try_with, try_with_ref, wait_until, with, with_ref,
    yield_now,
};
pub use time::{sleep, timeout};
pub use watch::{Watch, wait_all, wait_any};

/// What the macros expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::watch::join::{poll_branch, try_poll_branch};
    pub use crate::watch::select::{AnyArm, Arm, PeekArm, Round};
}

/// The manual's code, compiled and run as doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($(#[$needs:meta])* $name:ident: $path:literal,)*) => {
            $($(#[$needs])* #[doc = include_str!($path)] mod $name {})*
        };
    }

    pages! {
        readme: "../README.md",
        batching: "../docs/batching.md",
        debugging: "../docs/debugging.md",
        #[cfg(feature = "redis")]
        distribution: "../docs/distribution.md",
        #[cfg(feature = "store")]
        durability: "../docs/durability.md",
        embedding: "../docs/embedding.md",
        #[cfg(all(feature = "net", unix))]
        networking: "../docs/networking.md",
        promises: "../docs/promises.md",
        stages: "../docs/stages.md",
        threads: "../docs/threads.md",
        #[cfg(feature = "topology")]
        topologies: "../docs/topologies.md",
    }
}
