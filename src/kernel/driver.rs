//! Where a source of operating-system events plugs into an executor and into watches.

use std::any::Any;
use std::time::Duration;

use super::core::Core;

#[cfg(feature = "net")]
pub use sources::{Direction, Readiness};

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

impl Core {
    /// The driver, if an event of its could wake anyone.
    #[inline]
    pub fn awaited_driver(&self) -> Option<&dyn Driver> {
        self.active_driver().filter(|driver| driver.is_awaited())
    }
}

/// What the sources of a driver need from the kernel.
#[cfg(feature = "net")]
mod sources {
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use super::super::core::Core;
    use super::super::gate::Gate;
    use super::super::id::Word;
    use super::super::node::Node;
    use super::super::signal::Slot;

    #[derive(Clone, Copy, PartialEq, Debug)]
    pub enum Direction {
        Read,
        Write,
    }

    /// What a watch on a descriptor asks. The methods answer as their namesakes on a gate do.
    pub trait Readiness {
        fn is_ready(&self, direction: Direction) -> bool;
        fn is_ready_for(&self, direction: Direction, node: &Node) -> bool;
        fn poll_ready(&self, direction: Direction, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()>;
        fn poll_seen(&self, direction: Direction, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()>;
    }

    impl Core {
        /// Tells a waiting host that its own code has begun to wait on the driver.
        #[inline]
        pub fn announce_driver(&self) {
            self.announce(self.clock.seen());
        }
    }

    impl Gate {
        #[inline]
        pub fn has_waiters(&self) -> bool {
            !self.list.is_empty()
        }
    }

    impl Slot {
        /// Wakes and forgets the waiter, if there is one.
        #[inline]
        pub fn wake(&self) {
            let wake = self.waiter.take();
            self.waiter.owner.set(Word::NONE);
            wake.run();
        }
    }
}
