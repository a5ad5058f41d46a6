use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use rondel::{Clock, Executor, time};

pub fn simulate<T>(test: impl Future<Output = T>) -> T {
    Executor::with_clock(Clock::Virtual).block_on(test)
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Milliseconds on the virtual clock.
pub fn clock() -> u64 {
    time::now().as_nanos() / 1_000_000
}

/// A list that handlers write to.
pub struct Log<T>(Rc<RefCell<Vec<T>>>);

impl<T> Log<T> {
    pub fn new() -> Self {
        Log(Rc::default())
    }

    pub fn writer(&self) -> impl Fn(T) + Clone + use<T> {
        let list = self.0.clone();
        move |entry| list.borrow_mut().push(entry)
    }

    pub fn take(&self) -> Vec<T> {
        self.0.take()
    }
}
