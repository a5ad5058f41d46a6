//! What the tests of promises and of batches share.

use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::time::Duration;

use rondel::{Clock, Executor};

pub const SECOND: Duration = Duration::from_secs(1);

/// Runs `future` on a virtual clock. Any unhandled failure fails the test.
pub fn run<T>(future: impl Future<Output = T>) -> T {
    Executor::with_clock(Clock::Virtual).block_on(async {
        let output = future.await;
        rondel::idle().await;
        output
    })
}

/// An executor on a virtual clock, and the unhandled failures that it meets.
pub fn watched() -> (Executor, Log<String>) {
    let (reports, log) = Log::pair();
    let builder = Executor::builder().clock(Clock::Virtual);
    let executor = builder.on_unhandled(move |error| log.push(error.to_string()));
    (executor.build(), reports)
}

/// Runs `future`, and gives what was reported as unhandled.
pub fn unhandled(future: impl Future<Output = ()>) -> Vec<String> {
    let (executor, reports) = watched();
    executor.block_on(future);
    executor.tick();
    reports.take()
}

/// Panics with "boom", and prints nothing.
pub fn boom<T>() -> T {
    panic::resume_unwind(Box::new("boom"))
}

/// The message with which `misuse` panics.
pub fn panic_of<T>(misuse: impl FnOnce() -> T) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(misuse)).err();
    let error = rondel::JoinError::from_panic(payload.expect("it panics"));
    error.message().expect("it has a message").to_owned()
}

/// A shared list of what has happened.
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    /// One handle for the test, and one to move into a callback.
    pub fn pair() -> (Self, Self) {
        let log = Log(Rc::default());
        (log.clone(), log)
    }

    pub fn push(&self, entry: T) {
        self.0.borrow_mut().push(entry);
    }

    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        Log(self.0.clone())
    }
}
