//! One closure's trip to a worker thread, and its outcome's trip back.

use std::io;
use std::mem;
use std::panic::{self, AssertUnwindSafe, Location};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use super::lock::lock;
use super::workers::{Work, Workers};
use crate::kernel::{Core, Courier, JoinError, WeakCore};
use crate::task;

/// Keeps a virtual clock from jumping past work on another thread.
pub(super) struct ClockHold(WeakCore);

impl ClockHold {
    pub fn new(core: &Core) -> ClockHold {
        core.jobs_out.set(core.jobs_out.get() + 1);
        ClockHold(core.downgrade())
    }
}

impl Drop for ClockHold {
    fn drop(&mut self) {
        if let Some(core) = self.0.upgrade() {
            core.jobs_out.set(core.jobs_out.get() - 1);
        }
    }
}

enum Stage<F, T> {
    Queued(F),
    Running,
    Ended(Result<T, JoinError>),
    /// Nobody waits for the outcome.
    Closed,
}

struct Shared<F, T> {
    state: Mutex<(Stage<F, T>, Option<Waker>)>,
    site: &'static Location<'static>,
    courier: Courier,
}

/// Waits for a job. Dropping it withdraws a job that has not begun.
pub(super) struct Job<F, T>(Arc<Shared<F, T>>);

impl<F: FnOnce() -> T + Send + 'static, T: Send + 'static> Job<F, T> {
    pub fn start(
        workers: &Arc<Workers>,
        core: &Core,
        site: &'static Location<'static>,
        work: F,
    ) -> Self {
        let job = Job(Arc::new(Shared {
            state: Mutex::new((Stage::Queued(work), None)),
            site,
            courier: core.courier(),
        }));
        workers.submit(job.0.clone());
        job
    }
}

impl<F, T> Shared<F, T> {
    fn begin(&self) -> Option<F> {
        let stage = &mut lock(&self.state).0;
        match mem::replace(stage, Stage::Running) {
            Stage::Queued(work) => Some(work),
            other => {
                *stage = other;
                None
            }
        }
    }

    fn end(&self, outcome: Result<T, JoinError>) {
        let outcome = outcome.map_err(|error| error.at(self.site));
        let mut state = lock(&self.state);
        if matches!(state.0, Stage::Closed) {
            drop(state);
            return self.discard(outcome);
        }
        state.0 = Stage::Ended(outcome);
        let waker = state.1.take();
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }

    /// A panic that nobody waits for goes to the executor, if that is still there.
    fn discard(&self, outcome: Result<T, JoinError>) {
        if let Err(error) = outcome {
            _ = self.courier.post(Box::new(|| task::report(error)));
        }
    }
}

impl<F: FnOnce() -> T + Send, T: Send> Work for Shared<F, T> {
    fn run(&self) {
        if let Some(work) = self.begin() {
            self.end(panic::catch_unwind(AssertUnwindSafe(work)).map_err(JoinError::from_panic));
        }
    }

    fn refuse(&self, error: &io::Error) {
        if let Some(_work) = self.begin() {
            let message = format!("no worker thread could be started: {error}");
            self.end(Err(JoinError::from_message(message)));
        }
    }
}

impl<F, T> Future for Job<F, T> {
    type Output = Result<T, JoinError>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut waker = Some(cx.waker().clone());
        let mut state = lock(&self.0.state);
        match mem::replace(&mut state.0, Stage::Closed) {
            Stage::Ended(outcome) => Poll::Ready(outcome),
            other => {
                state.0 = other;
                mem::swap(&mut state.1, &mut waker);
                Poll::Pending
            }
        }
    }
}

impl<F, T> Drop for Job<F, T> {
    fn drop(&mut self) {
        let left = mem::replace(&mut *lock(&self.0.state), (Stage::Closed, None));
        if let (Stage::Ended(outcome), _) = left {
            self.0.discard(outcome);
        }
    }
}
