//! Waiting for a time.

use std::pin::Pin;
use std::time::Duration;

use crate::kernel::{Deadline, Instant};

pub use crate::kernel::Sleep;

/// Waits for `duration`.
///
/// # Cancel safety
///
/// Dropping it cancels the timer, in constant time.
#[inline]
pub fn sleep(duration: Duration) -> Sleep {
    Sleep::new(Deadline::after(duration))
}

/// Waits until `deadline`.
///
/// # Cancel safety
///
/// Dropping it cancels the timer, in constant time.
#[inline]
pub fn sleep_until(deadline: Instant) -> Sleep {
    Sleep::new(Deadline::at(deadline))
}

impl Sleep {
    /// When it ends. `None` if it was made outside an executor and has not been polled.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline.instant()
    }

    /// Whether the deadline has passed.
    pub fn is_elapsed(&self) -> bool {
        self.deadline.has_passed()
    }

    /// Moves the deadline, also of a sleep that has ended. Whoever waits on it goes on waiting.
    #[inline]
    pub fn reset(self: Pin<&mut Self>, deadline: Instant) {
        let (old, node) = self.parts();
        old.reset(node, deadline);
    }
}
