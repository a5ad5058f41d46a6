//! A queue of jobs, and threads that come and go with it.

use std::collections::VecDeque;
use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::lock::lock;
use crate::kernel::spin_until;

/// How long a thread waits for a job before it ends.
const LINGER: Duration = Duration::from_secs(10);
/// The room that an empty queue keeps.
const SPARE_JOBS: usize = 1024;

pub(super) trait Work: Send + Sync {
    fn run(&self);

    /// Called in place of `run` when there is no thread and none can be started.
    fn refuse(&self, error: &io::Error);
}

pub(super) struct Workers {
    pub limit: usize,
    state: Mutex<State>,
    bell: Condvar,
    /// A job has come since a thread began to look for one. Only a hint: the lock decides.
    fresh: AtomicBool,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Arc<dyn Work>>,
    threads: usize,
    idle: usize,
    /// A thread is on its way to the queue, and calls the next if it leaves jobs behind. So a burst
    /// of quick jobs starts few threads, and yet no job waits behind a slow one.
    called: bool,
    retired: bool,
}

impl Workers {
    pub fn new(limit: usize) -> Arc<Workers> {
        Arc::new(Workers {
            limit,
            state: Mutex::default(),
            bell: Condvar::new(),
            fresh: AtomicBool::new(false),
        })
    }

    pub fn threads(&self) -> usize {
        lock(&self.state).threads
    }

    pub fn submit(self: &Arc<Self>, job: Arc<dyn Work>) {
        let mut state = lock(&self.state);
        state.queue.push_back(job);
        self.call_thread(state);
        self.fresh.store(true, Relaxed);
    }

    /// Has the threads end as soon as the queue is empty.
    pub fn retire(&self) {
        lock(&self.state).retired = true;
        self.bell.notify_all();
    }

    fn call_thread(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        if state.called || state.queue.is_empty() {
            return;
        }
        if state.idle > 0 {
            state.called = true;
            drop(state);
            self.bell.notify_one();
        } else if state.threads < self.limit {
            state.called = true;
            state.threads += 1;
            drop(state);
            let workers = Arc::clone(self);
            let thread = std::thread::Builder::new().name("rondel-worker".into());
            if let Err(error) = thread.spawn(move || workers.work()) {
                self.do_without(&error);
            }
        }
    }

    /// Leaves the queue to the threads that there are, or fails its jobs if there are none.
    fn do_without(&self, error: &io::Error) {
        let mut state = lock(&self.state);
        state.called = false;
        state.threads -= 1;
        if state.threads > 0 {
            return self.bell.notify_all();
        }
        let jobs = std::mem::take(&mut state.queue);
        drop(state);
        jobs.iter().for_each(|job| job.refuse(error));
    }

    fn work(self: Arc<Self>) {
        let mut state = lock(&self.state);
        state.called = false;
        let (mut looked, mut lingered) = (true, false);
        loop {
            if let Some(job) = state.queue.pop_front() {
                self.call_thread(state);
                // A job reports its own panic. This one would be a waker's or a destructor's, which
                // the panic hook has printed.
                _ = panic::catch_unwind(AssertUnwindSafe(move || job.run()));
                (looked, lingered) = (false, false);
                state = lock(&self.state);
            } else if lingered || state.retired {
                state.threads -= 1;
                return;
            } else if !looked && !state.called {
                // It counts as on its way, so that the next job wakes nobody.
                (state.called, looked) = (true, true);
                self.fresh.store(false, Relaxed);
                drop(state);
                spin_until(|| self.fresh.load(Relaxed));
                state = lock(&self.state);
                state.called = false;
            } else {
                state.queue.shrink_to(SPARE_JOBS);
                state.idle += 1;
                let woken = self.bell.wait_timeout(state, LINGER);
                let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
                (state, lingered) = (guard, wait.timed_out());
                state.idle -= 1;
                state.called = false;
            }
        }
    }
}
