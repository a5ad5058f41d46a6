//! Waiting for a deadline on the current executor's clock.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use super::budget;
use super::clock::{ClockId, Instant, nanos};
use super::core::{Core, no_executor, try_with_core};
use super::node::{Node, State};
use super::owner::CoreRef;
use super::pin::Peek;
use super::wheel::Wheel;

/// A point in time, or a span that becomes one on the first clock that it meets.
#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    at: Instant,
    span: u64,
    /// The clock that `at` was worked out on. On any other the span starts afresh.
    clock: ClockId,
}

impl Deadline {
    #[inline]
    pub fn at(at: Instant) -> Deadline {
        Deadline {
            at,
            span: 0,
            clock: ClockId::ANY,
        }
    }

    #[inline]
    pub fn after(span: Duration) -> Deadline {
        let mut deadline = Deadline {
            at: Instant::NEVER,
            span: nanos(span),
            clock: ClockId::NONE,
        };
        try_with_core(|core| core.map(|core| deadline.start(core)));
        deadline
    }

    #[inline]
    fn start(&mut self, core: &Core) {
        self.at = Instant(core.clock.now().0.saturating_add(self.span));
        self.clock = core.clock.id;
    }

    #[inline]
    fn fix(&mut self, core: &Core) -> Instant {
        if self.clock != core.clock.id && self.clock != ClockId::ANY {
            self.start(core);
        }
        self.at
    }

    /// Starts the span on the current executor's clock, if there is one and it has not started there.
    #[inline]
    pub fn fix_if_entered(&mut self) {
        try_with_core(|core| core.map(|core| self.fix(core)));
    }

    /// `None` until the span has met a clock.
    #[inline]
    pub fn instant(&self) -> Option<Instant> {
        (self.clock != ClockId::NONE).then_some(self.at)
    }

    /// Reads the clock to see whether the deadline has passed.
    pub fn has_passed(mut self) -> bool {
        try_with_core(|core| match core {
            Some(core) => self.fix(core) <= core.clock.now(),
            None => self.span == 0 && self.clock != ClockId::ANY,
        })
    }

    /// Whether `poll` would be ready.
    #[inline(always)]
    pub fn is_ready_for(&mut self, node: &Node) -> bool {
        node.has_fired()
            || try_with_core(|core| core.is_some_and(|core| self.fix(core) <= core.clock.seen()))
    }

    #[inline(always)]
    pub fn poll(&mut self, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        if node.has_fired() {
            return Poll::Ready(());
        }
        try_with_core(|core| {
            let Some(core) = core else {
                no_executor("a timer")
            };
            let at = self.fix(core);
            if at <= core.clock.seen() {
                node.leave();
                return Poll::Ready(());
            }
            if node.is_in(State::Armed, &*core.timers) {
                return node.listen(cx);
            }
            node.leave();
            // SAFETY: Linked: the node is pinned, and the wheel stays in its box.
            unsafe { core.timers.arm(&node, at.0) };
            let pending = node.listen(cx);
            core.announce(at);
            pending
        })
    }

    /// Moves the deadline. Whoever waits on `node` goes on waiting, behind others with that deadline.
    pub fn reset(&mut self, node: Pin<&Node>, at: Instant) {
        *self = Deadline::at(at);
        // SAFETY: Linked: the home of an armed node is a live wheel.
        let executor = (node.state.get() == State::Armed)
            .then(|| unsafe { (*node.home.get().cast::<Wheel>()).executor });
        node.leave();
        if let Some(core) = executor.and_then(CoreRef::locate) {
            // SAFETY: Linked: the node is pinned, and the wheel stays in its box.
            unsafe { core.timers.arm(&node, at.0) };
            core.announce(at);
        }
    }
}

/// The future of [`sleep`](crate::time::sleep) and [`sleep_until`](crate::time::sleep_until).
///
/// It panics if it is polled with no current executor.
#[must_use = "futures do nothing unless awaited"]
pub struct Sleep {
    node: Node,
    pub(crate) deadline: Deadline,
}

impl Sleep {
    #[inline]
    pub(crate) fn new(deadline: Deadline) -> Sleep {
        Sleep {
            node: Node::new(),
            deadline,
        }
    }

    #[inline]
    pub(crate) fn parts(self: Pin<&mut Self>) -> (&mut Deadline, Pin<&Node>) {
        // SAFETY: Linked: the node is only ever reached through `Pin`, and the deadline never is.
        unsafe {
            let this = self.get_unchecked_mut();
            (&mut this.deadline, Pin::new_unchecked(&this.node))
        }
    }
}

impl Future for Sleep {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let (deadline, node) = self.parts();
        budget::metered(cx, |cx| deadline.poll(node, cx))
    }
}

impl Peek for Sleep {
    #[inline]
    fn is_waiting(self: Pin<&mut Self>) -> bool {
        let (deadline, node) = self.parts();
        !deadline.is_ready_for(&node)
    }
}

impl fmt::Debug for Sleep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sleep")
            .field("deadline", &self.deadline.instant())
            .finish()
    }
}
