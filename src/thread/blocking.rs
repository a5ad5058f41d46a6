//! Waiting on a plain thread.

use std::sync::Arc;
use std::task::{Poll, Wake, Waker};
use std::thread::{self, Thread};

use crate::kernel;

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Panics inside a coroutine, whether or not this call would have had to wait.
#[inline]
#[track_caller]
pub(super) fn forbid_in_coroutine(call: &str, instead: &str) {
    assert!(
        kernel::current_task().is_none(),
        "`{call}` inside a coroutine would freeze its executor: await `{instead}` instead"
    );
}

/// Sleeps between polls until one is ready.
pub(super) fn block<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> T {
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    loop {
        match poll(&waker) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
