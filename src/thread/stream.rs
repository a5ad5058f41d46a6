//! Task streams: promise streams whose producer is on a worker thread.

use std::borrow::Cow;
use std::fmt;
use std::future::pending;
use std::panic::Location;
use std::sync::Arc;

use super::job::{ClockHold, Job};
use super::pair::channel;
use super::pool::{Pool, SHARED};
use super::receiver::Receiver;
use super::sender::Sender;
use crate::channel::TrySendError;
use crate::kernel::{Latch, with_core};
use crate::promise::{self, Error, Full, PromiseStream};
use crate::select;
use crate::task::spawn_on;

/// A stream whose producer is `body`, on a worker thread, and whose consumer is here. What `body`
/// returns settles the stream, and so does its panic. It follows every rule of a [`PromiseStream`].
///
/// Each of the two threads buffers up to `capacity` data. `body` keeps a thread of
/// [`unblock`](super::unblock)'s pool until it returns. A virtual clock does not jump while the
/// stream waits for `body`, but does while `body` waits for the consumer.
///
/// ```
/// use rondel::thread;
///
/// rondel::block_on(async {
///     let squares = thread::produce::<_, _, ()>(8, |out| {
///         (1..=4).for_each(|number| out.write(number * number));
///         Ok("done")
///     });
///     let outcome = squares.stream_with(0, |sum, square| *sum += square);
///     assert_eq!(outcome.await, Ok((30, "done")));
/// });
/// ```
///
/// # Panics
///
/// If `capacity` is zero, or with no current executor.
#[track_caller]
pub fn produce<D: Send + 'static, R: Send + 'static, E: Send + 'static>(
    capacity: usize,
    body: impl FnOnce(&Producer<D>) -> Result<R, Error<E>> + Send + 'static,
) -> PromiseStream<D, R, E> {
    SHARED.produce(capacity, body)
}

impl Pool {
    /// Like [`produce`], on this pool.
    #[track_caller]
    pub fn produce<D: Send + 'static, R: Send + 'static, E: Send + 'static>(
        &self,
        capacity: usize,
        body: impl FnOnce(&Producer<D>) -> Result<R, Error<E>> + Send + 'static,
    ) -> PromiseStream<D, R, E> {
        let site = Location::caller();
        let (target, stream) = promise::stream(capacity);
        let (data, intake) = channel(capacity);
        let stop = StopOnDrop(Latch::new());
        let producer = Producer {
            data,
            stopping: Arc::clone(&stop.0),
        };
        with_core("`thread::produce`", |core| {
            let job = Job::start(&self.workers, core, site, move || body(&producer));
            let relay = async move {
                let stop_up = async {
                    target.stopping().await;
                    stop.set();
                    pending().await
                };
                let data_down = async {
                    relay_data(intake, &target).await;
                    let _hold = hold_clock();
                    job.await
                };
                let outcome = select! {
                    biased;
                    never = stop_up => never,
                    outcome = data_down => outcome,
                };
                target.settle(outcome.map_err(Error::from_join_error).flatten());
            };
            drop(spawn_on(
                core,
                Cow::Borrowed("thread::produce"),
                relay,
                site,
            ));
        });
        stream
    }
}

/// Passes data on until it ends or is not wanted, and then closes the worker's channel.
async fn relay_data<D, R, E>(mut intake: Receiver<D>, target: &promise::Producer<D, R, E>) {
    while !target.is_discarding() {
        if let Ok(datum) = intake.try_recv() {
            target.write(datum).await;
            continue;
        }
        let hold = hold_clock();
        let datum = select! {
            biased;
            () = target.discarding() => None,
            datum = intake.recv() => datum,
        };
        drop(hold);
        match datum {
            Some(datum) => target.write(datum).await,
            None => return,
        }
    }
}

fn hold_clock() -> ClockHold {
    with_core("a task stream", ClockHold::new)
}

/// Asks the worker to stop if the executor is dropped first.
struct StopOnDrop(Arc<Latch>);

impl StopOnDrop {
    fn set(&self) {
        self.0.set();
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.set();
    }
}

/// Writes the data of a task stream, on its worker thread. See [`produce`].
pub struct Producer<D> {
    data: Sender<D>,
    stopping: Arc<Latch>,
}

impl<D> Producer<D> {
    /// Writes a datum, blocking while the buffer is full. Once the consumer wants no more, it drops
    /// the datum and never blocks.
    #[inline]
    #[track_caller]
    pub fn write(&self, datum: D) {
        _ = self.data.blocking_send(datum);
    }

    /// Like [`write`](Self::write), but gives the datum back instead of blocking.
    #[inline]
    pub fn try_write(&self, datum: D) -> Result<(), Full<D>> {
        match self.data.try_send(datum) {
            Err(TrySendError::Full(datum)) => Err(Full(datum)),
            Ok(()) | Err(TrySendError::Closed(_)) => Ok(()),
        }
    }

    /// Whether the consumer has asked the producer to stop, has failed or is gone. The producer
    /// should then return soon.
    #[inline]
    pub fn is_stopping(&self) -> bool {
        self.stopping.is_set()
    }

    /// Whether data is dropped unread, as it is after `Discard` and after `Stop`.
    #[inline]
    pub fn is_discarding(&self) -> bool {
        self.data.is_closed()
    }
}

impl<D> fmt::Debug for Producer<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer")
            .field("is_stopping", &self.is_stopping())
            .finish_non_exhaustive()
    }
}
