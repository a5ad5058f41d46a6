//! Starting, joining and cancelling coroutines, and what a coroutine can ask of its executor.
//!
//! Coroutines run in the order in which they were spawned or woken.
//!
//! ```
//! rondel::block_on(async {
//!     let answer = rondel::spawn(async { 6 * 7 });
//!     let endless = rondel::spawn(std::future::pending::<()>());
//!     endless.cancel();
//!
//!     assert_eq!(answer.await.unwrap(), 42);
//!     assert!(endless.await.unwrap_err().is_cancelled());
//! });
//! ```

mod group;
mod handle;
mod lend;
mod local;
mod pause;
mod spawn;

pub use group::Group;
pub use handle::{JoinHandle, Task, current, try_current};
pub use lend::{lend, lend_ref, try_with, try_with_ref, with, with_ref};
pub use local::{AccessError, LocalKey};
pub use pause::{cooperate, idle, next_frame, wait_until, yield_now};
pub use spawn::{Spawner, random_u64, report, spawn, spawn_named, spawner, try_spawner};
pub(crate) use spawn::{resume, spawn_on};

pub use crate::kernel::lend::WithError;
pub use crate::kernel::{JoinError, TaskId};
