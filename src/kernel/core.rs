//! Everything that one executor owns.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeMap, VecDeque};
use std::pin::Pin;
use std::ptr;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::clock::{Clock, Instant};
use super::current::{self, CURRENT};
use super::driver::Driver;
use super::failure::JoinError;
use super::id::Word;
use super::inbox::{Hook, Outlook, Parked};
use super::node::{List, Node};
use super::random::Random;
use super::scheduler::{self, Scheduler, call_host};
use super::spin::spin_until;
use super::wake::{Wake, Wakes};
use super::wheel::Wheel;
use super::{pool, registry};

#[derive(Clone, Default)]
pub struct Options {
    pub virtual_clock: bool,
    pub seed: u64,
    pub shuffle: bool,
    pub random_receivers: bool,
    pub on_wake: Option<Hook>,
}

/// It exists only inside an `Rc`, so its lists never move.
#[repr(C)]
pub struct Core {
    /// First, so that a pointer to it is a pointer to the core (*Current*).
    pub(super) scheduler: Scheduler,
    pub clock: Clock,
    pub(super) timers: Box<Wheel>,
    pub frame_waiters: List,
    pub conditions: List,
    /// Each node's value is the round in which it began to wait.
    pub idlers: List,
    pub round: Cell<u64>,
    /// The clock time between the last two frames.
    pub frame_nanos: Cell<u64>,
    /// A condition has come true, so the others are worth testing again.
    pub condition_met: Cell<bool>,
    /// Jobs on other threads that are sure to end in a wake. A virtual clock waits for them.
    pub jobs_out: Cell<usize>,
    /// Queue entries that were dropped without a poll.
    pub(super) skipped: Cell<u64>,
    pub(super) last_polled: Cell<Word>,
    /// How many `with` calls were open when the running step began.
    pub(super) with_depth: Cell<usize>,
    /// The joiners of tasks with the `DISPLACED` flag, by serial number.
    pub(super) joiners: RefCell<BTreeMap<u64, Wake>>,
    pub(super) first_serial: u64,
    failures: RefCell<VecDeque<JoinError>>,
    /// When the host, while armed, is going to step anyway.
    promised: Cell<Instant>,
    /// The buffer that is swapped with the inbox's.
    words: Cell<Vec<usize>>,
    /// The last park ended in mail, so more may be close behind.
    conversing: Cell<bool>,
    driver: OnceCell<Rc<dyn Driver>>,
    /// Apart from the scheduler's, so that a simulation's numbers do not depend on how it waits.
    user_random: Random,
    _pool: pool::Lease,
}

impl Core {
    pub(super) fn new(options: Options) -> Rc<Core> {
        let clock = Clock::new(!options.virtual_clock);
        let has_host = options.on_wake.is_some();
        let (address, first_serial) = registry::claim(options.on_wake);
        let core = Rc::new(Core {
            scheduler: Scheduler::new(
                address,
                first_serial,
                Random::new(options.seed).next(),
                options.shuffle,
                options.random_receivers,
            ),
            clock,
            timers: Wheel::new(address.number),
            frame_waiters: List::new(),
            conditions: List::new(),
            idlers: List::new(),
            round: Cell::new(0),
            frame_nanos: Cell::default(),
            condition_met: Cell::new(false),
            jobs_out: Cell::new(0),
            skipped: Cell::new(0),
            last_polled: Cell::new(Word::NONE),
            with_depth: Cell::new(0),
            joiners: RefCell::default(),
            first_serial,
            failures: RefCell::default(),
            promised: Cell::new(Instant::NEVER),
            words: Cell::default(),
            conversing: Cell::new(false),
            driver: OnceCell::new(),
            user_random: Random::new(Random::new(!options.seed).next()),
            _pool: pool::Lease::new(),
        });
        address.settle(Rc::as_ptr(&core).cast());
        core.scheduler.has_host.set(has_host);
        core.arm(Instant::NEVER);
        core
    }

    /// Makes this executor current while `f` runs.
    #[inline]
    pub fn enter<R>(&self, f: impl FnOnce() -> R) -> R {
        current::scope(ptr::from_ref(self).cast(), f)
    }

    pub fn live_tasks(&self) -> usize {
        self.scheduler.table(|table| table.len())
    }

    /// How many entries have left the run queue so far, and how many have joined it.
    #[inline]
    pub fn queue_marks(&self) -> (u64, u64) {
        (self.scheduler.popped.get(), self.scheduler.pushed.get())
    }

    #[inline]
    pub fn is_dry(&self) -> bool {
        self.scheduler.popped.get() == self.scheduler.pushed.get()
    }

    #[inline]
    pub fn polls(&self) -> u64 {
        self.scheduler.popped.get() - self.skipped.get()
    }

    /// Makes the run loop look around after the present poll.
    pub fn interrupt(&self) {
        self.scheduler.interrupt();
    }

    pub fn random_u64(&self) -> u64 {
        self.user_random.next()
    }

    /// Waits on one of this core's own lists.
    #[inline]
    pub fn poll_list(&self, list: &List, node: Pin<&Node>, cx: &Context<'_>) -> Poll<()> {
        let poll = list.poll_fired(node, cx, self.round.get());
        if poll.is_pending() {
            call_host(self.scheduler.rouse());
        }
        poll
    }

    /// Wakes up to `limit` of the timers that are due at `now`, in order.
    #[inline]
    pub fn fire_timers(&self, now: Instant, limit: u64, wakes: &mut Wakes) {
        self.timers.fire(now.0, limit, wakes);
    }

    #[inline]
    pub fn has_timers(&self) -> bool {
        self.timers.has_timers()
    }

    /// When to look at the timers again. Never later than the earliest deadline.
    #[inline]
    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.next_deadline(self.clock.seen().0).map(Instant)
    }

    /// Tells a waiting host about a timer that is due before its next step.
    #[inline]
    pub(super) fn announce(&self, deadline: Instant) {
        if self.scheduler.armed.get() && deadline < self.promised.get() {
            call_host(self.scheduler.rouse());
        }
    }

    /// Queues a failure that no handle can see, for the running or next step.
    pub fn report(&self, error: JoinError) {
        self.failures.borrow_mut().push_back(error);
        self.scheduler.interrupt();
        call_host(self.scheduler.rouse());
    }

    #[inline]
    pub fn has_failures(&self) -> bool {
        !self.failures.borrow().is_empty()
    }

    pub fn take_failure(&self) -> Option<JoinError> {
        let mut failures = self.failures.borrow_mut();
        let failure = failures.pop_front();
        if failures.is_empty() {
            failures.shrink_to(4);
        }
        failure
    }

    #[inline]
    pub fn has_mail(&self) -> bool {
        self.scheduler.address.inbox.has_mail()
    }

    /// Makes the wakes, and runs the jobs, that other threads have posted.
    pub fn read_mail(&self) {
        let mut words = self.words.take();
        let jobs = self.scheduler.address.inbox.collect(&mut words);
        words.drain(..).for_each(|word| Wake::Own(Word(word)).run());
        words.shrink_to(4096);
        self.words.set(words);
        jobs.into_iter().for_each(|job| self.contain(job));
    }

    /// Runs `f`, and reports its panic instead of unwinding.
    #[inline]
    #[track_caller]
    pub(super) fn contain(&self, f: impl FnOnce()) {
        if let Err(payload) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(f)) {
            self.report(JoinError::from_panic(payload));
        }
    }

    /// Has the host called at the first thing that needs a step before `promised`. The queue must
    /// be dry. Fails if there is mail.
    #[inline]
    pub fn arm(&self, promised: Instant) -> bool {
        let scheduler = &self.scheduler;
        let armed = if scheduler.has_host.get() {
            scheduler.address.inbox.arm()
        } else {
            !self.has_mail()
        };
        self.promised.set(promised);
        scheduler.armed.set(armed);
        armed
    }

    /// If it is plain that nothing has happened since `arm` and nothing is due at `now`, the next
    /// deadline. Frame waiters and conditions are not looked at.
    #[inline(always)]
    pub fn resting_until(&self, now: Instant) -> Option<Instant> {
        let next = self.timers.known_next();
        (self.scheduler.armed.get()
            && now.0 < next
            && !self.has_mail()
            && self.driver.get().is_none())
        .then_some(Instant(next))
    }

    /// Returns when the host was going to step, if it has not been called yet.
    #[inline]
    pub fn disarm(&self) -> Option<Instant> {
        self.scheduler.rouse().map(|_| self.promised.get())
    }

    pub fn wake_host(&self) {
        self.scheduler.address.inbox.wake_host();
    }

    /// The driver, if it has anything to watch.
    #[inline]
    pub fn active_driver(&self) -> Option<&dyn Driver> {
        self.driver
            .get()
            .map(|driver| &**driver)
            .filter(|driver| driver.is_active())
    }

    /// The driver, if an event of its could wake anyone.
    #[inline]
    pub fn awaited_driver(&self) -> Option<&dyn Driver> {
        self.active_driver().filter(|driver| driver.is_awaited())
    }

    /// The driver, made on first use together with what interrupts its wait from any thread.
    #[cfg(feature = "net")]
    pub fn driver<D: Driver>(
        &self,
        make: impl FnOnce() -> std::io::Result<(D, Hook)>,
    ) -> std::io::Result<Rc<D>> {
        if self.driver.get().is_none() {
            let (driver, interrupt) = make()?;
            self.scheduler.address.inbox.set_interrupt(interrupt);
            self.scheduler.has_host.set(true);
            self.driver.get_or_init(|| Rc::new(driver));
        }
        let driver = self
            .driver
            .get()
            .map(|driver| Rc::clone(driver) as Rc<dyn std::any::Any>);
        Ok(driver
            .and_then(|driver| driver.downcast().ok())
            .expect("an executor has one kind of driver"))
    }

    /// Blocks the thread until there may be something to do.
    pub fn park(&self, timeout: Option<Duration>) -> Parked {
        let inbox = &self.scheduler.address.inbox;
        if let Some(driver) = self.awaited_driver() {
            inbox.park_in_driver(|| driver.poll(timeout));
            return Parked::Woken;
        }
        if self.conversing.get() {
            // Even in vain it returns, so that the caller works out its timeout again.
            self.conversing.set(spin_until(|| inbox.has_mail()));
            return Parked::Woken;
        }
        let outlook = Outlook {
            wakers: self.scheduler.wakers.take(),
            lent: self.scheduler.lenders.get() > 0,
            expecting: self.jobs_out.get() > 0,
        };
        let parked = inbox.park(timeout, outlook);
        self.conversing.set(inbox.has_mail());
        parked
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        let next_serial = self.scheduler.table(|table| table.next_serial);
        drop(
            self.scheduler
                .address
                .vacate(self.scheduler.wakers.get(), next_serial),
        );
    }
}

/// Lends the current executor's core, if there is one.
#[inline(always)]
pub fn try_with_core<R>(f: impl FnOnce(Option<&Core>) -> R) -> R {
    let core = CURRENT
        .with(|current| current.scheduler.get())
        .cast::<Core>();
    // SAFETY: Current.
    f(unsafe { core.as_ref() })
}

/// Lends the current executor's core. With none, panics and says that `what` needs one.
#[inline(always)]
#[track_caller]
pub fn with_core<R>(what: &str, f: impl FnOnce(&Core) -> R) -> R {
    match try_with_core(
        #[inline(always)]
        |core| core.map(f),
    ) {
        Some(result) => result,
        None => no_executor(what),
    }
}

#[cold]
#[track_caller]
pub(super) fn no_executor(what: &str) -> ! {
    panic!(
        "{what} needs a current executor: use it inside a coroutine, `block_on` or `Executor::enter`"
    )
}

/// The core of the executor with this number, if it lives on this thread.
#[inline]
pub(super) fn locate(number: usize) -> Option<Rc<Core>> {
    let core = registry::address(number).local().cast::<Core>();
    // SAFETY: Local: the registry holds the pointer of a live `Rc` until the core's `drop` begins.
    (!core.is_null()).then(|| unsafe {
        Rc::increment_strong_count(core);
        Rc::from_raw(core)
    })
}

/// Lends the core that `word` names, if it lives on this thread. `f` must run no user code (*Quiet*).
#[inline]
pub(super) fn peek<R>(word: Word, f: impl FnOnce(&Core) -> R) -> Option<R> {
    // SAFETY: Local, Current and Quiet.
    unsafe { scheduler::locate(word.executor()).cast::<Core>().as_ref() }.map(f)
}
