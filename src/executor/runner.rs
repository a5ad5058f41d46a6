//! What steps and `block_on` share: running the queue in stretches, and the chores between them.

use std::cell::Cell;
use std::time::Duration;

use crate::kernel::inspect::{self, Sample, TaskInfo};
use crate::kernel::{self, CoreRef, Instant, JoinError, Options, Wakes, nanos};
use crate::task;

/// The most polls between looks at timers, sockets and other threads. It is prime, so that the
/// samples do not fall in step with a cycle of coroutines.
const STRETCH: u64 = 127;
/// On a real clock, stretches shrink until they take about this long.
const STRETCH_NANOS: u64 = 100_000;
/// How many rounds of the queue an `idle` waiter sits out at most.
const IDLE_ROUNDS: u64 = 256;
/// The fewest polls between sweeps for unclaimed grants while the queue is busy.
const SWEEP_POLLS: u64 = 127;
const SAMPLES: usize = 64;

#[derive(Default)]
pub(super) struct Settings {
    pub poll_budget: Option<u64>,
    pub time_budget: Option<Duration>,
    pub on_unhandled: Option<Box<dyn Fn(JoinError)>>,
}

pub(super) struct Runner {
    pub core: CoreRef,
    pub settings: Settings,
    /// A step or `block_on` is on the stack.
    pub running: Cell<bool>,
    /// The last step ran out of budget, so the samples say who used it.
    pub spent: Cell<bool>,
    pub last_frame: Cell<Instant>,
    stretch: Cell<u64>,
    /// The clock at the last look around.
    looked_at: Cell<Instant>,
    /// The round ends when this many entries have left the queue.
    round_end: Cell<u64>,
    next_sweep: Cell<u64>,
    next_driver_poll: Cell<Instant>,
    samples: [Cell<Sample>; SAMPLES],
    pub sampled: Cell<usize>,
}

impl Runner {
    pub fn new(options: Options, settings: Settings) -> Runner {
        let core = CoreRef::new(options);
        let now = core.clock.now();
        Runner {
            stretch: Cell::new(if core.clock.is_real() { 1 } else { STRETCH }),
            core,
            settings,
            running: Cell::new(false),
            spent: Cell::new(false),
            last_frame: Cell::new(now),
            looked_at: Cell::new(now),
            round_end: Cell::new(0),
            next_sweep: Cell::new(0),
            next_driver_poll: Cell::new(now),
            samples: [const { Cell::new(Sample::NONE) }; SAMPLES],
            sampled: Cell::new(0),
        }
    }

    /// Polls up to `limit` coroutines, and passes on the failures that nobody can see.
    pub fn run_stretch(&self, limit: u64) {
        let core = &*self.core;
        let (popped, pushed) = core.queue_marks();
        if popped >= self.round_end.get() {
            self.round_end.set(pushed);
        }
        let round_left = if core.idlers.is_empty() {
            u64::MAX
        } else {
            self.round_end.get() - popped
        };
        core.run(self.stretch.get().min(limit).min(round_left));
        self.samples[self.sampled.get() % SAMPLES].set(Sample::last_polled(core));
        self.sampled.set(self.sampled.get().wrapping_add(1));
        self.raise_failures();
    }

    /// The chores after a stretch of `polls`. Returns whether it swept.
    pub fn look_around(&self, polls: u64) -> bool {
        let core = &*self.core;
        if core.clock.is_real() && (!core.is_dry() || core.has_timers()) {
            self.pace(polls, core.clock.now());
        }
        self.feed_timers();
        self.read_mail();
        if !core.is_dry() {
            self.poll_driver_if_due();
        }

        let (popped, _) = core.queue_marks();
        if popped < self.round_end.get() {
            return false;
        }
        core.round.set(core.round.get() + 1);
        if !core.idlers.is_empty() {
            let mut wakes = Wakes::default();
            while core
                .idlers
                .fire_first(&mut wakes, |since| core.round.get() - since >= IDLE_ROUNDS)
            {
            }
            wakes.run();
        }
        // A round has passed since the last sweep, so every grant that it saw has had its poll.
        let due = popped >= self.next_sweep.get();
        if due {
            kernel::sweep(false);
            self.next_sweep
                .set(core.queue_marks().1.max(popped + SWEEP_POLLS));
        }
        due
    }

    /// Shortens the stretches when polls are slow, so that timers are not late.
    fn pace(&self, polls: u64, now: Instant) {
        let took = nanos(now - self.looked_at.replace(now));
        let stretch = self.stretch.get();
        if took > STRETCH_NANOS {
            self.stretch
                .set((polls * STRETCH_NANOS / took).clamp(1, stretch));
        } else if polls >= stretch {
            self.stretch.set((2 * stretch + 1).min(STRETCH));
        }
    }

    /// Keeps the time since the last look around from counting as the time of a stretch.
    #[inline]
    pub fn resume_at(&self, now: Instant) {
        self.looked_at.set(now);
    }

    /// Fires the timers that were due at the last reading of the clock. Real ones that have piled up
    /// are fed in a stretch at a time, so that they run while they are in the cache.
    #[inline]
    pub fn feed_timers(&self) {
        let core = &*self.core;
        if !core.clock.is_real() {
            return self.fire_timers(core.clock.seen());
        }
        let (_, pushed) = core.queue_marks();
        self.fire_some_timers(core.clock.seen(), STRETCH);
        // Sorting a pile takes long, which says nothing of how slow the polls are.
        if core.queue_marks().1 - pushed >= STRETCH {
            self.resume_at(core.clock.now());
        }
    }

    #[inline]
    pub fn fire_timers(&self, now: Instant) {
        self.fire_some_timers(now, u64::MAX);
    }

    #[inline]
    fn fire_some_timers(&self, now: Instant, limit: u64) {
        if self.core.has_timers() {
            let mut wakes = Wakes::default();
            self.core.fire_timers(now, limit, &mut wakes);
            wakes.run();
        }
    }

    #[inline]
    pub fn read_mail(&self) {
        if self.core.has_mail() {
            self.core.read_mail();
        }
    }

    /// Takes in socket events without waiting.
    #[inline]
    pub fn poll_driver(&self) {
        if let Some(driver) = self.core.active_driver() {
            driver.poll(Some(Duration::ZERO));
        }
    }

    /// A system call costs as much as a stretch of quick polls, so a real clock spaces them out.
    fn poll_driver_if_due(&self) {
        let now = self.core.clock.seen();
        if !self.core.clock.is_real() || now >= self.next_driver_poll.get() {
            self.next_driver_poll
                .set(now + Duration::from_nanos(STRETCH_NANOS));
            self.poll_driver();
        }
    }

    /// Has each `wait_until` test its condition.
    #[inline]
    pub fn test_conditions(&self) {
        if !self.core.conditions.is_empty() {
            let mut wakes = Wakes::default();
            self.core.conditions.fire_all(&mut wakes);
            wakes.run();
        }
    }

    /// Lets the first `idle` waiter go on, if there is one.
    #[inline]
    pub fn release_idler(&self) -> bool {
        if self.core.idlers.is_empty() {
            return false;
        }
        let mut wakes = Wakes::default();
        self.core.idlers.fire_first(&mut wakes, |_| true);
        wakes.run();
        true
    }

    /// Hands each waiting failure to `on_unhandled`, or else resumes the first.
    #[inline]
    pub fn raise_failures(&self) {
        while self.core.has_failures()
            && let Some(error) = self.core.take_failure()
        {
            match &self.settings.on_unhandled {
                Some(handle) => handle(error),
                None => task::resume(error),
            }
        }
    }

    pub fn tasks(&self) -> Vec<TaskInfo> {
        let count = if self.spent.get() {
            self.sampled.get().min(SAMPLES)
        } else {
            0
        };
        let samples: Vec<_> = self.samples[..count].iter().map(Cell::get).collect();
        inspect::tasks(&self.core, &samples)
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.core.shut_down();
        kernel::trim_cancels();
        // A second panic would abort, and the panic hook has already printed these.
        if self.settings.on_unhandled.is_some() || !std::thread::panicking() {
            self.raise_failures();
        }
    }
}
