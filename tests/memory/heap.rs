//! Counts each thread's allocations, so that tests can run side by side.

#![allow(unsafe_code)]
#![allow(dead_code, reason = "several test programs include it")]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LIVE: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every call goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE.set(LIVE.get() + layout.size().cast_signed());
        PEAK.set(PEAK.get().max(LIVE.get()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE.set(LIVE.get() - layout.size().cast_signed());
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many times this thread has allocated.
pub fn allocations_so_far() -> usize {
    ALLOCATIONS.get()
}

/// How many times `f` allocates.
pub fn allocations(f: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    f();
    ALLOCATIONS.get() - before
}

/// Measures this thread's heap from the moment when it is made.
pub struct Meter(isize);

impl Meter {
    pub fn start() -> Meter {
        PEAK.set(LIVE.get());
        Meter(LIVE.get())
    }

    pub fn live(&self) -> isize {
        LIVE.get() - self.0
    }

    pub fn peak(&self) -> isize {
        PEAK.get() - self.0
    }

    #[track_caller]
    pub fn assert_below_a_tenth_of_peak(&self) {
        assert!(
            self.live() < self.peak() / 10,
            "{} of {} bytes",
            self.live(),
            self.peak()
        );
    }
}

#[test]
fn the_allocator_sees_allocations_and_frees() {
    let meter = Meter::start();
    assert_eq!(
        allocations(|| drop(std::hint::black_box(vec![1u8; 100]))),
        1
    );
    assert_eq!((meter.live(), meter.peak()), (0, 100));
}
