//! An executor's settings.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::handle::Executor;
use super::runner::{Runner, Settings};
use crate::kernel::{JoinError, Options};

/// Where an executor's time comes from.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Clock {
    /// The system's monotonic clock.
    #[default]
    Real,
    /// A clock that moves only by [`Executor::advance`], or when `block_on` jumps to the next deadline.
    /// It never reads the system's.
    Virtual,
}

/// Settings for an [`Executor`].
///
/// ```
/// use rondel::{Clock, Executor};
///
/// let simulation = Executor::builder().clock(Clock::Virtual).seed(7).shuffle(true).build();
/// assert_eq!(simulation.block_on(async { 1 + 1 }), 2);
/// ```
#[derive(Default)]
#[must_use = "a builder does nothing until `build`"]
pub struct Builder {
    options: Options,
    settings: Settings,
}

impl Builder {
    /// The clock. The default is [`Clock::Real`].
    pub fn clock(mut self, clock: Clock) -> Self {
        self.options.virtual_clock = clock == Clock::Virtual;
        self
    }

    /// The seed of every choice: `select!`, `wait_any`, [`random_u64`](crate::random_u64), and the two
    /// settings below. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Has channels pick among their waiting receivers (the first 64) by the seed, instead of in order.
    pub fn random_receivers(mut self, on: bool) -> Self {
        self.options.random_receivers = on;
        self
    }

    /// For tests: gives up the guaranteed order, and draws the run order, waiters and timer ties
    /// from the seed, so that many seeds try many schedules.
    pub fn shuffle(mut self, on: bool) -> Self {
        self.options.shuffle = on;
        self
    }

    /// Ends a step after this many polls. Without this or [`time_budget`](Self::time_budget), a step
    /// may poll everything that is ready at its start, and 100,000 times more.
    ///
    /// # Panics
    ///
    /// If `polls` is zero.
    #[track_caller]
    pub fn poll_budget(mut self, polls: usize) -> Self {
        assert!(
            polls > 0,
            "with a poll budget of 0 no step could run anything: use 1 or more"
        );
        self.settings.poll_budget = Some(polls as u64);
        self
    }

    /// Ends a step after the poll in which this much real time has passed, whatever the clock.
    pub fn time_budget(mut self, time: Duration) -> Self {
        self.settings.time_budget = Some(time);
        self
    }

    /// Calls `wake` when the executor needs a step sooner than its last [`Next`](super::Next) said:
    /// once, on whichever thread caused the need.
    ///
    /// It should only tell the host's loop to step, as an event loop's proxy or ping does.
    pub fn on_wake(mut self, wake: impl Fn() + Send + Sync + 'static) -> Self {
        self.options.on_wake = Some(Arc::new(wake));
        self
    }

    /// Calls `handle` with each failure that no handle can see, instead of resuming it out of
    /// `block_on` or the step.
    pub fn on_unhandled(mut self, handle: impl Fn(JoinError) + 'static) -> Self {
        self.settings.on_unhandled = Some(Box::new(handle));
        self
    }

    /// Makes the executor.
    ///
    /// # Panics
    ///
    /// On wasm32-unknown-unknown, which has no system clock, with a real clock or a time budget.
    #[track_caller]
    pub fn build(self) -> Executor {
        let reads_time = !self.options.virtual_clock || self.settings.time_budget.is_some();
        assert!(
            !(reads_time && cfg!(all(target_family = "wasm", target_os = "unknown"))),
            "this platform has no system clock: use `Clock::Virtual`, and `poll_budget` in place of `time_budget`"
        );
        Executor {
            runner: Runner::new(self.options, self.settings),
        }
    }
}

impl Executor {
    /// An executor with a real clock.
    #[track_caller]
    pub fn new() -> Executor {
        Executor::builder().build()
    }

    /// An executor with this clock.
    #[track_caller]
    pub fn with_clock(clock: Clock) -> Executor {
        Executor::builder().clock(clock).build()
    }

    /// The default settings, to be changed.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

impl Default for Executor {
    fn default() -> Executor {
        Executor::new()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("virtual_clock", &self.options.virtual_clock)
            .field("seed", &self.options.seed)
            .field("poll_budget", &self.settings.poll_budget)
            .field("time_budget", &self.settings.time_budget)
            .finish_non_exhaustive()
    }
}
