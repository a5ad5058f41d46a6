//! Calling a handler. Each has a coroutine of its own, so an idle one costs the others nothing.

use std::panic::{self, AssertUnwindSafe};

use super::demand::{Blocker, HandlerCore};
use super::handler::Handler;
use super::life::{Kind, Name};
use super::owner::Stage;
use super::turn::Turn;
use crate::promise::Error;
use crate::task::{JoinError, Spawner};
use crate::time::Instant;

/// The most calls that a handler gets in a row, unless it asks for fewer.
pub(super) const BURST: usize = 128;

/// What a handler is given.
#[derive(Debug)]
#[non_exhaustive]
pub struct Context<'a, S, E = std::convert::Infallible> {
    /// The state that the stage's handlers share.
    pub state: &'a mut S,
    /// The stage, to complete it or add to it.
    pub stage: &'a Stage<S, E>,
    /// The handler that is running, to link, stop or cancel it.
    pub handler: &'a Handler,
}

/// What a handler may return: nothing, or a `Result` whose error fails the stage.
#[diagnostic::on_unimplemented(
    message = "a handler of this stage returns `()` or `Result<(), promise::Error<{E}>>`, not `{Self}`",
    note = "a stage whose handlers fail with their own errors is made with `Stage::fallible`"
)]
pub trait Outcome<E> {
    /// The outcome as a `Result`.
    fn into_result(self) -> Result<(), Error<E>>;
}

impl<E> Outcome<E> for () {
    #[inline]
    fn into_result(self) -> Result<(), Error<E>> {
        Ok(())
    }
}

impl<E> Outcome<E> for Result<(), Error<E>> {
    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// A handler's place in its stage, which it gives up when this is dropped.
pub(super) struct Seat(pub Handler);

impl Drop for Seat {
    fn drop(&mut self) {
        self.0.0.retire();
    }
}

/// A handler and its stage: held by a builder, and then by the handler's coroutine.
pub(super) struct Caller<S, E> {
    stage: Stage<S, E>,
    seat: Seat,
}

/// Why a run of calls ended.
pub(super) enum Pause {
    /// It has had its share, and nothing else holds it back.
    Spent,
    /// There is nothing to handle.
    Idle,
    Blocked(Blocker),
}

impl<S: 'static, E: 'static> Caller<S, E> {
    #[track_caller]
    pub fn new(stage: &Stage<S, E>, name: Name, kind: Kind) -> Self {
        Caller {
            stage: stage.clone(),
            seat: Seat(Handler(HandlerCore::new(&stage.0.graph, name, kind))),
        }
    }

    /// Has `coroutine` run from the stage's start, or from now if that is past.
    pub fn launch<F>(self, coroutine: impl FnOnce(Self) -> F + 'static) -> Handler
    where
        F: Future<Output = ()> + 'static,
    {
        // A stage that is never started must not keep itself alive.
        let Caller { stage, seat } = self;
        let handler = seat.0.clone();
        handler.0.has_code.set(true);
        stage.launch(move |stage| {
            let core = seat.0.0.clone();
            if !core.is_over() {
                let future = coroutine(Caller {
                    stage: stage.clone(),
                    seat,
                });
                core.task.set(stage.spawn(core.site, &core.name, future));
            }
        });
        handler
    }
}

impl<S, E> Caller<S, E> {
    #[inline]
    pub fn handler(&self) -> &Handler {
        &self.seat.0
    }

    /// The clock of the stage's executor, which need not be the current one.
    pub fn now(&self) -> Instant {
        let spawner = self.stage.0.spawner.get();
        spawner.and_then(Spawner::now).unwrap_or(Instant::NEVER)
    }

    /// Calls the handler up to `limit` times, while `has_work` and nothing holds it back. `call`
    /// gives `None` if it finds nothing to handle.
    #[inline]
    pub fn burst<R: Outcome<E>>(
        &self,
        limit: usize,
        has_work: impl Fn() -> bool,
        mut call: impl FnMut(Context<'_, S, E>) -> Option<R>,
    ) -> Pause {
        let core = &*self.handler().0;
        let (life, last_phase) = (&core.graph.life, core.last_phase());
        let pause = self.enter(|state| {
            let mut left = limit;
            loop {
                if life.phase() > last_phase {
                    return Ok(Pause::Blocked(Blocker::Over));
                }
                if core.needs_check.get() {
                    // Only a handler with work queues for room, so room never wakes an idle one.
                    if !has_work() {
                        return Ok(Pause::Idle);
                    }
                    if let Some(blocker) = core.check() {
                        return Ok(Pause::Blocked(blocker));
                    }
                }
                if left == 0 {
                    return Ok(Pause::Spent);
                }
                left -= 1;
                match call(self.context(state)) {
                    Some(outcome) => outcome.into_result()?,
                    None => return Ok(Pause::Idle),
                }
            }
        });
        pause.unwrap_or(Pause::Blocked(Blocker::Over))
    }

    /// Calls `call` once no stopper is set, whatever the links say.
    pub async fn last_call<R: Outcome<E>>(&self, call: impl FnOnce(Context<'_, S, E>) -> R) {
        let core = &self.handler().0;
        while let Some(stopper) = core.stopper() {
            Turn::default().wait(stopper).await;
        }
        if !core.is_over() {
            self.enter(|state| call(self.context(state)).into_result());
        }
    }

    #[inline]
    fn context<'a>(&'a self, state: &'a mut S) -> Context<'a, S, E> {
        Context {
            state,
            stage: &self.stage,
            handler: self.handler(),
        }
    }

    /// Lends out the state and opens the handler's links. An error or a panic fails the stage.
    #[inline]
    fn enter<T>(&self, run: impl FnOnce(&mut S) -> Result<T, Error<E>>) -> Option<T> {
        let core = &self.handler().0;
        let mut state = self.stage.0.state.borrow_mut();
        let state = state.as_mut()?;
        core.is_running.set(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(state)));
        core.is_running.set(false);
        match outcome {
            Ok(Ok(value)) => return Some(value),
            Ok(Err(error)) => self.stage.fail(error),
            Err(payload) => {
                let panic = JoinError::from_panic(payload).at(core.site);
                self.stage.fail(Error::from_join_error(panic));
            }
        }
        None
    }
}
