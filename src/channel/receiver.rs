//! The receiving half of a queue channel.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::error::TryRecvError;
use super::queue::{Queue, common_methods};
use crate::kernel::{Drive, Node, Peek, Refusal, Source, Wait, budget, wait};
use crate::watch::Watch;

/// Receives from a [`bounded`](super::bounded) or [`unbounded`](super::unbounded) channel. Clones
/// share the values: each goes to one of them.
///
/// With the `futures` feature it is a `Stream`.
pub struct Receiver<T> {
    /// Declared first, so that it leaves the queue before the queue can go.
    #[cfg(feature = "futures")]
    pub(super) stream_node: Option<Pin<Box<Node>>>,
    pub(super) queue: Source<Queue<T>>,
}

impl<T> Receiver<T> {
    pub(super) fn new(queue: Source<Queue<T>>) -> Self {
        queue.receivers.set(queue.receivers.get() + 1);
        Receiver {
            #[cfg(feature = "futures")]
            stream_node: None,
            queue,
        }
    }

    /// Waits for the next value. `None` once the channel is closed and drained.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing, and loses its place in the queue.
    #[inline(always)]
    pub fn recv(&self) -> impl Future<Output = Option<T>> + Peek {
        Wait::new(Receiving(&self.queue), Node::new())
    }

    /// Takes the next value, if there is one that no earlier receiver waits for.
    #[inline(always)]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        match self.queue.items().try_take(1) {
            Ok(()) => self.queue.pop().ok_or(TryRecvError::Empty),
            // A `next` that was given up leaves the stream's node in the queue.
            #[cfg(feature = "futures")]
            Err(Refusal::Empty)
                if self
                    .stream_node
                    .as_ref()
                    .is_some_and(|node| self.queue.items().claim(node)) =>
            {
                self.queue.pop().ok_or(TryRecvError::Empty)
            }
            Err(Refusal::Empty) => Err(TryRecvError::Empty),
            Err(Refusal::Closed) => Err(TryRecvError::Disconnected),
        }
    }

    /// Waits for a value, appends up to `limit` to `buffer`, and gives their number. That is zero
    /// only if the channel is closed and drained, or `limit` is zero.
    ///
    /// # Cancel safety
    ///
    /// A dropped wait has taken nothing, and loses its place in the queue.
    #[inline]
    pub fn recv_many(&self, buffer: &mut Vec<T>, limit: usize) -> impl Future<Output = usize> {
        wait(move |node, cx| {
            let items = self.queue.items();
            if limit == 0 || !ready!(items.poll_take(node, cx, 1)) {
                return Poll::Ready(0);
            }
            let count = 1 + items.take_up_to(limit - 1);
            self.queue.pop_into(buffer, count);
            Poll::Ready(count)
        })
    }

    /// A watch that is ready when [`try_recv`](Self::try_recv) would not say `Empty`. It queues with
    /// the other receivers.
    #[inline]
    pub fn readable(&self) -> Watch<'_> {
        Watch::gate(self.queue.items())
    }

    common_methods!();
}

struct Receiving<'a, T>(&'a Source<Queue<T>>);

impl<T> Drive<Node> for Receiving<'_, T> {
    type Output = Option<T>;

    #[inline(always)]
    fn poll(&mut self, node: Pin<&mut Node>, cx: &mut Context<'_>) -> Poll<Option<T>> {
        ready!(budget::admit(cx));
        budget::charge(self.0.poll_recv(node.into_ref(), cx))
    }

    #[inline(always)]
    fn is_waiting(&mut self, node: Pin<&mut Node>) -> bool {
        !self.0.items().is_ready_for(&node)
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        Receiver::new(self.queue.clone())
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.queue.drop_receiver();
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.queue.debug("Receiver", f)
    }
}
