//! The executor as its owner sees it.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::time::Duration;

use super::dump::Dump;
use super::remote::Remote;
use super::runner::Runner;
use crate::kernel::{self, Instant, TaskId};
use crate::task::{JoinHandle, Spawner, spawn_on};

/// Runs coroutines on this thread, in the order in which they were spawned or woken.
///
/// A thread can have several, and channels and events work between them.
///
/// Dropping it drops its coroutines, oldest first, and then, unpolled, any that their destructors
/// spawn. A failure that nobody has seen by then resumes out of the drop.
pub struct Executor {
    pub(super) runner: Runner,
}

impl Executor {
    /// Starts a coroutine. It first runs in the next step or `block_on`.
    #[inline]
    #[track_caller]
    pub fn spawn<F: IntoFuture<IntoFuture: 'static>>(&self, future: F) -> JoinHandle<F::Output> {
        spawn_on(
            &self.runner.core,
            (),
            future.into_future(),
            Location::caller(),
        )
    }

    /// Like [`spawn`](Self::spawn), with a name for dumps, deadlock reports and errors.
    #[inline]
    #[track_caller]
    pub fn spawn_named<F: IntoFuture<IntoFuture: 'static>>(
        &self,
        name: impl Into<Cow<'static, str>>,
        future: F,
    ) -> JoinHandle<F::Output> {
        spawn_on(
            &self.runner.core,
            name.into(),
            future.into_future(),
            Location::caller(),
        )
    }

    /// A handle that spawns here, and does not keep the executor alive.
    pub fn spawner(&self) -> Spawner {
        Spawner::new(&self.runner.core)
    }

    /// A handle that other threads can use. While one exists, no deadlock is reported.
    pub fn remote(&self) -> Remote {
        Remote::new(&self.runner.core)
    }

    /// Makes this the current executor while `f` runs, so that host code can call [`spawn`](crate::spawn),
    /// [`Group::new`](crate::Group::new) and the like. It polls nothing.
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        self.runner.core.enter(f)
    }

    /// Reads the clock.
    pub fn now(&self) -> Instant {
        self.runner.core.clock.now()
    }

    /// Moves a virtual clock forward. Timers that come due fire in the next step.
    ///
    /// # Panics
    ///
    /// On a real clock.
    #[inline]
    #[track_caller]
    pub fn advance(&self, duration: Duration) {
        let core = &self.runner.core;
        assert!(
            !core.clock.is_real(),
            "only a virtual clock can be advanced: use `Executor::with_clock(Clock::Virtual)`"
        );
        core.clock.jump_to(core.clock.seen() + duration);
        core.interrupt();
    }

    /// [Cancels](crate::Task::cancel) a coroutine. Does nothing if it has ended, or is another executor's.
    pub fn cancel(&self, id: TaskId) {
        if self.runner.core.has_spawned(id) {
            kernel::cancel(id);
        }
    }

    /// How many coroutines have not ended. A running `block_on` counts as one.
    pub fn live_tasks(&self) -> usize {
        self.runner.core.live_tasks()
    }

    /// What every coroutine is doing, and what it waits on.
    pub fn dump(&self) -> Dump {
        Dump::new(self.runner.tasks())
    }
}

impl fmt::Debug for Executor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executor")
            .field("live_tasks", &self.live_tasks())
            .field("now", &self.now())
            .finish_non_exhaustive()
    }
}
