//! The run queue and the task table: all that a wake needs.

use std::cell::{Cell, RefCell, UnsafeCell};

use super::current::CURRENT;
use super::header::{QUEUED, RawTask};
use super::id::Word;
use super::inbox::Inbox;
use super::random::Random;
use super::registry::{self, Address};
use super::table::Table;

/// A duty to call [`Inbox::wake_host`], which runs user code, once that is safe.
pub(super) type HostCall = Option<&'static Inbox>;

pub(super) struct Scheduler {
    head: Cell<Option<RawTask>>,
    /// Dangles while `head` is `None`.
    tail: Cell<Option<RawTask>>,
    pub pushed: Cell<u64>,
    pub popped: Cell<u64>,
    /// The run loop returns when `popped` reaches this.
    pub stop_at: Cell<u64>,
    /// The host has been told to wait. The queue is empty then.
    pub armed: Cell<bool>,
    /// Whether anyone is to be told when a step is needed. Only then is the inbox armed too.
    pub has_host: Cell<bool>,
    table: UnsafeCell<Table>,
    pub address: &'static Address,
    /// Waker clones less drops on this thread, not yet added to the inbox's count.
    pub wakers: Cell<isize>,
    /// Live tasks with the `LENT` flag.
    pub lenders: Cell<usize>,
    pub random: Random,
    /// With `shuffle`, the ready tasks that have been taken out of the queue to draw from.
    pub hat: Option<RefCell<Vec<RawTask>>>,
    pub random_receivers: bool,
}

impl Scheduler {
    pub fn new(
        address: &'static Address,
        first_serial: u64,
        seed: u64,
        shuffle: bool,
        random_receivers: bool,
    ) -> Self {
        Scheduler {
            head: Cell::new(None),
            tail: Cell::new(None),
            pushed: Cell::new(0),
            popped: Cell::new(0),
            stop_at: Cell::new(0),
            armed: Cell::new(false),
            has_host: Cell::new(false),
            table: UnsafeCell::new(Table::new(address.number, first_serial)),
            address,
            wakers: Cell::new(0),
            lenders: Cell::new(0),
            random: Random::new(seed),
            hat: shuffle.then(RefCell::default),
            random_receivers,
        }
    }

    /// Lends the table to `f`, which must neither run user code nor come back here (*Quiet*).
    #[inline(always)]
    pub fn table<R>(&self, f: impl FnOnce(&mut Table) -> R) -> R {
        // SAFETY: Local and Quiet: this is the only borrow.
        f(unsafe { &mut *self.table.get() })
    }

    /// Queues a task of this executor, unless it is queued.
    #[inline]
    #[must_use]
    pub fn schedule(&self, task: RawTask) -> HostCall {
        if task.is(QUEUED) {
            return None;
        }
        task.set(QUEUED);
        self.push(task)
    }

    /// Appends a task that has just been given the `QUEUED` flag.
    #[inline]
    #[must_use]
    pub fn push(&self, task: RawTask) -> HostCall {
        self.pushed.set(self.pushed.get() + 1);
        task.next.set(None);
        match (self.head.get(), self.tail.replace(Some(task))) {
            (Some(_), Some(last)) => {
                last.next.set(Some(task));
                None
            }
            _ => {
                self.head.set(Some(task));
                self.rouse()
            }
        }
    }

    /// Notes that a step is needed now.
    #[inline]
    #[must_use]
    pub fn rouse(&self) -> HostCall {
        if self.armed.get() {
            self.disarm()
        } else {
            None
        }
    }

    #[cold]
    fn disarm(&self) -> HostCall {
        self.armed.set(false);
        Some(&self.address.inbox).filter(|inbox| self.has_host.get() && inbox.disarm())
    }

    /// The caller takes over the queue's ownership, and must clear `QUEUED`.
    #[inline]
    pub fn pop(&self) -> Option<RawTask> {
        let task = self.head.get()?;
        self.head.set(task.next.get());
        self.popped.set(self.popped.get() + 1);
        Some(task)
    }

    /// With `shuffle`, leaves one ready task in the queue, chosen by the seed, and returns true.
    #[inline]
    pub fn draw(&self) -> bool {
        let Some(hat) = &self.hat else { return false };
        let mut hat = hat.borrow_mut();
        hat.extend(std::iter::successors(self.head.take(), |task| {
            task.next.get()
        }));
        if !hat.is_empty() {
            let index = self.random.below(hat.len());
            let task = hat.swap_remove(index);
            task.next.set(None);
            self.head.set(Some(task));
            self.tail.set(Some(task));
        }
        true
    }

    /// Makes the run loop return after the present poll.
    #[inline]
    pub fn interrupt(&self) {
        self.stop_at.set(0);
    }
}

#[inline]
pub(super) fn call_host(call: HostCall) {
    if let Some(inbox) = call {
        inbox.wake_host();
    }
}

/// Lends the current scheduler, if there is one.
#[inline(always)]
pub(super) fn with_current<R>(f: impl FnOnce(&Scheduler) -> R) -> Option<R> {
    // SAFETY: Current.
    unsafe { current().as_ref() }.map(f)
}

/// The scheduler of the executor with this number if it lives on this thread, else null.
#[inline]
pub(super) fn locate(number: usize) -> *const Scheduler {
    match with_current(|scheduler| scheduler.address.number == number) {
        Some(true) => current(),
        _ => registry::address(number).local().cast(),
    }
}

/// Lends the scheduler that `word` names, if it lives on this thread. `f` must run no user code,
/// which could drop the executor (*Quiet*).
#[inline]
pub(super) fn with_local<R>(word: Word, f: impl FnOnce(&Scheduler) -> R) -> Option<R> {
    // SAFETY: Local: a core leaves the registry before it is dropped, on this same thread. Quiet.
    unsafe { locate(word.executor()).as_ref() }.map(f)
}

/// Queues the task that `word` names, if it is alive. `None` if its executor is not on this thread.
#[inline(always)]
#[must_use]
pub(super) fn wake_local(word: Word) -> Option<HostCall> {
    // SAFETY: Current.
    if let Some(scheduler) = unsafe { current().as_ref() }
        && let Some(entry) = scheduler.table(|table| table.get(word))
    {
        return Some(scheduler.schedule(entry.task));
    }
    wake_elsewhere(word)
}

#[inline(always)]
fn current() -> *const Scheduler {
    CURRENT.with(|current| current.scheduler.get()).cast()
}

#[cold]
fn wake_elsewhere(word: Word) -> Option<HostCall> {
    with_local(word, |scheduler| {
        scheduler.schedule(scheduler.table(|table| table.find(word))?.task)
    })
}

/// A number in `0..bound`, from the current executor's seed.
#[inline]
pub fn pick(bound: usize) -> usize {
    thread_local! {
        static NO_EXECUTOR: Random = const { Random::new(0) };
    }
    with_current(|scheduler| scheduler.random.below(bound))
        .unwrap_or_else(|| NO_EXECUTOR.with(|random| random.below(bound)))
}
