//! Running an executor a step at a time, from a host's loop.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use super::handle::Executor;
use super::runner::Runner;
use crate::kernel::{self, Instant, Wakes};

/// The polls that a step may make by default, beyond one for each coroutine that is ready at its start.
const EXTRA_POLLS: u64 = 100_000;
/// How often a host that does not wait on the executor's descriptor is asked to step for sockets.
const SOCKET_PERIOD: Duration = Duration::from_millis(1);

/// What a step did, and when the next is needed.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Tick {
    /// How many times a coroutine was polled.
    pub polls: usize,
    /// When to step again.
    pub next: Next,
    /// Whether a coroutine waits in [`next_frame`](crate::next_frame) or [`wait_until`](crate::wait_until).
    /// `next` does not count those.
    pub wants_frame: bool,
}

/// When the host should step again. If that changes, [`on_wake`](super::Builder::on_wake) is called.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Next {
    /// As soon as it can: work is left.
    Now,
    /// Once this much has passed on the executor's clock. It is the time to the first deadline, or
    /// less when hundreds of timers crowd around that. While a socket is awaited it is at most a
    /// millisecond, unless the host has taken the executor's `descriptor` to wait on.
    After(Duration),
    /// Not until something wakes a coroutine.
    Idle,
}

impl Executor {
    /// Runs one step: polls what is ready, until nothing is or the budget is spent. It never blocks.
    ///
    /// The next step carries on in order. Inside a step or `block_on` of this executor, it does
    /// nothing and reports [`Next::Idle`].
    ///
    /// # Panics
    ///
    /// Resumes a panic that no handle can see. The executor stays usable.
    #[inline]
    pub fn tick(&self) -> Tick {
        self.runner.step(false)
    }

    /// Starts a frame and runs one step, like [`tick`](Self::tick). The frame queues due timers, then
    /// the waiters in [`next_frame`](crate::next_frame), then those in [`wait_until`](crate::wait_until).
    #[inline]
    pub fn frame(&self) -> Tick {
        self.runner.step(true)
    }
}

impl Runner {
    /// Most steps of a game or event loop find nothing to do, and only look.
    #[inline(always)]
    fn step(&self, frame: bool) -> Tick {
        let core = &*self.core;
        let now = core.clock.now();
        match core.resting_until(now) {
            Some(deadline) if !self.wants_frame() && !kernel::needs_sweep() => {
                if frame {
                    self.mark_frame(now);
                }
                let next = if deadline == Instant::NEVER {
                    Next::Idle
                } else {
                    Next::After(deadline - now)
                };
                Tick {
                    polls: 0,
                    next,
                    wants_frame: false,
                }
            }
            _ => self.work(frame),
        }
    }

    #[inline(always)]
    fn mark_frame(&self, now: Instant) {
        let previous = self.last_frame.replace(now);
        self.core
            .frame_nanos
            .set(now.as_nanos() - previous.as_nanos());
    }

    #[inline(never)]
    fn work(&self, frame: bool) -> Tick {
        if self.running.replace(true) {
            return Tick {
                polls: 0,
                next: Next::Idle,
                wants_frame: false,
            };
        }
        let core = &*self.core;
        core.disarm();
        let before = core.polls();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            core.drive(|| {
                self.begin_step(frame);
                self.spent.set(self.has_work() && !self.run_within_budget());
            });
        }));
        self.running.set(false);
        if let Err(payload) = outcome {
            // The host gets no `Next` from a step that unwinds.
            core.wake_host();
            panic::resume_unwind(payload);
        }
        let polls = usize::try_from(core.polls() - before).unwrap_or(usize::MAX);
        Tick {
            polls,
            next: self.settle(),
            wants_frame: self.wants_frame(),
        }
    }

    #[inline]
    fn begin_step(&self, frame: bool) {
        let core = &*self.core;
        self.raise_failures();
        self.read_mail();
        self.poll_driver();
        let now = core.clock.seen();
        self.resume_at(now);
        self.fire_timers(now);
        if frame {
            self.mark_frame(now);
            if !core.frame_waiters.is_empty() {
                let mut wakes = Wakes::default();
                core.frame_waiters.fire_all(&mut wakes);
                wakes.run();
            }
        }
        self.test_conditions();
    }

    /// Whether anything is ready, once unclaimed grants have moved on and an `idle` waiter has gone.
    #[inline]
    fn has_work(&self) -> bool {
        while self.core.is_dry() {
            self.raise_failures();
            if !kernel::sweep(true) && !self.release_idler() {
                return !self.core.is_dry();
            }
        }
        true
    }

    /// Returns whether it ran out of work before it ran out of budget.
    fn run_within_budget(&self) -> bool {
        let core = &*self.core;
        let (popped, pushed) = core.queue_marks();
        let timed = self
            .settings
            .time_budget
            .map(|budget| (std::time::Instant::now(), budget));
        let default = if timed.is_some() {
            u64::MAX
        } else {
            pushed - popped + EXTRA_POLLS
        };
        let budget = self.settings.poll_budget.unwrap_or(default);
        // A small budget is run in small stretches, so that there are samples enough.
        let longest = if timed.is_some() {
            1
        } else {
            (budget / 64) | 1
        };
        let start = core.polls();
        self.sampled.set(0);
        loop {
            let before = core.polls();
            self.run_stretch(longest.min(budget - (before - start)));
            self.look_around(core.polls() - before);
            if !self.has_work() {
                return true;
            }
            let polls = core.polls() - start;
            if polls >= budget
                || polls > 0 && timed.is_some_and(|(start, budget)| start.elapsed() >= budget)
            {
                return false;
            }
        }
    }

    #[inline]
    pub(super) fn wants_frame(&self) -> bool {
        !self.core.frame_waiters.is_empty() || !self.core.conditions.is_empty()
    }

    /// When to step for a timer, or to look at sockets that the host cannot hear.
    #[inline]
    pub(super) fn next_step(&self) -> Option<Instant> {
        let core = &*self.core;
        let deadline = core.next_deadline();
        match core.awaited_driver() {
            Some(driver) if !driver.is_hosted() => {
                let look = core.clock.seen() + SOCKET_PERIOD;
                Some(deadline.map_or(look, |deadline| deadline.min(look)))
            }
            _ => deadline,
        }
    }

    /// Works out when the next step is needed, and has the host called if that changes.
    #[inline]
    pub(super) fn settle(&self) -> Next {
        let core = &*self.core;
        let deadline = self.next_step();
        let busy = !core.is_dry() || !core.idlers.is_empty() || core.has_failures();
        if busy
            || deadline.is_some_and(|deadline| deadline <= core.clock.seen())
            || !core.arm(deadline.unwrap_or(Instant::NEVER))
        {
            return Next::Now;
        }
        deadline.map_or(Next::Idle, |deadline| {
            Next::After(deadline - core.clock.seen())
        })
    }
}
