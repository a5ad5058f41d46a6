//! The sending half of a queue channel.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;
use std::{fmt, mem};

use super::error::{SendError, SendTimeoutError, TrySendError};
use super::queue::{Queue, common_methods};
use crate::kernel::{Drive, Node, Peek, Refusal, Source, Wait, budget, wait};
use crate::time::{Elapsed, timeout};
use crate::watch::Watch;

/// Sends to a [`bounded`](super::bounded) or [`unbounded`](super::unbounded) channel.
///
/// With the `futures` feature it is a `Sink`. Closing the sink counts as dropping this sender, so
/// it does not cut the others off.
pub struct Sender<T> {
    pub(super) queue: Source<Queue<T>>,
    #[cfg(feature = "futures")]
    pub(super) sink: SinkState,
}

#[cfg(feature = "futures")]
#[derive(Default)]
pub(super) struct SinkState {
    pub node: Option<Pin<Box<Node>>>,
    pub reserved: bool,
    pub closed: bool,
}

impl<T> Sender<T> {
    pub(super) fn new(queue: Source<Queue<T>>) -> Self {
        queue.senders.set(queue.senders.get() + 1);
        Sender {
            queue,
            #[cfg(feature = "futures")]
            sink: SinkState::default(),
        }
    }

    /// Sends `value`, waiting for room. Gives it back if the channel is closed.
    ///
    /// # Cancel safety
    ///
    /// A dropped send has delivered nothing, and drops `value`. To keep the value, use
    /// [`reserve`](Self::reserve) or [`send_timeout`](Self::send_timeout).
    #[inline(always)]
    pub fn send(&self, value: T) -> impl Future<Output = Result<(), SendError<T>>> + Peek {
        Wait::new(
            Sending {
                queue: &self.queue,
                value: Some(value),
            },
            Node::new(),
        )
    }

    /// Sends `value` if there is room that no earlier sender waits for.
    #[inline(always)]
    pub fn try_send(&self, value: T) -> Result<(), TrySendError<T>> {
        match self.try_take_slot() {
            Ok(()) => {
                self.queue.push(value);
                Ok(())
            }
            Err(refusal) => Err(refused(refusal, value)),
        }
    }

    /// Sends `value`, waiting at most `duration` for room. Gives it back if it was not sent.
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
    #[inline]
    pub fn reserve(&self) -> impl Future<Output = Result<Permit<'_, T>, SendError<()>>> {
        wait(|node, cx| {
            self.queue
                .slots()
                .poll_take(node, cx, 1)
                .map(|room| room.then(|| self.permit()).ok_or(SendError(())))
        })
    }

    /// Keeps room for one value, if there is some that no earlier sender waits for.
    #[inline]
    pub fn try_reserve(&self) -> Result<Permit<'_, T>, TrySendError<()>> {
        self.try_take_slot()
            .map(|()| self.permit())
            .map_err(|refusal| refused(refusal, ()))
    }

    #[inline]
    fn try_take_slot(&self) -> Result<(), Refusal> {
        let slots = self.queue.slots();
        match slots.try_take(1) {
            // A `poll_ready` that was given up leaves the sink's node in the queue.
            #[cfg(feature = "futures")]
            Err(_)
                if self
                    .sink
                    .node
                    .as_ref()
                    .is_some_and(|node| slots.claim(node)) =>
            {
                Ok(())
            }
            taken => taken,
        }
    }

    #[inline]
    fn permit(&self) -> Permit<'_, T> {
        self.queue.reserve();
        Permit(&self.queue)
    }

    /// A watch that is ready when [`try_send`](Self::try_send) would not say `Full`. It queues with
    /// the other senders.
    #[inline]
    pub fn writable(&self) -> Watch<'_> {
        Watch::gate(self.queue.slots())
    }

    common_methods!();

    /// Stops counting as a sender, once.
    pub(super) fn release(&mut self) {
        #[cfg(feature = "futures")]
        {
            let sink = &mut self.sink;
            sink.node.iter().for_each(|node| node.leave());
            if mem::take(&mut sink.reserved) {
                self.queue.redeem(None);
            }
            if mem::replace(&mut sink.closed, true) {
                return;
            }
        }
        self.queue.drop_sender();
    }
}

struct Sending<'a, T> {
    queue: &'a Source<Queue<T>>,
    value: Option<T>,
}

impl<T> Drive<Node> for Sending<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline(always)]
    fn poll(&mut self, node: Pin<&mut Node>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(budget::admit(cx));
        let queue = self.queue;
        let room = ready!(budget::charge(queue.slots().poll_take(
            node.into_ref(),
            cx,
            1
        )));
        let value = self
            .value
            .take()
            .expect("a `send` was polled after it had finished");
        if !room {
            return Poll::Ready(Err(SendError(value)));
        }
        queue.push(value);
        Poll::Ready(Ok(()))
    }

    #[inline(always)]
    fn is_waiting(&mut self, node: Pin<&mut Node>) -> bool {
        !self.queue.slots().is_ready_for(&node)
    }
}

fn refused<T>(refusal: Refusal, value: T) -> TrySendError<T> {
    match refusal {
        Refusal::Empty => TrySendError::Full(value),
        Refusal::Closed => TrySendError::Closed(value),
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Sender::new(self.queue.clone())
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

/// Room for one value in a channel. Dropping it gives the room back.
#[must_use = "dropping a permit gives its room back"]
pub struct Permit<'a, T>(&'a Source<Queue<T>>);

impl<T> Permit<'_, T> {
    /// Sends `value` without waiting. It arrives even if the channel has closed meanwhile, unless
    /// no receiver is left.
    #[inline]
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
