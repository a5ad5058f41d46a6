//! Blocking work, off the executor's thread.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, LazyLock};

use super::job::{ClockHold, Job};
use super::workers::Workers;
use crate::kernel::with_core;
use crate::task::{self, JoinHandle, spawn_on};

pub(super) static SHARED: LazyLock<Pool> = LazyLock::new(|| Pool::new(512));

/// Runs `work` on a worker thread, so that it can block or compute while coroutines go on.
///
/// The work starts at once, on a pool of at most 512 threads that the whole process shares. A
/// [`Pool`] of your own can have another limit.
///
/// The handle is that of a coroutine which waits for the work, so a panic reaches it like any other.
/// Until that coroutine ends, a virtual clock does not jump and no deadlock is reported.
///
/// ```
/// use std::time::Duration;
/// use rondel::{Clock, Executor, thread, timeout};
///
/// let answer = Executor::with_clock(Clock::Virtual).block_on(async {
///     timeout(Duration::from_secs(5), thread::unblock(|| 6 * 7)).await
/// });
/// assert_eq!(answer.unwrap().unwrap(), 42);
/// ```
///
/// # Cancel safety
///
/// Dropping the handle lets the work run on. Cancelling it, or dropping the executor, withdraws work
/// that has not begun. Work that has begun cannot be stopped: its value is dropped, and its panic
/// is reported to the executor.
///
/// # Panics
///
/// With no current executor.
#[track_caller]
pub fn unblock<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    SHARED.unblock(work)
}

/// Worker threads for blocking work. It is `Send` and `Sync`.
///
/// A thread starts when a job finds none free, and ends after ten seconds without one. At the limit,
/// jobs wait and begin in order. Dropping the pool lets its jobs finish, and does not wait for them.
///
/// ```
/// let disk = rondel::thread::Pool::new(2);
/// assert_eq!(disk.threads(), 0);
/// rondel::block_on(async {
///     assert_eq!(disk.unblock(|| "read").await.unwrap(), "read");
/// });
/// ```
pub struct Pool {
    pub(super) workers: Arc<Workers>,
}

impl Pool {
    /// A pool of at most `limit` threads. It starts with none.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn new(limit: usize) -> Pool {
        assert!(
            limit > 0,
            "a pool of 0 threads could run nothing: use 1 or more"
        );
        Pool {
            workers: Workers::new(limit),
        }
    }

    /// Like [`unblock`], on this pool.
    #[track_caller]
    pub fn unblock<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let site = Location::caller();
        with_core("`unblock`", |core| {
            let hold = ClockHold::new(core);
            let job = Job::start(&self.workers, core, site, work);
            let wait = async move {
                let _hold = hold;
                job.await.unwrap_or_else(|error| task::resume(error))
            };
            spawn_on(core, Cow::Borrowed("unblock"), wait, site)
        })
    }

    /// How many threads it has now, busy or not.
    pub fn threads(&self) -> usize {
        self.workers.threads()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.workers.retire();
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pool")
            .field("threads", &self.threads())
            .field("limit", &self.workers.limit)
            .finish()
    }
}
