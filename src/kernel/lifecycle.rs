//! Polling tasks and cancelling them.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};

use super::core::Core;
use super::current::{self, CURRENT};
use super::ending;
use super::finally::Finally;
use super::header::{CANCELLED, DONE, QUEUED, RUNNING, RawTask};
use super::id::TaskId;
use super::owner::CoreRef;

/// Destructors that cancel nest this deep. Further ones wait for the outermost, so that a chain of
/// any length is cancelled in bounded stack.
const NESTED_CANCELS: usize = 32;

struct Cancels {
    /// How many `with` calls are open.
    with_depth: Cell<usize>,
    nested: Cell<usize>,
    /// Some doomed task can be dropped once fewer `with` calls than this are open. Zero if there is none.
    due_below: Cell<usize>,
    /// Cancelled tasks whose futures could not be dropped yet.
    doomed: RefCell<ManuallyDrop<VecDeque<TaskId>>>,
}

thread_local! {
    static CANCELS: Cancels = const {
        Cancels { with_depth: Cell::new(0), nested: Cell::new(0), due_below: Cell::new(0), doomed: RefCell::new(ManuallyDrop::new(VecDeque::new())) }
    };
}

/// The coroutine that is being polled or dropped.
#[inline]
pub fn current_task() -> Option<TaskId> {
    CURRENT
        .with(|current| current.task.get())
        .map(|task| task.id())
}

/// The cancels that are under way around a step. They wait for its end, and do not hold up its own.
struct SetAside {
    nested: usize,
    due_below: usize,
    doomed: VecDeque<TaskId>,
}

impl SetAside {
    #[cold]
    fn new() -> SetAside {
        CANCELS.with(|cancels| SetAside {
            nested: cancels.nested.take(),
            due_below: cancels.due_below.take(),
            doomed: ManuallyDrop::into_inner(cancels.doomed.take()),
        })
    }
}

impl Drop for SetAside {
    #[cold]
    fn drop(&mut self) {
        CANCELS.with(|cancels| {
            cancels.nested.set(self.nested);
            cancels.due_below.update(|due| due.max(self.due_below));
            let mut doomed = cancels.doomed.borrow_mut();
            self.doomed.append(&mut doomed);
            std::mem::swap(&mut **doomed, &mut self.doomed);
        });
    }
}

impl Core {
    /// Runs a step or a `block_on`: `f`, with this executor current.
    #[inline]
    pub fn drive<R>(&self, f: impl FnOnce() -> R) -> R {
        // A `with` around the whole step does not hold up the cancels inside it.
        let (depth, busy) = CANCELS.with(|cancels| {
            let busy = cancels.nested.get() | cancels.due_below.get();
            (cancels.with_depth.get(), busy != 0)
        });
        let _outer = busy.then(SetAside::new);
        let outer = self.with_depth.replace(depth);
        let _restore = Finally(|| self.with_depth.set(outer));
        self.enter(f)
    }

    /// Polls ready tasks in order: at most `limit`, and fewer if interrupted. Call it directly
    /// inside [`drive`](Core::drive).
    pub fn run(&self, limit: u64) {
        let scheduler = &self.scheduler;
        let is_driven = |current: &current::Current| {
            std::ptr::addr_eq(current.scheduler.get(), self) && current.task.get().is_none()
        };
        assert!(CURRENT.with(is_driven));
        scheduler
            .stop_at
            .set(scheduler.popped.get() + if scheduler.draw() { 1 } else { limit });
        let mut word = self.last_polled.get();
        while scheduler.popped.get() < scheduler.stop_at.get()
            && let Some(task) = scheduler.pop()
        {
            if task.is(DONE | CANCELLED | RUNNING) {
                ending::skip(self, task);
                continue;
            }
            task.clear(QUEUED);
            task.set(RUNNING);
            word = task.word.get();
            // SAFETY: Staged: the task is live, and this call has set `RUNNING`.
            let poll = || unsafe { (task.vtable.poll)(task) };
            match panic::catch_unwind(AssertUnwindSafe(poll)) {
                Ok(false) if !task.is(CANCELLED) => task.clear(RUNNING),
                Ok(false) => ending::abort(self, task, None),
                Ok(true) => ending::finish(self, task),
                Err(payload) => ending::abort(self, task, Some(payload)),
            }
        }
        current::end_task();
        self.last_polled.set(word);
    }
}

/// Cancels a coroutine of this thread, if it is still alive.
pub fn cancel(id: TaskId) {
    if let Some((core, task)) = find(id)
        && !task.is(CANCELLED)
    {
        task.set(CANCELLED);
        // The run loop drops a running task after its poll.
        if !task.is(RUNNING) && drop_or_defer(&core, task) {
            drop_doomed();
        }
    }
}

fn find(id: TaskId) -> Option<(CoreRef, RawTask)> {
    let core = CoreRef::of(id)?;
    let task = core.scheduler.table(|table| table.find_exact(id))?.task;
    Some((core, task))
}

/// Returns whether the task was dropped.
fn drop_or_defer(core: &Core, task: RawTask) -> bool {
    CANCELS.with(|cancels| {
        if cancels.with_depth.get() > core.with_depth.get()
            || cancels.nested.get() >= NESTED_CANCELS
        {
            cancels.doomed.borrow_mut().push_back(task.id());
            let due_below = core.with_depth.get() + 1;
            cancels.due_below.update(|due| due.max(due_below));
            return false;
        }
        cancels.nested.set(cancels.nested.get() + 1);
        let _nested = Finally(|| cancels.nested.set(cancels.nested.get() - 1));
        ending::drop_now(core, task);
        true
    })
}

#[inline]
fn drop_doomed() {
    if CANCELS.with(|cancels| {
        cancels.with_depth.get() < cancels.due_below.get() && cancels.nested.get() == 0
    }) {
        drop_doomed_in_order();
    }
}

#[cold]
fn drop_doomed_in_order() {
    CANCELS.with(|cancels| {
        // Those that an open `with` still holds up go round once and stay.
        let mut held_up = 0;
        while held_up < cancels.doomed.borrow().len() {
            let next = cancels.doomed.borrow_mut().pop_front();
            if let Some((core, task)) = next.and_then(find) {
                held_up = if task.is(RUNNING) || drop_or_defer(&core, task) {
                    0
                } else {
                    held_up + 1
                };
            }
        }
        let left = if held_up > 0 {
            cancels.with_depth.get()
        } else {
            0
        };
        cancels.due_below.set(left);
        cancels.doomed.borrow_mut().shrink_to(1024);
    });
}

/// Returns the memory of the thread's list of put-off cancels, if it is empty.
pub fn trim_cancels() {
    CANCELS.with(|cancels| cancels.doomed.borrow_mut().shrink_to_fit());
}

/// Puts off cancels while it lives, so that destructors find what is lent unborrowed.
pub(super) struct HoldCancels(());

impl HoldCancels {
    #[inline]
    pub fn new() -> HoldCancels {
        CANCELS.with(|cancels| cancels.with_depth.set(cancels.with_depth.get() + 1));
        HoldCancels(())
    }
}

impl Drop for HoldCancels {
    #[inline]
    fn drop(&mut self) {
        CANCELS.with(|cancels| cancels.with_depth.set(cancels.with_depth.get() - 1));
        drop_doomed();
    }
}
