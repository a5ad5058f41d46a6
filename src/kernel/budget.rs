//! Makes a coroutine whose operations are always ready yield now and then.

use std::task::{Context, Poll};

use super::current::{CURRENT, OPERATIONS};
use super::id::Word;

/// After each of the first refusals of a poll one operation is let through, so that a busy branch
/// of a join does not starve the branches after it.
const LENIENT: u32 = 32;
/// A caller that is still polling after this many is another crate's `block_on`, which never
/// returns to the executor for a new budget.
const CYCLE: u32 = 96;

/// Polls an operation, unless the coroutine must yield first. Only completing one costs budget.
#[inline(always)]
pub fn metered<T>(cx: &mut Context<'_>, poll: impl FnOnce(&mut Context<'_>) -> Poll<T>) -> Poll<T> {
    std::task::ready!(admit(cx));
    charge(poll(cx))
}

/// Pending if the coroutine must yield before its next operation.
#[inline(always)]
pub fn admit(cx: &mut Context<'_>) -> Poll<()> {
    let spent = CURRENT.with(|current| current.operations.get()) == 0;
    if spent && refuse(cx) {
        Poll::Pending
    } else {
        Poll::Ready(())
    }
}

/// Counts an operation if it has completed.
#[inline(always)]
pub fn charge<T>(result: Poll<T>) -> Poll<T> {
    if result.is_ready() {
        CURRENT.with(|current| {
            current
                .operations
                .set(current.operations.get().saturating_sub(1))
        });
    }
    result
}

/// Changes whenever an operation is made to yield.
#[inline]
pub fn refusals() -> u32 {
    CURRENT.with(|current| current.refusals.get())
}

#[cold]
fn refuse(cx: &mut Context<'_>) -> bool {
    let refused = CURRENT.with(|current| {
        if current.word.get() == Word::NONE {
            current.operations.set(u32::MAX);
            return false;
        }
        current.refusals.set(current.refusals.get().wrapping_add(1));
        current
            .operations
            .set(match current.refusals.get() % CYCLE {
                0 => OPERATIONS,
                1..=LENIENT => 1,
                _ => 0,
            });
        true
    });
    if refused {
        cx.waker().wake_by_ref();
    }
    refused
}
