//! The reading end of a stream: a channel for the data, and a promise of the result.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

use super::answer::Action;
use super::error::Error;
use super::monitor::Monitor;
use super::pair::{Promise, pending};
use super::producer::Producer;
use super::run::{catch_panic, start};
use crate::channel::{self, Receiver};

/// Many data of type `D`, and then one result. Give it a consumer to get a promise of the outcome.
///
/// The consumer sees each datum once, in order. The outcome comes when the producer has settled,
/// the buffer is empty or discarded, and no consumer call is running. A consumer's error or panic
/// acts as [`Action::Stop`] and is the outcome at once. Dropping an unconsumed stream is `Stop` too.
///
/// With the `futures` feature it is a `Stream` of `Result<D, Error<E>>`, in which a failure is the
/// last item. After a good end, [`discard`](Self::discard) still gives the result.
#[must_use = "dropping a stream stops its producer"]
pub struct PromiseStream<D, R, E> {
    pub(super) intake: Intake<D>,
    pub(super) result: Promise<R, E>,
}

/// A stream that buffers up to `capacity` data, and its producer. It needs no executor.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn stream<D, R, E>(capacity: usize) -> (Producer<D, R, E>, PromiseStream<D, R, E>) {
    assert!(capacity > 0, "a stream cannot have a capacity of 0: use 1");
    let (sender, data) = channel::bounded(capacity);
    let (resolver, result) = pending();
    let monitor = Monitor::new();
    let producer = Producer::new(sender, resolver, monitor.clone());
    let intake = Intake {
        data,
        monitor,
        #[cfg(feature = "futures")]
        ended: false,
    };
    (producer, PromiseStream { intake, result })
}

/// A stream whose producer is `body`, in a coroutine of its own. What that returns settles the
/// stream, and so does its panic.
///
/// # Panics
///
/// If `capacity` is zero, or with no current executor.
#[track_caller]
pub fn produce<D: 'static, R: 'static, E: 'static>(
    capacity: usize,
    body: impl AsyncFnOnce(&Producer<D, R, E>) -> Result<R, Error<E>> + 'static,
) -> PromiseStream<D, R, E> {
    let (producer, stream) = stream(capacity);
    drive("`produce`", producer, body);
    stream
}

/// Starts a coroutine in which `body` writes to `producer`, and then settles it.
#[track_caller]
pub(super) fn drive<D: 'static, R: 'static, E: 'static>(
    call: &'static str,
    producer: Producer<D, R, E>,
    body: impl AsyncFnOnce(&Producer<D, R, E>) -> Result<R, Error<E>> + 'static,
) {
    let site = Location::caller();
    start(call, async move {
        let outcome = catch_panic(site, async { body(&producer).await }).await;
        producer.settle(outcome);
    });
}

impl<D, R, E> PromiseStream<D, R, E> {
    /// Drops all data, present and future, and gives a promise of the result.
    pub fn discard(self) -> Promise<R, E> {
        self.intake.obey(Action::Discard);
        self.result
    }

    /// Like [`discard`](Self::discard), and asks the producer to stop.
    pub fn stop(self) -> Promise<R, E> {
        self.intake.obey(Action::Stop);
        self.result
    }

    /// A monitor of the stream's state.
    pub fn monitor(&self) -> Monitor {
        self.intake.monitor.clone()
    }

    /// Names the stream in dumps and deadlock reports.
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        let label = label.into();
        self.intake.data.label(label.clone());
        self.intake.monitor.0.set_label(label.clone());
        self.result.label(label);
    }
}

impl<D, R, E> fmt::Debug for PromiseStream<D, R, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PromiseStream")
            .field("state", &self.intake.monitor.state())
            .field("buffered", &self.intake.data.len())
            .finish()
    }
}

/// The data on its way to a consumer, with the books that the monitor reads.
///
/// Dropping it during a call, as an error or a panic does, marks the consumer as failed.
pub(super) struct Intake<D> {
    pub data: Receiver<D>,
    pub monitor: Monitor,
    /// Whether the `Stream` has given its end.
    #[cfg(feature = "futures")]
    pub ended: bool,
}

impl<D> Intake<D> {
    /// Counts a datum that has just been received as a running call.
    #[inline]
    pub fn begin_call(&self) {
        if self.monitor.0.settled.get() {
            self.monitor.0.left.update(|count| count - 1);
        }
        self.monitor.0.running.update(|count| count + 1);
    }

    #[inline]
    pub fn end_call(&self, action: Action) {
        if action != Action::Continue {
            self.obey(action);
        }
        self.monitor.0.running.update(|count| count - 1);
        self.monitor.announce();
    }

    #[inline]
    pub fn is_discarding(&self) -> bool {
        self.monitor.0.discarding.get()
    }

    /// Carries out `Discard` or `Stop`. After either, the channel is closed and empty.
    #[cold]
    pub fn obey(&self, action: Action) {
        self.monitor.0.discarding.set(true);
        if action == Action::Stop {
            self.monitor.stop_signal().set_and_wake();
        }
        self.data.close();
        self.monitor.announce();
        while self.data.try_recv().is_ok() {}
    }

    pub fn fail(&self) {
        self.monitor.fail();
        self.obey(Action::Stop);
    }
}

impl<D> Drop for Intake<D> {
    fn drop(&mut self) {
        if self.monitor.0.running.get() > 0 {
            self.fail();
        } else if !self.is_discarding() {
            self.obey(Action::Stop);
        }
    }
}
