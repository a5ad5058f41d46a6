//! The sending half of a cross-thread channel.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::blocking::{block, forbid_in_coroutine};
use super::queue::{Queue, Slot, common_methods};
use crate::channel::{SendError, SendTimeoutError, TrySendError};
use crate::kernel::{Refusal, budget, spin_until};
use crate::time::{Elapsed, timeout};
use crate::watch::Watch;

/// Sends to a cross-thread [`channel`](super::channel). It is `Send`, `Sync` and `Clone`, and its
/// `send` and `reserve` work under any executor.
///
/// With the `futures` feature it is a `Sink`. Closing the sink counts as dropping this sender, so
/// it does not cut the others off.
pub struct Sender<T> {
    queue: Arc<Queue<T>>,
    sink: SinkState,
}

#[derive(Default)]
struct SinkState {
    ticket: Option<u64>,
    reserved: bool,
    released: bool,
}

/// One wait for a slot. Dropping it leaves the line.
struct Turn<'a, T> {
    queue: &'a Queue<T>,
    ticket: Option<u64>,
}

impl<'a, T> Turn<'a, T> {
    #[inline]
    fn poll(&mut self, waker: &Waker) -> Poll<Option<Slot<'a, T>>> {
        poll_turn(self.queue, &mut self.ticket, waker)
    }
}

#[inline]
fn poll_turn<'a, T>(
    queue: &'a Queue<T>,
    ticket: &mut Option<u64>,
    waker: &Waker,
) -> Poll<Option<Slot<'a, T>>> {
    if ticket.is_none()
        && let Ok(slot) = queue.try_slot()
    {
        return Poll::Ready(Some(slot));
    }
    queue.poll_slot(ticket, waker)
}

impl<T> Drop for Turn<'_, T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.queue.withdraw(ticket);
        }
    }
}

#[inline]
fn deliver<T>(slot: Option<Slot<'_, T>>, value: T) -> Result<(), SendError<T>> {
    match slot {
        Some(slot) => slot.fill(value),
        None => return Err(SendError(value)),
    }
    Ok(())
}

impl<T> Sender<T> {
    /// The queue has counted it already.
    pub(super) fn new(queue: Arc<Queue<T>>) -> Self {
        Sender {
            queue,
            sink: SinkState::default(),
        }
    }

    #[inline]
    fn turn(&self) -> Turn<'_, T> {
        Turn {
            queue: &self.queue,
            ticket: None,
        }
    }

    /// Sends `value`, waiting for room. Gives it back if the channel is closed.
    ///
    /// # Cancel safety
    ///
    /// A dropped send has delivered nothing, and drops `value`. To keep the value, use
    /// [`reserve`](Self::reserve) or [`send_timeout`](Self::send_timeout).
    #[inline]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> {
        let (mut turn, mut value) = (self.turn(), Some(value));
        poll_fn(move |cx| {
            budget::metered(cx, |cx| {
                turn.poll(cx.waker()).map(|slot| {
                    let value = value.take();
                    deliver(
                        slot,
                        value.expect("a `send` was polled after it had finished"),
                    )
                })
            })
        })
    }

    /// Sends `value`, blocking the thread until there is room. Gives it back if the channel is closed.
    ///
    /// # Panics
    ///
    /// Inside a coroutine.
    #[inline]
    #[track_caller]
    pub fn blocking_send(&self, value: T) -> Result<(), SendError<T>> {
        forbid_in_coroutine("blocking_send", "send");
        deliver(
            self.queue.try_slot().ok().or_else(|| self.block_for_slot()),
            value,
        )
    }

    #[inline(never)]
    fn block_for_slot(&self) -> Option<Slot<'_, T>> {
        if spin_until(|| self.queue.has_returns())
            && let Ok(slot) = self.queue.try_slot()
        {
            return Some(slot);
        }
        let mut turn = self.turn();
        block(|waker| turn.poll(waker))
    }

    /// Sends `value` if there is room that no earlier sender waits for.
    #[inline]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        match self.queue.try_slot() {
            Ok(slot) => slot.fill(value),
            Err(Refusal::Empty) => return Err(TrySendError::Full(value)),
            Err(Refusal::Closed) => return Err(TrySendError::Closed(value)),
        }
        Ok(())
    }

    /// Sends `value`, waiting at most `duration` on the current executor's clock for room. Gives it
    /// back if it was not sent.
    ///
    /// # Cancel safety
    ///
    /// A dropped send has delivered nothing, and drops `value`.
    pub fn send_timeout(
        &self,
        value: T,
        duration: Duration,
    ) -> impl Future<Output = Result<(), SendTimeoutError<T>>> {
        let permit = timeout(duration, self.reserve());
        async move {
            match permit.await {
                Ok(Ok(permit)) => permit.send(value),
                Ok(Err(SendError(()))) => return Err(SendTimeoutError::Closed(value)),
                Err(Elapsed) => return Err(SendTimeoutError::Timeout(value)),
            }
            Ok(())
        }
    }

    /// Waits for room for one value, and keeps it.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has reserved nothing, and loses its place in the queue.
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        let mut turn = self.turn();
        poll_fn(move |cx| {
            budget::metered(cx, |cx| {
                turn.poll(cx.waker()).map(|slot| {
                    slot.ok_or(SendError(()))?.reserve();
                    Ok(Permit(&self.queue))
                })
            })
        })
    }

    /// Whether both belong to one channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.queue, &other.queue)
    }

    common_methods!();

    /// Stops counting as a sender, once.
    fn release(&mut self) {
        if let Some(ticket) = self.sink.ticket.take() {
            self.queue.withdraw(ticket);
        }
        if mem::take(&mut self.sink.reserved) {
            self.queue.redeem(None);
        }
        if !mem::replace(&mut self.sink.released, true) {
            self.queue.drop_sender();
        }
    }
}

#[cfg(feature = "futures")]
mod sink {
    use std::pin::Pin;
    use std::task::{Context, Poll, ready};

    use super::{SendError, Sender, budget, poll_turn};

    type Sent = Result<(), SendError<()>>;

    impl<T> futures_sink::Sink<T> for Sender<T> {
        type Error = SendError<()>;

        fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Sent> {
            let Sender { queue, sink } = self.get_mut();
            if sink.released {
                return Poll::Ready(Err(SendError(())));
            }
            if !sink.reserved {
                let slot = budget::metered(cx, |cx| poll_turn(queue, &mut sink.ticket, cx.waker()));
                ready!(slot).ok_or(SendError(()))?.reserve();
                sink.reserved = true;
            }
            Poll::Ready(Ok(()))
        }

        fn start_send(self: Pin<&mut Self>, value: T) -> Sent {
            let Sender { queue, sink } = self.get_mut();
            assert!(
                std::mem::take(&mut sink.reserved),
                "`start_send` needs a successful `poll_ready` before it"
            );
            queue.redeem(Some(value)).then_some(()).ok_or(SendError(()))
        }

        fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Sent> {
            Poll::Ready(Ok(()))
        }

        fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Sent> {
            self.get_mut().release();
            Poll::Ready(Ok(()))
        }
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        self.queue.add_sender();
        Sender::new(Arc::clone(&self.queue))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.release();
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queue.debug("Sender", f)
    }
}

/// Room for one value in a cross-thread channel. Dropping it gives the room back.
#[must_use = "dropping a permit gives its room back"]
pub struct Permit<'a, T>(&'a Queue<T>);

impl<T> Permit<'_, T> {
    /// Sends `value` without waiting. It arrives even if the channel has closed meanwhile, unless
    /// the receiver is gone.
    pub fn send(self, value: T) {
        let queue = self.0;
        mem::forget(self);
        queue.redeem(Some(value));
    }
}

impl<T> Drop for Permit<'_, T> {
    fn drop(&mut self) {
        self.0.redeem(None);
    }
}

impl<T> fmt::Debug for Permit<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.debug("Permit", f)
    }
}
