//! What the thread is running now.

use std::cell::Cell;
use std::ptr;

use super::finally::Finally;
use super::header::RawTask;
use super::id::Word;

/// Operations that a coroutine may complete in one poll before it is made to yield.
pub(super) const OPERATIONS: u32 = 128;

#[derive(Clone)]
pub(super) struct Current {
    pub scheduler: Cell<*const ()>,
    pub task: Cell<Option<RawTask>>,
    /// The word in the waker that `task` is being polled with, or `NONE`.
    pub word: Cell<Word>,
    pub operations: Cell<u32>,
    /// Forced yields during this poll.
    pub refusals: Cell<u32>,
}

thread_local! {
    pub(super) static CURRENT: Current = const {
        Current {
            scheduler: Cell::new(ptr::null()),
            task: Cell::new(None),
            word: Cell::new(Word::NONE),
            operations: Cell::new(0),
            refusals: Cell::new(0),
        }
    };
}

#[inline]
pub(super) fn word() -> Word {
    CURRENT.with(|current| current.word.get())
}

#[inline]
pub(super) fn begin_task(task: RawTask, word: Word) {
    CURRENT.with(|current| {
        current.task.set(Some(task));
        current.word.set(word);
        current.operations.set(OPERATIONS);
        current.refusals.set(0);
    });
}

#[inline]
pub(super) fn end_task() {
    CURRENT.with(|current| {
        current.task.set(None);
        current.word.set(Word::NONE);
    });
}

/// Runs `f` with `scheduler` current and no task, then puts back what was there.
#[inline]
pub(super) fn scope<R>(scheduler: *const (), f: impl FnOnce() -> R) -> R {
    let outer = CURRENT.with(Current::clone);
    let _restore = Finally(|| {
        CURRENT.with(|current| {
            current.scheduler.set(outer.scheduler.get());
            current.task.set(outer.task.get());
            current.word.set(outer.word.get());
            current.operations.set(outer.operations.get());
            current.refusals.set(outer.refusals.get());
        });
    });
    CURRENT.with(|current| current.scheduler.set(scheduler));
    end_task();
    f()
}
