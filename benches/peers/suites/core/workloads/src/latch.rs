//! Waiting for detached tasks in a way that costs every runtime the same.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Poll, Waker};

/// Counts tasks down, and sums what they report.
#[derive(Default)]
pub(crate) struct Latch {
    left: Cell<u64>,
    sum: Cell<u64>,
    waiter: Cell<Option<Waker>>,
}

impl Latch {
    /// Leaks a latch, so that tasks share it without counting references.
    pub fn leak() -> &'static Self {
        Box::leak(Box::default())
    }

    pub fn expect(&self, tasks: u64) {
        self.left.set(tasks);
    }

    #[inline]
    pub fn arrive(&self, value: u64) {
        self.sum.set(self.sum.get() + value);
        self.left.set(self.left.get() - 1);
        if self.left.get() == 0
            && let Some(waiter) = self.waiter.take()
        {
            waiter.wake();
        }
    }

    /// Gives the sum so far, once every expected task has arrived.
    pub fn wait(&self) -> impl Future<Output = u64> {
        poll_fn(|cx| {
            if self.left.get() == 0 {
                return Poll::Ready(self.sum.get());
            }
            self.waiter.set(Some(cx.waker().clone()));
            Poll::Pending
        })
    }
}
