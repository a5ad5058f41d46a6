use std::cell::RefCell;
use std::panic::{self, AssertUnwindSafe};
use std::pin::Pin;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use rondel::{Clock, Executor, JoinError};

pub const SECOND: Duration = Duration::from_secs(1);

pub fn simulation() -> Executor {
    Executor::with_clock(Clock::Virtual)
}

#[track_caller]
pub fn run<T>(future: impl Future<Output = T>) -> T {
    simulation().block_on(future)
}

/// An executor, and the failures that no handle has seen.
pub fn recording() -> (Executor, Rc<RefCell<Vec<JoinError>>>) {
    let failures = Rc::new(RefCell::new(Vec::new()));
    let log = failures.clone();
    let builder = Executor::builder().on_unhandled(move |error| log.borrow_mut().push(error));
    (builder.build(), failures)
}

/// Gives the other thread time to go to sleep. No outcome depends on whether it has.
pub fn linger() {
    std::thread::sleep(Duration::from_millis(20));
}

/// Blocks until another thread has made `condition` true.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < 60 * SECOND, "it never came true");
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Polls once with the waker of the running coroutine.
pub async fn poll_once<F: Future>(mut future: Pin<&mut F>) -> Poll<F::Output> {
    std::future::poll_fn(|cx| Poll::Ready(future.as_mut().poll(cx))).await
}

#[track_caller]
pub fn panic_message<T>(f: impl FnOnce() -> T) -> String {
    let payload = panic::catch_unwind(AssertUnwindSafe(f))
        .err()
        .expect("a panic");
    JoinError::from_panic(payload).message().unwrap().to_owned()
}

/// A waker that counts its wakes.
#[derive(Default)]
pub struct Bell(AtomicUsize);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Bell {
    pub fn rings(&self) -> usize {
        self.0.load(SeqCst)
    }

    pub fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(self.clone())))
    }
}
