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
    pub(super) outlet: Outlet<D>,
    result: Resolver<R, E>,
}

/// Dropping it marks the stream as settled.
pub(super) struct Outlet<D> {
    pub data: Sender<D>,
    monitor: Monitor,
}

impl<D> Drop for Outlet<D> {
    fn drop(&mut self) {
        self.monitor.0.left.set(self.data.len());
        self.monitor.0.settled.set(true);
        self.monitor.announce();
    }
}

impl<D, R, E> Producer<D, R, E> {
    pub(super) fn new(data: Sender<D>, result: Resolver<R, E>, monitor: Monitor) -> Self {
        let outlet = Outlet { data, monitor };
        Producer { outlet, result }
    }

    #[inline]
    pub(super) fn note_write(&self) {
        self.outlet.monitor.0.written.set(true);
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
        Finish::after(self.outlet.data.send(datum), |_| self.note_write())
    }

    /// Like [`write`](Self::write), but gives the datum back instead of waiting.
    #[inline]
    pub fn try_write(&self, datum: D) -> Result<(), Full<D>> {
        match self.outlet.data.try_send(datum) {
            Err(TrySendError::Full(datum)) => return Err(Full(datum)),
            Ok(()) | Err(TrySendError::Closed(_)) => self.note_write(),
        }
        Ok(())
    }

    /// A watch that is ready when [`try_write`](Self::try_write) would succeed.
    #[inline]
    pub fn writable(&self) -> Watch<'_> {
        self.outlet.data.writable()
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
        self.outlet.monitor.stop_signal().is_set()
    }

    /// A watch that is ready once [`is_stopping`](Self::is_stopping) is true.
    #[inline]
    pub fn stopping(&self) -> Watch<'_> {
        Watch::signal(self.outlet.monitor.stop_signal())
    }

    /// Whether data is dropped unread, as it is after `Discard` and after `Stop`.
    #[inline]
    pub fn is_discarding(&self) -> bool {
        self.outlet.data.is_closed()
    }

    /// A watch that is ready once [`is_discarding`](Self::is_discarding) is true.
    #[inline]
    pub fn discarding(&self) -> Watch<'_> {
        self.outlet.data.closed()
    }

    /// A monitor of the stream's state.
    pub fn monitor(&self) -> Monitor {
        self.outlet.monitor.clone()
    }
}

impl<D, R, E> fmt::Debug for Producer<D, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer")
            .field("state", &self.outlet.monitor.state())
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
