//! How a task leaves its executor: by finishing, by panicking, or by being dropped.

use std::panic::{self, AssertUnwindSafe};

use super::core::Core;
use super::failure::{JoinError, Panic, Payload};
use super::header::{
    CANCELLED, DISPLACED, DONE, DROPPED, HANDLE, JOINER, LENT, PANIC, QUEUED, ROOT, RUNNING,
    RawTask, WATCHED,
};
use super::wake::Wakes;
use super::{current, exit, gate};

/// Takes a `RUNNING` task whose future is gone out of the table, and wakes whoever waits for it.
/// The caller does not use the task again.
#[inline(always)]
pub(super) fn finish(core: &Core, task: RawTask) {
    current::end_task();
    core.scheduler.table(|table| table.remove(task));
    task.clear(RUNNING);
    task.set(DONE);
    if task.is(JOINER | DISPLACED | WATCHED | ROOT | LENT) {
        return finish_watched(core, task);
    }
    // SAFETY: Owned: the table has let go.
    unsafe { task.release() };
}

#[inline(never)]
fn finish_watched(core: &Core, task: RawTask) {
    if task.is(LENT) {
        core.scheduler.lenders.set(core.scheduler.lenders.get() - 1);
    }
    if task.is(ROOT) {
        core.interrupt();
    }
    let mut wakes = Wakes::default();
    exit::fire(task, &mut wakes);
    // SAFETY: Owned: the table has let go, and no user code has run since.
    unsafe { task.release() };
    core.contain(|| wakes.run());
}

/// Drops the future of a `RUNNING` task, unless it is gone.
fn drop_future(task: RawTask) -> Option<Payload> {
    if task.is(DROPPED) {
        return None;
    }
    task.set(DROPPED);
    // SAFETY: Staged: the caller has set `RUNNING`, and `DROPPED` was clear.
    panic::catch_unwind(AssertUnwindSafe(|| unsafe {
        (task.vtable.drop_future)(task)
    }))
    .err()
}

/// Ends a `RUNNING` task that has no output, given the panic of its poll if that is why.
#[inline(never)]
pub(super) fn abort(core: &Core, task: RawTask, payload: Option<Payload>) {
    task.set(CANCELLED);
    let in_destructor = drop_future(task);
    if payload.is_none() && in_destructor.is_none() {
        return finish(core, task);
    }
    let mut unseen = Vec::new();
    let site = core
        .scheduler
        .table(|table| table.get(task.word.get()))
        .expect("a running task is in the table")
        .site;
    for payload in payload.into_iter().chain(in_destructor) {
        let panic = Panic::new(payload, task.name(), site);
        if task.is(HANDLE) && !task.is(PANIC) {
            task.set(PANIC);
            // SAFETY: Staged: the future is gone, and left no output.
            unsafe { task.stage::<Box<Panic>>().write(panic) };
        } else {
            unseen.push(JoinError {
                id: Some(task.id()),
                panic: Some(panic),
            });
        }
    }
    finish(core, task);
    unseen.into_iter().for_each(|error| core.report(error));
}

/// Drops a live task that is not running, with its executor current.
pub(super) fn drop_now(core: &Core, task: RawTask) {
    assert!(!task.is(RUNNING | DONE));
    core.enter(|| {
        task.set(RUNNING);
        current::begin_task(task, task.word.get());
        abort(core, task, None);
    });
}

/// Gives up the queue's ownership of a task that has been popped and is not to be polled.
#[cold]
pub(super) fn skip(core: &Core, task: RawTask) {
    core.skipped.set(core.skipped.get() + 1);
    task.clear(QUEUED);
    // SAFETY: Owned: the queue has let go.
    unsafe { task.release() };
}

/// This may be the one executor that was asked to pass on an unclaimed grant. Returns whether any
/// moved, which runs user code.
fn last_sweep(core: &Core) -> bool {
    let mut moved = true;
    core.contain(|| moved = core.enter(|| gate::sweep(true)));
    moved
}

/// Drops every task, oldest first, and then those that the destructors have spawned.
pub(super) fn drop_all(core: &Core) {
    // The host has nothing left to step.
    core.disarm();
    while core.live_tasks() > 0 || last_sweep(core) {
        let mut ids: Vec<_> = core
            .scheduler
            .table(|table| table.iter().map(|entry| entry.task.id()).collect());
        ids.sort_unstable();
        for id in ids {
            if let Some(entry) = core.scheduler.table(|table| table.find_exact(id)) {
                drop_now(core, entry.task);
            }
        }
    }
    while !core.is_dry() {
        core.scheduler.draw();
        core.scheduler
            .pop()
            .into_iter()
            .for_each(|task| skip(core, task));
    }
}
