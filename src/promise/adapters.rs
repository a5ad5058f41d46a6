//! Promise streams to and from `Stream`, and producers as `Sink`.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use futures_core::Stream;
use futures_sink::Sink;

use super::answer::Action;
use super::error::Error;
use super::pair::resolved;
use super::producer::Producer;
use super::stream::{PromiseStream, drive, stream};
use crate::channel::SendError;
use crate::select;

/// A promise stream of the items of `source`, which a coroutine reads up to `capacity` ahead.
/// `Stop` drops the source, and the stream then resolves.
///
/// # Panics
///
/// If `capacity` is zero, or with no current executor.
#[track_caller]
pub fn from_stream<D: 'static, E: 'static>(
    capacity: usize,
    source: impl Stream<Item = D> + 'static,
) -> PromiseStream<D, (), E> {
    pull("`from_stream`", capacity, source, Ok)
}

/// Like [`from_stream`]. The first error rejects the stream.
#[track_caller]
pub fn from_try_stream<D: 'static, E: 'static>(
    capacity: usize,
    source: impl Stream<Item = Result<D, E>> + 'static,
) -> PromiseStream<D, (), E> {
    pull("`from_try_stream`", capacity, source, |item| item)
}

#[track_caller]
fn pull<S: Stream + 'static, D: 'static, E: 'static>(
    call: &'static str,
    capacity: usize,
    source: S,
    check: impl Fn(S::Item) -> Result<D, E> + 'static,
) -> PromiseStream<D, (), E> {
    let (producer, stream) = stream(capacity);
    drive(call, producer, async move |out| {
        let mut source = pin!(source);
        // An item that has been taken is always written, since `stop_when` promises to drop nothing.
        loop {
            let item = select! {
                biased;
                () = out.stopping() => None,
                item = poll_fn(|cx| source.as_mut().poll_next(cx)) => item,
            };
            let Some(item) = item else { return Ok(()) };
            out.write(check(item)?).await;
        }
    });
    stream
}

impl<D, R, E> Stream for PromiseStream<D, R, E> {
    type Item = Result<D, Error<E>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let PromiseStream { intake, result } = self.get_mut();
        if intake.ended {
            return Poll::Ready(None);
        }
        if let Some(datum) = ready!(Pin::new(&mut intake.data).poll_next(cx)) {
            intake.begin_call();
            intake.end_call(Action::Continue);
            return Poll::Ready(Some(Ok(datum)));
        }
        let outcome = ready!(Pin::new(&mut *result).poll(cx));
        intake.ended = true;
        Poll::Ready(
            outcome
                .map(|value| *result = resolved(value))
                .err()
                .map(Err),
        )
    }
}

impl<D, R, E> Sink<D> for Producer<D, R, E> {
    type Error = SendError<()>;

    fn poll_ready(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        let producer = self.get_mut();
        // A channel that `Discard` has closed is no error.
        let _ = ready!(Pin::new(&mut producer.outlet.data).poll_ready(cx));
        Poll::Ready(match producer.is_stopping() {
            true => Err(SendError(())),
            false => Ok(()),
        })
    }

    fn start_send(self: Pin<&mut Self>, datum: D) -> Result<(), Self::Error> {
        let producer = self.get_mut();
        producer.note_write();
        match producer.is_discarding() {
            true => Ok(()),
            false => Pin::new(&mut producer.outlet.data).start_send(datum),
        }
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        Poll::Ready(Ok(()))
    }
}
