//! The owner of a task's result.

use std::marker::PhantomData;
use std::panic::Location;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};

use super::cell::{self, Name};
use super::core::{Core, try_with_core};
use super::failure::{JoinError, Panic};
use super::header::{
    DISPLACED, DONE, DROPPED, HANDLE, JOINER, OUTPUT, PANIC, ROOT, RawTask, TAKEN, TIED,
};
use super::id::{TaskId, Word};
use super::owner::CoreRef;
use super::scheduler::call_host;
use super::wake::Wake;
use super::{ending, exit, lifecycle};

/// Owns the `HANDLE` flag of a task whose output is a `T`.
pub struct Join<T> {
    task: RawTask,
    _output: PhantomData<T>,
}

impl<T> Unpin for Join<T> {}

impl<T> Join<T> {
    #[inline]
    pub fn spawn<F>(
        core: &Core,
        future: F,
        name: impl Name,
        site: &'static Location<'static>,
    ) -> Join<T>
    where
        F: Future<Output = T> + 'static,
    {
        // SAFETY: the future is `'static`, and the output lives no longer than the handle or the poll.
        let (task, call) = unsafe { cell::spawn(core, future, name, site) };
        let join = Join {
            task,
            _output: PhantomData,
        };
        call_host(call);
        join
    }

    /// The handle of a coroutine that found its executor gone.
    #[cold]
    pub fn cancelled() -> Join<T> {
        static SERIALS: Mutex<u64> = Mutex::new(0);
        let mut serial = SERIALS.lock().unwrap_or_else(PoisonError::into_inner);
        *serial += 1;
        let id = TaskId {
            word: Word::new(0, *serial, 0),
            serial: *serial,
        };
        Join {
            task: cell::allocate::<std::future::Pending<()>, ()>(id, DONE | DROPPED, ()),
            _output: PhantomData,
        }
    }

    #[inline]
    pub fn id(&self) -> TaskId {
        self.task.id()
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.task.is(DONE)
    }

    /// Makes dropping the handle cancel the task.
    #[inline]
    pub fn tie(&self) {
        self.task.set(TIED);
    }

    /// The result, once.
    #[inline]
    pub fn try_take(&mut self) -> Option<Result<T, JoinError>> {
        let task = self.task;
        if !task.is(DONE) || task.is(TAKEN) {
            return None;
        }
        let (has_output, has_panic) = (task.is(OUTPUT), task.is(PANIC));
        task.clear(OUTPUT | PANIC);
        task.set(TAKEN);
        // SAFETY: Staged: the flag was set, and is now clear.
        Some(unsafe {
            match has_output {
                true => Ok(task.stage::<T>().read()),
                false => Err(JoinError {
                    id: Some(task.id()),
                    panic: has_panic.then(|| task.stage::<Box<Panic>>().read()),
                }),
            }
        })
    }

    #[inline]
    pub fn poll(&mut self, cx: &Context<'_>) -> Poll<Result<T, JoinError>> {
        if let Some(result) = self.try_take() {
            return Poll::Ready(result);
        }
        listen(self.task, cx);
        Poll::Pending
    }

    #[inline(never)]
    fn drop_slowly(&mut self) {
        /// Lets go of the task even if user code panics.
        struct Release<'a, T>(&'a mut Join<T>);

        impl<T> Drop for Release<'_, T> {
            fn drop(&mut self) {
                let (task, result) = (self.0.task, self.0.try_take());
                let joiner = exit::take_joiner(task);
                task.clear(HANDLE);
                // SAFETY: Owned: the handle has let go. Staged: it has emptied the stage.
                unsafe { task.release() };
                drop(joiner);
                if let Some(Err(error)) = result
                    && error.is_panic()
                {
                    report_unseen(error);
                }
            }
        }

        let this = Release(self);
        if this.0.task.is(TIED) && !this.0.is_finished() {
            lifecycle::cancel(this.0.id());
        }
    }
}

fn listen(task: RawTask, cx: &Context<'_>) {
    assert!(
        !task.is(TAKEN),
        "a `JoinHandle` was polled after it had given its result"
    );
    // Cloning a waker is user code, which may end the task.
    let joiner = Wake::new(cx.waker());
    if task.is(DONE) {
        return joiner.run();
    }
    let previous = exit::take_joiner(task);
    exit::set_joiner(task, joiner);
    drop(previous);
}

/// Hands a panic to the coroutine's executor or, if that is gone, to the current one.
#[cold]
fn report_unseen(error: JoinError) {
    match error.id.and_then(CoreRef::of) {
        Some(core) => core.report(error),
        None => try_with_core(|core| {
            core.into_iter()
                .zip([error])
                .for_each(|(core, error)| core.report(error))
        }),
    }
}

impl<T> Drop for Join<T> {
    #[inline]
    fn drop(&mut self) {
        let task = self.task;
        if task.is(OUTPUT | PANIC | JOINER | DISPLACED | TIED) {
            return self.drop_slowly();
        }
        task.clear(HANDLE);
        // SAFETY: Owned: the handle has let go. Staged: the flags say that it leaves nothing behind.
        unsafe { task.release() };
    }
}

/// Spawns a future that may borrow, and calls `drive` to run it. The future is dropped by the time
/// that this returns or unwinds.
pub fn with_root<F: Future, R>(
    core: &Core,
    future: F,
    site: &'static Location<'static>,
    drive: impl FnOnce(&dyn Fn() -> bool) -> R,
) -> (R, Option<Result<F::Output, JoinError>>) {
    struct Root<'a, T>(&'a Core, Join<T>);

    impl<T> Drop for Root<'_, T> {
        fn drop(&mut self) {
            // It is not running: any poll of it began, and so ended, inside `drive`.
            if !self.1.is_finished() {
                ending::drop_now(self.0, self.1.task);
            }
        }
    }

    // SAFETY: `Root`, which nobody can leak, drops the future and the output.
    let (task, call) =
        unsafe { cell::spawn(core, future, std::borrow::Cow::Borrowed("block_on"), site) };
    task.set(ROOT);
    let mut root = Root(
        core,
        Join::<F::Output> {
            task,
            _output: PhantomData,
        },
    );
    call_host(call);
    let outcome = drive(&|| root.1.is_finished());
    (outcome, root.1.try_take())
}
