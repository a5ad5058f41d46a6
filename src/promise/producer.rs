//! The writing end of a stream.

use std::fmt;

use super::error::Error;
use super::monitor::Monitor;
use super::pair::Resolver;
use super::run::Finish;
use crate::channel::{Sender, TrySendError};
use crate::watch::Watch;

/// Writes the data of a [`PromiseStream`](super::PromiseStream), and then settles it. Dropping it
/// gives [`Error::Abandoned`], after the data.
///
/// With the `futures` feature it is a `Sink`, which fails once the consumer asks it to stop.
/// Closing the sink does not settle the stream.
pub struct Producer<D, R, E> {
    progress: SettleOnDrop,
    pub(super) data: Sender<D>,
    result: Resolver<R, E>,
}

struct SettleOnDrop(Monitor);

impl Drop for SettleOnDrop {
    fn drop(&mut self) {
        self.0.0.settled.set(true);
        self.0.announce();
    }
}

impl<D, R, E> Producer<D, R, E> {
    pub(super) fn new(data: Sender<D>, result: Resolver<R, E>, monitor: Monitor) -> Self {
        Producer {
            progress: SettleOnDrop(monitor),
            data,
            result,
        }
    }

    #[inline]
    pub(super) fn count_write(&self) {
        self.progress.0.0.written.update(|count| count + 1);
    }

    /// Writes a datum, waiting while the buffer is full. Once the consumer wants no more, it drops
    /// the datum and never waits.
    ///
    /// # Cancel safety
    ///
    /// A dropped write has delivered nothing, and drops `datum`. To keep it, wait for
    /// [`writable`](Self::writable) and use [`try_write`](Self::try_write).
    #[inline(always)]
    pub fn write(&self, datum: D) -> impl Future<Output = ()> {
        Finish::after(self.data.send(datum), |_| self.count_write())
    }

    /// Like [`write`](Self::write), but gives the datum back instead of waiting.
    #[inline]
    pub fn try_write(&self, datum: D) -> Result<(), Full<D>> {
        match self.data.try_send(datum) {
            Err(TrySendError::Full(datum)) => return Err(Full(datum)),
            Ok(()) | Err(TrySendError::Closed(_)) => self.count_write(),
        }
        Ok(())
    }

    /// A watch that is ready when [`try_write`](Self::try_write) would succeed.
    #[inline]
    pub fn writable(&self) -> Watch<'_> {
        self.data.writable()
    }

    /// Ends the stream with a result, which follows the data.
    pub fn resolve(self, result: R) {
        self.settle(Ok(result));
    }

    /// Ends the stream with an error, which follows the data.
    pub fn reject(self, error: E) {
        self.settle(Err(Error::Rejected(error)));
    }

    /// Ends the stream with any outcome, which follows the data.
    pub fn settle(self, outcome: Result<R, Error<E>>) {
        self.result.settle(outcome);
    }

    /// Whether the consumer has asked the producer to stop, has failed or is gone. The producer
    /// should then settle soon.
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.progress.0.stop_signal().is_set()
    }

    /// A watch that is ready once [`is_stopping`](Self::is_stopping) is true.
    #[inline]
    pub fn stopping(&self) -> Watch<'_> {
        Watch::signal(self.progress.0.stop_signal())
    }

    /// Whether data is dropped unread, as it is after `Discard` and after `Stop`.
    #[inline]
    pub fn is_discarding(&self) -> bool {
        self.data.is_closed()
    }

    /// A watch that is ready once [`is_discarding`](Self::is_discarding) is true.
    #[inline]
    pub fn discarding(&self) -> Watch<'_> {
        self.data.closed()
    }

    /// A monitor of the stream's state.
    pub fn monitor(&self) -> Monitor {
        self.progress.0.clone()
    }
}

impl<D, R, E> fmt::Debug for Producer<D, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer")
            .field("state", &self.progress.0.state())
            .field("is_stopping", &self.is_stopping())
            .finish()
    }
}

/// The stream's buffer is full. Holds the datum that was not written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Full<D>(pub D);

/// Leaves the datum out, so that `unwrap` and `?` work whatever its type.
impl<D> fmt::Debug for Full<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Full(..)")
    }
}

impl<D> fmt::Display for Full<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the stream's buffer is full")
    }
}

impl<D> std::error::Error for Full<D> {}
