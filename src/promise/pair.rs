//! A promise and its resolver: the two halves of a oneshot channel.

use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::error::{Error, mark_seen};
use crate::channel::{TryRecvError, oneshot};
use crate::watch::Watch;

pub(super) type Outcome<T, E> = Result<T, Error<E>>;

/// A value that is on its way, or a failure. Await it, or chain further steps to it.
///
/// Dropping it means "not interested": the work goes on, and a later rejection harms nobody. To
/// end a chain and still hear of its failure, use [`detach`](Promise::detach).
///
/// # Cancel safety
///
/// Awaiting `&mut promise` can be given up at any time: the outcome stays in the promise.
#[must_use = "await a promise or `detach` it: dropping it ignores a rejection"]
pub struct Promise<T, E>(oneshot::Receiver<Outcome<T, E>>);

/// Settles one [`Promise`]. Dropping it gives [`Error::Abandoned`].
pub struct Resolver<T, E>(oneshot::Sender<Outcome<T, E>>);

/// A promise that is not settled yet, and its resolver. It needs no executor.
#[inline]
#[track_caller]
pub fn pending<T, E>() -> (Resolver<T, E>, Promise<T, E>) {
    let (sender, receiver) = oneshot();
    (Resolver(sender), Promise(receiver))
}

/// A promise that already has its value.
#[inline]
#[track_caller]
pub fn resolved<T, E>(value: T) -> Promise<T, E> {
    Promise::from(Ok(value))
}

/// A promise that has already failed.
#[inline]
#[track_caller]
pub fn rejected<T, E>(error: E) -> Promise<T, E> {
    Promise::from(Err(Error::Rejected(error)))
}

impl<T, E> From<Result<T, Error<E>>> for Promise<T, E> {
    #[inline]
    #[track_caller]
    fn from(outcome: Result<T, Error<E>>) -> Self {
        let (resolver, promise) = pending();
        resolver.settle(outcome);
        promise
    }
}

impl<T, E> Resolver<T, E> {
    /// Gives the promise its value. No step of a chain runs inside this call.
    #[inline]
    pub fn resolve(self, value: T) {
        self.settle(Ok(value));
    }

    /// Fails the promise with [`Error::Rejected`].
    #[inline]
    pub fn reject(self, error: E) {
        self.settle(Err(Error::Rejected(error)));
    }

    /// Gives the promise any outcome, such as that of another promise.
    #[inline]
    pub fn settle(self, mut outcome: Result<T, Error<E>>) {
        mark_seen(&mut outcome, false);
        drop(self.0.send(outcome));
    }

    /// Whether the promise has been dropped.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    /// A watch that is ready once the promise has been dropped.
    pub fn closed(&self) -> Watch<'_> {
        self.0.closed()
    }
}

impl<T, E> Promise<T, E> {
    /// The outcome, if the promise is settled. There is only one: after it has been taken, here
    /// or by awaiting, the promise counts as abandoned.
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T, Error<E>>> {
        match self.0.try_recv() {
            Err(TryRecvError::Empty) => None,
            received => Some(deliver(received.ok())),
        }
    }

    /// Whether it has an outcome.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.settled().is_ready()
    }

    /// A watch that is ready once it has an outcome.
    #[inline]
    pub fn settled(&self) -> Watch<'_> {
        self.0.readable()
    }

    /// Names the promise in dumps and deadlock reports.
    #[inline]
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.label(label);
    }

    /// Waits for the outcome on behalf of code that may drop it unseen.
    pub(super) async fn unseen(self) -> Outcome<T, E> {
        self.0.await.unwrap_or(Err(Error::Abandoned))
    }
}

#[inline]
fn deliver<T, E>(received: Option<Outcome<T, E>>) -> Outcome<T, E> {
    let mut outcome = received.unwrap_or(Err(Error::Abandoned));
    mark_seen(&mut outcome, true);
    outcome
}

impl<T, E> Future for Promise<T, E> {
    type Output = Result<T, Error<E>>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0)
            .poll(cx)
            .map(|received| deliver(received.ok()))
    }
}

impl<T, E> fmt::Debug for Promise<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Promise")
            .field("is_settled", &self.is_settled())
            .finish()
    }
}

impl<T, E> fmt::Debug for Resolver<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}
