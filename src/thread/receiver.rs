//! The receiving half of a cross-thread channel.

use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker, ready};

use super::blocking::{block, forbid_in_coroutine};
use super::queue::{Queue, common_methods};
use crate::channel::TryRecvError;
use crate::kernel::{budget, spin_until};
use crate::watch::Watch;

/// A buffer of up to this size is never shrunk.
const SMALL_BYTES: usize = 16 * 1024;

/// Receives from a cross-thread [`channel`](super::channel). There is only one. It is `Send`, and
/// its `recv` works under any executor.
///
/// With the `futures` feature it is a `Stream`.
pub struct Receiver<T> {
    queue: Arc<Queue<T>>,
    /// Values that have left the queue, and still take up their slots.
    batch: VecDeque<T>,
    ticket: Option<u64>,
}

impl<T> Unpin for Receiver<T> {}

/// One wait for a value. Dropping it takes the waker back, so that it hides no deadlock.
struct Waiting<'a, T>(&'a mut Receiver<T>);

impl<T> Drop for Waiting<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.queue.readable.forget(&mut self.0.ticket);
    }
}

impl<T> Receiver<T> {
    pub(super) fn new(queue: Arc<Queue<T>>) -> Self {
        Receiver {
            queue,
            batch: VecDeque::new(),
            ticket: None,
        }
    }

    #[inline(never)]
    fn refill(&mut self) -> Result<(), TryRecvError> {
        self.queue.refill(&mut self.batch)?;
        let capacity = self.batch.capacity();
        if capacity * size_of::<T>() > SMALL_BYTES && self.batch.len() < capacity / 64 {
            self.batch.shrink_to(2 * self.batch.len());
        }
        Ok(())
    }

    /// Ready once the batch has a value, or none can come.
    #[inline]
    fn poll_batch(&mut self, waker: &Waker) -> Poll<()> {
        while self.batch.is_empty() {
            ready!(self.queue.readable.poll(&mut self.ticket, waker));
            if self.refill() == Err(TryRecvError::Disconnected) {
                break;
            }
        }
        Poll::Ready(())
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let value = self.batch.pop_front()?;
        self.queue.vacate(1);
        Some(value)
    }

    #[inline]
    fn poll_recv(&mut self, waker: &Waker) -> Poll<Option<T>> {
        self.poll_batch(waker).map(|()| self.pop())
    }

    /// Waits for the next value. `None` once the channel is closed and drained.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing.
    #[inline]
    pub fn recv(&mut self) -> impl Future<Output = Option<T>> {
        let mut waiting = Waiting(self);
        poll_fn(move |cx| {
            let waiting = &mut waiting;
            budget::metered(cx, |cx| waiting.0.poll_recv(cx.waker()))
        })
    }

    /// Waits for a value, appends up to `limit` to `buffer`, and gives their number. That is zero
    /// only if the channel is closed and drained, or `limit` is zero.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing.
    pub fn recv_many(&mut self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        let mut waiting = Waiting(self);
        poll_fn(move |cx| {
            let Waiting(this) = &mut waiting;
            budget::metered(cx, |cx| {
                if limit > 0 {
                    ready!(this.poll_batch(cx.waker()));
                }
                let count = limit.min(this.batch.len());
                buffer.extend(this.batch.drain(..count));
                this.queue.vacate(count);
                Poll::Ready(count)
            })
        })
    }

    /// Blocks the thread until the next value. `None` once the channel is closed and drained.
    ///
    /// # Panics
    ///
    /// Inside a coroutine.
    #[inline]
    #[track_caller]
    pub fn blocking_recv(&mut self) -> Option<T> {
        forbid_in_coroutine("blocking_recv", "recv");
        if self.batch.is_empty() {
            self.block_for_batch();
        }
        self.pop()
    }

    #[inline(never)]
    fn block_for_batch(&mut self) {
        if self.queue.readable.is_set() || spin_until(|| self.queue.readable.is_set()) {
            _ = self.refill();
        } else {
            block(|waker| self.poll_batch(waker));
        }
    }

    /// Takes the next value, if there is one.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if self.batch.is_empty() {
            self.refill()?;
        }
        self.pop().ok_or(TryRecvError::Empty)
    }

    /// A watch that is ready when [`try_recv`](Self::try_recv) would not say `Empty`.
    #[inline]
    pub fn readable(&self) -> Watch<'_> {
        // The watch borrows the receiver, so the batch stays as it is.
        match self.batch.is_empty() {
            true => Watch::latch(&self.queue.readable),
            false => Watch::ready(),
        }
    }

    common_methods!();
}

#[cfg(feature = "futures")]
impl<T> futures_core::Stream for Receiver<T> {
    type Item = T;

    #[inline]
    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> Poll<Option<T>> {
        budget::metered(cx, |cx| self.get_mut().poll_recv(cx.waker()))
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.queue.readable.forget(&mut self.ticket);
        self.queue.drop_receiver(self.batch.len());
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queue.debug("Receiver", f)
    }
}
