//! The `Waker` of a coroutine: its word, and a vtable that looks the word up (*Local*).

use std::mem::ManuallyDrop;
use std::ptr;
use std::task::{RawWaker, RawWakerVTable, Waker};

use super::current::{self, CURRENT};
use super::header::LENT;
use super::id::Word;
use super::registry;
use super::scheduler::{self, call_host};

static VTABLE: RawWakerVTable = RawWakerVTable::new(on_clone, on_wake, on_wake_by_ref, on_drop);

/// The waker to poll a task with. It is not counted, so it must not be dropped.
#[inline]
pub(super) fn borrowed(word: Word) -> ManuallyDrop<Waker> {
    // SAFETY: Local: the vtable's functions are safe for any word, on any thread.
    ManuallyDrop::new(unsafe { Waker::new(ptr::without_provenance(word.0), &VTABLE) })
}

/// Whether this is the waker of the task that is being polled.
#[inline]
pub(super) fn is_current(waker: &Waker) -> bool {
    waker.data().addr() == current::word().0 && ptr::eq(waker.vtable(), &VTABLE)
}

/// `waker.wake_by_ref()`, without the indirect call for a coroutine that wakes itself.
#[inline]
pub fn wake_by_ref(waker: &Waker) {
    if is_current(waker) {
        wake_current()
    } else {
        waker.wake_by_ref()
    }
}

#[inline]
fn wake_current() {
    if let Some(task) = CURRENT.with(|current| current.task.get()) {
        call_host(scheduler::with_current(|scheduler| scheduler.schedule(task)).flatten());
    }
}

fn on_clone(data: *const ()) -> RawWaker {
    let word = Word(data.addr());
    let counted = scheduler::with_local(word, |scheduler| {
        scheduler.wakers.set(scheduler.wakers.get() + 1);
        if let Some(entry) = scheduler.table(|table| table.find(word))
            && !entry.task.is(LENT)
        {
            entry.task.set(LENT);
            scheduler.lenders.set(scheduler.lenders.get() + 1);
        }
    });
    if counted.is_none() {
        registry::address(word.executor()).post(None, 1);
    }
    RawWaker::new(data, &VTABLE)
}

fn on_wake(data: *const ()) {
    let word = Word(data.addr());
    if uncount(word) {
        call_host(scheduler::wake_local(word).flatten());
    } else {
        registry::address(word.executor()).post(Some(word.0), -1);
    }
}

fn on_wake_by_ref(data: *const ()) {
    let word = Word(data.addr());
    if word == current::word() {
        wake_current()
    } else {
        wake_other(word)
    }
}

#[inline(never)]
fn wake_other(word: Word) {
    match scheduler::wake_local(word) {
        Some(call) => call_host(call),
        None => registry::address(word.executor()).post(Some(word.0), 0),
    }
}

fn on_drop(data: *const ()) {
    let word = Word(data.addr());
    if !uncount(word) {
        registry::address(word.executor()).post(None, -1);
    }
}

/// Counts a drop, if the executor is on this thread.
fn uncount(word: Word) -> bool {
    scheduler::with_local(word, |scheduler| {
        scheduler.wakers.set(scheduler.wakers.get() - 1)
    })
    .is_some()
}
