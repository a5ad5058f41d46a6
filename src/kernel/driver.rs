//! Where a source of operating-system events plugs into an executor.

use std::any::Any;
use std::time::Duration;

/// An executor has at most one, and only once it is needed.
pub trait Driver: Any {
    /// Whether it has anything to watch. If not, the executor never polls it.
    fn is_active(&self) -> bool;

    /// Whether an event could wake anyone. If not, the executor does not wait here, and can deadlock.
    fn is_awaited(&self) -> bool;

    /// Whether the host waits on the driver's descriptor between steps.
    fn is_hosted(&self) -> bool;

    /// Makes that descriptor readable, if the host waits on it.
    fn remind_host(&self);

    /// Wakes whoever waits for the events that have come, waiting up to `timeout` (`None`: for
    /// ever) for the first. The interrupt given with the driver ends the wait early.
    fn poll(&self, timeout: Option<Duration>);
}
