//! Who waits for a task to end.
//!
//! The header has two words for them (*Staged*). They hold whoever awaits the join handle, or else
//! the list of exit watches. Only a task that has both at once keeps its joiner in the core.

use std::pin::Pin;
use std::task::{Context, Poll};

use super::core::{self, Core};
use super::header::{DISPLACED, JOINER, RawTask, WATCHED};
use super::id::{TaskId, Word};
use super::node::{List, Node};
use super::wake::{Wake, Wakes};

#[inline]
fn field<T>(task: RawTask) -> *mut T {
    const {
        assert!(size_of::<T>() <= size_of::<[usize; 2]>() && align_of::<T>() <= align_of::<usize>())
    };
    task.exit.get().cast()
}

/// The exit watches of a task. The reference is good until user code runs (*Quiet*).
fn watches(task: &RawTask) -> Option<&List> {
    // SAFETY: Staged.
    task.is(WATCHED).then(|| unsafe { &*field::<List>(*task) })
}

#[inline]
pub(super) fn take_joiner(task: RawTask) -> Option<Wake> {
    if task.is(JOINER) {
        task.clear(JOINER);
        // SAFETY: Staged: the flag was set, and is now clear.
        Some(unsafe { field::<Wake>(task).read() })
    } else if task.is(DISPLACED) {
        task.clear(DISPLACED);
        core::peek(task.word.get(), |core| {
            core.joiners.borrow_mut().remove(&task.id().serial)
        })?
    } else {
        None
    }
}

/// Gives a live task that has no joiner one.
#[inline]
pub(super) fn set_joiner(task: RawTask, joiner: Wake) {
    if watches(&task).is_some_and(|watches| !watches.is_empty()) {
        displace(task, joiner);
    } else {
        task.clear(WATCHED);
        task.set(JOINER);
        // SAFETY: Staged: the field holds nothing, or an empty list that nothing points to.
        unsafe { field::<Wake>(task).write(joiner) };
    }
}

#[cold]
fn displace(task: RawTask, joiner: Wake) {
    task.set(DISPLACED);
    core::peek(task.word.get(), |core| {
        core.joiners.borrow_mut().insert(task.id().serial, joiner)
    });
}

/// Lets go everyone who waits for a task that has ended.
pub(super) fn fire(task: RawTask, wakes: &mut Wakes) {
    take_joiner(task)
        .into_iter()
        .for_each(|joiner| wakes.push(joiner));
    watches(&task)
        .into_iter()
        .for_each(|watches| watches.fire_all(wakes));
    task.clear(WATCHED);
}

/// The coroutines that wait for a live task.
pub(super) fn waiters(core: &Core, task: RawTask) -> Vec<Word> {
    let own = |joiner: &Wake| {
        if let Wake::Own(word) = joiner {
            Some(*word)
        } else {
            None
        }
    };
    // SAFETY: Staged.
    let joiner = task
        .is(JOINER)
        .then(|| own(unsafe { &*field::<Wake>(task) }))
        .flatten();
    let displaced = core.joiners.borrow().get(&task.id().serial).and_then(own);
    let watchers = watches(&task)
        .into_iter()
        .flat_map(List::iter)
        .map(|node| node.waiter.owner.get());
    joiner
        .into_iter()
        .chain(displaced)
        .chain(watchers)
        .collect()
}

fn find(id: TaskId) -> Option<RawTask> {
    Some(
        core::peek(id.word, |core| {
            core.scheduler.table(|table| table.find_exact(id))
        })??
        .task,
    )
}

/// Whether a coroutine of this thread has ended and its future is gone.
pub fn is_finished(id: TaskId) -> bool {
    find(id).is_none()
}

pub fn poll_exit(id: TaskId, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
    let Some(task) = find(id) else {
        return Poll::Ready(());
    };
    if !task.is(WATCHED) {
        take_joiner(task)
            .into_iter()
            .for_each(|joiner| displace(task, joiner));
        task.set(WATCHED);
        // SAFETY: Staged: the field is empty.
        unsafe { field::<List>(task).write(List::new()) };
    }
    // SAFETY: Staged. Linked: the list stays in the header until `fire` has emptied it. It is not
    // borrowed while the node takes its waker, which may end the task (Quiet).
    unsafe { &*field::<List>(task) }.join(node, 0);
    node.listen(cx)
}
