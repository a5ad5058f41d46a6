//! Where a source of operating-system events plugs into an executor.

use std::any::Any;
use std::time::Duration;

/// An executor has at most one, and only once it is needed.
pub trait Driver: Any {
    /// Whether an event could wake anyone. If not, the executor neither polls nor waits here.
    fn is_active(&self) -> bool;

    /// Wakes whoever waits for the events that have come, waiting up to `timeout` (`None`: for
    /// ever) for the first. The interrupt given with the driver ends the wait early.
    fn poll(&self, timeout: Option<Duration>);
}
