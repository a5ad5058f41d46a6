//! Sleeps, timeouts and intervals, on the current executor's clock.
//!
//! Timers never fire early. They wake in deadline order, and ties go to the one that began waiting
//! first. [`Duration::MAX`] means never.
//!
//! ```
//! use std::time::Duration;
//! use rondel::{Clock, Executor, time};
//!
//! // A virtual clock jumps to the next deadline, so this takes no real time.
//! Executor::with_clock(Clock::Virtual).block_on(async {
//!     let start = time::now();
//!     let day = time::sleep(Duration::from_secs(86_400));
//!     assert!(time::timeout(Duration::from_secs(60), day).await.is_err());
//!     assert_eq!(time::now() - start, Duration::from_secs(60));
//! });
//! ```
//!
//! A deadline is fixed when its timer is made. A timer that is made outside any executor, or on
//! another clock than the one that polls it, starts at its first poll instead.

mod interval;
mod sleep;
mod timeout;

use std::time::Duration;

pub use interval::{Interval, interval, interval_at};
pub use sleep::{Sleep, sleep, sleep_until};
pub use timeout::{Elapsed, timeout, timeout_at};

pub use crate::kernel::Instant;
use crate::kernel::{Deadline, with_core};
use crate::watch::Watch;

/// Reads the current executor's clock.
///
/// # Panics
///
/// With no current executor. Host code can use [`Executor::now`](crate::Executor::now).
#[inline]
#[track_caller]
pub fn now() -> Instant {
    with_core("`time::now`", |core| core.clock.now())
}

/// A watch that is ready once `duration` has passed.
#[inline]
pub fn after(duration: Duration) -> Watch<'static> {
    Watch::timer(Deadline::after(duration))
}

/// A watch that is ready from `deadline` on.
#[inline]
pub fn at(deadline: Instant) -> Watch<'static> {
    Watch::timer(Deadline::at(deadline))
}
