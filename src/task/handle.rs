//! Handles to one coroutine.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

use crate::kernel::{self, Join, JoinError, TaskId, budget};
use crate::watch::Watch;

/// Owns a coroutine's result. Await it to get that.
///
/// Dropping the handle detaches the coroutine, which runs on. A panic that no handle can see any
/// more goes to the executor's driver, so it is never lost.
///
/// # Cancel safety
///
/// Awaiting `&mut handle` can be given up at any time: the result stays in the handle.
pub struct JoinHandle<T>(pub(super) Join<T>);

impl<T> JoinHandle<T> {
    /// Cancels the coroutine: see [`Task::cancel`]. A result that it already has is kept.
    pub fn cancel(&self) {
        self.task().cancel();
    }

    /// Makes dropping the handle cancel the coroutine, instead of detaching it.
    #[must_use = "dropping the handle cancels the coroutine"]
    pub fn cancel_on_drop(self) -> Self {
        self.0.tie();
        self
    }

    /// Whether the coroutine has finished, panicked or been cancelled, and its future is gone.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The result, if the coroutine has ended and the result has not been taken.
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T, JoinError>> {
        self.0.try_take()
    }

    /// A watch that is ready once the coroutine has ended.
    pub fn exited(&self) -> Watch<'static> {
        self.task().exited()
    }

    /// A handle that can be cloned, and has no claim on the result.
    #[inline]
    pub fn task(&self) -> Task {
        Task::new(self.id())
    }

    /// The coroutine's id.
    #[inline]
    pub fn id(&self) -> TaskId {
        self.0.id()
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        budget::metered(cx, |cx| self.0.poll(cx))
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle")
            .field("id", &self.id())
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// A handle to a coroutine. It keeps neither the coroutine nor its executor alive.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Task {
    id: TaskId,
    _local: PhantomData<*const ()>,
}

impl Task {
    #[inline]
    fn new(id: TaskId) -> Task {
        Task {
            id,
            _local: PhantomData,
        }
    }

    /// Cancels the coroutine, unless it has ended. It is never polled again.
    ///
    /// Its future is dropped at once. If it is running, that happens right after its poll; inside
    /// [`with`](crate::with), when that returns, so that destructors can use `with` too. When
    /// destructors cancel each other more than 32 deep, the rest are dropped before the outermost
    /// `cancel` returns.
    pub fn cancel(&self) {
        kernel::cancel(self.id);
    }

    /// Whether the coroutine has finished, panicked or been cancelled, and its future is gone.
    pub fn is_finished(&self) -> bool {
        kernel::is_finished(self.id)
    }

    /// A watch that is ready once the coroutine has ended.
    pub fn exited(&self) -> Watch<'static> {
        Watch::exit(self.id)
    }

    /// The coroutine's id.
    #[inline]
    pub fn id(&self) -> TaskId {
        self.id
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task")
            .field("id", &self.id)
            .field("is_finished", &self.is_finished())
            .finish()
    }
}

/// The coroutine that is running.
///
/// # Panics
///
/// Outside a coroutine.
#[track_caller]
pub fn current() -> Task {
    try_current().expect(
        "`task::current` is only for use inside a coroutine: `task::try_current` works anywhere",
    )
}

/// The coroutine that is running, if any.
pub fn try_current() -> Option<Task> {
    kernel::current_task().map(Task::new)
}
