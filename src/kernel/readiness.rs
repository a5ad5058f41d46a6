//! What the sources of a driver need from the kernel.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::core::Core;
use super::gate::Gate;
use super::id::Word;
use super::node::Node;
use super::signal::Slot;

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
