//! Whom a wait wakes, and how wakes are put off until the lists are whole (*Quiet*).

use std::cell::{Cell, UnsafeCell};
use std::panic::{self, AssertUnwindSafe};
use std::task::Waker;

use smallvec::SmallVec;

use super::id::Word;
use super::inbox::Inbox;
use super::scheduler::{self, call_host};
use super::{current, waker};

/// One wake, to be made later.
pub(super) enum Wake {
    /// A coroutine on this thread. It holds no waker, so it does not hide a deadlock.
    Own(Word),
    Foreign(Waker),
}

impl Wake {
    /// May run user code.
    #[inline]
    pub fn new(waker: &Waker) -> Wake {
        if waker::is_current(waker) {
            Wake::Own(current::word())
        } else {
            Wake::Foreign(waker.clone())
        }
    }

    /// May run user code.
    #[inline]
    pub fn run(self) {
        match self {
            Wake::Own(Word::NONE) => {}
            Wake::Own(word) => call_host(scheduler::wake_local(word).flatten()),
            Wake::Foreign(waker) => waker.wake(),
        }
    }
}

/// Whoever last polled a wait.
#[repr(C)]
pub(super) struct Waiter {
    /// The coroutine that was running then, whatever the waker was.
    pub owner: Cell<Word>,
    /// Set only if the waker was not that coroutine's own.
    foreign: UnsafeCell<Option<Waker>>,
}

impl Waiter {
    #[inline]
    pub const fn new() -> Waiter {
        Waiter {
            owner: Cell::new(Word::NONE),
            foreign: UnsafeCell::new(None),
        }
    }

    #[inline]
    fn foreign<R>(&self, f: impl FnOnce(&mut Option<Waker>) -> R) -> R {
        // SAFETY: Quiet: the callers below only look at the waker or move it.
        f(unsafe { &mut *self.foreign.get() })
    }

    /// Remembers the waker. Returns true if that ran user code, which may have fired the source.
    #[inline]
    #[must_use]
    pub fn listen(&self, waker: &Waker) -> bool {
        !self.listen_as_own(waker) && self.swap(waker)
    }

    /// Notes the running coroutine, and returns whether that is all there is to remember.
    #[inline(always)]
    pub fn listen_as_own(&self, waker: &Waker) -> bool {
        self.owner.set(current::word());
        waker::is_current(waker) && self.foreign(|old| old.is_none())
    }

    #[inline(never)]
    fn swap(&self, waker: &Waker) -> bool {
        if self.foreign(|old| old.as_ref().is_some_and(|old| old.will_wake(waker))) {
            return false;
        }
        let new = (!waker::is_current(waker)).then(|| waker.clone());
        drop(self.foreign(|old| std::mem::replace(old, new)));
        true
    }

    #[inline]
    pub fn take(&self) -> Wake {
        match self.foreign(|waker| if waker.is_some() { waker.take() } else { None }) {
            Some(waker) => Wake::Foreign(waker),
            None => Wake::Own(self.owner.get()),
        }
    }
}

/// Wakes gathered during a change to one or more sources.
///
/// Coroutines are queued at once, which runs no user code, until a foreign waker comes up: from
/// there on all wait for [`run`](Wakes::run), which keeps their order.
#[derive(Default)]
#[must_use = "gathered wakes must be run"]
pub struct Wakes(Option<Deferred>);

#[derive(Default)]
struct Deferred {
    wakes: SmallVec<[Wake; 8]>,
    hosts: SmallVec<[&'static Inbox; 2]>,
}

impl Wakes {
    #[inline(always)]
    pub(super) fn push(&mut self, wake: Wake) {
        match wake {
            Wake::Own(word)
                if self
                    .0
                    .as_ref()
                    .is_none_or(|deferred| deferred.wakes.is_empty()) =>
            {
                if let Some(Some(host)) = scheduler::wake_local(word) {
                    self.defer_host(host);
                }
            }
            wake => self.defer(wake),
        }
    }

    #[inline(never)]
    fn defer(&mut self, wake: Wake) {
        self.0.get_or_insert_default().wakes.push(wake);
    }

    #[cold]
    fn defer_host(&mut self, host: &'static Inbox) {
        self.0.get_or_insert_default().hosts.push(host);
    }

    /// Has a host step the executor of this coroutine, without waking it. False if that is gone.
    pub(super) fn rouse(&mut self, word: Word) -> bool {
        let call = scheduler::with_local(word, scheduler::Scheduler::rouse);
        if let Some(Some(host)) = call {
            self.defer_host(host);
        }
        call.is_some()
    }

    /// Makes every wake, even if some panic, and then resumes the first panic.
    #[inline]
    pub fn run(self) {
        if let Some(deferred) = self.0 {
            deferred.run();
        }
    }
}

impl Deferred {
    #[inline(never)]
    fn run(self) {
        // Dropping a payload is user code too, so all are kept until the last wake is made.
        let mut panics = Vec::new();
        for wake in self.wakes {
            panics.extend(panic::catch_unwind(AssertUnwindSafe(|| wake.run())).err());
        }
        for host in self.hosts {
            panics.extend(panic::catch_unwind(AssertUnwindSafe(|| host.wake_host())).err());
        }
        let first = panics.into_iter().next();
        if let Some(payload) = first {
            panic::resume_unwind(payload);
        }
    }
}
