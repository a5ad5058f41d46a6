//! Waits that the executor itself ends.

use std::future::poll_fn;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::kernel::{self, budget, wait, with_core};

/// Goes to the back of the run queue.
///
/// # Cancel safety
///
/// It holds nothing.
#[inline]
pub fn yield_now() -> impl Future<Output = ()> {
    YieldNow { yielded: false }
}

/// A type of its own, because the compiler is free not to inline `poll_fn`.
struct YieldNow {
    yielded: bool,
}

impl Future for YieldNow {
    type Output = ();

    #[inline(always)]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if mem::replace(&mut self.yielded, true) {
            return Poll::Ready(());
        }
        kernel::wake_by_ref(cx.waker());
        Poll::Pending
    }
}

/// Counts as one operation, and yields only if the coroutine has done 128 since it last waited.
///
/// This crate's waits do so by themselves. Put it in a long loop that has none.
///
/// # Cancel safety
///
/// It holds nothing.
#[inline]
pub fn cooperate() -> impl Future<Output = ()> {
    poll_fn(|cx| budget::metered(cx, |_| Poll::Ready(())))
}

/// Waits until nothing else can run, or else for 256 rounds of the run queue. It spends no clock time.
///
/// Several waiters go on one at a time, in order, each once the one before it has let the executor
/// run dry again.
///
/// # Cancel safety
///
/// It holds nothing.
pub fn idle() -> impl Future<Output = ()> {
    wait(|node, cx| {
        if node.has_fired() {
            return Poll::Ready(());
        }
        with_core("`idle`", |core| {
            // The run loop counts rounds exactly only while it knows of a waiter.
            if core.idlers.is_empty() {
                core.interrupt();
            }
            core.poll_list(&core.idlers, node, cx)
        })
    })
}

/// Waits for the first [frame](crate::Executor::frame) to start after this is first polled, and gives
/// the clock time between the last two frames.
///
/// `block_on` and `tick` start no frames.
///
/// # Cancel safety
///
/// It holds nothing.
#[inline]
pub fn next_frame() -> impl Future<Output = Duration> {
    wait(|node, cx| {
        with_core("`next_frame`", |core| {
            core.poll_list(&core.frame_waiters, node, cx)
                .map(|()| Duration::from_nanos(core.frame_nanos.get()))
        })
    })
}

/// Waits until `condition` is true.
///
/// It is tested when first polled, and then once in each step. `block_on` tests it whenever the
/// queue runs dry and, on a real clock, each millisecond. Each test costs a poll, so prefer an
/// [`Event`](crate::Event) where the code that makes it true can say so.
///
/// # Cancel safety
///
/// It holds nothing.
pub fn wait_until(mut condition: impl FnMut() -> bool) -> impl Future<Output = ()> {
    wait(move |node, cx| {
        if !node.is_linked() && condition() {
            kernel::try_with_core(|core| core.map(|core| core.condition_met.set(true)));
            return Poll::Ready(());
        }
        if node.has_fired() {
            node.leave();
        }
        with_core("`wait_until`", |core| {
            core.poll_list(&core.conditions, node, cx)
        })
    })
}
