//! Making a cross-thread channel.

use std::sync::Arc;

use super::queue::Queue;
use super::receiver::Receiver;
use super::sender::Sender;

/// A channel between threads, with many senders and one receiver, that holds up to `capacity` values.
///
/// Either half can be used by a coroutine, by another runtime or by a plain thread. Values from one
/// sender keep their order, and senders that wait for room are served first come, first served. It
/// closes as the [local channels](crate::channel) do, and its memory follows what it holds.
///
/// A coroutine that waits on it is never part of a reported deadlock, since the other half may be on
/// any thread. A channel that nobody waits on hides none.
///
/// ```
/// use std::time::Duration;
/// use rondel::{thread, time, wait_any};
///
/// let (tx, mut rx) = thread::channel(16);
/// std::thread::spawn(move || tx.blocking_send("ready"));
///
/// rondel::block_on(async {
///     match wait_any([rx.readable(), time::after(Duration::from_secs(60))]).await {
///         0 => assert_eq!(rx.try_recv(), Ok("ready")),
///         _ => panic!("no word from the thread"),
///     }
/// });
/// ```
///
/// # Panics
///
/// If `capacity` is zero.
#[track_caller]
pub fn channel<T: Send + 'static>(capacity: usize) -> (Sender<T>, Receiver<T>) {
    assert!(
        capacity > 0,
        "a channel cannot have a capacity of 0: use 1, the closest to a direct hand-over"
    );
    let queue = Queue::new(capacity);
    let receiver = Receiver::new(Arc::clone(&queue));
    (Sender::new(queue), receiver)
}
