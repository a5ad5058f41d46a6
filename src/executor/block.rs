//! Running an executor until one future ends.

use std::panic::{self, AssertUnwindSafe, Location};
use std::time::Duration;

use super::dump::{Deadlock, Dump};
use super::handle::Executor;
use super::runner::Runner;
use crate::kernel::{self, Instant, Parked, with_root};

/// How often conditions are tested while time passes.
const CONDITION_PERIOD: Duration = Duration::from_millis(1);

/// Runs `future` to its end on a new executor with a real clock, and then drops that executor with
/// whatever coroutines are left.
///
/// # Panics
///
/// As [`Executor::block_on`] does. Also inside a coroutine, where it would freeze all the others:
/// `.await` the future there.
#[track_caller]
pub fn block_on<F: IntoFuture>(future: F) -> F::Output {
    assert!(
        kernel::current_task().is_none(),
        "`block_on` inside a coroutine would freeze its executor: `.await` the future instead, \
         or call `block_on` on another `Executor` if that is the intent"
    );
    Executor::new().block_on(future)
}

impl Executor {
    /// Runs coroutines until `future` ends. It queues like any other, and may borrow.
    ///
    /// When nothing can run, the thread sleeps, or a virtual clock jumps to the next deadline.
    /// Coroutines that are left stay for a later step or `block_on`.
    ///
    /// # Panics
    ///
    /// - When nothing can wake any coroutine, with a table of what each waits on.
    /// - If `future` panics, or a coroutine does whose handle is gone. The executor stays usable.
    /// - Inside a step or `block_on` of this executor.
    #[track_caller]
    pub fn block_on<F: IntoFuture>(&self, future: F) -> F::Output {
        match self.try_block_on(future) {
            Ok(output) => output,
            Err(deadlock) => panic!("{deadlock}"),
        }
    }

    /// Like [`block_on`](Self::block_on), but a deadlock drops `future` and is returned.
    #[track_caller]
    pub fn try_block_on<F: IntoFuture>(&self, future: F) -> Result<F::Output, Deadlock> {
        let (runner, site) = (&self.runner, Location::caller());
        assert!(
            !runner.running.replace(true),
            "`block_on` inside a coroutine of the same executor cannot work: `.await` the future instead"
        );
        let promised = runner.core.disarm();
        let wanted_frame = runner.wants_frame();
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            runner.core.drive(|| {
                with_root(&runner.core, future.into_future(), site, |is_done| {
                    runner.run_until(is_done)
                })
            })
        }));
        runner.running.set(false);
        match (promised, runner.core.active_driver()) {
            (Some(promised), _) => runner.hand_back(promised, wanted_frame),
            // The host has been called, and this run may have taken that call off its descriptor.
            (None, Some(driver)) => driver.remind_host(),
            (None, None) => {}
        }
        match outcome.unwrap_or_else(|payload| panic::resume_unwind(payload)) {
            (Err(deadlock), _) => Err(deadlock),
            (_, Some(Ok(output))) => Ok(output),
            (_, Some(Err(error))) if error.is_panic() => panic::resume_unwind(error.into_panic()),
            _ => panic!(
                "the future given to `block_on` was cancelled, so it has no output: return from it instead"
            ),
        }
    }
}

impl Runner {
    fn run_until(&self, is_done: &dyn Fn() -> bool) -> Result<(), Deadlock> {
        let core = &*self.core;
        self.spent.set(false);
        self.raise_failures();
        self.resume_at(core.clock.now());
        // Whether nothing but the tests themselves has run since conditions were last tested.
        let mut tested = false;
        let mut test_at = core.clock.seen() + CONDITION_PERIOD;
        loop {
            let before = core.polls();
            self.run_stretch(u64::MAX);
            if is_done() {
                return Ok(());
            }
            let queued = core.queue_marks().1;
            let swept = self.look_around(core.polls() - before);
            tested &= queued == core.queue_marks().1 && !core.condition_met.take();
            // A queue that never runs dry must not starve conditions, on either clock.
            if !core.conditions.is_empty()
                && if core.clock.is_real() {
                    core.clock.seen() >= test_at
                } else {
                    swept && !core.is_dry() && !tested
                }
            {
                test_at = core.clock.seen() + CONDITION_PERIOD;
                self.test_conditions();
            }
            while core.is_dry() && !core.has_failures() && !is_done() {
                if kernel::sweep(true) {
                    tested = false;
                } else if !tested && !core.conditions.is_empty() {
                    tested = true;
                    self.test_conditions();
                } else {
                    tested = false;
                    if core.idlers.is_empty() {
                        self.wait()?;
                    } else {
                        // A loop over `idle` never lets the thread wait, and must not starve sockets.
                        self.poll_driver();
                        if core.is_dry() {
                            self.release_idler();
                        }
                    }
                }
            }
        }
    }

    /// Lets time pass until there may be something to do.
    fn wait(&self) -> Result<(), Deadlock> {
        let core = &*self.core;
        let deadline = core.next_deadline();
        let retest = (!core.conditions.is_empty()).then_some(CONDITION_PERIOD);
        let (timeout, jump) = match deadline {
            Some(deadline) if core.clock.is_real() => {
                let left = deadline - core.clock.now();
                (Some(left.min(retest.unwrap_or(Duration::MAX))), None)
            }
            Some(_) if core.jobs_out.get() == 0 => (Some(Duration::ZERO), deadline),
            _ => (retest, None),
        };
        let parks = timeout != Some(Duration::ZERO);
        if parks && core.park(timeout) == Parked::Hopeless {
            return Err(Deadlock::new(Dump::new(self.tasks())));
        }
        // A park in the driver takes in socket events, and leaves work behind if there were any.
        if core.is_dry() {
            self.poll_driver();
        }
        if let Some(deadline) = jump.filter(|_| core.is_dry() && !core.has_mail()) {
            core.clock.jump_to(deadline);
        }
        self.resume_at(core.clock.now());
        self.feed_timers();
        self.read_mail();
        Ok(())
    }

    /// Tells a host that was waiting until `promised` if `block_on` has left it something to do sooner.
    fn hand_back(&self, promised: Instant, wanted_frame: bool) {
        let core = &*self.core;
        let sooner = self.next_step().is_some_and(|deadline| deadline < promised)
            || self.wants_frame() && !wanted_frame
            // An unclaimed grant wakes nobody, and only a step passes it on.
            || kernel::needs_sweep();
        if sooner || self.settle() == super::step::Next::Now {
            core.wake_host();
        }
    }
}
