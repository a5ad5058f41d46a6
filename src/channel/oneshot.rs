//! A channel for one value.
//!
//! ```
//! rondel::block_on(async {
//!     let (tx, rx) = rondel::channel::oneshot();
//!     rondel::spawn(async move { tx.send(42) });
//!     assert_eq!(rx.await, Ok(42));
//! });
//! ```

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use super::error::{RecvError, TryRecvError};
use crate::kernel::{Signal, Slot, Source, State, budget};
use crate::watch::Watch;

struct Shared<T> {
    value: Cell<Option<T>>,
}

impl<T> State for Shared<T> {
    /// The signal is set by whichever half is done first, which is all that the other needs to know.
    type Lists = (Slot, Signal);
    const WAITS: &'static [&'static str] = &[
        "the value of a oneshot channel",
        "the other half of a oneshot channel",
    ];
}

/// A channel for one value.
#[inline]
#[track_caller]
pub fn oneshot<T>() -> (Sender<T>, Receiver<T>) {
    let shared = Source::new(Shared {
        value: Cell::new(None),
    });
    (Sender(shared.clone()), Receiver(shared))
}

/// Sends the value of a [`oneshot`] channel. Dropping it gives the receiver an error.
pub struct Sender<T>(Source<Shared<T>>);

/// Receives the value of a [`oneshot`] channel: await it.
///
/// # Cancel safety
///
/// Awaiting `&mut receiver` can be given up at any time: the value stays in the channel.
#[must_use = "dropping the receiver closes the channel"]
pub struct Receiver<T>(Source<Shared<T>>);

impl<T> Sender<T> {
    /// Sends `value`, or gives it back if the receiver is closed or gone.
    #[inline]
    pub fn send(self, value: T) -> Result<(), T> {
        if self.is_closed() {
            return Err(value);
        }
        self.0.value.set(Some(value));
        Ok(())
    }

    /// Whether the receiver is closed or gone.
    #[inline]
    pub fn is_closed(&self) -> bool {
        self.0.lists().1.is_set()
    }

    /// A watch that is ready once the receiver is closed or gone.
    #[inline]
    pub fn closed(&self) -> Watch<'_> {
        Watch::signal(&self.0.lists().1)
    }

    /// Names the channel in dumps and deadlock reports.
    #[inline]
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.set_label(label.into());
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        let (receiver, done) = self.0.lists();
        receiver.wake_and_set(done);
    }
}

impl<T> Receiver<T> {
    /// Takes the value if it has been sent.
    #[inline]
    pub fn try_recv(&mut self) -> Result<T, TryRecvError> {
        if !self.0.lists().1.is_set() {
            return Err(TryRecvError::Empty);
        }
        self.0.value.take().ok_or(TryRecvError::Disconnected)
    }

    /// A watch that is ready when [`try_recv`](Self::try_recv) would not say `Empty`.
    #[inline]
    pub fn readable(&self) -> Watch<'_> {
        Watch::signal(&self.0.lists().1)
    }

    /// Refuses a later send. A value that has been sent can still be taken.
    pub fn close(&mut self) {
        let (receiver, done) = self.0.lists();
        receiver.wake_and_set(done);
    }

    /// Names the channel in dumps and deadlock reports.
    #[inline]
    pub fn label(&self, label: impl Into<Cow<'static, str>>) {
        self.0.set_label(label.into());
    }
}

impl<T> Future for Receiver<T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        budget::metered(cx, |cx| match self.try_recv() {
            Ok(value) => Poll::Ready(Ok(value)),
            Err(TryRecvError::Disconnected) => Poll::Ready(Err(RecvError)),
            Err(TryRecvError::Empty) => {
                let (receiver, done) = self.0.lists();
                receiver.listen(cx, || done.is_set())
            }
        })
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        let (receiver, done) = self.0.lists();
        if !done.is_set() {
            receiver.clear();
            done.set_and_wake();
        }
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver")
            .field("is_readable", &self.readable().is_ready())
            .finish()
    }
}
