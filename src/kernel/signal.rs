//! The two simple sources: a flag that many wait for, and a place for one waiter.

use std::cell::Cell;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::id::Word;
use super::node::{List, Node};
use super::wake::{Waiter, Wakes};

const SET: u64 = 1;
const PULSE: u64 = 2;

/// A flag that can also be pulsed.
pub struct Signal {
    pub(super) list: List,
    /// The `SET` bit, and above it the number of pulses.
    state: Cell<u64>,
}

impl Signal {
    #[inline]
    pub(super) const fn new() -> Signal {
        Signal {
            list: List::new(),
            state: Cell::new(0),
        }
    }

    #[inline]
    pub fn is_set(&self) -> bool {
        self.state.get() & SET != 0
    }

    /// A reading that any later pulse outdates.
    #[inline]
    pub fn version(&self) -> u64 {
        self.state.get() & !SET
    }

    /// Whether the flag is set, or was pulsed after `version` was read.
    #[inline]
    pub fn is_ready(&self, version: u64) -> bool {
        self.state.get() != version
    }

    #[inline]
    pub fn set(&self, wakes: &mut Wakes) {
        self.state.set(self.state.get() | SET);
        self.list.fire_all(wakes);
    }

    #[inline]
    pub fn set_and_wake(&self) {
        self.state.set(self.state.get() | SET);
        self.wake_all();
    }

    #[inline]
    pub fn reset(&self) {
        self.state.set(self.version());
    }

    #[inline]
    pub fn pulse(&self) {
        self.state.set(self.state.get().wrapping_add(PULSE));
        self.wake_all();
    }

    #[inline]
    fn wake_all(&self) {
        #[inline(never)]
        fn wake(list: &List) {
            let mut wakes = Wakes::default();
            list.fire_all(&mut wakes);
            wakes.run();
        }
        if !self.list.is_empty() {
            wake(&self.list);
        }
    }

    /// A node that was waiting when the flag was set is ready even if the flag has been reset since.
    #[inline]
    pub fn poll(&self, node: Pin<&Node>, cx: &Context<'_>, version: u64) -> Poll<()> {
        if self.is_ready(version) {
            node.leave();
            return Poll::Ready(());
        }
        self.list.poll_fired(node, cx, 0)
    }
}

/// The one waiter of a source whose future is `Unpin`, and so cannot hold a node.
pub struct Slot {
    pub(super) waiter: Waiter,
}

impl Slot {
    #[inline]
    pub(super) const fn new() -> Slot {
        Slot {
            waiter: Waiter::new(),
        }
    }

    /// Remembers the waker. `fired` is asked again if that ran user code.
    #[inline]
    pub fn listen<T>(&self, cx: &Context<'_>, fired: impl FnOnce() -> bool) -> Poll<T> {
        if self.waiter.listen(cx.waker()) && fired() {
            cx.waker().wake_by_ref();
        }
        Poll::Pending
    }

    /// Forgets the waiter.
    #[inline]
    pub fn clear(&self) {
        let wake = self.waiter.take();
        self.waiter.owner.set(Word::NONE);
        drop(wake);
    }

    /// Wakes and forgets the waiter, if there is one, and then sets `signal`.
    #[inline]
    pub fn wake_and_set(&self, signal: &Signal) {
        let wake = self.waiter.take();
        self.waiter.owner.set(Word::NONE);
        if signal.list.is_empty() {
            signal.state.set(signal.state.get() | SET);
            wake.run();
        } else {
            let mut wakes = Wakes::default();
            wakes.push(wake);
            signal.set(&mut wakes);
            wakes.run();
        }
    }
}
