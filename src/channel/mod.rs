//! Channels between the coroutines of one thread, and between them and host code.
//!
//! | Kind | Carries |
//! |---|---|
//! | [`bounded`] | a queue; senders wait while it is full |
//! | [`unbounded`] | a queue; senders never wait |
//! | [`oneshot()`] | one value |
//! | [`latest()`] | a current value, which each send replaces |
//!
//! ```
//! rondel::block_on(async {
//!     let (tx, rx) = rondel::channel::bounded(2);
//!     rondel::spawn(async move {
//!         for number in 1..=4 {
//!             tx.send(number).await.unwrap();
//!         }
//!     });
//!     let mut sum = 0;
//!     while let Some(number) = rx.recv().await {
//!         sum += number;
//!     }
//!     assert_eq!(sum, 10);
//! });
//! ```
//!
//! A queue has any number of senders and receivers, and each value goes to one receiver. Waiters
//! are served first come, first served. It closes on `close`, or when all of either half are gone;
//! receivers still drain it. When the last receiver goes, queued values are dropped at once.

#[cfg(feature = "futures")]
mod adapters;
mod buffer;
mod error;
pub mod latest;
pub mod oneshot;
mod queue;
mod receiver;
mod sender;

pub use error::{RecvError, SendError, SendTimeoutError, TryRecvError, TrySendError};
pub use latest::latest;
pub use oneshot::oneshot;
pub use receiver::Receiver;
pub use sender::{Permit, Sender};

/// A channel that holds up to `capacity` values. Its memory follows what it holds.
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn bounded<T>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        capacity > 0,
        "a channel cannot have a capacity of 0: use 1, the closest to a direct hand-over"
    );
    with_capacity(Some(capacity))
}

/// A channel with no limit on what it holds. Its memory comes back after a burst.
#[track_caller]
pub fn unbounded<T>() -> (Sender<T>, Receiver<T>) {
    with_capacity(None)
}

#[track_caller]
fn with_capacity<T>(capacity: Option<usize>) -> (Sender<T>, Receiver<T>) {
    let queue = queue::Queue::new(capacity);
    (Sender::new(queue.clone()), Receiver::new(queue))
}
