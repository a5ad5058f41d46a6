//! Handlers that the clock calls.

use std::borrow::Cow;
use std::cell::Cell;
use std::convert::Infallible;
use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use super::call::{BURST, Caller, Context, Outcome, Pause};
use super::demand::Blocker;
use super::handler::Handler;
use super::life::{Kind, Name};
use super::owner::Stage;
use super::turn::Turn;
use crate::time::{self, Instant};
use crate::yield_now;

#[derive(Clone, Copy, PartialEq)]
enum Schedule {
    Once,
    Every(Duration),
    /// As often as the links allow.
    Repeat,
}

/// A timer that waits for its handler. It derefs to the [`Handler`], for links and stoppers.
///
/// Its time counts from the stage's start, or from [`on_tick`](Self::on_tick) if that is later.
#[must_use = "a timer does nothing until `on_tick` gives it a handler"]
pub struct TimerBuilder<S, E = Infallible> {
    caller: Caller<S, E>,
    first: Duration,
    schedule: Schedule,
}

impl<S: 'static, E: 'static> Stage<S, E> {
    /// Begins a timer that ticks once, after `delay`. It keeps the stage alive until then.
    #[track_caller]
    pub fn after(&self, name: impl Into<Cow<'static, str>>, delay: Duration) -> TimerBuilder<S, E> {
        self.timer(name.into(), delay, Schedule::Once)
    }

    /// Begins a timer that ticks every `period`, on a fixed grid. Ticks that it misses while it is
    /// held back fold into one. It keeps alive only a stage that never had inputs.
    ///
    /// # Panics
    ///
    /// If `period` is zero.
    #[track_caller]
    pub fn every(
        &self,
        name: impl Into<Cow<'static, str>>,
        period: Duration,
    ) -> TimerBuilder<S, E> {
        assert!(
            !period.is_zero(),
            "a timer's period must be above zero: use `repeat` to run as often as the links allow"
        );
        self.timer(name.into(), period, Schedule::Every(period))
    }

    /// Begins a periodic timer with no pause: it ticks whenever its links are ready. That is how a
    /// stage makes items of its own at its readers' pace.
    #[track_caller]
    pub fn repeat(&self, name: impl Into<Cow<'static, str>>) -> TimerBuilder<S, E> {
        self.timer(name.into(), Duration::ZERO, Schedule::Repeat)
    }

    #[track_caller]
    fn timer(&self, name: Name, first: Duration, schedule: Schedule) -> TimerBuilder<S, E> {
        let kind = match schedule {
            Schedule::Once => Kind::OneShot,
            Schedule::Every(_) | Schedule::Repeat => Kind::Periodic,
        };
        TimerBuilder {
            caller: Caller::new(self, name, kind),
            first,
            schedule,
        }
    }
}

impl<S: 'static, E: 'static> TimerBuilder<S, E> {
    /// Sets the delay before the first tick.
    pub fn first_after(mut self, delay: Duration) -> Self {
        self.first = delay;
        self
    }

    /// Calls `handler` for each tick, once all the timer's links are ready and no stopper is set.
    pub fn on_tick<R: Outcome<E>>(
        self,
        mut handler: impl FnMut(Context<'_, S, E>) -> R + 'static,
    ) -> Handler {
        let (first, schedule) = (self.first, self.schedule);
        self.caller.launch(move |caller| {
            let mut due = caller.now() + first;
            async move {
                time::sleep_until(due).await;
                let (mut turn, is_due) = (Turn::default(), Cell::new(true));
                loop {
                    let tick = |cx: Context<'_, S, E>| {
                        is_due
                            .replace(schedule == Schedule::Repeat)
                            .then(|| handler(cx))
                    };
                    let pause = caller.burst(BURST.min(turn.share()), || is_due.get(), tick);
                    match (pause, schedule) {
                        (Pause::Blocked(Blocker::Over), _) => return,
                        (Pause::Blocked(blocker), _) => turn.wait(blocker).await,
                        (_, Schedule::Once) => return,
                        (_, Schedule::Repeat) => yield_now().await,
                        (_, Schedule::Every(period)) => {
                            turn.leave();
                            due = next_on_grid(due, period, time::now());
                            time::sleep_until(due).await;
                            is_due.set(true);
                        }
                    }
                }
            }
        })
    }
}

/// The first instant after `now` that is a whole number of periods from `due`.
fn next_on_grid(due: Instant, period: Duration, now: Instant) -> Instant {
    let into_period = (now - due).as_nanos() % period.as_nanos();
    now + (period - Duration::from_nanos_u128(into_period))
}

impl<S, E> Deref for TimerBuilder<S, E> {
    type Target = Handler;

    fn deref(&self) -> &Handler {
        self.caller.handler()
    }
}

impl<S, E> fmt::Debug for TimerBuilder<S, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TimerBuilder").field(&**self).finish()
    }
}
