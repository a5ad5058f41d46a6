//! Running coroutines: to the end with `block_on`, or a step at a time from a host's loop.
//!
//! ```
//! use std::time::Duration;
//! use rondel::{Clock, Executor, Next};
//!
//! let executor = Executor::with_clock(Clock::Virtual);
//! let script = executor.spawn(async { rondel::sleep(Duration::from_secs(3)).await });
//!
//! assert_eq!(executor.tick().next, Next::After(Duration::from_secs(3)));
//! executor.advance(Duration::from_secs(3));
//! assert_eq!(executor.tick().next, Next::Idle);
//! assert!(script.is_finished());
//! ```

mod block;
mod builder;
mod dump;
mod handle;
mod remote;
mod runner;
mod step;

pub use block::block_on;
pub use builder::{Builder, Clock};
pub use dump::{Deadlock, Dump};
pub use handle::Executor;
pub use remote::{Remote, RemoteError};
pub use step::{Next, Tick};

pub use crate::kernel::inspect::{TaskInfo, TaskState, WaitInfo};
