//! The frame clock that a game writes for an executor that has none: a list of wakers for the
//! next frame, and a binary heap for later ones.
//!
//! It does the least that the scripts need. A wait cannot be cancelled, and equal deadlines wake
//! in no fixed order.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::future::poll_fn;
use std::mem;
use std::task::{Poll, Waker};

thread_local! {
    static CLOCK: RefCell<Clock> = const { RefCell::new(Clock::new()) };
}

struct Clock {
    frame: u32,
    next_frame: Vec<Waker>,
    later: BinaryHeap<Sleeper>,
}

impl Clock {
    const fn new() -> Self {
        Self {
            frame: 0,
            next_frame: Vec::new(),
            later: BinaryHeap::new(),
        }
    }
}

/// Drives this thread's clock, and empties it when dropped.
pub struct HandClock;

impl HandClock {
    /// Starts a frame, and wakes what is due.
    #[inline]
    pub fn advance(&self) {
        CLOCK.with_borrow_mut(|clock| {
            clock.frame += 1;
            clock.next_frame.drain(..).for_each(Waker::wake);
            while let Some(first) = clock.later.peek_mut()
                && first.frame <= clock.frame
            {
                PeekMut::pop(first).waker.wake();
            }
        });
    }
}

impl Drop for HandClock {
    fn drop(&mut self) {
        drop(CLOCK.replace(Clock::new()));
    }
}

/// Waits for `frames` frames, which is at least 1.
#[inline]
pub fn wait(mut frames: u32) -> impl Future<Output = ()> + Send {
    poll_fn(move |cx| {
        let frames = mem::take(&mut frames);
        if frames == 0 {
            return Poll::Ready(());
        }
        let waker = cx.waker().clone();
        CLOCK.with_borrow_mut(|clock| match frames {
            1 => clock.next_frame.push(waker),
            _ => clock.later.push(Sleeper {
                frame: clock.frame + frames,
                waker,
            }),
        });
        Poll::Pending
    })
}

/// The one that is due first is the greatest.
struct Sleeper {
    frame: u32,
    waker: Waker,
}

impl Ord for Sleeper {
    fn cmp(&self, other: &Self) -> Ordering {
        other.frame.cmp(&self.frame)
    }
}

impl PartialOrd for Sleeper {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Sleeper {
    fn eq(&self, other: &Self) -> bool {
        self.frame == other.frame
    }
}

impl Eq for Sleeper {}
