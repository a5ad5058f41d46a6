//! What a workload needs of a runtime and of a channel.
//!
//! Implementations hand back the library's own futures wherever they can, so that these traits
//! cost nothing once inlined.

use std::{ops::Add, time::Duration};

/// A handle that spawns on a single-threaded runtime.
pub trait Runtime: Clone + 'static {
    /// Makes a runtime, runs `main` on it to the end, and drops it. Unless `timers` is set, the
    /// runtime may leave its timers out.
    fn block_on<F: Future + 'static>(timers: bool, main: impl FnOnce(Self) -> F) -> F::Output;

    /// Spawns a task that nobody joins.
    fn detach(&self, future: impl Future<Output = ()> + 'static);

    /// Spawns a task now. The handle gives its output, as the one item of an `Option` or `Result`.
    fn spawn<F: Future + 'static>(
        &self,
        future: F,
    ) -> impl Future<Output: IntoIterator<Item = F::Output>>;

    /// Like `block_on`, but runs `main` as a spawned task.
    fn run<F: Future + 'static>(timers: bool, main: impl FnOnce(Self) -> F + 'static) -> F::Output {
        Self::block_on(timers, async |runtime: Self| {
            let output = runtime.spawn(main(runtime.clone())).await;
            output.into_iter().next().expect("the workload panicked")
        })
    }
}

/// A runtime with timers on the real clock.
pub trait Timers: Runtime {
    type Instant: Copy + Add<Duration, Output = Self::Instant> + 'static;

    fn now() -> Self::Instant;
    fn sleep(duration: Duration) -> impl Future + 'static;
    fn sleep_until(deadline: Self::Instant) -> impl Future + 'static;
}

/// A bounded channel of numbers.
pub trait Channel: 'static {
    type Sender;
    type Receiver;

    fn bounded(capacity: usize) -> (Self::Sender, Self::Receiver);

    /// A failed send shows as a wrong result, so the output goes unread.
    fn send(sender: &mut Self::Sender, value: u64) -> impl Future;

    /// Gives an `Option` or a `Result`.
    fn recv(receiver: &mut Self::Receiver) -> impl Future<Output: IntoIterator<Item = u64>>;
}
