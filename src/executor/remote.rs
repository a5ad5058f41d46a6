//! Reaching an executor from other threads.

use std::fmt;
use std::panic::Location;

use crate::kernel::{self, Core, Mailbox, TaskId, with_core};
use crate::task::spawn_on;

/// Spawns on an executor, or cancels its coroutines, from any thread.
///
/// It does not keep the executor alive. While one exists the executor reports no deadlock, since
/// work may still come.
///
/// ```
/// use std::rc::Rc;
///
/// let executor = rondel::Executor::new();
/// let remote = executor.remote();
/// let (tx, rx) = std::sync::mpsc::channel();
/// std::thread::spawn(move || {
///     // The closure crosses threads. The future that it makes need not be `Send`.
///     remote.spawn(move || async move { tx.send(*Rc::new(7)).unwrap() }).unwrap();
/// })
/// .join()
/// .unwrap();
///
/// executor.tick();
/// assert_eq!(rx.try_recv(), Ok(7));
/// ```
#[derive(Clone)]
pub struct Remote(Mailbox);

/// The executor is gone.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct RemoteError;

impl Remote {
    pub(super) fn new(core: &Core) -> Remote {
        Remote(Mailbox::new(core))
    }

    /// A remote for the current executor.
    ///
    /// # Panics
    ///
    /// With no current executor.
    #[track_caller]
    pub fn current() -> Remote {
        with_core("`Remote::current`", Remote::new)
    }

    /// Has the executor's thread call `make` and spawn the future, detached. Spawns from one thread
    /// keep their order. If the executor is dropped first, so is `make`.
    #[track_caller]
    pub fn spawn<F>(&self, make: impl FnOnce() -> F + Send + 'static) -> Result<(), RemoteError>
    where
        F: IntoFuture<IntoFuture: 'static>,
    {
        let site = Location::caller();
        self.post(move |core| drop(spawn_on(core, (), make().into_future(), site)))
    }

    /// Has the executor [cancel](crate::Executor::cancel) a coroutine.
    pub fn cancel(&self, id: TaskId) -> Result<(), RemoteError> {
        self.post(move |core| {
            if core.has_spawned(id) {
                kernel::cancel(id);
            }
        })
    }

    /// Whether the executor is gone.
    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn post(&self, job: impl FnOnce(&Core) + Send + 'static) -> Result<(), RemoteError> {
        self.0
            .post(Box::new(|| with_core("a posted job", job)))
            .map_err(|_| RemoteError)
    }
}

impl fmt::Debug for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Remote")
            .field("is_closed", &self.is_closed())
            .finish()
    }
}

impl fmt::Display for RemoteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the executor is gone")
    }
}

impl std::error::Error for RemoteError {}
